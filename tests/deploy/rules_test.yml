# Timelines for `promtool test rules`. Time starts at 0, and a series has one value each `interval`.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: a restart passes unremarked, and a dead daemon does not
    interval: 1m
    input_series:
      - { series: 'up{job="crestwatch", instance="dam"}', values: 1 0 0 1 1 0x10 }
    alert_rule_test:
      - { eval_time: 2m, alertname: CrestwatchDown }
      - eval_time: 8m
        alertname: CrestwatchDown
        exp_alerts:
          - exp_labels: { job: crestwatch, instance: dam, severity: critical }
            exp_annotations: &down
              summary: crestwatch does not answer, so nobody may be watching the instruments.

  - name: a daemon that is not scraped at all is down
    interval: 1m
    input_series:
      - { series: 'up{job="other"}', values: 1x10 }
    alert_rule_test:
      - eval_time: 3m
        alertname: CrestwatchDown
        exp_alerts:
          - exp_labels: { job: crestwatch, severity: critical }
            exp_annotations: *down

  - name: a stall is judged by each daemon's own pace, and a source that never worked has stalled
    interval: 1m
    input_series:
      - { series: 'crestwatch_poll_interval_seconds{instance="dam"}', values: 60x40 }
      - { series: 'crestwatch_poll_interval_seconds{instance="hourly"}', values: 3600x40 }
      - series: crestwatch_job_last_success_timestamp_seconds{instance="dam", task="poll", source="sound"}
        values: 0+60x40
      - series: crestwatch_job_last_success_timestamp_seconds{instance="dam", task="poll", source="dead"}
        values: 0x40
      - series: crestwatch_job_last_success_timestamp_seconds{instance="hourly", task="poll", source="slow"}
        values: 0x40
      - series: crestwatch_job_last_success_timestamp_seconds{instance="dam", task="assess"}
        values: 0+60x20 1200x20
    alert_rule_test:
      - { eval_time: 13m, alertname: CrestwatchPollStalled }
      - eval_time: 30m
        alertname: CrestwatchPollStalled
        exp_alerts:
          - exp_labels: { instance: dam, task: poll, source: dead, severity: critical }
            exp_annotations: { summary: Source dead is not being read. }
      - { eval_time: 25m, alertname: CrestwatchAssessmentStalled }
      - eval_time: 30m
        alertname: CrestwatchAssessmentStalled
        exp_alerts:
          - exp_labels: { instance: dam, task: assess, severity: critical }
            exp_annotations: { summary: Readings are not being assessed. }

  - name: an outbox is stuck once a notice has waited ten minutes, and until it is sent
    interval: 1m
    input_series:
      - { series: 'crestwatch_outbox_oldest_timestamp_seconds{channel="mail"}', values: 0x15 stale }
      - { series: 'crestwatch_outbox_oldest_timestamp_seconds{channel="busy"}', values: 0+60x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: CrestwatchOutboxStuck }
      - eval_time: 12m
        alertname: CrestwatchOutboxStuck
        exp_alerts:
          - exp_labels: { channel: mail, severity: critical }
            exp_annotations: { summary: A notice for channel mail has waited 12m 0s. }
      - { eval_time: 17m, alertname: CrestwatchOutboxStuck }

  - name: only a forecaster with new readings to learn from goes stale
    interval: 5m
    input_series:
      - { series: crestwatch_retrain_interval_seconds, values: 3600x120 }
      - { series: 'crestwatch_last_reading_timestamp_seconds{instrument="left"}', values: 0+300x120 }
      - { series: 'crestwatch_last_reading_timestamp_seconds{instrument="kept"}', values: 0+300x120 }
      - { series: 'crestwatch_last_reading_timestamp_seconds{instrument="monthly"}', values: 0x120 }
      - series: crestwatch_model_checked_timestamp_seconds{instrument="left", role="forecaster"}
        values: 60x120
      - series: crestwatch_model_checked_timestamp_seconds{instrument="kept", role="forecaster"}
        values: -900+300x120
      - series: crestwatch_model_checked_timestamp_seconds{instrument="kept", role="reference"}
        values: 60x120
      - series: crestwatch_model_checked_timestamp_seconds{instrument="monthly", role="forecaster"}
        values: 60x120
    alert_rule_test:
      - { eval_time: 7h, alertname: CrestwatchModelsStale }
      - eval_time: 9h
        alertname: CrestwatchModelsStale
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Forecasters that are overdue for retraining: 1." }

  - name: failing fits, silent instruments and a refused config are told once they last
    interval: 5m
    input_series:
      - { series: 'crestwatch_model_failing{instrument="P1"}', values: 1x50 }
      - { series: 'crestwatch_model_failing{instrument="P2"}', values: 0x50 }
      - { series: 'crestwatch_overdue{instrument="P1"}', values: 1x50 }
      - { series: 'crestwatch_overdue{instrument="P2"}', values: 0x50 }
      - { series: 'crestwatch_job_failures{task="reload"}', values: 1 0 1x48 }
      - { series: 'crestwatch_job_failures{task="poll"}', values: 1x50 }
    alert_rule_test:
      - { eval_time: 2h, alertname: CrestwatchModelsFailing }
      - eval_time: 3h
        alertname: CrestwatchModelsFailing
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Models that cannot be fitted: 1." }
      - { eval_time: 30m, alertname: CrestwatchInstrumentsOverdue }
      - eval_time: 1h
        alertname: CrestwatchInstrumentsOverdue
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Instruments that have fallen silent: 1." }
      - { eval_time: 15m, alertname: CrestwatchConfigRefused }
      - eval_time: 20m
        alertname: CrestwatchConfigRefused
        exp_alerts:
          - exp_labels: { task: reload, severity: warning }
            exp_annotations:
              summary: A reload was refused. The old config is in force, and the next start may fail.

  - name: a level fires at once, outlasts the daemon's death, and ends when the daemon drops the instrument
    interval: 1m
    input_series:
      - { series: 'up{job="crestwatch"}', values: 1x4 0x59 1x5 }
      - { series: 'crestwatch_level{job="crestwatch", instrument="P1"}', values: 1 2 3 4 4 stale }
      - { series: 'crestwatch_level{job="crestwatch", instrument="P2"}', values: -1x4 stale _x58 0x5 }
    alert_rule_test:
      - { eval_time: 0m, alertname: CrestwatchYellow }
      - eval_time: 1m
        alertname: CrestwatchYellow
        exp_alerts: &yellow
          - exp_labels: { job: crestwatch, instrument: P1, severity: warning }
            exp_annotations: { summary: "P1 has reached yellow: check it." }
      - { eval_time: 1m, alertname: CrestwatchOrange }
      - eval_time: 2m
        alertname: CrestwatchOrange
        exp_alerts:
          - exp_labels: { job: crestwatch, instrument: P1, severity: critical }
            exp_annotations: { summary: "P1 has reached orange: act." }
      - { eval_time: 2m, alertname: CrestwatchRed }
      - { eval_time: 3m, alertname: CrestwatchYellow, exp_alerts: *yellow }
      - eval_time: 3m
        alertname: CrestwatchRed
        exp_alerts: &red
          - exp_labels: { job: crestwatch, instrument: P1, severity: critical }
            exp_annotations: { summary: "P1 has reached red: emergency." }
      - { eval_time: 60m, alertname: CrestwatchRed, exp_alerts: *red }
      - { eval_time: 66m, alertname: CrestwatchRed }
