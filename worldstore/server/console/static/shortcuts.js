// Keys that work on every panel, and the list of all keys.

import { formDialog } from "./dialogs.js";
import { h } from "./dom.js";
import { PANELS } from "./panels.js";
import { navigate } from "./routes.js";

const KEYS = [
  [["1", "–", String(PANELS.length)], "Open a panel"],
  [["←", "↑", "↓", "→"], "Move the map"],
  [["+", "-"], "Zoom"],
  [["0"], "Fit the whole space"],
  [["Enter"], "Inspect the entity nearest to the map's center"],
  [["Esc"], "Close the inspector or a dialog"],
  [["Ctrl", "Enter"], "Run the query"],
  [["?"], "Show this list"],
];

export function showShortcuts() {
  const keys = (names) => names.map((name) => [name === "–" ? name : h("kbd", name), " "]);
  const list = h("dl.shortcuts", KEYS.map(([names, meaning]) => [h("dt", keys(names)), h("dd", meaning)]));
  formDialog({ title: "Keyboard", body: list });
}

export function handleShortcut(event) {
  const typing = event.target.closest("input, textarea, select, dialog");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  const panel = PANELS[Number(event.key) - 1];
  if (panel) navigate(panel.name);
  else if (event.key === "?") showShortcuts();
  else return;
  event.preventDefault();
}
