/**
 * Buttons anywhere on the page that lead into the images: `data-go-to` holds an LPS point as JSON, and `data-map` the
 * name of a heat map to show, at that point or else at its worst place.
 */

/** @import { ViewState } from "./state.js" */

/** @param {ViewState} state */
export function attachLinks(state) {
  document.addEventListener("click", ({ target }) => {
    const button = target instanceof Element ? target.closest("[data-go-to], [data-map]") : null;
    if (!(button instanceof HTMLElement)) return;
    const { goTo, map } = button.dataset;
    /** @type {HTMLElement | null} */ (document.querySelector("[aria-controls=images]"))?.click();
    if (map) state.update({ mapName: map, showBefore: false });
    if (goTo) state.jumpToPatient(JSON.parse(goTo));
    else if (state.heatMap?.places.length) state.jumpTo(state.heatMap.places[0]);
  });
}
