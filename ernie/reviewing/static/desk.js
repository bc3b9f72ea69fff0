// The document in hand and its answer, and the moves from one document to the next. A document goes by its key, since
// its number changes if the server is restarted on an input that has grown.

import { request } from "./api.js";
import { $, element, fill, focusDocument, setProgress, setText, tag } from "./dom.js";
import { FieldEditor } from "./fields.js";
import { LabelEditor } from "./labels.js";
import { t } from "./language.js";
import { announce, insist, report, toast } from "./notices.js";
import * as saving from "./saving.js";
import { describe, loadSession, session } from "./session.js";
import { client, tab } from "./storage.js";
import { documentName, Viewer } from "./viewer.js";

// When the page changes at a moment that the reviewer cannot foresee, a key that is already on its way was meant for
// what they saw before. So nothing is confirmed or skipped for about the time that it takes to notice a change.
const NOTICE_MS = 700;
const FORESEEN_MS = 1000; // a document that comes sooner than this after a key is that key's expected result

export const desk = { doc: null, viewer: null, editor: null, busy: false };
let waiting = false; // for a queue that is being worked out
let failure = ""; // why the queue could not be worked out
let shownAt = 0;
let noticedAt = 0;
let lateProposal = false;

export const queue = () => (session.queues.includes(tab.get("queue")) ? tab.get("queue") : session.queues[0]);

// A draft is an answer that was edited but not yet saved, with the decision that the reviewer saw: {value, seen}.
const draftOf = (key) => tab.get("drafts", {})[key];
const setDraft = (key, draft) => tab.set("drafts", { ...tab.get("drafts", {}), [key]: draft });
const seenDecision = ({ key, decision }) => (draftOf(key) ? draftOf(key).seen : decision);

function drawState() {
  const settling = performance.now() < noticedAt;
  const atRest = desk.doc ? "ready" : waiting ? "waiting" : "finished";
  document.body.dataset.state = desk.busy ? "busy" : settling ? "settling" : atRest;
  $("#editor").inert = desk.busy;
  $("#queue").disabled = desk.busy;
  $("#undo").ariaDisabled = $("#empty-undo").hidden = !saving.canUndo();
  if (settling) setTimeout(drawState, noticedAt - performance.now());
}

/** Runs one move at a time. A move that is asked for meanwhile is dropped: it was meant for the document now leaving. */
async function move(action, { foreseen = true } = {}) {
  if (desk.busy) return;
  const [began, before] = [performance.now(), desk.doc];
  desk.busy = true;
  drawState();
  try {
    await action().catch((error) => {
      if (error.code !== "missing") throw error;
      toast(t("documentGone"), 8000); // the server was restarted on an input without it
      return showNext();
    });
  } catch (error) {
    report(error);
  } finally {
    desk.busy = false;
    const surprise = !foreseen || performance.now() - began > FORESEEN_MS;
    if (surprise && desk.doc && desk.doc !== before) noticedAt = performance.now() + NOTICE_MS;
    drawState();
  }
}

function drawEditor() {
  const { doc, viewer } = desk;
  const value = draftOf(doc.key)?.value ?? doc.decision?.value ?? doc.given ?? doc.proposal?.value ?? null;
  const changed = () => {
    setDraft(doc.key, { value: desk.editor.value, seen: seenDecision(doc) });
    tab.set("inHand", doc.key);
  };
  desk.editor = new (session.task === "fields" ? FieldEditor : LabelEditor)(doc, value, viewer, changed);
  const question = element("h2", { id: "question" }, t(`ask_${session.task}`));
  fill($("#editor"), element("header", {}, question, !doc.proposal && tag(t("noProposal"))), desk.editor.nodes);
}

export function draw() {
  const { doc } = desk;
  $("#viewer").hidden = $("#answer").hidden = !doc;
  $("#empty").hidden = Boolean(doc);
  if (doc) {
    desk.viewer = new Viewer(doc);
    drawEditor();
    desk.viewer.reveal();
    $("#editor :checked")?.parentNode.scrollIntoView({ block: "nearest" });
    $("#skip span").textContent = t(doc.decision ? "back" : "skip");
    announce(`${documentName(doc)}. ${desk.editor.value === null ? t("noProposal") : describe(desk.editor.value)}`);
  } else {
    desk.viewer = desk.editor = null;
    drawEmptyQueue();
    announce($("#empty h2").textContent);
  }
}

function drawEmptyQueue() {
  const state = failure ? "queueFailed" : waiting ? "waiting" : "finished";
  $("#empty").className = state;
  setText($("#empty h2"), t(state));
  setText($("#empty p"), failure || t(`${state}About`));
}

function show(doc) {
  desk.doc = doc;
  lateProposal = false;
  getSelection().removeAllRanges();
  draw();
  if (!$("dialog[open]")) focusDocument();
  shownAt = performance.now();
}

async function showNext() {
  tab.set("inHand", null);
  const next = await insist("POST", "next", { queue: queue(), client });
  waiting = next.waiting;
  show(next.document);
}

