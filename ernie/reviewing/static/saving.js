// Storing decisions and skips, taking them back, and settling a conflict with another tab or reviewer.

import { $ } from "./dom.js";
import { t, when } from "./language.js";
import { insist } from "./notices.js";
import { describe } from "./session.js";
import { client, preferences, tab } from "./storage.js";

const MOST_STEPS = 200;

// A step is {key, skipped: true}, or {key, before, after, revision} with the answers before and after it.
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
async function write(key, value, seen) {
  for (;;) {
    const before = seen?.value ?? null;
    const body = { value, revision: seen?.revision ?? null, reviewer: preferences.get("reviewer", ""), client };
    try {
      const { decision, is_own } = await insist("PUT", `documents/${key}/decision`, body);
      // Where another reviewer has given the same answer, the server keeps theirs, and so must an undo.
      return { kept: "mine", before: is_own ? before : value, decision };
    } catch (error) {
      if (error.code !== "conflict") throw error;
      seen = error.decision;
      const kept = await askWhich(seen, value);
      if (kept !== "mine") return { kept };
    }
  }
}

export async function decide(key, value, seen) {
  const { kept, before, decision } = await write(key, value, seen);
  if (kept === "mine") remember({ key, before, after: decision.value, revision: decision.revision });
  return { kept, decision };
}

export async function skip(key) {
  await insist("PUT", `documents/${key}/skipped`, { skipped: true });
  remember({ key, skipped: true });
}

async function takeBack({ key, skipped, before, after, revision }, earlier) {
  if (skipped) {
    await insist("PUT", `documents/${key}/skipped`, { skipped: false });
    return "mine";
  }
  const { kept, decision } = await write(key, before, { value: after, revision });
  // The answer of this document's previous step is back, under a new revision.
  const previous = earlier.findLast((step) => step.key === key && !step.skipped);
  if (decision && JSON.stringify(previous?.after) === JSON.stringify(before)) previous.revision = decision.revision;
  return kept;
}

/** Takes back the last step. Gives it, with `kept` as askWhich's. */
export async function undo() {
  const [earlier, step] = [steps().slice(0, -1), steps().at(-1)];
  const kept = await takeBack(step, earlier).catch((error) => {
    if (error.code === "missing") tab.set("steps", earlier); // or it would bar the way to the earlier ones
    throw error;
  });
  if (kept) tab.set("steps", earlier);
  return { ...step, kept };
}
