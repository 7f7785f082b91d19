/**
 * Colour scales. None relies on telling red from green. Of the heat maps', one grows steadily lighter from blue to
 * yellow, and the other runs from blue to orange. Harmless values are faint, so the anatomy shows through.
 */

import { drawingContext } from "../dom.js";
import { pack } from "./raster.js";
import { clamp } from "./state.js";

/** @import { HeatMap } from "./scene.js" */

/** Red, green, blue and opacity, at even steps. */
const RISING = [
  [10, 30, 130, 45],
  [135, 60, 175, 105],
  [220, 90, 110, 200],
  [250, 160, 50, 245],
  [250, 250, 110, 255],
];
const DIVERGING = [
  [0, 80, 255, 255],
  [70, 165, 255, 215],
  [215, 215, 215, 35],
  [255, 180, 60, 215],
  [240, 90, 0, 255],
];
/** A planning system's rainbow without its green, which a red-blind or green-blind reader takes for its yellow. */
const COLD_TO_HOT = [
  [70, 50, 220, 255],
  [30, 140, 255, 255],
  [110, 220, 250, 255],
  [255, 255, 150, 255],
  [255, 195, 45, 255],
  [255, 125, 20, 255],
  [255, 10, 30, 255],
];

/** @param {number[][]} stops */
function table(stops) {
  return Uint32Array.from({ length: 256 }, (_, i) => {
    const position = (i / 255) * (stops.length - 1);
    const lower = Math.min(Math.floor(position), stops.length - 2);
    const [red, green, blue, alpha] = stops[lower].map((part, channel) =>
      Math.round(part + (stops[lower + 1][channel] - part) * (position - lower)),
    );
    return pack(red, green, blue, alpha);
  });
}

/** 256 pixels from a map's lower limit to its upper one, for each end that can be the worst. */
export const SCALES = { high: table(RISING), low: table(RISING.toReversed()), both: table(DIVERGING) };
export const DOSE_SCALE = table(COLD_TO_HOT);

/** @param {number} fraction Of the dose at the top of the scale. */
export function dosePixel(fraction) {
  return DOSE_SCALE[clamp(fraction * 256, 0, 255) | 0];
}

/** @param {number} pixel */
export function cssColour(pixel) {
  return `rgb(${pixel & 255} ${(pixel >> 8) & 255} ${(pixel >> 16) & 255})`;
}

/**
 * @param {HTMLCanvasElement} canvas 256 pixels wide and one high.
 * @param {Uint32Array} scale
 */
export function paintBar(canvas, scale) {
  const colours = new ImageData(256, 1);
  new Uint32Array(colours.data.buffer).set(scale);
  drawingContext(canvas).putImageData(colours, 0, 0);
}

/**
 * @param {HeatMap} heatMap
 * @param {Float32Array} values
 * @param {Uint32Array} pixels
 */
export function paintHeat({ limits: [low, high], worst }, values, pixels) {
  const scale = SCALES[worst];
  const gain = 256 / (high - low);
  for (let i = 0; i < values.length; i++) {
    const step = (values[i] - low) * gain;
    if (step < Infinity) pixels[i] = scale[step < 0 ? 0 : step > 255 ? 255 : step | 0];
  }
}
