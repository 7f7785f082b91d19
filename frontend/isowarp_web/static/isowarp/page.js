/** Keeps lists that refresh themselves from losing a click or the focus, or from going stale, and helps with forms. */

import { find } from "./dom.js";

/** @typedef {{xhr: XMLHttpRequest, requestConfig: {verb: string, headers: Record<string, string>}}} Exchange */

const offline = find(document, "#offline", HTMLElement);
let pressing = false;
/** @type {string | null | undefined} */
let focusedLink;

for (const type of ["pointerdown", "pointerup", "pointercancel", "contextmenu"]) {
  document.addEventListener(type, () => (pressing = type === "pointerdown"));
}

document.addEventListener("htmx:beforeSwap", (event) => {
  const { xhr, requestConfig } = /** @type {CustomEvent<Exchange>} */ (event).detail;
  offline.hidden = xhr.status < 400;
  focusedLink = document.activeElement?.getAttribute("href");
  if (new URL(xhr.responseURL).pathname === offline.dataset.signInUrl) {
    event.preventDefault();
    location.reload();
  }
  // A button that is replaced between press and release gets no click. The next refresh makes up for this one.
  const isRefresh = requestConfig.verb === "get" || "X-Background" in requestConfig.headers;
  if (pressing && isRefresh) event.preventDefault();
});

// htmx itself gives the focus back only to elements with an ID.
document.addEventListener("htmx:afterSwap", () => {
  if (!focusedLink || document.activeElement !== document.body) return;
  [...document.links].find((link) => link.getAttribute("href") === focusedLink)?.focus({ preventScroll: true });
});

// Only the ticked rows of a long table are sent, since the server takes at most a thousand fields.
for (const type of ["change", "htmx:load"]) {
  document.addEventListener(type, () => {
    for (const row of document.querySelectorAll("tr.optional")) {
      const [tick, ...rest] = row.querySelectorAll("input");
      for (const input of rest) input.disabled = !tick.checked;
    }
  });
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement) || !target.dataset.tick) return;
  for (const box of target.closest("section")?.querySelectorAll("input") ?? []) {
    if (box.type === "checkbox") box.checked = target.dataset.tick === "all";
  }
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// A link with `data-key` is followed on that key, unless the key is being typed or would choose from a menu.
document.addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey, repeat }) => {
  if (ctrlKey || metaKey || altKey || repeat || !key || document.querySelector("dialog[open]")) return;
  if (target instanceof Element && target.matches("textarea, select, input:not([type=checkbox], [type=radio], [type=range])")) return;
  const link = [...document.links].find(({ dataset }) => dataset.key === key.toLowerCase());
  if (link?.hash) return link.click();
  const unsent = [...document.querySelectorAll("textarea")].some(({ value }) => value.trim());
  if (link && (!unsent || confirm("Leave without saving what you have written?"))) link.click();
});

document.addEventListener("htmx:sendError", () => (offline.hidden = false));
