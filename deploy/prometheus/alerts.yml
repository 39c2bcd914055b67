# docs/metrics.md says what to do about each alert. The rules expect one cluster, scraped as job "echolog".
groups:
  - name: echolog-lag
    rules:
      # Offsets come from a group's coordinator and bounds from a partition's leader, and around a
      # failover from two brokers at once: hence each max. Removed records are not waiting to be
      # read, so lag is at most what the partition holds.
      - record: group_topic_partition:echolog_consumer_lag_offsets:max
        expr: |
          clamp_min(
            min by (group, topic, partition) (
              label_replace(
                max by (topic, partition) (echolog_partition_high_watermark)
                  - on (topic, partition) group_right
                max by (group, topic, partition) (echolog_group_committed_offset),
              "since", "commit", "", "")
              or
              label_replace(
                max by (topic, partition) (echolog_partition_high_watermark - echolog_partition_start_offset)
                  + on (topic, partition) group_right
                0 * max by (group, topic, partition) (echolog_group_committed_offset),
              "since", "start", "", "")
            ),
          0)

  - name: echolog-page
    rules:
      - alert: EchoLogBrokerDown
        expr: up{job="echolog"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Broker {{ $labels.instance }} does not answer."

      - alert: EchoLogPartitionsOffline
        expr: max(echolog_partitions_offline) > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Partitions with no leader: {{ $value }}."

      - alert: EchoLogPartitionsUnderMinISR
        expr: max(echolog_partitions_under_min_isr) > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Partitions with too few replicas in sync to commit: {{ $value }}."

      - alert: EchoLogNoController
        expr: sum(echolog_controller_active) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No broker is the controller, so nothing commits.

      - alert: EchoLogZooKeeperUnreachable
        expr: echolog_zookeeper_lease_valid == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Broker {{ $labels.instance }} is out of touch with ZooKeeper, and leads nothing."

      - alert: EchoLogReplicaFaulty
        expr: echolog_replicas_faulty > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Broker {{ $labels.instance }} has logs that are damaged or cannot be written."

      - alert: EchoLogReplicasDiffer
        expr: echolog_replicas_differing > 0
        labels: {severity: page}
        annotations:
          summary: "Followers of broker {{ $labels.instance }} have other committed records than it has: {{ $value }}."

      - alert: EchoLogDiskHung
        expr: echolog_disk_hung == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "The disk of broker {{ $labels.instance }} hangs."

      - alert: EchoLogBrokerCutOff
        # A broken link has two ends. Those with the most are the likely cause.
        expr: (echolog_peer_links_broken > 0) == on () group_left max(echolog_peer_links_broken)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Broker {{ $labels.instance }} is cut off from other brokers: {{ $value }}."

      - alert: EchoLogTransactionStuck
        # No transaction may outlast the limit, so one that does cannot end.
        expr: max by (instance) (echolog_transaction_oldest_open_seconds) > max by (instance) (echolog_transaction_timeout_limit_seconds)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "A transaction on broker {{ $labels.instance }} has been open for {{ $value | humanizeDuration }}, and holds back its readers."

      - alert: EchoLogDiskAlmostFull
        expr: echolog_disk_free_bytes / echolog_disk_size_bytes < 0.05
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Broker {{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left."

  - name: echolog-ticket
    rules:
      - alert: EchoLogPartitionsUnderReplicated
        expr: max(echolog_partitions_under_replicated) > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Partitions with a replica out of sync: {{ $value }}."

      - alert: EchoLogDamageFound
        # A start can find damage before the first scrape, so a new series counts from 0.
        expr: |
          increase(echolog_log_holes_found_total[1h]) > 0
            or (echolog_log_holes_found_total > 0 unless echolog_log_holes_found_total offset 1h)
        labels: {severity: ticket}
        annotations:
          summary: "Broker {{ $labels.instance }} has found damage on its disk in the last hour."

      - alert: EchoLogDiskFilling
        expr: |
          predict_linear(echolog_disk_free_bytes[1h], 24 * 3600) < 0
            and echolog_disk_free_bytes / echolog_disk_size_bytes < 0.4
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "At this rate the disk of broker {{ $labels.instance }} is full within a day."

      - alert: EchoLogCommitsSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(echolog_commit_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Over 1% of the commits on broker {{ $labels.instance }} take more than a second."

      - alert: EchoLogConnectionsRefused
        expr: increase(echolog_connections_refused_total[5m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: "Broker {{ $labels.instance }} is at max-connections, and refuses clients."

      - alert: EchoLogGroupsNearLimit
        expr: |
          max by (partition) (echolog_group_state_bytes / ignoring (partition) group_left echolog_group_state_limit_bytes) >= 0.75
            or max by (partition) (echolog_groups / ignoring (partition) group_left echolog_groups_limit) >= 0.75
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "The groups in __consumer_offsets/{{ $labels.partition }} use {{ $value | humanizePercentage }} of their room."

      - alert: EchoLogTransactionOrphaned
        expr: increase(echolog_transactions_aborted_total{cause="orphan"}[1h]) > 0
        labels: {severity: ticket}
        annotations:
          summary: "Broker {{ $labels.instance }} aborted a transaction that no coordinator knew."

      - alert: EchoLogConsumerStalled
        expr: |
          group_topic_partition:echolog_consumer_lag_offsets:max > 0
            and on (group, topic, partition)
          max by (group, topic, partition) (changes(echolog_group_committed_offset[5m])) == 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Group {{ $labels.group }} has records waiting in {{ $labels.topic }}/{{ $labels.partition }}, and commits nothing."

  - name: echolog-tls
    rules:
      - alert: EchoLogCertificateExpiring
        expr: min by (instance, file) (echolog_tls_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "A {{ $labels.file }} file of broker {{ $labels.instance }} expires in {{ $value | humanizeDuration }}."

      - alert: EchoLogCertificateAlmostExpired
        expr: min by (instance, file) (echolog_tls_certificate_expiry_timestamp_seconds) - time() < 6 * 3600
        labels: {severity: page}
        annotations:
          summary: "A {{ $labels.file }} file of broker {{ $labels.instance }} expires within six hours, or has expired."

      - alert: EchoLogCertificateNotLoaded
        expr: max by (instance) (echolog_tls_reload_failed) > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Broker {{ $labels.instance }} cannot load its TLS files, and would not start with them."
