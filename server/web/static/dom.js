/* Views describe the page as a tree of nodes, and only what differs from the last tree is changed.
 * So a refresh leaves focus, selection, scrolling and typing alone. A string is always text. */

/**
 * `key` tells siblings apart, `on...` is a handler, `style` an object; the rest are attributes.
 * @typedef {Record<string, unknown>} Props
 * @typedef {{tag: string, props: Props, children: (View | string)[]}} View
 * @typedef {View | string | number | boolean | null | undefined} Leaf
 * @typedef {Leaf | Children} Child
 * @typedef {Child[]} Children
 */

const SVG = "http://www.w3.org/2000/svg";

/** What each node in the document was last drawn from.
 * @type {WeakMap<Node, View | string>} */
const drawn = new WeakMap();

/**
 * A child that is left out still holds its place, so that its siblings keep their nodes.
 * @param {Child} child
 * @returns {(View | string)[]}
 */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (child == null || typeof child === "boolean") return [""];
  return [typeof child === "number" ? String(child) : child];
}

/**
 * @param {string} selector A tag and its classes, as in "span.chip.small".
 * @param {Props} [props]
 * @param {Children} children
 * @returns {View}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const className = [...classes, props.class].filter(Boolean).join(" ") || null;
  return { tag, props: { ...props, class: className }, children: flatten(children) };
}

/** @param {Event} event */
function dispatch(event) {
  const view = /** @type {View} */ (drawn.get(/** @type {Node} */ (event.currentTarget)));
  const handler = view.props[`on${event.type}`];
  if (typeof handler === "function") handler(event);
  redraw();
}

/** @param {HTMLElement} element @param {string} name @param {unknown} value */
function setProp(element, name, value) {
  if (name.startsWith("on")) element.addEventListener(name.slice(2), dispatch, { passive: false });
  else if (name === "style") Object.assign(element.style, value);
  else if (value == null || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : String(value));
}

/** @param {Node} node @param {View | string} view */
function update(node, view) {
  const before = drawn.get(node);
  if (before === view) return;
  drawn.set(node, view);
  if (typeof view === "string") {
    node.nodeValue = view;
    return;
  }
  const element = /** @type {HTMLElement} */ (node);
  const old = typeof before === "object" ? before.props : {};
  for (const name of Object.keys({ ...old, ...view.props }))
    if (name !== "key" && old[name] !== view.props[name]) setProp(element, name, view.props[name]);
  updateChildren(element, view.children);
  if (element instanceof HTMLSelectElement && old.value !== view.props.value)
    element.value = String(view.props.value);
}

/** Those without a key are known by their place among themselves.
 * @param {(View | string)[]} views */
function identities(views) {
  let place = 0;
  return views.map((view) => {
    if (typeof view === "string") return `text ${place++}`;
    return view.props.key == null ? `${view.tag} ${place++}` : `${view.tag}=${view.props.key}`;
  });
}

/** @param {Element} parent @param {View | string} view */
function create(parent, view) {
  if (typeof view === "string") return document.createTextNode("");
  const isSvg = view.tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag);
}

/** Which of its parent's children a node is.
 * @type {WeakMap<Node, string>} */
const identityOf = new WeakMap();

/** Removes first, since moving a node would cost it its focus.
 * @param {Element} parent @param {(View | string)[]} views */
function updateChildren(parent, views) {
  const names = identities(views);
  const wanted = new Set(names);
  /** @type {Map<string, ChildNode>} */
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const name = identityOf.get(node) ?? "";
    if (wanted.delete(name)) kept.set(name, node);
    else node.remove();
  }
  let next = parent.firstChild;
  views.forEach((view, i) => {
    const node = kept.get(names[i]) ?? create(parent, view);
    identityOf.set(node, names[i]);
    update(node, view);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  });
}

let draw = () => {};
let isDue = false;

/** Handlers need not call this. Whatever else changes a view's state must. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    draw();
  });
}

/** @param {Element} root @param {() => Child} view */
export function mount(root, view) {
  draw = () => updateChildren(root, flatten(view()));
  redraw();
}
