// Selecting the document's text by keyboard, which browsers offer only in text boxes.

import { $ } from "./dom.js";

const MOVES = {
  ArrowLeft: ["backward", "word"],
  ArrowRight: ["forward", "word"],
  ArrowUp: ["backward", "line"],
  ArrowDown: ["forward", "line"],
};

const inText = (selection) => $("#text").contains(selection.focusNode);

/** Selects the current passage, or else the first word of the first chunk on the screen. */
export function startSelecting() {
  const selection = getSelection();
  const top = $("#document").getBoundingClientRect().top;
  const chunk = [...$("#text").children].find((node) => node.getBoundingClientRect().bottom > top);
  if ($("mark.current")) return selection.selectAllChildren($("mark.current"));
  selection.collapse(chunk, 0);
  selection.modify("extend", "forward", "word");
}

/** Moves the selection to another word, or with Shift moves its end. Says whether the key was of that kind. */
export function moveSelection({ key, shiftKey }) {
  const selection = getSelection();
  if (!(key in MOVES) || selection.isCollapsed || !inText(selection)) return false;
  const [direction, step] = MOVES[key];
  const before = selection.getRangeAt(0).cloneRange();
  if (shiftKey) selection.modify("extend", direction, step);
  else {
    if (key === "ArrowRight") selection.collapseToEnd();
    else selection.collapseToStart();
    selection.modify("move", direction, step);
    if (key !== "ArrowLeft") selection.modify("move", "backward", "word");
    selection.modify("extend", "forward", "word");
  }
  if (selection.isCollapsed || !inText(selection)) {
    selection.setBaseAndExtent(before.startContainer, before.startOffset, before.endContainer, before.endOffset);
  }
  const [word, pane] = [selection.getRangeAt(0), $("#document")].map((one) => one.getBoundingClientRect());
  if (word.bottom > pane.bottom - 100) $("#document").scrollBy(0, word.bottom - pane.bottom + 100);
  else if (word.top < pane.top) $("#document").scrollBy(0, word.top - pane.top - 40);
  return true;
}
