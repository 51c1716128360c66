# For "promtool test rules". All is well for ten minutes, with a failover, and then nothing is.
rule_files: [../../../docs/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="belfry", instance="a"}', values: '1x10 0x80'}
      - {series: 'belfry_peer_up{instance="a", peer="n2"}', values: '1x4 0 1x4 0x80'}
      - {series: 'belfry_cluster_reachable{instance="a", cluster="west"}', values: '1x10 0x80'}
      - {series: 'belfry_shard_led{instance="a", shard="s"}', values: '1x4 0x86'}
      - {series: 'belfry_shard_led{instance="b", shard="s"}', values: '0x4 1x5 0x80'}
      - {series: 'belfry_disk_full{instance="a"}', values: '0x10 1x80'}
      - {series: 'belfry_disk_free_bytes{instance="a"}', values: '1000x10 1000-10x80'}
      - {series: 'belfry_messages_evicted_total{instance="a"}', values: '7x91'}
      - {series: 'belfry_messages_expired_total{instance="a"}', values: '0x10 1+1x80'}
      - {series: 'belfry_consumers_failing{instance="a"}', values: '0x4 1 0x4 3x80'}
      - {series: 'belfry_backlog_oldest_seconds{instance="a"}', values: '0+60x91'}
      - {series: 'belfry_link_oldest_seconds{instance="a"}', values: '0x10 0+60x80'}
      - {series: 'belfry_dead_letters{instance="a"}', values: '0x10 2x80'}
      - {series: 'belfry_workflow_sla_violated{instance="a", process="p"}', values: '0x4 1 0x4 1x80'}
      - {series: 'belfry_publishers_quiet{instance="a"}', values: '0x10 1x80'}
      - {series: 'belfry_certificate_end_seconds{instance="a"}', values: '1211000x91'}
      - {series: 'belfry_tls_certificate_end_seconds{instance="a"}', values: '1211000x91'}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[10m])', eval_time: 10m, exp_samples: []}
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 90m, exp_samples: [{labels: '{}', value: 15}]}
