/* A job's trace as bars over time, to be zoomed and read by pointer or keyboard. */

import { saveButton } from "./actions.js";
import { fetchJson, jobPath, messageOf } from "./api.js";
import { h, redraw } from "./dom.js";
import * as format from "./format.js";
import { kernelTitle } from "./kernels.js";
import { STAGES, barsOf, nearestSpan, readTrace } from "./trace.js";
import { Excerpt, button, card, cssShare, empty } from "./widgets.js";

/**
 * @typedef {import("./trace.js").Track} Track
 * @typedef {import("./trace.js").Span} Span
 * @typedef {import("./trace.js").Interval} Interval
 * @typedef {PointerEvent & {currentTarget: Element}} LaneEvent
 */

const FIRST_RANKS = 8;
const NARROWEST_S = 1e-7;
/* Shares of the window: a shorter drag is a click, and a narrower bar has no room for its name. */
const LEAST_DRAG = 0.01;
const LEAST_NAMED = 0.07;
const HINT = "Point at a bar to read it, and drag to zoom. Keys: arrows, Enter, +, − and 0.";

/** @param {Interval} interval */
const lengthOf = ({ start, end }) => end - start;

/** @param {Interval} window @param {Interval} part @param {number} [row] @param {number} [rows] */
function box(window, part, row = 0, rows = 1) {
  const [left, right] = [part.start, part.end].map((time) =>
    Math.min(1, Math.max(0, (time - window.start) / lengthOf(window))));
  const [top, height] = [row / rows, 1 / rows].map(cssShare);
  return { left: cssShare(left), width: cssShare(right - left), top, height };
}

/** Round times. Far into a trace they count from the first, which alone gives its place.
 * @param {Interval} window */
function axis(window) {
  const rough = lengthOf(window) / 6;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * ([1, 2, 5].find((times) => times * decade >= rough) ?? 10);
  const first = Math.ceil(window.start / step);
  const total = Math.ceil((window.end - 0.08 * lengthOf(window)) / step) - first;
  return h("div.axis", {}, Array.from({ length: total }, (_, i) => {
    const time = (first + i) * step;
    const label = first > 50 && i > 0 ? `+${format.duration(i * step)}` : format.duration(time);
    return h("span", { style: { left: box(window, { start: time, end: time }).left } }, label);
  }));
}

/** @param {Track} track @param {Interval} window */
const bars = (track, window) => h("div", {}, barsOf(track, window).map((bar) =>
  h("i.bar", { style: box(window, bar, bar.row, track.rows) },
    track.rows === 1 && lengthOf(bar) > LEAST_NAMED * lengthOf(window) && bar.name)));

/** @param {Track} track @param {Span} span */
function describe(track, { start, event }) {
  const { bytes, step, merged } = event.args;
  const seconds = event.dur / 1e6;
  return [
    h("strong", {}, h("bdi", {}, kernelTitle({ name: event.name, step }))),
    [
      ` · ${format.duration(seconds)} from ${format.duration(start)}`,
      bytes && format.bytes(bytes),
      merged && `${format.count(merged)} shown as one`,
      `rank ${track.rank}`,
    ].filter(Boolean).join(" · "),
  ];
}

export class Timeline {
  /** @param {string} id */
  constructor(id) {
    this.id = id;
    /** Null until the trace has come.
     * @type {Track[][] | null} */
    this.ranks = null;
    this.isAsked = false;
    this.error = "";
    this.excerpt = new Excerpt(FIRST_RANKS, "ranks");
    this.whole = this.window = { start: 0, end: 1 };
    /** Each track's bars in this window, kept so that pointing draws little.
     * @type {Map<Track, import("./dom.js").View>} */
    this.drawn = new Map();
    /** @type {{track: Track, span: Span} | null} */
    this.chosen = null;
    /** @type {{from: number, to: number} | null} */
    this.drag = null;
  }

  /** A trace never changes, so this asks again only after a failure. */
  async load() {
    if (this.isAsked) return;
    this.isAsked = true;
    try {
      Object.assign(this, readTrace(await fetchJson(jobPath(this.id, "trace"))));
      this.show(this.whole);
    } catch (error) {
      Object.assign(this, { isAsked: false, error: messageOf(error) });
    }
    redraw();
  }

  /** As much of it as lies within the trace.
   * @param {Interval} wanted */
  show(wanted) {
    const length = Math.min(Math.max(lengthOf(wanted), NARROWEST_S), this.whole.end);
    const start = Math.max(0, Math.min(wanted.start, this.whole.end - length));
    this.window = { start, end: start + length };
    this.drawn.clear();
  }

  /** @param {Interval} part @param {number} length */
  centre(part, length) {
    const middle = (part.start + part.end) / 2;
    this.show({ start: middle - length / 2, end: middle + length / 2 });
  }

