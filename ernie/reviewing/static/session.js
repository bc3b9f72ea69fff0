// The review's task and names, and the answers that go with them.

import { t } from "./language.js";
import { insist } from "./notices.js";

export const session = {};

export async function loadSession() {
  Object.assign(session, await insist("GET", "session"));
}

/** An answer in words. It is a label, a list of labels, or {field: [values]}. */
export function describe(value) {
  if (value === null) return t("noDecision");
  if (typeof value === "string") return value === session.no_class ? t("none") : value;
  if (Array.isArray(value)) return value.join(", ") || t("none");
  const filled = Object.entries(value).filter(([, values]) => values.length);
  return filled.map(([field, values]) => `${field}: ${values.join("; ")}`).join(" · ") || t("none");
}
