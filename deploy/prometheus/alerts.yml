# For a Prometheus that scrapes every router, node and backup schedule of one cluster, under any job names.
groups:
  - name: railstock-availability
    rules:
      - record: shard:railstock_node_ready:sum
        expr: sum by (shard) (railstock_node_ready)

      - alert: RailstockNoRouter
        expr: absent(railstock_timetable_version)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No router is being scraped.

      # Only shards with slots count, so one that is new or drained is quiet.
      - alert: RailstockShardLeaderless
        expr: max by (shard) (railstock_slots) > 0 unless on (shard) railstock_node_leader == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Shard {{ $labels.shard }} has no leader, and cannot sell.

      # A node that is gone may leave no target behind, so this compares with the week's most. A
      # shard's size is odd, so an even most had a spare in it.
      - alert: RailstockNodeMissing
        expr: |
          shard:railstock_node_ready:sum
            < 2 * ceil(max_over_time(shard:railstock_node_ready:sum[7d]) / 2) - 1
          and on (shard) railstock_slots > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Shard {{ $labels.shard }} is down to {{ $value }} ready nodes.

      - alert: RailstockElectionsFrequent
        expr: max by (shard) (delta(railstock_node_raft_term[15m])) > 8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Shard {{ $labels.shard }} keeps changing its leader.

      - alert: RailstockReplicaLagging
        expr: max by (shard) (railstock_node_raft_lag_entries) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A node of shard {{ $labels.shard }} is {{ $value }} log entries behind.

      - alert: RailstockRebalanceStuck
        expr: max(railstock_slots_to_move > 0 and changes(railstock_slots_to_move[10m]) == 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} slots are to move, and none is getting there."

  - name: railstock-calls
    rules:
      - alert: RailstockCallsFailing
        expr: |
          sum(rate(railstock_calls_total{code="UNAVAILABLE"}[5m]))
            / sum(rate(railstock_calls_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls end as UNAVAILABLE."

      # `increase` alone would miss a fault that came before the first scrape.
      - alert: RailstockInternalFault
        expr: |
          increase(railstock_refusals_total{reason="INTERNAL"}[10m]) > 0
          or (railstock_refusals_total{reason="INTERNAL"} > 0
            unless last_over_time(railstock_refusals_total{reason="INTERNAL"}[1h] offset 10m))
        labels: {severity: warning}
        annotations:
          summary: Router {{ $labels.instance }} answered INTERNAL.

      - alert: RailstockOverloaded
        expr: sum(rate(railstock_refusals_total{reason="OVERLOADED"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} operations a second are refused as OVERLOADED."

      - alert: RailstockBookingsSlow
        expr: |
          histogram_quantile(0.99,
            sum by (le) (rate(railstock_call_duration_seconds_bucket{method="Book"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One booking in a hundred takes over 250 ms.

      - alert: RailstockTokensStale
        expr: railstock_tokens_stale == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Router {{ $labels.instance }} cannot read its tokens, and keeps to the old ones.

  - name: railstock-certificates
    rules:
      - alert: RailstockCertificateExpiring
        expr: min by (certificate) (railstock_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.certificate }} certificate has under 14 days left.

      - alert: RailstockCertificateExpiresToday
        expr: min by (certificate) (railstock_certificate_expiry_timestamp_seconds) - time() < 86400
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A {{ $labels.certificate }} certificate has under a day left, and its connections end with it.

      - alert: RailstockCertificateStale
        expr: railstock_certificate_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use the files of its {{ $labels.certificate }} certificate."

  # These look back an hour, so that a schedule which keeps restarting does not reset them.
  - name: railstock-backups
    rules:
      # The time is 0 until there is a good backup, so this also fires if there never was one.
      - alert: RailstockBackupOverdue
        expr: |
          time() - max(max_over_time(railstock_backup_last_success_timestamp_seconds[1h]))
            > 2 * max(max_over_time(railstock_backup_period_seconds[1h]))
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: There has been no good backup for over two periods.

      - alert: RailstockNoBackupSchedule
        expr: absent_over_time(railstock_backup_period_seconds[1h])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No backup schedule is being scraped.

  - name: railstock-machines
    rules:
      - alert: RailstockDiskFull
        expr: railstock_node_disk_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Node {{ $labels.instance }} is out of disk.

      - alert: RailstockDiskLow
        expr: |
          railstock_node_disk_free_bytes
            / (railstock_node_disk_free_bytes + railstock_node_disk_used_bytes) < 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.instance }} has {{ $value | humanizePercentage }} of its room left.

      - alert: RailstockSyncSlow
        expr: histogram_quantile(0.99, rate(railstock_node_sync_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One sync in a hundred takes over 100 ms on node {{ $labels.instance }}.

      - alert: RailstockOverMemoryBudget
        expr: railstock_node_booking_memory_bytes > 1.5 * railstock_node_memory_budget_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The runs of node {{ $labels.instance }} stay far over its memory budget.

      - alert: RailstockClockAstray
        expr: railstock_node_clock_astray == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The clock of node {{ $labels.instance }} differs from its shard's.
