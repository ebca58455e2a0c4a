// Asks SQL what is in view. A subscription would make the writer encode every step of every entity. A query reads pinned
// pages on another thread, and the map decides how often.

import { quoteName, sql } from "../api.js";

const MAX_POINTS = 20_000;
const MAX_SPACES = 500;
const MARGIN = 0.15;
const CELL_PIXELS = 9;
const DENSITY_BELOW_CHUNK_PIXELS = 2;
const POINTS_ABOVE_CHUNK_PIXELS = 512;
const STEPS_IN_A_CHUNK = 65_536;

/** The queries of one spatial table. */
export class Sampler {
  #crowded = false;
  #x;
  #z;
  #space;
  #table;

  constructor(table) {
    [this.#x, this.#z] = [table.spatial[0], table.spatial.at(-1)].map((axis) => `p.${quoteName(axis)}::double`);
    this.#space = table.space === null ? "0" : `p.${quoteName(table.space)}`;
    this.#table = `${quoteName(table.name)} p`;
  }

  /** The occupied spaces, each with its count and its bounds. If there are too many, the fullest, and `current`. */
  async spaces(current, signal) {
    const [x, z] = [this.#x, this.#z];
    const statement = `select ${this.#space}::integer, count(*), min(${x}), max(${x}), min(${z}), max(${z})
      from ${this.#table} group by 1 order by ${this.#space}::integer = ? desc, 2 desc, 1 limit ${MAX_SPACES}`;
    const { rows } = await sql(statement, [current], { signal });
    const spaces = rows.map(([space, count, left, right, top, bottom]) => ({ space, count, left, right, top, bottom }));
    return spaces.sort((one, other) => one.space - other.space);
  }

  /** Gives `{ tx, count }` with `groups` of points, or with `cells` where there would be too many or `dense` says so. */
  async sample(camera, space, dense, signal) {
    const { chunkPixels, chunkSize } = camera;
    const view = { ...camera.bounds(MARGIN), space };
    const cell = chunkSize * 2 ** Math.max(0, Math.ceil(Math.log2(CELL_PIXELS / chunkPixels)));
    const near = chunkPixels >= POINTS_ABOVE_CHUNK_PIXELS;
    dense ||= chunkPixels < DENSITY_BELOW_CHUNK_PIXELS;
    if (dense || (this.#crowded && !near)) {
      const cells = await this.#cells(view, cell, signal);
      // The gap keeps a crowd of about the limit from flickering between the two.
      this.#crowded = cells.count > MAX_POINTS * 0.9;
      if (dense || this.#crowded) return cells;
    }
    const points = await this.#points(view, chunkSize / STEPS_IN_A_CHUNK, signal);
    this.#crowded = points.truncated;
    return points.truncated && !near ? this.#cells(view, cell, signal) : points;
  }

  get #inView() {
    return `${this.#space} = $space and ${this.#x} between $left and $right and ${this.#z} between $top and $bottom`;
  }

  // Both queries have DuckDB join their numbers into text. Python would hold the writer up while it encoded as many rows.
  async #points(view, step, signal) {
    const statement = `
      select e.archetype, string_agg(concat_ws(' ', entity_id, v.x, v.z), ' ')
      from (select p.entity_id, (${this.#x} / $step)::bigint as x, (${this.#z} / $step)::bigint as z
            from ${this.#table} where ${this.#inView} limit ${MAX_POINTS}) v
      join entities e using (entity_id) group by 1 order by count(*) desc, 1`; // The rare are drawn last, on top.
    const { tx, rows } = await sql(statement, { ...view, step }, { signal });
    const groups = rows.map(([archetype, text]) => {
      const [ids, xs, zs] = columnsOf(text);
      return { archetype, ids, xs: xs.map((x) => x * step), zs: zs.map((z) => z * step) };
    });
    const count = groups.reduce((sum, { ids }) => sum + ids.length, 0);
    return { tx, count, groups, truncated: count === MAX_POINTS };
  }

  async #cells(view, size, signal) {
    const [first, last] = [(edge) => Math.floor(edge / size), (edge) => Math.floor(edge / size) + 1];
    const grid = { left: first(view.left), right: last(view.right), top: first(view.top), bottom: last(view.bottom) };
    const whole = Object.fromEntries(Object.entries(grid).map(([side, cell]) => [side, cell * size]));
    const statement = `
      select string_agg(concat_ws(' ', x, z, entities), ' ')
      from (select floor(${this.#x} / $size)::bigint as x, floor(${this.#z} / $size)::bigint as z, count(*) as entities
            from ${this.#table} where ${this.#inView} group by 1, 2)`;
    const { tx, rows } = await sql(statement, { ...view, ...whole, size }, { signal });
    const [columns, lines] = [grid.right - grid.left, grid.bottom - grid.top];
    const cells = { size, left: whole.left, top: whole.top, columns, lines, counts: new Uint32Array(columns * lines) };
    const [xs, zs, counts] = columnsOf(rows[0][0]);
    counts.forEach((count, at) => {
      if (xs[at] < grid.right && zs[at] < grid.bottom) cells.counts[(zs[at] - grid.top) * columns + (xs[at] - grid.left)] = count;
    });
    cells.most = cells.counts.reduce((most, count) => Math.max(most, count), 0);
    return { tx, count: cells.counts.reduce((sum, count) => sum + count, 0), cells };
  }
}

/** Of words that come in threes. */
function columnsOf(text) {
  const columns = [[], [], []];
  text?.split(" ").forEach((word, at) => columns[at % 3].push(word));
  return columns;
}
