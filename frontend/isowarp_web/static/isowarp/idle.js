/** Tells the server that a person is at work, warns before the idle time-out, and then clears the page. */

import { find } from "./dom.js";

const REPORT_EVERY_MS = 61_000;
const WARN_S = 120;
const RETRY_S = 30;

const warning = find(document, "#idle", HTMLElement);
let reportedAt = Date.now();
/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;

/** @param {number} seconds */
function checkIn(seconds) {
  clearTimeout(timer);
  timer = setTimeout(() => ask({ "X-Background": "1" }), 1000 * seconds);
}

/**
 * The server decides, because another tab may have been in use.
 * @param {Record<string, string>} headers
 */
async function ask(headers) {
  const response = await fetch(warning.dataset.url ?? "", { headers, redirect: "manual" }).catch(() => undefined);
  if (response?.type === "opaqueredirect") {
    const next = new URLSearchParams({ next: location.pathname + location.search });
    location.replace(`${warning.dataset.signInUrl}?${next}`);
  } else if (response?.ok) {
    const { left_s } = await response.json();
    warning.hidden = left_s > WARN_S;
    checkIn(1 + (warning.hidden ? left_s - WARN_S : Math.min(left_s, RETRY_S)));
  } else {
    checkIn(RETRY_S);
  }
}

for (const type of ["pointerdown", "keydown", "wheel"]) {
  const options = { capture: true, passive: true };
  document.addEventListener(type, report, options);
}

function report() {
  if (Date.now() - reportedAt < REPORT_EVERY_MS) return;
  reportedAt = Date.now();
  ask({});
}

checkIn(WARN_S);
