// Promises over the SDK's callbacks. The server's address and its admin token are in the environment.
import { setTimeout } from "node:timers/promises";
import { after } from "node:test";
import { setGlobalLogLevel, type DbConnectionBuilder, type DbConnectionImpl } from "spacetimedb";

export const { URL: url = "", ADMIN_TOKEN: adminToken = "" } = process.env;
const WAIT_MS = 20_000;

type Connection = DbConnectionImpl<any>;
type Queries = Parameters<ReturnType<Connection["subscriptionBuilder"]>["subscribe"]>[0] | object | string;

// The SDK logs a cache that has gone wrong, and goes on.
export const complaints: string[] = [];
setGlobalLogLevel("warn");
console.log = (...words) => complaints.push(words.join(" "));

const opened: Connection[] = [];
after(() => {
  opened.forEach((each) => each.disconnect());
  if (complaints.length) throw new Error(complaints.join("\n"));
});

export function connect<C extends Connection>(builder: DbConnectionBuilder<C>, database: string, token?: string) {
  return new Promise<C>((resolve, reject) => {
    builder.withUri(url).withDatabaseName(database).withToken(token).onConnect(resolve);
    builder.onConnectError((_, error) => reject(error)).onDisconnect(() => reject(new Error("disconnected")));
    opened.push(builder.build());
  });
}

/** `failed` has the error that ends it later. */
export async function subscribe(connection: Connection, queries: Queries) {
  const builder = connection.subscriptionBuilder();
  const failed = new Promise<Error>((resolve) => builder.onError((context) => resolve(context.event as Error)));
  const applied = new Promise<void>((resolve) => builder.onApplied(() => resolve()));
  const handle = builder.subscribe(queries as string);
  const error = await Promise.race([applied, failed]);
  if (error) throw error;
  return { failed, end: () => new Promise((resolve) => handle.unsubscribeThen(resolve)) };
}

export async function until(condition: () => unknown) {
  for (const deadline = Date.now() + WAIT_MS; !(await condition()); await setTimeout(5)) {
    if (Date.now() > deadline) throw new Error(`Never true: ${condition}`);
  }
}

/** The world's own HTTP API, as the admin. */
export async function post(path: string, body: object) {
  const headers = { authorization: `Bearer ${adminToken}` };
  const reply = await fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

/** Notes each callback of a table. */
export function watch<Row>(
  table: Iterable<Row> & Record<"onInsert" | "onUpdate" | "onDelete", (callback: any) => void>,
  show: (row: Row) => unknown,
) {
  const heard: string[] = [];
  table.onInsert((_: unknown, row: Row) => heard.push(`+${show(row)}`));
  table.onUpdate((_: unknown, old: Row, row: Row) => heard.push(`${show(old)}>${show(row)}`));
  table.onDelete((_: unknown, row: Row) => heard.push(`-${show(row)}`));
  return heard;
}
