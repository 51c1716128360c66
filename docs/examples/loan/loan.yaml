timeout: 5m
partners:
  quickCheck: {service: quickCheck, read-only: rate}
  closeCheck: {service: closeCheck, read-only: rate}
  officer: {service: officer, timeout: 2m}
  # Each decision is published, for whoever subscribes.
  records: {topic: loans/decided}
