// The tests run in order: the last ones change the world's code, which the server is watching.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { Identity, InternalError, TimeDuration, Timestamp, and, not, or } from "spacetimedb";
import { adminToken, complaints, connect, post, subscribe, until, url, watch } from "./clients.js";
import { Answer, DbConnection, type Kit, Mood, tables } from "./gallery/index.js";

const join = (token?: string) => connect(DbConnection.builder(), "art gallery", token);

test("every type goes both ways, and means the same to the world", async () => {
  const client = await join();
  const kit: Kit = {
    flag: true,
    small: { item1: -128, item2: 255, item3: -32768, item4: 65535, item5: -(2 ** 31), item6: 2 ** 32 - 1 },
    wide: -(2n ** 63n),
    unsigned: 2n ** 64n - 1n,
    single: 0.5,
    double: NaN,
    text: "竜🐉\0'",
    blob: new Uint8Array([0, 255]),
    octets: new Uint8Array([1, 2]),
    seenAt: new Timestamp(-1n),
    rest: new TimeDuration(1_500_000n),
    who: new Identity(1n),
    mood: { tag: "VeryAngry", value: {} } as Mood,
    answer: { ...Answer.None, value: {} } as Answer,
    shade: "shade299",
    notes: [
      { key: "z", value: [-Infinity, undefined] },
      { key: "__proto__", value: [] },
    ],
    states: [{ tag: "Hunting", value: { prey: 2n ** 63n } }, undefined, { tag: "DbConnection", value: {} } as never],
    map: { constructor: "x" },
  };
  await subscribe(client, tables.exhibit);
  assert.deepEqual(await client.procedures.show({ kit }), kit);
  const [row] = client.db.exhibit;
  assert.deepEqual(row.kit, kit);
  assert.deepEqual((await (await fetch(`${url}/v1/entities/${row.entityId}`)).json()).components.exhibit.kit, {
    flag: true,
    small: [-128, 255, -32768, 65535, -(2 ** 31), 2 ** 32 - 1],
    wide: "-9223372036854775808",
    unsigned: "18446744073709551615",
    single: 0.5,
    double: "NaN",
    text: "竜🐉\0'",
    blob: "AP8=",
    octets: [1, 2],
    seen_at: "1969-12-31T23:59:59.999999Z",
    rest: "PT1.5S",
    who: "1".padStart(64, "0"),
    mood: "VERY_ANGRY",
    answer: "none",
    shade: "shade299",
    notes: { z: ["-Infinity", null], ["__proto__"]: [] },
    states: [{ Hunting: { prey: "9223372036854775808" } }, null, { DbConnection: {} }],
    map: { constructor: "x" },
  });
  assert.equal(await client.procedures.echo_({ value: '{"a":[1]}' }), '[{"a":[1]},"dict"]');
  await assert.rejects(client.reducers.show({ kit: { ...kit, shade: "mauve" } }), /Shade has no member 'mauve'/);
  await assert.rejects(client.reducers.show({ kit: { ...kit, seenAt: new Timestamp(2n ** 62n) } }), /kit.seen_at: .* range/);
});

test("a composite key, an enum key and a singleton all give updates", async () => {
  const client = await join();
  const cells = watch(client.db.cell, (row) => `${row.x}${row.name}${row.height}`);
  const tallies = watch(client.db.tally, (row) => `${row.mood.tag}${row.times}`);
  await subscribe(client, [tables.cell, tables.cell.where((row) => row.height.gt(1n)), tables.tally]);
  const digs = [[0, "a", 1n], [0, "b", 1n], [1, "a", 1n], [-0, "a", 2n], [0, "b", 0n], [0, "a", 1n]] as const;
  await Promise.all(digs.map(([x, name, height]) => client.reducers.dig({ x, name, height })));
  assert.deepEqual(cells, ["+0a1", "+0b1", "+1a1", "0a1>0a2", "-0b1", "0a2>0a1"]);
  assert.deepEqual([...client.db.cell.xName.filter([1, "a"])].map((row) => row._key), ['[1.0,"a"]']);
  await client.reducers.modCountMood({ mood: Mood.Calm, times: 1n });
  assert.equal(await client.procedures.modCountMood({ mood: Mood.Calm, times: 2n }), 2n);
  assert.deepEqual(tallies, ["+Calm1", "Calm1>Calm2"]);

  const doors = watch(client.db.door, (row) => row.locked);
  await subscribe(client, tables.door);
  await client.reducers.lock({ locked: true });
  await assert.rejects(join(), /disconnected/);
  assert.match(complaints.pop()!, /locked: The gallery is closed/);
  await client.reducers.lock({ locked: false });
  assert.deepEqual(doors, ["+false", "false>true", "true>false"]);
});

