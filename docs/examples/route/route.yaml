# Each agent runs where an instance of its service is advertised.
# The look-ups change nothing, so they run side by side.
timeout: 1m
partners:
  firstBook: {service: firstBook, read-only: lookUp}
  secondBook: {service: secondBook, read-only: lookUp}
  roads: {service: roads, read-only: plan}
