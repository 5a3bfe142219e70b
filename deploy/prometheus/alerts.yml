# For a Prometheus that scrapes every router and node of one cluster, under any job names.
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

      # A reason has no series until its first refusal, which `increase` alone would miss.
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
