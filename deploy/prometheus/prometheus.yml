# Scrapes a daemon on this machine, at its default address. See docs/monitoring.md.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts and the dashboard look for the daemon under this name.
  - job_name: warpq
    static_configs:
      - targets: ["localhost:7700"]
