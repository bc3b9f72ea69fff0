// The searchable list of past decisions. Choosing one opens its document, where it can be changed.

import { request } from "./api.js";
import { open } from "./desk.js";
import { $, element, fill } from "./dom.js";
import { t, when } from "./language.js";
import { explain } from "./notices.js";
import { describe } from "./session.js";
import { documentName } from "./viewer.js";

const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 150;
let latestSearch = 0;
let typingTimer;

function row({ key, id, opening, value, reviewer, time }) {
  const onclick = () => {
    $("#history").close();
    open(key);
  };
  const parts = [
    element("bdi", { class: "name" }, documentName({ id })),
    element("bdi", { class: "value" }, describe(value)),
    element("bdi", { class: "opening" }, opening),
    element("small", {}, [reviewer, when(time)].filter(Boolean).join(", ")),
  ];
  return element("li", {}, element("button", { onclick }, parts));
}

async function load(offset) {
  const search = ++latestSearch;
  const query = new URLSearchParams({ query: $("#history-query").value.trim(), offset, limit: PAGE_SIZE });
  try {
    const { total, decisions } = await request("GET", `decisions?${query}`);
    if (search !== latestSearch) return;
    const rows = decisions.map(row);
    if (offset) $("#history-list").append(...rows);
    else fill($("#history-list"), rows);
    if (offset) rows[0]?.firstChild.focus();
    $("#history-count").textContent = t("found", total);
    $("#history-more").hidden = offset + rows.length >= total;
  } catch (error) {
    $("#history-count").textContent = explain(error);
  }
}

export function openHistory() {
  $("#history-query").value = "";
  fill($("#history-list"));
  $("#history").showModal();
  load(0);
}

$("#history-more").onclick = () => load($("#history-list").children.length);
$("#history-query").oninput = () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(load, TYPING_PAUSE_MS, 0);
};
