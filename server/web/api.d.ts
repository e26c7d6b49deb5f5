// The daemon's replies, as far as the dashboard reads them. Only the type checker sees this file.

type Role = "admin" | "user" | "viewer";
type JobState = "queued" | "running" | "succeeded" | "failed" | "cancelled";
/** Null, or absent, if it was not measured. */
type Figure = number | null | undefined;

/** From /v1/me. */
interface Session {
  user: string;
  role: Role;
  needs_token: boolean;
}

interface Remark {
  code: string;
  message: string;
}

interface Card {
  name: string;
  uuid?: string;
  arch?: string;
  memory_bytes?: number;
  peak_bytes_per_s: Figure;
  peak_float32_per_s: Figure;
  peak_float64_per_s: Figure;
}

interface PoolWorker {
  id: string;
  pool: string;
  rank: number;
  host: string;
  backend: string;
  state: string;
  gpu: Card | null;
  memory_bytes: Figure;
  slurm_job?: string | null;
  user_code_off?: string | null;
}

/** What a compiled kernel and a launched one have in common. */
interface KernelFacts {
  name: string;
  registers: Figure;
  shared_bytes: Figure;
  local_bytes: Figure;
  occupancy: { theoretical: Figure; achieved: Figure; limiter: string | null } | null;
  advice?: Remark[];
}

interface Kernel extends KernelFacts {
  step: string | null;
  rank: number;
  launches: Figure;
  seconds: Figure;
  grid: number[] | null;
  block: number[] | null;
  bytes: Figure;
  bytes_from: string | null;
  flops: Figure;
  bytes_per_s: Figure;
  bandwidth_fraction: Figure;
  bound: string | null;
  counters: Record<string, Figure> | null;
}

interface Metrics {
  queue_s: Figure;
  run_s: Figure;
  overlap: Figure;
  stages?: Record<string, Figure>;
  transport: string | null;
  transfers?: Record<string, { bytes: Figure; seconds: Figure } | null>;
  unmeasured?: string | null;
  unprofiled?: string | null;
  gpu?: Card | null;
  kernels: Kernel[];
}

interface Verdict {
  mismatches: number;
  max_abs_error: number | string | null;
  index: Figure;
  got: number | string | null;
  want: number | string | null;
}

interface Info {
  check?: { passed: boolean; outputs: Record<string, Verdict> };
  timing?: Record<"launches" | "median_s" | "min_s" | "noise" | "bytes_per_s", Figure>;
  iterations?: number;
  converged?: boolean;
  change?: number | string | null;
  edges_per_second?: Figure;
  measured_in_part?: boolean;
  kernels?: KernelFacts[];
  steps?: Record<string, Info>;
}

interface Output {
  data: string;
  dtype: string;
  shape: number[];
  values?: unknown;
}

interface Job {
  id: string;
  op: string | null;
  state: JobState;
  reason: Remark | null;
  error: Remark | null;
  user: string;
  gpus: number;
  priority: number;
  attempts: number;
  labels: Record<string, string>;
  backend: string | null;
  workers: string[];
  submitted_at: string;
  started_at: string | null;
  finished_at: string | null;
  expires_at: string | null;
  outputs: Record<string, Output>;
  warnings: string[];
  info: Info;
  log: string;
  metrics: Metrics | null;
}

interface Listing {
  jobs: Job[];
  next: string | null;
  counts: Record<JobState, number>;
}

interface TraceEvent {
  ph: string;
  name: string;
  cat: string;
  pid: number;
  tid: number;
  ts: number;
  dur: number;
  args: { bytes?: number; step?: string | null; merged?: number };
}

interface Trace {
  traceEvents: TraceEvent[];
}
