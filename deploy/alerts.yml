# docs/operating.md says what to do about each. The thresholds go with production.toml.
groups:
  - name: worldstore
    rules:
      - alert: WorldstoreDown
        expr: up{job="worldstore"} == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "The server does not answer."}

      - alert: WorldstoreNotScraped
        expr: absent(up{job="worldstore"})
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Prometheus has no worldstore target."}

      - alert: WorldstoreReadOnly
        expr: worldstore_writable == 0
        labels: {severity: page}
        annotations: {summary: "A write failed, and calls are refused."}

      - alert: WorldstoreDiskFilling
        expr: worldstore_disk_free_bytes < 2e9 or predict_linear(worldstore_disk_free_bytes[1h], 6 * 3600) < 0
        for: 15m
        labels: {severity: page}
        annotations: {summary: "The disk has under 2 GB, or fills within six hours."}

      - alert: WorldstoreMemoryCeiling
        expr: worldstore_table_bytes / worldstore_memory_ceiling_bytes > 0.95
        for: 5m
        labels: {severity: page}
        annotations: {summary: "The tables are within 5% of limits.memory_bytes."}

      - alert: WorldstoreShippingLate
        expr: worldstore_backup_age_seconds{kind="shipment"} > 600
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Nothing has been shipped for ten minutes."}

      - alert: WorldstoreSnapshotOld
        expr: >-
          worldstore_backup_age_seconds{kind="snapshot"} > 3 * 3600
          and ignoring (kind) changes(worldstore_durable_tx[1h] offset 2h) > 0
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "The world has changed, and has had no snapshot for three hours."}

      - alert: WorldstoreChoreFailing
        expr: worldstore_chore_failing == 1
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "The last {{ $labels.chore }} failed."}

      - alert: WorldstoreRestarting
        expr: changes(process_start_time_seconds{job="worldstore"}[30m]) > 2
        labels: {severity: ticket}
        annotations: {summary: "The server has started three times in half an hour."}

      - alert: WorldstoreCodeCrashing
        expr: increase(worldstore_failures_total[15m]) > 0
        labels: {severity: ticket}
        annotations: {summary: "The code of the world has crashed."}

      - alert: WorldstoreTasksDead
        expr: worldstore_tasks_dead > 0
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "Tasks have been given up."}

      - alert: WorldstoreCallsSlow
        expr: histogram_quantile(0.99, rate(worldstore_call_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "One call in a hundred takes over 250 ms."}

      - alert: WorldstoreDiskSlow
        expr: histogram_quantile(0.99, rate(worldstore_flush_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "One fsync in a hundred takes over 100 ms."}

      - alert: WorldstoreSchedulesLate
        expr: worldstore_schedule_lateness_seconds > 1 and rate(worldstore_schedule_runs_total[5m]) > 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Scheduled runs begin over a second late."}

      - alert: WorldstoreClientsDropped
        expr: rate(worldstore_live_closings_total{reason=~"too_slow|too_costly"}[5m]) > 0.1
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Live connections are being closed as {{ $labels.reason }}."}

      - alert: WorldstoreFilesRunningOut
        expr: process_open_fds{job="worldstore"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "The server has used 80% of its file descriptors."}
