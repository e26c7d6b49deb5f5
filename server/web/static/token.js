/* Keeps the token until the last tab closes. Tabs pass it to each other, so that a link can be
 * opened in a new one without the token being stored for good. */

/* Behind a proxy, one origin may have several daemons. */
const NAME = `warpq ${location.pathname}`;
const tabs = new BroadcastChannel(NAME);

/** A browser may forbid storage; then the token lasts until the page is reloaded. */
function storage() {
  try {
    return sessionStorage;
  } catch {
    return null;
  }
}

let token = storage()?.getItem(NAME) ?? "";

export const currentToken = () => token;

/** @param {string} next Empty for none. */
export function keepToken(next) {
  token = next;
  if (next) storage()?.setItem(NAME, next);
  else storage()?.removeItem(NAME);
}

/** Signs out this tab, and the others that have the same token. */
export function dropToken() {
  tabs.postMessage({ dropped: token });
  keepToken("");
}

/** Moves the token of a link to /#token=TOKEN out of the address. Says whether there was one. */
export function takeTokenFromAddress() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given === null) return false;
  history.replaceState(history.state, "", "#/");
  keepToken(given);
  return true;
}

/** @param {() => void} changed Called when another tab has given a token, or taken it away. */
export function shareToken(changed) {
  tabs.onmessage = ({ data }) => {
    if (data.wanted && token) {
      tabs.postMessage({ offered: token });
    } else if (token ? data.dropped === token : data.offered) {
      keepToken(data.offered ?? "");
      changed();
    }
  };
  if (!token) tabs.postMessage({ wanted: true });
}
