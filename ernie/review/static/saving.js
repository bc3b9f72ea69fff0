// Storing decisions and skips, taking them back, and settling a conflict with another tab or reviewer.

import { $ } from "./dom.js";
import { t, when } from "./language.js";
import { insist } from "./notices.js";
import { describe } from "./session.js";
import { preferences, tab } from "./storage.js";

const MOST_STEPS = 200;

// A step is {number, skipped: true}, or {number, before, after, revision} with the answers before and after it.
const steps = () => tab.get("steps", []);
const remember = (step) => tab.set("steps", [...steps(), step].slice(-MOST_STEPS));

export const canUndo = () => steps().length > 0;

/** Resolves to "mine", "theirs", or "" if the reviewer closes the question. */
function askWhich(theirs, mine) {
  const dialog = $("#conflict");
  $("#their-name").textContent = theirs ? t("theirs", theirs.reviewer, when(theirs.time)) : t("removed");
  $("#their-value").textContent = describe(theirs?.value ?? null);
  $("#my-value").textContent = describe(mine);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

/** Writes `value` over the decision that the page has `seen`. Gives {kept, before, decision}; `kept` is as askWhich's. */
async function write(number, value, seen) {
  for (;;) {
    const before = seen?.value ?? null;
    const body = { value, revision: seen?.revision ?? null, reviewer: preferences.get("reviewer", "") };
    try {
      const { decision } = await insist("PUT", `documents/${number}/decision`, body);
      // Where another reviewer has given the same answer, the server keeps theirs, and so must an undo.
      return { kept: "mine", before: decision && decision.reviewer !== body.reviewer ? value : before, decision };
    } catch (error) {
      if (error.code !== "conflict") throw error;
      seen = error.decision;
      const kept = await askWhich(seen, value);
      if (kept !== "mine") return { kept };
    }
  }
}

export async function decide(number, value, seen) {
  const { kept, before, decision } = await write(number, value, seen);
  if (kept === "mine") remember({ number, before, after: decision.value, revision: decision.revision });
  return { kept, decision };
}

export async function skip(number) {
  await insist("PUT", `documents/${number}/skipped`, { skipped: true });
  remember({ number, skipped: true });
}

/** Takes back the last step. Gives it, with `kept` as askWhich's. */
export async function undo() {
  const earlier = steps().slice(0, -1);
  const step = steps().at(-1);
  let kept = "mine";
  if (step.skipped) await insist("PUT", `documents/${step.number}/skipped`, { skipped: false });
  else {
    const result = await write(step.number, step.before, { value: step.after, revision: step.revision });
    kept = result.kept;
    // The answer of this document's previous step is back, under a new revision.
    const previous = earlier.findLast((other) => other.number === step.number && !other.skipped);
    if (result.decision && JSON.stringify(previous?.after) === JSON.stringify(step.before)) {
      previous.revision = result.decision.revision;
    }
  }
  if (kept) tab.set("steps", earlier);
  return { ...step, kept };
}
