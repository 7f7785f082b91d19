/**
 * The deformation. The grid is square on the moving image, and is warped as that image is. Each vector runs, at its
 * true length, from a point of the fixed body to where the moving image has it.
 */

import { fixedToMoving, movingToShown } from "../field.js";
import { isolines } from "../isolines.js";
import { apply } from "../matrices.js";
import { FIELD } from "../scene.js";
import { sameItems } from "../sheet.js";

/** @import { ViewState } from "../state.js" */
/** @import { Layer, View } from "../view.js" */

const SAMPLE_MM = 4;
const MOST_LINES = 400;
const HEAD_PIXELS = 5;

/** @implements {Layer} */
export class DeformationLayer {
  /** @type {{inputs: unknown[], path: Path2D} | undefined} */
  #traced;

  /** @param {ViewState} state */
  channels(state) {
    return state.showsDeformation ? [FIELD] : [];
  }

  /** @param {View} view */
  inputs({ state }) {
    return [state.showsDeformation, state.showGrid, state.showVectors, state.withRigid, state.gridMm];
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {View} view
   */
  draw(context, view) {
    const { state } = view;
    if (!state.showsDeformation) return;
    const vectors = view.values(FIELD);
    const [toMoving, toShown] = [fixedToMoving(state.scene, view.axis, vectors), movingToShown(state)];
    /** @type {(row: number, column: number) => number[]} */
    const moved = (row, column) => apply(toShown, toMoving(view.pointAt(row, column)));
    if (state.showGrid) {
      const inputs = [vectors, state.withRigid, state.gridMm];
      if (!this.#traced || !sameItems(this.#traced.inputs, inputs)) this.#traced = { inputs, path: grid(view, moved) };
      context.strokeStyle = "rgb(60 170 255 / 0.85)";
      context.stroke(view.onScreen(this.#traced.path));
    }
    if (state.showVectors) {
      // Darker than bone and lighter than air.
      context.strokeStyle = "rgb(255 150 20)";
      context.stroke(arrows(view, moved, (row, column) => toMoving(view.pointAt(row, column))[3] >= 0.5));
    }
  }
}

/**
 * The lines along which a moving coordinate is a multiple of the spacing, in columns and rows.
 * @param {View} view
 * @param {(row: number, column: number) => number[]} moved
 */
function grid({ state, down, right, rows, columns }, moved) {
  const { spacingMm } = state.scene;
  const [high, wide] = [down, right].map((axis) => {
    const size = state.scene.shape[axis];
    return Math.max(2, Math.min(size, Math.ceil((size * spacingMm[axis]) / SAMPLE_MM)));
  });
  const [rowStep, columnStep] = [(rows - 1) / (high - 1), (columns - 1) / (wide - 1)];
  const coordinates = [new Float32Array(high * wide), new Float32Array(high * wide)];
  for (let i = 0; i < high * wide; i++) {
    const point = moved(Math.floor(i / wide) * rowStep, (i % wide) * columnStep);
    coordinates[0][i] = (point[down] * spacingMm[down]) / state.gridMm;
    coordinates[1][i] = (point[right] * spacingMm[right]) / state.gridMm;
  }
  const path = new Path2D();
  for (const values of coordinates) {
    let [low, top] = [Infinity, -Infinity];
    for (const value of values) {
      if (value < low) low = value;
      if (value > top) top = value;
    }
    const length = Math.min(MOST_LINES, top - low + 1);
    // Halfway between whole numbers, so that no line lies on the image's edge, where rounding would break it up.
    const levels = Array.from({ length }, (_, i) => Math.floor(low) + 0.5 + i);
    for (const line of isolines(values, wide, levels)) path.addPath(line, { a: columnStep, d: rowStep });
  }
  return path;
}

/**
 * @param {View} view
 * @param {(row: number, column: number) => number[]} moved
 * @param {(row: number, column: number) => boolean} inBody
 */
function arrows(view, moved, inBody) {
  const [rowStep, columnStep] = [view.down, view.right].map((a) => view.state.gridMm / view.state.scene.spacingMm[a]);
  const path = new Path2D();
  for (let row = rowStep / 2; row <= view.rows - 1; row += rowStep) {
    for (let column = columnStep / 2; column <= view.columns - 1; column += columnStep) {
      const [tail, tip] = [view.toScreen(view.pointAt(row, column)), view.toScreen(moved(row, column))];
      const length = Math.hypot(tip.x - tail.x, tip.y - tail.y);
      if (Number.isNaN(length) || !inBody(row, column)) continue;
      path.rect(tail.x - 0.5, tail.y - 0.5, 1, 1);
      path.moveTo(tail.x, tail.y);
      path.lineTo(tip.x, tip.y);
      const [back, head] = [Math.atan2(tail.y - tip.y, tail.x - tip.x), Math.min(HEAD_PIXELS, length / 2)];
      for (const side of [-0.5, 0.5]) {
        path.moveTo(tip.x, tip.y);
        path.lineTo(tip.x + head * Math.cos(back + side), tip.y + head * Math.sin(back + side));
      }
    }
  }
  return path;
}
