/* The list of jobs. Its address holds its filters, and as `after` the cursors that led to it. */

import { askToCancelAll } from "./actions.js";
import { jobsLink } from "./address.js";
import { fetchJson, listJobs, messageOf, statusOf } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { jobTable } from "./job-table.js";
import { button, empty } from "./widgets.js";

/** @typedef {string[][]} Pairs */

const PAGE_ROWS = 50;
const FILTERS = ["state", "op", "user", "label"];
/** @type {JobState[]} */
const STATES = ["queued", "running", "succeeded", "failed", "cancelled"];

/** @param {Pairs} pairs @param {string} name */
const valuesOf = (pairs, name) => pairs.filter(([key]) => key === name).map(([, value]) => value);

/** An empty value removes the filter.
 * @param {Pairs} filters @param {string} name @param {string} value */
const replaced = (filters, name, value) =>
  [...filters.filter(([key]) => key !== name), ...(value ? [[name, value]] : [])];

/** @param {Pairs} filters @param {Listing["counts"]} counts */
function stateTabs(filters, counts) {
  const [chosen = ""] = valuesOf(filters, "state");
  /** @param {string} state @param {number} size */
  const tab = (state, size) => h("a", {
    href: jobsLink(replaced(filters, "state", state)), "aria-current": state === chosen && "true",
  }, state || "all", " ", h("span.muted", {}, count(size)));
  return h("nav.tabs", { "aria-label": "State" },
    tab("", STATES.reduce((sum, state) => sum + counts[state], 0)),
    STATES.map((state) => tab(state, counts[state])));
}

/** @param {Pairs} filters @param {string} name @param {string[]} choices */
function chooser(filters, name, choices) {
  const [value = ""] = valuesOf(filters, name);
  /** @param {{target: HTMLSelectElement}} event */
  const onchange = ({ target }) => location.assign(jobsLink(replaced(filters, name, target.value)));
  return h("select", { name, value, onchange, "aria-label": `Filter by ${name}` },
    [...new Set(["", ...choices, value])].map((choice) =>
      h("option", { key: choice, value: choice }, choice || `Any ${name}`)));
}

/** @param {Pairs} filters */
function labelFilters(filters) {
  /** @param {string} label */
  const without = (label) => filters.filter(([key, value]) => key !== "label" || value !== label);
  /** @param {Event & {target: HTMLFormElement}} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const label = String(new FormData(event.target).get("label"));
    event.target.reset();
    location.assign(jobsLink([...without(label), ["label", label]]));
  };
  return [
    h("form", { onsubmit },
      h("input", {
        name: "label", required: true, pattern: "[^=]+=.*", title: "A label, as key=value",
        placeholder: "Label: key=value", "aria-label": "Filter by label", autocomplete: "off",
      }),
      h("button", {}, "Add")),
    h("div.chips", {}, valuesOf(filters, "label").map((label) =>
      h("a.chip.removable", { href: jobsLink(without(label)), title: "Remove this filter" },
        h("bdi", {}, label)))),
  ];
}

/** The daemon cancels in bulk only by label or user.
 * @param {Pairs} filters @param {Listing["counts"]} counts @param {Session} session */
function cancelAllButton(filters, counts, session) {
  const isNarrow = filters.some(([key]) => key === "label" || key === "user");
  const live = counts.queued + counts.running;
  return isNarrow && live > 0 && session.role !== "viewer" &&
    button(`Cancel ${count(live)} live`, () => askToCancelAll(filters), { class: "last" });
}

/** @param {Pairs} filters @param {string[]} trail @param {string | null} next */
function pager(filters, trail, next) {
  /** @param {string} name @param {string[] | false} cursors */
  const link = (name, cursors) => h("a.button", {
    href: cursors && jobsLink([...filters, ...cursors.map((cursor) => ["after", cursor])]),
  }, name);
  const isLater = trail.length > 0;
  return (isLater || next !== null) && h("footer.pager", {},
    h("span.muted", {}, `Page ${trail.length + 1}`),
    link("Newest", isLater && []),
    link("Newer", isLater && trail.slice(0, -1)),
    link("Older", next !== null && [...trail, next]));
}

/** @param {string} title @param {string} [why] */
const nothing = (title, why) => empty(title, why, h("a", { href: jobsLink() }, "Show all jobs"));

/** @param {Session} session */
async function loadChoices(session) {
  const names = async (/** @type {string} */ kind) => /** @type {{name: string}[]} */ (
    (await fetchJson(`v1/${kind}`))[kind]).map(({ name }) => name).sort();
  return Promise.all([names("ops"), session.role === "user" ? null : names("users")]);
}

/** The page, and the counts of all states.
 * @param {Pairs} filters @param {string[]} trail */
async function loadJobs(filters, trail) {
  const after = trail.slice(-1).map((cursor) => ["after", cursor]);
  const anyState = replaced(filters, "state", "");
  const [page, all] = await Promise.all([
    listJobs([...filters, ...after, ["limit", `${PAGE_ROWS}`]]),
    anyState.length < filters.length ? listJobs([...anyState, ["limit", "1"]]) : null,
  ]);
  return { page, counts: (all ?? page).counts };
}

/** @param {Session} session @returns {import("./app.js").Page} */
export function jobsPage(session) {
  /** @type {[string[], string[] | null] | undefined} */
  let choices;

  /** @param {Pairs} filters @param {string[]} trail */
  async function loadView(filters, trail) {
    const [[ops, users], { page, counts }] = await Promise.all([
      choices ?? loadChoices(session).then((loaded) => (choices = loaded)),
      loadJobs(filters, trail),
    ]);
    const isNarrowed = filters.length + trail.length > 0;
    return () => [
      h("div.heading", {}, h("h1", {}, "Jobs")),
      h("section.card", { "aria-label": "Jobs" },
        stateTabs(filters, counts),
        h("div.filters", {},
          chooser(filters, "op", ops), users && chooser(filters, "user", users),
          labelFilters(filters), cancelAllButton(filters, page.counts, session)),
        page.jobs.length > 0 ? jobTable(page.jobs, session) :
        isNarrowed ? nothing("No job matches") : empty("No jobs yet"),
        pager(filters, trail, page.next)),
    ];
  }

  return {
    title: "Jobs",
    async load(query) {
      const filters = [...query].filter(([key]) => FILTERS.includes(key));
      return loadView(filters, query.getAll("after")).catch((error) => {
        if (statusOf(error) !== 403 && statusOf(error) !== 422) throw error;
        return () => nothing("These filters were refused", `${messageOf(error)}. `);
      });
    },
  };
}
