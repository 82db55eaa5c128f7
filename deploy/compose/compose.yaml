# crestwatch, Prometheus, Alertmanager and Grafana, reachable from this host only.
# Run ./make-secrets once, then `docker compose up --detach`. docs/install.md has the rest.
name: crestwatch

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "5" }

services:
  crestwatch:
    <<: *confined
    image: localhost/crestwatch:latest
    build:
      context: ../..
      dockerfile: deploy/container/Containerfile
    init: true
    read_only: true
    tmpfs: [/tmp]
    ports: ["127.0.0.1:9470:9470"]
    secrets: [token, read_token]
    volumes:
      # The folder, because an editor replaces the file and a mount of the file would keep the old one.
      - ./config:/etc/crestwatch:ro
      - crestwatch:/var/lib/crestwatch

  prometheus:
    <<: *confined
    image: docker.io/prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=1y
      - --storage.tsdb.retention.size=10GB
    ports: ["127.0.0.1:9090:9090"]
    secrets: [read_token]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus

  alertmanager:
    <<: *confined
    image: docker.io/prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager

  grafana:
    <<: *confined
    image: docker.io/grafana/grafana:12.3.2
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_USERS_ALLOW_SIGN_UP: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/site.json
      # Each of these would call the internet.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    ports: ["127.0.0.1:3000:3000"]
    secrets: [grafana_password]
    volumes:
      - ../grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

secrets:
  token: { file: secrets/token }
  read_token: { file: secrets/read_token }
  grafana_password: { file: secrets/grafana_password }

volumes:
  crestwatch:
  prometheus:
  alertmanager:
  grafana:
