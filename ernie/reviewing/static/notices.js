// Telling the reviewer what happened: briefly in a toast, or in a banner for as long as a trouble lasts.

import { ApiError, request } from "./api.js";
import { $, setText } from "./dom.js";
import { t } from "./language.js";

const PASSING_TROUBLES = ["offline", "disk", "token"];
const RETRY_MS = 1000;
const troubles = { action: null, poll: null }; // kept apart, since a poll that succeeds must not hide a full disk
let toastTimer;

export function toast(text, milliseconds = 2500) {
  $("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), milliseconds);
}

/** For screen readers only. */
export const announce = (text) => ($("#announcement").textContent = text);

export const explain = (error) =>
  PASSING_TROUBLES.includes(error.code) ? t(`trouble_${error.code}`) : t("failed", error.message);

export function report(error) {
  toast(explain(error), 8000);
  if (!(error instanceof ApiError)) throw error;
}

export function setTrouble(source, error) {
  troubles[source] = error;
  const shown = troubles.action ?? troubles.poll;
  setText($("#trouble"), shown ? explain(shown) : "");
}

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Repeats a request until the server is back, or has room. The server takes any of them twice without harm. */
export async function insist(method, path, body) {
  try {
    for (;;) {
      try {
        return await request(method, path, body);
      } catch (error) {
        if (!PASSING_TROUBLES.includes(error.code)) throw error;
        setTrouble("action", error);
        await pause(RETRY_MS);
      }
    }
  } finally {
    setTrouble("action", null);
  }
}
