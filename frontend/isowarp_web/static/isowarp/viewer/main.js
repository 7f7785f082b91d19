/**
 * Assembles the viewer. A new overlay is one file in layers/ and one entry in `layers()`. Another module of the page
 * can import `state`, to follow or move the view.
 */

import { find } from "../dom.js";
import { commandsFor } from "./commands.js";
import { attachDosePanel, showDose } from "./dose_panel.js";
import { attachKeyboard, listShortcuts } from "./keyboard.js";
import { ContourLayer } from "./layers/contours.js";
import { DeformationLayer } from "./layers/deformation.js";
import { DoseLayer } from "./layers/dose.js";
import { HeatMapLayer } from "./layers/heat_map.js";
import { ImageLayer } from "./layers/images.js";
import { MarkLayer } from "./layers/marks.js";
import { attachLegend, attachMapMenu } from "./legend.js";
import { link } from "./linking.js";
import { attachLinks } from "./links.js";
import { Pane } from "./pane.js";
import { showReadout } from "./readout.js";
import { Scene } from "./scene.js";
import { ViewState } from "./state.js";
import { attachStructureList } from "./structure_list.js";
import { attachGridSettings, attachToolPanel } from "./tool_panel.js";
import { attachToolbar } from "./toolbar.js";
import { attachTools } from "./tools.js";

/** One pane's layers, from the bottom up. */
function layers() {
  const voxels = [new ImageLayer(), new HeatMapLayer(), new DoseLayer()];
  return [...voxels, new DeformationLayer(), new ContourLayer(), new MarkLayer()];
}

/**
 * Three panes of one scene, and their status bar.
 * @param {Element} screen
 */
function attachScreen(screen) {
  if (!(screen instanceof HTMLElement)) throw new Error("The page has no screen.");
  const manifest = JSON.parse(find(screen, "script", HTMLScriptElement).text);
  const own = new ViewState(new Scene(manifest, screen.dataset.sliceUrl ?? ""));
  const read = () => showReadout(screen, own);
  own.addEventListener("change", read);
  own.addEventListener("change", attachLegend(screen, own));
  for (const axis of [0, 1, 2]) {
    attachTools(new Pane(find(screen, `.pane[data-axis="${axis}"]`, HTMLElement), own, layers(), read));
  }
  return own;
}

const root = find(document, ".viewer", HTMLElement);
const states = [...root.querySelectorAll(".screen")].map(attachScreen);
export const [state] = states;
if (states[1]) link(state, states[1]);
const scenes = states.map(({ scene }) => scene);
const [structures, tools, grid] = ["structures", "guiding", "grid"].map((id) => document.getElementById(id));

const help = find(root, "dialog", HTMLDialogElement);
const groups = commandsFor(state, scenes, Boolean(tools), () => help.showModal());
const commands = Object.values(groups).flat();
listShortcuts(find(help, ".shortcuts", HTMLElement), groups);
attachKeyboard(commands);
attachLinks(state);

const followers = attachToolbar(root, state, commands);
if (root.querySelector("[name=heat-map]")) followers.push(attachMapMenu(root, state));
if (tools) followers.push(...attachToolPanel(tools, state));
if (grid) followers.push(attachGridSettings(grid, state));
if (state.scene.manifest.doses.length) {
  const legend = find(root, ".dose-legend", HTMLElement);
  followers.push(attachDosePanel(find(document, "#dose", HTMLElement), legend, state));
}
state.addEventListener("change", () => {
  root.classList.toggle("maximised", state.maximised);
  root.dataset.tool = state.tool;
  for (const follow of followers) follow();
});

const firstDose = state.scene.manifest.doses.find(({ shown }) => shown);
showDose(state, firstDose);
if (structures) attachStructureList(structures, state);
