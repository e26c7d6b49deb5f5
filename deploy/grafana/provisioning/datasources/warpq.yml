apiVersion: 1

datasources:
  - name: Prometheus
    uid: warpq-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      # Prometheus's scrape_interval, from which Grafana works out the window of each rate.
      timeInterval: 15s
