// Says what the colours mean: the commonest archetypes in view, or the scale of density.

import { fill, h } from "../dom.js";
import { theme } from "../theme.js";
import { formatCount } from "../values.js";
import { DENSITY_RAMPS } from "./colors.js";

const SHOWN_ARCHETYPES = 8;

export function archetypeName(archetype) {
  return archetype ?? "No archetype";
}

export function createLegend(scene, camera) {
  const summary = h("summary");
  const body = h("div.legend-body");
  const element = h("details.legend.floating", { open: innerWidth > 760, hidden: true }, summary, body);
  let shown = null;

  function update() {
    const { sample } = scene;
    element.hidden = !sample;
    if (!sample) return;
    const counts = sample.cells ? [] : countsInView(sample.groups, camera.bounds());
    const total = sample.cells ? sample.count : counts.reduce((sum, { count }) => sum + count, 0);
    const amount = sample.truncated ? `First ${formatCount(sample.count)}` : formatCount(total);
    summary.textContent = `${amount} ${total === 1 ? "entity" : "entities"}${sample.cells ? " by density" : " in view"}`;
    if (sample.cells) showDensity(sample.cells);
    else showArchetypes(counts);
  }

  function showDensity({ size, most }) {
    const stops = DENSITY_RAMPS[theme.dark ? "dark" : "light"].map((color) => `rgb(${color})`);
    const chunks = Math.round(size / camera.chunkSize);
    const cell = chunks === 1 ? "in a chunk" : `in ${formatCount(chunks)} × ${formatCount(chunks)} chunks`;
    shown = null;
    fill(
      body,
      h("div.legend-ramp", { style: { background: `linear-gradient(to right, ${stops})` } }),
      h("div.legend-scale", h("span", "1"), h("span", cell), h("span", formatCount(Math.max(most, 1)))),
    );
  }

  function showArchetypes(counts) {
    const isHighlighted = ({ archetype }) => archetype === scene.highlighted;
    if (!counts.some(isHighlighted)) scene.highlighted = undefined;
    const listed = counts.filter((each, at) => at < SHOWN_ARCHETYPES || isHighlighted(each));
    // The rows hold still under a pointer or the focus, and only their numbers change.
    const held = shown && (body.matches(":hover") || body.querySelector(":focus-visible"));
    if (!held) {
      shown = listed.map(({ archetype, color }) => ({ archetype, row: legendRow(archetype, color) }));
      const rest = counts.length - listed.length;
      fill(body, shown.map(({ row }) => row), rest > 0 && h("div.legend-rest", `and ${rest} more`));
    }
    for (const { archetype, row } of shown) {
      row.ariaPressed = archetype === scene.highlighted;
      row.lastChild.textContent = formatCount(counts.find((each) => each.archetype === archetype)?.count ?? 0);
    }
  }

  function legendRow(archetype, color) {
    function onclick() {
      scene.highlighted = scene.highlighted === archetype ? undefined : archetype;
      scene.redraw();
      update();
    }
    const swatch = h("span.swatch", { style: { background: color } });
    return h("button.legend-row", { type: "button", onclick }, swatch, h("span.truncate", archetypeName(archetype)), h("span.muted"));
  }

  return { element, update };
}

function countsInView(groups, { left, right, top, bottom }) {
  const counts = groups.map(({ archetype, color, xs, zs }) => {
    const count = xs.reduce((sum, x, at) => sum + (x >= left && x <= right && zs[at] >= top && zs[at] <= bottom), 0);
    return { archetype, color, count };
  });
  return counts.filter(({ count }) => count > 0).sort((one, other) => other.count - one.count);
}
