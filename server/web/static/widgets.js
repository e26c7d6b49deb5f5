/* The small parts that views are made of. */

import { h } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

/** @param {string} title @param {Child} aside @param {Child[]} body */
export const card = (title, aside, ...body) =>
  h("section.card", { key: title, "aria-label": title },
    h("header", {}, h("h2", {}, title), h("div.aside", {}, aside)),
    body);

/** @param {string} title @param {Child[]} hint */
export const empty = (title, ...hint) =>
  h("div.empty", {}, h("strong", {}, title), h("p", {}, hint));

/** @param {"good" | "bad" | "warn" | "note"} tone @param {string} title @param {Child} text */
export const notice = (tone, title, text) =>
  h("div.notice", { class: tone }, h("strong", {}, title), h("span", {}, text));

/** @param {string} tone A state, or a notice's tone. @param {string} [text] */
export const badge = (tone, text = tone) => h("span.badge", { class: tone }, text);

/** @param {Child} label @param {() => unknown} onclick @param {import("./dom.js").Props} [props] */
export const button = (label, onclick, props = {}) =>
  h("button", { type: "button", onclick, ...props }, label);

/** @param {string} name @param {Child} value @param {Child} [detail] @param {string} [href] */
export const tile = (name, value, detail, href) =>
  h(href ? "a.tile" : "div.tile", { href },
    h("span.name", {}, name), h("strong", {}, value), h("span.detail", {}, detail));

/** Leaves out a name that has no value.
 * @param {[string, Child][]} pairs */
export const facts = (pairs) =>
  h("dl.facts", {}, pairs.filter(([, value]) => value != null).map(([name, value]) =>
    h("div", { key: name }, h("dt", {}, name), h("dd", {}, value))));

/** @param {number} share */
export const cssShare = (share) => `${(100 * share).toFixed(3)}%`;

/** @param {Figure} share @param {string} text */
export const meter = (share, text) =>
  h("span.meter", {},
    share != null && h("i", {}, h("i", { style: { width: cssShare(Math.min(share, 1)) } })),
    h("span", {}, text));

/** @param {string} tone @param {Child[]} text */
export const legendKey = (tone, ...text) => h("span.key", { class: tone }, h("i"), text);

/**
 * @template T
 * @typedef {{name: string, class?: string, cell: (row: T) => Child}} Column
 */

/** @template T @param {Column<T>[]} columns @param {T} row */
export const cells = (columns, row) =>
  columns.map((column) => h("td", { class: column.class }, column.cell(row)));

/** @param {{name: string, class?: string}[]} columns @param {Child} rows */
export const table = (columns, rows) =>
  h("div.scroller", {},
    h("table", {},
      h("thead", {}, h("tr", {}, columns.map((column) =>
        h("th", { class: column.class, scope: "col" }, column.name)))),
      h("tbody", {}, rows)));

/** Shows the start of a long list until the reader asks for all of it. */
export class Excerpt {
  /** @param {number} length @param {string} noun A plural. */
  constructor(length, noun) {
    this.length = length;
    this.noun = noun;
  }

  /** @template T @param {T[]} items */
  of(items) {
    return items.slice(0, this.length);
  }

  /** @param {unknown[]} items */
  more(items) {
    const showAll = () => (this.length = Infinity);
    return items.length > this.length &&
      h("footer", {}, button(`Show all ${items.length} ${this.noun}`, showAll));
  }
}
