// The SQL panel: an editor, the schema beside it, and the result below.

import { request } from "../api.js";
import { fill, h } from "../dom.js";
import { download } from "../download.js";
import { live } from "../live.js";
import { button, emptyState, errorBox } from "../parts.js";
import { session } from "../session.js";
import { sqlEditor } from "./sql_editor.js";
import { resultPages, rowCount } from "./sql_results.js";
import { tableList } from "./sql_tables.js";

const MAX_ROWS = 10000;
const typed = {
  statement: "select archetype, count(*) as entities\nfrom entities\ngroup by archetype\norder by entities desc",
  asOf: "",
};

export function mount(root, signal) {
  const editor = sqlEditor(typed.statement, (text) => (typed.statement = text));
  const tables = tableList({ onName: (name) => editor.insert(name), onBrowse: browse });
  const asOf = h("input.mono", {
    placeholder: session.admin ? "Transaction or ISO 8601 time" : "Sign in as the admin",
    disabled: !session.admin,
    value: session.admin ? typed.asOf : "",
    oninput: () => (typed.asOf = asOf.value),
  });
  const cancel = button("Cancel", () => running.abort(), { hidden: true });
  const problem = h("div.sql-problem", { hidden: true });
  const results = h("section.card.sql-results", { "aria-label": "Result" });
  const announced = h("span.unseen", { role: "status" }); // Only a region that was there before is read out.
  const toolbar = h(
    "div.sql-toolbar",
    button("Run", null, { type: "submit", kind: "primary", icon: "play" }),
    cancel,
    h("span.muted.small", h("kbd", "Ctrl"), " ", h("kbd", "Enter")),
    h("label.sql-as-of.push", h("span.field-name", "As of"), asOf),
  );
  const form = h("form.card.sql-query", { onsubmit, onkeydown }, editor.element, problem, toolbar, announced);
  let running = new AbortController();

  function onsubmit(event) {
    event.preventDefault();
    run();
  }

  function onkeydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) onsubmit(event);
  }

  function browse(table) {
    editor.insert(`select * from ${table} limit 1000`, true);
    run();
  }

  async function run() {
    running.abort();
    const mine = (running = new AbortController());
    const statement = editor.statement();
    const query = { sql: statement.text, as_of: momentOf(asOf.value.trim()) };
    const stopped = AbortSignal.any([mine.signal, signal]);
    const started = performance.now();
    report(null, statement);
    fill(announced);
    setBusy(true);
    try {
      const response = await request("v1/sql", { method: "POST", body: { ...query, limit: MAX_ROWS }, signal: stopped });
      const reply = await response.json();
      const total = Number(response.headers.get("worldstore-rows"));
      const result = { ...reply, total, ms: performance.now() - started, past: query.as_of !== null };
      const save = button("Download CSV", () => saveCsv(query, statement), { kind: "small push", icon: "download" });
      fill(results, resultPages(result, save));
      fill(announced, `The query gave ${rowCount(total)}.`);
    } catch (error) {
      if (stopped.aborted) return;
      report(error, statement);
      fill(results, emptyState("No result", "The query failed."));
    } finally {
      if (mine === running) setBusy(false);
    }
  }

  async function saveCsv(query, statement) {
    try {
      const response = await request("v1/sql", { method: "POST", body: query, accept: "text/csv", signal });
      await download(response, `query-${response.headers.get("worldstore-tx")}.csv`);
    } catch (error) {
      report(error, statement);
    }
  }

  function report(error, statement) {
    editor.blame(error, statement);
    fill(problem, error && errorBox(error)).hidden = !error;
  }

  function setBusy(busy) {
    cancel.hidden = !busy;
    results.ariaBusy = busy;
  }

  const scope = session.admin ? "Read-only, in DuckDB's dialect." : "Read-only, over the tables that you may see.";
  const head = h("div.page-head", h("h1", "SQL"), h("span.muted", scope));
  fill(results, emptyState("No result yet", "Run the query, or select a part of it to run just that."));
  fill(root, h("div.page", head, h("div.sql-layout", form, results, tables.element)));
  live.addEventListener("world", () => tables.load(signal), { signal });
  tables.load(signal);
}

function momentOf(text) {
  if (text === "") return null;
  return /^\d{1,15}$/.test(text) ? Number(text) : text;
}
