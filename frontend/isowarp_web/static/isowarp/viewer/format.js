/** Numbers as the viewer prints them. */

/**
 * With a true minus sign, and never "−0".
 * @param {number} value
 * @param {number} decimals
 */
export function decimal(value, decimals) {
  const text = Math.abs(value).toFixed(decimals);
  return value < 0 && Number(text) > 0 ? `−${text}` : text;
}

/**
 * Whole numbers stay whole, and others keep at least so many significant digits.
 * @param {number} value
 */
export function significant(value, digits = 4) {
  if (Number.isInteger(value)) return decimal(value, 0);
  return decimal(value, Math.min(12, Math.max(0, digits - 1 - Math.floor(Math.log10(Math.abs(value))))));
}

/**
 * A setting or a tick, without trailing zeros.
 * @param {number} value
 */
export function brief(value) {
  return `${Number(value.toPrecision(6))}`;
}

/**
 * @param {number} value
 * @param {string} unit
 */
export function withUnit(value, unit) {
  if (unit === "Gy") return `${decimal(value, value < 1 ? 3 : 2)} Gy`;
  return `${unit === "HU" ? decimal(value, Number.isInteger(value) ? 0 : 1) : significant(value)} ${unit}`.trim();
}