test("all that the query builder writes selects the right rows, or is refused", async () => {
  const [client, other] = [await join(), await join()];
  const second = (count: number) => new Timestamp(BigInt(count) * 1_000_000n + 1n);
  await client.reducers.new({ count: 1, rows: "it's", at: second(1), weight: 1e21 });
  await client.reducers.new({ count: 2, rows: `0x${"0".repeat(64)}`, at: second(2), weight: -1e-7, mood: Mood.VeryAngry });
  await other.reducers.new({ count: 3, rows: '{"tag":"Calm"}', at: second(3), weight: NaN });
  await other.reducers.new({ count: 4, rows: "= NaN", at: second(4), weight: -Infinity });
  await client.reducers.dig({ x: 9, name: "it's", height: 1n });
  const { order, cell, said } = tables;
  for (const [query, counts] of [
    [order.where((row) => row.by.eq(client.identity!)), [1, 2]],
    [order.where((row) => row.by.ne(client.identity!)), [3, 4]],
    [order.where((row) => row.at.gte(second(3))), [3, 4]],
    [order.where((row) => row.at.lte(second(1))), [1]],
    [order.where((row) => row.rows.eq("it's").or(row.rows.eq(`0x${"0".repeat(64)}`))), [1, 2]],
    [order.where((row) => or(row.rows.eq('{"tag":"Calm"}'), row.rows.eq("= NaN"))), [3, 4]],
    [order.where((row) => row.weight.eq(1e21).or(row.weight.eq(-1e-7))), [1, 2]],
    [order.where((row) => row.weight.eq(NaN).or(row.weight.eq(-Infinity))), [3, 4]],
    [order.where((row) => and(row.weight.lt(Infinity), not(row.delete_.gt(-2n)))), [2, 4]],
    [order.where((row) => row.paid).where((row) => row.count_.lt(3).not()), [4]],
    [order.where((row) => row.rows.eq(row.rows)), [1, 2, 3, 4]],
    [order.where((row) => row.mood.eq(Mood.VeryAngry as never)), [2]],
    [order.where((row) => row.mood.ne({ tag: "VeryAngry", value: {} } as never)), [1, 3, 4]],
    [order.where(() => false), []],
    ["SELECT * FROM order", [1, 2, 3, 4]],
  ] as const) {
    const subscription = await subscribe(client, query);
    assert.deepEqual([...client.db.order].map((row) => row.count_).sort(), counts);
    assert.equal(client.db.order.count(), BigInt(counts.length));
    await subscription.end();
  }
  for (const [query, reason] of [
    [order.leftSemijoin(cell, (left, right) => left.rows.eq(right._key)), /no column 'cell._key'/],
    [order.leftSemijoin(tables.tally, (left, right) => left.count_.lt((right as any).times) as never), /reads both tables/],
    [order.leftSemijoin(cell, (left, right) => left.rows.eq((right as any).name) as never), /cell that it joins on has no index/],
    [order.leftSemijoin(said, (left, right) => left.rows.eq((right as any).text) as never), /an event cannot be joined/],
    [tables.exhibit.where((row) => row.kit.eq(row.kit)), /compares values of the type Kit/],
    [order.where((row) => row.mood.eq({ tag: "Sad" } as never)), /Mood has no member 'Sad'/],
    [order.where((row) => row.mood.lt(Mood.Calm as never)), /members of Mood have no order/],
    [order.where((row) => row.mood.gte(Mood.Calm as never)), /members of Mood have no order/],
    [order.where((row) => row.rows.eq("\0")), /NUL character/],
    [[order, "select count(*) from cell"], /something other than whole rows/],
    ["select * from secret", /unknown_table/],
  ] as const) {
    await assert.rejects(subscribe(client, query), reason);
  }
  await client.reducers.new({ count: 5, rows: "", at: second(5), weight: 0 });
  assert.equal(client.db.order.count(), 0n);
  await assert.rejects(subscribe(await join(adminToken), "select * from secret"), /bindings do not have 'secret'/);
});

