// Which part of a space the map shows. `x` grows to the right and `z`, the last axis, downwards.

const CHUNKS_TO_EDGE = 2 ** 23;
const CHUNK_PIXELS = { least: 1e-5, most: 8192 };
const EDGE_PIXELS = 30;
const FIT_SHARE = 0.86;

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

export class Camera {
  x = 0;
  z = 0;
  width = 0;
  height = 0;

  constructor(chunkSize) {
    this.chunkSize = chunkSize;
    /** In pixels for each unit of the world. */
    this.scale = 64 / chunkSize;
  }

  get chunkPixels() {
    return this.chunkSize * this.scale;
  }

  toScreen(x, z) {
    return [(x - this.x) * this.scale + this.width / 2, (z - this.z) * this.scale + this.height / 2];
  }

  toWorld(left, top) {
    return [(left - this.width / 2) / this.scale + this.x, (top - this.height / 2) / this.scale + this.z];
  }

  /** The rectangle in view, with a share of its size added on each side. */
  bounds(margin = 0) {
    const [across, down] = [this.width, this.height].map((pixels) => (pixels * (0.5 + margin)) / this.scale);
    return { left: this.x - across, right: this.x + across, top: this.z - down, bottom: this.z + down };
  }

  moveTo(x, z, scale = this.scale) {
    const edge = CHUNKS_TO_EDGE * this.chunkSize;
    [this.x, this.z] = [clamp(x, -edge, edge), clamp(z, -edge, edge)];
    this.scale = clamp(scale, CHUNK_PIXELS.least / this.chunkSize, CHUNK_PIXELS.most / this.chunkSize);
  }

  /** The top left corner stays, so that nothing jumps when the inspector opens. With `keepCenter`, the center does. */
  resize(width, height, keepCenter) {
    if (this.width && !keepCenter) this.pan((width - this.width) / 2, (height - this.height) / 2);
    [this.width, this.height] = [width, height];
  }

  /** Pans no more than it takes to have a point well inside the view. */
  reveal(x, z) {
    const [left, top] = this.toScreen(x, z);
    const beyond = (pixels, size) => pixels - clamp(pixels, EDGE_PIXELS, size - EDGE_PIXELS);
    this.pan(beyond(left, this.width), beyond(top, this.height));
  }

  pan(rightPixels, downPixels) {
    this.moveTo(this.x + rightPixels / this.scale, this.z + downPixels / this.scale);
  }

  /** What is at that place on the screen stays there. */
  zoom(factor, left = this.width / 2, top = this.height / 2) {
    const anchor = this.toWorld(left, top);
    this.moveTo(this.x, this.z, this.scale * factor);
    const [nowLeft, nowTop] = this.toScreen(...anchor);
    this.pan(nowLeft - left, nowTop - top);
  }

  fit({ left, right, top, bottom }) {
    const [across, down] = [right - left, bottom - top].map((size) => Math.max(size, 2 * this.chunkSize));
    this.moveTo((left + right) / 2, (top + bottom) / 2, FIT_SHARE * Math.min(this.width / across, this.height / down));
  }
}
