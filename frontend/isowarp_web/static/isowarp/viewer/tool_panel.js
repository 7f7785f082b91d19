/** The panel beside a registration: landmarks, alignment by hand, the re-run that they guide, and the grid's settings. */

import { find, setText } from "../dom.js";
import { alignmentFor, attachAligning } from "./aligning.js";
import { attachLandmarkList } from "./landmarks.js";

/** @import { ViewState } from "./state.js" */
/** @import { Follow } from "./toolbar.js" */

/**
 * @param {HTMLElement} panel
 * @param {ViewState} state
 * @returns {Follow[]}
 */
export function attachToolPanel(panel, state) {
  const tab = find(document, "[aria-controls=tools-tab]", HTMLElement);
  const form = document.getElementById("rerun");
  let tool = state.tool;
  const open = () => {
    if (tool !== state.tool && ["landmarks", "align"].includes(state.tool)) tab.click();
    tool = state.tool;
  };
  return [
    open,
    attachLandmarkList(find(panel, "#landmarks", HTMLElement), state),
    attachAligning(find(panel, "#aligning", HTMLElement), state),
    ...(form ? [fillForm(form, state)] : []),
  ];
}

/**
 * @param {HTMLElement} section
 * @param {ViewState} state
 * @returns {Follow}
 */
export function attachGridSettings(section, state) {
  const spacing = find(section, "[name=grid-mm]", HTMLSelectElement);
  const rigid = find(section, "[name=with-rigid]", HTMLInputElement);
  spacing.addEventListener("change", () => state.update({ gridMm: Number(spacing.value) }));
  rigid.addEventListener("change", () => state.update({ withRigid: rigid.checked }));
  return () => ([spacing.value, rigid.checked] = [`${state.gridMm}`, state.withRigid]);
}

/**
 * @param {HTMLElement} form
 * @param {ViewState} state
 * @returns {Follow}
 */
function fillForm(form, state) {
  const [landmarks, alignment] = ["landmarks", "alignment"].map((name) =>
    find(form, `[name=${name}]`, HTMLInputElement),
  );
  const use = find(form, ".landmark-use", HTMLElement);
  return () => {
    const { scene, pairs, adjustment } = state;
    landmarks.value = JSON.stringify(pairs.map(({ fixed, movingMm }) => [...scene.toPatient(fixed.at), ...movingMm]));
    alignment.value = JSON.stringify(adjustment ? alignmentFor(scene, adjustment).fixedToMoving.flat() : []);
    use.hidden = !pairs.length;
    const given = [
      ...(pairs.length ? [`your ${pairs.length} landmark pair${pairs.length > 1 ? "s" : ""}`] : []),
      ...(adjustment ? ["your alignment as its start"] : []),
    ];
    setText(form, "given", given.length ? `It adds ${given.join(", and ")}.` : "");
  };
}
