/* What a click sets going: cancelling jobs, and saving files. Each tells how it went. */

import { fetchBlob, fetchJson, jobPath, messageOf } from "./api.js";
import { h, redraw } from "./dom.js";
import { plural } from "./format.js";
import { button } from "./widgets.js";

const TOAST_MS = 6000;

/** @typedef {{text: string, answer: string, act: () => Promise<string>}} Question */

/** @type {Question | null} */
let question = null;
let toast = { text: "", tone: "", timer: 0 };

/** @param {() => Promise<string>} act Gives what to say once it is done. */
async function report(act) {
  const [text, tone] = await act().then(
    (said) => [said, "good"], (error) => [`That failed: ${messageOf(error)}.`, "bad"]);
  clearTimeout(toast.timer);
  const hide = () => {
    toast.text = "";
    redraw();
  };
  toast = { text, tone, timer: setTimeout(hide, TOAST_MS) };
  redraw();
}

/** Rows move as jobs arrive, so the question names what was clicked.
 * @param {Question} asked */
function ask(asked) {
  question = asked;
  redraw();
  queueMicrotask(() => document.querySelector("dialog")?.showModal());
}

/** @param {Job} job */
export const askToCancel = (job) => ask({
  text: `Cancel ${job.user}'s job ${job.id} (${job.op ?? "steps"})?`,
  answer: "Cancel the job",
  act: async () => {
    const { state } = await fetchJson(jobPath(job.id, "cancel"), "POST");
    return state === "cancelled" ? "The job was cancelled." : `The job had already ${state}.`;
  },
});

/** @param {string[][]} filters */
export const askToCancelAll = (filters) => ask({
  text: `Cancel every live job with ${filters.map((pair) => pair.join(" ")).join(", ")}?`,
  answer: "Cancel them",
  act: async () => {
    const reply = await fetchJson(`v1/jobs/cancel?${new URLSearchParams(filters)}`, "POST");
    return `Cancelled ${plural(reply.cancelled, "job")}.`;
  },
});

/** The paths that are being fetched.
 * @type {Set<string>} */
const saving = new Set();

/** A link could not carry the token, so the file passes through the browser's memory.
 * @param {string} path @param {string} name */
async function save(path, name) {
  if (saving.has(path)) return;
  saving.add(path);
  await report(async () => {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(await fetchBlob(path).finally(() => saving.delete(path)));
    link.download = name;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
    return `Downloaded ${name}.`;
  });
}

/** @param {string} label @param {string} path @param {string} name */
export const saveButton = (label, path, name) =>
  button(label, () => save(path, name),
    { class: "small", title: `Download ${name}`, "aria-busy": String(saving.has(path)) });

/** @param {() => void} changed Called once jobs may have changed. */
export function actionsView(changed) {
  const agree = () => question && report(question.act).then(changed);
  return [
    h("dialog", { "aria-labelledby": "question" },
      h("p", { id: "question" }, question?.text),
      h("form", { method: "dialog" },
        h("button", {}, "Leave it"),
        h("button.danger", { onclick: agree }, question?.answer))),
    h("div.toasts", { role: "status" }, toast.text && h("p", { class: toast.tone }, toast.text)),
  ];
}
