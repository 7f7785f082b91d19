/** Draws one frame of a cine: two images as magenta and green, which make grey where they agree, and the outlines. */

import { drawingContext, element } from "../dom.js";

const COLOURS = ["#f3c56b", "#5ed6e6", "#ff958a", "#b9a3ff", "#7fb0ff", "#c8d96f"];

/**
 * @param {HTMLCanvasElement} canvas
 * @param {import("./reel.js").Cine} cine
 * @param {Uint8Array} magenta
 * @param {Uint8Array} green
 * @param {number[][][]} outlines For each structure, its loops as column, row, column, row…
 */
export function paint(canvas, cine, magenta, green, outlines) {
  const [rows, columns] = cine.size;
  const pixels = new ImageData(columns, rows);
  for (let at = 0; at < magenta.length; at++) {
    pixels.data[4 * at] = pixels.data[4 * at + 2] = magenta[at];
    pixels.data[4 * at + 1] = green[at];
    pixels.data[4 * at + 3] = 255;
  }
  const picture = Object.assign(element("canvas"), { width: columns, height: rows });
  drawingContext(picture).putImageData(pixels, 0, 0);

  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const context = drawingContext(canvas);
  context.scale(devicePixelRatio, devicePixelRatio);
  const perMm = Math.min(height / (rows * cine.spacing_mm[0]), width / (columns * cine.spacing_mm[1]));
  const [down, across] = cine.spacing_mm.map((mm) => mm * perMm);
  const [top, left] = [(height - rows * down) / 2, (width - columns * across) / 2];
  context.drawImage(picture, left, top, columns * across, rows * down);

  context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  context.lineWidth = 1.5;
  outlines.forEach((loops, order) => {
    const { name, colour } = cine.structures[order];
    context.fillStyle = context.strokeStyle = colour ? `rgb(${colour})` : COLOURS[order % COLOURS.length];
    context.fillText(name, 8, 16 + 15 * order);
    for (const loop of loops) {
      context.beginPath();
      for (let at = 0; at < loop.length; at += 2) {
        context.lineTo(left + (loop[at] + 0.5) * across, top + (loop[at + 1] + 0.5) * down);
      }
      context.closePath();
      context.stroke();
    }
  });

  Object.assign(context, { fillStyle: "#e4eaf2", textAlign: "center", textBaseline: "middle" });
  context.fillText(cine.edges.top, width / 2, 10);
  context.fillText(cine.edges.bottom, width / 2, height - 10);
  context.fillText(cine.edges.left, 12, height / 2);
  context.fillText(cine.edges.right, width - 12, height / 2);
}
