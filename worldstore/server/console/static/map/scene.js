// Draws the latest sample on the canvas, and finds what is at a place on it. A frame is drawn only when it would differ.

import { theme } from "../theme.js";
import { DENSITY_RAMPS, archetypeColor, rampColor } from "./colors.js";
import { circlePen, pixelPen } from "./pens.js";

const GRID_PIXELS = 24;
const CIRCLES_BELOW_POINTS = 1000;
const REACH_PIXELS = 12;
const GLIDE = { longestMs: 600, farthestPixels: 150, leastPixels: 1 };
const stillness = matchMedia("(prefers-reduced-motion: reduce)");

export class Scene {
  sample = null;
  /** The selected entity's `[x, z]`, if it is in this space. */
  marker = null;
  selected = null;
  /** If it is not undefined, the other archetypes fade. */
  highlighted = undefined;
  #canvas;
  #camera;
  #density = null;
  #sampledAt = 0;
  #glideMs = 0;
  #frame = null;

  constructor(canvas, camera) {
    this.#canvas = canvas;
    this.#camera = camera;
  }

  show(sample) {
    const now = performance.now();
    const moved = sample?.groups && this.#prepareGlide(sample.groups);
    this.#glideMs = moved && !stillness.matches ? Math.min(now - this.#sampledAt, GLIDE.longestMs) : 0;
    [this.sample, this.#sampledAt] = [sample, now];
    this.restyle();
  }

  restyle() {
    this.#density = this.sample?.cells && densityImage(this.sample.cells);
    this.redraw();
  }

  redraw() {
    this.#frame ??= requestAnimationFrame(() => this.draw());
  }

  draw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = null;
    const [canvas, { width, height }] = [this.#canvas, this.#camera];
    const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== across || canvas.height !== down) [canvas.width, canvas.height] = [across, down];
    const context = canvas.getContext("2d");
    const ink = getComputedStyle(canvas).color;
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width, height);
    if (this.#density) this.#drawDensity(context);
    this.#drawGrid(context, ink);
    const left = this.#glideLeft();
    const marker = this.sample?.groups && this.#drawPoints(context, left);
    if (this.marker) this.#drawMarker(context, ink, marker ?? this.marker);
    if (left > 0) this.redraw();
  }

  /** The nearest entity within reach, as `{ id, archetype }`. Of several in one spot, the one after the selected. */
  entityAt(left, top, reachPixels = REACH_PIXELS) {
    const [x, z] = this.#camera.toWorld(left, top);
    const back = this.#glideLeft();
    const found = [];
    for (const { archetype, ids, xs, zs, backXs, backZs } of this.sample?.groups ?? []) {
      if (this.highlighted !== undefined && archetype !== this.highlighted) continue;
      for (let at = 0; at < ids.length; at++) {
        const pixels = Math.hypot(xs[at] + backXs[at] * back - x, zs[at] + backZs[at] * back - z) * this.#camera.scale;
        if (pixels < reachPixels) found.push({ id: ids[at], archetype, pixels });
      }
    }
    found.sort((one, other) => one.pixels - other.pixels);
    const spot = found.filter(({ pixels }) => pixels < found[0].pixels + 1);
    return spot[(spot.findIndex(({ id }) => id === this.selected) + 1) % spot.length] ?? null;
  }

  /** How many entities the density cell there has. */
  countAt(left, top) {
    const cells = this.sample?.cells;
    if (!cells) return 0;
    const [x, z] = this.#camera.toWorld(left, top);
    const [column, line] = [x - cells.left, z - cells.top].map((offset) => Math.floor(offset / cells.size));
    return column >= 0 && column < cells.columns ? (cells.counts[line * cells.columns + column] ?? 0) : 0;
  }

