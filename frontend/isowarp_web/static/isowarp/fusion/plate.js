/** One X-ray on its canvas, with the CT's layers over it. */

import { drawingContext } from "../dom.js";
import { add, apply, pixelSteps, project, times } from "./space.js";

/** @typedef {import("./space.js").Matrix} Matrix @typedef {import("./space.js").Vector} Vector */
/** @typedef {"before" | "after"} Moment */
/** @typedef {{camera: Matrix, contour_mm: Vector[], outlines: Record<Moment, Vector[][][]>}} View */
/**
 * @typedef {object} Manifest
 * @property {number} side
 * @property {View[]} views
 * @property {Record<Moment, Matrix>} poses
 * @property {Vector} pivot_mm
 * @property {{name: string, colour: string}[]} structures
 */
/**
 * @typedef {object} Look
 * @property {Moment} moment
 * @property {string} mode
 * @property {number} amount
 * @property {number} contrast
 * @property {boolean} edges
 * @property {boolean} outlines
 * @property {Matrix | null} nudge
 */

const LAYERS = ["xray", "drr-before", "drr-after", "edges-before", "edges-after"];
const NUDGED_COLOUR = "#5ed6e6";

export class Plate {
  zoom = 1;
  /** In the picture's pixels. */
  pan = [0, 0];
  /** @type {Record<string, HTMLImageElement>} */
  layers = {};

  /** @param {HTMLCanvasElement} canvas @param {Manifest} manifest @param {number} index */
  constructor(canvas, manifest, index) {
    this.canvas = canvas;
    this.manifest = manifest;
    this.index = index;
    this.view = manifest.views[index];
  }

  /** @param {string} base The manifest's address. */
  async load(base) {
    const loading = LAYERS.map((name) => {
      this.layers[name] = Object.assign(new Image(), { src: new URL(`${this.index + 1}-${name}.png`, base).href });
      return this.layers[name].decode();
    });
    await Promise.all(loading);
  }

  /** Screen pixels to one of the picture's. */
  get scale() {
    return (this.zoom * Math.min(this.canvas.clientWidth, this.canvas.clientHeight)) / this.manifest.side;
  }

  /** The picture's column and row under the pointer. @param {MouseEvent} event */
  placeOf(event) {
    const box = this.canvas.getBoundingClientRect();
    const fromMiddle = [event.clientX - box.left - box.width / 2, event.clientY - box.top - box.height / 2];
    return fromMiddle.map((value, i) => value / this.scale - this.pan[i] + (this.manifest.side - 1) / 2);
  }

  /** @param {Look} look */
  draw(look) {
    const { canvas } = this;
    const middle = (this.manifest.side - 1) / 2;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const pen = drawingContext(canvas);
    pen.translate(canvas.width / 2, canvas.height / 2);
    pen.scale(this.scale * devicePixelRatio, this.scale * devicePixelRatio);
    pen.translate(this.pan[0] - middle, this.pan[1] - middle);
    const warp = this.#warp(look);

    pen.save();
    pen.filter = `contrast(${look.contrast})`;
    if (look.mode !== "drr") pen.drawImage(this.layers.xray, -0.5, -0.5);
    if (look.mode === "blend") pen.globalAlpha = look.amount;
    if (look.mode === "checkerboard") pen.clip(squares(this.manifest.side, 16 + 160 * look.amount));
    pen.transform(...warp);
    if (look.mode !== "xray") pen.drawImage(this.layers[`drr-${look.moment}`], -0.5, -0.5);
    pen.restore();

    pen.save();
    pen.transform(...warp);
    if (look.edges) pen.drawImage(this.layers[`edges-${look.moment}`], -0.5, -0.5);
    if (look.outlines) this.#outline(pen, look.moment);
    pen.restore();

    if (look.nudge) {
      const camera = times(this.view.camera, times(look.nudge, this.manifest.poses[look.moment]));
      const size = 2 / this.scale;
      pen.fillStyle = NUDGED_COLOUR;
      for (const [x, y] of this.view.contour_mm.map((point) => project(camera, point))) {
        pen.fillRect(x - size / 2, y - size / 2, size, size);
      }
    }
  }

  /**
   * Only a worker can render, so a nudge moves the layers as if they lay flat at the pivot's depth.
   * @param {Look} look
   * @returns {[number, number, number, number, number, number]}
   */
  #warp({ nudge }) {
    if (!nudge) return [1, 0, 0, 1, 0, 0];
    const [camera, pivot] = [this.view.camera, this.manifest.pivot_mm];
    const [x, y] = project(camera, pivot);
    const moved = project(camera, apply(nudge, pivot));
    const [[a, b], [c, d]] = pixelSteps(camera, pivot).map((step) =>
      add(project(camera, apply(nudge, add(pivot, step))), moved, -1),
    );
    return [a, b, c, d, moved[0] - a * x - c * y, moved[1] - b * x - d * y];
  }

  /** @param {CanvasRenderingContext2D} pen @param {Moment} moment */
  #outline(pen, moment) {
    pen.lineWidth = 1.5 / this.scale;
    this.view.outlines[moment].forEach((lines, index) => {
      pen.strokeStyle = this.manifest.structures[index].colour;
      for (const line of lines) {
        pen.beginPath();
        if (line.length === 1) pen.arc(line[0][0], line[0][1], 4 / this.scale, 0, 2 * Math.PI);
        else for (const [x, y] of line) pen.lineTo(x, y);
        pen.stroke();
      }
    });
  }
}

/** Every other square of a board. @param {number} side @param {number} size */
function squares(side, size) {
  const path = new Path2D();
  for (let row = 0; row * size < side; row++) {
    for (let column = row % 2; column * size < side; column += 2) path.rect(column * size, row * size, size, size);
  }
  return path;
}
