/** The chosen dose, as a colour wash and isodose lines. Where it is unknown, which is not zero, it is hatched. */

import { cssColour, dosePixel } from "../colours.js";
import { hatching } from "../hatching.js";
import { areaOf, isolines } from "../isolines.js";
import { Raster } from "../raster.js";
import { sameItems } from "../sheet.js";

/** @import { ViewState } from "../state.js" */
/** @import { Layer, View } from "../view.js" */

const hatch = hatching("rgb(150 170 200 / 0.4)");

/** @implements {Layer} */
export class DoseLayer {
  #raster = new Raster();
  /** @type {{inputs: unknown[], lines: Path2D[], unknown: Path2D} | undefined} */
  #traced;

  /** @param {ViewState} state */
  channels({ dose }) {
    return dose ? [dose.name] : [];
  }

  /** @param {View} view */
  inputs({ state }) {
    return [state.dose, state.doseStyle];
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {View} view
   */
  draw(context, view) {
    const { dose, doseStyle } = view.state;
    if (!dose) return;
    const { wash, lines, low, high, levels, opacity } = doseStyle;
    const values = view.values(dose.name);
    if (wash) {
      context.globalAlpha = opacity;
      this.#raster.draw(context, view, [values, low, high], (pixels) => {
        for (let i = 0; i < values.length; i++) if (values[i] >= low) pixels[i] = dosePixel(values[i] / high);
      });
      context.globalAlpha = 1;
    }
    if (!this.#traced || !sameItems(this.#traced.inputs, [values, levels, lines])) {
      this.#traced = {
        inputs: [values, levels, lines],
        lines: lines ? isolines(values, view.columns, levels) : [],
        unknown: areaOf(values, view.columns, NaN),
      };
    }
    hatch(context, view.onScreen(this.#traced.unknown));
    context.lineCap = "square";
    this.#traced.lines.forEach((path, i) => {
      context.strokeStyle = cssColour(dosePixel(levels[i] / high));
      context.stroke(view.onScreen(path));
    });
  }
}
