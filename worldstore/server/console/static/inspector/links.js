// What an entity points to, and what points to it. SQL finds the latter, so it is only what the viewer may see.

import { quoteName, sql } from "../api.js";
import { fill, h } from "../dom.js";
import { paced } from "../pacing.js";
import { errorBox } from "../parts.js";
import { session } from "../session.js";
import { entityLink, showValue } from "../values.js";
import { fieldsOf } from "./editing.js";
import { holdsId, idsIn } from "./references.js";

const SEARCH_MS = 3000;
const SHOWN_LINKS = 50;
const CHILDREN = { label: "Children", table: "entity_parents", condition: "parent = $id::ubigint", shown: [{ name: "entity_id", type: "entity" }] };

export function linksTab(element, { entity, signal }) {
  const [outgoing, incoming] = ["Points to", "Pointed to by"].map(linkList);
  fill(element, outgoing.element, incoming.element);
  const id = entity.entity_id;
  const sources = [...(session.admin ? [CHILDREN] : []), ...session.schema.tables.flatMap(sourcesIn)];

  async function search() {
    const found = sources.map(() => []);
    const { rows = [] } = sources.length ? await sql(sources.map(selectFrom).join(" union all "), { id }, { signal }) : {};
    for (const [source, values] of rows) found[source].push(values.map((value, at) => [value, sources[source].shown[at].type]));
    incoming.show(sources.map(({ label }, at) => [label, found[at]]));
  }

  function update({ parent, components }) {
    const fields = Object.entries(components).flatMap(([component, row]) => {
      return fieldsOf(component).map(({ name, shape }) => [`${component}.${name}`, idsIn(shape, row[name])]);
    });
    const groups = [["Parent", parent ? [parent] : []], ...fields];
    outgoing.show(groups.map(([label, ids]) => [label, [...new Set(ids)].map((each) => [[each, "entity"]])]));
  }

  paced(search, { everyMs: SEARCH_MS, onError: incoming.fail, signal });
  update(entity);
  return update;
}

/** Each column that can hold an id. A row is shown by its key and, outside components, by its other entities. */
function sourcesIn({ name: table, kind, columns, primary_key: key }) {
  if (kind === "static") return [];
  return (kind === "component" ? columns.slice(1) : columns).flatMap((column) => {
    const condition = holdsId(column.shape, quoteName(column.name));
    const tells = ({ name, type }) => key.includes(name) || (kind !== "component" && /^entity( \| None)?$/.test(type));
    const shown = columns.filter((other) => other !== column && tells(other));
    return condition ? [{ label: `${table}.${column.name}`, table, condition, shown }] : [];
  });
}

function selectFrom({ table, condition, shown }, source) {
  const names = shown.map(({ name }) => quoteName(name));
  const values = `[${names.map((name) => `${name}::varchar`)}]::varchar[]`;
  return `(select ${source}, ${values} from ${quoteName(table)} where ${condition} order by ${names[0] ?? 1} limit ${SHOWN_LINKS + 1})`;
}

/** Shows groups of `[label, rows]`, where a row is pairs of value and type. It leaves the page alone if they are the same. */
function linkList(title) {
  const body = h("div", h("p.muted.small", "Looking…"));
  let shown = null;

  function show(groups) {
    groups = groups.filter(([, rows]) => rows.length);
    if (JSON.stringify(groups) === shown) return;
    shown = JSON.stringify(groups);
    fill(body, groups.length ? groups.map(group) : h("p.muted.small", "Nothing"));
  }

  function group([label, rows]) {
    const parts = (row) => row.map(([value, type]) => (type === "entity" ? entityLink(value) : showValue(value, type)));
    const items = rows.slice(0, SHOWN_LINKS).map((row) => h("li", row.length ? parts(row) : "A row"));
    return h("div.links", h("div.muted.small", label), h("ul", items, rows.length > SHOWN_LINKS && h("li.muted", "and more")));
  }

  function fail(error) {
    shown = null;
    fill(body, errorBox(error));
  }

  return { element: h("section.component", { "aria-label": title }, h("div.component-head", h("h3", title)), body), show, fail };
}
