/** Stripes over what is unknown or unverified, so that it can be taken neither for a value nor for empty space. */

import { drawingContext } from "../dom.js";

const TILE_PIXELS = 10;

/**
 * @param {string} stripe
 * @param {string} [ground]
 * @returns {(context: CanvasRenderingContext2D, area: Path2D) => void}
 */
export function hatching(stripe, ground = "transparent") {
  const tile = Object.assign(document.createElement("canvas"), { width: TILE_PIXELS, height: TILE_PIXELS });
  const painter = drawingContext(tile);
  painter.fillStyle = ground;
  painter.fillRect(0, 0, TILE_PIXELS, TILE_PIXELS);
  painter.fillStyle = stripe;
  for (let i = 0; i < TILE_PIXELS; i++) painter.fillRect(i, TILE_PIXELS - 1 - i, 1, 1);
  return (context, area) => {
    context.fillStyle = context.createPattern(tile, "repeat") ?? "";
    context.fill(area);
  };
}
