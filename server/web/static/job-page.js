/* All about one job. */

import { jobLink, jobsLink } from "./address.js";
import { fetchJson, jobPath, statusOf } from "./api.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { infoCard } from "./info.js";
import { cancelButton, isLive, labelChips, runTime } from "./job-table.js";
import { KernelTable } from "./kernels.js";
import { Outputs } from "./outputs.js";
import { rooflineCard } from "./roofline.js";
import { Timeline } from "./timeline.js";
import { STAGES } from "./trace.js";
import { badge, card, empty, facts, meter, notice, tile } from "./widgets.js";

/** @param {Job} job @param {Session} session */
const heading = (job, session) =>
  h("div.heading", {},
    h("h1", {}, job.op ?? "steps"), badge(job.state), h("code.id", {}, job.id),
    h("div.chips", {}, labelChips(job)), cancelButton(job, session, "last"));

/** @param {Remark} reason */
function reasonNotice({ code, message }) {
  const awaited = code === "dependency" && message.match(/\b[0-9a-f]{24}\b/)?.[0];
  return notice("note", "Waiting",
    awaited ? h("a", { href: jobLink(awaited) }, message) : message);
}

/** @param {Job} job */
const notices = ({ reason, error, warnings, metrics }) =>
  h("div.notices", {},
    reason && reasonNotice(reason),
    error && notice("bad", error.code, error.message),
    warnings.map((warning) => notice("warn", "Warning", warning)),
    metrics?.unmeasured && notice("note", "Not measured", metrics.unmeasured),
    metrics?.unprofiled && notice("note", "No counters", metrics.unprofiled));

/** @param {Job} job */
function waitTime(job) {
  if (job.metrics) return format.duration(job.metrics.queue_s);
  const end = job.state === "queued" ? null : job.started_at ?? job.finished_at;
  return (end ? format.duration : format.age)(format.secondsBetween(job.submitted_at, end));
}

/** @param {Metrics} metrics @param {string} name @param {string} direction */
function transferTile(metrics, name, direction) {
  const { bytes = null, seconds = null } = metrics.transfers?.[direction] ?? {};
  return tile(name, format.bytes(bytes), Boolean(bytes) && `in ${format.duration(seconds)}`);
}

/** @param {Job} job */
function figures(job) {
  const { metrics } = job;
  const place = metrics?.gpu?.name ?? job.backend?.toUpperCase();
  return h("div.tiles", {},
    tile("Ran", runTime(job), place && [job.gpus > 1 && `${job.gpus} ranks `, "on ", place]),
    tile("Queued", waitTime(job)),
    metrics && [
      transferTile(metrics, "Copied in", "h2d"),
      transferTile(metrics, "Copied out", "d2h"),
      metrics.transport && transferTile(metrics, `By ${metrics.transport.toUpperCase()}`, "peer"),
      tile("Overlap", format.percent(metrics.overlap), "of the stages' time"),
    ]);
}

/** Each stage has the colour of its track in the timeline.
 * @param {Metrics} metrics */
function stagesCard({ stages = {} }) {
  const rows = Object.entries(STAGES).filter(([, { figure }]) => figure in stages);
  const longest = Math.max(...rows.map(([, { figure }]) => stages[figure] ?? 0));
  return card("Time at work", "summed over ranks",
    h("div.body.stages", {}, rows.map(([stage, { name, figure }]) => h("div", { class: stage },
      h("span.stage", {}, name),
      meter(longest && (stages[figure] ?? 0) / longest, format.duration(stages[figure]))))));
}

/** @param {Job} job */
const detailsCard = (job) => card("Details", null, h("div.body", {}, facts([
  ["User", h("a", { href: jobsLink([["user", job.user]]) }, h("bdi", {}, job.user))],
  ["GPUs", job.gpus],
  ["Priority", job.priority],
  ["Attempts", job.attempts],
  ["Submitted", format.moment(job.submitted_at)],
  ["Started", format.moment(job.started_at)],
  ["Finished", format.moment(job.finished_at)],
  ["Expires", format.moment(job.expires_at)],
  ["Workers", job.workers.join(", ") || format.MISSING],
])));

/** @param {Job} job @param {Session} session */
function logCard(job, session) {
  if (session.role === "viewer")
    return card("Log and outputs", "A viewer's token does not show them");
  return job.log && card("Log", null, h("pre.log", { tabindex: 0 }, job.log));
}

/** @param {boolean} wasSeen */
function absence(wasSeen) {
  const [title, why] = wasSeen
    ? ["This job has been deleted", "Somebody removed it, or it expired. "]
    : ["No such job", "It may have been deleted or have expired, or it is another user's. "];
  return empty(title, why, h("a", { href: jobsLink() }, "Show all jobs"));
}

/** @param {Session} session @param {string} id @returns {import("./app.js").Page} */
export function jobPage(session, id) {
  const kernels = new KernelTable();
  const outputs = new Outputs(id);
  const timeline = new Timeline(id);
  let wasSeen = false;
  let isSettled = false;

  /** @param {Job} job */
  function viewOf(job) {
    const { metrics } = job;
    const roofline = metrics && rooflineCard(metrics, job.backend);
    const info = infoCard(job.info);
    return () => [
      heading(job, session), notices(job), figures(job),
      metrics && metrics.kernels.length > 0 && h("div.charts", {},
        roofline, h("div", {}, timeline.view(), stagesCard(metrics))),
      metrics && kernels.view(metrics.kernels),
      info, outputs.view(job.outputs), logCard(job, session), detailsCard(job),
    ];
  }

  return {
    title: `Job ${id}`,
    isSettled: () => isSettled,
    close: () => outputs.close(),
    async load() {
      /** @type {Job | null} */
      const job = await fetchJson(jobPath(id)).catch((error) => {
        if (statusOf(error) !== 404) throw error;
        return null;
      });
      isSettled = !job || !isLive(job);
      if (!job) return () => absence(wasSeen);
      wasSeen = true;
      if (job.metrics) timeline.load();
      outputs.load(job.outputs);
      return viewOf(job);
    },
  };
}
