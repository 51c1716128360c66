# Prometheus alert rules for Belfry. Name this file under rule_files, and scrape
# /metrics of every node in a job called "belfry". See monitoring.md.
groups:
  - name: belfry
    rules:
      - alert: BelfryNotScraped
        expr: up{job="belfry"} == 0 or absent(up{job="belfry"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Belfry {{ $labels.instance }} gives no metrics, so the other alerts may be blind."

      - alert: BelfryNodeDown
        expr: min by (peer) (belfry_peer_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The node {{ $labels.peer }} seems dead to its cluster. Start or reconnect it."

      - alert: BelfryClusterUnreachable
        expr: min by (cluster) (belfry_cluster_reachable) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Some cluster has no path to {{ $labels.cluster }}. Messages between them wait."

      - alert: BelfryShardWithoutLeader
        expr: max by (shard) (belfry_shard_led) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The shard {{ $labels.shard }} has no leader. Run belfry status."

      - alert: BelfryDiskFull
        expr: belfry_disk_full == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses messages for lack of disk. Free some space."

      - alert: BelfryDiskFilling
        expr: predict_linear(belfry_disk_free_bytes[1h], 4 * 3600) < 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "At this rate, the disk of {{ $labels.instance }} is full within four hours."

      - alert: BelfryLosingMessages
        expr: increase(belfry_messages_evicted_total[10m]) + increase(belfry_messages_expired_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Messages at {{ $labels.instance }} have been evicted or have expired. Run belfry status."

      - alert: BelfryConsumersFailing
        expr: sum(belfry_consumers_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Consumers that take no messages: {{ $value }}. Run belfry status."

      - alert: BelfryBacklogOld
        expr: max(belfry_backlog_oldest_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: "A message has waited {{ $value | humanizeDuration }} for its consumer."

      - alert: BelfryLinkBackedUp
        expr: max(belfry_link_oldest_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: "A message has waited {{ $value | humanizeDuration }} for another shard."

      - alert: BelfryDeadLetters
        expr: sum(belfry_dead_letters) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Dead letters that wait: {{ $value }}. Send them again, or purge them."

      - alert: BelfryInstancesDown
        expr: sum(belfry_service_instances{state!="up"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Instances of services that get no calls: {{ $value }}. Run belfry service find --all."

      - alert: BelfryGoalMissed
        expr: max by (process) (belfry_workflow_sla_violated) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The process {{ $labels.process }} misses its goal. Run belfry process sla."

      - alert: BelfryPublishersQuiet
        expr: sum(belfry_publishers_quiet) > 0
        labels: {severity: warning}
        annotations:
          summary: "Registered publishers that have gone quiet: {{ $value }}. Run belfry status."

      - alert: BelfryPeerCertificateEnding
        expr: belfry_certificate_end_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The manager has not renewed the certificate of {{ $labels.instance }}."

      - alert: BelfryTLSCertificateEnding
        expr: belfry_tls_certificate_end_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate that {{ $labels.instance }} shows to clients ends within two weeks."
