# For `promtool test rules`: the venue okx is well, and kraken has every fault.
rule_files: [../../prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="tickwell", instance="a"}', values: 1x10 }
      - { series: 'up{job="tickwell", instance="b"}', values: 0x10 }
      - { series: 'tickwell_alive{instance="a"}', values: 1x10 }
      - { series: 'tickwell_alive{instance="b"}', values: 0x10 }
      - { series: 'tickwell_counters_age_seconds{instance="a"}', values: 1x10 }
      - { series: 'tickwell_counters_age_seconds{instance="c"}', values: 0+60x10 }
      - { series: 'tickwell_start_time_seconds{instance="a"}', values: 5x10 }
      - { series: 'tickwell_start_time_seconds{instance="b"}', values: 5x5 300x4 }
      - { series: 'tickwell_instrument_failing{venue="okx"}', values: 0x9 1 }
      - { series: 'tickwell_instrument_failing{venue="kraken"}', values: 1x10 }
      - { series: 'tickwell_connections{venue="okx"}', values: 2x10 }
      - { series: 'tickwell_connections{venue="kraken"}', values: 1x10 }
      - { series: 'tickwell_connections_wanted{venue="okx"}', values: 2x10 }
      - { series: 'tickwell_connections_wanted{venue="kraken"}', values: 2x10 }
      - { series: 'tickwell_recorder_failing{shard="0"}', values: 0x10 }
      - { series: 'tickwell_recorder_failing{shard="1"}', values: 1x10 }
      - { series: 'tickwell_archive_failing{instance="a"}', values: 0x10 }
      - { series: 'tickwell_archive_failing{instance="b"}', values: 1x10 }
      - { series: 'tickwell_kafka_failing{topic="quotes"}', values: 0x10 }
      - { series: 'tickwell_kafka_failing{topic="raw"}', values: 1x10 }
      - { series: 'tickwell_trade_gaps_total{venue="okx"}', values: 3x10 }
      - { series: 'tickwell_trade_gaps_total{venue="kraken"}', values: 0x5 1x4 }
      - { series: 'tickwell_ring_depth_bytes{shard="0"}', values: 10x10 }
      - { series: 'tickwell_ring_depth_bytes{shard="1"}', values: 90x10 }
      - { series: 'tickwell_ring_capacity_bytes{shard="0"}', values: 100x10 }
      - { series: 'tickwell_ring_capacity_bytes{shard="1"}', values: 100x10 }
      - { series: 'tickwell_latency_seconds_bucket{venue="okx", kind="quote", stage="total", le="0.001"}', values: 0+100x10 }
      - { series: 'tickwell_latency_seconds_bucket{venue="okx", kind="quote", stage="total", le="0.01"}', values: 0+100x10 }
      - { series: 'tickwell_latency_seconds_bucket{venue="okx", kind="quote", stage="total", le="+Inf"}', values: 0+100x10 }
      - { series: 'tickwell_latency_seconds_bucket{venue="kraken", kind="quote", stage="total", le="0.001"}', values: 0+90x10 }
      - { series: 'tickwell_latency_seconds_bucket{venue="kraken", kind="quote", stage="total", le="0.01"}', values: 0+100x10 }
      - { series: 'tickwell_latency_seconds_bucket{venue="kraken", kind="quote", stage="total", le="+Inf"}', values: 0+100x10 }
    promql_expr_test:
      - expr: sum without (alertstate, severity, job, stage) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="TickwellDown", instance="b"}', value: 1 }
          - { labels: '{alertname="TickwellStuck", instance="b"}', value: 1 }
          - { labels: '{alertname="TickwellStuck", instance="c"}', value: 1 }
          - { labels: '{alertname="TickwellRestarted", instance="b"}', value: 1 }
          - { labels: '{alertname="TickwellInstrumentFailing", venue="kraken"}', value: 1 }
          - { labels: '{alertname="TickwellConnectionsMissing", venue="kraken"}', value: 1 }
          - { labels: '{alertname="TickwellRecorderFailing", shard="1"}', value: 1 }
          - { labels: '{alertname="TickwellArchiveFailing", instance="b"}', value: 1 }
          - { labels: '{alertname="TickwellKafkaFailing", topic="raw"}', value: 1 }
          - { labels: '{alertname="TickwellTradesLost", venue="kraken"}', value: 1 }
          - { labels: '{alertname="TickwellRingFilling", shard="1"}', value: 1 }
          - { labels: '{alertname="TickwellSlow", venue="kraken"}', value: 1 }
