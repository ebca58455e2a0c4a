// The map of one spatial component: its canvas and controls, kept up to date while it is shown.

import { sql } from "../api.js";
import { fill, h } from "../dom.js";
import { live } from "../live.js";
import { paced } from "../pacing.js";
import { button, emptyState, errorBox, iconButton } from "../parts.js";
import { session } from "../session.js";
import { theme } from "../theme.js";
import { formatCount } from "../values.js";
import { Camera } from "./camera.js";
import { keepColorsApart } from "./colors.js";
import { watchGestures } from "./gestures.js";
import { archetypeName, createLegend } from "./legend.js";
import { Sampler } from "./sampling.js";
import { Scene, gridChunks } from "./scene.js";

const SAMPLE_MS = 250;
const SPACES_MS = 3000;
const SETTLED_MS = 100;
const CLOSE_CHUNK_PIXELS = 96;
const LABEL = "Map. Arrow keys move it, plus and minus zoom, and Enter inspects the entity nearest to the center.";

/** Where each table's map was left, so that signing in or reloading the world's code does not move it. */
const lastSeen = new Map();

export class MapView {
  space = 0;
  #camera = new Camera(session.schema.chunk_size);
  #canvas = h("canvas", { tabindex: 0, role: "application", "aria-label": LABEL });
  #scene = new Scene(this.#canvas, this.#camera);
  #legend = createLegend(this.#scene, this.#camera);
  #spaceChoice = h("select", { "aria-label": "Space", onchange: () => this.#enter(Number(this.#spaceChoice.value)) });
  #densityButton = button("Density", () => this.#toggleDensity(), { "aria-pressed": false });
  #tip = h("div.map-tip.floating", { hidden: true });
  #readout = h("div.map-readout.floating");
  #notice = h("div.map-notice");
  #sampler;
  #pace = null;
  #settling = null;
  #spaces = { listedAt: -Infinity, tx: null };
  #fitted = false;
  #wantsFit = true;
  /** The keyboard aims with the center, so that has to stay put as the inspector comes and goes. */
  #choseByKey = false;
  /** Counts the changes of what to show, so that a reply to an earlier question is known for one. */
  #version = 0;
  #sampled = null;

