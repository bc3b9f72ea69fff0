// The answer for fields: each field's values beside the text, corrected by typing, selecting or picking an alternative.

import { moveSelection, startSelecting } from "./caret.js";
import { $, composing, element, fill, focusDocument, iconButton, keycap, tag } from "./dom.js";
import { percent, t } from "./language.js";
import { announce } from "./notices.js";
import { session } from "./session.js";

const DIGITS = 9;
const MOST_ALTERNATIVES = 4;

const under = (byField, name) => (byField && Object.hasOwn(byField, name) ? byField[name] : []);
const blank = () => ({ value: "", passage: null });

// A field is {name, description, digit, node, entries, offers}. Its entries are the values in its boxes, and its offers
// those of the proposal and the file. Each is {value, passage, probability?, accepted?, inFile?}.
export class FieldEditor {
  /** `value` is the answer to start from, or null. `changed` is called after each edit. */
  constructor(doc, value, viewer, changed) {
    Object.assign(this, { viewer, changed });
    this.answered = value !== null;
    this.active = null; // {field, index}: the box that a selection goes to
    this.fields = session.names.map(({ name, description }, place) => {
      const proposed = [...under(doc.proposal?.fields, name), ...under(doc.proposal?.alternatives, name)];
      const given = under(doc.given, name);
      const found = proposed.map((offer) => ({ ...offer, passage: viewer.passage(offer) }));
      const offers = [...found, ...given.map((one) => this.typed(one))]
        .filter((offer, index, all) => all.findIndex((other) => other.value === offer.value) === index)
        .map((offer) => ({ ...offer, inFile: given.includes(offer.value) }));
      const entries = under(value, name).map((one) => offers.find((offer) => offer.value === one) ?? this.typed(one));
      const node = element("div", { class: "field", role: "group", "aria-label": name });
      return { name, description, digit: place < DIGITS ? place + 1 : null, node, entries, offers };
    });
    this.fields.forEach((field) => this.draw(field));
    const clear = element("button", { class: "quiet", onclick: () => this.clear() }, keycap(0), t("clearFields"));
    const hint = element("p", { class: "note" }, t("fieldHint"));
    this.nodes = [hint, element("div", { class: "choices" }, this.fields.map(({ node }) => node), clear)];
    this.drawSelectionBar();
    this.mark();
  }

  get value() {
    const values = ({ entries }) => [...new Set(entries.map(({ value }) => value.trim()).filter(Boolean))];
    return this.answered ? Object.fromEntries(this.fields.map((field) => [field.name, values(field)])) : null;
  }

  typed(value) {
    return { value, passage: this.viewer.text.find(value) };
  }

  box(field, index) {
    return field.node.querySelectorAll("textarea")[index];
  }

  draw(field) {
    if (!field.entries.length) field.entries.push(blank());
    const hadFocus = field.node.contains(document.activeElement);
    fill(
      field.node,
      element(
        "header",
        {},
        field.digit && keycap(field.digit),
        element("h3", {}, element("bdi", {}, field.name)),
        element("small", { title: field.description }, field.description),
        iconButton("plus", t("addValue", field.name), () => this.addBox(field)),
      ),
      field.entries.map((_, index) => this.entryRow(field, index)),
      element("div", { class: "alternatives" }, this.alternatives(field)),
    );
    if (hadFocus) focusDocument();
  }

  entryRow(field, index) {
    const box = element("textarea", {
      rows: 1,
      dir: "auto",
      spellcheck: "false",
      placeholder: t("noValue"),
      "aria-label": field.entries.length > 1 ? `${field.name} ${index + 1}` : field.name,
      "aria-keyshortcuts": !index && field.digit,
      onfocus: () => this.activate(field, index),
      onkeydown: (event) => this.pressInBox(event, field, index),
      oninput: () => {
        // The box itself stays, with its caret and any composition.
        field.entries[index] = this.typed(box.value);
        fill(notes, this.entryNotes(field, index));
        fill(field.node.querySelector(".alternatives"), this.alternatives(field));
        this.edited();
        this.viewer.reveal();
      },
    });
    box.value = field.entries[index].value;
    const notes = element("span", { class: "notes" }, this.entryNotes(field, index));
    return element("div", { class: "entry" }, box, notes);
  }

  entryNotes(field, index) {
    const { value, passage, probability, accepted, inFile } = field.entries[index];
    const remove = () => {
      field.entries.splice(index, 1);
      this.active = null;
      this.draw(field);
      this.edited();
    };
    return [
      inFile && tag(t("inFile"), "amber"),
      accepted && tag(t("accepted"), "green"),
      probability !== undefined && element("span", { class: "probability" }, percent(probability)),
      value && !passage && probability === undefined ? element("small", {}, t("notInText")) : null,
      passage && iconButton("search", t("goToPassage"), () => this.activate(field, index)),
      (Boolean(value) || field.entries.length > 1) && iconButton("close", t("removeValue", value), remove),
    ];
  }

