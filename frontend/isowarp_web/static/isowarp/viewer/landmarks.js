/** Pairs of points on the same anatomy: first on the fixed image, then on the moving one. Each gets its error at once. */

import { element, find, setText } from "../dom.js";
import { mapPoint } from "./field.js";
import { decimal } from "./format.js";
import { apply, distance } from "./matrices.js";

/** @import { ViewState } from "./state.js" */

/**
 * @typedef {{axis: number, at: number[]}} Placed In fractional voxels, on a slice across that axis.
 * @typedef {{fixed: Placed, seen: number[], channel: string, movingMm: number[], errorMm: number}} Pair `seen` is where
 *   `channel` shows the moving point. The error is from that point to where the registration maps the fixed one.
 */

/**
 * @param {ViewState} state
 * @param {Placed} point
 */
export async function addLandmarkPoint(state, point) {
  const { scene, firstPoint: fixed, movingChannel: channel, alignment } = state;
  if (!point.at.every((part, axis) => part >= -0.5 && part <= scene.shape[axis] - 0.5)) return;
  const cursor = state.voxelNear(point.at);
  if (Number.isNaN(scene.valueAt(fixed ? channel : "fixed", cursor))) {
    return state.update({ landmarkProblem: `That point is outside the ${fixed ? "moving" : "fixed"} scan.` });
  }
  if (!fixed) return state.update({ firstPoint: point, mode: "moving", cursor, landmarkProblem: "" });
  state.update({ firstPoint: undefined, mode: "fixed", cursor, landmarkProblem: "" });
  try {
    const shownMm = scene.toPatient(point.at);
    let movingMm = shownMm;
    if (channel === "warped") movingMm = await mapPoint(scene, point.axis, point.at);
    else if (channel === alignment?.channel) movingMm = apply(alignment.fixedToMoving, shownMm);
    const errorMm = distance(await mapPoint(scene, fixed.axis, fixed.at), movingMm);
    if (Number.isNaN(errorMm)) throw new Error("The registration is not defined there, so that pair has no error.");
    state.update({ pairs: [...state.pairs, { fixed, seen: point.at, channel, movingMm, errorMm }] });
  } catch (error) {
    state.update({ landmarkProblem: error instanceof Error ? error.message : `${error}` });
  }
}

/** @param {ViewState} state */
export function removeLandmarkPoint(state) {
  state.update(state.firstPoint ? { firstPoint: undefined, mode: "fixed" } : { pairs: state.pairs.slice(0, -1) });
}

/**
 * @param {HTMLElement} panel
 * @param {ViewState} state
 * @returns {() => void} Brings the list up to date with the state.
 */
export function attachLandmarkList(panel, state) {
  const body = find(panel, "tbody", HTMLElement);
  const toleranceMm = Number(panel.dataset.toleranceMm) || Infinity;
  /** @type {Pair[] | undefined} */
  let listed;
  // Pairs take minutes to place, so a look at another page must not lose them.
  const key = `pairs:${location.pathname}`;
  state.pairs = JSON.parse(sessionStorage.getItem(key) ?? "[]");

  /** @type {(pair: Pair, i: number) => HTMLElement} */
  const row = (pair, i) => {
    const go = Object.assign(element("button", `Pair ${i + 1}`), { className: "quiet", title: "Go to it" });
    go.addEventListener("click", () => state.jumpTo(pair.fixed.at));
    const remove = Object.assign(element("button", "Remove"), {
      className: "quiet muted",
      ariaLabel: `Remove pair ${i + 1}`,
    });
    remove.addEventListener("click", () => state.update({ pairs: state.pairs.filter((other) => other !== pair) }));
    const beyond = pair.errorMm > toleranceMm;
    const error = element("td", `${beyond ? "✗ " : ""}${decimal(pair.errorMm, 1)} mm`);
    error.className = `number end ${beyond ? "beyond" : ""}`;
    return element("tr", element("td", go), error, Object.assign(element("td", remove), { className: "end" }));
  };

  return () => {
    setText(panel, "problem", state.landmarkProblem);
    if (state.pairs === listed) return;
    listed = state.pairs;
    if (listed.length) sessionStorage.setItem(key, JSON.stringify(listed));
    else sessionStorage.removeItem(key);
    body.replaceChildren(...listed.map(row));
    const errorsMm = listed.map(({ errorMm }) => errorMm);
    const meanMm = errorsMm.reduce((sum, mm) => sum + mm, 0) / errorsMm.length;
    const summary = `Mean ${decimal(meanMm, 1)} mm, largest ${decimal(Math.max(...errorsMm), 1)} mm`;
    setText(panel, "summary", listed.length ? summary : "");
  };
}