  /** `onChoose` gets an entity's id, or null. `onSpawn`, if there is one, gets a place. */
  constructor(table, { onChoose, onSpawn }) {
    this.table = table;
    this.#sampler = new Sampler(table);
    if (lastSeen.has(table.name)) {
      const { space, x, z, scale } = lastSeen.get(table.name);
      this.#camera.moveTo(x, z, scale);
      [this.space, this.#fitted, this.#wantsFit] = [space, true, false];
    }
    this.#spaceChoice.hidden = table.space === null;
    this.controls = [this.#spaceChoice, this.#densityButton];
    const zoom = (factor) => () => (this.#camera.zoom(factor), this.#moved());
    const buttons = h(
      "div.map-zoom.floating",
      iconButton("plus", "Zoom in", zoom(2)),
      iconButton("minus", "Zoom out", zoom(1 / 2)),
      iconButton("fit", "Fit the whole space", () => this.#fit()),
    );
    const overlays = [h("div.map-center"), this.#notice, this.#legend.element, this.#readout, buttons, this.#tip];
    this.element = h("div.map-view", this.#canvas, overlays);
    watchGestures(this.#canvas, this.#camera, {
      moved: () => this.#moved(),
      fit: () => this.#fit(),
      hovered: (pointer) => this.#hover(pointer),
      chose: (pointer) => this.#choose(onChoose, pointer),
      chooseCenter: () => this.#choose(onChoose, null),
      menu: (pointer) => onSpawn?.(this.placeAt(pointer)),
    });
  }

  /** Runs until `signal` aborts. */
  start(signal) {
    const resizing = new ResizeObserver(() => this.#resize());
    resizing.observe(this.element);
    signal.addEventListener("abort", () => resizing.disconnect());
    const restyle = () => (this.#scene.restyle(), this.#legend.update());
    theme.addEventListener("change", restyle, { signal });
    // The server may be back with another past, at the same transaction.
    live.addEventListener("world", () => (this.#sampled = this.#spaces.tx = null), { signal });
    const onError = (error) => {
      this.#sampled = null;
      fill(this.#notice, errorBox(error));
    };
    this.#pace = paced(() => this.#refresh(signal), { everyMs: SAMPLE_MS, onError, signal });
    this.#resize();
    restyle();
  }

  focus() {
    this.#canvas.focus({ preventScroll: true });
  }

  /** The place under a pointer, or else at the center, rounded to what a pixel can tell. */
  placeAt(pointer = [this.#camera.width / 2, this.#camera.height / 2]) {
    const digits = Math.min(12, Math.max(0, Math.ceil(Math.log10(this.#camera.scale))));
    const [x, z] = this.#camera.toWorld(...pointer).map((coordinate) => Number(coordinate.toFixed(digits)) + 0);
    return { table: this.table, x, z, space: this.space };
  }

  /** Rings an entity, as /v1/entities gives it, or none. With `center`, the map also goes to it. */
  mark(entity, center = false) {
    const { name, spatial, space: spaceField } = this.table;
    const row = entity?.components[name];
    const space = row && spaceField !== null ? Number(row[spaceField]) : 0;
    const place = row && [row[spatial[0]], row[spatial.at(-1)]];
    if (row && center) {
      if (space !== this.space) this.#enter(space);
      this.#camera.moveTo(...place, Math.max(this.#camera.scale, CLOSE_CHUNK_PIXELS / this.#camera.chunkSize));
      this.#fitted = true;
      this.#moved();
    } else if (row && space === this.space && entity.entity_id !== this.#scene.selected) {
      this.#camera.reveal(...place);
      this.#changed();
    }
    this.#scene.selected = entity?.entity_id;
    this.#scene.marker = row && space === this.space ? place : null;
    this.#scene.redraw();
  }

  async #refresh(signal) {
    const { tx } = await sql("select 1", [], { signal });
    const outdated = tx !== this.#spaces.tx && (performance.now() - this.#spaces.listedAt > SPACES_MS || !this.#fitted);
    if (this.#wantsFit || outdated) await this.#listSpaces(tx, signal);
    const [version, space] = [this.#version, this.space];
    if (this.#sampled?.tx === tx && this.#sampled.version === version) return;
    const sample = await this.#sampler.sample(this.#camera, space, this.#densityButton.ariaPressed === "true", signal);
    if (space !== this.space) return;
    this.#sampled = { tx: sample.tx, version };
    keepColorsApart(`${this.table.name} ${space}`, sample.groups?.map(({ archetype }) => archetype) ?? []);
    this.#scene.show(sample);
    this.#legend.update();
    if (sample.count > 0) fill(this.#notice);
    else if (!this.#notice.querySelector(".empty")) fill(this.#notice, emptyState("Nothing here", "No entity is in this part of the space."));
  }

  async #listSpaces(tx, signal) {
    const spaces = await this.#sampler.spaces(this.space, signal);
    this.#spaces = { listedAt: performance.now(), tx };
    if (!this.#fitted && spaces.length && !spaces.some(({ space }) => space === this.space)) this.space = spaces[0].space;
    const current = spaces.find(({ space }) => space === this.space);
    const options = [...spaces, ...(current ? [] : [{ space: this.space, count: 0 }])];
    if (!this.#spaceChoice.matches(":focus") || this.#spaceChoice.length !== options.length) {
      fill(this.#spaceChoice, options.map(({ space, count }) => h("option", { value: space }, `Space ${space} · ${formatCount(count)}`)));
    }
    this.#spaceChoice.value = this.space;
    if (current && (this.#wantsFit || !this.#fitted)) {
      this.#camera.fit(current);
      this.#fitted = true;
      this.#changed();
    }
    this.#wantsFit = false;
  }

  #enter(space) {
    this.space = space;
    this.#spaces = { listedAt: -Infinity, tx: null };
    this.#scene.marker = null;
    this.#scene.show(null);
    this.#fit();
  }

  #fit() {
    this.#wantsFit = true;
    this.#version++;
    this.#pace.now();
  }

  #toggleDensity() {
    this.#densityButton.ariaPressed = this.#densityButton.ariaPressed !== "true";
    this.#version++;
    this.#pace.now();
  }

  #resize() {
    const { clientWidth, clientHeight } = this.element;
    if (!clientWidth || !clientHeight) return;
    this.#camera.resize(clientWidth, clientHeight, this.#choseByKey);
    this.#changed();
    this.#scene.draw(); // In this frame, or the old picture would be shown stretched.
  }

  #moved() {
    this.#wantsFit = false;
    this.#changed();
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => this.#pace.now(), SETTLED_MS);
  }

  #changed() {
    const { x, z, scale } = this.#camera;
    if (this.#fitted) lastSeen.set(this.table.name, { space: this.space, x, z, scale });
    this.#version++;
    this.#scene.redraw();
    this.#hover(null);
  }

  /** Without a pointer, it takes what is nearest to the center, however far that is. */
  #choose(onChoose, pointer) {
    this.#choseByKey = pointer === null;
    const reachPixels = pointer ? undefined : Infinity;
    pointer ??= [this.#camera.width / 2, this.#camera.height / 2];
    if (!this.#scene.sample?.cells) return onChoose(this.#scene.entityAt(...pointer, reachPixels)?.id ?? null);
    this.#camera.zoom(3, ...pointer);
    this.#moved();
  }

  #hover(pointer) {
    const entity = pointer && this.#scene.entityAt(...pointer);
    const count = pointer && this.#scene.countAt(...pointer);
    this.#canvas.style.cursor = entity ? "pointer" : count ? "zoom-in" : "";
    this.#tip.hidden = !entity && !count;
    if (!this.#tip.hidden) {
      fill(this.#tip, entity ? [archetypeName(entity.archetype), " ", h("span.muted", `#${entity.id}`)] : `${formatCount(count)} here`);
      const left = Math.min(pointer[0] + 14, this.#camera.width - this.#tip.offsetWidth - 4);
      this.#tip.style.translate = `${left}px ${Math.max(4, pointer[1] - 34)}px`;
    }
    const { x, z } = this.placeAt(pointer ?? undefined);
    const chunks = gridChunks(this.#camera);
    const grid = chunks === 1 ? "1 chunk" : `${formatCount(chunks)} chunks`;
    this.#readout.textContent = `${this.table.spatial[0]} ${x}  ${this.table.spatial.at(-1)} ${z}  grid ${grid}`;
  }
}
