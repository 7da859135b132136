# Prometheus rules, for replicas that are scraped as the job "weir". Give each installation a job of its own.
groups:
  - name: weir
    rules:
      - alert: WeirDown
        expr: up{job="weir"} == 0 or absent(up{job="weir"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A replica does not answer.
          description: Its log says why it exited.
      - alert: WeirHasNoLease
        expr: weir_lease_held == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A replica has lost its lease, and serves nothing.
          description: Check its way to the brokers.
      - alert: WeirForgedEntry
        expr: increase(weir_events_total{kind="forged entry"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Someone has written to Weir's own topics at the broker.
          description: The entry was ignored. Find out who can reach the brokers.
      - alert: WeirInvalidRecord
        expr: increase(weir_events_total{kind="invalid record"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: A stored record was tampered with or planted, and readers may be halted.
          description: Run weir verify on the stream that the log names.
      - alert: WeirEmergencyLogin
        expr: increase(weir_events_total{kind="emergency"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Someone is using the emergency login.
          description: Run weir audit search --kind emergency.
      - alert: WeirKeyProviderAway
        expr: time() - weir_key_provider_last_success_timestamp_seconds > 600
        labels: {severity: critical}
        annotations:
          summary: The key provider has not answered for ten minutes.
          description: Keys that are in memory work until keys.cache_for is over.
      - alert: WeirCatalogBehind
        expr: weir_catalog_revision < on (job) group_left () max by (job) (weir_catalog_revision offset 1m)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A replica lacks changes that another had a minute ago.
          description: A broker may be withholding them. Withdraw the replica.
      - alert: WeirBatchStreamCompacted
        expr: weir_batch_sealed_streams_compacted > 0
        labels: {severity: critical}
        annotations:
          summary: A stream that is sealed by batch was made compacted, which loses records.
          description: Run weir doctor.
      - alert: WeirCompactionUnchecked
        expr: time() - weir_compaction_check_last_success_timestamp_seconds > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The brokers have not answered the check for compaction.
          description: Run weir doctor.
      - alert: WeirPolicyStale
        expr: weir_policy_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The bundle's source is broken or away, so older rules decide.
          description: Run weir policy bundle.
      - alert: WeirCertificateExpiring
        expr: weir_certificate_expiry_timestamp_seconds - time() < 21 * 86400
        labels: {severity: warning}
        annotations:
          summary: The gateway's certificate ends within three weeks.
          description: Replace its files. No restart is needed.
      - alert: WeirFaults
        expr: rate(weir_events_total{kind="fault"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Something that Weir depends on keeps failing.
          description: Run weir audit search --kind fault.
      - alert: WeirWritesRefused
        expr: rate(weir_events_total{kind="refused"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Writes keep being refused as unsigned, forged, replayed or malformed.
          description: Run weir audit search --kind refused, and check the clocks.
      - alert: WeirLoginsFailing
        expr: rate(weir_events_total{kind="login failed"}[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than one login a second is failing.
          description: Run weir audit search --kind 'login failed'.
      - alert: WeirBuffersFull
        expr: weir_buffered_bytes / weir_buffered_limit_bytes > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Clients are being held back for want of buffers.
          description: Add a replica, or raise limits.buffers.
      - alert: WeirConnectionsNearLimit
        expr: weir_connections / weir_connections_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica is about to refuse connections.
          description: Add a replica, or raise limits.connections.
      - alert: WeirQueryStopped
        expr: max by (job) (weir_queries{state="stopped"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A query has been stopped.
          description: Run weir query list.
      - alert: WeirHistoryStopped
        expr: weir_history_stopped > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A history cannot store or delete events.
          description: Check the replica's disks.
