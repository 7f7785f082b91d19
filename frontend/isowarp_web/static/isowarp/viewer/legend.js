/** The heat map's menu, colour bar and worst places. */

import { element, find, setText } from "../dom.js";
import { paintBar, SCALES } from "./colours.js";
import { brief } from "./format.js";

/** @import { HeatMap } from "./scene.js" */
/** @import { ViewState } from "./state.js" */
/** @import { Follow } from "./toolbar.js" */

/**
 * @param {HTMLElement} root
 * @param {ViewState} state
 * @returns {Follow}
 */
export function attachMapMenu(root, state) {
  const menu = find(root, "[name=heat-map]", HTMLSelectElement);
  const opacity = find(root, "[name=heat-opacity]", HTMLInputElement);
  menu.addEventListener("change", () => state.update({ mapName: menu.value }));
  opacity.addEventListener("input", () => state.update({ heatOpacity: opacity.valueAsNumber }));
  return () => {
    menu.value = state.mapName;
    menu.disabled = !state.showsResult;
    opacity.value = `${state.heatOpacity}`;
    opacity.disabled = menu.disabled || !state.mapName;
  };
}

/**
 * @param {HTMLElement} screen
 * @param {ViewState} state
 * @returns {Follow}
 */
export function attachLegend(screen, state) {
  const legend = find(screen, ".heat-legend", HTMLElement);
  const places = find(legend, ".places", HTMLElement);
  /** @type {HeatMap | undefined} */
  let described;

  return () => {
    const heatMap = state.shownHeatMap;
    legend.hidden = !heatMap;
    if (!heatMap) return;
    if (heatMap !== described) {
      describe(legend, heatMap);
      places.replaceChildren(...heatMap.places.map((place, rank) => placeButton(state, place, rank)));
      described = heatMap;
    }
    heatMap.places.forEach((place, i) => (places.children[i].ariaPressed = `${`${place}` === `${state.cursor}`}`));
  };
}

/**
 * @param {HTMLElement} legend
 * @param {HeatMap} heatMap
 */
function describe(legend, { label, unit, note, limits: [low, high], worst, tolerance, hatched }) {
  paintBar(find(legend, "canvas", HTMLCanvasElement), SCALES[worst]);
  legend.title = `${note} Where there is no colour, nothing was measured.`.trim();
  const middle = (low + high) / 2;
  setText(legend, "label", unit ? `${label}, ${unit}` : label);
  setText(legend, "key", hatched ? "Hatched: unverified" : "No colour: not measured");
  setText(legend, "low", low || worst !== "high" ? `≤ ${brief(low)}` : "0");
  setText(legend, "middle", `${middle === tolerance ? "tolerance " : ""}${brief(middle)}`);
  setText(legend, "high", worst === "low" ? brief(high) : `≥ ${brief(high)}`);
}

/**
 * @param {ViewState} state
 * @param {number[]} place
 * @param {number} rank
 */
function placeButton(state, place, rank) {
  const button = element("button", `${rank + 1}`);
  button.title = button.ariaLabel = `Go to worst place ${rank + 1}`;
  button.addEventListener("click", () => state.jumpTo(place));
  return button;
}
