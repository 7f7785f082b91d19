/** The structures that are switched on, in their own colours. A set that is there for comparison is dashed. */

/** @import { Shape } from "../sections.js" */
/** @import { Layer, View } from "../view.js" */

const MARK_PIXELS = 6;

/** @implements {Layer} */
export class ContourLayer {
  /** @type {WeakMap<Shape, {index: number, path: Path2D}>} The last cut of each, in voxels. */
  #cuts = new WeakMap();

  /** @param {View} view */
  inputs({ state }) {
    return [state.contours, state.showContours, state.showsResult];
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {View} view
   */
  draw(context, view) {
    const { contours, showContours, showsResult } = view.state;
    if (!showContours) return;
    context.lineJoin = "round";
    for (const { shape, colour, dashed, propagated } of contours) {
      if (propagated && !showsResult) continue;
      const path = view.onScreen(this.#cut(shape, view));
      for (const [column, row] of shape.marks(view.axis, view.index)) {
        const { x, y } = view.toScreen(view.pointAt(row, column));
        path.addPath(
          new Path2D(`M${x - MARK_PIXELS} ${y}h${2 * MARK_PIXELS}M${x} ${y - MARK_PIXELS}v${2 * MARK_PIXELS}`),
        );
      }
      context.strokeStyle = colour;
      context.lineWidth = propagated ? 2 : 1.5;
      context.lineCap = dashed ? "butt" : "round";
      context.setLineDash(dashed ? [4, 4] : []);
      context.stroke(path);
    }
  }

  /**
   * @param {Shape} shape
   * @param {View} view
   */
  #cut(shape, { axis, index }) {
    const last = this.#cuts.get(shape);
    if (last?.index === index) return last.path;
    const path = new Path2D();
    for (const loop of [...shape.outlines(axis, index), ...shape.strokes(axis, index)]) {
      path.moveTo(loop[0], loop[1]);
      for (let i = 2; i < loop.length; i += 2) path.lineTo(loop[i], loop[i + 1]);
      if (loop.length > 4) path.closePath();
    }
    this.#cuts.set(shape, { index, path });
    return path;
  }
}
