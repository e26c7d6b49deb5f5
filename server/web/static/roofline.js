/* Kernels by flops a byte and flops a second, under the card's roofs. Both axes are logarithmic.
 * A kernel with no flops has no point, but its bandwidth is known, and that is a diagonal. */

import { h } from "./dom.js";
import * as format from "./format.js";
import { kernelTitle } from "./kernels.js";
import { card, cssShare, empty, legendKey } from "./widgets.js";

/**
 * @typedef {{number: number, kernel: Kernel, bytesPerS: number, flopsPerByte: number}} Mark
 * @typedef {{memory: Figure, ceilings: {name: string, flopsPerS: number}[]}} Roofs
 * @typedef {{low: number, high: number}} Axis Its ends, as powers of ten.
 * @typedef {{x: Axis, y: Axis}} Plane
 */

const MOST_TICKS = 6;
const MOST_MARKS = 256;
const LONGEST_LABEL = 12;
/* The room that a label takes, as shares of the plot at its smallest. */
const LABEL = { width: 0.27, height: 0.06 };

/** @param {Kernel[]} kernels @returns {Mark[]} */
const marksOf = (kernels) => kernels.flatMap((kernel, index) => {
  const { bytes, bytes_per_s: bytesPerS, flops } = kernel;
  if (!bytes || !bytesPerS) return [];
  return [{ number: index + 1, kernel, bytesPerS, flopsPerByte: (flops ?? 0) / bytes }];
});

/** A job that does not name its card still gives the peak that its shares were taken of.
 * @param {Metrics} metrics @returns {Roofs} */
function roofsOf({ gpu, kernels }) {
  const [implied] = kernels.flatMap(({ bytes_per_s: rate, bandwidth_fraction: share }) =>
    (rate && share ? [rate / share] : []));
  const peaks = { float32: gpu?.peak_float32_per_s, float64: gpu?.peak_float64_per_s };
  return {
    memory: gpu?.peak_bytes_per_s || implied,
    ceilings: Object.entries(peaks).flatMap(([name, flopsPerS]) =>
      (flopsPerS ? [{ name, flopsPerS }] : [])),
  };
}

/** With some room around the values, and at least two ticks.
 * @param {number[]} values @returns {Axis} */
function axisOver(values) {
  const [least, most] = [Math.min(...values), Math.max(...values)].map(Math.log10);
  const room = Math.max(Math.log10(2), 1 - (most - least) / 2);
  return { low: least - room, high: most + room };
}

/** @param {Mark[]} marks @param {Roofs} roofs @returns {Plane} */
function planeFor(marks, { memory, ceilings }) {
  const points = marks.filter((mark) => mark.flopsPerByte > 0);
  const peaks = ceilings.map((ceiling) => ceiling.flopsPerS);
  const ridges = memory ? peaks.map((peak) => peak / memory) : [];
  const x = axisOver([0.2, 5, ...ridges.map((ridge) => 3 * ridge),
    ...points.map((point) => point.flopsPerByte)]);
  const heights = marks.map((mark) => mark.bytesPerS * (mark.flopsPerByte || 10 ** x.low));
  const slopes = [...marks.filter((mark) => !mark.flopsPerByte).map((mark) => mark.bytesPerS),
    ...(memory ? [memory] : [])];
  const tops = peaks.length > 0 ? peaks : slopes.map((slope) => slope * 10 ** x.high);
  return { x, y: axisOver([...heights, ...tops, ...slopes.map((slope) => slope * 10 ** x.low)]) };
}

/** @param {Axis} axis @param {number} value */
const along = ({ low, high }, value) => (Math.log10(value) - low) / (high - low);

/** @param {Plane} plane @param {number} x @param {number} y */
const place = (plane, x, y) => [cssShare(along(plane.x, x)), cssShare(1 - along(plane.y, y))];

/** @param {string} kind @param {string[]} from @param {string[]} to */
const line = (kind, [x1, y1], [x2, y2]) => h("line", { class: kind, x1, y1, x2, y2 });

/** @param {Axis} axis */
function ticks({ low, high }) {
  const step = Math.ceil((high - low) / MOST_TICKS);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) =>
    Number(`1e${(first + i) * step}`));
}

/** @param {Plane} plane */
const grid = (plane) => [
  h("rect.grid", { width: "100%", height: "100%" }),
  ticks(plane.x).map((value) => {
    const [x] = place(plane, value, 1);
    return [line("grid", [x, "0"], [x, "100%"]),
      h("text.below", { x, y: "100%", dy: 13 }, format.real(value))];
  }),
  ticks(plane.y).map((value) => {
    const [, y] = place(plane, 1, value);
    return [line("grid", ["0", y], ["100%", y]),
      h("text.left", { x: -8, y }, format.amount(value))];
  }),
  h("text.below", { x: "50%", y: "100%", dy: 30 }, "flops a byte"),
  h("text", { x: -44, y: -16 }, "flops a second"),
];

/** From the left edge until it reaches `top`.
 * @param {Plane} plane @param {string} kind @param {number} bytesPerS @param {number} top */
function diagonal(plane, kind, bytesPerS, top) {
  const ends = [10 ** plane.x.low, Math.min(10 ** plane.x.high, top / bytesPerS)];
  const [from, to] = ends.map((x) => place(plane, x, x * bytesPerS));
  return line(kind, from, to);
}

/** @param {Plane} plane @param {Roofs} roofs @param {number} top */
const roofLines = (plane, { memory, ceilings }, top) => memory && [
  diagonal(plane, "roof memory", memory, top),
  ceilings.map(({ name, flopsPerS }) => line(`roof ${name}`,
    place(plane, flopsPerS / memory, flopsPerS), place(plane, 10 ** plane.x.high, flopsPerS))),
];

