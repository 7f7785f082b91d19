/** The position and stored values of the voxel under the mouse, or else under the crosshair. */

import { element, find, setText } from "../dom.js";
import { fixedToMoving, movingToShown } from "./field.js";
import { decimal, significant, withUnit } from "./format.js";
import { apply, distance } from "./matrices.js";
import { lengthMm } from "./rulers.js";
import { FIELD } from "./scene.js";

/** @import { Mode, ViewState } from "./state.js" */

/** @type {Record<Mode, string>} */
const CAPTIONS = {
  fixed: "Fixed",
  moving: "Moving",
  blend: "Fixed and moving, blended",
  checkerboard: "Fixed and moving, in turns",
  split: "Fixed on the left, moving on the right",
  spyglass: "Moving inside the circle",
  difference: "Moving − fixed; mid-grey is equal",
  "two-colour": "Fixed green, moving magenta",
};

/** @param {ViewState} state */
function voxelUnderPointer({ pointer, cursor, scene }) {
  const voxel = pointer?.at.map(Math.round).with(pointer.axis, cursor[pointer.axis]);
  return voxel?.every((index, axis) => index >= 0 && index < scene.shape[axis]) ? voxel : undefined;
}

/**
 * The length of the voxel's vector, through the plane as well as within it.
 * @param {ViewState} state
 * @param {number[]} voxel
 */
function vectorLength(state, voxel) {
  const { scene } = state;
  for (const axis of [0, 1, 2]) {
    const vectors = scene.slice(FIELD, axis, voxel[axis]);
    if (!vectors) continue;
    const tip = apply(movingToShown(state), fixedToMoving(scene, axis, vectors)(voxel));
    const length = distance(scene.toPatient(voxel), scene.toPatient(tip));
    return Number.isNaN(length) ? "undefined" : `${decimal(length, 1)} mm`;
  }
  return "…";
}

/**
 * What is not plain from the picture itself.
 * @param {ViewState} state
 */
function captions(state) {
  const { scene, dose, tool } = state;
  const deformation = `${state.showGrid ? "Grid" : "Vectors"} every ${state.gridMm} mm`;
  return [
    scene.moving && CAPTIONS[state.mode],
    dose && `${dose.quantity}: ${dose.label}`,
    state.mapName && !state.heatMap && "This result has no such map",
    state.showsDeformation && `${deformation}, ${state.withRigid ? "with" : "without"} the rigid part`,
    (state.showGrid || state.showVectors) && !scene.manifest.field && "This result has no deformation to show",
    !state.showContours && state.contours.length > 0 && "Structures hidden (S)",
    tool === "landmarks" &&
      `Pair ${state.pairs.length + 1}: mark ${state.firstPoint ? "the same point on the moving" : "a point on the fixed"} image`,
  ].filter((caption) => caption);
}

/**
 * @param {HTMLElement} root
 * @param {ViewState} state
 */
export function showReadout(root, state) {
  const { scene, shownHeatMap: heatMap } = state;
  const pointed = voxelUnderPointer(state);
  const voxel = pointed ?? state.cursor;
  /** @type {(channel: string, unit: string, unknown: string) => string} */
  const read = (channel, unit, unknown) => {
    const value = scene.valueAt(channel, voxel);
    if (value === undefined) return "…";
    if (!Number.isFinite(value)) return Number.isNaN(value) ? unknown : "unverified";
    return channel === heatMap?.name ? `${significant(value, 3)} ${unit}`.trim() : withUnit(value, unit);
  };
  const position = scene.toPatient(voxel).map((part) => decimal(part, 1));
  const entries = [
    ["position", `${pointed ? "Pointer" : "Crosshair"}, LPS`, `${position.join(", ")} mm`],
    ["fixed", scene.moving ? "Fixed" : "Value", read("fixed", scene.fixed.unit, "not scanned")],
  ];
  if (scene.moving) entries.push(["moving", "Moving", read(state.movingChannel, scene.moving.unit, "not scanned")]);
  if (heatMap) entries.push(["heat", "Map", read(heatMap.name, heatMap.unit, "not measured")]);
  if (state.dose) entries.push(["dose", state.dose.quantity, read(state.dose.name, state.dose.unit, "unknown")]);
  if (state.showsDeformation) entries.push(["vector", "Vector", vectorLength(state, voxel)]);
  const ruler = state.rulers.at(-1);
  if (ruler) entries.push(["ruler", "Ruler", `${decimal(lengthMm(scene, ruler), 1)} mm`]);
  find(root, ".readout", HTMLElement).replaceChildren(
    ...entries.map(([name, label, text]) => {
      const value = element("dd", text);
      value.dataset.readout = name;
      return element("div", element("dt", label), value);
    }),
  );
  setText(root, "captions", captions(state).join("\n"));
  const stage = state.showBefore ? "Before registration" : state.alignment ? "Aligned by hand: not the result" : "";
  for (const pane of root.querySelectorAll(".pane")) setText(pane, "stage", stage);
}
