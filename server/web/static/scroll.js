/* Back returns to where a view was left. The browser would try that before the view is there. */

history.scrollRestoration = "manual";

/** By the number that each entry in the history is given.
 * @type {Map<number, number>} */
const leftAt = new Map();
let entry = 0;
let isArriving = false;

function numberEntry() {
  if (!history.state) history.replaceState(Math.random(), "");
  entry = history.state;
}

numberEntry();
window.addEventListener("hashchange", () => {
  leftAt.set(entry, window.scrollY);
  numberEntry();
  isArriving = true;
});

/** Call it when a view has been drawn. It acts once for each change of address. */
export function restoreScroll() {
  if (isArriving) window.scrollTo(0, leftAt.get(entry) ?? 0);
  isArriving = false;
}
