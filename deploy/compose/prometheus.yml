global:
  scrape_interval: 1m
  scrape_timeout: 30s
  evaluation_interval: 1m

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: crestwatch # the rules and dashboards look for this name
    authorization:
      credentials_file: /run/secrets/read_token
    static_configs:
      - targets: ["crestwatch:9470"]
