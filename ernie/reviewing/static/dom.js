// Making and finding elements. Strings only ever become text nodes or attribute values, never markup.

export const $ = (selector) => document.querySelector(selector);

/** A property "onclick" is a listener, and any other an attribute. False, null and undefined are left out. */
export function element(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (child != null && child !== false) fragment.append(child);
  node.replaceChildren(fragment);
  return node;
}

/** A live region speaks at every change, so the same text is not written again. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setProgress(bar, share) {
  if (share > 0) bar.value = share;
  else bar.removeAttribute("value");
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `#i-${name}`);
  svg.setAttribute("aria-hidden", "true");
  return fill(svg, use);
}

export const iconButton = (name, label, onclick) =>
  element("button", { class: "quiet icon", "aria-label": label, title: label, onclick }, icon(name));

export const keycap = (key) => element("kbd", { "aria-hidden": "true" }, String(key));

export const tag = (text, colour = "", title = null) => element("span", { class: `tag ${colour}`, title }, text);

/** Where the focus rests between actions: there the keys are shortcuts, and the arrows scroll. */
export const focusDocument = () => $($("#viewer").hidden ? "#empty" : "#document").focus({ preventScroll: true });

/** Whether a key belongs to an input method. Safari ends the composition before its last key, which has code 229. */
export const composing = (event) => event.isComposing || event.keyCode === 229;
