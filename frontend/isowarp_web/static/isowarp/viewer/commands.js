/** Everything a key or a toolbar button can do. The help overlay is made from this table, so it cannot go stale. */

import { turnPicture } from "./aligning.js";
import { showDose } from "./dose_panel.js";
import { inPlaneAxes } from "./scene.js";
import { addPoint, chooseTool, nudge, removePoint } from "./tools.js";
import { applyPreset, presetChoices } from "./windows.js";

/** @import { Scene } from "./scene.js" */
/** @import { Mode, ViewState } from "./state.js" */

/**
 * @typedef {object} Command
 * @property {string} id Buttons name it in `data-command`.
 * @property {string[]} keys As `KeyboardEvent.key` gives them, with letters in lower case, and named keys after "Shift+".
 * @property {string} label
 * @property {(key?: string) => void} run
 * @property {() => boolean} [isOn]
 */

/** @type {[Mode, string][]} */
const MODES = [
  ["fixed", "Fixed image"],
  ["moving", "Moving image"],
  ["blend", "Blend"],
  ["checkerboard", "Checkerboard"],
  ["split", "Split at the crosshair"],
  ["spyglass", "Spyglass"],
  ["difference", "Difference"],
  ["two-colour", "Two-colour"],
];
/** @type {Record<string, [number, number]>} To the right, and down. */
const NUDGES = {
  "Shift+ArrowLeft": [-1, 0],
  "Shift+ArrowRight": [1, 0],
  "Shift+ArrowUp": [0, -1],
  "Shift+ArrowDown": [0, 1],
};
const TURN_DEGREES = 0.5;

/**
 * @template T
 * @param {T[]} items
 * @param {T} current
 */
function after(items, current) {
  return items[(items.indexOf(current) + 1) % items.length];
}

/** @type {(id: string, keys: string[], label: string, run: Command["run"], isOn?: () => boolean) => Command} */
const command = (id, keys, label, run, isOn) => ({ id, keys, label, run, isOn });

/**
 * @param {ViewState} state
 * @param {Scene[]} scenes All that are on show.
 * @param {boolean} guiding Whether the page has a panel for landmarks and alignment.
 * @param {() => void} showHelp
 * @returns {Record<string, Command[]>} By the heading under which the help lists them.
 */
export function commandsFor(state, scenes, guiding, showHelp) {
  const mapNames = [...new Set(scenes.flatMap(({ manifest }) => manifest.heat_maps.map(({ name }) => name)))];
  const { doses } = state.scene.manifest;
  /** @type {(id: string, key: string, label: string, to: () => Partial<ViewState>, isOn?: () => boolean) => Command} */
  const change = (id, key, label, changes, isOn) => command(id, [key], label, () => state.update(changes()), isOn);
  /** @type {(id: string, key: string, label: string, name: "showBefore" | "showGrid" | "showVectors" | "maximised") => Command} */
  const toggle = (id, key, label, name) =>
    change(
      id,
      key,
      label,
      () => ({ [name]: !state[name] }),
      () => state[name],
    );
  /** @type {(key: string, label: string, slices: number) => Command} */
  const step = (key, label, slices) => command(key, [key], label, () => state.step(state.activeAxis, slices));
  /** @type {(tool: string, key: string, label: string) => Command} */
  const tool = (name, key, label) =>
    command(
      `tool-${name}`,
      [key],
      label,
      () => chooseTool(state, name),
      () => state.tool === name,
    );

  const nextPreset = () => {
    const { names, current } = presetChoices(state);
    applyPreset(state, after(names, current ?? ""));
  };
  const nextPlace = () => {
    const places = state.heatMap?.places ?? [];
    const here = places.findIndex((place) => `${place}` === `${state.cursor}`);
    if (places.length) state.jumpTo(places[(here + 1) % places.length]);
  };
  /** @type {Command["run"]} */
  const turn = (key) => {
    if (state.tool !== "align") return;
    turnPicture(state, inPlaneAxes(state.activeAxis), key === "[" ? -TURN_DEGREES : TURN_DEGREES);
  };

  const compare = [
    ...MODES.map(([mode, label], i) =>
      change(
        `mode-${mode}`,
        `${i + 1}`,
        label,
        () => ({ mode }),
        () => state.mode === mode,
      ),
    ),
    change("flicker", "t", "Switch between fixed and moving", () => ({
      mode: state.mode === "fixed" ? "moving" : "fixed",
    })),
    toggle("before", "b", "Before or after registration", "showBefore"),
  ];
  const maps = [
    change("heat-map", "h", "Next heat map, or none", () => ({ mapName: after([...mapNames, ""], state.mapName) })),
    command("place", ["n"], "Next of the map's worst places", nextPlace),
  ];
  const deformation = [
    toggle("grid", "g", "Deformation grid", "showGrid"),
    toggle("vectors", "a", "Deformation vectors", "showVectors"),
  ];
  const overlays = [
    ...(mapNames.length ? maps : []),
    ...(scenes.some(({ manifest }) => manifest.field) ? deformation : []),
    change("contours", "s", "Show or hide the structures", () => ({ showContours: !state.showContours })),
    command("dose", ["d"], "Next dose, or none", () => showDose(state, after([...doses, undefined], state.dose))),
    change("crosshair", "x", "Show or hide the crosshair", () => ({ showCrosshair: !state.showCrosshair })),
    command("preset", ["l"], "Next window preset", nextPreset),
    command("help", ["?"], "Keyboard and mouse help", showHelp),
  ];
  const move = [
    step("ArrowUp", "Previous slice", -1),
    step("ArrowDown", "Next slice", 1),
    step("PageUp", "Back ten slices", -10),
    step("PageDown", "On ten slices", 10),
    command("nudge", Object.keys(NUDGES), "Move within the plane", (key = "") => nudge(state, ...NUDGES[key])),
    change("plane", "v", "Next plane", () => ({ activeAxis: (state.activeAxis + 1) % 3 })),
    command("zoom-in", ["+", "="], "Zoom in", () => state.zoomBy(1.25)),
    command("zoom-out", ["-"], "Zoom out", () => state.zoomBy(0.8)),
    toggle("maximise", "f", "Maximise the plane", "maximised"),
    command("reset", ["r"], "Reset the view", () => state.reset()),
  ];
  const guides = [
    tool("landmarks", "m", "Place landmark pairs"),
    tool("align", "o", "Align the moving image by hand"),
    command("turn", ["]", "["], "Turn it clockwise; [ turns it back", turn),
  ];
  const tools = [
    tool("crosshair", "c", "Drag moves the crosshair"),
    tool("window", "w", "Drag sets window and level"),
    tool("pan", "p", "Drag pans"),
    tool("zoom", "z", "Drag zooms"),
    tool("ruler", "u", "Ruler"),
    ...(guiding ? guides : []),
    command("point", ["i"], "Put a point at the crosshair", () => addPoint(state, state.activeAxis, [...state.cursor])),
    command("remove", ["Delete", "Backspace"], `Remove the last ruler${guiding ? " or pair" : ""}`, () =>
      removePoint(state),
    ),
  ];
  return { Compare: state.scene.moving ? compare : [], Move: move, Tools: tools, Show: overlays };
}
