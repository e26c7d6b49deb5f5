apiVersion: 1

providers:
  - name: warpq
    type: file
    options:
      path: /var/lib/grafana/dashboards
