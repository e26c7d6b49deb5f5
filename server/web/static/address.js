/* The addresses of the views. All lie in the fragment, which no server or proxy sees. */

/** @param {string} id */
export const jobLink = (id) => `#/jobs/${encodeURIComponent(id)}`;

/** @param {string[][]} [query] */
export const jobsLink = (query = []) =>
  (query.length > 0 ? `#/jobs?${new URLSearchParams(query)}` : "#/jobs");

export function currentAddress() {
  const [path, ...query] = location.hash.slice(1).split("?");
  return { path: path || "/", query: new URLSearchParams(query.join("?")) };
}
