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
import { errorBox } from "./parts.js";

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
    fill(root, h("div.page", errorBox(error)));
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
  const [module] = await Promise.all([import(`./panels/${name}.js`), loadStylesheet(`panels/${name}.css`)]);
  return signal.aborted ? undefined : module.mount(root, signal);
}

/** Resolves once a stylesheet, named from the console's folder, applies. */
export function loadStylesheet(path) {
  if (!stylesheets.has(path)) {
    const link = h("link", { rel: "stylesheet", href: new URL(path, import.meta.url) });
    stylesheets.set(path, new Promise((resolve) => (link.onload = link.onerror = resolve)));
    document.head.append(link);
  }
  return stylesheets.get(path);
}
