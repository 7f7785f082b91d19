/** The dose's menu, its settings and its colour bar. */

import { element, find, setText } from "../dom.js";
import { cssColour, DOSE_SCALE, dosePixel, paintBar } from "./colours.js";
import { brief, significant } from "./format.js";

/** @import { Dose } from "./scene.js" */
/** @import { DoseStyle, ViewState } from "./state.js" */

const MOST_LEVELS = 20;

/**
 * A scale from zero to the dose's maximum, with about six lines at round doses.
 * @param {Dose} dose
 */
function scaleFor({ max }) {
  const high = max > 0 ? Number(max.toPrecision(3)) : 1;
  const decade = 10 ** Math.floor(Math.log10(high / 8));
  const step = decade * ([1, 2, 5].find((factor) => high / (factor * decade) <= 8) ?? 10);
  const levels = Array.from({ length: Math.ceil(high / step) - 1 }, (_, i) => Number(brief((i + 1) * step)));
  return { low: Number((high / 10).toPrecision(1)), high, levels };
}

/**
 * A dose and a heat map would mix their colours, so choosing one puts the other away.
 * @param {ViewState} state
 * @param {Dose | undefined} dose
 */
export function showDose(state, dose) {
  if (dose) state.update({ dose, mapName: "", doseStyle: { ...state.doseStyle, ...scaleFor(dose) } });
  else state.update({ dose });
}

/**
 * @param {HTMLElement} panel
 * @param {HTMLElement} legend
 * @param {ViewState} state
 * @returns {() => void} Brings both up to date with the state.
 */
export function attachDosePanel(panel, legend, state) {
  const { doses } = state.scene.manifest;
  const menu = find(panel, "[name=dose]", HTMLSelectElement);
  const [wash, lines, opacity, low, high, levels] = ["wash", "lines", "opacity", "low", "high", "levels"].map((name) =>
    find(panel, `[name=dose-${name}]`, HTMLInputElement),
  );
  /** @type {(changes: Partial<DoseStyle>) => void} */
  const restyle = (changes) => state.update({ doseStyle: { ...state.doseStyle, ...changes } });
  menu.addEventListener("change", () => showDose(state, doses[menu.selectedIndex - 1]));
  wash.addEventListener("change", () => restyle({ wash: wash.checked }));
  lines.addEventListener("change", () => restyle({ lines: lines.checked }));
  opacity.addEventListener("input", () => restyle({ opacity: opacity.valueAsNumber }));
  low.addEventListener("input", () => low.valueAsNumber >= 0 && restyle({ low: low.valueAsNumber }));
  high.addEventListener("input", () => high.valueAsNumber > 0 && restyle({ high: high.valueAsNumber }));
  levels.addEventListener("input", () => {
    // "1,5" could be one level or two, so a comma separates only when a space follows it.
    const typed = levels.value
      .split(/,?\s+|,$/)
      .filter(Boolean)
      .map(Number);
    const usable = typed.length <= MOST_LEVELS && typed.every((level) => level > 0 && level < Infinity);
    levels.ariaInvalid = `${!usable}`;
    if (usable) restyle({ levels: [...new Set(typed)].sort((first, second) => first - second) });
  });
  panel.addEventListener("focusout", () => restyle({}));
  find(panel, "[name=hottest]", HTMLButtonElement).addEventListener("click", () => {
    if (state.dose) state.jumpToPatient(state.dose.hottest_mm);
  });
  /** @type {unknown[]} */
  let described = [];

  return () => {
    const { dose, doseStyle: style } = state;
    if (dose === described[0] && style === described[1]) return;
    described = [dose, style];
    menu.value = dose?.name ?? "";
    legend.hidden = find(panel, ".dose-settings", HTMLElement).hidden = !dose;
    if (!dose) return;
    [wash.checked, lines.checked, opacity.value] = [style.wash, style.lines, `${style.opacity}`];
    /** @type {[HTMLInputElement, string][]} */
    const texts = [
      [low, brief(style.low)],
      [high, brief(style.high)],
      [levels, style.levels.map(brief).join(", ")],
    ];
    for (const [input, text] of texts) {
      if (!input.matches(":focus")) Object.assign(input, { value: text, ariaInvalid: null });
    }
    for (const unit of panel.querySelectorAll(".unit")) unit.textContent = dose.unit;
    setText(panel, "hottest", `${significant(dose.max)} ${dose.unit}`);
    find(panel, ".levels", HTMLElement).replaceChildren(...style.levels.map((level) => levelKey(level, style)));
    describe(legend, dose, style);
  };
}

/**
 * @param {number} level
 * @param {DoseStyle} style
 */
function levelKey(level, { high }) {
  const key = element("li", brief(level));
  key.style.borderColor = cssColour(dosePixel(level / high));
  return key;
}

/**
 * @param {HTMLElement} legend
 * @param {Dose} dose
 * @param {DoseStyle} style
 */
function describe(legend, { quantity, unit }, { low, high }) {
  const colours = DOSE_SCALE.map((pixel, i) => (((i + 1) / 256) * high > low ? pixel : 0));
  paintBar(find(legend, "canvas", HTMLCanvasElement), colours);
  setText(legend, "label", `${quantity}, ${unit}`);
  setText(legend, "middle", brief(high / 2));
  setText(legend, "high", `≥ ${brief(high)}`);
}
