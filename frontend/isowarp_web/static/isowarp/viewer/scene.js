/**
 * The images on the server: their geometry, and the slices fetched so far.
 *
 * Axis 0 runs towards the feet, 1 towards the back and 2 towards the patient's left. Plane `a` lies across axis `a`.
 *
 * @typedef {{level: number, width: number}} Window
 * @typedef {{name: string, dtype: "<i2" | "<f2" | "<f4"}} Channel
 * @typedef {Channel & {modality: string, unit: string, window: Window, full_window: Window}} ImageChannel
 * @typedef {Channel & {label: string, unit: string, note: string, limits: [number, number],
 *   worst: "low" | "high" | "both", places: number[][], tolerance?: number | null, hatched?: boolean}} HeatMap
 * @typedef {{steps: number[], rigid_fixed_to_moving: number[][], is_linear: boolean}} Field
 * @typedef {{name: string, label: string, quantity: string, unit: string, max: number, hottest_mm: number[],
 *   shown: boolean}} Dose
 * @typedef {{name: string, tilt_degrees: number, labels: Record<string, string>}} Plane
 * @typedef {{shape: number[], spacing_mm: number[], index_to_patient: number[][], planes: Plane[], start: number[],
 *   images: ImageChannel[], heat_maps: HeatMap[], doses: Dose[], focus_mm: number[] | null, field?: Field,
 *   frame?: {centre: number[], zoom: number}}} Manifest
 */

import { apply, invert } from "./matrices.js";

/** At every few voxels of a slice and at its last: the LPS displacement, and then 1 inside the body. */
export const FIELD = "field";
const CACHE_BYTES = 192 * 2 ** 20;
const UNKNOWN_INT16 = -32768;

/**
 * The axes that a plane draws downwards and to the right.
 * @param {number} axis
 */
export function inPlaneAxes(axis) {
  return { down: axis === 0 ? 1 : 0, right: axis === 2 ? 1 : 2 };
}

/**
 * Fetch, with any failure put into words for the user.
 * @param {string} url
 * @param {string} what
 */
export async function download(url, what) {
  const response = await fetch(url).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.redirected) throw new Error("You have been signed out. Reload the page to sign in.");
  if (!response.ok) throw new Error(`The server could not send ${what} (error ${response.status}).`);
  return response;
}

export class Scene {
  /** @type {Map<string, Float32Array>} Least recently used first. */
  #cache = new Map();
  #cachedBytes = 0;
  /** @type {Map<string, Promise<void>>} */
  #pending = new Map();

  /**
   * @param {Manifest} manifest
   * @param {string} sliceUrl
   */
  constructor(manifest, sliceUrl) {
    this.manifest = manifest;
    this.sliceUrl = sliceUrl;
    this.shape = manifest.shape;
    this.spacingMm = manifest.spacing_mm;
    this.fixed = manifest.images[0];
    this.moving = manifest.images.find((image) => image.name === "warped");
    this.bothHounsfield = this.fixed.unit === "HU" && this.moving?.unit === "HU";
    this.patientToIndex = invert(manifest.index_to_patient);
    this.fieldNodes = (manifest.field?.steps ?? []).map((step, axis) => Math.ceil((this.shape[axis] - 1) / step) + 1);
  }

  /**
   * @param {number[]} index
   * @returns {number[]} LPS, in mm.
   */
  toPatient(index) {
    return apply(this.manifest.index_to_patient, index);
  }

  /**
   * @param {number[]} pointsMm LPS points, end to end.
   * @returns {Float32Array} Their fractional voxels, end to end.
   */
  toIndices(pointsMm) {
    const indices = new Float32Array(pointsMm.length);
    this.patientToIndex.forEach(([x, y, z, offset], axis) => {
      for (let i = 0; i < pointsMm.length; i += 3) {
        indices[i + axis] = x * pointsMm[i] + y * pointsMm[i + 1] + z * pointsMm[i + 2] + offset;
      }
    });
    return indices;
  }

