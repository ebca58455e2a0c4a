// A result, a page at a time. All its pages are of one state, however the world has moved on since.

import { fill, h } from "../dom.js";
import { badge, button, emptyState, table } from "../parts.js";
import { entityLink, formatCount, showValue } from "../values.js";

const PAGE_ROWS = 100;
const NUMERIC = /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\([\d,]+\))$/;

export function rowCount(total) {
  return `${formatCount(total)} ${total === 1 ? "row" : "rows"}`;
}

/** `rows` are the first of `total`. `actions` go at the end of the heading. */
export function resultPages({ tx, columns, rows, total, ms, past }, actions) {
  const body = h("div.sql-rows");
  const range = h("span.muted.small", { role: "status" });
  const previous = button("Previous", () => turnTo(first - PAGE_ROWS), { kind: "small push" });
  const next = button("Next", () => turnTo(first + PAGE_ROWS), { kind: "small" });
  const heads = columns.map(({ name, type }) => ({
    title: [h("span.sql-name", name), h("span.sql-type", { title: type }, type)],
    numeric: NUMERIC.test(type),
  }));
  let first = 0;

  function cell(value, at) {
    const { name, type } = columns[at];
    if (name === "entity_id" && type === "UBIGINT" && value !== null) return entityLink(value);
    return showValue(value, heads[at].numeric ? "f64" : "");
  }

  function turnTo(start) {
    first = start;
    const focused = document.activeElement;
    const page = rows.slice(first, first + PAGE_ROWS);
    const grid = table(heads, page.map((row) => row.map(cell)));
    Object.assign(grid, { tabIndex: 0, role: "group", ariaLabel: "Rows" });
    fill(body, grid, rows.length === 0 && emptyState("No rows"));
    const cut = total > rows.length ? ` of the first ${formatCount(rows.length)}. The CSV has them all.` : "";
    fill(range, `Rows ${formatCount(first + 1)}–${formatCount(first + page.length)}${cut}`);
    previous.disabled = first === 0;
    next.disabled = first + PAGE_ROWS >= rows.length;
    if (focused.disabled) (focused === next ? previous : next).focus();
  }

  turnTo(0);
  const head = h(
    "div.card-head",
    h("h2", rowCount(total)),
    past ? badge(`As of transaction ${tx}`, "warning") : h("span.muted.small", `at transaction ${tx}`),
    h("span.muted.small", `in ${formatCount(Math.ceil(ms))} ms`),
    actions,
  );
  return [head, body, rows.length > PAGE_ROWS && h("div.sql-pager", range, previous, next)];
}
