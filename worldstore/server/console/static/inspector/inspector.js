// One entity, live: what it is, its components, its links and its history.

import { get, quoteName } from "../api.js";
import { fill, h } from "../dom.js";
import { live } from "../live.js";
import { archetypeColor } from "../map/colors.js";
import { archetypeName } from "../map/legend.js";
import { paced } from "../pacing.js";
import { badge, button, emptyState, errorBox, iconButton } from "../parts.js";
import { href } from "../routes.js";
import { session } from "../session.js";
import { componentsTab } from "./components.js";
import { despawnDialog } from "./editing.js";
import { historyTab } from "./history.js";
import { linksTab } from "./links.js";

// Subscriptions tell of changes to the components that it has. A new component, tag or owner waits for the next read.
const READ_MS = 1000;
const LEAST_MS = 100;

/** Each gets `(element, { entity, reread, signal })`, and gives a function to call with every later read. */
const TABS = { Components: componentsTab, Links: linksTab, History: historyTab };
let chosenTab = "Components";

/** Fills `root` until `signal` aborts. `onRead` gets each read of the entity, and null while there is none. */
export function inspect(root, id, { onRead, onLocate, onClose, signal }) {
  const title = h("div.inspector-title", h("h2", `#${id}`));
  const actions = h("div.row", { hidden: true });
  const facts = h("div.row.inspector-facts");
  const tabs = h("div.tabs", { role: "tablist", hidden: true, onkeydown: stepTab });
  const body = h("div.inspector-body", { role: "tabpanel", tabindex: 0 });
  fill(root, h("header", h("div.inspector-top", title, actions, iconButton("close", "Close the inspector", onClose)), facts, tabs), body);
  fill(tabs, Object.keys(TABS).map((name) => h("button", { type: "button", role: "tab", onclick: () => openTab(name) }, name)));
  const locate = iconButton("target", "Show on the map", onLocate);
  fill(actions, locate, session.admin && iconButton("trash", "Despawn", () => despawnDialog(entity).then(pace.now)));

  const onError = (error) => showAbsence(errorBox(error));
  const pace = paced(() => read().then(keepFocus), { everyMs: READ_MS, onError, signal });
  const watched = new Set();
  let entity = null;
  let heading = null;
  let tab = null;
  let waking = null;
  let focused = null;
  addEventListener("focusin", ({ target }) => target.closest("dialog") || (focused = root.contains(target) ? target : null), { signal });

  // What had the focus may have gone with its component or its entity, and the keys would then reach nothing.
  function keepFocus() {
    if (focused?.checkVisibility() === false && !document.querySelector("dialog")) body.focus();
  }

  async function read() {
    try {
      entity = await get(`v1/entities/${encodeURIComponent(id)}`, {}, { signal });
    } catch (error) {
      if (error.status !== 404) throw error;
      if (!entity && body.querySelector(".empty")) return;
      const close = button("Close", onClose);
      return showAbsence(emptyState(heading ? "It is gone" : "No such entity", [error.message, error.hint].join(" "), close));
    }
    Object.keys(entity.components).forEach(watch);
    showHeading();
    if (tab) tab.update(entity);
    else openTab(chosenTab);
    onRead(entity);
  }

  function watch(component) {
    if (watched.has(component)) return;
    watched.add(component);
    const onChange = () => (waking ??= setTimeout(() => ((waking = null), pace.soon()), LEAST_MS));
    live.subscribe({ sql: `select * from ${quoteName(component)} where entity_id = ?`, params: [id] }, { onChange }, signal);
  }

  function showHeading() {
    const { archetype, variant, persistence, tags, owner, components } = entity;
    actions.hidden = tabs.hidden = false;
    locate.hidden = !session.schema.tables.some(({ name, spatial }) => spatial && Object.hasOwn(components, name));
    const color = archetypeColor(archetype);
    const now = JSON.stringify([archetype, color, variant, persistence, tags, owner]);
    if (now === heading) return;
    heading = now;
    const name = archetypeName(archetype);
    const linked = archetype && session.admin ? h("a", { href: href("archetypes", { id: archetype }) }, name) : name;
    const swatch = h("span.swatch", { style: { background: color } });
    fill(title, h("h2", swatch, h("span.truncate", linked)), h("span.value.muted", `#${entity.entity_id}`));
    const owned = owner && h("span.badge", { title: owner }, `Owner ${owner.slice(0, 8)}…`);
    fill(facts, variant && badge(variant, "accent"), badge(persistence), owned, tags.map((tag) => badge(tag)));
  }

  function showAbsence(notice) {
    tab?.ending.abort();
    entity = tab = null;
    actions.hidden = tabs.hidden = true;
    fill(body, notice);
    onRead(null);
  }

  function openTab(name) {
    chosenTab = name;
    for (const each of tabs.children) [each.ariaSelected, each.tabIndex] = each.textContent === name ? [true, 0] : [false, -1];
    tab?.ending.abort();
    const ending = new AbortController();
    const element = h("div");
    fill(body, element).ariaLabel = name;
    tab = { ending, update: TABS[name](element, { entity, reread: pace.now, signal: AbortSignal.any([signal, ending.signal]) }) };
  }

  function stepTab({ key }) {
    const names = Object.keys(TABS);
    const step = { ArrowLeft: names.length - 1, ArrowRight: 1 }[key];
    if (!step) return;
    const at = (names.indexOf(chosenTab) + step) % names.length;
    openTab(names[at]);
    tabs.children[at].focus();
  }
}