  /** @param {number} factor @param {Interval} [around] */
  zoom(factor, around = this.window) {
    this.centre(around, lengthOf(this.window) / factor);
  }

  /** @param {number} across Tracks down. @param {number} along Spans to the right. */
  move(across, along) {
    const tracks = this.excerpt.of(this.ranks ?? []).flat();
    const from = this.chosen;
    const track = from ? tracks[tracks.indexOf(from.track) + across] ?? from.track : tracks[0];
    const next = track === from?.track
      ? track.spans[track.spans.indexOf(from.span) + along] ?? from.span
      : nearestSpan(track, (from?.span ?? this.window).start);
    this.chosen = { track, span: next };
    if (next.end < this.window.start || next.start > this.window.end) this.zoom(1, next);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const span = this.chosen?.span;
    /** @type {Record<string, (() => unknown) | undefined>} */
    const keys = {
      ArrowLeft: () => this.move(0, -1),
      ArrowRight: () => this.move(0, 1),
      ArrowUp: () => this.move(-1, 0),
      ArrowDown: () => this.move(1, 0),
      Enter: () => span && this.centre(span, 2 * lengthOf(span)),
      "+": () => this.zoom(2, span),
      "=": () => this.zoom(2, span),
      "-": () => this.zoom(0.5),
      0: () => this.show(this.whole),
    };
    const act = keys[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  }

  /** Chooses the span under the pointer, and gives the time there.
   * @param {Track} track @param {LaneEvent} event */
  point(track, event) {
    const { left, width, top, height } = event.currentTarget.getBoundingClientRect();
    const time = this.window.start + ((event.clientX - left) / width) * lengthOf(this.window);
    const row = Math.floor(((event.clientY - top) / height) * track.rows);
    this.chosen = { track, span: nearestSpan(track, time, row) };
    if (this.drag) this.drag.to = time;
    return time;
  }

  /** What a drag has covered, once it is more than a click. */
  get dragged() {
    if (!this.drag) return null;
    const { from, to } = this.drag;
    const part = { start: Math.min(from, to), end: Math.max(from, to) };
    return lengthOf(part) > LEAST_DRAG * lengthOf(this.window) ? part : null;
  }

  /** @param {Track} track */
  lane(track) {
    const { window, dragged } = this;
    const drawn = this.drawn.get(track) ?? bars(track, window);
    this.drawn.set(track, drawn);
    const span = this.chosen?.track === track && this.chosen.span;
    const handlers = {
      onpointermove: (/** @type {LaneEvent} */ event) => this.point(track, event),
      onpointerdown: (/** @type {LaneEvent} */ event) => {
        if (event.button !== 0) return;
        const time = this.point(track, event);
        this.drag = { from: time, to: time };
        event.currentTarget.setPointerCapture(event.pointerId);
      },
      onpointerup: () => this.dragged && this.show(this.dragged),
      onlostpointercapture: () => (this.drag = null),
    };
    return [
      h("span.stage", {}, STAGES[track.stage].name),
      h("div.lane", { class: track.stage, ...handlers },
        drawn,
        span && span.end >= window.start && span.start <= window.end &&
          h("i.chosen", { style: box(window, span, span.row, track.rows) }),
        dragged && h("i.dragged", { style: box(window, dragged) })),
    ];
  }

  controls() {
    const small = (/** @type {string} */ name) => ({ class: "small", "aria-label": name });
    return h("div.buttons", {},
      button("−", () => this.zoom(0.5), small("Zoom out")),
      button("+", () => this.zoom(2), small("Zoom in")),
      button("Fit", () => this.show(this.whole), small("Fit the whole trace")),
      saveButton("Trace", jobPath(this.id, "trace"), `${this.id}.trace.json`));
  }

  view() {
    const { ranks, chosen } = this;
    if (!ranks && this.error) return card("Timeline", null, empty("No trace", this.error));
    if (!ranks) return card("Timeline", null, h("p.loading", {}, "Loading…"));
    if (ranks.length === 0)
      return card("Timeline", null, empty("Nothing to draw", "No copy or kernel was timed."));
    const props = {
      tabindex: 0, role: "application", "aria-label": `Timeline. ${HINT}`,
      onkeydown: (/** @type {KeyboardEvent} */ event) => this.press(event),
    };
    return card("Timeline", this.controls(),
      h("div.body", {},
        h("div.timeline", props, axis(this.window), this.excerpt.of(ranks).map((tracks) => [
          ranks.length > 1 && h("h3", {}, `Rank ${tracks[0].rank}`),
          tracks.map((track) => this.lane(track)),
        ])),
        h("p.readout", { "aria-live": "polite" },
          chosen ? describe(chosen.track, chosen.span) : HINT)),
      this.excerpt.more(ranks));
  }
}
