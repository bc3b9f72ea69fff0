// The page's language, and numbers and times in it.

import { preferences } from "./storage.js";
import en from "./strings-en.js";
import zh from "./strings-zh.js";

const browserLanguage = navigator.languages.map((name) => name.slice(0, 2)).find((name) => ["en", "zh"].includes(name));
const isChinese = () => preferences.get("language", browserLanguage) === "zh";
const locale = () => (isChinese() ? "zh-CN" : "en");

/** The string of that name, in the page's language. Some are functions of `values`. */
export function t(name, ...values) {
  const entry = (isChinese() ? zh : en)[name];
  return typeof entry === "function" ? entry(...values) : entry;
}

export const percent = (share) => `${Math.round(100 * share)}%`;
export const count = (number) => number.toLocaleString(locale());
/** A time that somebody has retyped in the decisions' file is shown as it is. */
export const when = (time) =>
  Date.parse(time) ? new Date(time).toLocaleString(locale(), { dateStyle: "medium", timeStyle: "short" }) : time;

export function translatePage() {
  document.documentElement.lang = locale();
  for (const node of document.querySelectorAll("[data-text]")) node.textContent = t(node.dataset.text);
  for (const node of document.querySelectorAll("[data-label]")) {
    node.ariaLabel = t(node.dataset.label);
    if (node.matches("button")) node.title = node.ariaLabel;
    if (node.matches("input")) node.placeholder = node.ariaLabel;
  }
  document.querySelector("#language").lang = isChinese() ? "en" : "zh-CN";
}

export function switchLanguage() {
  preferences.set("language", isChinese() ? "en" : "zh");
  translatePage();
}
