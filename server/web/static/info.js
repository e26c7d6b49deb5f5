/* What a job's steps had to say: checks, timings, convergence and compiled kernels. */

import { h } from "./dom.js";
import * as format from "./format.js";
import { adviceList, resources } from "./kernels.js";
import { badge, card, facts } from "./widgets.js";

/** @typedef {import("./dom.js").Child} Child */

/** @param {Child} title @param {Child[]} body */
const finding = (title, ...body) => h("div.finding", {}, h("div", {}, title), h("div", {}, body));

/** @param {[string, Verdict]} entry */
const verdictFacts = ([name, { mismatches, max_abs_error: error, index, got, want }]) => facts([
  ["Output", name],
  ["Mismatches", format.count(mismatches)],
  ["Largest error", format.real(error)],
  ["Worst", index == null ? null : `[${index}] is ${got}, not ${want}`],
]);

/** @param {Info} info */
const checkView = ({ check }) => check && finding(
  check.passed ? badge("good", "check passed") : badge("bad", "check failed"),
  Object.entries(check.outputs).map(verdictFacts));

/** @param {Info} info */
const timingView = ({ timing }) => timing && finding(badge("plain", "benchmark"), facts([
  ["Median", format.duration(timing.median_s)],
  ["Least", format.duration(timing.min_s)],
  ["Noise", format.percent(timing.noise)],
  ["Bandwidth", format.bandwidth(timing.bytes_per_s)],
  ["Launches", format.count(timing.launches)],
]));

/** @param {Info} info */
const solverView = (info) => info.iterations != null && finding(
  info.converged ? badge("good", "converged") : badge("warn", "not converged"),
  facts([
    ["Iterations", format.count(info.iterations)],
    ["Last change", format.real(info.change)],
    ["Edges a second", info.edges_per_second && format.amount(info.edges_per_second)],
    ["Metrics cover", info.measured_in_part ? "the first launches only" : null],
  ]));

/** @param {Info} info */
const compiledViews = ({ kernels = [] }) => kernels.map((kernel) => finding(
  badge("plain", "compiled"),
  facts([
    ["Kernel", h("bdi", {}, kernel.name)],
    ...resources(kernel),
    ["Occupancy", format.percent(kernel.occupancy?.theoretical)],
    ["Limiter", format.words(kernel.occupancy?.limiter)],
  ]),
  adviceList(kernel)));

/** @param {[string, Info]} entry */
function stepView([name, info]) {
  const findings = [checkView(info), timingView(info), solverView(info), ...compiledViews(info)];
  return findings.some(Boolean) && h("div.step", {}, name && h("h3", {}, name), findings);
}

/** @param {Info} info */
export function infoCard(info) {
  if ("left_out" in info) return card("Findings", "They were too large to keep");
  const steps = Object.entries(info.steps ?? { "": info }).map(stepView).filter(Boolean);
  return steps.length > 0 && card("Findings", null, steps);
}
