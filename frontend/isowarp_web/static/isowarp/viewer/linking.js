/** Two scenes on one grid, kept at the same place and in the same style. */

/** @import { ViewState } from "./state.js" */

/**
 * @param {ViewState} first
 * @param {ViewState} second
 */
export function link(first, second) {
  let copying = false;
  for (const [source, target] of [
    [first, second],
    [second, first],
  ]) {
    source.addEventListener("change", () => {
      if (copying) return;
      copying = true;
      target.update({ ...source, scene: target.scene });
      copying = false;
    });
  }
}