  alternatives(field) {
    const unused = field.offers.filter((offer) => !field.entries.some(({ value }) => value === offer.value));
    const chip = (offer) => {
      const note = offer.inFile ? t("inFile") : offer.probability !== undefined && percent(offer.probability);
      const properties = { title: t("useInstead", offer.value), onclick: () => this.put(field, offer) };
      const use = element("button", properties, element("bdi", {}, offer.value), element("small", {}, note));
      const add = iconButton("plus", t("addThis", offer.value), () => this.put(field, offer, true));
      return element("span", { class: "chip" }, use, field.entries[0].value ? add : null);
    };
    const shown = unused.filter((offer, place) => place < MOST_ALTERNATIVES || offer.inFile);
    return shown.length ? [element("small", {}, t("or")), shown.map(chip)] : [];
  }

  drawSelectionBar() {
    const button = (field) => {
      const onclick = (event) => this.takeSelection(field, event.shiftKey);
      return element("button", { onclick }, field.digit && keycap(field.digit), element("bdi", {}, field.name));
    };
    fill($("#selection-bar"), element("span", {}, t("useSelection")), this.fields.map(button));
  }

  /** Marks every value's passage. The current one is the active box's, or the first of a document just opened. */
  mark() {
    const passages = [];
    let current = null;
    for (const field of this.fields) {
      const isActive = field === this.active?.field;
      field.node.classList.toggle("active", isActive);
      field.node.querySelectorAll(".entry").forEach((row, index) => {
        const passage = field.entries[index].passage && { ...field.entries[index].passage, name: field.name };
        if (passage) passages.push(passage);
        if (row.classList.toggle("active", isActive && index === this.active.index)) current = passage;
      });
    }
    this.viewer.mark(passages, this.marked ? current : passages[0]);
    this.marked = true;
  }

  activate(field, index) {
    this.active = { field, index };
    this.mark();
    this.viewer.reveal();
  }

  edited() {
    this.answered = true;
    this.mark();
    this.changed();
  }

  /** Puts an entry in the field's active box, or its first. A `further` one gets a box of its own. */
  put(field, entry, further = false) {
    let index = field === this.active?.field ? this.active.index : 0;
    if (further && field.entries[index].value) index = field.entries.length;
    field.entries[index] = entry;
    this.active = { field, index };
    this.draw(field);
    this.edited();
    this.viewer.reveal();
    field.node.scrollIntoView({ block: "nearest" });
    announce(`${field.name}: ${entry.value}`);
  }

  addBox(field) {
    if (field.entries.at(-1).value) field.entries.push(blank());
    this.draw(field);
    this.box(field, field.entries.length - 1).focus();
  }

  clear() {
    this.active = null;
    for (const field of this.fields) {
      field.entries = [];
      this.draw(field);
    }
    this.edited();
    announce(t("clearFields"));
  }

  /** Says whether there was a selection. Afterwards no box is active, so that the next one replaces nothing unasked. */
  takeSelection(field, further = false) {
    const selected = this.viewer.text.selection();
    if (!selected) return false;
    const { value, ...passage } = selected;
    getSelection().removeAllRanges();
    this.put(field, { value, passage }, further);
    this.leave();
    return true;
  }

  leave() {
    this.active = null;
    this.mark();
  }

  selectionChanged() {
    $("#selection-bar").hidden = !this.viewer.text.selection();
  }

  /** The mouse has finished a selection. */
  selectionMade() {
    if (this.active) this.takeSelection(this.active.field);
  }

  pressInBox(event, field, index) {
    if (composing(event) || event.ctrlKey || event.metaKey) return;
    const step = !event.shiftKey && { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Enter" && event.shiftKey) this.addBox(field);
    else if (event.key === "Enter") focusDocument();
    else if (step && field.offers.length) {
      // What was typed joins the offers, so that an arrow key does not lose it.
      const entry = field.entries[index];
      const known = field.offers.some(({ value }) => value === entry.value);
      if (entry.value && !known) field.offers.push(entry);
      const place = field.offers.findIndex(({ value }) => value === entry.value);
      this.put(field, field.offers.at(place < 0 ? 0 : (place + step) % field.offers.length));
      this.box(field, index).focus();
      this.box(field, index).select();
    } else return;
    event.preventDefault();
  }

  /** Says whether the key meant something here. */
  press(key, event) {
    const field = /^[1-9]$/.test(key) && this.fields[key - 1];
    if (field) {
      if (this.takeSelection(field, event.shiftKey)) return true;
      this.box(field, 0).focus();
      this.box(field, 0).select();
    } else if (key === "0") this.clear();
    else if (key === "t") {
      this.viewer.showPages(false);
      startSelecting();
    } else if (key === "Enter") return Boolean(this.active) && this.takeSelection(this.active.field, event.shiftKey);
    else return moveSelection(event);
    return true;
  }
}
