// The pane that shows one document: its name, its other columns, and its text or the pictures of its pages.

import { address } from "./api.js";
import { $, element, fill, tag } from "./dom.js";
import { t, when } from "./language.js";
import { preferences } from "./storage.js";
import { offsetConverter, TextView } from "./text.js";

export const documentName = ({ id, file }) => file ?? (/^\d+$/.test(id) ? t("documentName", id) : String(id));

function picture(key, page) {
  const source = address(`/api/documents/${key}/pages/${page}`);
  const onerror = ({ target }) => target.replaceWith(element("p", { class: "note" }, t("pageFailed", page)));
  const image = element("img", { loading: "lazy", src: source, alt: t("page", page), onerror });
  return element("figure", {}, image, element("figcaption", { "aria-hidden": "true" }, t("page", page)));
}

export class Viewer {
  constructor(doc) {
    this.doc = doc;
    this.convert = offsetConverter(doc.text);
    this.pageStarts = (doc.page_starts ?? []).map(this.convert);
    this.text = new TextView(doc.text, this.pageStarts);
    this.evidence = [];
    this.current = null;

    fill($("#document-name"), element("bdi", { title: documentName(doc) }, documentName(doc)));
    const cells = Object.entries(doc.cells ?? {}).filter(([, text]) => text);
    const cell = ([name, text]) => element("div", {}, element("dt", {}, name), element("dd", { dir: "auto" }, text));
    fill($("#cells"), cells.map(cell));
    $("#second-text").hidden = !doc.text_b;
    $("#second-text div").textContent = doc.text_b;
    $("#views").hidden = !doc.has_pictures;
    $("#next-evidence").hidden = $("#selection-bar").hidden = true;
    $("#document").dataset.key = doc.key;
    $("#document").scrollTop = 0;
    fill($("#pages"));
    this.drawTags();
    this.drawView();
  }

  drawTags() {
    const { decision, for_scoring, proposal } = this.doc;
    fill(
      $("#document-tags"),
      decision && tag(t("decidedAt", decision.reviewer, when(decision.time)), "green"),
      for_scoring && tag(t("forScoring"), "blue", t("forScoringAbout")),
      proposal?.in_scope === false && tag(t("outOfScope"), "amber"),
    );
  }

  get showsPages() {
    return Boolean(this.doc.has_pictures && preferences.get("pages"));
  }

  drawView() {
    if (this.showsPages && !$("#pages").firstChild) {
      const pages = Array.from({ length: this.pageStarts.length || 1 }, (_, index) => index + 1);
      fill($("#pages"), pages.map((page) => picture(this.doc.key, page)));
    }
    $("#text").hidden = $("#view-pages").ariaPressed = this.showsPages;
    $("#pages").hidden = $("#view-text").ariaPressed = !this.showsPages;
  }

  showPages(wanted) {
    if (!this.doc.has_pictures) return;
    preferences.set("pages", wanted);
    this.drawView();
    this.reveal();
  }

  /** One of the server's spans as a passage of the text, or null if it has no place there. */
  passage({ start, end }) {
    return start == null ? null : { start: this.convert(start), end: this.convert(end) };
  }

  mark(passages, current = null) {
    this.current = current;
    this.text.mark(passages, current);
  }

  /** Marks the server's spans, and makes the first the current one. */
  setEvidence(spans) {
    this.evidence = spans.map((span) => this.passage(span));
    this.markEvidence(0);
  }

  markEvidence(place) {
    this.mark(this.evidence, this.evidence[place]);
    $("#next-evidence").hidden = !this.evidence.length;
    $("#next-evidence span").textContent = t("evidence", place + 1, this.evidence.length);
  }

  nextEvidence() {
    if (!this.evidence.length) return;
    this.markEvidence((this.evidence.indexOf(this.current) + 1) % this.evidence.length);
    this.reveal();
  }

  /** Scrolls to the current passage or its page, unless it is in sight. */
  reveal() {
    const passage = this.current;
    if (!passage) return;
    const pane = $("#document");
    const scroll = (framesLeft) => {
      const page = Math.max(0, this.pageStarts.findLastIndex((start) => start <= passage.start));
      const target = this.showsPages ? $("#pages").children[page] : $("mark.current");
      if (!target || this.current !== passage || pane.dataset.key !== this.doc.key) return;
      const [box, frame] = [target, pane].map((node) => node.getBoundingClientRect());
      if (this.showsPages) pane.scrollBy(0, box.top - frame.top - 16);
      else if (box.top < frame.top || box.bottom > frame.bottom - 40) {
        pane.scrollBy(0, box.top - frame.top - Math.max(24, (frame.height - box.height) / 3));
      }
      // The chunks nearby get their true heights only once they are laid out, which moves the passage.
      if (framesLeft) requestAnimationFrame(() => scroll(framesLeft - 1));
    };
    scroll(3);
  }
}
