// The two windows that start long work on the server: training a model, and making the sheet.

import { address, request } from "./api.js";
import { $, element, fill, setProgress, setText } from "./dom.js";
import { percent, t } from "./language.js";
import { explain, toast } from "./notices.js";
import { session } from "./session.js";

const FORMAT_NAMES = { xlsx: "Excel (.xlsx)", csv: "CSV (.csv)", jsonl: "JSON Lines (.jsonl)" };
const refusals = { train: null, sheet: null }; // why the server did not start the job
let wasTraining = false;
let sheetWanted = false; // by this tab

function drawJob(name, job, words) {
  const failure = refusals[name] ? explain(refusals[name]) : job.state === "failed" && t("failed", job.message);
  $(`#${name} progress`).hidden = job.state !== "running";
  setProgress($(`#${name} progress`), job.progress);
  setText($(`#${name} .outcome`), failure || (words[job.state] ?? ""));
  $(`#${name} .outcome`).classList.toggle("failed", Boolean(failure));
  $(`#start-${name}`).disabled = job.state === "running";
}

export function drawJobs({ train, sheet }) {
  drawJob("train", train, { running: t("training"), done: t("trained", train.message) });
  const badge = { running: percent(train.progress), done: t("done"), failed: t("failedBriefly") }[train.state];
  $("#train-badge").hidden = !badge;
  setText($("#train-badge"), badge ?? "");
  $("#stop-train").hidden = train.state !== "running";
  $("#report").hidden = train.state !== "done";
  $("#start-train").classList.toggle("primary", train.state !== "done");
  if (wasTraining && train.state === "done" && !$("#train").open) toast(t("trainedBriefly"), 6000);
  wasTraining = train.state === "running";

  drawJob("sheet", sheet, { running: t("makingSheet"), done: t("sheetReady") });
  $("#sheet-link").hidden = sheet.state !== "done";
  if (sheetWanted && sheet.state === "done") $("#sheet-link").click();
  sheetWanted &&= sheet.state === "running";
}

/** `refresh` fetches and draws the status, and drops any older answer that is still on its way. */
export function setUpJobs(refresh) {
  const send = async (name, method, body) => {
    $(`#start-${name}`).disabled = true;
    refusals[name] = await request(method, name, body).then(() => null, (error) => error);
    if (name === "sheet") sheetWanted = !refusals.sheet;
    refresh();
  };
  const option = (format) => element("option", { value: format }, FORMAT_NAMES[format] ?? format);
  fill($("#sheet-format"), session.sheet_formats.map(option));
  $("#report").href = address("/report");
  $("#sheet-link").href = address("/sheet");
  $("#start-train").onclick = () => send("train", "POST");
  $("#stop-train").onclick = () => send("train", "DELETE");
  $("#start-sheet").onclick = () => send("sheet", "POST", { format: $("#sheet-format").value });
  for (const name of ["train", "sheet"]) {
    $(`#open-${name}`).onclick = $(`#empty-${name}`).onclick = () => $(`#${name}`).showModal();
    $(`#${name}`).onclose = () => (refusals[name] = null);
  }
}
