// The panels, and the showing of one at a time.
//
// The panel NAME is panels/NAME.js and panels/NAME.css, which are loaded when it is first opened. The module exports
//
//   mount(root, signal) -> { show(params, signal) } or nothing
//
// `mount` fills `root`, a scrolling <section class="panel panel-NAME"> of the window's height, usually with a div.page.
// `session.schema` is there by then. When the token or the schema changes, its `signal` aborts and the panel is mounted
// afresh, so keep what the user has typed in the module. `show` follows each time the address names the panel, with the
// address's parameters. Its `signal` aborts at the next change of address, and ends that showing's polls and subscriptions.

import { fill, h } from "./dom.js";
import { button, emptyState, errorBox } from "./parts.js";

const RETRY_MS = 1000;

export const PANELS = [
  { name: "map", title: "Map" },
  { name: "sql", title: "SQL" },
  { name: "reducers", title: "Reducers" },
  { name: "archetypes", title: "Archetypes" },
  { name: "events", title: "Events" },
  { name: "operations", title: "Operations" },
];

const container = document.getElementById("panels");
const stylesheets = new Map();
const mounted = new Map();
let mounting = new AbortController();
let showing = new AbortController();

export async function showPanel({ name, title }, params) {
  showing.abort();
  const { signal } = (showing = new AbortController());
  if (!mounted.has(name)) {
    const root = h(`section.panel.panel-${name}`, { "aria-label": title, tabindex: -1 });
    container.append(root);
    mounted.set(name, { root, ready: mount(name, root, mounting.signal) });
  }
  const { root, ready } = mounted.get(name);
  const arriving = root.hidden || !root.hasChildNodes();
  for (const other of container.children) other.hidden = other !== root;
  // The first Tab of a new page should reach the navigation. Later ones start in the panel that was chosen.
  if (arriving && container.children.length > 1) root.focus();
  try {
    const panel = await ready;
    if (!signal.aborted) await panel?.show?.(params, signal);
  } catch (error) {
    if (signal.aborted) return;
    console.error(error);
    fill(root, h("div.page", errorBox(error), h("div", button("Reload the console", () => location.reload()))));
  }
}

/** Ends every panel, and shows `placeholder` if there is one. */
export function unmountPanels(placeholder) {
  showing.abort();
  mounting.abort();
  mounting = new AbortController();
  mounted.clear();
  fill(container, placeholder);
}

async function mount(name, root, signal) {
  // A browser never asks again for a module that it failed to get. The stylesheet, which it does, finds the server first.
  await loadStylesheet(`panels/${name}.css`, () => fill(root, emptyState("Waiting for the server", "This panel opens when it is back.")));
  const module = await import(`./panels/${name}.js`);
  return signal.aborted ? undefined : module.mount(root, signal);
}

/** Resolves once a stylesheet, named from the console's folder, applies. It tries until then, and calls `onFailure` each time. */
export async function loadStylesheet(path, onFailure) {
  for (;;) {
    if (!stylesheets.has(path)) stylesheets.set(path, linkStylesheet(path));
    if (await stylesheets.get(path)) return;
    onFailure?.();
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

function linkStylesheet(path) {
  const link = document.head.appendChild(h("link", { rel: "stylesheet", href: new URL(path, import.meta.url) }));
  return new Promise((resolve) => {
    link.onload = () => resolve(true);
    link.onerror = () => {
      link.remove();
      stylesheets.delete(path);
      resolve(false);
    };
  });
}
