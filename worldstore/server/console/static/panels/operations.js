// How the server is doing: /metrics and /v1/health for everyone, and for the admin its tables, its log and its snapshots.

import { get, request } from "../api.js";
import { fill, h } from "../dom.js";
import { live } from "../live.js";
import { paced } from "../pacing.js";
import { badge, errorBox, table } from "../parts.js";
import { adminOnly, session } from "../session.js";
import { formatBytes, formatCount } from "../values.js";
import { charts, figure } from "./operations_charts.js";
import { parseSample } from "./operations_metrics.js";
import { snapshotCards } from "./operations_snapshots.js";

const POLL_MS = { metrics: 1000, usage: 3000 };
const MEMORY_COLUMNS = ["Table", { title: "Rows", numeric: true }, { title: "Memory", numeric: true }, ""];

export function mount(root) {
  const rates = charts();
  const health = h("span");
  const problems = h("div.stack", { hidden: true });
  const sizes = h("div.figures");
  const memory = h("div.memory-list", { tabindex: 0, role: "group", "aria-label": "Tables" });
  const snapshots = session.admin && snapshotCards();
  let usage = null;
  let latest = null;

  async function readMetrics(signal) {
    const report = await get("v1/health", {}, { signal }).catch((error) => {
      if (error.code !== "storage_failed") throw error;
      return { ok: false, storage_failure: error.message };
    });
    const text = await (await request("metrics", { accept: "text/plain", signal })).text();
    latest = parseSample(text, performance.now());
    rates.add(latest);
    const failed = Object.entries(report).filter(([name, cause]) => name.endsWith("_failure") && cause);
    const state = !report.ok ? ["Read-only", "danger"] : failed.length ? ["Needs attention", "warning"] : ["Healthy", "good"];
    drawHealth(badge(...state), failed.map(([code, message]) => ({ code, message })));
    drawSizes();
  }

  async function readUsage(signal) {
    usage = await get("v1/usage", {}, { signal });
    fill(memory, memoryTable(usage.tables));
    drawSizes();
  }

  function drawHealth(state, failures) {
    fill(health, state);
    // An alert that is made again is read out again.
    const summary = failures.map(({ message }) => message).join("\n");
    if (summary !== problems.dataset.summary) fill(problems, failures.map(errorBox)).hidden = failures.length === 0;
    problems.dataset.summary = summary;
  }

  function noteLoss() {
    if (live.state !== "lost") return;
    drawHealth(badge("Not answering", "danger"), []);
    rates.clear();
  }

  function drawSizes() {
    const shown = (name, format) => (latest?.values.has(name) ? format(latest.values.get(name)) : "–");
    const logDetail = session.admin ? `Last transaction: ${shown("durable_tx", formatCount)}` : "For the admin";
    fill(
      sizes,
      figure("Memory of tables", shown("table_bytes", formatBytes), `Whole process: ${shown("process_resident_memory_bytes", formatBytes)}`),
      figure("Log size", usage ? formatBytes(usage.log_bytes) : "–", logDetail),
      figure("Entities", shown("entities", formatCount), `Schedules: ${shown("schedules", formatCount)}`),
      figure("Connections", shown("subscribers", formatCount), `Subscriptions: ${shown("subscriptions", formatCount)}`),
    );
  }

  function show(_, signal) {
    const onError = (error) => drawHealth(badge("Unknown", "warning"), [error]);
    paced(() => readMetrics(signal), { everyMs: POLL_MS.metrics, onError, signal });
    live.addEventListener("state", noteLoss, { signal });
    noteLoss();
    if (!session.admin) return;
    paced(() => readUsage(signal), { everyMs: POLL_MS.usage, onError: (error) => fill(memory, errorBox(error)), signal });
    snapshots.watch(signal);
  }

  const memoryCard = h("section.card", { "aria-label": "Memory per table" }, h("div.card-head", h("h2", "Memory per table"), h("span.muted.small", "estimated")), memory);
  const lower = session.admin
    ? h("div.operations-lower", h("div.stack", snapshots.cards), memoryCard)
    : h("div.card", adminOnly("Memory per table, the log's size, snapshots and jobs need the admin's token."));
  drawSizes();
  fill(root, h("div.page", h("div.page-head", h("h1", "Operations"), health), problems, rates.element, sizes, lower));
  return { show };
}

function memoryTable(tables) {
  const sorted = tables.toSorted((a, b) => b.bytes - a.bytes);
  const bar = (bytes) => h("div.memory-bar", { style: { width: `${(100 * bytes) / (sorted[0].bytes || 1)}%` } });
  const rows = sorted.map(({ name, rows, bytes }) => [h("span.mono", name), formatCount(rows), formatBytes(bytes), bar(bytes)]);
  return table(MEMORY_COLUMNS, rows);
}
