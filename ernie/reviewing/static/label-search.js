// The box that finds a class among hundreds, or names a new one.

import { composing, element, fill, focusDocument, icon, keycap } from "./dom.js";
import { count, t } from "./language.js";
import { session } from "./session.js";

const MOST_MATCHES = 300;

const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const identity = (name) => name.toLowerCase().replace(/\s+/g, "");

/** A label, with the upper levels of a path set back. */
export function labelName(label) {
  const mark = session.separator?.trim() || session.separator;
  const spaced = mark && label.includes(session.separator);
  const levels = mark ? label.split(spaced ? session.separator : mark).filter((level) => level.trim()) : [];
  if (levels.length < 2) return element("bdi", {}, label);
  const parents = levels.slice(0, -1).map((level) => `${level.trim()} › `);
  return element("bdi", {}, element("span", { class: "parents" }, parents), levels.at(-1).trim());
}

/** The classes that have every word of the query: exact names first, and matches in descriptions last. */
function matches(classes, query) {
  const words = folded(query).split(/\s+/);
  const hasWords = (text) => words.every((word) => folded(text).includes(word));
  const rank = ({ name, description }) =>
    [
      identity(name) === identity(query),
      folded(name).startsWith(folded(query)),
      hasWords(name),
      hasWords(`${name} ${description ?? ""}`),
    ].indexOf(true);
  const ranked = classes.map((one) => ({ ...one, rank: rank(one) }));
  return ranked.filter((one) => one.rank >= 0).sort((a, b) => a.rank - b.rank);
}

export class LabelSearch {
  /** `classes()` gives [{name, description}], and `pick` gets a label. */
  constructor(classes, pick) {
    this.classes = classes;
    this.pick = pick;
    this.input = element("input", {
      id: "label-search",
      type: "text",
      role: "combobox",
      autocomplete: "off",
      placeholder: t("findClass"),
      "aria-label": t("findClass"),
      "aria-controls": "matches",
      "aria-expanded": "false",
      "aria-keyshortcuts": "/",
      onfocus: () => this.draw(),
      oninput: () => this.draw(),
      onblur: () => document.hasFocus() && this.close(),
      onkeydown: (event) => this.press(event),
    });
    const keepFocus = (event) => event.preventDefault();
    const properties = { id: "matches", role: "listbox", "aria-label": t("findClass"), tabindex: -1, hidden: true };
    this.list = element("ul", { ...properties, onmousedown: keepFocus });
    this.box = element("div", { class: "search" }, icon("search"), this.input, keycap("/"));
  }

  open(query = "") {
    this.input.value = query;
    this.input.focus();
  }

  close() {
    this.input.value = "";
    this.input.ariaExpanded = false;
    this.input.removeAttribute("aria-activedescendant");
    this.list.hidden = true;
  }

  draw() {
    const query = this.input.value.trim();
    const all = matches(this.classes(), query);
    const found = all.slice(0, MOST_MATCHES);
    if (query && found[0]?.rank !== 0) found.push({ name: query, isNew: true });
    this.found = found;
    const row = ({ name, description, isNew }, index) =>
      element(
        "li",
        { id: `match-${index}`, role: "option", class: isNew && "new", onclick: () => this.choose(index) },
        isNew ? [icon("plus"), t("newClass", name)] : labelName(name),
        description ? element("small", {}, description) : null,
      );
    const left = all.length - MOST_MATCHES;
    const note = left > 0 ? t("moreMatches", count(left)) : !query && t("typeClass");
    fill(this.list, found.map(row), note && element("li", { class: "note", role: "presentation" }, note));
    this.list.hidden = false;
    this.input.ariaExpanded = true;
    this.highlight(query ? 0 : -1);
  }

  highlight(index) {
    this.index = index;
    this.found.forEach((_, place) => (this.list.children[place].ariaSelected = place === index));
    this.input.setAttribute("aria-activedescendant", index < 0 ? "" : `match-${index}`);
    this.list.children[index]?.scrollIntoView({ block: "nearest" });
  }

  choose(index) {
    const label = this.found[index]?.name;
    focusDocument();
    this.close();
    if (label) this.pick(label);
  }

  press(event) {
    if (composing(event)) return;
    const total = this.found.length;
    if (event.key === "ArrowDown" && total) this.highlight((this.index + 1) % total);
    else if (event.key === "ArrowUp" && total) this.highlight((Math.max(this.index, 0) + total - 1) % total);
    else if (event.key === "Enter") this.choose(this.index);
    else return;
    event.preventDefault();
  }
}
