// Views describe the page as plain objects, and render changes only what differs, so focus, selection, scrolling and
// typing survive a refresh. A string only ever becomes a text node or an attribute's value.

/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Props */
/** @typedef {{tag: string, props: Props, children: View[], text?: string, node?: Element | Text}} View */
/** @typedef {View | string | false | null | undefined | Content[]} Content */

/**
 * Describes an element, named as in "td.number.muted". The prop `key` tells siblings apart when their order changes.
 * @param {string} selector @param {Props} [props] @param {Content[]} content @returns {View}
 */
export function h(selector, props = {}, ...content) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || undefined }, children: viewsOf(content) };
}

/** What is absent keeps its place as empty text, so that its siblings keep theirs. @param {Content} content @returns {View[]} */
function viewsOf(content) {
  if (Array.isArray(content)) return content.flatMap(viewsOf);
  return [content && typeof content === "object" ? content : { tag: "", props: {}, children: [], text: content || "" }];
}

/** @type {View[]} */
let shown = [];

/** @param {Element} root @param {Content} content */
export function render(root, content) {
  const focused = document.activeElement;
  const views = viewsOf(content);
  patchChildren(root, shown, views);
  shown = views;
  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    const heir = focused.isConnected ? focused : root.querySelector("h1"); // it has moved, or gone
    heir?.focus({ preventScroll: true });
  }
}

/** @param {Element} parent @param {View[]} before @param {View[]} after */
function patchChildren(parent, before, after) {
  const unused = byIdentity(before);
  const nodes = [...byIdentity(after)].map(([identity, view]) => {
    const old = unused.get(identity);
    unused.delete(identity);
    return patch(parent, old, view);
  });
  for (const { node } of unused.values()) node?.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** A view is known by its key, or by its place if it has none of its own. @param {View[]} views */
function byIdentity(views) {
  /** @type {Map<string, View>} */
  const known = new Map();
  for (const [place, view] of views.entries()) {
    const keyed = `${view.tag}=${view.props.key}`;
    known.set(view.props.key === undefined || known.has(keyed) ? `${view.tag} ${place}` : keyed, view);
  }
  return known;
}

/** @param {Element} parent @param {View | undefined} old @param {View} view */
function patch(parent, old, view) {
  const node = old?.node ?? create(parent, view.tag);
  view.node = node;
  if (node instanceof Text) {
    if (view.text !== old?.text) node.data = view.text ?? "";
    return node;
  }
  for (const name of Object.keys({ ...old?.props, ...view.props })) {
    if (name !== "key" && view.props[name] !== old?.props[name]) setProp(node, name, view.props[name]);
  }
  patchChildren(node, old?.children ?? [], view.children);
  return node;
}

/** @param {Element} parent @param {string} tag */
function create(parent, tag) {
  if (tag === "") return new Text();
  const drawn = tag === "svg" || parent instanceof SVGElement;
  return drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

/** @param {Element} element @param {string} name @param {Props[string]} value */
function setProp(element, name, value) {
  if (name.startsWith("on")) Reflect.set(element, name, value ?? null);
  else if (name === "value") Reflect.set(element, name, value ?? "");
  else if (value === undefined || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : String(value));
}

let due = false;

/** Has the page drawn anew, once for all that ask before the next frame. */
export function redraw() {
  if (due) return;
  due = true;
  requestAnimationFrame(() => {
    due = false;
    dispatchEvent(new Event("redraw"));
  });
}
