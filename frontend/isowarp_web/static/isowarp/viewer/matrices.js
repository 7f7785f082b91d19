/**
 * Points, and the affine matrices that move them.
 * @typedef {number[][]} Matrix Three rows of four. A fourth row is ignored.
 */

/** @type {Matrix} */
export const IDENTITY = [
  [1, 0, 0, 0],
  [0, 1, 0, 0],
  [0, 0, 1, 0],
];

/**
 * @param {Matrix} matrix
 * @param {ArrayLike<number>} point
 */
export function apply([x, y, z], point) {
  const [a, b, c] = [point[0], point[1], point[2]];
  return [
    x[0] * a + x[1] * b + x[2] * c + x[3],
    y[0] * a + y[1] * b + y[2] * c + y[3],
    z[0] * a + z[1] * b + z[2] * c + z[3],
  ];
}

/**
 * @param {Matrix} second
 * @param {Matrix} first The one that acts first.
 * @returns {Matrix}
 */
export function compose(second, first) {
  return second
    .slice(0, 3)
    .map((row) =>
      row.map((last, j) => row[0] * first[0][j] + row[1] * first[1][j] + row[2] * first[2][j] + (j < 3 ? 0 : last)),
    );
}

/**
 * @param {Matrix} matrix With perpendicular columns, as a rigid motion and a grid have.
 * @returns {Matrix}
 */
export function invert([x, y, z]) {
  return [0, 1, 2].map((i) => {
    const square = x[i] ** 2 + y[i] ** 2 + z[i] ** 2;
    return [x[i], y[i], z[i], -(x[i] * x[3] + y[i] * y[3] + z[i] * z[3])].map((part) => part / square);
  });
}

/**
 * Turn about a pivot by Rodrigues' formula, and then shift.
 * @param {number[]} degrees A rotation vector: its direction is the right-handed axis, and its length the angle.
 * @param {number[]} pivot
 * @param {number[]} shift
 * @returns {Matrix}
 */
export function rigidMotion(degrees, pivot, shift) {
  const length = Math.hypot(...degrees);
  const axis = degrees.map((part) => (length ? part / length : 0));
  const [cos, sin] = [Math.cos((length * Math.PI) / 180), Math.sin((length * Math.PI) / 180)];
  const turn = IDENTITY.map((unit, i) => {
    const across = cross(unit, axis);
    return [...axis.map((part, j) => cos * unit[j] + sin * across[j] + (1 - cos) * axis[i] * part), 0];
  });
  const turned = apply(turn, pivot);
  return turn.map((row, i) => row.with(3, pivot[i] - turned[i] + shift[i]));
}

/**
 * @param {number[]} a
 * @param {number[]} b
 */
export function cross(a, b) {
  return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
}

/**
 * @param {number[]} from
 * @param {number[]} to
 */
export function difference(from, to) {
  return to.map((part, i) => part - from[i]);
}

/**
 * @param {number[]} from
 * @param {number[]} to
 */
export function distance(from, to) {
  return Math.hypot(...difference(from, to));
}
