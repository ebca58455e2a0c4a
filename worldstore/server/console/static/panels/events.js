// The latest events, newest first. A query finds those from before the subscription began, or began again.

import { sql } from "../api.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { live } from "../live.js";
import { badge, button, emptyState, errorBox, table } from "../parts.js";
import { href, navigate } from "../routes.js";
import { session } from "../session.js";
import { formatCount, showTime, showValue } from "../values.js";

const KEPT_EVENTS = 200;
const DRAW_MS = 150;
const COLUMNS = ["Time", { title: "Transaction", numeric: true }, "Kind", "Payload", "Tags"];

export function mount(root) {
  const kinds = session.schema.events.map(({ name }) => name).sort();
  const kind = h("select", { "aria-label": "Kind", onchange: () => applyFilter() }, h("option", { value: "" }, "All kinds"), kinds.map((name) => h("option", name)));
  const tag = h("input", { type: "search", "aria-label": "Tag", placeholder: "Tag", onchange: () => applyFilter() });
  const pause = button(null, () => setPaused(!paused));
  const status = h("span.muted");
  const grid = table(COLUMNS, []);
  const body = grid.querySelector("tbody");
  const note = h("div.event-note");
  /** Oldest first. */
  let events = [];
  let rows = new Map();
  let filter = {};
  let paused = false;
  let missed = 0;
  let timer = null;

  function applyFilter() {
    navigate("events", { kind: kind.value || null, tag: tag.value || null });
  }

  function setPaused(wanted) {
    paused = wanted;
    missed = 0;
    fill(pause, icon(paused ? "play" : "pause"), paused ? "Resume" : "Pause");
    draw();
  }

  function add(arrived) {
    const bySequence = new Map([...events, ...arrived.slice(-KEPT_EVENTS)].map((event) => [event.sequence, event]));
    events = [...bySequence.values()].sort((a, b) => a.sequence - b.sequence).slice(-KEPT_EVENTS);
    timer ??= setTimeout(draw, DRAW_MS);
  }

  // Rows that stay are left in place, so that a selection or the focus in one survives.
  function draw() {
    clearTimeout(timer);
    timer = null;
    const scope = session.admin ? "" : " that you may see";
    fill(status, paused ? `Paused, with ${formatCount(missed)} new since` : `The latest ${KEPT_EVENTS}${scope}, as they happen.`);
    if (paused) return;
    const shown = new Map(events.map((event) => [keyOf(event), rows.get(keyOf(event)) ?? eventRow(event, filter)]));
    for (const [key, row] of rows) if (!shown.has(key)) row.remove();
    let below = null;
    for (const row of shown.values()) below = row.parentNode ? row : body.insertBefore(row, below);
    rows = shown;
    grid.hidden = rows.size === 0;
    const none = filter.kind || filter.tag ? "No events match" : "No events yet";
    if (!note.querySelector(".error")) fill(note, grid.hidden && emptyState(none, "They appear here as reducers emit them."));
  }

  function show(params, signal) {
    filter = { kind: params.kind || null, tag: params.tag || null };
    kind.value = filter.kind ?? "";
    tag.value = filter.tag ?? "";
    const wanted = (event) => (!filter.kind || event.kind === filter.kind) && (!filter.tag || event.tags.includes(filter.tag));
    const onError = (error) => signal.aborted || fill(note, errorBox(error));

    async function onStart() {
      // The server may be back with another past, whose events have the same numbers or lower ones.
      const earlier = new Set(events);
      fill(note);
      try {
        const latest = await latestEvents(filter, signal);
        events = events.filter((event) => !earlier.has(event));
        add(latest);
      } catch (error) {
        onError(error);
      }
    }

    function onEvents(arrived) {
      const matching = arrived.filter(wanted);
      missed += matching.length;
      add(matching);
    }

    events = [];
    setPaused(false);
    fill(note, live.state === "lost" && emptyState("Waiting for the server", "The feed starts when it is back.")); // Not "none" yet.
    const request = { kinds: filter.kind ? [filter.kind] : undefined, tags: filter.tag ? [filter.tag] : undefined };
    live.subscribe({ events: request }, { onStart, onEvents, onError }, signal);
  }

  Object.assign(grid, { tabIndex: 0, role: "group", ariaLabel: "Feed" });
  const head = h("div.page-head", h("h1", "Events"), status, h("div.row.push", kind, tag, pause));
  fill(root, h("div.page", head, h("div.card.event-feed", note, grid)));
  return { show };
}

function keyOf({ sequence, time }) {
  return `${sequence} ${Date.parse(time)}`;
}

async function latestEvents({ kind, tag }, signal) {
  const conditions = ["true", kind && "kind = $kind", tag && "list_contains(tags, $tag)"].filter(Boolean).join(" and ");
  const statement = `select sequence, tx, time, kind, tags, payload from events where ${conditions}
    order by sequence desc limit ${KEPT_EVENTS}`;
  const { rows } = await sql(statement, { kind: kind ?? undefined, tag: tag ?? undefined }, { signal });
  return rows.map(([sequence, tx, time, kind, tags, payload]) => ({
    sequence: Number(sequence),
    tx,
    time,
    kind,
    tags,
    payload: JSON.parse(payload),
  }));
}

function eventRow({ tx, time, kind, tags, payload }, filter) {
  const fields = session.schema.events.find(({ name }) => name === kind)?.fields ?? [];
  const pairs = Object.entries(payload).map(([name, value]) =>
    h("span.event-pair", h("span.muted", name), " ", showValue(value, fields.find((each) => each.name === name)?.type)),
  );
  return h(
    "tr",
    h("td.muted", showTime(time)),
    h("td.muted.numeric", String(tx)),
    h("td", h("a", { href: href("events", { ...filter, kind }) }, badge(kind, "accent"))),
    h("td", h("div.event-pairs", pairs)),
    h("td", h("div.event-tags", tags.map((tag) => h("a", { href: href("events", { ...filter, tag }) }, badge(tag))))),
  );
}
