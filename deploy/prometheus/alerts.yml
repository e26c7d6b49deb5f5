# After a change, run `promtool test rules alerts_test.yml`.
groups:
  - name: warpq
    rules:
      - alert: WarpqDown
        expr: up{job="warpq"} == 0 or absent(up{job="warpq"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: 'Prometheus cannot scrape warpqd{{ with $labels.instance }} at {{ . }}{{ end }}.'
          description: >-
            Prometheus's Targets page gives the error. If the daemon has stopped, read its log and
            start it. The jobs that it had accepted are kept.

      - alert: WarpqDaemonRestarting
        expr: changes(warpq_daemon_start_time_seconds[30m]) >= 3
        labels:
          severity: warning
        annotations:
          summary: warpqd has restarted {{ $value }} times in 30 minutes.
          description: >-
            Each restart makes the running jobs start again. Read the daemon's log, and the
            kernel's for the out-of-memory killer.

      - alert: WarpqNoWorkers
        expr: |
          warpq_jobs{state="queued"} > 0
          unless on (job, instance) warpq_workers{state=~"idle|busy"} > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Jobs are queued ({{ $value }}) and no worker can take any.
          description: >-
            Start a pool. If one is running, its log says why it cannot reach the daemon or start
            its executors.

      - alert: WarpqQueueStalled
        expr: |
          warpq_jobs{state="queued"} > 0
          and on (job, instance) warpq_workers{state="idle"} > 0
          unless on (job, instance) warpq_workers{state="busy"} > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Jobs are queued ({{ $value }}) while every worker is idle.
          description: >-
            They need a larger pool, another back end or more quota. Each job's reason in
            /v1/jobs?state=queued says which.

      - alert: WarpqQueueOld
        expr: warpq_oldest_queued_seconds > 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A job has been queued for {{ $value | humanizeDuration }}.
          description: >-
            Read its reason in /v1/jobs?state=queued. If that is workers_busy, add a pool or raise
            the job's priority.

      - alert: WarpqServiceFailsJobs
        expr: |
          sum without (op, state) (
            increase(warpq_jobs_finished_total{code=~"worker_lost|internal|disk_full"}[15m])
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: Jobs have failed as {{ $labels.code }}, which their users cannot mend.
          description: >-
            Each job's error in /v1/jobs?state=failed gives the cause. Search the daemon's and the
            workers' logs for its id.

      - alert: WarpqUsersJobsFail
        expr: |
          (
            sum without (op, state, code) (increase(
              warpq_jobs_finished_total{state="failed", code!~"worker_lost|internal|disk_full"}[30m]
            )) >= 20
          ) > 0.5 * sum without (op, state, code) (increase(warpq_jobs_finished_total[30m]))
        for: 15m
        labels:
          severity: info
        annotations:
          summary: Most jobs are failing with their users' own errors.
          description: >-
            See /v1/jobs?state=failed. One user's broken batch needs nothing from you. If it is
            everybody's, suspect the workers' toolkit, driver or mounts.

      # A cancel, a timeout or a user's kernel can replace an executor with nothing amiss. Such
      # jobs excuse the restarts, unless attempts were lost too.
      - alert: WarpqExecutorsRestarting
        expr: |
          increase(warpq_executor_restarts_total[30m]) >= 3
          unless on (job, instance) (
            (
              increase(warpq_jobs_finished_total{code=~"cancelled|timeout"}[30m]) > 0
              or increase(warpq_jobs_finished_total{op=~"cuda|steps"}[30m]) > 0
            )
            unless on (job, instance) increase(warpq_job_losses_total[30m]) > 0
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Executors keep restarting on {{ $labels.host }}, device {{ $labels.gpu }}.
          description: >-
            The worker's log says how each ended. Look in that host's kernel log for Xid errors
            and the out-of-memory killer, and stop the pool if the card is at fault.

      - alert: WarpqDiskFilling
        expr: |
          warpq_storage_free_bytes < 0.25 * warpq_storage_size_bytes
          and predict_linear(warpq_storage_free_bytes[1h], 6 * 3600) < 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The state folder's disk will be full within 6 hours, at this rate.
          description: >-
            /v1/users shows who stores most. Delete their jobs or uploads, or set --keep-bytes,
            --keep-for or --quota-bytes.

      # On a cluster's file system, 5% can be many terabytes.
      - alert: WarpqDiskAlmostFull
        expr: warpq_storage_free_bytes < clamp_max(0.05 * warpq_storage_size_bytes, 100 * 2^30)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The state folder's disk has {{ $value | humanize1024 }}B free.
          description: >-
            Once it is full, uploads and jobs are refused. Delete jobs or uploads, or make other
            room. No restart is needed.