  /**
   * A slice that has been fetched, row by row, with NaN where nothing is known and infinity where it is unverified.
   * @param {string} channel
   * @param {number} axis
   * @param {number} index
   */
  slice(channel, axis, index) {
    const key = `${channel}/${axis}/${index}`;
    const values = this.#cache.get(key);
    if (values) {
      this.#cache.delete(key);
      this.#cache.set(key, values);
    }
    return values;
  }

  /**
   * A voxel's value from any fetched slice through it: NaN if it is unknown, undefined if none has arrived.
   * @param {string} channel
   * @param {number[]} voxel
   */
  valueAt(channel, voxel) {
    for (const axis of [0, 1, 2]) {
      const { down, right } = inPlaneAxes(axis);
      const values = this.slice(channel, axis, voxel[axis]);
      if (values) return values[voxel[down] * this.shape[right] + voxel[right]];
    }
    return undefined;
  }

  /**
   * Fetch whichever of the channels are missing for one slice, in one request.
   * @param {string[]} channels
   * @param {number} axis
   * @param {number} index
   */
  async load(channels, axis, index) {
    const missing = channels.filter((channel) => !this.slice(channel, axis, index));
    if (!missing.length) return;
    const query = new URLSearchParams({ channels: missing.join(","), axis: `${axis}`, index: `${index}` }).toString();
    let request = this.#pending.get(query);
    if (!request) {
      request = download(`${this.sliceUrl}?${query}`, "this slice")
        .then((response) => response.arrayBuffer())
        .then((buffer) => this.#store(buffer, missing, axis, index))
        .finally(() => this.#pending.delete(query));
      this.#pending.set(query, request);
    }
    await request;
  }

  /**
   * @param {ArrayBuffer} buffer
   * @param {string[]} names
   * @param {number} axis
   * @param {number} index
   */
  #store(buffer, names, axis, index) {
    const { down, right } = inPlaneAxes(axis);
    const channels = [...this.manifest.images, ...this.manifest.heat_maps];
    let offset = 0;
    for (const name of names) {
      const dtype = channels.find((channel) => channel.name === name)?.dtype ?? "<f4";
      const count =
        name === FIELD ? 4 * this.fieldNodes[down] * this.fieldNodes[right] : this.shape[down] * this.shape[right];
      const start = offset;
      offset += count * (dtype === "<f4" ? 4 : 2);
      if (this.slice(name, axis, index)) continue;
      const values =
        dtype === "<f4"
          ? new Float32Array(buffer.slice(start, offset))
          : decode(new Uint16Array(buffer, start, count), MEANINGS[dtype]);
      this.#cache.set(`${name}/${axis}/${index}`, values);
      this.#cachedBytes += values.byteLength;
    }
    for (const [key, values] of this.#cache) {
      if (this.#cachedBytes <= CACHE_BYTES) break;
      this.#cache.delete(key);
      this.#cachedBytes -= values.byteLength;
    }
  }
}

/** The value of each pattern of 16 bits. */
const MEANINGS = { "<i2": new Float32Array(2 ** 16), "<f2": new Float32Array(2 ** 16) };
for (let bits = 0; bits < 2 ** 16; bits++) {
  const [whole, exponent, fraction] = [(bits << 16) >> 16, (bits >> 10) & 31, bits & 1023];
  const finite = exponent ? (1024 + fraction) * (1 << exponent) : 2 * fraction;
  const size = exponent < 31 ? finite / 2 ** 25 : fraction ? NaN : Infinity;
  MEANINGS["<i2"][bits] = whole === UNKNOWN_INT16 ? NaN : whole;
  MEANINGS["<f2"][bits] = whole < 0 ? -size : size;
}

/**
 * @param {Uint16Array} stored
 * @param {Float32Array} meanings
 */
function decode(stored, meanings) {
  const values = new Float32Array(stored.length);
  for (let i = 0; i < stored.length; i++) values[i] = meanings[stored[i]];
  return values;
}
