/** Distances between two points, which may lie on different slices. */

import { distance } from "./matrices.js";

/** @import { Scene } from "./scene.js" */
/** @import { ViewState } from "./state.js" */

/** @typedef {{from: number[], to: number[]}} Ruler In fractional voxels. It awaits its end while both are one array. */

/**
 * @param {Scene} scene
 * @param {Ruler} ruler
 */
export function lengthMm(scene, { from, to }) {
  return distance(scene.toPatient(from), scene.toPatient(to));
}

/**
 * Start a ruler, or end the one that has been started.
 * @param {ViewState} state
 * @param {number[]} point
 */
export function addRulerPoint(state, point) {
  const last = state.rulers.at(-1);
  if (last && last.from === last.to) moveRulerEnd(state, point);
  else state.update({ rulers: [...state.rulers, { from: point, to: point }] });
}

/**
 * @param {ViewState} state
 * @param {number[]} to
 */
export function moveRulerEnd(state, to) {
  const last = state.rulers.at(-1);
  if (last) state.update({ rulers: state.rulers.with(-1, { from: last.from, to }) });
}
