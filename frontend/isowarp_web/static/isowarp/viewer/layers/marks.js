/** Rulers, and landmarks: a ring at the fixed point, and a cross at the moving one. */

import { decimal } from "../format.js";
import { lengthMm } from "../rulers.js";

/** @import { Layer, View } from "../view.js" */

const RULER = "#ffffff";
const FIXED = "#56d0ff";
const MOVING = "#ffb340";
const SHADOW = "rgb(0 0 0 / 0.8)";

/** @typedef {(x: number, y: number) => string} Outline An SVG path around a place on the screen. */
/** @type {Outline} */
const dot = (x, y) => `M${x - 2} ${y - 2}h4v4h-4z`;
/** @type {Outline} */
const ring = (x, y) => `M${x - 6} ${y}a6 6 0 0 0 12 0a6 6 0 0 0 -12 0`;
/** @type {Outline} */
const cross = (x, y) => `M${x - 5} ${y - 5}l10 10m0 -10l-10 10`;

/** @implements {Layer} */
export class MarkLayer {
  /** @param {View} view */
  inputs({ state }) {
    return [state.rulers, state.pairs, state.firstPoint, state.movingChannel];
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {View} view
   */
  draw(context, view) {
    const { scene, rulers, pairs, firstPoint, movingChannel } = view.state;
    const pen = new Pen(context, view);
    for (const ruler of rulers) {
      pen.line(ruler.from, ruler.to, RULER);
      for (const end of [ruler.from, ruler.to]) pen.mark(end, dot, RULER);
      const end = [ruler.to, ruler.from].find((point) => pen.shows(point));
      if (end && ruler.from !== ruler.to) pen.label(end, `${decimal(lengthMm(scene, ruler), 1)} mm`, RULER);
    }
    pairs.forEach(({ fixed, seen, channel, errorMm }, i) => {
      // The moving point has that place only in the picture on which it was put.
      if (channel === movingChannel) {
        pen.line(fixed.at, seen, MOVING);
        pen.mark(seen, cross, MOVING);
      }
      pen.mark(fixed.at, ring, FIXED);
      pen.label(fixed.at, `${i + 1}: ${decimal(errorMm, 1)} mm`, FIXED);
    });
    if (firstPoint) pen.mark(firstPoint.at, ring, FIXED);
  }
}

/** Draws with a dark edge, so that it shows on bone as on air, and only what touches the slice. */
class Pen {
  /**
   * @param {CanvasRenderingContext2D} context
   * @param {View} view
   */
  constructor(context, view) {
    this.context = context;
    this.view = view;
  }

  /** @param {number[]} point */
  shows(point) {
    return Math.abs(point[this.view.axis] - this.view.index) <= 0.5;
  }

  /**
   * @param {number[]} point
   * @param {Outline} outline
   * @param {string} colour
   */
  mark(point, outline, colour) {
    const { x, y } = this.view.toScreen(point);
    if (this.shows(point)) this.#stroke(outline(x, y), colour, []);
  }

  /**
   * Dashed if it leaves the slice.
   * @param {number[]} from
   * @param {number[]} to
   * @param {string} colour
   */
  line(from, to, colour) {
    const [start, end] = [this.view.toScreen(from), this.view.toScreen(to)];
    const ends = [from, to].filter((point) => this.shows(point)).length;
    if (ends) this.#stroke(`M${start.x} ${start.y}L${end.x} ${end.y}`, colour, ends === 2 ? [] : [3, 4]);
  }

  /**
   * @param {number[]} point
   * @param {string} text
   * @param {string} colour
   */
  label(point, text, colour) {
    if (!this.shows(point)) return;
    const { context } = this;
    const { x, y } = this.view.toScreen(point);
    Object.assign(context, { font: "600 12px system-ui", lineWidth: 3, strokeStyle: SHADOW, fillStyle: colour });
    context.setLineDash([]);
    context.lineJoin = "round";
    context.strokeText(text, x + 10, y - 9);
    context.fillText(text, x + 10, y - 9);
  }

  /**
   * @param {string} outline
   * @param {string} colour
   * @param {number[]} dashes
   */
  #stroke(outline, colour, dashes) {
    const path = new Path2D(outline);
    this.context.setLineDash(dashes);
    Object.assign(this.context, { lineWidth: 3.5, strokeStyle: SHADOW }).stroke(path);
    Object.assign(this.context, { lineWidth: 1.5, strokeStyle: colour }).stroke(path);
  }
}
