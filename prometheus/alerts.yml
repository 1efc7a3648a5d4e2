# Example alert rules for tickwell, scraped as the job "tickwell". docs/monitoring.md describes the metrics.
groups:
  - name: tickwell
    rules:
      - alert: TickwellDown
        expr: up{job="tickwell"} == 0
        for: 30s
        labels: { severity: page }
        annotations:
          summary: "tickwell on {{ $labels.instance }} does not answer"

      - alert: TickwellStuck
        expr: tickwell_alive == 0 or tickwell_counters_age_seconds > 10
        labels: { severity: page }
        annotations:
          summary: "A thread of tickwell on {{ $labels.instance }} has stopped working"

      - alert: TickwellInstrumentFailing
        expr: tickwell_instrument_failing == 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.venue }}:{{ $labels.symbol }} is not safe to act on"

      - alert: TickwellConnectionsMissing
        expr: tickwell_connections < tickwell_connections_wanted
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "A connection to {{ $labels.venue }} is down"

      - alert: TickwellRecorderFailing
        expr: tickwell_recorder_failing == 1
        labels: { severity: page }
        annotations:
          summary: "Shard {{ $labels.shard }} is leaving gaps in its recording"

      - alert: TickwellArchiveFailing
        expr: tickwell_archive_failing == 1
        labels: { severity: warning }
        annotations:
          summary: "The archive on {{ $labels.instance }} is missing rows; `tickwell status` says how to rebuild them"

      - alert: TickwellKafkaFailing
        expr: tickwell_kafka_failing == 1
        labels: { severity: warning }
        annotations:
          summary: "The topic {{ $labels.topic }} is behind or missing something; `tickwell status` says what"

      - alert: TickwellRestarted
        expr: changes(tickwell_start_time_seconds[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "tickwell on {{ $labels.instance }} has restarted"

      - alert: TickwellTradesLost
        expr: increase(tickwell_trade_gaps_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Trades of {{ $labels.venue }} were lost; feed_events says which"

      - alert: TickwellRingFilling
        expr: tickwell_ring_depth_bytes / tickwell_ring_capacity_bytes > 0.5
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "The ring to {{ $labels.ring }} of shard {{ $labels.shard }} is over half full"

      # Set the bound from what `tickwell latency` shows on a good day.
      - alert: TickwellSlow
        expr: >
          histogram_quantile(0.99, sum without (kind) (
            rate(tickwell_latency_seconds_bucket{stage="total", kind=~"quote|trade"}[5m])
          )) > 0.001
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The p99 latency of {{ $labels.venue }} is over 1 ms"
