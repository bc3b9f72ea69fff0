// A document's text, with marked passages. All of it is in the page, so the browser's search and selection work,
// but in chunks that are laid out only near the screen. Offsets here count UTF-16 units, as JavaScript does.

import { $, element, fill } from "./dom.js";
import { t } from "./language.js";

const SHORTEST_CHUNK = 2000;
const LONGEST_CHUNK = 6000;
const BREAKS = [/\n/, /[.!?]\s|[。！？]/, /\s/]; // where to end a chunk, best first

/** Turns the server's offsets, which count code points, into UTF-16 offsets. */
export function offsetConverter(text) {
  const pairs = Array.from(text.matchAll(/[\u{10000}-\u{10ffff}]/gu), (match, before) => match.index - before);
  return (offset) => offset + pairs.findLastIndex((place) => place < offset) + 1;
}

function chunkEnd(text, start, limit) {
  if (limit - start <= LONGEST_CHUNK) return limit;
  const stretch = text.slice(start + SHORTEST_CHUNK, start + LONGEST_CHUNK);
  for (const pattern of BREAKS) {
    const match = pattern.exec(stretch);
    if (match) return start + SHORTEST_CHUNK + match.index + match[0].length;
  }
  const end = start + LONGEST_CHUNK;
  return text.codePointAt(end - 1) > 0xffff ? end + 1 : end;
}

export class TextView {
  constructor(text, pageStarts) {
    this.text = text;
    this.chunks = [];
    const starts = pageStarts.length ? [0, ...pageStarts.slice(1)] : [0];
    starts.forEach((pageStart, page) => {
      const limit = starts[page + 1] ?? text.length;
      for (let start = pageStart, end; start < limit; start = end) {
        end = chunkEnd(text, start, limit);
        const heading = starts.length > 1 && start === pageStart && t("page", page + 1);
        const node = element("div", { class: "chunk", dir: "auto", "data-page": heading }, text.slice(start, end));
        node.style.containIntrinsicBlockSize = `auto ${Math.ceil((end - start) / 70) * 1.65}em`;
        this.chunks.push({ start, end, node, drawn: "[]" });
      }
    });
    fill($("#text"), text.trim() ? this.chunks.map(({ node }) => node) : element("p", { class: "note" }, t("noText")));
  }

  /** A passage is {start, end, name?}. Where two overlap, the `current` one is marked whole. */
  mark(passages, current) {
    const apart = (passage) => !current || passage.end <= current.start || passage.start >= current.end;
    const sorted = [...passages.filter(apart), ...(current ? [current] : [])].sort((a, b) => a.start - b.start);
    for (const chunk of this.chunks) {
      const own = sorted.filter(({ start, end }) => start < chunk.end && end > chunk.start);
      const wanted = JSON.stringify(own.map((passage) => [passage, passage === current]));
      if (wanted === chunk.drawn) continue;
      chunk.drawn = wanted;
      const parts = [];
      let place = chunk.start;
      for (const passage of own) {
        const [start, end] = [Math.max(passage.start, place), Math.min(passage.end, chunk.end)];
        if (start >= end) continue;
        const properties = { class: passage === current && "current", "data-name": end === passage.end && passage.name };
        parts.push(this.text.slice(place, start), element("mark", properties, this.text.slice(start, end)));
        place = end;
      }
      fill(chunk.node, parts, this.text.slice(place, chunk.end));
    }
  }

  /** The first place of a typed value, whatever its case and spacing, or null. */
  find(value) {
    const words = value.trim().slice(0, 1000).split(/\s+/).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
    const pattern = words.join("\\s+");
    const match = pattern && new RegExp(`(?<![a-z0-9])${pattern}(?![a-z0-9])`, "i").exec(this.text);
    return match ? { start: match.index, end: match.index + match[0].length } : null;
  }

  /** What is selected of the text, as {value, start, end}, or null. */
  selection() {
    const selection = getSelection();
    if (!selection.rangeCount || selection.isCollapsed) return null;
    const range = selection.getRangeAt(0);
    const touched = this.chunks.filter(({ node }) => range.intersectsNode(node));
    if (!touched.length) return null;
    const offset = (chunk, container, within, otherwise) => {
      if (!chunk.node.contains(container)) return otherwise;
      const before = new Range();
      before.setStart(chunk.node, 0);
      before.setEnd(container, within);
      return chunk.start + before.toString().length;
    };
    const start = offset(touched[0], range.startContainer, range.startOffset, touched[0].start);
    const end = offset(touched.at(-1), range.endContainer, range.endOffset, touched.at(-1).end);
    const selected = this.text.slice(start, end);
    const first = end - selected.trimStart().length;
    const value = selected.trim().replace(/\s+/g, " ");
    return value ? { value, start: first, end: first + selected.trim().length } : null;
  }
}
