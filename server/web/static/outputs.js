/* A job's outputs: their values, pictures and downloads. Nothing large is fetched unasked. */

import { saveButton } from "./actions.js";
import { fetchBlob, jobPath, messageOf } from "./api.js";
import { h, redraw } from "./dom.js";
import * as format from "./format.js";
import { button, card } from "./widgets.js";

const UNASKED_PICTURES = 4;
const UNASKED_PIXELS = 2 ** 22;
/* A smaller matrix whose values are shown is more likely numbers than a picture. */
const UNASKED_LEAST_SIDE = 8;
/* Browsers decode little more than these. */
const MOST_PIXELS = 2 ** 28;
const MOST_SIDE = 65535;
/* A download passes through the browser's memory. */
const MOST_DOWNLOAD_BYTES = 2 ** 30;

/** @param {Output} output */
const bytesOf = ({ dtype, shape }) =>
  shape.reduce((total, size) => total * size, Number(dtype.match(/\d+/)?.[0] ?? 8) / 8);

/** The daemon's rule for `format=png`.
 * @param {Output} output */
function fitsPng({ dtype, shape }) {
  const [height, width, channels = 1] = shape;
  const isImage = [2, 3].includes(shape.length) && !shape.includes(0) && channels <= 4;
  const hasColours = channels === 1 || /^(uint8|uint16|bool)$|float/.test(dtype);
  return isImage && hasColours && Math.max(height, width) <= 1e6;
}

/** @param {Output} output @param {number} pixels */
function isPictureWithin(output, pixels) {
  const [height, width] = output.shape;
  return fitsPng(output) && height * width <= pixels && Math.max(height, width) <= MOST_SIDE;
}

/** @param {unknown} values @param {string} dtype @returns {string} */
function valuesText(values, dtype) {
  if (!Array.isArray(values)) {
    const isShort = typeof values === "number" && /float(16|32)/.test(dtype);
    return String(isShort ? Number(values.toPrecision(7)) : values);
  }
  const gap = Array.isArray(values[0]) ? ",\n " : ", ";
  return `[${values.map((value) => valuesText(value, dtype)).join(gap)}]`;
}

export class Outputs {
  /** @param {string} id */
  constructor(id) {
    this.id = id;
    /** By output. One with neither member is on its way.
     * @type {Map<string, {url?: string, error?: string}>} */
    this.pictures = new Map();
    this.isClosed = false;
  }

  /** @param {string} name @param {string} kind */
  path(name, kind) {
    return `${jobPath(this.id, "outputs", name)}?format=${kind}`;
  }

  /** @param {Record<string, Output>} outputs */
  load(outputs) {
    const modest = Object.entries(outputs).filter(([, output]) =>
      isPictureWithin(output, UNASKED_PIXELS) &&
      Math.min(...output.shape.slice(0, 2)) >= UNASKED_LEAST_SIDE);
    for (const [name] of modest.slice(0, UNASKED_PICTURES))
      if (!this.pictures.has(name)) this.fetchPicture(name);
  }

  /** @param {string} name */
  async fetchPicture(name) {
    this.pictures.set(name, {});
    try {
      const blob = await fetchBlob(this.path(name, "png"));
      if (!this.isClosed) this.pictures.set(name, { url: URL.createObjectURL(blob) });
    } catch (error) {
      this.pictures.set(name, { error: messageOf(error) });
    }
    redraw();
  }

  close() {
    this.isClosed = true;
    for (const { url } of this.pictures.values()) if (url) URL.revokeObjectURL(url);
  }

  /** @param {string} name @param {Output} output */
  picture(name, output) {
    if (!isPictureWithin(output, MOST_PIXELS)) return null;
    const picture = this.pictures.get(name);
    if (picture?.url)
      return h("figure", {}, h("img", {
        src: picture.url, alt: `The output ${name} as a picture`,
        class: Math.max(...output.shape) < 256 && "tiny",
      }));
    if (picture && !picture.error) return h("p.muted", {}, "Drawing the picture…");
    return h("p", {},
      button("Show as a picture", () => this.fetchPicture(name), { class: "small" }),
      picture && h("span.complaint", {}, ` That failed: ${picture.error}.`));
  }

  /** @param {string} name @param {Output} output */
  downloads(name, output) {
    if (bytesOf(output) > MOST_DOWNLOAD_BYTES) {
      const url = new URL(this.path(name, "npy"), location.href);
      return h("div.command", {},
        h("p.muted", {}, "It is too large for a browser to hold. Fetch it with:"),
        h("pre", {}, `curl -H "Authorization: Bearer $WARPQ_TOKEN" '${url}' -o ${name}.npy`));
    }
    const kinds = { npy: true, json: true, csv: output.shape.length <= 2, png: fitsPng(output) };
    return h("div.buttons.last", {}, Object.entries(kinds).map(([kind, fits]) =>
      fits && saveButton(kind, this.path(name, kind), `${name}.${kind}`)));
  }

  /** @param {Record<string, Output>} outputs */
  view(outputs) {
    const rows = Object.entries(outputs).map(([name, output]) => h("div.output", { key: name },
      h("div.spread", {},
        h("h3", {}, name),
        h("span.muted", {}, [output.dtype, format.extents(output.shape) || "scalar",
          format.bytes(bytesOf(output))].join(" · ")),
        this.downloads(name, output)),
      "values" in output && h("pre.values", {}, valuesText(output.values, output.dtype)),
      this.picture(name, output)));
    return rows.length > 0 && card("Outputs", null, h("div.outputs", {}, rows));
  }
}
