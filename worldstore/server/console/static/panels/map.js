// The map, with the inspector beside it. "#/map?entity=ID" opens an entity.

import { fill, h } from "../dom.js";
import { spawnDialog } from "../inspector/editing.js";
import { inspect } from "../inspector/inspector.js";
import { MapView } from "../map/view.js";
import { loadStylesheet } from "../panels.js";
import { button, emptyState } from "../parts.js";
import { navigate } from "../routes.js";
import { session } from "../session.js";

await loadStylesheet("inspector/inspector.css");

export function mount(root) {
  const rank = (table) => (table.name === "model_placement" ? 2 : table.public ? 0 : 1);
  const tables = session.schema.tables.filter((table) => table.spatial).sort((one, other) => rank(one) - rank(other));
  const stage = h("div.map-stage");
  const controls = h("div.row");
  const side = h("aside.inspector", { "aria-label": "Inspector", hidden: true, tabindex: -1 });
  const finder = h("input.mono", { "aria-label": "Entity id", placeholder: "Go to id", required: true, pattern: "\\s*#?[0-9]{1,20}\\s*", title: "An entity's id" });
  const choice = h("select", { "aria-label": "Spatial component", onchange: startView }, tables.map(({ name }) => h("option", name)));
  const spawnButton = session.admin && button("Spawn", () => spawn(view?.placeAt()), { kind: "primary", icon: "plus" });
  const bar = h("div.map-bar", h("h1", "Map"), tables.length > 1 && choice, controls, h("form.push", { onsubmit: find }, finder), spawnButton);
  fill(root, h("div.map-main", bar, stage), side);
  root.addEventListener("keydown", ({ key }) => key === "Escape" && !side.hidden && close());

  const views = new Map();
  let view = null;
  let viewing = new AbortController();
  let showing = null;
  let pickedOnMap = null;
  let inspected = null;

  function startView() {
    const table = tables[choice.selectedIndex];
    if (!table) return fill(stage, emptyState("Nothing to map", "No component that you can see is spatial. You can still open an entity by its id."));
    if (!views.has(table)) views.set(table, new MapView(table, { onChoose: choose, onSpawn: session.admin ? spawn : null }));
    viewing.abort();
    viewing = new AbortController();
    view = views.get(table);
    fill(controls, view.controls);
    fill(stage, view.element);
    view.start(AbortSignal.any([viewing.signal, showing]));
    view.mark(inspected);
  }

  function choose(id) {
    pickedOnMap = id;
    navigate("map", { entity: id });
  }

  function close() {
    choose(null);
    (view ?? finder).focus();
  }

  function find(event) {
    event.preventDefault();
    navigate("map", { entity: finder.value.trim().replace("#", "") });
    finder.value = "";
  }

  async function spawn(place) {
    const id = await spawnDialog(place);
    if (id !== null) choose(id);
  }

  function locate() {
    const has = (table) => table && inspected && Object.hasOwn(inspected.components, table.name);
    if (!has(view?.table) && tables.some(has)) {
      choice.selectedIndex = tables.findIndex(has);
      startView();
    }
    view?.mark(inspected, true);
  }

  function show({ entity }, signal) {
    let unlocated = entity !== pickedOnMap;
    [showing, inspected, pickedOnMap] = [signal, null, null];
    side.hidden = !entity;
    const hadFocus = stage.contains(document.activeElement);
    startView();
    if (hadFocus) view.focus();
    if (!entity) return;
    if (unlocated) side.focus();

    function onRead(read) {
      inspected = read;
      if (unlocated) locate();
      else view?.mark(read);
      unlocated = false;
    }
    inspect(side, entity, { onRead, onLocate: locate, onClose: close, signal });
  }

  return { show };
}
