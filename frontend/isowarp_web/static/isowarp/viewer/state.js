/** What the reviewer has chosen to see. All three planes draw from this one object, which is what links them. */

/** @import { Adjustment, Alignment } from "./aligning.js" */
/** @import { Pair, Placed } from "./landmarks.js" */
/** @import { Ruler } from "./rulers.js" */
/** @import { Dose, Scene, Window } from "./scene.js" */
/** @import { Shape } from "./sections.js" */

/**
 * @typedef {"fixed" | "moving" | "blend" | "checkerboard" | "split" | "spyglass" | "difference" | "two-colour"} Mode
 * @typedef {"fixed" | "moving"} Side
 * @typedef {{shape: Shape, colour: string, dashed: boolean, propagated: boolean}} Contour
 * @typedef {{wash: boolean, lines: boolean, opacity: number, low: number, high: number, levels: number[]}} DoseStyle
 */

const MAX_ZOOM = 24;
const MIN_ZOOM = 0.5;

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.min(high, Math.max(low, value));
}

export class ViewState extends EventTarget {
  /** The crosshair's voxel. @type {number[]} */
  cursor = [];
  /** The point at the middle of each pane, in fractional voxels. @type {number[]} */
  centre = [];
  zoom = 1;
  /** @type {Mode} */
  mode = "fixed";
  /** The slider of each mode that has one, from 0 to 1. @type {Partial<Record<Mode, number>>} */
  amounts = {};
  showBefore = false;
  /** @type {Record<Side, Window>} */
  windows = { fixed: { level: 0, width: 1 }, moving: { level: 0, width: 1 } };
  /** @type {Side | "both"} */
  windowTarget = "fixed";
  /** The chosen heat map; empty for none. */
  mapName = "";
  heatOpacity = 0.65;
  /** @type {Contour[]} */
  contours = [];
  showContours = true;
  /** @type {Dose | undefined} */
  dose;
  /** The wash starts at `low` and is reddest at `high`. @type {DoseStyle} */
  doseStyle = { wash: true, lines: true, opacity: 0.4, low: 0, high: 1, levels: [] };
  showGrid = false;
  showVectors = false;
  gridMm = 10;
  /** Whether the grid and the vectors include the rigid part of the transform. */
  withRigid = false;
  /** @type {Ruler[]} */
  rulers = [];
  /** @type {Pair[]} */
  pairs = [];
  /** The fixed point of a pair that awaits its moving one. @type {Placed | undefined} */
  firstPoint;
  landmarkProblem = "";
  /** @type {Adjustment | undefined} */
  adjustment;
  /** The one on show, which trails `adjustment` while its slices are on the way. @type {Alignment | undefined} */
  alignment;
  showCrosshair = true;
  tool = "crosshair";
  /** The plane that keys act on. */
  activeAxis = 0;
  maximised = false;
  /** Where the mouse is, in fractional voxels. @type {{axis: number, at: number[]} | undefined} */
  pointer;

  /** @param {Scene} scene */
  constructor(scene) {
    super();
    this.scene = scene;
    const widthMm = Math.max(...scene.shape.map((size, axis) => size * scene.spacingMm[axis])) / this.#firstZoom;
    this.gridMm = widthMm > 350 ? 20 : widthMm > 120 ? 10 : 5;
    this.withRigid = scene.manifest.field?.is_linear ?? false;
    this.reset();
  }

  get #firstZoom() {
    return Math.min(MAX_ZOOM, this.scene.manifest.frame?.zoom ?? 1);
  }

  get movingChannel() {
    return this.showBefore ? "before" : (this.alignment?.channel ?? "warped");
  }

  /** Maps, the deformation and propagated contours describe the result, so none is drawn over another alignment. */
  get showsResult() {
    return this.movingChannel === "warped";
  }

  get showsDeformation() {
    return (this.showGrid || this.showVectors) && this.showsResult && Boolean(this.scene.manifest.field);
  }

  get heatMap() {
    return this.scene.manifest.heat_maps.find(({ name }) => name === this.mapName);
  }

  get shownHeatMap() {
    return this.showsResult ? this.heatMap : undefined;
  }

  /** @returns {Side[]} */
  get windowSides() {
    return this.windowTarget === "both" ? ["fixed", "moving"] : [this.windowTarget];
  }

  /** @param {Partial<ViewState>} changes */
  update(changes) {
    Object.assign(this, changes);
    if (changes.mapName) this.dose = undefined;
    this.dispatchEvent(new Event("change"));
  }

  reset() {
    const { manifest, shape, fixed, moving, bothHounsfield } = this.scene;
    const thinAxis = shape.indexOf(1);
    const heatMap = this.dose || manifest.focus_mm ? undefined : manifest.heat_maps.at(0);
    const start = manifest.focus_mm ? this.voxelNear([...this.scene.toIndices(manifest.focus_mm)]) : undefined;
    this.update({
      cursor: start ?? heatMap?.places.at(0) ?? manifest.start,
      centre: manifest.frame?.centre ?? shape.map((size) => (size - 1) / 2),
      zoom: this.#firstZoom,
      mode: moving && !manifest.focus_mm ? "blend" : "fixed",
      amounts: { blend: 0.5, checkerboard: 0.3, spyglass: 0.35 },
      showBefore: false,
      windows: { fixed: fixed.window, moving: (moving ?? fixed).window },
      windowTarget: bothHounsfield && moving?.modality === fixed.modality ? "both" : "fixed",
      mapName: heatMap?.name ?? "",
      activeAxis: Math.max(0, thinAxis),
      maximised: thinAxis >= 0,
    });
  }

  /**
   * The nearest voxel inside the image.
   * @param {number[]} point
   */
  voxelNear(point) {
    return point.map((part, axis) => clamp(Math.round(part), 0, this.scene.shape[axis] - 1));
  }

  /** @param {number[]} point */
  moveCursor(point) {
    this.update({ cursor: this.voxelNear(point) });
  }

  /**
   * Move the crosshair, and bring it into view if it would lie outside the zoomed panes.
   * @param {number[]} point
   */
  jumpTo(point) {
    const cursor = this.voxelNear(point);
    const inView = cursor.every(
      (at, axis) => Math.abs(at - this.centre[axis]) <= this.scene.shape[axis] / this.zoom / 2,
    );
    this.update({ cursor, centre: inView ? this.centre : cursor, pointer: undefined });
  }

  /** @param {number[]} pointMm In LPS. */
  jumpToPatient(pointMm) {
    this.jumpTo([...this.scene.toIndices(pointMm)]);
  }

  /**
   * @param {number} axis
   * @param {number} slices
   */
  step(axis, slices) {
    this.moveCursor(this.cursor.with(axis, this.cursor[axis] + slices));
  }

  /**
   * @param {number} factor
   * @param {number[]} anchor The point that stays where it is on the screen.
   */
  zoomBy(factor, anchor = this.cursor) {
    const zoom = clamp(this.zoom * factor, MIN_ZOOM, MAX_ZOOM);
    const centre = this.centre.map((part, axis) => anchor[axis] + ((part - anchor[axis]) * this.zoom) / zoom);
    this.update({ zoom, centre });
  }

  /** @param {(window: Window, side: Side) => Window} change Applied to each image that the window controls act on. */
  changeWindow(change) {
    const windows = { ...this.windows };
    for (const side of this.windowSides) windows[side] = change(windows[side], side);
    this.update({ windows });
  }
}
