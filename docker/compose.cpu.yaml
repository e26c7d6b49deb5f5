# Goes on top of compose.yaml, for a machine without a GPU.
services:
  worker:
    build:
      args: !reset {}
    command: [--backend, cpu, --drain-for, "60"]
    deploy: !reset {}
