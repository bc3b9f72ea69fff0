// The keyboard's shortcuts, and the window that lists them.

import { confirm, desk, pressInEditor, skip, undo } from "./desk.js";
import { $, composing, element, fill, focusDocument } from "./dom.js";
import { openHistory } from "./history.js";
import { t } from "./language.js";
import { session } from "./session.js";
import { preferences } from "./storage.js";

// The keys as the help shows them, by the name of their string.
const LABEL_KEYS = { pick: ["1–9"], none: ["0"], search: ["/", "N"], evidence: ["E"] };
const FIELD_KEYS = {
  field: ["1–9"],
  addSelection: ["Shift 1–9"],
  alternatives: ["↑", "↓"],
  addValue: ["Shift Enter"],
  select: ["T"],
  none: ["0"],
};
const COMMON_KEYS = { skip: ["S"], undo: ["U", "Ctrl Z"], pages: ["P"], history: ["H"], leave: ["Esc"], help: ["?"] };

export function openHelp() {
  const keys = { confirm: ["Enter"], ...(session.task === "fields" ? FIELD_KEYS : LABEL_KEYS), ...COMMON_KEYS };
  const row = ([name, caps]) => [
    element("dt", {}, caps.map((cap) => element("kbd", {}, cap))),
    element("dd", {}, t(`key_${name}`)),
  ];
  fill($("#keys"), Object.entries(keys).map(row));
  $("#help").showModal();
}

const ACTIONS = {
  Enter: confirm,
  s: skip,
  u: undo,
  e: () => desk.viewer?.nextEvidence(),
  p: () => desk.viewer?.showPages(!desk.viewer.showsPages),
  h: openHistory,
  "?": openHelp,
};

/** Digits go by their place on the keyboard, since Shift and some layouts give them other characters. */
function keyOf({ key, code }) {
  const digit = !["/", "?"].includes(key) && /^Digit(\d)$/.exec(code)?.[1];
  return digit || (key.length === 1 ? key.toLowerCase() : key);
}

export function press(event) {
  if (event.defaultPrevented || composing(event) || event.altKey || !event.key || $("dialog[open]")) return;
  const key = keyOf(event);
  const inBox = event.target.matches("textarea, select, input[type=text]");
  const run = (action) => {
    event.preventDefault();
    if (!event.repeat) action(event);
  };
  if (key === "Escape") {
    desk.editor?.leave?.();
    getSelection().removeAllRanges();
    focusDocument();
  } else if (event.ctrlKey || event.metaKey) {
    if (key === "Enter") run(confirm);
    else if (key === "z" && !inBox && !event.shiftKey) run(undo);
  } else if (key === "Enter" && event.target.matches("button, a")) {
    if (event.repeat) event.preventDefault(); // otherwise Enter presses the button that has the focus
  } else if (!inBox && (key.length > 1 || preferences.get("singleKeys", true))) {
    const mayRepeat = key.startsWith("Arrow");
    if ((mayRepeat || !event.repeat) && pressInEditor(key, event)) event.preventDefault();
    else if (Object.hasOwn(ACTIONS, key)) run(ACTIONS[key]);
  }
}
