// Shows values in their JSON form. An id is a string and stays one: a JavaScript number would round it above 2^53.

import { h } from "./dom.js";
import { entityHref } from "./routes.js";

const SHOWN_CHARACTERS = 2000;
const ENTITY = /^entity( \| None)?$/;
const ENTITIES = /^list\[entity\]( \| None)?$/;
const NUMBER = /^[iuf]\d+( \| None)?$/;

/** `type` is optional, and is a name from /v1/schema. With it, ids are links to the inspector. */
export function showValue(value, type = "") {
  if (value === null || value === undefined) return h("span.value.null", "null");
  if (ENTITY.test(type)) return entityLink(value);
  if (ENTITIES.test(type) && value.length <= 100) {
    return h("span.value", "[", value.map((id, at) => [at > 0 && ", ", entityLink(id)]), "]");
  }
  if (value === "") return h("span.value.null", '""');
  const text = valueText(value);
  const rest = text.length - SHOWN_CHARACTERS;
  return h(
    "span.value",
    { class: NUMBER.test(type) ? "number" : typeof value },
    text.slice(0, SHOWN_CHARACTERS),
    rest > 0 && h("span.muted", `… and ${formatCount(rest)} more characters`),
  );
}

/** A string as it is, and anything else on one line. */
export function valueText(value) {
  return typeof value === "string" ? value : nestedText(value);
}

function nestedText(value) {
  if (Array.isArray(value)) return `[${value.map(nestedText).join(", ")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  return `{${Object.entries(value).map(([name, inner]) => `${name}: ${nestedText(inner)}`).join(", ")}}`;
}

export function entityLink(id) {
  return h("a.value", { href: entityHref(id) }, `#${id}`);
}

export function formatCount(count) {
  return count.toLocaleString("en-US");
}

export function formatBytes(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const amount = bytes / 1024 ** power;
  return `${amount.toFixed(power > 0 && amount < 100 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** In the viewer's zone, with the date unless that is today. The exact time is its tooltip. */
export function showTime(iso) {
  const time = new Date(iso);
  const today = time.toDateString() === new Date().toDateString();
  const text = time.toLocaleString([], { dateStyle: today ? undefined : "medium", timeStyle: "medium", hourCycle: "h23" });
  return h("time", { datetime: iso, title: iso }, text);
}