  /** Gives each point the way back to where it is drawn now, so that it glides. Says whether any would be seen to. */
  #prepareGlide(groups) {
    const earlier = new Map(this.sample?.groups?.map((group) => [group.archetype, group]));
    const back = this.#glideLeft();
    let moved = false;
    for (const group of groups) {
      const { archetype, ids, xs, zs } = group;
      const old = earlier.get(archetype);
      const places = new Map(old?.ids.map((id, at) => [id, at]));
      group.color = archetypeColor(archetype);
      [group.backXs, group.backZs] = [new Float64Array(ids.length), new Float64Array(ids.length)];
      for (let at = 0; at < ids.length; at++) {
        const was = places.get(ids[at]);
        if (was === undefined) continue;
        const [dx, dz] = [old.xs[was] + old.backXs[was] * back - xs[at], old.zs[was] + old.backZs[was] * back - zs[at]];
        const pixels = (Math.abs(dx) + Math.abs(dz)) * this.#camera.scale;
        if (pixels > GLIDE.leastPixels && pixels < GLIDE.farthestPixels) [group.backXs[at], group.backZs[at], moved] = [dx, dz, true];
      }
    }
    return moved;
  }

  #glideLeft() {
    return this.#glideMs && Math.max(0, 1 - (performance.now() - this.#sampledAt) / this.#glideMs);
  }

  #drawGrid(context, ink) {
    const camera = this.#camera;
    const step = camera.chunkSize * gridChunks(camera);
    const { left, right, top, bottom } = camera.bounds();
    context.fillStyle = ink;
    for (let line = Math.ceil(left / step); line * step <= right; line++) {
      context.globalAlpha = line === 0 ? 0.22 : 0.07;
      context.fillRect(Math.floor(camera.toScreen(line * step, 0)[0]), 0, 1, camera.height);
    }
    for (let line = Math.ceil(top / step); line * step <= bottom; line++) {
      context.globalAlpha = line === 0 ? 0.22 : 0.07;
      context.fillRect(0, Math.floor(camera.toScreen(0, line * step)[1]), camera.width, 1);
    }
    context.globalAlpha = 1;
  }

  #drawDensity(context) {
    const { left, top, columns, lines, size } = this.sample.cells;
    const pixels = size * this.#camera.scale;
    context.imageSmoothingEnabled = false;
    context.drawImage(this.#density, ...this.#camera.toScreen(left, top), columns * pixels, lines * pixels);
  }

  /** Gives where the selected entity was drawn, if it was. */
  #drawPoints(context, back) {
    const { x, z, scale, width, height } = this.#camera;
    const { groups, count } = this.sample;
    const radius = Math.max(1.5, Math.min(5, 0.22 * Math.sqrt((width * height) / count)));
    const pen = (count < CIRCLES_BELOW_POINTS ? circlePen : pixelPen)(context, radius, this.#camera);
    let selected;
    for (const { archetype, color, ids, xs, zs, backXs, backZs } of groups) {
      pen.use(color, this.highlighted === undefined || archetype === this.highlighted ? 1 : 0.12);
      for (let at = 0; at < ids.length; at++) {
        const pointX = xs[at] + backXs[at] * back;
        const pointZ = zs[at] + backZs[at] * back;
        const left = (pointX - x) * scale + width / 2;
        const top = (pointZ - z) * scale + height / 2;
        if (left < -radius || left > width + radius || top < -radius || top > height + radius) continue;
        if (ids[at] === this.selected) selected = { place: [pointX, pointZ], color, left, top };
        pen.dot(left, top);
      }
    }
    if (selected) {
      // Again, on top: in a pile, the ring would otherwise be around another entity's colour.
      pen.use(selected.color, 1);
      pen.dot(selected.left, selected.top);
    }
    pen.finish();
    return selected?.place;
  }

  #drawMarker(context, ink, place) {
    context.strokeStyle = ink;
    context.lineWidth = 2;
    context.beginPath();
    context.arc(...this.#camera.toScreen(...place), 10, 0, 2 * Math.PI);
    context.stroke();
  }
}

/** How many chunks lie between two lines of the grid. */
export function gridChunks(camera) {
  return 2 ** Math.max(0, Math.ceil(Math.log2(GRID_PIXELS / camera.chunkPixels)));
}

/** One pixel for each cell, so that a frame costs the same however many there are. */
function densityImage({ columns, lines, counts, most }) {
  const ramp = DENSITY_RAMPS[theme.dark ? "dark" : "light"];
  const image = new ImageData(columns, lines);
  counts.forEach((count, at) => {
    if (count) image.data.set([...rampColor(ramp, Math.sqrt(count / most)), 255], at * 4);
  });
  const canvas = new OffscreenCanvas(columns, lines);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}
