/** The registration's transform at any point of a slice, from the lattice of displacements that the server sends. */

import { compose, IDENTITY, invert } from "./matrices.js";
import { FIELD, inPlaneAxes } from "./scene.js";

/** @import { Scene } from "./scene.js" */
/** @import { ViewState } from "./state.js" */

/**
 * @param {Scene} scene
 * @param {number} axis
 * @param {Float32Array} vectors The field's slice across that axis.
 * @returns {(point: number[]) => number[]} From fractional voxels on the slice to LPS mm in the moving image, which is
 *   NaN where the transform is undefined. A fourth number is 1 inside the body and 0 outside it.
 */
export function fixedToMoving(scene, axis, vectors) {
  const { down, right } = inPlaneAxes(axis);
  const columns = scene.fieldNodes[right];
  const steps = scene.manifest.field?.steps ?? [];
  /** @type {(along: number, at: number) => [number, number, number]} The nodes on either side, and the upper's weight. */
  const between = (along, at) => {
    const [step, last] = [steps[along], scene.fieldNodes[along] - 1];
    const lower = Math.max(0, Math.min(Math.floor(at / step), last - 1));
    const width = Math.min(step, scene.shape[along] - 1 - lower * step);
    return [lower, Math.min(lower + 1, last), width ? (at - lower * step) / width : 0];
  };
  return (point) => {
    const [top, bottom, s] = between(down, point[down]);
    const [left, next, t] = between(right, point[right]);
    const patient = scene.toPatient(point);
    const moved = [patient[0], patient[1], patient[2], 0];
    const [above, below] = [4 * top * columns, 4 * bottom * columns];
    for (let c = 0; c < 4; c++) {
      const upper = (1 - t) * vectors[above + 4 * left + c] + t * vectors[above + 4 * next + c];
      const lower = (1 - t) * vectors[below + 4 * left + c] + t * vectors[below + 4 * next + c];
      moved[c] += (1 - s) * upper + s * lower;
    }
    return moved;
  };
}

/**
 * The same for one point, whose slice is fetched if need be.
 * @param {Scene} scene
 * @param {number} axis One along which the point lies on a slice.
 * @param {number[]} point
 */
export async function mapPoint(scene, axis, point) {
  await scene.load([FIELD], axis, point[axis]);
  return fixedToMoving(scene, axis, scene.slice(FIELD, axis, point[axis]) ?? new Float32Array())(point).slice(0, 3);
}

/**
 * From moving LPS to the fixed voxels at which the grid and the vectors show it: with or without the rigid part.
 * @param {ViewState} state
 */
export function movingToShown({ scene, withRigid }) {
  const rigid = withRigid ? undefined : scene.manifest.field?.rigid_fixed_to_moving;
  return compose(scene.patientToIndex, invert(rigid ?? IDENTITY));
}
