# `promtool test rules alerts_test.yml`. Each instance is named for its case, and each check lists
# the cases for which the alert fires at that time; it is quiet for all the others.
rule_files:
  - alerts.yml

tests:
  - name: WarpqDown
    interval: 1m
    input_series:
      - series: up{job="warpq", instance="dead"}
        values: 1 0x9
      - series: up{job="warpq", instance="restarted"}
        values: 1 0 0 1x7
      - series: up{job="node", instance="another program"}
        values: 0x10
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WarpqDown", alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="WarpqDown", alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{instance="dead"}', value: 1}
      # By now nothing is scraped under that name at all.
      - expr: count by (instance) (ALERTS{alertname="WarpqDown", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{}', value: 1}

  - name: WarpqDaemonRestarting
    interval: 1m
    input_series:
      - series: warpq_daemon_start_time_seconds{instance="crashing"}
        values: 0 60 120 180x60
      - series: warpq_daemon_start_time_seconds{instance="upgraded"}
        values: 0 60x60
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WarpqDaemonRestarting", alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{instance="crashing"}', value: 1}
      - expr: count by (instance) (ALERTS{alertname="WarpqDaemonRestarting", alertstate="firing"})
        eval_time: 40m
        exp_samples: []

  - name: WarpqNoWorkers
    interval: 1m
    input_series:
      - series: warpq_jobs{instance="no pool", state="queued"}
        values: 2x20
      - series: warpq_workers{instance="no pool", state="idle", backend="cuda"}
        values: 0x20
      - series: warpq_jobs{instance="draining", state="queued"}
        values: 2x20
      - series: warpq_workers{instance="draining", state="draining", backend="cuda"}
        values: 4x20
      - series: warpq_jobs{instance="no jobs", state="queued"}
        values: 0x20
      - series: warpq_workers{instance="no jobs", state="idle", backend="cuda"}
        values: 0x20
      - series: warpq_jobs{instance="pool came", state="queued"}
        values: 2x20
      - series: warpq_workers{instance="pool came", state="busy", backend="cuda"}
        values: 0x7 4x12
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WarpqNoWorkers", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="WarpqNoWorkers", alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{instance="no pool"}', value: 1}
          - {labels: '{instance="draining"}', value: 1}

  - name: WarpqQueueStalled
    interval: 1m
    input_series:
      - series: warpq_jobs{instance="pool too small", state="queued"}
        values: 1x20
      - series: warpq_workers{instance="pool too small", state="idle", backend="cuda"}
        values: 2x20
      - series: warpq_workers{instance="pool too small", state="busy", backend="cuda"}
        values: 0x20
      - series: warpq_jobs{instance="gang gathers", state="queued"}
        values: 1x20
      - series: warpq_workers{instance="gang gathers", state="idle", backend="cuda"}
        values: 2x20
      - series: warpq_workers{instance="gang gathers", state="busy", backend="cuda"}
        values: 1x20
      - series: warpq_jobs{instance="no pool", state="queued"}
        values: 1x20
      - series: warpq_workers{instance="no pool", state="idle", backend="cuda"}
        values: 0x20
      - series: warpq_jobs{instance="no jobs", state="queued"}
        values: 0x20
      - series: warpq_workers{instance="no jobs", state="idle", backend="cuda"}
        values: 2x20
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WarpqQueueStalled", alertstate="firing"})
        eval_time: 14m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="WarpqQueueStalled", alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{instance="pool too small"}', value: 1}

  - name: WarpqQueueOld
    interval: 1m
    input_series:
      - series: warpq_oldest_queued_seconds{instance="stuck"}
        values: 3000+60x20
      - series: warpq_oldest_queued_seconds{instance="moving"}
        values: 3000x20
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WarpqQueueOld", alertstate="firing"})
        eval_time: 12m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="WarpqQueueOld", alertstate="firing"})
        eval_time: 18m
        exp_samples:
          - {labels: '{instance="stuck"}', value: 1}

  - name: WarpqServiceFailsJobs
    interval: 1m
    input_series:
      - series: warpq_jobs_finished_total{instance="lost", op="blur", state="failed", code="worker_lost"}
        values: 0x4 1x30
      - series: warpq_jobs_finished_total{instance="bug", op="blur", state="failed", code="internal"}
        values: 0x4 1x30
      - series: warpq_jobs_finished_total{instance="full", op="blur", state="failed", code="disk_full"}
        values: 0x4 1x30
      - series: warpq_jobs_finished_total{instance="restarted", op="blur", state="failed", code="internal"}
        values: 7x4 0x30
      - series: warpq_jobs_finished_total{instance="careless", op="blur", state="failed", code="bad_input"}
        values: 0+9x35
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WarpqServiceFailsJobs", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="WarpqServiceFailsJobs", alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{instance="lost"}', value: 1}
          - {labels: '{instance="bug"}', value: 1}
          - {labels: '{instance="full"}', value: 1}
      - expr: count by (instance) (ALERTS{alertname="WarpqServiceFailsJobs", alertstate="firing"})
        eval_time: 25m
        exp_samples: []

  - name: WarpqUsersJobsFail
    interval: 1m
    input_series:
      - series: warpq_jobs_finished_total{instance="most", op="blur", state="failed", code="bad_input"}
        values: 0+5x40
      - series: warpq_jobs_finished_total{instance="most", op="blur", state="succeeded", code="ok"}
        values: 0+1x40
      - series: warpq_jobs_finished_total{instance="some", op="blur", state="failed", code="bad_input"}
        values: 0+5x40
      - series: warpq_jobs_finished_total{instance="some", op="blur", state="succeeded", code="ok"}
        values: 0+9x40
      - series: warpq_jobs_finished_total{instance="few", op="blur", state="failed", code="bad_input"}
        values: 0x9 3x30
      - series: warpq_jobs_finished_total{instance="not theirs", op="blur", state="failed", code="internal"}
        values: 0+5x40
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WarpqUsersJobsFail", alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="WarpqUsersJobsFail", alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{instance="most"}', value: 1}

  - name: WarpqExecutorsRestarting
    interval: 1m
    input_series:
      - series: warpq_executor_restarts_total{instance="unexplained", host="a", gpu="g"}
        values: 0+1x20
      - series: warpq_jobs_finished_total{instance="unexplained", op="blur", state="cancelled", code="cancelled"}
        values: 0x20
      - series: warpq_executor_restarts_total{instance="once", host="a", gpu="g"}
        values: 0 1x19
      - series: warpq_executor_restarts_total{instance="cancels", host="a", gpu="g"}
        values: 0+1x20
      - series: warpq_jobs_finished_total{instance="cancels", op="blur", state="cancelled", code="cancelled"}
        values: 0+1x20
      - series: warpq_executor_restarts_total{instance="guests", host="a", gpu="g"}
        values: 0+1x20
      - series: warpq_jobs_finished_total{instance="guests", op="cuda", state="failed", code="kernel_fault"}
        values: 0+1x20
      - series: warpq_job_losses_total{instance="guests", op="cuda"}
        values: 0x20
      - series: warpq_executor_restarts_total{instance="crashes", host="a", gpu="g"}
        values: 0+1x20
      - series: warpq_jobs_finished_total{instance="crashes", op="cuda", state="succeeded", code="ok"}
        values: 0+1x20
      - series: warpq_job_losses_total{instance="crashes", op="cuda"}
        values: 0x4 1x15
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WarpqExecutorsRestarting", alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="WarpqExecutorsRestarting", alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{instance="unexplained"}', value: 1}
          - {labels: '{instance="crashes"}', value: 1}

  - name: WarpqDiskFilling
    interval: 1m
    input_series:
      - series: warpq_storage_size_bytes{instance="fast"}
        values: 1e12x60
      - series: warpq_storage_free_bytes{instance="fast"}
        values: 2e11-1e9x60
      - series: warpq_storage_size_bytes{instance="slow"}
        values: 1e12x60
      - series: warpq_storage_free_bytes{instance="slow"}
        values: 2e11-1e8x60
      - series: warpq_storage_size_bytes{instance="roomy"}
        values: 1e12x60
      - series: warpq_storage_free_bytes{instance="roomy"}
        values: 9e11-5e9x60
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WarpqDiskFilling", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="WarpqDiskFilling", alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{instance="fast"}', value: 1}

  - name: WarpqDiskAlmostFull
    interval: 1m
    input_series:
      - series: warpq_storage_size_bytes{instance="low"}
        values: 1e12x10
      - series: warpq_storage_free_bytes{instance="low"}
        values: 4e10x10
      - series: warpq_storage_size_bytes{instance="fine"}
        values: 1e12x10
      - series: warpq_storage_free_bytes{instance="fine"}
        values: 6e10x10
      - series: warpq_storage_size_bytes{instance="vast"}
        values: 1e15x10
      - series: warpq_storage_free_bytes{instance="vast"}
        values: 4e13x10
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WarpqDiskAlmostFull", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="WarpqDiskAlmostFull", alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{instance="low"}', value: 1}
