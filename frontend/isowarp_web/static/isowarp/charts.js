/**
 * Draws Plotly figures in the page's colours. Those embedded by `{% chart %}` are drawn as they come into view, and
 * Plotly, which is large, is fetched on first use.
 *
 * @typedef {{data: object[], layout?: Record<string, any>}} Figure
 */

import { element } from "./dom.js";

const COLOURS = ["#5ed6e6", "#f3c56b", "#6fd6a8", "#ff958a", "#b9a3ff", "#7fb0ff", "#f29bd4", "#c8d96f", "#9aa8ba"];
const CONFIG = { responsive: true, displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]] };

/** @type {Promise<any> | undefined} */
let plotly;

/** @param {HTMLElement} added */
function loaded(added) {
  return new Promise((resolve, reject) => {
    added.addEventListener("load", resolve);
    added.addEventListener("error", reject);
    document.head.append(added);
  });
}

/**
 * Plotly adds inline styles, which the content security policy refuses, unless the page has elements with their IDs.
 * @param {DOMStringMap} source
 */
async function load({ plotlyUrl, sheetUrl, styleIds = "" }) {
  document.head.append(...styleIds.split(" ").map((id) => Object.assign(element("meta"), { id })));
  await loaded(Object.assign(element("link"), { rel: "stylesheet", href: sheetUrl, id: "plotly.js-style-global" }));
  await loaded(Object.assign(element("script"), { src: plotlyUrl }));
  return Reflect.get(window, "Plotly");
}

/** @param {HTMLElement} chart */
function theme(chart) {
  const style = getComputedStyle(chart);
  const [text, line, raised] = ["--text", "--line", "--raised"].map((name) => style.getPropertyValue(name));
  const axis = { gridcolor: line, zerolinecolor: line, automargin: true, title: { standoff: 8 } };
  return {
    font: { color: text, family: style.fontFamily, size: 12 },
    colorway: COLOURS,
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { t: 28, r: 16, b: 48, l: 56 },
    hoverlabel: { bgcolor: raised, font: { color: text } },
    modebar: { bgcolor: "transparent", color: text },
    xaxis: axis,
    yaxis: axis,
  };
}

/**
 * Plotly reads tags and entities in any text, so users' text goes through this.
 * @param {string} text
 */
export function plain(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/**
 * Draw or redraw a figure in an element made by `{% chart %}`. Resolves to Plotly, and rejects if it cannot be had.
 * @param {HTMLElement} chart
 * @param {Figure} figure
 */
export async function drawFigure(chart, { data, layout }) {
  const Plotly = await (plotly ??= load(chart.dataset).catch((error) => {
    plotly = undefined;
    throw error;
  }));
  await Plotly.react(chart, data, { ...layout, template: { layout: theme(chart) } }, CONFIG);
  return Plotly;
}

const waiting = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting || !(target instanceof HTMLElement)) continue;
      waiting.unobserve(target);
      const figure = JSON.parse(target.dataset.figure ?? "");
      delete target.dataset.figure;
      drawFigure(target, figure).catch(() => {
        target.textContent = "The chart could not be drawn. Reload the page to try again.";
      });
    }
  },
  { rootMargin: "100%" },
);

function watch() {
  for (const chart of document.querySelectorAll(".chart[data-figure]")) waiting.observe(chart);
}

watch();
document.addEventListener("htmx:load", watch);
