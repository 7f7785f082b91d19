/** What the mouse does on a pane, and the keys that stand in for it. */

import { shiftPicture, turnPicture, UNADJUSTED } from "./aligning.js";
import { addLandmarkPoint, removeLandmarkPoint } from "./landmarks.js";
import { addRulerPoint, moveRulerEnd } from "./rulers.js";
import { inPlaneAxes } from "./scene.js";
import { clamp } from "./state.js";

/** @import { Pane } from "./pane.js" */
/** @import { ViewState } from "./state.js" */
/** @import { View } from "./view.js" */

/**
 * @typedef {{x: number, y: number}} Position In CSS pixels from the pane's top left.
 * @typedef {(view: View, start: Position) => (now: Position) => void} Tool Called when a drag starts, it returns
 *   what to do as the drag goes on.
 */

const PIXELS_TO_DOUBLE = 160;
const WHEEL_PIXELS_PER_SLICE = 40;
const CLICK_PIXELS = 4;
const NUDGE_MM = 0.5;

/** @type {Record<string, Tool>} */
const TOOLS = {
  crosshair: (view) => (now) => {
    const { state, axis } = view;
    state.moveCursor(view.toVoxels(now.x, now.y).with(axis, state.cursor[axis]));
  },
  window: ({ state }, start) => {
    const before = state.windows;
    return (now) =>
      state.changeWindow((_, side) => ({
        width: before[side].width * 2 ** ((now.x - start.x) / PIXELS_TO_DOUBLE),
        level: before[side].level + (before[side].width * (now.y - start.y)) / (2 * PIXELS_TO_DOUBLE),
      }));
  },
  pan: (view, start) => {
    const { state } = view;
    const before = state.centre;
    return (now) => {
      const centre = [...before];
      centre[view.right] -= (now.x - start.x) / view.voxelWidth;
      centre[view.down] -= (now.y - start.y) / view.voxelHeight;
      state.update({ centre: centre.map((part, axis) => clamp(part, -0.5, state.scene.shape[axis] - 0.5)) });
    };
  },
  zoom: (view, start) => {
    const { state } = view;
    const [before, anchor] = [state.zoom, view.toVoxels(start.x, start.y)];
    return (now) => state.zoomBy((before / state.zoom) * 2 ** ((start.y - now.y) / PIXELS_TO_DOUBLE), anchor);
  },
  ruler: (view, start) => {
    addRulerPoint(view.state, view.toVoxels(start.x, start.y));
    let dragged = false;
    return (now) => {
      dragged ||= Math.hypot(now.x - start.x, now.y - start.y) > CLICK_PIXELS;
      if (dragged) moveRulerEnd(view.state, view.toVoxels(now.x, now.y));
    };
  },
  landmarks: (view, start) => {
    addPoint(view.state, view.axis, view.toVoxels(start.x, start.y));
    return () => {};
  },
  align: (view, start) => {
    const before = view.state.adjustment;
    return (now) => shiftPicture(view.state, view.toVoxels(start.x, start.y), view.toVoxels(now.x, now.y), before);
  },
  turn: (view, start) => {
    const { state } = view;
    const [before, pivot] = [state.adjustment, view.toScreen(state.scene.manifest.start)];
    /** @param {Position} position */
    const degrees = ({ x, y }) => (Math.atan2(y - pivot.y, x - pivot.x) * 180) / Math.PI;
    return (now) => turnPicture(state, view, ((degrees(now) - degrees(start) + 540) % 360) - 180, before);
  },
};

/**
 * @param {ViewState} state
 * @param {string} tool
 */
export function chooseTool(state, tool) {
  // A preview that was never adjusted goes with its tool.
  const adjustment = state.adjustment === UNADJUSTED ? undefined : state.adjustment;
  state.update({ tool, adjustment, firstPoint: undefined });
  if (tool === "landmarks") state.update({ mode: "fixed", mapName: "" });
  if (tool === "align") state.update({ adjustment: adjustment ?? UNADJUSTED, showBefore: false, mode: "two-colour" });
}

/**
 * A landmark's point if that is the tool, and otherwise a ruler's.
 * @param {ViewState} state
 * @param {number} axis
 * @param {number[]} at
 */
export function addPoint(state, axis, at) {
  if (state.tool === "landmarks") addLandmarkPoint(state, { axis, at });
  else addRulerPoint(state, at);
}

/** @param {ViewState} state */
export function removePoint(state) {
  if (state.tool === "landmarks") removeLandmarkPoint(state);
  else state.update({ rulers: state.rulers.slice(0, -1) });
}

/**
 * Move the crosshair by a voxel within the active plane or, while it is being aligned, the moving image a little.
 * @param {ViewState} state
 * @param {number} rightwards
 * @param {number} downwards
 */
export function nudge(state, rightwards, downwards) {
  const { down, right } = inPlaneAxes(state.activeAxis);
  const steps = [0, 0, 0].with(right, rightwards).with(down, downwards);
  if (state.tool === "align") {
    const voxels = steps.map((step, axis) => (step * NUDGE_MM) / state.scene.spacingMm[axis]);
    shiftPicture(state, [0, 0, 0], voxels);
  } else state.jumpTo(state.cursor.map((part, axis) => part + steps[axis]));
}

/**
 * @param {PointerEvent} event
 * @param {string} chosen
 */
function toolFor(event, chosen) {
  if (event.button === 2) return TOOLS.window;
  if (chosen === "align" && (event.ctrlKey || event.metaKey)) return TOOLS.turn;
  return event.button === 1 || event.shiftKey ? TOOLS.pan : TOOLS[chosen];
}

/** @param {Pane} pane */
export function attachTools(pane) {
  const { canvas, state, axis } = pane;
  /** @type {((now: Position) => void) | undefined} */
  let drag;
  let wheelPixels = 0;
  /** @param {MouseEvent} event */
  const position = (event) => ({ x: event.offsetX, y: event.offsetY });
  /** @param {MouseEvent} event */
  const under = (event) => pane.view().toVoxels(event.offsetX, event.offsetY);

  canvas.addEventListener("pointerdown", (event) => {
    // Keys go to the viewer again after a click on the image.
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
    event.preventDefault();
    canvas.setPointerCapture(event.pointerId);
    drag = toolFor(event, state.tool)(pane.view(), position(event));
    drag(position(event));
  });
  canvas.addEventListener("pointermove", (event) => {
    drag?.(position(event));
    state.update({ activeAxis: axis, pointer: { axis, at: under(event) } });
  });
  canvas.addEventListener("lostpointercapture", () => (drag = undefined));
  canvas.addEventListener("pointerleave", () => state.update({ pointer: undefined }));
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener("dblclick", () => {
    // With these tools, two clicks at one place are two points.
    if (!["ruler", "landmarks"].includes(state.tool)) state.update({ activeAxis: axis, maximised: !state.maximised });
  });
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      if (event.ctrlKey || event.metaKey) return state.zoomBy(2 ** (-clamp(event.deltaY, -30, 30) / 100), under(event));
      // A wheel's notch is one slice however large it is; a touchpad's small steps add up to one.
      wheelPixels += event.deltaY;
      if (Math.abs(wheelPixels) < WHEEL_PIXELS_PER_SLICE) return;
      state.step(axis, Math.sign(wheelPixels));
      wheelPixels = 0;
    },
    { passive: false },
  );
}
