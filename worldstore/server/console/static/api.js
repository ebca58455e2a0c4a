// The public HTTP API. Paths are relative, as in "v1/schema", so the console also works under a proxy's prefix.

import { getToken } from "./token.js";

/** `status` is 0, and `code` "unreachable", if no reply came. */
export class ApiError extends Error {
  constructor(status, { code, message, hint, traceback }) {
    super(message);
    Object.assign(this, { status, code, hint, traceback });
  }
}

/** Gives the `Response`, or throws an `ApiError`. An aborted `signal` throws its own reason. */
export async function request(path, { method = "GET", query = {}, body, accept, signal, token = getToken() } = {}) {
  const url = new URL(path, document.baseURI);
  for (const [name, value] of Object.entries(query)) if (value != null) url.searchParams.set(name, value);
  const headers = { accept: accept ?? "application/json" };
  if (token) headers.authorization = `Bearer ${token}`;
  if (body !== undefined) headers["content-type"] = "application/json";
  let response;
  try {
    response = await fetch(url, { method, headers, signal, body: JSON.stringify(body), cache: "no-store" });
  } catch {
    signal?.throwIfAborted();
    const hint = method === "GET" ? null : "If this was a change, it may or may not have been made.";
    throw new ApiError(0, { code: "unreachable", message: "The server did not answer.", hint });
  }
  if (response.ok) return response;
  const reply = await response.json().catch(() => null);
  const fallback = { code: "http_error", message: `The server answered with status ${response.status}.` };
  throw new ApiError(response.status, reply?.error ?? fallback);
}

export async function get(path, query, options) {
  return (await request(path, { query, ...options })).json();
}

export async function post(path, body, options) {
  return (await request(path, { method: "POST", body, ...options })).json();
}

/** Gives `{ tx, result }`. */
export function call(reducer, args) {
  return post(`v1/call/${encodeURIComponent(reducer)}`, args);
}

/** Gives `{ tx, columns, rows }`. */
export function sql(statement, params, options) {
  return post("v1/sql", { sql: statement, params }, options);
}

/** A table's or a column's name, for use in a statement. */
export function quoteName(name) {
  return `"${name.replaceAll('"', '""')}"`;
}
