// One archetype's resolved values, each with the archetype, the file and the line that set it.

import { h } from "../dom.js";
import { badge, table } from "../parts.js";
import { href } from "../routes.js";
import { showValue } from "../values.js";

const SETTINGS = ["persistence", "copyable", "tags", "spatial_layers", "bounds_radius"];
const COLUMNS = ["Field", "Value", "Set by", "Where"];

/** `chain` has replies of /v1/explain: the one to show, then the same without its variant, then each ancestor. */
export function archetypeValues(chain) {
  const [shown] = chain;
  const settings = SETTINGS.map((name) =>
    valueRow(chain, name, (each) => [each[name], each.setting_origins[name]]),
  );
  const components = Object.keys(shown.components).map((name) => card(name, componentTable(chain, name), "mono"));
  return [heading(chain), variants(shown), card("Settings", table(COLUMNS, settings)), children(shown), components];
}

function heading(chain) {
  const [{ id, variant, abstract, defined_at, optional }] = chain;
  const ancestors = chain.filter((each) => each.id !== id).map((each, at) => [at > 0 && " → ", link(each.id)]);
  const facts = [
    ancestors.length > 0 && ["Inherits from", ancestors],
    ["Defined at", place(defined_at)],
    optional.length > 0 && ["May gain", h("span.mono", optional.join(", "))],
  ].filter(Boolean);
  return h(
    "div.card",
    h("div.card-head", h("h2.archetype-id", variant ? `${id}#${variant}` : id), abstract && badge("Abstract")),
    h("dl.card-body.archetype-facts", facts.map(([name, value]) => [h("dt.muted", name), h("dd", value)])),
  );
}

function variants({ id, variant, variants: all }) {
  const choice = (name, label) => h("a", { href: href("archetypes", { id, variant: name }), "aria-current": name === variant }, label);
  const rows = all.map((each) => [
    h("span.mono", choice(each.id, each.id)),
    each.when === null ? h("span.muted", "Otherwise") : showValue(each.when),
    String(each.priority),
  ]);
  const back = variant && h("span.push.small", choice(null, "Show what all start from"));
  return all.length > 0 && card("Variants", table(["Variant", "When", { title: "Priority", numeric: true }], rows), "", back);
}

function children({ children: all }) {
  const rows = Object.entries(all).map(([name, { archetype, offset }]) => [showValue(name), link(archetype), showValue(offset)]);
  return rows.length > 0 && card("Children", table(["Name", "Archetype", "Offset"], rows));
}

function componentTable(chain, component) {
  const [shown] = chain;
  const rows = [...leaves(shown.components[component], shown.origins[component])].map((path) => {
    const name = path.join(".");
    const valueIn = (each) => path.reduce((value, step) => value?.[step], each.components[component]);
    return valueRow(chain, name, (each) => [valueIn(each), each.origins[component]?.[name]]);
  });
  return rows.length ? table(COLUMNS, rows) : h("p.card-body.muted", "No values. Any fields are given at the spawn.");
}

/** The paths of the values that merge by themselves: those with an origin, and none further in. */
function* leaves(value, origins, path = []) {
  const names = value !== null && typeof value === "object" ? Object.keys(value) : [];
  const inner = names.filter((name) => Object.hasOwn(origins, [...path, name].join(".")));
  if (inner.length === 0 && path.length > 0) yield path;
  for (const name of inner) yield* leaves(value[name], origins, [...path, name]);
}

/** `find` gives a value and its origin. It was set by the furthest in the chain to have the same, unbroken. */
function valueRow(chain, name, find) {
  const [value, origin] = find(chain[0]);
  const differs = (each) => JSON.stringify(find(each)) !== JSON.stringify([value, origin]);
  const end = chain.findIndex(differs);
  const source = chain.at(end < 0 ? -1 : end - 1);
  return [h("span.mono", name), showValue(value), setBy(source, chain[0], origin), origin && place(origin)];
}

function setBy(source, shown, origin) {
  if (!origin || origin.default) return h("span.muted", "Default");
  if (source.variant) return badge(`#${source.variant}`, "warning");
  return source.id === shown.id ? badge("This archetype", "accent") : link(source.id);
}

function place({ file, line }) {
  const whole = file ? `${file}${line ? `:${line}` : ""}` : "In code";
  return h("span.archetype-place", { title: whole }, whole.replace(/^static_data\/archetypes\//, ""));
}

function link(name) {
  const [id, variant] = name.split("#");
  return h("a.mono", { href: href("archetypes", { id, variant }) }, name);
}

function card(title, body, kind, extra) {
  return h("section.card.archetype-part", { "aria-label": title }, h("div.card-head", h("h3", { class: kind }, title), extra), body);
}
