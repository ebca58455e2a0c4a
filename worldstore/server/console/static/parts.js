// The common parts of a page. parts.css has their looks, and the classes for those that need no code.

import { h } from "./dom.js";
import { icon } from "./icons.js";

const TOAST_MS = 4000;

/** `kind` is any of "primary", "danger", "quiet" and "small", with spaces between. */
export function button(label, onclick, { kind = "", icon: name, ...attributes } = {}) {
  return h("button.button", { type: "button", class: kind, onclick, ...attributes }, name && icon(name), label);
}

export function iconButton(name, label, onclick, kind = "quiet") {
  return button(null, onclick, { kind: `square ${kind}`, icon: name, title: label, "aria-label": label });
}

/** `tone` is "accent", "good", "warning" or "danger". */
export function badge(text, tone = "") {
  return h("span.badge", { class: tone }, text);
}

export function field(name, control) {
  return h("label.field", h("span.field-name", name), control);
}

/** A column is a title, or `{ title, numeric }`. A cell is anything that `h` takes as a child. */
export function table(columns, rows) {
  const align = (at) => ({ class: columns[at].numeric ? "numeric" : null });
  const head = h("tr", columns.map((column, at) => h("th", { scope: "col", ...align(at) }, column.title ?? column)));
  const body = rows.map((cells) => h("tr", cells.map((cell, at) => h("td", align(at), cell))));
  return h("div.table-scroll", h("table.table", h("thead", head), h("tbody", body)));
}

export function emptyState(title, text, action) {
  return h("div.empty", h("strong", title), text && h("p", text), action);
}

/** Shows an `ApiError`, the `error` of a reply, or any other exception. */
export function errorBox({ code, message, hint, traceback }) {
  return h(
    "div.error",
    { role: "alert" },
    typeof code === "string" && h("code", code),
    h("p", message),
    hint && h("p.muted", hint),
    traceback && h("details", h("summary", "Traceback"), h("pre", traceback)),
  );
}

export function toast(text) {
  const element = h("div.toast", text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), TOAST_MS);
}
