# Alert rules for Prometheus: name this file under rule_files. They expect the job to be `ramjet`.
groups:
  - name: ramjet
    rules:
      - alert: RamjetDown
        expr: up{job="ramjet"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gives no metrics"
          description: It is stopped, unreachable, or still recovering or copying its store. /readyz says which.

      - alert: RamjetUnhealthy
        expr: ramjet_healthy == 0
        labels: {severity: critical}
        annotations:
          summary: "A core or the disk of {{ $labels.instance }} hangs"
          description: /healthz and the log say which.

      - alert: RamjetStoreFull
        expr: ramjet_store_full == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses new messages"
          description: Add space, shorten retention, or find the group whose lag holds old messages.

      - alert: RamjetStoreFilling
        expr: ramjet_store_used_ratio > 0.85
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The store of {{ $labels.instance }} is {{ $value | humanizePercentage }} full"

      - alert: RamjetStoreDamaged
        expr: ramjet_log_damaged_ranges > 0 or increase(ramjet_damaged_reads_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has found damage in its store"
          description: The log says what was lost. Check the disk.

      - alert: RamjetDroppingUnreadMessages
        expr: increase(ramjet_unread_messages_dropped_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} drops unread messages to make room"

      - alert: RamjetNotRegistered
        expr: ramjet_registered == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not registered with one of its name servers"

      - alert: RamjetSlowWrites
        expr: >-
          histogram_quantile(0.99,
            sum by (instance, le) (rate(ramjet_request_seconds_bucket{kind="write"}[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One write in 100 on {{ $labels.instance }} takes over {{ $value | humanizeDuration }}"
          description: Latency by stage shows whether the disk or a core is the cause.

      - alert: RamjetCoreSaturated
        expr: rate(ramjet_core_busy_seconds_total[5m]) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Core {{ $labels.core }} of {{ $labels.instance }} is hardly ever idle"

      - alert: RamjetRefusingConnections
        expr: increase(ramjet_connections_closed_total{reason=~"max_connections.*"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turns connections away ({{ $labels.reason }})"

      - alert: RamjetCertificateExpiring
        expr: ramjet_tls_certificate_expiry_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within two weeks"
          description: Replace its files, and send SIGHUP.

      - alert: RamjetGroupBehind
        expr: rocketmq_consumer_lag_latency_milliseconds > 10 * 60 * 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer_group }} is over ten minutes behind on {{ $labels.topic }}"

      # The topic of dead letters, and so its series, starts with the first one.
      - alert: RamjetDeadLetters
        expr: >-
          increase(rocketmq_send_to_dlq_messages_total[15m]) > 0
          or (rocketmq_send_to_dlq_messages_total > 0
              unless rocketmq_send_to_dlq_messages_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer_group }} has new dead letters"

      - alert: RamjetGroupsInConflict
        expr: ramjet_groups_in_conflict > 0 or ramjet_groups_with_duplicate_ids > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Members of a group on {{ $labels.instance }} disagree, or share a client id"
          description: The console's list of groups shows which.

      - alert: RamjetTimersLate
        expr: rocketmq_timer_dequeue_latency_milliseconds > 10 * 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Delayed messages on {{ $labels.instance }} are over ten seconds late"

      - alert: RamjetTransactionsAbandoned
        expr: increase(ramjet_transactions_abandoned_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gave up on transactions that no producer decided"

      # The members of a replica group share their node_id.
      - alert: RamjetReplicaGroupRefusing
        expr: max by (cluster, node_id) (ramjet_cluster_accepting) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No member of {{ $labels.node_id }} takes writes"
          description: It has no leader, or too few members in sync. `ramjet cluster` says which.

      - alert: RamjetReplicaNotInSync
        expr: ramjet_cluster_member_in_sync == 0 and on (instance) ramjet_cluster_leader == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.member }} of {{ $labels.node_id }} is not in sync"
          description: Start it, or if it is gone for good, use `ramjet cluster forget`.

      - alert: RamjetEtcdUnreachable
        expr: ramjet_cluster_etcd_reachable == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not reach etcd"
          description: Without etcd, a replica group cannot replace a member that fails.

      - alert: RamjetLeaderFlapping
        expr: max by (cluster, node_id) (changes(ramjet_cluster_epoch[30m])) > 6
        labels: {severity: warning}
        annotations:
          summary: "The leader of {{ $labels.node_id }} keeps changing"
          description: Look for pauses of the members, of their network or of etcd.
