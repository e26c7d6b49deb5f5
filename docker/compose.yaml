# The daemon, a worker for each GPU, Prometheus and Grafana. docs/install.md says how to start them.
name: warpq

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-daemon-image: &daemon-image
  context: ..
  dockerfile: docker/Dockerfile
  target: daemon

services:
  warpqd:
    <<: *confined
    build: *daemon-image
    hostname: warpqd # worker.json names the daemon by this.
    networks: [default, workers]
    ports: ["127.0.0.1:7700:7700"]
    volumes: ["state:/var/lib/warpq"]

  # Hands the workers their key, and nothing else of the state folder.
  access:
    <<: *confined
    build: *daemon-image
    entrypoint: [install, -m, "600", /var/lib/warpq/worker.json, /access]
    restart: "no"
    healthcheck: {disable: true}
    network_mode: none
    volumes: ["state:/var/lib/warpq:ro", "access:/access"]
    depends_on:
      warpqd: {condition: service_healthy}

  worker:
    <<: *confined
    build:
      <<: *daemon-image
      target: worker
      args: {BASE: "nvidia/cuda:13.0.1-devel-ubuntu24.04"}
    command: [--backend, cuda, --drain-for, "60"]
    init: true
    stop_grace_period: 90s
    shm_size: 1g # For NCCL and MPI.
    networks: [workers]
    volumes: ["access:/access:ro"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]
    healthcheck:
      test: [CMD, curl, -fsS, "http://warpqd:7700/readyz"]
      interval: 5s
      start_period: 5m
    depends_on:
      access: {condition: service_completed_successfully}

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    # The shipped settings look for the daemon on their own host.
    entrypoint:
      - sh
      - -ec
      - |
        cp /settings/*.yml /tmp
        sed -i s/localhost:7700/warpqd:7700/ /tmp/prometheus.yml
        exec prometheus --config.file=/tmp/prometheus.yml --storage.tsdb.path=/prometheus
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["../deploy/prometheus:/settings:ro", "prometheus:/prometheus"]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:9090/-/ready"]
      interval: 5s
      start_period: 1m

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose one, and put it in docker/.env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/warpq.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ../deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ../deploy/grafana/warpq.json:/var/lib/grafana/dashboards/warpq.json:ro
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:3000/api/health"]
      interval: 5s
      start_period: 1m
    depends_on:
      prometheus: {condition: service_healthy}

networks:
  workers: {internal: true} # Users' kernels run here, so it leads only to the daemon.

volumes:
  state:
  access:
  prometheus:
  grafana:
