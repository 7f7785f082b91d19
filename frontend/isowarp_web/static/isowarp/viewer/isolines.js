/** Paths through a slice of values, in voxels: its lines of equal value, and the area of one value. */

/**
 * One path for each level, by marching squares. A square with an unknown corner gets no line.
 * @param {Float32Array} values
 * @param {number} columns
 * @param {number[]} levels Ascending.
 */
export function isolines(values, columns, levels) {
  const paths = levels.map(() => new Path2D());
  const lowest = levels[0];
  // The first level above a square's lowest corner. It is near the last square's, so it is found by walking.
  let first = 0;
  for (let row = 0; row < values.length / columns - 1; row++) {
    for (let column = 0, i = row * columns; column < columns - 1; column++, i++) {
      const high = Math.max(values[i], values[i + 1], values[i + columns + 1], values[i + columns]);
      if (!(high >= lowest)) continue;
      const low = Math.min(values[i], values[i + 1], values[i + columns + 1], values[i + columns]);
      while (first > 0 && levels[first - 1] > low) first--;
      while (levels[first] <= low) first++;
      for (let k = first; levels[k] <= high; k++) {
        const corners = [i, i + 1, i + columns + 1, i + columns].map((corner) => values[corner] - levels[k]);
        crossSquare(paths[k], column, row, corners);
      }
    }
  }
  return paths;
}

/**
 * @param {Path2D} path
 * @param {number} column
 * @param {number} row
 * @param {number[]} corners How far each lies above the level, clockwise from the top left.
 */
function crossSquare(path, column, row, corners) {
  let started = false;
  corners.forEach((from, side) => {
    const to = corners[(side + 1) % 4];
    if (from < 0 === to < 0) return;
    const t = from / (from - to);
    path[started ? "lineTo" : "moveTo"](column + [t, 1, 1 - t, 0][side], row + [0, t, 1, 1 - t][side]);
    started = !started;
  });
}

/**
 * The voxels that hold a value, which may be NaN. Rows that are alike share their rectangles.
 * @param {Float32Array} values
 * @param {number} columns
 * @param {number} value
 */
export function areaOf(values, columns, value) {
  const path = new Path2D();
  const rows = values.length / columns;
  /** @type {number[]} */
  let open = [];
  for (let row = 0, top = 0; row <= rows; row++) {
    const edges = [];
    for (let column = 0; row < rows && column <= columns; column++) {
      const holds = column < columns && Object.is(values[row * columns + column], value);
      if (holds !== (edges.length % 2 === 1)) edges.push(column);
    }
    if (`${edges}` === `${open}`) continue;
    for (let i = 0; i < open.length; i += 2) path.rect(open[i] - 0.5, top - 0.5, open[i + 1] - open[i], row - top);
    [open, top] = [edges, row];
  }
  return path;
}
