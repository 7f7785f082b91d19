/** The review page of an X-ray alignment: its toolbar, pointer and keys. */

import { element, find, setText } from "../dom.js";
import { Nudge } from "./nudge.js";
import { Plate } from "./plate.js";
import { add } from "./space.js";

/** @type {Record<string, number[] | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STATUS = {
  before: "Before: the CT where it started.",
  after: "After: the CT where it was found.",
  nudged: "Nudged, and not the result. The dots are exact; the layers only follow flat.",
};

const root = find(document, "#fusion", HTMLElement);
/** @type {Record<string, string>} */
const chosen = { moment: "after", mode: "xray", tool: "pan" };
const input = (/** @type {string} */ name) => find(root, `[name=${name}]`, HTMLInputElement);

async function start() {
  const answer = await fetch(root.dataset.manifest ?? "");
  /** @type {import("./plate.js").Manifest} */
  const manifest = await answer.json();
  const plates = [...root.querySelectorAll("canvas")].map((canvas, index) => new Plate(canvas, manifest, index));
  await Promise.all(plates.map((plate) => plate.load(answer.url)));
  const form = document.querySelector("#nudge");
  const nudge = form instanceof HTMLFormElement ? new Nudge(form, manifest.pivot_mm) : null;

  function draw() {
    const moment = chosen.moment === "before" ? "before" : "after";
    for (const [name, value] of Object.entries(chosen)) {
      for (const button of root.querySelectorAll(`[data-${name}]`)) {
        button.ariaPressed = String(button.getAttribute(`data-${name}`) === value);
      }
    }
    if (nudge) nudge.fromStart = moment === "before";
    const look = {
      mode: chosen.mode,
      amount: input("amount").valueAsNumber,
      contrast: input("contrast").valueAsNumber,
      edges: input("edges").checked,
      outlines: input("outlines").checked,
      nudge: nudge?.matrix ?? null,
    };
    for (const plate of plates) plate.draw({ ...look, moment });
    setText(root, "status", STATUS[look.nudge ? "nudged" : moment]);
  }

  root.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    Object.assign(chosen, target.dataset);
    if ("fit" in target.dataset) for (const plate of plates) Object.assign(plate, { zoom: 1, pan: [0, 0] });
    draw();
  });
  root.addEventListener("keydown", (event) => {
    if (event.key.toLowerCase() !== "b" || event.ctrlKey || event.metaKey) return;
    chosen.moment = chosen.moment === "before" ? "after" : "before";
    draw();
  });
  root.addEventListener("input", draw);
  form?.addEventListener("input", draw);
  form?.addEventListener("reset", () => setTimeout(draw));
  for (const plate of plates) follow(plate, nudge, draw);
  for (const { name, colour } of manifest.structures) {
    const entry = element("span", name);
    entry.style.color = colour;
    find(root, ".key", HTMLElement).append(entry);
  }
  new ResizeObserver(draw).observe(root);
}

/** @param {Plate} plate @param {Nudge | null} nudge @param {() => void} draw */
function follow(plate, nudge, draw) {
  const { canvas, view } = plate;
  /** @type {{from: number[], six: number[]} | null} */
  let drag = null;
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    drag = { from: plate.placeOf(event), six: nudge?.six ?? [] };
  });
  canvas.addEventListener("lostpointercapture", () => (drag = null));
  canvas.addEventListener("pointermove", (event) => {
    if (!drag) return;
    const to = plate.placeOf(event);
    if (chosen.tool === "shift") nudge?.shift(drag.six, view.camera, add(to, drag.from, -1));
    else if (chosen.tool === "turn") nudge?.turn(drag.six, view.camera, drag.from, to);
    else plate.pan = add(plate.pan, add(to, drag.from, -1));
    draw();
  });
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const under = plate.placeOf(event);
    plate.zoom = Math.min(Math.max(plate.zoom * Math.exp(-event.deltaY / 500), 0.5), 12);
    plate.pan = add(plate.pan, add(plate.placeOf(event), under, -1));
    draw();
  });
  canvas.addEventListener("keydown", (event) => {
    const step = ARROWS[event.key];
    if (!step || !nudge) return;
    event.preventDefault();
    nudge.shift(nudge.six, view.camera, add([0, 0], step, event.shiftKey ? 10 : 1));
    draw();
  });
}

start().catch(() => setText(root, "status", "The images could not be loaded. Reload the page."));
