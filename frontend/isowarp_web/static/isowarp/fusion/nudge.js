/** The nudge. Its six numbers live in the form that runs the alignment again. */

import { find } from "../dom.js";
import { add, cross, dot, fromAngles, fromSix, pixelSteps, project, times, toAngles, turn } from "./space.js";

/** @typedef {import("./space.js").Matrix} Matrix @typedef {import("./space.js").Vector} Vector */

export class Nudge {
  /** @param {HTMLFormElement} form @param {Vector} pivot */
  constructor(form, pivot) {
    this.form = form;
    this.pivot = pivot;
    this.inputs = [...find(form, ".six", HTMLElement).querySelectorAll("input")];
  }

  get six() {
    return this.inputs.map((input) => input.valueAsNumber || 0);
  }

  set six(values) {
    this.inputs.forEach((input, i) => (input.value = String(Number(values[i].toFixed(2)))));
    this.form.closest("details")?.setAttribute("open", "");
  }

  /** Null while nothing is nudged. */
  get matrix() {
    return this.six.some(Boolean) ? fromSix(this.six, this.pivot) : null;
  }

  /** @param {boolean} chosen */
  set fromStart(chosen) {
    find(this.form, "[name=from_start]", HTMLInputElement).value = String(chosen);
  }

  /** Move `six` so that it follows the pointer. @param {Vector} six @param {Matrix} camera @param {Vector} pixels */
  shift(six, camera, pixels) {
    const [across, down] = pixelSteps(camera, add(this.pivot, six));
    this.six = [...add(add(six.slice(0, 3), across, pixels[0]), down, pixels[1]), ...six.slice(3)];
  }

  /**
   * Turn `six` about the beam, by the angle between two places as seen from the pivot.
   * @param {Vector} six @param {Matrix} camera @param {Vector} from @param {Vector} to
   */
  turn(six, camera, from, to) {
    const pivot = add(this.pivot, six);
    const [x, y] = project(camera, pivot);
    const radians = Math.atan2(to[1] - y, to[0] - x) - Math.atan2(from[1] - y, from[0] - x);
    const [across, down] = pixelSteps(camera, pivot);
    const normal = cross(across, down);
    const axis = normal.map((value) => value / Math.sqrt(dot(normal, normal)));
    const turned = times(turn(axis, (radians * 180) / Math.PI), fromAngles(six.slice(3)));
    this.six = [...six.slice(0, 3), ...toAngles(turned)];
  }
}
