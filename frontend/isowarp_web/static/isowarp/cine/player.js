/** The cine player's controls. It plays at the speed at which the frames were taken. */

import { find, setText } from "../dom.js";
import { Reel } from "./reel.js";
import { paint } from "./screen.js";

/** @type {Record<string, string>} */
const WARNINGS = {
  unexplained: "Not explained: its motion is only an estimate.",
  missing: "Not given: its motion is filled in.",
  shifted: "The patient shifted.",
  surprising: "The rhythm broke.",
};

const root = find(document, "#player", HTMLElement);
/** @type {import("./reel.js").Cine} */
const cine = JSON.parse(find(root, "#cine", HTMLScriptElement).text);
const reel = new Reel(root.dataset.url ?? "", cine);
const canvas = find(root, "canvas", HTMLCanvasElement);
const slider = find(root, "[name=frame]", HTMLInputElement);
const slice = find(root, "[name=plane]", HTMLInputElement);
const view = find(root, "[name=view]", HTMLSelectElement);
const play = find(root, "[name=play]", HTMLButtonElement);
const nextFlag = find(root, "[name=flagged]", HTMLButtonElement);
const flagged = cine.statuses.flatMap((status, frame) => (status === "tracked" ? [] : [frame]));

let latest = 0;
/** @type {symbol | undefined} */
let playing;

async function show() {
  const turn = ++latest;
  const frame = slider.valueAsNumber;
  const plane = Math.min(Math.max(Math.round(slice.valueAsNumber) || 1, 1), cine.planes) - 1;
  try {
    const moment = await reel.at(plane, frame);
    const still = view.value === "still" ? (await reel.at(plane, cine.reference_frame)).actual : moment.actual;
    if (turn !== latest) return;
    const green = view.value === "estimate" || view.value === "forecast" ? moment[view.value] : still;
    paint(canvas, cine, moment.actual, green, root.querySelector("[name=contours]:checked") ? moment.outlines : []);
    const early = view.value === "forecast" && !cine.forecast[frame] ? "Start-up: an earlier frame stands in." : "";
    setText(root, "time", `Frame ${frame} · ${cine.times_s[frame].toFixed(2)} s`);
    setText(root, "status", WARNINGS[cine.statuses[frame]] ?? early);
  } catch {
    stop();
    setText(root, "status", "The frames could not be loaded. Reload the page to try again.");
  }
}

function stop() {
  playing = undefined;
  play.textContent = "Play";
}

async function start() {
  const run = (playing = Symbol());
  play.textContent = "Pause";
  while (playing === run) {
    const frame = (slider.valueAsNumber + 1) % cine.times_s.length;
    const later = Math.max(frame, 1);
    const waitMs = Math.min(1000 * (cine.times_s[later] - cine.times_s[later - 1]), 1000);
    slider.valueAsNumber = frame;
    await Promise.all([show(), new Promise((resolve) => setTimeout(resolve, waitMs))]);
  }
}

play.addEventListener("click", () => (playing ? stop() : start()));
nextFlag.hidden = !flagged.length;
nextFlag.addEventListener("click", () => {
  stop();
  slider.valueAsNumber = flagged.find((frame) => frame > slider.valueAsNumber) ?? flagged[0];
  show();
});
root.addEventListener("input", show);
new ResizeObserver(show).observe(canvas);
