/** The chosen heat map, over the images. Voxels where it was not measured get no colour, and unverified ones are hatched. */

import { paintHeat } from "../colours.js";
import { hatching } from "../hatching.js";
import { areaOf } from "../isolines.js";
import { Raster } from "../raster.js";

/** @import { ViewState } from "../state.js" */
/** @import { Layer, View } from "../view.js" */

const hatch = hatching("rgb(255 255 255 / 0.7)", "rgb(40 45 55 / 0.45)");

/** @implements {Layer} */
export class HeatMapLayer {
  #raster = new Raster();
  /** @type {{values: Float32Array, area: Path2D} | undefined} */
  #unverified;

  /** @param {ViewState} state */
  channels({ shownHeatMap }) {
    return shownHeatMap ? [shownHeatMap.name] : [];
  }

  /** @param {View} view */
  inputs({ state }) {
    return [state.shownHeatMap, state.heatOpacity];
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {View} view
   */
  draw(context, view) {
    const heatMap = view.state.shownHeatMap;
    if (!heatMap) return;
    const values = view.values(heatMap.name);
    context.globalAlpha = view.state.heatOpacity;
    this.#raster.draw(context, view, [values], (pixels) => paintHeat(heatMap, values, pixels));
    if (!heatMap.hatched) return;
    if (this.#unverified?.values !== values)
      this.#unverified = { values, area: areaOf(values, view.columns, Infinity) };
    // A faint map must not make the unverified part look like any other.
    context.globalAlpha = 1;
    hatch(context, view.onScreen(this.#unverified.area));
  }
}
