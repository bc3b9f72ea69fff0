// Starts the page: connects its controls, and polls the server's status.

import { ApiError, request } from "./api.js";
import { bringBackSkipped, catchUp, chooseQueue, confirm, desk, draw, queue, skip, start, undo } from "./desk.js";
import { $, element, fill, focusDocument } from "./dom.js";
import { openHistory } from "./history.js";
import { drawJobs, setUpJobs } from "./jobs.js";
import { openHelp, press } from "./keys.js";
import { switchLanguage, t, translatePage } from "./language.js";
import { setTrouble } from "./notices.js";
import { loadSession, session } from "./session.js";
import { drawStatus } from "./status.js";
import { preferences } from "./storage.js";

const POLL_MS = 1000;
let latestPoll = 0;
let pollTimer;

async function poll() {
  const own = ++latestPoll;
  clearTimeout(pollTimer);
  try {
    const status = await request("GET", "status");
    if (own !== latestPoll) return;
    setTrouble("poll", null);
    drawStatus(status);
    drawJobs(status.jobs);
    if (status.names !== session.names.length) await loadSession();
    await catchUp(status);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (own === latestPoll) setTrouble("poll", error.code === "missing" ? null : error);
  } finally {
    if (own === latestPoll) pollTimer = setTimeout(poll, POLL_MS);
  }
}

function drawHeader() {
  document.title = `${session.input} · ${t("review")}`;
  $("#input-name").textContent = session.input;
  const option = (name) => element("option", { value: name, selected: name === queue() }, t(`queue_${name}`));
  fill($("#queue"), session.queues.map(option));
}

function connectSettings() {
  const root = document.documentElement;
  root.style.colorScheme = preferences.get("theme", "");
  $("#theme").onclick = () => {
    const isDark = (root.style.colorScheme || (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
    root.style.colorScheme = isDark ? "light" : "dark";
    preferences.set("theme", root.style.colorScheme);
  };
  $("#reviewer").value = preferences.get("reviewer", "");
  $("#reviewer").oninput = ({ target }) => preferences.set("reviewer", target.value.trim());
  $("#single-keys").checked = preferences.get("singleKeys", true);
  $("#single-keys").onchange = ({ target }) => preferences.set("singleKeys", target.checked);
}

function connectControls() {
  // The second half of a double click would land on the next document.
  const once = (action) => (event) => event.detail < 2 && action(event);
  $("#confirm").onclick = once(confirm);
  $("#skip").onclick = once(skip);
  $("#undo").onclick = $("#empty-undo").onclick = undo;
  $("#empty-skipped").onclick = $("#history-skipped").onclick = bringBackSkipped;
  $("#queue").onchange = ({ target }) => chooseQueue(target.value);
  $("#next-evidence").onclick = () => desk.viewer.nextEvidence();
  $("#view-text").onclick = () => desk.viewer.showPages(false);
  $("#view-pages").onclick = () => desk.viewer.showPages(true);
  $("#open-history").onclick = openHistory;
  $("#open-help").onclick = openHelp;
  $("#language").onclick = () => {
    switchLanguage();
    drawHeader();
    draw();
    poll();
  };
  for (const button of document.querySelectorAll("[data-close]")) button.onclick = () => button.closest("dialog").close();

  document.addEventListener("keydown", press);
  document.addEventListener("selectionchange", () => desk.busy || desk.editor?.selectionChanged?.());
  $("#selection-bar").onmousedown = (event) => event.preventDefault(); // which would end the selection
  $("#text").onmousedown = () => {
    addEventListener("mouseup", () => desk.busy || desk.editor?.selectionMade?.(), { once: true });
  };
  // A button that kept the focus after a click would take the next Enter, which is meant to confirm.
  document.addEventListener("click", ({ detail }) => {
    if (detail && !$("dialog[open]") && document.activeElement.matches("button")) focusDocument();
  });
  for (const dialog of document.querySelectorAll("dialog")) dialog.addEventListener("close", focusDocument);
}

translatePage();
connectSettings();
await loadSession();
drawHeader();
connectControls();
setUpJobs(poll);
await start();
poll();
