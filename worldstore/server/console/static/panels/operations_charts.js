// The figures at the top of the operations panel, each with a chart of the last two minutes.

import { fill, h, svg } from "../dom.js";
import { live } from "../live.js";
import { formatBytes, formatCount } from "../values.js";
import { isRestart, quantile, rate } from "./operations_metrics.js";

const SPAN_MS = 120000;
const MAX_GAP_MS = 10000;
const LATENCY_INTERVALS = 10;
const NONE = "–";

// `point` is a value between two samples. The figure and its `detail` cover the last `intervals` between samples.
const CHARTS = [
  {
    title: "Calls per second",
    point: (before, after) => rate(before, after, /^calls_total/),
    format: formatRate,
    detail: (start, last) => `${formatRate(rate(start, last, /^calls_total\{status="[^2]/))} failed per second`,
  },
  {
    title: "Transactions per second",
    point: (before, after) => rate(before, after, /^durable_tx$/),
    format: formatRate,
    detail: (start, last) => `${formatBytes(rate(start, last, /^log_bytes_total$/))} logged per second`,
  },
  latencyChart("Call latency", "call_seconds", "No calls lately"),
  latencyChart("Disk latency", "flush_seconds", "No waits for the disk lately"),
];

function latencyChart(title, histogram, idle) {
  const median = (before, after) => quantile(before, after, histogram, 0.5);
  function detail(start, last) {
    const slow = quantile(start, last, histogram, 0.99);
    return slow === null ? idle : `Median. 99% within ${formatSeconds(slow)}`;
  }
  return { title, point: median, intervals: LATENCY_INTERVALS, peakName: "highest median", format: formatSeconds, detail };
}

export function charts() {
  const element = h("div.figures");
  let samples = [];

  function add(sample) {
    const last = samples.at(-1);
    if (last && (isRestart(last, sample) || sample.ms - last.ms > MAX_GAP_MS)) samples = [];
    samples = [...samples.filter(({ ms }) => sample.ms - ms <= SPAN_MS), sample];
    draw();
  }

  function draw() {
    fill(element, CHARTS.map((chart) => tile(chart, samples)));
  }

  function clear() {
    samples = [];
    draw();
  }

  draw();
  return { element, add, clear };
}

function tile({ title, point, format, detail, intervals = 1, peakName = "peak" }, samples) {
  const points = samples.slice(1).map((sample, at) => ({ ms: sample.ms, value: point(samples[at], sample) }));
  const window = [samples.at(-intervals - 1) ?? samples[0], samples.at(-1)];
  const value = points.length === 0 ? null : point(...window);
  const peak = Math.max(0, ...points.map((each) => each.value));
  const waiting = live.state === "lost" ? "Waiting for the server" : "Measuring…";
  const card = figure(title, value === null ? NONE : format(value), points.length ? detail(...window) : waiting);
  card.append(h("div.figure-chart", peak > 0 && h("span.figure-peak", `${peakName} ${format(peak)}`), line(points, peak)));
  return card;
}

export function figure(title, value, detail) {
  return h("section.card.figure", { "aria-label": title }, h("h2", title), h("strong", value), h("p", detail));
}

/** The newest point is at the right. Until there are two minutes of them, they fill the width. */
function line(points, peak) {
  const [first, last] = [points[0]?.ms, points.at(-1)?.ms];
  const path = points.map(({ ms, value }) => `${(100 * (ms - first)) / (last - first)},${39 - (36 * value) / (peak || 1)}`).join(" ");
  return svg(
    "svg",
    { viewBox: "0 0 100 40", preserveAspectRatio: "none", "aria-hidden": true },
    points.length > 1 && [svg("polygon", { points: `0,40 ${path} 100,40` }), svg("polyline", { points: path })],
  );
}

function formatRate(perSecond) {
  return perSecond > 0 && perSecond < 9.95 ? perSecond.toFixed(1) : formatCount(Math.round(perSecond));
}

function formatSeconds(seconds) {
  return seconds >= 1 ? `${seconds.toFixed(1)} s` : `${Number((seconds * 1000).toPrecision(2))} ms`;
}