async function showByKey(key) {
  show(await insist("GET", `documents/${key}`));
  tab.set("inHand", key);
}

/** Whether the reviewer had seen the page as it now is when they caused this event. */
function hasSeen(event) {
  if (desk.busy || !desk.doc || event.timeStamp < shownAt) return false;
  if (event.timeStamp < noticedAt) toast(t("justChanged"));
  return event.timeStamp >= noticedAt;
}

/** Passes a key to the editor. One that races a late proposal goes to the list as it was, and the proposal is dropped. */
export function pressInEditor(pressed, event) {
  if (desk.busy || !desk.doc || event.timeStamp < shownAt) return false;
  if (lateProposal && event.timeStamp < noticedAt && /^\d$/.test(pressed)) {
    desk.doc.proposal = null;
    lateProposal = false;
    noticedAt = 0;
    drawEditor();
    drawState();
  }
  return desk.editor.press(pressed, event);
}

export function confirm(event) {
  if (!hasSeen(event)) return;
  const { doc, editor } = desk;
  if (editor.value === null) return toast(t("chooseFirst"));
  focusDocument();
  move(async () => {
    const { kept, decision } = await saving.decide(doc.key, editor.value, seenDecision(doc));
    if (!kept) return;
    setDraft(doc.key, undefined);
    toast(decision ? t("saved", describe(decision.value)) : t("keptTheirs"));
    const isKnown = (label) => label === session.no_class || session.names.some(({ name }) => name === label);
    if (decision && session.task !== "fields" && ![decision.value].flat().every(isKnown)) await loadSession();
    await showNext();
  });
}

/** A past decision is left as it was. */
export function skip(event) {
  if (!hasSeen(event)) return;
  const { key, decision } = desk.doc;
  move(async () => {
    if (decision) setDraft(key, undefined);
    else {
      await saving.skip(key);
      toast(t("skipped"));
    }
    await showNext();
  });
}

export function undo() {
  if (!saving.canUndo()) return toast(t("nothingToUndo"));
  move(async () => {
    const { key, kept, skipped, before, after } = await saving.undo();
    if (!kept) return;
    // The answer comes back as a draft, so that one slip among many values costs only its own correction.
    if (!skipped) setDraft(key, kept === "mine" && before === null ? { value: after, seen: null } : undefined);
    toast(t(kept === "mine" ? "undone" : "keptTheirs"));
    await showByKey(key);
  });
}

export const open = (key) => move(() => showByKey(key));

export function chooseQueue(name) {
  tab.set("queue", name);
  failure = "";
  move(showNext);
}

export const bringBackSkipped = () =>
  move(async () => {
    await insist("DELETE", "skipped");
    if (!desk.doc) await showNext();
  });

/** After a reload, goes on with the document that was being edited. */
export const start = () => (tab.get("inHand") ? open(tab.get("inHand")) : move(showNext));

const untouched = (doc) =>
  doc === desk.doc &&
  !desk.busy &&
  !draftOf(doc.key) &&
  !$("#editor").matches(":focus-within, :active") &&
  !desk.editor.active &&
  !desk.viewer.text.selection();

/** Even a finished queue may fill again, as when another tab gives a document back. */
async function awaitDocument(status) {
  const maker = { doubtful: status.jobs.audit, unaccepted: status.learner }[queue()];
  failure = maker?.state === "failed" ? maker.message : "";
  setProgress($("#empty progress"), maker?.progress ?? maker?.done / maker?.total);
  drawEmptyQueue();
  const next = await request("POST", "next", { queue: queue(), client });
  if (!desk.doc && (next.document || next.waiting !== waiting)) move(showNext, { foreseen: false });
}

/** A proposal that is shown stays as it is, but for its evidence, which may follow it. */
async function awaitProposal(doc) {
  const { proposal } = await request("GET", `documents/${doc.key}/proposal`);
  if (!proposal || !untouched(doc)) return;
  if (doc.proposal) {
    if (lacksEvidence(proposal)) return;
    doc.proposal.evidence = proposal.evidence;
    desk.editor.showEvidence(desk.editor.chosen[0]);
  } else {
    doc.proposal = proposal;
    lateProposal = true;
    noticedAt = performance.now() + NOTICE_MS;
    drawEditor();
    drawState();
    desk.viewer.drawTags();
    announce(`${t("proposed")}: ${describe(proposal.value)}`);
  }
  if (!$("#document").scrollTop) desk.viewer.reveal(); // one who has begun to read keeps their place
}

const lacksEvidence = ({ evidence }) => evidence && !Object.keys(evidence).length;

/** Called at each poll: fetches what was not ready before. */
export async function catchUp(status) {
  const { doc } = desk;
  if (!doc && !desk.busy) await awaitDocument(status);
  else if (doc && (!doc.proposal || lacksEvidence(doc.proposal)) && untouched(doc)) await awaitProposal(doc);
}
