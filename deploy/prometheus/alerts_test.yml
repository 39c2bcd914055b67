# promtool test rules alerts_test.yml. Each alert has a case that fires and a near miss.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: lag counts only what is left to read
    interval: 1m
    input_series:
      - {series: 'echolog_partition_high_watermark{instance="a", topic="t", partition="0"}', values: "100"}
      - {series: 'echolog_partition_start_offset{instance="a", topic="t", partition="0"}', values: "40"}
      # A former leader and a former coordinator, not yet scraped again.
      - {series: 'echolog_partition_high_watermark{instance="b", topic="t", partition="0"}', values: "90"}
      - {series: 'echolog_partition_start_offset{instance="b", topic="t", partition="0"}', values: "40"}
      - {series: 'echolog_group_committed_offset{instance="b", group="behind", topic="t", partition="0"}', values: "60"}
      - {series: 'echolog_group_committed_offset{instance="c", group="behind", topic="t", partition="0"}', values: "70"}
      - {series: 'echolog_group_committed_offset{instance="c", group="overtaken", topic="t", partition="0"}', values: "10"}
      - {series: 'echolog_group_committed_offset{instance="c", group="scraped-later", topic="t", partition="0"}', values: "105"}
    promql_expr_test:
      - expr: sum by (group) (group_topic_partition:echolog_consumer_lag_offsets:max)
        eval_time: 1m
        exp_samples:
          - {labels: '{group="behind"}', value: 30}
          - {labels: '{group="overtaken"}', value: 60}
          - {labels: '{group="scraped-later"}', value: 0}

  - name: a restart wakes nobody, a dead broker does
    interval: 1m
    input_series:
      - {series: 'up{job="echolog", instance="a"}', values: 1 0 1 1 0x5}
      - {series: 'up{job="other", instance="b"}', values: 0x9}
    alert_rule_test:
      - {alertname: EchoLogBrokerDown, eval_time: 1m}
      - alertname: EchoLogBrokerDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: page, instance: a, job: echolog}
            exp_annotations: {summary: "Broker a does not answer."}

  - name: a slow moment wakes nobody, and a broken link names the broker with the most
    interval: 1m
    input_series:
      - {series: 'echolog_disk_hung{instance="a"}', values: 0 1 0 1x5}
      - {series: 'echolog_peer_links_broken{instance="a"}', values: 0 2 0 2x5}
      - {series: 'echolog_peer_links_broken{instance="b"}', values: 0 1 0 1x5}
    alert_rule_test:
      - {alertname: EchoLogDiskHung, eval_time: 1m}
      - alertname: EchoLogDiskHung
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations: {summary: "The disk of broker a hangs."}
      - {alertname: EchoLogBrokerCutOff, eval_time: 1m}
      - alertname: EchoLogBrokerCutOff
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations: {summary: "Broker a is cut off from other brokers: 2."}

  - name: an election wakes nobody, and brokers that agree raise one alert
    interval: 1m
    input_series:
      - {series: 'echolog_partitions_offline{instance="a"}', values: 0 2 0 2x5}
      - {series: 'echolog_partitions_offline{instance="b"}', values: 0 2 0 2x5}
      - {series: 'echolog_partitions_under_min_isr{instance="a"}', values: 0 3 0 3x5}
      - {series: 'echolog_controller_active{instance="a"}', values: 1 0 0 0x5}
      - {series: 'echolog_controller_active{instance="b"}', values: 0 0 1 0x5}
      - {series: 'echolog_zookeeper_lease_valid{instance="a"}', values: 1 0 1 0x5}
    alert_rule_test:
      - {alertname: EchoLogPartitionsOffline, eval_time: 1m}
      - alertname: EchoLogPartitionsOffline
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "Partitions with no leader: 2."}
      - {alertname: EchoLogPartitionsUnderMinISR, eval_time: 1m}
      - alertname: EchoLogPartitionsUnderMinISR
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "Partitions with too few replicas in sync to commit: 3."}
      - {alertname: EchoLogNoController, eval_time: 2m}
      - alertname: EchoLogNoController
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "No broker is the controller, so nothing commits."}
      - {alertname: EchoLogZooKeeperUnreachable, eval_time: 1m}
      - alertname: EchoLogZooKeeperUnreachable
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations: {summary: "Broker a is out of touch with ZooKeeper, and leads nothing."}

  - name: replicas get time to repair themselves and catch up
    interval: 1m
    input_series:
      - {series: 'echolog_replicas_faulty{instance="a"}', values: 1x20}
      - {series: 'echolog_replicas_faulty{instance="b"}', values: 1 0x20}
      - {series: 'echolog_partitions_under_replicated{instance="a"}', values: 4x20}
    alert_rule_test:
      - {alertname: EchoLogReplicaFaulty, eval_time: 4m}
      - alertname: EchoLogReplicaFaulty
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations: {summary: "Broker a has logs that are damaged or cannot be written."}
      - {alertname: EchoLogPartitionsUnderReplicated, eval_time: 9m}
      - alertname: EchoLogPartitionsUnderReplicated
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: "Partitions with a replica out of sync: 4."}

  - name: damage is told of even if it is mended at once
    interval: 1m
    input_series:
      - {series: 'echolog_log_holes_found_total{instance="a"}', values: 0x100 1x100}
      - {series: 'echolog_log_holes_found_total{instance="b"}', values: 2x200}
      - {series: 'echolog_log_holes_found_total{instance="c"}', values: 0x200}
    alert_rule_test:
      - alertname: EchoLogDamageFound
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: b}
            exp_annotations: {summary: "Broker b has found damage on its disk in the last hour."}
      - alertname: EchoLogDamageFound
        eval_time: 105m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations: {summary: "Broker a has found damage on its disk in the last hour."}
      - {alertname: EchoLogDamageFound, eval_time: 170m}

  - name: replicas that differ
    interval: 1m
    input_series:
      - {series: 'echolog_replicas_differing{instance="a"}', values: 0 0 1 1}
    alert_rule_test:
      - {alertname: EchoLogReplicasDiffer, eval_time: 1m}
      - alertname: EchoLogReplicasDiffer
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations: {summary: "Followers of broker a have other committed records than it has: 1."}

  - name: a disk that fills, beside one that is well used and steady
    interval: 1m
    input_series:
      - {series: 'echolog_disk_free_bytes{instance="a"}', values: 500-1x480}
      - {series: 'echolog_disk_size_bytes{instance="a"}', values: 1000x480}
      - {series: 'echolog_disk_free_bytes{instance="b"}', values: 100x480}
      - {series: 'echolog_disk_size_bytes{instance="b"}', values: 1000x480}
    alert_rule_test:
      - {alertname: EchoLogDiskFilling, eval_time: 100m}
      - alertname: EchoLogDiskFilling
        eval_time: 140m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations: {summary: "At this rate the disk of broker a is full within a day."}
      - {alertname: EchoLogDiskAlmostFull, eval_time: 450m}
      - alertname: EchoLogDiskAlmostFull
        eval_time: 460m
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations: {summary: "Broker a has 4% of its disk left."}

  - name: a tenth of one broker's commits are slow
    interval: 1m
    input_series:
      - {series: 'echolog_commit_duration_seconds_bucket{instance="a", le="1"}', values: 0+90x20}
      - {series: 'echolog_commit_duration_seconds_bucket{instance="a", le="2.5"}', values: 0+100x20}
      - {series: 'echolog_commit_duration_seconds_bucket{instance="a", le="+Inf"}', values: 0+100x20}
      - {series: 'echolog_commit_duration_seconds_bucket{instance="b", le="1"}', values: 0+999x20}
      - {series: 'echolog_commit_duration_seconds_bucket{instance="b", le="2.5"}', values: 0+1000x20}
      - {series: 'echolog_commit_duration_seconds_bucket{instance="b", le="+Inf"}', values: 0+1000x20}
    alert_rule_test:
      - {alertname: EchoLogCommitsSlow, eval_time: 9m}
      - alertname: EchoLogCommitsSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations: {summary: "Over 1% of the commits on broker a take more than a second."}

  - name: only recent refusals count
    interval: 1m
    input_series:
      - {series: 'echolog_connections_refused_total{instance="a"}', values: 7x9 8x5}
    alert_rule_test:
      - {alertname: EchoLogConnectionsRefused, eval_time: 9m}
      - alertname: EchoLogConnectionsRefused
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations: {summary: "Broker a is at max-connections, and refuses clients."}

  - name: a long transaction is not stuck until it outlasts the longest timeout
    interval: 1m
    input_series:
      - {series: 'echolog_transaction_timeout_limit_seconds{instance="a"}', values: 900x20}
      - {series: 'echolog_transaction_oldest_open_seconds{instance="a", seen_by="coordinator"}', values: 0x20}
      - {series: 'echolog_transaction_oldest_open_seconds{instance="a", seen_by="partition"}', values: 0+60x20}
      - {series: 'echolog_transaction_timeout_limit_seconds{instance="b"}', values: 3600x20}
      - {series: 'echolog_transaction_oldest_open_seconds{instance="b", seen_by="coordinator"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: EchoLogTransactionStuck, eval_time: 17m}
      - alertname: EchoLogTransactionStuck
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations: {summary: "A transaction on broker a has been open for 19m 0s, and holds back its readers."}

  - name: of all aborts, only an orphan's needs a look
    interval: 1m
    input_series:
      - {series: 'echolog_transactions_aborted_total{instance="a", cause="timeout"}', values: 0+1x5}
      - {series: 'echolog_transactions_aborted_total{instance="a", cause="orphan"}', values: 0 0 0 1 1 1}
    alert_rule_test:
      - {alertname: EchoLogTransactionOrphaned, eval_time: 2m}
      - alertname: EchoLogTransactionOrphaned
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a, cause: orphan}
            exp_annotations: {summary: "Broker a aborted a transaction that no coordinator knew."}

  - name: either limit on groups counts, in each partition
    interval: 1m
    input_series:
      - {series: 'echolog_group_state_limit_bytes{instance="a"}', values: 1000x20}
      - {series: 'echolog_groups_limit{instance="a"}', values: 100x20}
      - {series: 'echolog_group_state_bytes{instance="a", partition="0"}', values: 800x20}
      - {series: 'echolog_groups{instance="a", partition="0"}', values: 1x20}
      - {series: 'echolog_group_state_bytes{instance="a", partition="1"}', values: 740x20}
      - {series: 'echolog_groups{instance="a", partition="1"}', values: 74x20}
      - {series: 'echolog_group_state_bytes{instance="a", partition="2"}', values: 10x20}
      - {series: 'echolog_groups{instance="a", partition="2"}', values: 90x20}
    alert_rule_test:
      - {alertname: EchoLogGroupsNearLimit, eval_time: 9m}
      - alertname: EchoLogGroupsNearLimit
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: ticket, partition: "0"}
            exp_annotations: {summary: "The groups in __consumer_offsets/0 use 80% of their room."}
          - exp_labels: {severity: ticket, partition: "2"}
            exp_annotations: {summary: "The groups in __consumer_offsets/2 use 90% of their room."}

  - name: a group that is slow or done is not stalled
    interval: 1m
    input_series:
      - {series: 'echolog_partition_high_watermark{topic="t", partition="0"}', values: 100x20}
      - {series: 'echolog_partition_start_offset{topic="t", partition="0"}', values: 0x20}
      - {series: 'echolog_group_committed_offset{group="stuck", topic="t", partition="0"}', values: 5x20}
      - {series: 'echolog_group_committed_offset{group="slow", topic="t", partition="0"}', values: 5+1x20}
      - {series: 'echolog_group_committed_offset{group="done", topic="t", partition="0"}', values: 100x20}
    alert_rule_test:
      - {alertname: EchoLogConsumerStalled, eval_time: 9m}
      - alertname: EchoLogConsumerStalled
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: ticket, group: stuck, topic: t, partition: "0"}
            exp_annotations: {summary: "Group stuck has records waiting in t/0, and commits nothing."}

  - name: a certificate that is renewed in time raises nothing
    interval: 1m
    input_series:
      # Time begins at 0. These are ten days, five hours, and ten days that become a year.
      - {series: 'echolog_tls_certificate_expiry_timestamp_seconds{instance="a", use="clients", file="cert"}', values: 864000x20}
      - {series: 'echolog_tls_certificate_expiry_timestamp_seconds{instance="a", use="peers", file="cert"}', values: 864000x20}
      - {series: 'echolog_tls_certificate_expiry_timestamp_seconds{instance="b", use="peers", file="ca"}', values: 18000x20}
      - {series: 'echolog_tls_certificate_expiry_timestamp_seconds{instance="c", use="clients", file="cert"}', values: 864000x5 31536000x14}
      - {series: 'echolog_tls_reload_failed{instance="a", use="clients"}', values: 1x20}
      - {series: 'echolog_tls_reload_failed{instance="c", use="clients"}', values: 0x4 1 0x14}
    alert_rule_test:
      - alertname: EchoLogCertificateExpiring
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a, file: cert}
            exp_annotations: {summary: "A cert file of broker a expires in 9d 23h 45m 0s."}
          - exp_labels: {severity: ticket, instance: b, file: ca}
            exp_annotations: {summary: "A ca file of broker b expires in 4h 45m 0s."}
      - alertname: EchoLogCertificateAlmostExpired
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: page, instance: b, file: ca}
            exp_annotations: {summary: "A ca file of broker b expires within six hours, or has expired."}
      - alertname: EchoLogCertificateNotLoaded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations: {summary: "Broker a cannot load its TLS files, and would not start with them."}
