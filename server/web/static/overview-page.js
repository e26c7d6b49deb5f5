/* The first page: what the cluster has, and what it is doing. */

import { jobsLink } from "./address.js";
import { fetchJson, listJobs } from "./api.js";
import { h } from "./dom.js";
import { count, plural } from "./format.js";
import { jobTable } from "./job-table.js";
import { poolsCard } from "./pools.js";
import { card, empty, tile } from "./widgets.js";

const ROWS = 8;
/* More than are shown, to name the jobs on the workers. */
const RUNNING_FETCHED = 100;

/** @param {PoolWorker[]} workers @param {Listing["counts"]} counts */
function totals(workers, counts) {
  const busy = workers.filter((worker) => worker.state === "busy").length;
  /** @param {string} name @param {JobState} state */
  const jobs = (name, state) =>
    tile(name, count(counts[state]), null, jobsLink([["state", state]]));
  return h("div.tiles", {},
    tile("Workers busy", [count(busy), h("small", {}, ` of ${count(workers.length)}`)]),
    jobs("Running", "running"), jobs("Queued", "queued"),
    jobs("Succeeded", "succeeded"), jobs("Failed", "failed"));
}

/** @param {string} title @param {Listing} listing
 * @param {JobState} state @param {Session} session */
function liveCard(title, { jobs, counts }, state, session) {
  if (jobs.length === 0) return card(title, `No job is ${state}`);
  const all = counts[state] > ROWS && [`The newest ${ROWS} of `,
    h("a", { href: jobsLink([["state", state]]) }, plural(counts[state], "job"))];
  return card(title, all, jobTable(jobs.slice(0, ROWS), session));
}

/** @param {Listing} listing @param {Session} session */
const latestCard = ({ jobs }, session) =>
  card("Latest jobs", h("a", { href: jobsLink() }, "All jobs"), jobs.length > 0
    ? jobTable(jobs, session)
    : empty("No jobs yet", "Try ", h("code", {}, "warpq run mandelbrot width=960 height=640")));

/** @param {Session} session @returns {import("./app.js").Page} */
export const overviewPage = (session) => ({
  title: "Overview",
  async load() {
    const [{ workers }, running, queued, latest] = await Promise.all([
      fetchJson("v1/workers"),
      listJobs([["state", "running"], ["limit", `${RUNNING_FETCHED}`]]),
      listJobs([["state", "queued"], ["limit", `${ROWS}`]]),
      listJobs([["limit", `${ROWS}`]]),
    ]);
    return () => [
      h("div.heading", {},
        h("h1", {}, "Overview"),
        session.role === "user" && h("span.muted", {}, "The jobs shown are your own.")),
      totals(workers, latest.counts),
      poolsCard(workers, running.jobs),
      liveCard("Running", running, "running", session),
      liveCard("Queue", queued, "queued", session),
      latestCard(latest, session),
    ];
  },
});
