// The SDK's provider and hooks for React, on the gallery.
import assert from "node:assert/strict";
import { test } from "node:test";
import { createElement } from "react";
import { create } from "react-test-renderer";
import { SpacetimeDBProvider, useReducer, useSpacetimeDB, useTable } from "spacetimedb/react";
import { post, until, url } from "./clients.js";
import { DbConnection, reducers, tables } from "./gallery/index.js";

function useGallery() {
  const [rows, ready] = useTable(tables.constructor.where((row) => row.a1.gt(0n)));
  const who = useSpacetimeDB().identity?.toHexString();
  return { ready, who, shown: rows.map((row) => row.a1).join(), step: useReducer(reducers.step2) };
}

test("a component follows a table, and is the same player after a restore", async (context) => {
  let now: ReturnType<typeof useGallery> | undefined;
  const Page = () => ((now = useGallery()), null);
  const connectionBuilder = DbConnection.builder().withUri(url).withDatabaseName("art gallery");
  const root = create(createElement(SpacetimeDBProvider, { connectionBuilder }, createElement(Page)));
  context.after(() => root.unmount());
  await until(() => now?.ready);
  const { who, step } = now!;
  await step({ 名前: "Ada", a1: 1n });
  const { tx } = await post("/v1/sql", { sql: "select 1" });
  await step({ 名前: "Ada", a1: 2n });
  await until(() => now!.shown === "2");
  await post("/v1/jobs", { kind: "restore", to_tx: tx });
  await until(() => now!.ready && now!.shown === "1");
  assert.ok(who && now!.who === who);
});
