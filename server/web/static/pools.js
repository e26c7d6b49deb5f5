/* The connected workers, by pool. */

import { jobLink } from "./address.js";
import { h } from "./dom.js";
import { bandwidth, bytes, count, plural } from "./format.js";
import { badge, card, cssShare, empty, legendKey } from "./widgets.js";

const STATES = ["busy", "idle", "starting", "draining"];
/* With more workers than this, pools start folded. */
const MOST_UNFOLDED = 32;

/** @template T @param {T[]} items @param {(item: T) => string} keyOf */
function groups(items, keyOf) {
  /** @type {Map<string, T[]>} */
  const found = new Map(items.map((item) => [keyOf(item), []]));
  for (const item of items) found.get(keyOf(item))?.push(item);
  return [...found];
}

/** @param {PoolWorker} worker */
const deviceName = (worker) => worker.gpu?.name ?? "CPU";

/** @param {PoolWorker} worker @param {Job | undefined} job */
function workerView(worker, job) {
  const { gpu } = worker;
  const memory = gpu?.memory_bytes ?? worker.memory_bytes;
  const peak = gpu?.peak_bytes_per_s;
  const figures = [gpu?.arch, memory && bytes(memory), peak && bandwidth(peak)];
  return h("li.worker", { key: worker.id, class: worker.state, title: gpu?.uuid },
    h("div.spread", {}, h("strong", {}, deviceName(worker)), badge(worker.state)),
    h("div.muted", {}, `${worker.host} · rank\u00a0${worker.rank}`),
    h("div.muted", {}, figures.filter(Boolean).join(" · ")),
    worker.user_code_off && h("div.muted", {}, `No users' kernels: ${worker.user_code_off}`),
    job && h("a", { href: jobLink(job.id) }, `${job.op ?? "steps"} for `, h("bdi", {}, job.user)));
}

/** @param {PoolWorker[]} workers */
function stateBar(workers) {
  const shares = STATES
    .map((state) => ({ state, size: workers.filter((worker) => worker.state === state).length }))
    .filter(({ size }) => size > 0);
  return h("span.states", {},
    shares.map(({ state, size }) => legendKey(state, `${count(size)} ${state}`)),
    h("span.stack", {}, shares.map(({ state, size }) =>
      h("i", { class: state, style: { width: cssShare(size / workers.length) } }))));
}

/** @param {string} pool @param {PoolWorker[]} workers */
function summary(pool, workers) {
  const devices = groups(workers, deviceName).map(([name, same]) => `${same.length} × ${name}`);
  const hosts = plural(groups(workers, (worker) => worker.host).length, "host");
  const slurm = workers[0].slurm_job ? ` · Slurm job ${workers[0].slurm_job}` : "";
  return h("summary", {},
    h("span.title", {},
      h("strong", {}, devices.join(", ")),
      h("span.muted", {}, "pool ", h("code", {}, pool), ` · ${hosts}${slurm}`)),
    stateBar(workers));
}

/** @param {PoolWorker[]} workers @param {Job[]} running */
export function poolsCard(workers, running) {
  const jobOf = new Map(running.flatMap((job) => job.workers.map((id) => [id, job])));
  const ranked = [...workers].sort((a, b) => a.pool.localeCompare(b.pool) || a.rank - b.rank);
  const pools = groups(ranked, (worker) => worker.pool).map(([pool, own]) =>
    h("details.pool", { key: pool, open: workers.length <= MOST_UNFOLDED },
      summary(pool, own),
      h("ul", {}, own.map((worker) => workerView(worker, jobOf.get(worker.id))))));
  if (pools.length > 0) return card("Pools", plural(pools.length, "pool"), pools);
  return card("Pools", null, empty("No worker is connected",
    "Jobs will wait in the queue. ", h("code", {}, "warpq up"),
    " starts a daemon with a worker for each GPU."));
}
