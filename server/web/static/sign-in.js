/* The form that asks for a token. */

import { h } from "./dom.js";

/** @param {string} complaint @param {(token: string) => void} signIn */
export function signInView(complaint, signIn) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(/** @type {HTMLInputElement} */ (document.getElementById("token")).value.trim());
  };
  return h("form.card.sign-in", { onsubmit },
    h("h1", {}, "Sign in"),
    h("label", { for: "token" }, "Token"),
    // It has no name, so that no submission could put it in an address.
    h("input", {
      id: "token", type: "password", required: true, autocomplete: "off",
      "aria-describedby": "complaint",
    }),
    h("p.complaint", { id: "complaint", role: "alert" }, complaint),
    h("button.primary", {}, "Sign in"),
    h("p.muted", {},
      "On the daemon's machine, ", h("code", {}, "warpq env"),
      " prints the first token. Otherwise, ask an admin for one."));
}
