# A dead daemon cannot say that it is dead. Until the receiver below is filled in, nobody else will.
route:
  receiver: duty
  group_by: [alertname, instance]
  repeat_interval: 4h

receivers:
  - name: duty
    # email_configs:
    #   - to: duty@example.org
    #     from: alertmanager@example.org
    #     smarthost: smtp.example.org:587
    #     send_resolved: true

# An instrument's highest level speaks for the lower ones.
inhibit_rules:
  - source_matchers: ["alertname = CrestwatchRed"]
    target_matchers: ["alertname =~ Crestwatch(Orange|Yellow)"]
    equal: [instance, instrument]
  - source_matchers: ["alertname = CrestwatchOrange"]
    target_matchers: ["alertname = CrestwatchYellow"]
    equal: [instance, instrument]
