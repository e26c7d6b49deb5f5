/* A job's kernels as a table, with their advice. A row's number is its mark on the roofline. */

import { h } from "./dom.js";
import * as format from "./format.js";
import { Excerpt, button, card, cells, facts, meter, table } from "./widgets.js";

const FIRST_ROWS = 32;

/** @param {{name: string, step?: string | null}} kernel */
export const kernelTitle = ({ name, step }) => (step ? `${step}: ${name}` : name);

/** @param {KernelFacts} kernel */
export const adviceList = ({ advice = [] }) => advice.length > 0 &&
  h("ul.advice", {}, advice.map(({ code, message }) =>
    h("li", {}, h("strong", {}, format.words(code)), " ", message)));

/** @param {KernelFacts} kernel @returns {[string, string][]} */
export const resources = (kernel) => [
  ["Registers", format.count(kernel.registers)],
  ["Shared memory", format.bytes(kernel.shared_bytes)],
  ["Local memory", format.bytes(kernel.local_bytes)],
];

/** @param {[string, Figure]} counter @returns {[string, string]} */
function counterFact([name, value]) {
  const print = name.endsWith("_bytes") ? format.bytes :
    name.endsWith("_fraction") ? format.percent : format.count;
  return [format.words(name.replace("dram", "DRAM")), print(value)];
}

/** @param {Kernel} kernel */
const launchFacts = (kernel) => facts([
  ["Grid", format.extents(kernel.grid)],
  ["Block", format.extents(kernel.block)],
  ...resources(kernel),
  ["Achieved occupancy", format.percent(kernel.occupancy?.achieved)],
  [`Bytes${kernel.bytes_from ? ` (${format.words(kernel.bytes_from)})` : ""}`,
    format.bytes(kernel.bytes)],
  ["Flops", format.amount(kernel.flops)],
  ...Object.entries(kernel.counters ?? {}).map(counterFact),
]);

/** @param {Figure} share */
const shareMeter = (share) => meter(share, format.percent(share));

/** @type {import("./widgets.js").Column<Kernel>} */
const RANK = { name: "Rank", class: "number", cell: (row) => row.rank };

/** @type {import("./widgets.js").Column<Kernel>[]} */
const FIGURES = [
  { name: "Launches", class: "wide number", cell: (row) => format.count(row.launches) },
  { name: "Time", class: "number", cell: (row) => format.duration(row.seconds) },
  { name: "Occupancy", class: "number", cell: (row) => shareMeter(row.occupancy?.theoretical) },
  { name: "Limiter", cell: (row) => format.words(row.occupancy?.limiter) },
  { name: "Bandwidth", class: "number", cell: (row) => format.bandwidth(row.bytes_per_s) },
  { name: "Of peak", class: "number", cell: (row) => shareMeter(row.bandwidth_fraction) },
  { name: "Bound", cell: (row) => format.words(row.bound) },
];

export class KernelTable {
  constructor() {
    this.excerpt = new Excerpt(FIRST_ROWS, "rows");
    /** @type {Set<number>} */
    this.unfolded = new Set();
  }

  /** @param {Kernel} kernel @param {number} index @param {typeof FIGURES} columns */
  rows(kernel, index, columns) {
    const isOpen = this.unfolded.has(index);
    const toggle = () => this.unfolded.delete(index) || this.unfolded.add(index);
    const advice = adviceList(kernel);
    const name = [h("span.mark", {}, index + 1), h("bdi", {}, kernelTitle(kernel))];
    return [
      h("tr", {},
        h("td", {}, button(name, toggle, { class: "unfold", "aria-expanded": String(isOpen) })),
        cells(columns, kernel)),
      (isOpen || advice) && h("tr.sequel", {},
        h("td", { colspan: columns.length + 1 }, advice, isOpen && launchFacts(kernel))),
    ];
  }

  /** @param {Kernel[]} kernels */
  view(kernels) {
    if (kernels.length === 0) return card("Kernels", "None was launched");
    const columns = kernels.some((kernel) => kernel.rank > 0) ? [RANK, ...FIGURES] : FIGURES;
    return card("Kernels", `${format.MISSING} means not measured`,
      table([{ name: "Kernel" }, ...columns],
        this.excerpt.of(kernels).map((kernel, index) => this.rows(kernel, index, columns))),
      this.excerpt.more(kernels));
  }
}
