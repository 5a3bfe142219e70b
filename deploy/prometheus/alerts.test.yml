# promtool test rules alerts.test.yml. A check with no exp_alerts expects silence.
rule_files: [alerts.yml]

tests:
  - name: the last router goes
    interval: 1m
    input_series:
      - series: railstock_timetable_version
        values: 1x10 stale
    alert_rule_test:
      - {eval_time: 10m, alertname: RailstockNoRouter}
      - eval_time: 14m
        alertname: RailstockNoRouter
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No router is being scraped.

  - name: an election is quiet, a lost quorum is not, and a drained shard needs no leader
    interval: 1m
    input_series:
      - series: railstock_slots{shard="a"}
        values: 4096x20
      - series: railstock_slots{shard="b"}
        values: 0x20
      - series: railstock_node_leader{shard="a", instance="a1"}
        values: 1 1 0 1x7 0x10
    alert_rule_test:
      - {eval_time: 2m, alertname: RailstockShardLeaderless}
      - {eval_time: 10m, alertname: RailstockShardLeaderless}
      - eval_time: 13m
        alertname: RailstockShardLeaderless
        exp_alerts:
          - exp_labels: {severity: critical, shard: a}
            exp_annotations:
              summary: Shard a has no leader, and cannot sell.

  - name: a spare may go, but a voter may not
    interval: 1m
    input_series:
      - series: railstock_slots{shard="a"}
        values: 4096x30
      - series: railstock_node_ready{shard="a", instance="a1"}
        values: 1x30
      - series: railstock_node_ready{shard="a", instance="a2"}
        values: 1x30
      - series: railstock_node_ready{shard="a", instance="a3"}
        values: 1x15 stale
      - series: railstock_node_ready{shard="a", instance="a4"}
        values: 1x3 stale
    alert_rule_test:
      - {eval_time: 15m, alertname: RailstockNodeMissing}
      - eval_time: 25m
        alertname: RailstockNodeMissing
        exp_alerts:
          - exp_labels: {severity: warning, shard: a}
            exp_annotations:
              summary: Shard a is down to 2 ready nodes.

  - name: a rolling restart is quiet, and endless elections are not
    interval: 1m
    input_series:
      - series: railstock_node_raft_term{shard="a", instance="a1"}
        values: 1+1x5 6x20 6+1x20
    alert_rule_test:
      - {eval_time: 15m, alertname: RailstockElectionsFrequent}
      - eval_time: 45m
        alertname: RailstockElectionsFrequent
        exp_alerts:
          - exp_labels: {severity: warning, shard: a}
            exp_annotations:
              summary: Shard a keeps changing its leader.

  - name: a replica falls behind
    interval: 1m
    input_series:
      - series: railstock_node_raft_lag_entries{shard="a", instance="a1"}
        values: 20x15 5000x15
    alert_rule_test:
      - {eval_time: 15m, alertname: RailstockReplicaLagging}
      - eval_time: 30m
        alertname: RailstockReplicaLagging
        exp_alerts:
          - exp_labels: {severity: warning, shard: a}
            exp_annotations:
              summary: A node of shard a is 5000 log entries behind.

  - name: a slow rebalance is quiet until it stops
    interval: 1m
    input_series:
      - series: railstock_slots_to_move
        values: 2000-10x30 1700x30 0x30
    alert_rule_test:
      - {eval_time: 30m, alertname: RailstockRebalanceStuck}
      - eval_time: 55m
        alertname: RailstockRebalanceStuck
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 1700 slots are to move, and none is getting there.
      - {eval_time: 90m, alertname: RailstockRebalanceStuck}

  - name: sold out is no failure
    interval: 1m
    input_series:
      - series: railstock_calls_total{code="FAILED_PRECONDITION"}
        values: 0+900x30
      - series: railstock_calls_total{code="UNAVAILABLE"}
        values: 0x15 100+100x14
    alert_rule_test:
      - {eval_time: 15m, alertname: RailstockCallsFailing}
      - eval_time: 30m
        alertname: RailstockCallsFailing
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 10% of calls end as UNAVAILABLE.

  - name: the first internal fault counts, and so does a later one
    interval: 1m
    input_series:
      - series: railstock_refusals_total{reason="INTERNAL", instance="r1"}
        values: _x5 1x25 2x5
    alert_rule_test:
      - eval_time: 6m
        alertname: RailstockInternalFault
        exp_alerts:
          - exp_labels: {severity: warning, instance: r1, reason: INTERNAL}
            exp_annotations:
              summary: Router r1 answered INTERNAL.
      - {eval_time: 25m, alertname: RailstockInternalFault}
      - eval_time: 33m
        alertname: RailstockInternalFault
        exp_alerts:
          - exp_labels: {severity: warning, instance: r1, reason: INTERNAL}
            exp_annotations:
              summary: Router r1 answered INTERNAL.

  - name: overload lasts
    interval: 1m
    input_series:
      - series: railstock_refusals_total{reason="SOLD_OUT"}
        values: 0+6000x30
      - series: railstock_refusals_total{reason="OVERLOADED"}
        values: 0x15 600+600x14
    alert_rule_test:
      - {eval_time: 15m, alertname: RailstockOverloaded}
      - eval_time: 30m
        alertname: RailstockOverloaded
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 10 operations a second are refused as OVERLOADED.

  - name: bookings get slow
    interval: 1m
    input_series:
      - series: railstock_call_duration_seconds_bucket{method="Book", le="0.1"}
        values: 0+100x15 1500x15
      - series: railstock_call_duration_seconds_bucket{method="Book", le="1.0"}
        values: 0+100x31
      - series: railstock_call_duration_seconds_bucket{method="Book", le="+Inf"}
        values: 0+100x31
    alert_rule_test:
      - {eval_time: 15m, alertname: RailstockBookingsSlow}
      - eval_time: 30m
        alertname: RailstockBookingsSlow
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: One booking in a hundred takes over 250 ms.

  - name: syncs get slow
    interval: 1m
    input_series:
      - series: railstock_node_sync_duration_seconds_bucket{instance="a1", le="0.01"}
        values: 0+100x15 1500x15
      - series: railstock_node_sync_duration_seconds_bucket{instance="a1", le="1.0"}
        values: 0+100x31
      - series: railstock_node_sync_duration_seconds_bucket{instance="a1", le="+Inf"}
        values: 0+100x31
    alert_rule_test:
      - {eval_time: 15m, alertname: RailstockSyncSlow}
      - eval_time: 30m
        alertname: RailstockSyncSlow
        exp_alerts:
          - exp_labels: {severity: warning, instance: a1}
            exp_annotations:
              summary: One sync in a hundred takes over 100 ms on node a1.

  - name: a disk fills
    interval: 1m
    input_series:
      - series: railstock_node_disk_used_bytes{shard="a", instance="a1"}
        values: 50x20 90x20
      - series: railstock_node_disk_free_bytes{shard="a", instance="a1"}
        values: 50x20 10x20
      - series: railstock_node_disk_full{shard="a", instance="a1"}
        values: 0x37 1x3
    alert_rule_test:
      - {eval_time: 20m, alertname: RailstockDiskLow}
      - eval_time: 37m
        alertname: RailstockDiskLow
        exp_alerts:
          - exp_labels: {severity: warning, shard: a, instance: a1}
            exp_annotations:
              summary: Node a1 has 10% of its room left.
      - {eval_time: 37m, alertname: RailstockDiskFull}
      - eval_time: 40m
        alertname: RailstockDiskFull
        exp_alerts:
          - exp_labels: {severity: critical, shard: a, instance: a1}
            exp_annotations:
              summary: Node a1 is out of disk.

  - name: memory at its budget is normal
    interval: 1m
    input_series:
      - series: railstock_node_memory_budget_bytes{shard="a", instance="a1"}
        values: 100x40
      - series: railstock_node_booking_memory_bytes{shard="a", instance="a1"}
        values: 110x20 200x20
    alert_rule_test:
      - {eval_time: 20m, alertname: RailstockOverMemoryBudget}
      - eval_time: 40m
        alertname: RailstockOverMemoryBudget
        exp_alerts:
          - exp_labels: {severity: warning, shard: a, instance: a1}
            exp_annotations:
              summary: The runs of node a1 stay far over its memory budget.

  - name: a clock strays
    interval: 1m
    input_series:
      - series: railstock_node_clock_astray{shard="a", instance="a1"}
        values: 0x5 1x5
    alert_rule_test:
      - {eval_time: 5m, alertname: RailstockClockAstray}
      - eval_time: 10m
        alertname: RailstockClockAstray
        exp_alerts:
          - exp_labels: {severity: warning, shard: a, instance: a1}
            exp_annotations:
              summary: The clock of node a1 differs from its shard's.

  - name: the tokens file breaks
    interval: 1m
    input_series:
      - series: railstock_tokens_stale{instance="r1"}
        values: 0x5 1x5
    alert_rule_test:
      - {eval_time: 5m, alertname: RailstockTokensStale}
      - eval_time: 10m
        alertname: RailstockTokensStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: r1}
            exp_annotations:
              summary: Router r1 cannot read its tokens, and keeps to the old ones.

  - name: one backup may be missed, but not two, and a restart hides nothing
    interval: 1m
    input_series:
      - series: railstock_backup_period_seconds
        values: 3600x185 _x5 3600x20
      - series: railstock_backup_last_success_timestamp_seconds
        values: 1x59 3600x125 _x5 0x2 3600x17
    alert_rule_test:
      - {eval_time: 179m, alertname: RailstockBackupOverdue}
      - {eval_time: 200m, alertname: RailstockNoBackupSchedule}
      - eval_time: 200m
        alertname: RailstockBackupOverdue
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: There has been no good backup for over two periods.

  - name: a schedule never takes a backup, and then goes
    interval: 1m
    input_series:
      - series: railstock_backup_period_seconds
        values: 60x30 stale
      - series: railstock_backup_last_success_timestamp_seconds
        values: 0x30 stale
    alert_rule_test:
      - eval_time: 20m
        alertname: RailstockBackupOverdue
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: There has been no good backup for over two periods.
      - eval_time: 110m
        alertname: RailstockNoBackupSchedule
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No backup schedule is being scraped.

  - name: certificates come within 14 days and within one, and a renewal goes wrong
    interval: 1m
    input_series:
      - series: railstock_certificate_expiry_timestamp_seconds{certificate="public", instance="r1"}
        values: 1210200x40
      - series: railstock_certificate_expiry_timestamp_seconds{certificate="peer", instance="r1"}
        values: 9000000x20 86400x19
      - series: railstock_certificate_stale{certificate="public", instance="r1"}
        values: 0 1 0x8 1x20
    alert_rule_test:
      - {eval_time: 9m, alertname: RailstockCertificateExpiring}
      - {eval_time: 9m, alertname: RailstockCertificateStale}
      - {eval_time: 20m, alertname: RailstockCertificateExpiresToday}
      - eval_time: 20m
        alertname: RailstockCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, certificate: public}
            exp_annotations:
              summary: A public certificate has under 14 days left.
      - eval_time: 30m
        alertname: RailstockCertificateExpiresToday
        exp_alerts:
          - exp_labels: {severity: critical, certificate: peer}
            exp_annotations:
              summary: A peer certificate has under a day left, and its connections end with it.
      - eval_time: 20m
        alertname: RailstockCertificateStale
        exp_alerts:
          - exp_labels: {severity: warning, certificate: public, instance: r1}
            exp_annotations:
              summary: r1 cannot use the files of its public certificate.
