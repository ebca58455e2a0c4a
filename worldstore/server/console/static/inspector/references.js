// Finds entity ids at any depth of a column, by the `shape` that /v1/schema gives it.

import { quoteName } from "../api.js";

const split = (shape) => (typeof shape === "string" ? [shape] : Object.entries(shape)[0]);

/** The ids in a value's JSON form. */
export function idsIn(shape, value) {
  if (value === null || value === undefined) return [];
  const [kind, detail] = split(shape);
  if (kind === "entity") return [value];
  if (kind === "optional") return idsIn(detail, value);
  if (kind === "list" || kind === "map") return Object.values(value).flatMap((item) => idsIn(detail, item));
  if (kind === "tuple") return detail.flatMap((inner, at) => idsIn(inner, value[at]));
  if (kind === "record" || kind === "union") return detail.flatMap(([name, inner]) => idsIn(inner, value[name]));
  return [];
}

/** A condition in SQL for whether an expression holds the id `$id`, or null if its type can hold none. */
export function holdsId(shape, expression, depth = 0) {
  const [kind, detail] = split(shape);
  const member = (inner, name) => holdsId(inner, `struct_extract(${expression}, '${name.replaceAll("'", "''")}')`, depth);
  if (kind === "entity") return `${expression} = $id::ubigint`;
  if (kind === "optional") return holdsId(detail, expression, depth);
  if (kind === "list") return anyItem(detail, expression, depth);
  if (kind === "map") return anyItem(detail, `map_values(${expression})`, depth);
  if (kind === "record" || kind === "union") return anyOf(detail.map(([name, inner]) => member(inner, name)));
  if (kind !== "tuple") return null;
  const alike = new Set(detail.map((inner) => JSON.stringify(inner))).size === 1;
  return alike ? anyItem(detail[0], expression, depth) : anyOf(detail.map((inner, at) => member(inner, `item${at + 1}`)));
}

function anyItem(shape, list, depth) {
  const item = quoteName(`item ${depth}`);
  const test = holdsId(shape, item, depth + 1);
  return test && `len(list_filter(${list}, lambda ${item}: ${test})) > 0`;
}

function anyOf(conditions) {
  const given = conditions.filter(Boolean);
  return given.length ? `(${given.join(" or ")})` : null;
}
