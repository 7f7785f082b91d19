/** The toolbar's controls: each changes the state, and follows it. */

import { find } from "../dom.js";
import { keyName } from "./keyboard.js";
import { applyPreset, presetChoices } from "./windows.js";

/** @import { Command } from "./commands.js" */
/** @import { ViewState } from "./state.js" */

/**
 * @typedef {() => void} Follow Brings a control up to date with the state.
 */

/**
 * @param {HTMLElement} root
 * @param {ViewState} state
 * @param {Command[]} commands
 * @returns {Follow[]}
 */
export function attachToolbar(root, state, commands) {
  const buttons = commands.flatMap(commandButtons);
  const comparing = state.scene.moving ? [amountSlider(root, state), windowTarget(root, state)] : [];
  return [...buttons, ...comparing, presetMenu(root, state), ...windowNumbers(root, state)];
}

/**
 * @param {Command} command
 * @returns {Follow[]}
 */
function commandButtons(command) {
  return [...document.querySelectorAll(`[data-command="${command.id}"]`)].map((button) => {
    button.setAttribute("title", `${command.label} (${keyName(command)})`);
    button.addEventListener("click", () => command.run());
    return () => {
      if (command.isOn) button.ariaPressed = `${command.isOn()}`;
    };
  });
}

/**
 * @param {HTMLElement} root
 * @param {ViewState} state
 * @returns {Follow}
 */
function amountSlider(root, state) {
  const slider = find(root, "[name=amount]", HTMLInputElement);
  slider.addEventListener("input", () =>
    state.update({ amounts: { ...state.amounts, [state.mode]: slider.valueAsNumber } }),
  );
  return () => {
    const amount = state.amounts[state.mode];
    slider.disabled = amount === undefined;
    slider.value = `${amount ?? 0.5}`;
  };
}

/**
 * @param {HTMLElement} root
 * @param {ViewState} state
 * @returns {Follow}
 */
function windowTarget(root, state) {
  const menu = find(root, "[name=window-target]", HTMLSelectElement);
  if (!state.scene.bothHounsfield) find(menu, "[value=both]", HTMLOptionElement).remove();
  menu.addEventListener("change", () => {
    const target = /** @type {ViewState["windowTarget"]} */ (menu.value);
    const { fixed, moving } = state.windows;
    state.update({ windowTarget: target, windows: { fixed, moving: target === "both" ? fixed : moving } });
  });
  return () => (menu.value = state.windowTarget);
}

/**
 * @param {HTMLElement} root
 * @param {ViewState} state
 * @returns {Follow}
 */
function presetMenu(root, state) {
  const menu = find(root, "[name=preset]", HTMLSelectElement);
  menu.addEventListener("change", () => applyPreset(state, menu.value));
  return () => {
    const { names, current } = presetChoices(state);
    if (menu.length !== names.length + 1) {
      const custom = Object.assign(new Option("Custom", ""), { hidden: true });
      menu.replaceChildren(custom, ...names.map((name) => new Option(name)));
    }
    menu.value = current ?? "";
  };
}

/**
 * @param {HTMLElement} root
 * @param {ViewState} state
 * @returns {Follow[]}
 */
function windowNumbers(root, state) {
  return /** @type {const} */ (["level", "width"]).map((part) => {
    const input = find(root, `[name=${part}]`, HTMLInputElement);
    input.addEventListener("input", () => {
      const value = input.valueAsNumber;
      const usable = Number.isFinite(value) && (part === "level" || value > 0);
      if (usable) state.changeWindow((window) => ({ ...window, [part]: value }));
    });
    const follow = () => {
      const window = state.windows[state.windowSides[0]];
      const shown = window.width >= 50 ? Math.round(window[part]) : Number(window[part].toPrecision(3));
      if (document.activeElement !== input) input.value = `${shown}`;
    };
    input.addEventListener("blur", follow);
    return follow;
  });
}
