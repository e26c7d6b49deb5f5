/* Turns a Chrome trace into tracks, and a track into no more bars than a screen can show. */

/**
 * Times are seconds from the job's first event. Spans of one `row` do not overlap.
 * @typedef {{start: number, end: number, row: number, event: TraceEvent}} Span
 * @typedef {{rank: number, stage: string, rows: number, spans: Span[]}} Track
 * @typedef {{start: number, end: number}} Interval
 */

/** By an event's `cat`, in the order that data takes. `figure` is its name in `metrics.stages`.
 * @type {Record<string, {name: string, figure: string}>} */
export const STAGES = {
  read: { name: "read", figure: "read_s" },
  h2d: { name: "copy in", figure: "copy_in_s" },
  kernel: { name: "kernels", figure: "kernels_s" },
  peer: { name: "collectives", figure: "" },
  d2h: { name: "copy out", figure: "copy_out_s" },
  write: { name: "write", figure: "write_s" },
};

/* Neighbours that are each narrower than this share of the window are drawn as one. */
const FINEST = 1 / 400;

/** @param {TraceEvent[]} events Of one stage on one rank.
 * @param {number} originUs @returns {Track} */
function trackOf(events, originUs) {
  const rows = [...new Set(events.map((event) => event.tid))];
  const spans = events.map((event) => {
    const start = (event.ts - originUs) / 1e6;
    return { start, end: start + event.dur / 1e6, row: rows.indexOf(event.tid), event };
  });
  spans.sort((a, b) => a.start - b.start);
  return { rank: events[0].pid - 1, stage: events[0].cat, rows: rows.length, spans };
}

/** The tracks of each rank that has any, and the interval that holds them all.
 * @param {Trace} trace */
export function readTrace(trace) {
  const events = trace.traceEvents.filter((event) => event.ph === "X");
  const originUs = events.reduce((least, event) => Math.min(least, event.ts), Infinity);
  const endUs = events.reduce((most, event) => Math.max(most, event.ts + event.dur), originUs);
  /** @type {TraceEvent[][]} */
  const byRank = [];
  for (const event of events) (byRank[event.pid] = byRank[event.pid] ?? []).push(event);
  const ranks = byRank.filter(Boolean).map((own) => Object.keys(STAGES)
    .map((stage) => own.filter((event) => event.cat === stage))
    .filter((some) => some.length > 0)
    .map((some) => trackOf(some, originUs)));
  return { ranks, whole: { start: 0, end: Math.max((endUs - originUs) / 1e6, 1e-9) } };
}

/** A bar that stands for several spans has no name.
 * @param {Track} track @param {Interval} window */
export function barsOf(track, window) {
  const grain = FINEST * (window.end - window.start);
  /** @type {(Interval & {row: number, name: string, isFine: boolean})[][]} */
  const rows = Array.from({ length: track.rows }, () => []);
  for (const { start, end, row, event } of track.spans) {
    if (end < window.start || start > window.end) continue;
    const [last] = rows[row].slice(-1);
    const isFine = end - start < grain;
    if (isFine && last?.isFine && start - last.end < grain) Object.assign(last, { end, name: "" });
    else rows[row].push({ start, end, row, name: event.name, isFine });
  }
  return rows.flat();
}

/** @param {Track} track @param {number} time
 * @param {number} [row] Preferred, of those at that time. */
export function nearestSpan(track, time, row) {
  /** @param {Span} span */
  const distance = (span) =>
    Math.max(span.start - time, time - span.end, span.row === row ? -1 : 0);
  return track.spans.reduce((best, span) => (distance(span) < distance(best) ? span : best));
}
