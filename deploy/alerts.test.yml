# For `promtool test rules`. Each alert fires for the instance `bad`, and not for `good`.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="worldstore", instance="bad"}', values: 1 0x9}
      - {series: 'up{job="worldstore", instance="good"}', values: 1 0 1x8}
    alert_rule_test:
      - alertname: WorldstoreDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: bad, job: worldstore, severity: page}
            exp_annotations: {summary: "The server does not answer."}

  - interval: 1m
    input_series:
      - {series: 'up{job="worldstore"}', values: 1x10 stale}
    alert_rule_test:
      - {alertname: WorldstoreNotScraped, eval_time: 9m, exp_alerts: []}
      - alertname: WorldstoreNotScraped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: worldstore, severity: page}
            exp_annotations: {summary: "Prometheus has no worldstore target."}

  - interval: 1m
    input_series:
      - {series: 'worldstore_writable{instance="bad"}', values: 1 0x9}
      - {series: 'worldstore_writable{instance="good"}', values: 1x9}
    alert_rule_test:
      - alertname: WorldstoreReadOnly
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: bad, severity: page}
            exp_annotations: {summary: "A write failed, and calls are refused."}

  - interval: 1m
    input_series:
      - {series: 'worldstore_disk_free_bytes{instance="bad"}', values: 50000000000-200000000x60}
      - {series: 'worldstore_disk_free_bytes{instance="good"}', values: 50000000000-1000000x60}
    alert_rule_test:
      - alertname: WorldstoreDiskFilling
        eval_time: 1h
        exp_alerts:
          - exp_labels: {instance: bad, severity: page}
            exp_annotations: {summary: "The disk has under 2 GB, or fills within six hours."}

  - interval: 1m
    input_series:
      - {series: 'worldstore_table_bytes{instance="bad"}', values: 96x9}
      - {series: 'worldstore_memory_ceiling_bytes{instance="bad"}', values: 100x9}
      - {series: 'worldstore_table_bytes{instance="good"}', values: 90x9}
      - {series: 'worldstore_memory_ceiling_bytes{instance="good"}', values: 100x9}
    alert_rule_test:
      - alertname: WorldstoreMemoryCeiling
        eval_time: 9m
        exp_alerts:
          - exp_labels: {instance: bad, severity: page}
            exp_annotations: {summary: "The tables are within 5% of limits.memory_bytes."}

  - interval: 1m
    input_series:
      - {series: 'worldstore_backup_age_seconds{kind="shipment", instance="bad"}', values: 60+60x20}
      - {series: 'worldstore_backup_age_seconds{kind="shipment", instance="good"}', values: 60x20}
    alert_rule_test:
      - alertname: WorldstoreShippingLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, kind: shipment, severity: page}
            exp_annotations: {summary: "Nothing has been shipped for ten minutes."}

  - interval: 1m
    input_series:
      - {series: 'worldstore_backup_age_seconds{kind="snapshot", instance="bad"}', values: 0+60x240}
      - {series: 'worldstore_durable_tx{instance="bad"}', values: 1+1x240}
      - {series: 'worldstore_backup_age_seconds{kind="snapshot", instance="good"}', values: 0+60x240}
      - {series: 'worldstore_durable_tx{instance="good"}', values: 1x220 2+1x19}
    alert_rule_test:
      - alertname: WorldstoreSnapshotOld
        eval_time: 4h
        exp_alerts:
          - exp_labels: {instance: bad, kind: snapshot, severity: ticket}
            exp_annotations: {summary: "The world has changed, and has had no snapshot for three hours."}

  - interval: 1m
    input_series:
      - {series: 'worldstore_chore_failing{chore="checkpoint", instance="bad"}', values: 1x9}
      - {series: 'worldstore_chore_failing{chore="checkpoint", instance="good"}', values: 1 1 0x7}
    alert_rule_test:
      - alertname: WorldstoreChoreFailing
        eval_time: 9m
        exp_alerts:
          - exp_labels: {instance: bad, chore: checkpoint, severity: ticket}
            exp_annotations: {summary: "The last checkpoint failed."}

  - interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="worldstore", instance="bad"}', values: 1 2 3 4x6}
      - {series: 'process_start_time_seconds{job="worldstore", instance="good"}', values: 1 2x8}
    alert_rule_test:
      - alertname: WorldstoreRestarting
        eval_time: 9m
        exp_alerts:
          - exp_labels: {instance: bad, job: worldstore, severity: ticket}
            exp_annotations: {summary: "The server has started three times in half an hour."}

  - interval: 1m
    input_series:
      - {series: 'worldstore_failures_total{instance="bad"}', values: 0 0 1x7}
      - {series: 'worldstore_failures_total{instance="good"}', values: 3x9}
    alert_rule_test:
      - alertname: WorldstoreCodeCrashing
        eval_time: 9m
        exp_alerts:
          - exp_labels: {instance: bad, severity: ticket}
            exp_annotations: {summary: "The code of the world has crashed."}

  - interval: 1m
    input_series:
      - {series: 'worldstore_tasks_dead{instance="bad"}', values: 2x9}
      - {series: 'worldstore_tasks_dead{instance="good"}', values: 0x9}
    alert_rule_test:
      - alertname: WorldstoreTasksDead
        eval_time: 9m
        exp_alerts:
          - exp_labels: {instance: bad, severity: ticket}
            exp_annotations: {summary: "Tasks have been given up."}

  - interval: 1m
    input_series:
      - {series: 'worldstore_call_seconds_bucket{le="0.25", instance="bad"}', values: 0+900x20}
      - {series: 'worldstore_call_seconds_bucket{le="1.0", instance="bad"}', values: 0+1000x20}
      - {series: 'worldstore_call_seconds_bucket{le="+Inf", instance="bad"}', values: 0+1000x20}
      - {series: 'worldstore_call_seconds_bucket{le="0.25", instance="good"}', values: 0+999x20}
      - {series: 'worldstore_call_seconds_bucket{le="1.0", instance="good"}', values: 0+1000x20}
      - {series: 'worldstore_call_seconds_bucket{le="+Inf", instance="good"}', values: 0+1000x20}
    alert_rule_test:
      - alertname: WorldstoreCallsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: ticket}
            exp_annotations: {summary: "One call in a hundred takes over 250 ms."}

  - interval: 1m
    input_series:
      - {series: 'worldstore_flush_seconds_bucket{le="0.1", instance="bad"}', values: 0+900x20}
      - {series: 'worldstore_flush_seconds_bucket{le="0.5", instance="bad"}', values: 0+1000x20}
      - {series: 'worldstore_flush_seconds_bucket{le="+Inf", instance="bad"}', values: 0+1000x20}
      - {series: 'worldstore_flush_seconds_bucket{le="0.1", instance="good"}', values: 0+999x20}
      - {series: 'worldstore_flush_seconds_bucket{le="0.5", instance="good"}', values: 0+1000x20}
      - {series: 'worldstore_flush_seconds_bucket{le="+Inf", instance="good"}', values: 0+1000x20}
    alert_rule_test:
      - alertname: WorldstoreDiskSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: ticket}
            exp_annotations: {summary: "One fsync in a hundred takes over 100 ms."}

  - interval: 1m
    input_series:
      - {series: 'worldstore_schedule_lateness_seconds{instance="bad"}', values: 3x20}
      - {series: 'worldstore_schedule_runs_total{instance="bad"}', values: 0+60x20}
      - {series: 'worldstore_schedule_lateness_seconds{instance="good"}', values: 3x20}
      - {series: 'worldstore_schedule_runs_total{instance="good"}', values: 1x20}
    alert_rule_test:
      - alertname: WorldstoreSchedulesLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: ticket}
            exp_annotations: {summary: "Scheduled runs begin over a second late."}

  - interval: 1m
    input_series:
      - {series: 'worldstore_live_closings_total{reason="too_slow", instance="bad"}', values: 0+30x20}
      - {series: 'worldstore_live_closings_total{reason="too_slow", instance="good"}', values: 0+1x20}
    alert_rule_test:
      - alertname: WorldstoreClientsDropped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, reason: too_slow, severity: ticket}
            exp_annotations: {summary: "Live connections are being closed as too_slow."}

  - interval: 1m
    input_series:
      - {series: 'process_open_fds{job="worldstore", instance="bad"}', values: 90x9}
      - {series: 'process_max_fds{job="worldstore", instance="bad"}', values: 100x9}
      - {series: 'process_open_fds{job="worldstore", instance="good"}', values: 50x9}
      - {series: 'process_max_fds{job="worldstore", instance="good"}', values: 100x9}
    alert_rule_test:
      - alertname: WorldstoreFilesRunningOut
        eval_time: 9m
        exp_alerts:
          - exp_labels: {instance: bad, job: worldstore, severity: ticket}
            exp_annotations: {summary: "The server has used 80% of its file descriptors."}
