// Archetypes under their parents: one stop for Tab, and the arrow keys within it.

import { fill, h } from "../dom.js";

const MAX_ROWS = 1000;
const OPEN_CHILDREN = 25;

/** `archetypes` are those of /v1/archetypes. Parents come before their childless siblings, and one with many starts closed. */
export function archetypeTree(archetypes, onChoose) {
  const byId = new Map(archetypes.map((each) => [each.id, each]));
  const children = Map.groupBy(archetypes, ({ parent }) => parent);
  for (const list of children.values()) list.sort((a, b) => children.has(b.id) - children.has(a.id));
  const closed = new Set([...children].filter(([, list]) => list.length > OPEN_CHILDREN).map(([id]) => id));
  const tree = h("div", { role: "tree", "aria-label": "Archetypes", onkeydown });
  const note = h("p.muted.small");
  let wanted = "";
  let chosen = null;
  let rows = [];

  /** The id, its parent, and so on up. */
  function lineage(id) {
    const ids = [];
    for (let each = byId.get(id); each; each = byId.get(each.parent)) ids.push(each.id);
    return ids;
  }

  function visibleRows() {
    const matches = wanted && archetypes.filter(({ id }) => id.toLowerCase().includes(wanted));
    const kept = matches && new Set(matches.flatMap(({ id }) => lineage(id)));
    const found = [];
    const visit = (parent, depth) => {
      for (const each of children.get(parent) ?? []) {
        if (kept && !kept.has(each.id)) continue;
        const open = children.has(each.id) ? Boolean(kept) || !closed.has(each.id) : null;
        found.push({ ...each, depth, open });
        if (open) visit(each.id, depth + 1);
      }
    };
    visit(null, 0);
    return found;
  }

  function draw(focusId) {
    const found = visibleRows();
    const hadFocus = tree.contains(document.activeElement);
    rows = found.slice(0, MAX_ROWS);
    fill(tree, rows.map(item));
    const rest = found.length - rows.length;
    fill(note, rest > 0 && `And ${rest} more. Search to find them.`, !found.length && "No archetype found.");
    moveTo(Math.max(0, rows.findIndex(({ id }) => id === focusId)), hadFocus);
  }

  function item({ id, abstract, depth, open }) {
    const state = { "aria-level": depth + 1, "aria-expanded": open, "aria-selected": id === chosen, "aria-label": id };
    const onclick = ({ target }) => (open !== null && target.matches(".tree-twist") ? toggle(id) : onChoose(id));
    return h(
      "div.tree-item",
      { role: "treeitem", tabindex: -1, style: { "--depth": depth }, onclick, ...state },
      h("span.tree-twist"),
      h("span.truncate", { class: abstract && "abstract" }, id),
      open !== null && h("span.muted.small.push", String(children.get(id).length)),
    );
  }

  function toggle(id) {
    if (!closed.delete(id)) closed.add(id);
    draw(id);
  }

  function moveTo(at, focus = true) {
    const target = tree.children[at];
    if (!target) return;
    tree.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
    target.tabIndex = 0;
    if (focus) target.focus();
  }

  function onkeydown(event) {
    const at = [...tree.children].indexOf(event.target);
    const { id, parent, open } = rows[at];
    const act = {
      ArrowDown: () => moveTo(at + 1),
      ArrowUp: () => moveTo(at - 1),
      Home: () => moveTo(0),
      End: () => moveTo(rows.length - 1),
      ArrowRight: () => (open === false ? toggle(id) : open && moveTo(at + 1)),
      ArrowLeft: () => (open && !wanted ? toggle(id) : moveTo(rows.findIndex((row) => row.id === parent))),
      Enter: () => onChoose(id),
      " ": () => onChoose(id),
    }[event.key];
    if (!act || event.altKey) return;
    event.preventDefault();
    act();
  }

  return {
    element: h("div.archetype-tree", tree, note),
    lineage,
    filter(text) {
      wanted = text.trim().toLowerCase();
      draw(chosen);
    },
    select(id) {
      chosen = id;
      for (const ancestor of lineage(id).slice(1)) closed.delete(ancestor);
      draw(id);
      tree.querySelector('[aria-selected="true"]')?.scrollIntoView({ block: "nearest" });
    },
  };
}
