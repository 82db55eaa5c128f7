apiVersion: 1
providers:
  - name: crestwatch
    folder: crestwatch
    type: file
    options:
      path: /etc/grafana/dashboards