test("an event comes once, in order, to those who may see it", async () => {
  const [client, other] = [await join(), await join()];
  const heard: unknown[] = [];
  for (const each of [client, other]) {
    await subscribe(each, tables.whispered);
    each.db.whispered.onInsert(() => heard.push(each === client ? "to me" : "overheard"));
  }
  await subscribe(client, [tables.rang, tables.said.where((row) => row.volume.gt(5n))]);
  await subscribe(client, ["select * from rang", "select s.* from said s where s.volume in (1, 9)"]);
  client.db.rang.onInsert(() => heard.push("rang"));
  client.db.said.onInsert((_, event) => heard.push(event.volume));
  await other.reducers.speak({ volumes: [1n, 2n, 9n, 6n, 1n] });
  await other.reducers.speak({ volumes: [], to: client.identity });
  await until(() => heard.length >= 7);
  assert.deepEqual(heard, ["rang", 1n, 9n, 6n, 1n, "rang", "to me"]);
});

test("a crash tells a player nothing of its cause", async () => {
  const error = await (await join()).reducers.crash({}).catch((error) => error);
  assert.ok(error instanceof InternalError);
  assert.match(error.message, /^reducer_failed: The request failed on the server\. Its log has the cause\. This is failure \w{12}\.$/);
});

test("the SDK works over version 2 too", async () => {
  const Socket = WebSocket;
  const spoken: string[] = [];
  globalThis.WebSocket = class extends Socket {
    constructor(address: string | URL) {
      super(address, "v2.bsatn.spacetimedb");
      this.addEventListener("open", () => spoken.push(this.protocol));
    }
  };
  const client = await join().finally(() => (globalThis.WebSocket = Socket));
  const heard = watch(client.db.cell, (row) => row.height);
  await subscribe(client, "select * from cell where name = 'v2'");
  await Promise.all([1n, 2n, 0n].map((height) => client.reducers.dig({ x: 0, name: "v2", height })));
  assert.deepEqual([spoken, heard], [["v2.bsatn.spacetimedb"], ["+1", "1>2", "-2"]]);
});

/** Gives the error that a subscriber is left with. */
async function edit(file: string, changes: Record<string, string>) {
  const witness = await join();
  const { failed } = await subscribe(witness, tables.door);
  const path = `${process.env.WORLD}/${file}`;
  let text = readFileSync(path, "utf8");
  for (const [old, now] of Object.entries(changes)) {
    assert.ok(text.includes(old));
    text = text.replace(old, now);
  }
  writeFileSync(path, text);
  await until(() => !witness.isActive);
  return (await failed).message;
}

test("old bindings are refused what has changed, and keep the rest", async () => {
  const open = await join();
  await open.reducers.dig({ x: 5, name: "old", height: 1n });
  const message = await edit("schema/exhibits.py", {
    "    height: int\n    depth: int": "    depth: int\n    height: int",
    "    volume: int": "    volume: ws.u64",
    '["calm", "VERY_ANGRY"]': '["VERY_ANGRY", "calm"]',
    "class Rang(": "class Added(ws.Component, public=True):\n    pass\n\n\nclass Rang(",
  });
  assert.equal(message, "reset: The subscription has ended, as the world was reloaded. Connect and subscribe again.");
  await edit("reducers/visits.py", { "name: str, height: int": "height: int, name: str", "-> Any": "-> list[Any]" });

  for (const client of [open, await join()]) {
    for (const query of [tables.cell, "select * from cell", tables.said, tables.tally, [tables.door, tables.cell]]) {
      await assert.rejects(subscribe(client, query), /outdated_client: \w+ has changed since the client's bindings/);
    }
    await assert.rejects(subscribe(client, "select * from added"), /outdated_client: .* do not have 'added'/);
    await assert.rejects(client.reducers.dig({ x: 6, name: "", height: 0n }), /outdated_client: dig\(\) has changed/);
    await assert.rejects(client.reducers.modCountMood({ mood: Mood.Calm, times: 3n }), /outdated_client/);
    await assert.rejects(client.procedures.echo_({ value: "1" }), /outdated_client/);
    let rung = 0;
    client.db.rang.onInsert(() => rung++);
    await subscribe(client, [tables.door, tables.rang]);
    await client.reducers.speak({ volumes: [] });
    assert.deepEqual([rung, client.db.door.count(), client.db.cell.count()], [1, 1n, 0n]);
  }
  assert.deepEqual((await post("/v1/sql", { sql: "select mood, times from tally" })).rows, [["calm", 2]]);
});
