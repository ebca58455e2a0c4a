// What has lately happened to an entity: the events that name it and, for the admin, the transactions that changed it.

import { get, sql } from "../api.js";
import { fill, h } from "../dom.js";
import { live } from "../live.js";
import { paced } from "../pacing.js";
import { badge, errorBox } from "../parts.js";
import { session } from "../session.js";
import { formatCount, showTime, showValue, valueText } from "../values.js";
import { idsIn } from "./references.js";

const READ_MS = 2000;
const SHOWN_ENTRIES = 30;
const SEARCHED_EVENTS = 5000;

export function historyTab(element, { entity, signal }) {
  const id = entity.entity_id;
  const note = h("p.inspector-note.muted.small", "Looking…");
  const list = h("ol.history");
  fill(element, note, list);
  let log = null;
  let readTx = null;
  let shown = null;

  async function read() {
    const { tx, next } = await get("v1/events", { after: Number.MAX_SAFE_INTEGER }, { signal });
    if (tx === readTx) return;
    const [events] = await Promise.all([readEvents(id, next, signal), session.admin && readLog()]);
    readTx = tx;
    const changes = (log?.transactions ?? []).map((each, at, all) => ({ tx: each.tx, show: () => showTransaction(each, all.slice(at + 1)) }));
    const happenings = events.map((each) => ({ tx: each.tx, sequence: each.sequence, show: () => showEvent(each) }));
    const entries = [...happenings, ...changes].sort((one, other) => other.tx - one.tx).slice(0, SHOWN_ENTRIES);
    note.textContent = describe(entries.length);
    if (JSON.stringify(entries) !== shown) fill(list, entries.map((entry) => entry.show()));
    shown = JSON.stringify(entries);
  }

  /** Asks only for what is new. If that search did not reach back to the last, the older entries go. */
  async function readLog() {
    try {
      const page = await get(`v1/entities/${id}/history`, { after: log?.tx, limit: SHOWN_ENTRIES }, { signal });
      const older = log && page.after <= log.tx ? log : { after: page.after, transactions: [] };
      log = { tx: page.tx, after: older.after, transactions: [...page.transactions, ...older.transactions].slice(0, SHOWN_ENTRIES) };
    } catch (error) {
      if (error.code !== "no_log") throw error;
    }
  }

  function describe(count) {
    if (!log) {
      const changes = session.admin ? "This world keeps no log of changes." : "The admin also sees its changes.";
      return `${count ? "Recent events that name it" : "No recent event names it"}. ${changes}`;
    }
    const since = log.after > 0 && count < SHOWN_ENTRIES ? ` since transaction ${formatCount(log.after)}` : "";
    const unlogged = session.schema.tables.filter((table) => table.durability !== "log" && Object.hasOwn(entity.components, table.name));
    const gap = unlogged.length ? ` Updates to ${unlogged.map(({ name }) => name).join(" and ")} are not logged.` : "";
    return `${count ? "Changes and events" : "Nothing"}${since}.${gap}`;
  }

  function onError(error) {
    readTx = shown = null;
    note.textContent = "The history could not be read.";
    fill(list, h("li", errorBox(error)));
  }

  live.addEventListener("world", () => (log = readTx = null), { signal }); // It may have another past now.
  paced(read, { everyMs: READ_MS, onError, signal });
  return () => {};
}

async function readEvents(id, lastSequence, signal) {
  const statement = `select tx, time, kind, payload, sequence from events
    where sequence > ? and contains(payload::varchar, ?) order by sequence desc limit ${SHOWN_ENTRIES}`;
  const { rows } = await sql(statement, [Math.max(0, lastSequence - SEARCHED_EVENTS), `"${id}"`], { signal });
  const events = rows.map(([tx, time, kind, payload, sequence]) => {
    const fields = session.schema.events.find(({ name }) => name === kind)?.fields ?? [];
    return { tx: Number(tx), time, kind, sequence, fields, payload: JSON.parse(payload) };
  });
  // The same digits may also be a number or a text.
  return events.filter(({ fields, payload }) => fields.some(({ name, shape }) => idsIn(shape, payload[name]).includes(id)));
}

function entry({ tx, time }, title, lines) {
  return h("li", h("div.history-head", title, h("span.push.muted.small", `tx ${tx} · `, showTime(time))), lines);
}

function showEvent(event) {
  const values = event.fields.map(({ name, type }) => h("span", h("span.muted", `${name} `), showValue(event.payload[name], type)));
  return entry(event, badge(event.kind, "accent"), h("div.history-values", values));
}

/** The log has only new values, so an old one is known only if an `earlier` entry wrote it. */
function showTransaction(transaction, earlier) {
  const lines = Object.entries(transaction.changes).map(([component, row]) => {
    const touching = earlier.filter(({ changes }) => Object.hasOwn(changes, component) || !Object.keys(changes).length);
    const end = touching.findIndex(({ changes }) => !changes[component]);
    const before = Object.assign({}, ...touching.slice(0, end < 0 ? undefined : end).reverse().map(({ changes }) => changes[component]));
    const changed = Object.entries(row ?? {}).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name]));
    const values = changed.map(([name, value]) => {
      const old = Object.hasOwn(before, name) && [showValue(before[name]), " → "];
      return h("span", h("span.muted", `${name} `), old, showValue(value));
    });
    return h("div.history-values", h("strong", component), row === null ? h("span.muted", "removed") : values);
  });
  const title = h("span.value.truncate", { title: `Caller ${transaction.caller}\n${valueText(transaction.arguments ?? "")}` }, transaction.reducer);
  return entry(transaction, title, lines);
}
