/* Figures as people read them. One that was not measured is a dash. */

export const MISSING = "–";

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {(value: number) => string} format @returns {(value: Figure) => string} */
const measured = (format) => (value) => (value == null ? MISSING : format(value));

/** In the largest unit that leaves a whole part.
 * @param {[number, string][]} units Rising. */
const scaled = (units) => measured((value) => {
  const fitting = units.filter(([unit]) => Number((value / unit).toPrecision(3)) >= 1);
  const [size, name] = fitting.pop() ?? units[0];
  return `${threeDigits.format(value / size)} ${name}`.trim();
});

/** @param {string} unit */
const decimal = (unit) =>
  scaled(["", "k", "M", "G", "T", "P"].map((prefix, i) => [1000 ** i, prefix + unit]));

export const bandwidth = decimal("B/s");
export const flopRate = decimal("flop/s");
export const amount = decimal("");
export const bytes = scaled(["B", "KiB", "MiB", "GiB", "TiB"].map((name, i) => [1024 ** i, name]));
export const count = measured((value) => value.toLocaleString("en", { maximumFractionDigits: 1 }));

const brief =
  scaled([[1e-9, "ns"], [1e-6, "µs"], [1e-3, "ms"], [1, "s"], [60, "min"], [3600, "h"]]);
export const duration = measured((seconds) => (seconds === 0 ? "0 s" : brief(seconds)));

export const percent = measured((share) =>
  (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`));

/** JSON spells what is not finite as a string.
 * @param {Figure | string} value */
export const real = (value) =>
  (typeof value === "number" ? String(Number(value.toPrecision(6))) : value ?? MISSING);

/** @param {number} number @param {string} noun */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number[] | null} sizes */
export const extents = (sizes) => sizes?.join(" × ") ?? MISSING;

/** @param {string | null | undefined} code Such as "shared_memory". */
export const words = (code) => code?.replaceAll("_", " ") ?? MISSING;

/** A Date would drop the microseconds.
 * @param {string} time Such as "2026-01-01T00:00:00.000000Z". */
const unixSeconds = (time) =>
  Date.parse(`${time.slice(0, 19)}Z`) / 1000 + parseFloat(time.slice(19));

/** @param {string} from @param {string | null} to Null for now. */
export const secondsBetween = (from, to) =>
  Math.max(0, (to ? unixSeconds(to) : Date.now() / 1000) - unixSeconds(from));

/** To the whole unit, so that it seldom changes.
 * @param {number} seconds */
export function age(seconds) {
  /** @type {[number, string][]} */
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [size, name] = units.find(([least]) => seconds >= least) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${name}`;
}

const dateAndTime = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });

/** In the reader's zone.
 * @param {string | null} time */
export const moment = (time) => (time ? dateAndTime.format(new Date(time)) : MISSING);
