// Reads a statement just well enough to colour it, and to find the place that an error speaks of.

import { quoteName } from "../api.js";

// What DuckDB does not take as a bare name. Only the admin could ask it for the list.
const RESERVED = new Set(
  `all analyse analyze and anti any array as asc asof asymmetric at authorization binary both by case cast check
  collate collation column columns concurrently constraint create cross default deferrable desc describe distinct do
  else end except false fetch for foreign freeze from full generated glob group having ilike in initially inner
  intersect into is isnull join lambda lateral leading left like limit map natural not notnull null offset on only
  or order outer overlaps pivot pivot_longer pivot_wider placing positional primary qualify references returning
  right select semi show similar some struct summarize symmetric table tablesample then to trailing true try_cast
  tuple union unique unpack unpivot using variadic verbose when where window with`.split(/\s+/),
);
const KEYWORDS = new Set([...RESERVED, ..."between exclude exists explain filter nulls over partition recursive sample values".split(" ")]);
const TOKEN = new RegExp(
  [
    /(?<comment>--.*|\/\*[^]*?(?:\*\/|$))/,
    /(?<string>'[^']*'?)/,
    /(?<quoted>"[^"]*"?)/,
    /(?<number>\d+(?:\.\d*)?(?:e[-+]?\d+)?)/,
    /(?<word>[\p{L}_][\p{L}\p{N}_]*)/,
    /(?<other>\s+|[^])/,
  ].map((part) => part.source).join("|"),
  "giu",
);
const POINTER = /^(LINE (\d+): (?:\.\.\.)?)(.*?)(?:\.\.\.)?\n( *)\^/m;
const UNKNOWN_NAME = /^There is no (?:table|column|function) '(.+?)'/;

/** Each is `{ kind, text, start }`, and together they are the whole statement. */
export function tokensOf(statement) {
  return [...statement.matchAll(TOKEN)].map(({ 0: text, groups, index }) => {
    const kind = Object.keys(groups).find((name) => groups[name] !== undefined);
    return { kind: kind === "word" && KEYWORDS.has(text.toLowerCase()) ? "keyword" : kind, text, start: index };
  });
}

/** The token that an error names or points at, if it does either. */
export function blamedToken(statement, { message }) {
  const tokens = tokensOf(statement);
  const name = message.match(UNKNOWN_NAME)?.[1].toLowerCase();
  if (name) return tokens.find(({ text }) => [name, `"${name}"`].includes(text.toLowerCase()));
  const [, label, number, excerpt, indent] = message.match(POINTER) ?? [];
  if (!label) return message.includes("at end of input") ? tokens.findLast(({ text }) => text.trim()) : undefined;
  const lineStart = statement.split("\n").slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
  const excerptStart = statement.indexOf(excerpt, lineStart);
  if (excerptStart < 0) return undefined;
  return tokens.findLast(({ start, text }) => start <= excerptStart + indent.length - label.length && text.trim());
}

/** A table's or a column's name, in quotes if it needs them. */
export function asWritten(name) {
  return /^[a-z_][a-z\d_]*$/.test(name) && !RESERVED.has(name) ? name : quoteName(name);
}
