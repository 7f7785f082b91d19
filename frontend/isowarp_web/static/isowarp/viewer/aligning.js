/** Moving the moving image by hand, rigidly. The server cuts the preview from that image's own voxels. */

import { find } from "../dom.js";
import { compose, cross, difference, IDENTITY, invert, rigidMotion } from "./matrices.js";

/** @import { Matrix } from "./matrices.js" */
/** @import { Scene } from "./scene.js" */
/** @import { ViewState } from "./state.js" */

/**
 * @typedef {{start: string, shiftMm: number[], turnDegrees: number[]}} Adjustment What is done to the picture of the
 *   moving image, along and about the L, P and S axes, after it is put as the "result" or the "scanner" has it.
 * @typedef {{channel: string, fixedToMoving: Matrix}} Alignment
 */

/** @type {Adjustment} */
export const UNADJUSTED = { start: "result", shiftMm: [0, 0, 0], turnDegrees: [0, 0, 0] };

/**
 * @param {Scene} scene
 * @param {Adjustment} adjustment
 * @returns {Alignment}
 */
export function alignmentFor(scene, { start, shiftMm, turnDegrees }) {
  const base = start === "result" ? scene.manifest.field?.rigid_fixed_to_moving : undefined;
  const motion = rigidMotion(turnDegrees, scene.toPatient(scene.manifest.start), shiftMm);
  const fixedToMoving = compose(base ?? IDENTITY, invert(motion)).map((row) => row.map((x) => Number(x.toFixed(6))));
  return { channel: `aligned:${fixedToMoving.flat().join(";")}`, fixedToMoving };
}

/**
 * Shift the picture as far as from one point to another.
 * @param {ViewState} state
 * @param {number[]} from In fractional voxels.
 * @param {number[]} to
 */
export function shiftPicture(state, from, to, before = state.adjustment ?? UNADJUSTED) {
  const stepMm = difference(state.scene.toPatient(from), state.scene.toPatient(to));
  state.update({ adjustment: { ...before, shiftMm: added(before.shiftMm, stepMm) } });
}

/**
 * @param {ViewState} state
 * @param {{down: number, right: number}} plane
 * @param {number} clockwiseDegrees
 */
export function turnPicture(state, { down, right }, clockwiseDegrees, before = state.adjustment ?? UNADJUSTED) {
  const { manifest, spacingMm } = state.scene;
  const [x, y] = [right, down].map((axis) => manifest.index_to_patient.map((row) => row[axis] / spacingMm[axis]));
  const step = cross(x, y).map((part) => part * clockwiseDegrees);
  state.update({ adjustment: { ...before, turnDegrees: added(before.turnDegrees, step) } });
}

/**
 * In tenths, so that the numbers on show are the ones in use.
 * @param {number[]} values
 * @param {number[]} steps
 */
function added(values, steps) {
  return values.map((value, i) => (steps[i] ? Number((value + steps[i]).toFixed(1)) : value));
}

/**
 * @param {HTMLElement} panel
 * @param {ViewState} state
 * @returns {() => void} Brings the panel and the preview up to date with the state.
 */
export function attachAligning(panel, state) {
  const start = find(panel, "[name=start]", HTMLSelectElement);
  const discard = find(panel, "[name=discard]", HTMLButtonElement);
  /** @type {(changes: Partial<Adjustment>) => void} */
  const adjust = (changes) =>
    state.update({ adjustment: { ...(state.adjustment ?? UNADJUSTED), ...changes }, showBefore: false });
  start.addEventListener("change", () => adjust({ start: start.value }));
  discard.addEventListener("click", () => state.update({ adjustment: undefined, tool: "crosshair" }));
  const numbers = /** @type {const} */ (["shiftMm", "turnDegrees"]).flatMap((part) =>
    [0, 1, 2].map((i) => {
      const input = find(panel, `[name=${part}-${i}]`, HTMLInputElement);
      const values = () => (state.adjustment ?? UNADJUSTED)[part];
      input.addEventListener("input", () => {
        const usable = Math.abs(input.valueAsNumber) <= Number(input.max);
        if (usable) adjust({ [part]: values().with(i, input.valueAsNumber) });
      });
      const follow = () => input.matches(":focus") || (input.value = `${values()[i]}`);
      input.addEventListener("blur", follow);
      return follow;
    }),
  );

  /** @type {Adjustment | undefined} */
  let previewed;
  /** One preview at a time, so that a fast drag skips positions instead of queueing them. */
  async function catchUp() {
    panel.ariaBusy = "true";
    while (previewed !== state.adjustment) {
      const wanted = state.adjustment;
      const alignment = wanted && alignmentFor(state.scene, wanted);
      const axes = state.maximised ? [state.activeAxis] : [0, 1, 2];
      // A pane asks again for what did not arrive, and reports the failure.
      if (alignment)
        await Promise.allSettled(axes.map((a) => state.scene.load([alignment.channel], a, state.cursor[a])));
      previewed = wanted;
      state.update({ alignment });
    }
    panel.ariaBusy = "false";
  }

  return () => {
    start.value = (state.adjustment ?? UNADJUSTED).start;
    discard.disabled = !state.adjustment;
    for (const follow of numbers) follow();
    if (previewed !== state.adjustment && panel.ariaBusy !== "true") catchUp();
  };
}
