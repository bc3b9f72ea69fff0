// What the browser remembers: a tab's work in hand, which outlives a reload, and the reviewer's preferences.

import { token } from "./api.js";

/** A browser may refuse storage, or run out of it. The page then works from memory. */
function store(area, prefix) {
  const memory = new Map();
  return {
    get(name, otherwise = null) {
      try {
        if (!memory.has(name)) memory.set(name, JSON.parse(window[area].getItem(prefix + name)));
      } catch {}
      return memory.get(name) ?? otherwise;
    },
    set(name, value) {
      memory.set(name, value);
      try {
        window[area].setItem(prefix + name, JSON.stringify(value));
      } catch {}
    },
  };
}

export const tab = store("sessionStorage", `review.${token.slice(0, 8)}.`); // another review may use this port later
export const preferences = store("localStorage", "review.");

// The tab's id is in storage only between two loads, since a duplicated tab gets a copy of the storage.
export const client = tab.get("client") ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
addEventListener("pageshow", () => tab.set("client", null));
addEventListener("pagehide", () => tab.set("client", client));
