# These expect the scrape job to be named "crestwatch". docs/metrics.md says what to do about each.
groups:
  - name: crestwatch-daemon
    rules:
      - alert: CrestwatchDown
        expr: up{job="crestwatch"} == 0 or absent(up{job="crestwatch"})
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: crestwatch does not answer, so nobody may be watching the instruments.

      - alert: CrestwatchPollStalled
        expr: |
          time() - crestwatch_job_last_success_timestamp_seconds{task="poll"}
            > on (job, instance) group_left () clamp_min(3 * crestwatch_poll_interval_seconds, 120)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Source {{ $labels.source }} is not being read.

      - alert: CrestwatchAssessmentStalled
        expr: |
          time() - crestwatch_job_last_success_timestamp_seconds{task="assess"}
            > on (job, instance) group_left () clamp_min(3 * crestwatch_poll_interval_seconds, 120)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Readings are not being assessed.

      - alert: CrestwatchOutboxStuck
        expr: time() - crestwatch_outbox_oldest_timestamp_seconds > 600
        labels: { severity: critical }
        annotations:
          summary: A notice for channel {{ $labels.channel }} has waited {{ $value | humanizeDuration }}.

      - alert: CrestwatchModelsStale
        # A forecaster with no new reading to learn from is not stale, however old.
        expr: |
          count by (job, instance) (
            (
              crestwatch_model_checked_timestamp_seconds{role="forecaster"}
                < on (job, instance, instrument) crestwatch_last_reading_timestamp_seconds
            ) < on (job, instance) group_left () (time() - 2 * crestwatch_retrain_interval_seconds)
          )
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: "Forecasters that are overdue for retraining: {{ $value }}."

      - alert: CrestwatchModelsFailing
        expr: count by (job, instance) (crestwatch_model_failing == 1)
        for: 3h
        labels: { severity: warning }
        annotations:
          summary: "Models that cannot be fitted: {{ $value }}."

      - alert: CrestwatchConfigRefused
        expr: crestwatch_job_failures{task="reload"} > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A reload was refused. The old config is in force, and the next start may fail.

  - name: crestwatch-levels
    rules:
      # A series that vanishes resolves its alerts. So while the daemon is down, each level keeps its last value.
      - record: instrument:crestwatch_level:held
        expr: crestwatch_level or (instrument:crestwatch_level:held and on (job, instance) up == 0)

      # "Or above", so that a rising level never reads as an all-clear for the one below.
      - alert: CrestwatchYellow
        expr: instrument:crestwatch_level:held >= 2
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instrument }} has reached yellow: check it."

      - alert: CrestwatchOrange
        expr: instrument:crestwatch_level:held >= 3
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instrument }} has reached orange: act."

      - alert: CrestwatchRed
        expr: instrument:crestwatch_level:held >= 4
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instrument }} has reached red: emergency."

      - alert: CrestwatchInstrumentsOverdue
        expr: count by (job, instance) (crestwatch_overdue == 1)
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "Instruments that have fallen silent: {{ $value }}."
