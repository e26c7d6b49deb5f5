/* Requests to the daemon. Paths are relative, so that a proxy may put it under any prefix. */

import { currentToken } from "./token.js";

const PATIENCE_MS = 20000;
const UNREACHABLE = 0;

export class ApiError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const statusOf = (error) => (error instanceof ApiError ? error.status : null);

/** @param {unknown} error */
export const isUnreachable = (error) => statusOf(error) === UNREACHABLE;

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** A refusal that is not the daemon's comes from a proxy that cannot reach it.
 * @param {Response} reply */
async function refusal(reply) {
  const message = (await reply.json().catch(() => null))?.error?.message;
  if (message) return new ApiError(reply.status, message);
  return new ApiError(UNREACHABLE, `a proxy answered with status ${reply.status}`);
}

/**
 * @template T
 * @param {string} path
 * @param {RequestInit} options
 * @param {(reply: Response) => Promise<T>} read
 */
async function request(path, options, read) {
  const token = encodeURIComponent(currentToken()); // A header cannot hold all that can be typed.
  const headers = token ? { Authorization: `Bearer ${token}` } : undefined;
  try {
    const reply = await fetch(path, { ...options, headers, cache: "no-store" });
    if (!reply.ok) throw await refusal(reply);
    return await read(reply);
  } catch (error) {
    if (error instanceof ApiError) throw error;
    throw new ApiError(UNREACHABLE, "the daemon did not answer");
  }
}

/**
 * An output's 64-bit integer keeps its digits, where a number would round them.
 * @this {unknown}
 * @param {string} key @param {unknown} value @param {{source?: string}} [context]
 */
function exactly(key, value, context) {
  const isRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  const isValue = key === "values" || Array.isArray(this);
  return isRounded && isValue ? context?.source ?? value : value;
}

/** @param {string} path @param {string} [method] @returns {Promise<any>} */
export function fetchJson(path, method = "GET") {
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), PATIENCE_MS);
  const options = { method, signal: patience.signal };
  const parse = async (/** @type {Response} */ reply) => JSON.parse(await reply.text(), exactly);
  return request(path, options, parse).finally(() => clearTimeout(timer));
}

/** @param {string} path */
export const fetchBlob = (path) => request(path, {}, (reply) => reply.blob());

/** @param {string} id @param {string[]} rest */
export const jobPath = (id, ...rest) =>
  ["v1/jobs", ...[id, ...rest].map(encodeURIComponent)].join("/");

/** @param {string[][]} query @returns {Promise<Listing>} */
export const listJobs = (query) => fetchJson(`v1/jobs?${new URLSearchParams(query)}`);
