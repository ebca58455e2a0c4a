// The archetype tree, and the chosen archetype's values. Others than the admin get only the names in the schema.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { live } from "../live.js";
import { emptyState, errorBox } from "../parts.js";
import { navigate } from "../routes.js";
import { adminOnly, session } from "../session.js";
import { formatCount } from "../values.js";
import { archetypeTree } from "./archetype_tree.js";
import { archetypeValues } from "./archetype_values.js";

export function mount(root, signal) {
  const label = "Find an archetype";
  const search = h("input", { type: "search", placeholder: label, "aria-label": label, oninput: () => tree?.filter(search.value) });
  const side = h("div.card.archetype-side", h("div.card-head", search));
  const detail = h("div.stack.archetype-detail", { role: "region", "aria-label": "Values", tabindex: 0 });
  const count = h("span.muted");
  let tree = null;

  async function loadTree() {
    const archetypes = session.admin
      ? (await get("v1/archetypes", {}, { signal })).archetypes
      : session.schema.archetypes.toSorted().map((id) => ({ id, parent: null }));
    if (tree) return;
    tree = archetypeTree(archetypes, (id) => navigate("archetypes", { id }));
    tree.filter(search.value);
    side.append(tree.element);
    fill(count, `${formatCount(archetypes.length)} ${session.admin ? "in this world" : "that you may see"}`);
  }

  async function valuesOf({ id, variant }, showing) {
    if (!session.admin) return alone(adminOnly("Inheritance, values and their origins need the admin's token."));
    if (!id) return alone(emptyState("Choose an archetype", "See each of its values, and the file and line that set it."));
    const names = [variant ? `${id}#${variant}` : [], id, tree.lineage(id).slice(1)].flat();
    return archetypeValues(await Promise.all(names.map((archetype) => get("v1/explain", { archetype }, { signal: showing }))));
  }

  async function draw(params, showing) {
    try {
      if (!tree) await loadTree();
      showing.throwIfAborted();
      tree.select(params.id);
      fill(detail, await valuesOf(params, showing));
    } catch (error) {
      if (!showing.aborted) fill(detail, errorBox(error));
    }
  }

  async function show(params, showing) {
    // An edit that only moves a value to another line changes no hash, and so mounts nothing afresh.
    live.addEventListener("world", () => draw(params, showing), { signal: showing });
    await draw(params, showing);
    detail.scrollTop = 0;
  }

  fill(root, h("div.page", h("div.page-head", h("h1", "Archetypes"), count), h("div.archetype-layout", side, detail)));
  return { show };
}

function alone(state) {
  return h("div.card.archetype-none", state);
}
