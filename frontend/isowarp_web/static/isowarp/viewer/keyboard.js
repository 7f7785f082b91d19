/** Shortcuts, and the overlay that lists them. */

import { element } from "../dom.js";

/** @import { Command } from "./commands.js" */

/** @type {Record<string, string>} */
const KEY_NAMES = {
  ArrowUp: "↑",
  ArrowDown: "↓",
  PageUp: "Page Up",
  PageDown: "Page Down",
  Delete: "Delete",
  "Shift+ArrowLeft": "Shift arrows",
  "-": "−",
};

/** @param {Command} command */
export function keyName({ keys: [key] }) {
  return KEY_NAMES[key] ?? key.toUpperCase();
}

/**
 * Text fields and the decision's menu, whose choices start with digits, keep every key. Other controls keep the keys
 * that move within them.
 * @param {KeyboardEvent} event
 */
function belongsToControl({ target, key }) {
  if (!(target instanceof Element)) return false;
  if (target.matches("textarea, #decide select, input:not([type=range], [type=radio], [type=checkbox])")) return true;
  return target.matches("input:not([type=checkbox]), select") && key.length > 1;
}

/** @param {Command[]} commands */
export function attachKeyboard(commands) {
  document.addEventListener("keydown", (event) => {
    // Many layouts type brackets with AltGr, which Windows reports as Ctrl and Alt.
    const modified = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    if (modified || belongsToControl(event)) return;
    if (document.querySelector("dialog[open]")) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : `${event.shiftKey ? "Shift+" : ""}${event.key}`;
    const command = commands.find(({ keys }) => keys.includes(key));
    if (!command) return;
    event.preventDefault();
    command.run(key);
  });
}

/**
 * @param {HTMLElement} list
 * @param {Record<string, Command[]>} groups
 */
export function listShortcuts(list, groups) {
  const sections = Object.entries(groups)
    .filter(([, commands]) => commands.length)
    .map(([heading, commands]) => {
      const rows = commands.flatMap((command) => [
        element("dt", element("kbd", keyName(command))),
        element("dd", command.label),
      ]);
      return element("section", element("h3", heading), element("dl", ...rows));
    });
  list.prepend(...sections);
}
