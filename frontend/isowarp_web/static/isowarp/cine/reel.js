/**
 * A cine's frames and outlines, fetched a few seconds at a time.
 *
 * @typedef {object} Cine
 * @property {[number, number]} size Rows and columns.
 * @property {[number, number]} spacing_mm
 * @property {number} planes
 * @property {number} chunk_frames
 * @property {number} reference_frame
 * @property {Record<string, string>} edges
 * @property {number[]} times_s
 * @property {string[]} statuses
 * @property {boolean[]} forecast
 * @property {{name: string, colour: number[] | null}[]} structures
 *
 * @typedef {{actual: Uint8Array, estimate: Uint8Array, forecast: Uint8Array, outlines: number[][][]}} Moment
 */

const MOST_CHUNKS = 64;

export class Reel {
  /** @type {Map<string, Promise<[ArrayBuffer, {outlines: number[][][][]}]>>} */
  #chunks = new Map();

  /**
   * @param {string} url
   * @param {Cine} cine
   */
  constructor(url, cine) {
    this.url = url;
    this.cine = cine;
  }

  /**
   * @param {number} plane
   * @param {number} frame
   * @returns {Promise<Moment>}
   */
  async at(plane, frame) {
    const { size, chunk_frames: count, times_s: times } = this.cine;
    const number = Math.floor(frame / count);
    const wanted = this.#chunk(plane, number);
    if ((number + 1) * count < times.length) this.#chunk(plane, number + 1).catch(() => {});
    const [pixels, { outlines }] = await wanted;
    const area = size[0] * size[1];
    const image = (/** @type {number} */ kind) => new Uint8Array(pixels, (3 * (frame % count) + kind) * area, area);
    return { actual: image(0), estimate: image(1), forecast: image(2), outlines: outlines[frame % count] };
  }

  /**
   * @param {number} plane
   * @param {number} number
   */
  #chunk(plane, number) {
    const name = `plane-${plane}-${number}`;
    let chunk = this.#chunks.get(name);
    if (!chunk) {
      chunk = Promise.all([
        this.#get(`${name}.bin`).then((response) => response.arrayBuffer()),
        this.#get(`${name}.json`).then((response) => response.json()),
      ]);
      chunk.catch(() => this.#chunks.delete(name));
      this.#chunks.set(name, chunk);
      if (this.#chunks.size > MOST_CHUNKS) this.#chunks.delete([...this.#chunks.keys()][0]);
    }
    return chunk;
  }

  /** @param {string} name */
  async #get(name) {
    // A cine that is left playing must not keep its session open.
    const response = await fetch(this.url + name, { headers: { "X-Background": "1" } });
    if (!response.ok || response.redirected) throw new Error("The frames could not be loaded.");
    return response;
  }
}
