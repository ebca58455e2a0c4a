// An entity's components, with what differs from its archetype. Only a value that changes is drawn again.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { badge, button, iconButton } from "../parts.js";
import { session } from "../session.js";
import { showValue, valueText } from "../values.js";
import { addDialog, fieldsOf, patchDialog, removeDialog } from "./editing.js";

const FLASH = [{ background: "var(--accent-soft)" }, { background: "transparent" }];

export function componentsTab(element, { entity, reread, signal }) {
  const list = h("div");
  const summary = h("span.muted.small");
  const add = session.admin && button("Add", () => addDialog(entity).then(reread), { kind: "small push", icon: "plus", "aria-label": "Add a component" });
  fill(element, h("div.row.inspector-note", summary, add), list);
  let template = null;
  let layout = null;
  let cells = new Map();

  function update(latest) {
    entity = latest;
    const names = Object.keys(entity.components).sort();
    const removed = Object.keys(template?.components ?? {}).filter((name) => !names.includes(name));
    const now = JSON.stringify([names, template?.definition]);
    if (now !== layout) {
      [layout, cells] = [now, new Map()];
      fill(list, names.map(section), removed.map((name) => h("section.component", head(name, badge("Removed", "warning")))));
    }
    const differing = [...cells.values()].filter((cell) => cell.update()).length;
    const added = template ? names.filter((name) => !Object.hasOwn(template.components, name)) : [];
    summary.textContent = describe(names.length, differing + added.length + removed.length);
  }

  function describe(components, differences) {
    if (template) return `${differences} ${differences === 1 ? "difference" : "differences"} from its archetype`;
    const count = `${components} ${components === 1 ? "component" : "components"}`;
    return entity.archetype && !session.admin ? `${count}. The admin also sees differences from the archetype.` : count;
  }

  function head(name, ...rest) {
    return h("div.component-head", h("h3.truncate", name), rest);
  }

  function section(name) {
    const fields = fieldsOf(name);
    const buttons = session.admin && [
      fields.length > 0 && iconButton("edit", `Edit ${name}`, () => patchDialog(entity, name).then(reread), "quiet small"),
      iconButton("close", `Remove ${name}`, () => removeDialog(entity, name).then(reread), "quiet small"),
    ];
    const added = template && !Object.hasOwn(template.components, name) && badge("Added", "warning");
    return h("section.component", { "aria-label": name }, head(name, added, h("div.push", buttons)), h("dl", fields.map((field) => line(name, field))));
  }

  function line(component, { name, type }) {
    const content = h("dd");
    const row = h("div", h("dt", { title: type }, name.split(/(?<=_)/).map((word) => [word, h("wbr")])), content);
    const usual = template?.components[component]?.[name];
    const origin = template?.origins[component]?.[name];
    const source = origin?.file && `${origin.file}:${origin.line}`;
    let shown;

    /** Gives whether it differs from the archetype. */
    function updateLine() {
      const value = entity.components[component][name];
      const text = JSON.stringify(value);
      const differs = usual !== undefined && text !== JSON.stringify(usual);
      if (text === shown) return differs;
      if (shown !== undefined) row.animate(FLASH, 900);
      shown = text;
      row.classList.toggle("differs", differs);
      const was = differs && h("span.usual.truncate", { title: source }, `archetype: ${usual === "" ? '""' : valueText(usual)}`);
      fill(content, showValue(value, type), was);
      return differs;
    }

    cells.set(row, { update: updateLine });
    return row;
  }

  update(entity);
  if (session.admin && entity.archetype) {
    const archetype = entity.variant ? `${entity.archetype}#${entity.variant}` : entity.archetype;
    const compare = (explained) => ((template = explained), update(entity));
    get("v1/explain", { archetype }, { signal }).then(compare, () => {}); // Without it, the values are still shown.
  }
  return update;
}
