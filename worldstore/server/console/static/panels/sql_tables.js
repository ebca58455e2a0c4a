// The tables beside the editor. SQL's own catalog lists them, so views and the admin's tables are there too.

import { sql } from "../api.js";
import { fill, h } from "../dom.js";
import { errorBox, iconButton } from "../parts.js";
import { session } from "../session.js";
import { asWritten } from "./sql_text.js";

const CATALOG = `select table_name, list([column_name, data_type] order by ordinal_position)
  from information_schema.columns group by 1 order by 1`;
const GROUPS = { component: "Components", table: "Tables", singleton: "Singletons", static: "Static data", other: "Built in" };

/** `onName(name)` and `onBrowse(name)` get a name as a statement would have it. `load` may be called again. */
export function tableList({ onName, onBrowse }) {
  const search = h("input", { type: "search", placeholder: "Find a table or column", "aria-label": "Find a table or column", oninput: draw });
  const list = h("div.sql-table-list");
  let tables = null;

  async function load(signal) {
    if (tables) return;
    try {
      const { rows } = await sql(CATALOG, undefined, { signal });
      const kinds = new Map(session.schema.tables.map(({ name, kind }) => [name, kind]));
      tables = rows.map(([name, columns]) => ({ name, columns, kind: kinds.get(name) ?? "other" }));
      draw();
    } catch (error) {
      if (!signal.aborted) fill(list, errorBox(error));
    }
  }

  function draw() {
    if (!tables) return;
    const wanted = search.value.trim().toLowerCase();
    const has = (name) => name.toLowerCase().includes(wanted);
    const found = tables.filter(({ name, columns }) => has(name) || columns.some(([column]) => has(column)));
    const groups = Object.entries(GROUPS).map(([kind, title]) => {
      const members = found.filter((table) => table.kind === kind);
      return members.length > 0 && [h("h3", title), members.map((table) => entry(table, !has(table.name)))];
    });
    fill(list, found.length ? groups : h("p.muted.sql-none", "No table or column has that in its name."));
  }

  function entry({ name, columns }, open) {
    const column = ([title, type]) =>
      h(
        "button.sql-column",
        { type: "button", title: `Insert ${title} (${type})`, onclick: () => onName(asWritten(title)) },
        h("span.truncate", title),
        h("span.truncate.muted", type.replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ").replace(/\(.*\)/s, "")),
      );
    return h(
      "div.sql-table",
      h("details", { open }, h("summary.truncate", name), columns.map(column)),
      iconButton("play", `Show rows of ${name}`, () => onBrowse(asWritten(name)), "quiet small"),
    );
  }

  return { element: h("aside.card.sql-tables", { "aria-label": "Schema" }, h("div.card-head", search), list), load };
}
