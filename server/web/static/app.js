/* Shows the page that the address names, keeps it fresh, and says when it cannot. */

import { actionsView } from "./actions.js";
import { currentAddress } from "./address.js";
import { fetchJson, isUnreachable, messageOf, statusOf } from "./api.js";
import { h, mount, redraw } from "./dom.js";
import { jobPage } from "./job-page.js";
import { jobsPage } from "./jobs-page.js";
import { overviewPage } from "./overview-page.js";
import { Poller } from "./poll.js";
import { restoreScroll } from "./scroll.js";
import { signInView } from "./sign-in.js";
import { currentToken, dropToken, keepToken, shareToken, takeTokenFromAddress } from "./token.js";
import { badge, button, empty, notice } from "./widgets.js";

/**
 * `load` asks the daemon, and gives the view of its answer. A page lasts while the path stays.
 * @typedef {object} Page
 * @property {string} title
 * @property {(query: URLSearchParams) => Promise<() => import("./dom.js").Child>} load
 * @property {() => boolean} [isSettled] Whether little can change any more.
 * @property {() => void} [close]
 */

const REST_MS = 2000;
const SETTLED_REST_MS = 10000;

/** @type {[RegExp, (session: Session, word: string) => Page][]} */
const PAGES = [
  [/^\/$/, overviewPage],
  [/^\/jobs$/, jobsPage],
  [/^\/jobs\/(\w+)$/, jobPage],
];

/** @type {Page} */
const NO_PAGE = {
  title: "Not found",
  load: async () => () => empty("No such page", h("a", { href: "#/" }, "To the overview")),
};

/** Null for nobody, and undefined until the daemon has said.
 * @type {Session | null | undefined} */
let session;
let complaint = "";
/** @type {{path: string, page: Page, view?: () => import("./dom.js").Child} | null} */
let shown = null;
/** Why the last refresh failed, if it did.
 * @type {unknown} */
let failure = null;

const poller = new Poller(refresh);

function closePage() {
  shown?.page.close?.();
  shown = null;
}

/** @param {Session} who @param {string} path */
function openPage(who, path) {
  if (shown) document.querySelector("main")?.focus({ preventScroll: true });
  closePage();
  const route = PAGES.find(([pattern]) => pattern.test(path));
  const page = route ? route[1](who, path.match(route[0])?.[1] ?? "") : NO_PAGE;
  document.title = `${page.title} · warpq`;
  redraw();
  return (shown = { path, page, view: undefined });
}

function askForToken() {
  const why = session
    ? "Your token is no longer valid. Sign in with another."
    : "That token is wrong, or has been revoked.";
  complaint = currentToken() ? why : "";
  session = null;
  keepToken("");
  closePage();
  document.title = "Sign in · warpq";
  redraw();
  queueMicrotask(() => document.getElementById("token")?.focus());
}

/** @param {() => boolean} isCurrent */
async function identify(isCurrent) {
  const me = await fetchJson("v1/me");
  if (isCurrent()) session = me;
}

/** @param {() => boolean} isCurrent */
async function load(isCurrent) {
  if (session === undefined || (!session && currentToken())) await identify(isCurrent);
  if (!session || !isCurrent()) return;
  const { path, query } = currentAddress();
  const target = shown?.path === path ? shown : openPage(session, path);
  const view = await target.page.load(query);
  if (!isCurrent()) return;
  target.view = view;
  redraw();
  queueMicrotask(restoreScroll);
}

/** @param {() => boolean} isCurrent */
async function refresh(isCurrent) {
  const error = await load(isCurrent).then(() => null, (thrown) => thrown);
  if (isCurrent()) {
    const isRefused = statusOf(error) === 401;
    if (isRefused) askForToken();
    failure = isRefused ? null : error;
    redraw();
  }
  return !failure && shown?.page.isSettled?.() ? SETTLED_REST_MS : REST_MS;
}

function tokenChanged() {
  session = undefined;
  closePage();
  redraw();
  poller.now();
}

/** @param {string} token */
function signIn(token) {
  keepToken(token);
  poller.now();
}

function signOut() {
  dropToken();
  tokenChanged();
}

function addressChanged() {
  if (takeTokenFromAddress()) tokenChanged();
  else poller.now();
}

/** @param {string} href @param {string} name @param {boolean} isHere */
const navLink = (href, name, isHere) => h("a", { href, "aria-current": isHere && "page" }, name);

function pauseButton() {
  const state = poller.isHeld ? "Paused" : failure ? "Retrying" : "Live";
  return button(state, () => poller.hold(!poller.isHeld), {
    class: `pulse ${state.toLowerCase()}`,
    title: poller.isHeld ? "Resume refreshing" : "Pause refreshing",
  });
}

/** @param {Session} who */
function controls(who) {
  const { path } = currentAddress();
  return [
    h("nav", {},
      navLink("#/", "Overview", path === "/"),
      navLink("#/jobs", "Jobs", path.startsWith("/jobs"))),
    pauseButton(),
    h("div.who", {}, who.needs_token
      ? [h("bdi", {}, who.user), badge("plain", who.role), button("Sign out", signOut)]
      : badge("plain", "no sign-in needed")),
  ];
}

function failureView() {
  if (!isUnreachable(failure)) return notice("bad", "This could not be shown", messageOf(failure));
  const stale = shown?.view ? " What you see is from when it last answered." : "";
  return notice("warn", "The daemon cannot be reached", `It may be restarting.${stale}`);
}

function content() {
  if (session === null) return signInView(complaint, signIn);
  if (shown?.view) return h("div.page", { key: shown.path }, shown.view());
  return !failure && h("p.loading", {}, "Loading…");
}

const appView = () => [
  h("header.top", {}, h("div", {},
    h("a.brand", { href: "#/" }, h("img", { src: "static/icon.svg", alt: "" }), "warpq"),
    session && controls(session))),
  h("main", { tabindex: -1 },
    h("div.failure", { role: "alert" }, Boolean(failure) && failureView()),
    content()),
  actionsView(() => poller.now()),
];

takeTokenFromAddress();
shareToken(tokenChanged);
window.addEventListener("hashchange", addressChanged);
mount(/** @type {Element} */ (document.getElementById("app")), appView);
poller.now();