/** @param {Mark} mark */
function labelOf({ number, kernel: { name, step } }) {
  const word = name.length > LONGEST_LABEL ? step ?? name : name;
  return `${number} ${word.length > LONGEST_LABEL ? `${word.slice(0, LONGEST_LABEL - 1)}…` : word}`;
}

/** Finds a place beside a point where its label covers no other, and takes it.
 * @param {number[][]} taken The centres of labels.
 * @param {number} x @param {number} y Shares of the axes. */
function claimPlace(taken, x, y) {
  for (const lift of [0, -0.5, 0.5, -1, 1]) {
    for (const side of [1, -1]) {
      const [across, up] = [x + (side * LABEL.width) / 2, y + lift * LABEL.height];
      const isInside = Math.abs(across - 0.5) < 0.55 - LABEL.width / 2;
      const isClear = taken.every((other) =>
        Math.abs(other[0] - across) >= LABEL.width || Math.abs(other[1] - up) >= LABEL.height);
      if (!isInside || !isClear) continue;
      taken.push([across, up]);
      return { x: cssShare(x), y: cssShare(1 - up), dx: 9 * side, class: side < 0 && "left" };
    }
  }
  return null;
}

/** A point with no room for its label still has its tooltip.
 * @param {Plane} plane @param {Mark[]} marks */
function pointViews(plane, marks) {
  /** @type {number[][]} */
  const taken = [];
  const named = new Set();
  return marks.map((mark) => {
    const { flopsPerByte } = mark;
    const flopsPerS = flopsPerByte * mark.bytesPerS;
    const [x, y] = place(plane, flopsPerByte, flopsPerS);
    const title = kernelTitle(mark.kernel); // The same on every rank.
    const beside = !named.has(title) &&
      claimPlace(taken, along(plane.x, flopsPerByte), along(plane.y, flopsPerS));
    named.add(title);
    return h("g.point", {},
      h("title", {}, `${mark.number} ${title}\n`,
        `${format.flopRate(flopsPerS)} at ${format.amount(flopsPerByte)} flops a byte`),
      h("circle", { cx: x, cy: y, r: 5 }),
      beside && h("text", beside, labelOf(mark)));
  });
}

/** Their numbers are spread along the lines, which often lie together.
 * @param {Plane} plane @param {Mark[]} marks @param {number} top */
function diagonalViews(plane, marks, top) {
  const { low, high } = plane.x;
  const numbers = marks.map(({ number, kernel, bytesPerS }, i) => {
    const end = Math.min(high, Math.log10(top / bytesPerS));
    const flopsPerByte = 10 ** (low + ((end - low) * (i + 1)) / (marks.length + 1));
    const [x, y] = place(plane, flopsPerByte, flopsPerByte * bytesPerS);
    return h("g.bytes-only", {},
      h("title", {}, `${number} ${kernelTitle(kernel)}\n${format.bandwidth(bytesPerS)}`),
      h("circle", { cx: x, cy: y, r: 8 }),
      h("text", { x, y }, number));
  });
  return [marks.map((mark) => diagonal(plane, "bytes-only", mark.bytesPerS, top)), numbers];
}

/** @param {Mark[]} marks @param {Roofs} roofs */
function chart(marks, roofs) {
  const plane = planeFor(marks, roofs);
  const peaks = roofs.ceilings.map((ceiling) => ceiling.flopsPerS);
  const top = peaks.length > 0 ? Math.max(...peaks) : 10 ** plane.y.high;
  const label = "A roofline chart. The table of kernels has its figures.";
  return h("div.roofline", {}, h("svg", { role: "img", "aria-label": label },
    grid(plane), roofLines(plane, roofs, top),
    diagonalViews(plane, marks.filter((mark) => !mark.flopsPerByte), top),
    pointViews(plane, marks.filter((mark) => mark.flopsPerByte))));
}

/** @param {Mark[]} marks @param {Roofs} roofs */
const legend = (marks, { memory, ceilings }) => h("div.legend", {},
  memory && legendKey("line memory", `memory ${format.bandwidth(memory)}`),
  ceilings.map(({ name, flopsPerS }) =>
    legendKey(`line ${name}`, `${name} ${format.flopRate(flopsPerS)}`)),
  marks.some((mark) => !mark.flopsPerByte) &&
    legendKey("line bytes-only", "bandwidth of a kernel with no flops counted"));

/** @param {Mark[]} marks @param {Roofs} roofs @param {string | null} backend */
function caveat(marks, { memory, ceilings }, backend) {
  if (backend === "cpu") return "It ran on a CPU, whose peaks are unknown, so there is no roof.";
  if (!memory) return "The card's peaks were not recorded, so there is no roof.";
  if (ceilings.length === 0) return "The card's peak flops were not recorded.";
  if (marks.some((mark) => mark.flopsPerByte * mark.bytesPerS > ceilings[0].flopsPerS))
    return "The roofs leave out tensor cores, so a kernel that uses them can lie above.";
  return marks.some((mark) => mark.bytesPerS > memory) &&
    "Data that comes from the cache can take a kernel above the memory's roof.";
}

/** @param {Metrics} metrics @param {string | null} backend */
export function rooflineCard(metrics, backend) {
  const marks = marksOf(metrics.kernels).slice(0, MOST_MARKS);
  if (marks.length === 0)
    return card("Roofline", null, empty("Nothing to plot", "No kernel has both bytes and a time."));
  const roofs = roofsOf(metrics);
  const total = metrics.kernels.length;
  const note = caveat(marks, roofs, backend);
  return card("Roofline", marks.length < total && `${marks.length} of ${total} kernels`,
    h("div.body.plot", {},
      chart(marks, roofs), legend(marks, roofs), note && h("p.muted", {}, note)));
}
