// The answer for classes, several labels and hierarchies: a numbered list to pick from.

import { element, fill, icon, keycap, tag } from "./dom.js";
import { labelName, LabelSearch } from "./label-search.js";
import { count, percent, t } from "./language.js";
import { announce } from "./notices.js";
import { describe, session } from "./session.js";

const DIGITS = 9;

const labelsOf = (value) => [value ?? []].flat().filter((label) => label !== session.no_class);

export class LabelEditor {
  /** `value` is the answer to start from, or null. `changed` is called after each edit. */
  constructor(doc, value, viewer, changed) {
    Object.assign(this, { doc, viewer, changed });
    this.several = session.task === "multi_label";
    this.chosen = labelsOf(value);
    this.answered = value !== null;
    this.probabilities = new Map(doc.proposal?.options.map(({ label, probability }) => [label, probability]));
    this.descriptions = new Map(session.names.map(({ name, description }) => [name, description]));

    // Classes that all have a digit keep it from document to document. Of more, the likeliest get the digits.
    const names = labelsOf([...this.descriptions.keys()]);
    const likely = [doc.proposal?.value, doc.given, [...this.probabilities.keys()]].flatMap(labelsOf);
    const first = names.length <= DIGITS || !this.probabilities.size ? names.slice(0, DIGITS) : [];
    this.listed = [...new Set([...first, ...likely, ...this.chosen])];

    const classes = () => [...new Set([...names, ...this.listed])];
    const described = () => classes().map((name) => ({ name, description: this.descriptions.get(name) }));
    this.search = new LabelSearch(described, (label) => this.choose(label, true));
    this.list = element("div", { role: this.several ? "group" : "radiogroup", "aria-labelledby": "question" });
    const showAll = () => this.search.open();
    const more = classes().length > this.listed.length && t("moreClasses", count(classes().length));
    const choices = [this.levels(), this.list, more && element("button", { class: "quiet", onclick: showAll }, more)];
    this.nodes = [this.search.box, this.search.list, element("div", { class: "choices" }, choices)];
    this.drawList();
    this.showEvidence(this.chosen[0]);
  }

  get value() {
    if (!this.answered) return null;
    return this.several ? this.chosen : (this.chosen[0] ?? session.no_class);
  }

  /** The proposal's path, with each level's probability. A level opens the classes under it. */
  levels() {
    const path = this.doc.proposal?.path;
    if (!path?.length) return null;
    const level = ({ label, probability, accepted }, depth) => {
      const name = depth ? label.slice(path[depth - 1].label.length).replace(session.separator.trim(), "") : label;
      const properties = { title: t("showUnder", label), onclick: () => this.search.open(label) };
      const parts = [element("bdi", {}, name.trim()), element("small", {}, percent(probability))];
      return element("li", {}, element("button", properties, parts, accepted && tag(t("accepted"), "green")));
    };
    return element("ol", { class: "levels", "aria-label": t("levels") }, path.map(level));
  }

  /** `label` is null for "none of these". */
  row(label, digit) {
    const { proposal, given } = this.doc;
    const isIn = (value) => value != null && (label ? labelsOf(value).includes(label) : !labelsOf(value).length);
    const probability = this.probabilities.get(label ?? session.no_class);
    const description = this.descriptions.get(label);
    const input = element("input", {
      type: this.several ? "checkbox" : "radio",
      name: "label",
      class: "spoken",
      "aria-keyshortcuts": digit,
      onchange: ({ target }) => this.choose(label, target.checked),
    });
    const row = element(
      "label",
      { class: "choice" },
      input,
      digit === null ? element("span", { class: "no-key" }) : keycap(digit),
      element(
        "span",
        { class: "name" },
        label ? labelName(label) : t("none"),
        description ? element("small", { title: description }, description) : null,
      ),
      isIn(given) && tag(t("inFile"), "amber"),
      isIn(proposal?.value) && tag(t("proposed"), "blue"),
      label && !this.descriptions.has(label) && tag(t("isNew"), "green"),
      probability !== undefined && element("span", { class: "probability" }, percent(probability)),
      element("span", { class: "tick" }, icon("check")),
    );
    row.style.setProperty("--share", probability ?? 0);
    this.inputs.set(label, input);
    return row;
  }

  drawList() {
    this.inputs = new Map();
    const rows = this.listed.map((label, index) => this.row(label, index < DIGITS ? index + 1 : null));
    fill(this.list, rows, this.row(null, 0));
    this.drawTicks();
  }

  drawTicks() {
    for (const [label, input] of this.inputs) {
      input.checked = label ? this.chosen.includes(label) : this.answered && !this.chosen.length;
    }
  }

  /** The evidence for this label, or else for the proposal, which is what the reviewer has to judge. */
  showEvidence(label) {
    const evidence = new Map(Object.entries(this.doc.proposal?.evidence ?? {}));
    const labels = [label, ...(this.several ? this.chosen : [])];
    if (!this.edited) labels.push(...labelsOf(this.doc.proposal?.value));
    const spans = [...new Set(labels)].flatMap((one) => evidence.get(one) ?? []);
    this.viewer.setEvidence(spans);
  }

  choose(label, wanted) {
    const others = this.several && label ? this.chosen.filter((one) => one !== label) : [];
    this.chosen = label && wanted ? [...others, label] : others;
    this.answered = this.edited = true;
    if (!this.inputs.has(label)) {
      this.listed.push(label);
      this.drawList();
    }
    this.drawTicks();
    this.inputs.get(label).parentNode.scrollIntoView({ block: "nearest" });
    this.showEvidence(wanted ? label : null);
    if (wanted) this.viewer.reveal();
    announce(describe(this.value));
    this.changed();
  }

  /** Says whether the key meant something here. */
  press(key) {
    const label = /^[1-9]$/.test(key) && this.listed[key - 1];
    if (label) this.choose(label, !this.several || !this.chosen.includes(label));
    else if (key === "0") this.choose(null, true);
    else if (key === "/" || key === "n") this.search.open();
    else return false;
    return true;
  }
}
