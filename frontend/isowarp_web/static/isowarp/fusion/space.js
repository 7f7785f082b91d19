/** Poses and cameras, as in `isowarp.geometry.poses` and `projection`. Matrices are lists of rows. */

/** @typedef {number[]} Vector @typedef {number[][]} Matrix */

/** @param {Vector} a @param {Vector} b */
export const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
/** @param {Vector} a @param {Vector} b */
export const cross = (a, b) => [0, 1, 2].map((i) => a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3]);
/** `a + factor × b`. @param {Vector} a @param {Vector} b */
export const add = (a, b, factor = 1) => a.map((value, i) => value + factor * b[i]);
/** @param {Matrix} a @param {Matrix} b */
export const times = (a, b) => a.map((row) => b[0].map((_, j) => row.reduce((sum, v, k) => sum + v * b[k][j], 0)));
/** @param {Matrix} matrix @param {Vector} point */
export const apply = (matrix, point) => matrix.slice(0, 3).map((row) => dot([...point, 1], row));

/** The point's column and row. @param {Matrix} camera @param {Vector} point */
export function project(camera, point) {
  const [column, row, depth] = apply(camera, point);
  return [column / depth, row / depth];
}

/**
 * The steps in space that move a point by one column and by one row, without changing its depth.
 * @param {Matrix} camera @param {Vector} point
 */
export function pixelSteps(camera, point) {
  const [a, b, c] = camera.map((row) => row.slice(0, 3));
  const scale = apply(camera, point)[2] / dot(a, cross(b, c));
  return [cross(b, c), cross(c, a)].map((step) => step.map((value) => value * scale));
}

/** A 3×3 turn about a unit axis. @param {Vector} axis @param {number} degrees */
export function turn(axis, degrees) {
  const [cosine, sine] = [Math.cos((degrees * Math.PI) / 180), Math.sin((degrees * Math.PI) / 180)];
  return AXES.map((row, i) =>
    row.map((same, j) => same * cosine + axis[i] * axis[j] * (1 - cosine) + sine * cross(axis, AXES[j])[i]),
  );
}

const AXES = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
];

/** The 3×3 turn about L, then P, then S. @param {Vector} degrees */
export const fromAngles = (degrees) => AXES.map((axis, i) => turn(axis, degrees[i])).reduce((a, b) => times(b, a));

/** The inverse of `fromAngles`. @param {Matrix} m */
export function toAngles(m) {
  const radians = [Math.atan2(m[2][1], m[2][2]), Math.atan2(-m[2][0], Math.hypot(m[0][0], m[1][0])), Math.atan2(m[1][0], m[0][0])];
  return radians.map((value) => (value * 180) / Math.PI);
}

/** The 4×4 motion of three shifts and three angles. @param {Vector} six @param {Vector} pivot */
export function fromSix(six, pivot) {
  const rows = fromAngles(six.slice(3)).map((row, i) => [...row, pivot[i] - dot(row, pivot) + six[i]]);
  return [...rows, [0, 0, 0, 1]];
}
