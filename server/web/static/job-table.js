/* Jobs as the rows of a table. */

import { askToCancel } from "./actions.js";
import { jobLink, jobsLink } from "./address.js";
import { h } from "./dom.js";
import { MISSING, age, duration, moment, secondsBetween, words } from "./format.js";
import { badge, button, cells, table } from "./widgets.js";

/** @param {Job} job */
export const isLive = (job) => job.state === "queued" || job.state === "running";

/** @param {Job} job @param {Session} session @param {string} size */
export const cancelButton = (job, session, size) =>
  isLive(job) && session.role !== "viewer" &&
  button("Cancel", () => askToCancel(job), { class: size, "aria-label": `Cancel job ${job.id}` });

/** Each leads to the jobs that have it.
 * @param {Job} job */
export const labelChips = (job) => Object.entries(job.labels).map(([key, value]) => {
  const label = `${key}=${value}`;
  return h("a.chip", { key, href: jobsLink([["label", label]]), title: label },
    h("bdi.muted", {}, key, "="), h("bdi", {}, value));
});

/** So far, if it still runs.
 * @param {Job} job */
export function runTime(job) {
  if (job.metrics) return duration(job.metrics.run_s);
  if (!job.started_at || job.state === "queued") return MISSING;
  return (job.finished_at ? duration : age)(secondsBetween(job.started_at, job.finished_at));
}

/** @param {Job} job */
function why(job) {
  const text = job.reason?.message ?? (job.error && words(job.error.code));
  return text && h("div.why", {}, text);
}

/** @param {Job} job */
function submitted(job) {
  const seconds = secondsBetween(job.submitted_at, null);
  return h("time", { datetime: job.submitted_at, title: moment(job.submitted_at) },
    seconds < 60 ? "just now" : `${age(seconds)} ago`);
}

/** @param {Job[]} jobs @param {Session} session */
export function jobTable(jobs, session) {
  /** @type {import("./widgets.js").Column<Job>[]} */
  const columns = [
    {
      name: "Job",
      class: "job-name",
      cell: (job) => h("a.job", { href: jobLink(job.id) },
        h("strong", {}, job.op ?? "steps"), h("code", {}, job.id)),
    },
    { name: "State", cell: (job) => [badge(job.state), why(job)] },
    { name: "Labels", class: "wide", cell: (job) => h("div.chips", {}, labelChips(job)) },
    { name: "User", class: "wide user", cell: (job) => h("bdi", {}, job.user) },
    { name: "GPUs", class: "wide number gpus", cell: (job) => job.gpus },
    { name: "Submitted", class: "wide number time", cell: submitted },
    { name: "Ran", class: "wide number time", cell: runTime },
    { name: "", class: "action", cell: (job) => cancelButton(job, session, "small") },
  ];
  const rows = jobs.map((job) => h("tr", { key: job.id }, cells(columns, job)));
  return h("div.jobs", {}, table(columns, rows));
}
