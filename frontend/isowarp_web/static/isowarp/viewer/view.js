/** One plane as it lies on the screen: the mapping between voxels and CSS pixels that layers and tools share. */

import { inPlaneAxes } from "./scene.js";

/** @import { ViewState } from "./state.js" */

/**
 * Something drawn on every pane. Layers are drawn in order, in CSS pixels, once all their channels have arrived.
 * @typedef {object} Layer
 * @property {(state: ViewState) => string[]} [channels] The voxel channels that it needs now.
 * @property {(view: View) => unknown[]} inputs All that it depends on besides the slice's index and place on the
 *   screen, compared by identity.
 * @property {(context: CanvasRenderingContext2D, view: View) => void} draw
 */

const FILL = 0.96;

export class View {
  /**
   * @param {ViewState} state
   * @param {number} axis
   * @param {number} width
   * @param {number} height
   * @param {number} index The slice on show, which trails the crosshair while its own slice is on the way.
   */
  constructor(state, axis, width, height, index = state.cursor[axis]) {
    const { shape, spacingMm } = state.scene;
    const { down, right } = inPlaneAxes(axis);
    this.state = state;
    this.axis = axis;
    this.index = index;
    this.down = down;
    this.right = right;
    this.width = width;
    this.height = height;
    this.rows = shape[down];
    this.columns = shape[right];
    const fit = Math.min(width / (this.columns * spacingMm[right]), height / (this.rows * spacingMm[down]));
    this.pixelsPerMm = FILL * fit * state.zoom;
    this.voxelWidth = this.pixelsPerMm * spacingMm[right];
    this.voxelHeight = this.pixelsPerMm * spacingMm[down];
  }

  /** @param {number[]} point In fractional voxels. */
  toScreen(point) {
    const { centre } = this.state;
    return {
      x: this.width / 2 + (point[this.right] - centre[this.right]) * this.voxelWidth,
      y: this.height / 2 + (point[this.down] - centre[this.down]) * this.voxelHeight,
    };
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  toVoxels(x, y) {
    const point = this.state.centre.with(this.axis, this.index);
    point[this.right] += (x - this.width / 2) / this.voxelWidth;
    point[this.down] += (y - this.height / 2) / this.voxelHeight;
    return point;
  }

  /**
   * @param {number} row
   * @param {number} column
   */
  pointAt(row, column) {
    const point = [this.index, this.index, this.index];
    [point[this.down], point[this.right]] = [row, column];
    return point;
  }

  /** @returns {[number, number, number, number]} The slice's left, top, width and height on the screen. */
  get bounds() {
    const { x, y } = this.toScreen([-0.5, -0.5, -0.5]);
    return [x, y, this.columns * this.voxelWidth, this.rows * this.voxelHeight];
  }

  /** @param {Path2D} path In columns and rows. */
  onScreen(path) {
    const { x, y } = this.toScreen([0, 0, 0]);
    const placed = new Path2D();
    placed.addPath(path, { a: this.voxelWidth, d: this.voxelHeight, e: x, f: y });
    return placed;
  }

  /** @param {string} channel One that a layer has asked for. */
  values(channel) {
    const values = this.state.scene.slice(channel, this.axis, this.index);
    if (!values) throw new Error(`No layer asked for the channel ${channel}.`);
    return values;
  }
}
