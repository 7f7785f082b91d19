/**
 * Dose-volume histograms of the structures that are ticked.
 *
 * @typedef {{structure_id: string, name: string, colour: string, volume_cc: number, unknown_cc: number,
 *   dose_gy: number[], at_least_cc: number[], band?: Edge[], unverified_cc?: number}} Curve
 * @typedef {{dose_gy: number[], at_least_cc: number[]}} Edge
 */

import { drawFigure, plain } from "./charts.js";
import { find, setText } from "./dom.js";

/** Planning systems repeat their colours, and not every reader can tell red from green. */
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "cross", "x", "triangle-down", "star", "bowtie"];

const root = find(document, "#histograms", HTMLElement);
const chart = find(root, ".chart", HTMLElement);
const unit = find(root, "[name=volume-unit]", HTMLSelectElement);
/** @type {Curve[]} */
const curves = JSON.parse(find(root, "#curves", HTMLScriptElement).text);

/** @param {Curve} curve */
function traces(curve) {
  const { name, colour, volume_cc, unknown_cc, band = [], unverified_cc = 0 } = curve;
  // The band of a largely unverified structure spans the chart, and filled it would tint all the others.
  const filled = unverified_cc < volume_cc / 10;
  const scale = unit.value === "%" ? 100 / volume_cc : 1;
  /** @param {Edge} edge */
  const points = ({ dose_gy, at_least_cc }) => ({
    mode: "lines",
    x: [0, ...dose_gy],
    y: [at_least_cc[0], ...at_least_cc].map((volume) => volume * scale),
  });
  const edges = band.map((edge, i) => ({
    ...points(edge),
    line: { color: colour, width: filled ? 0 : 1, dash: "dash" },
    fill: filled && i ? "tonexty" : "none",
    fillcolor: `${colour}48`,
    showlegend: false,
    hoverinfo: "skip",
  }));
  const nominal = {
    ...points(curve),
    name: plain(name),
    mode: "lines+markers",
    marker: {
      symbol: SYMBOLS[curves.indexOf(curve) % SYMBOLS.length],
      size: 8,
      maxdisplayed: 6,
      line: { color: "#e4eaf2", width: 0.7 },
    },
    line: { color: colour, width: 2, dash: unknown_cc ? "dot" : "solid" },
    hovertemplate: `%{fullData.name}<br>%{y:.1f} ${unit.value} gets at least %{x:.2f} Gy<extra></extra>`,
  };
  return [...edges, nominal];
}

function layout() {
  return {
    showlegend: true,
    legend: { itemclick: false, itemdoubleclick: false },
    hoverdistance: 80,
    xaxis: { rangemode: "tozero", title: { text: `${root.dataset.quantity} (Gy)` } },
    yaxis: { rangemode: "tozero", title: { text: `Volume (${unit.value})` } },
  };
}

async function draw() {
  if (root.hidden) return;
  const ticked = [...document.querySelectorAll("#structures :checked")].map((box) => box.getAttribute("data-id"));
  const shown = curves.filter(({ structure_id, dose_gy }) => dose_gy.length && ticked.includes(structure_id));
  try {
    await drawFigure(chart, { data: shown.flatMap(traces), layout: layout() });
    setText(root, "problem", shown.length ? "" : "Tick a structure with a known dose to see its curve.");
  } catch {
    setText(root, "problem", "The chart could not be drawn. Reload the page to try again.");
  }
}

root.addEventListener("shown", draw);
unit.addEventListener("change", draw);
document.getElementById("structures")?.addEventListener("change", draw);
