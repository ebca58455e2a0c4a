// The gallery's awkward names and keys, its private rows, and a restore.
import assert from "node:assert/strict";
import { test } from "node:test";
import { type Identity, TimeDuration, Timestamp } from "spacetimedb";
import { connect, post, subscribe, until, url, watch } from "./clients.js";
import { DbConnection, Größe, tables } from "./gallery/index.js";

const join = (token?: string) => connect(DbConnection.builder(), "art gallery", token);
const sql = (client: DbConnection, body: string) =>
  fetch(`${url}/v1/database/art gallery/sql?token=${client.token}`, { method: "POST", body });

test("awkward names work everywhere, and a key of any type gives updates", async () => {
  const client = await join();
  const { db } = client;
  const heard = [db.竜, db.constructor, db.toString, db.then].map((table) => watch<{ a1: bigint }>(table, (row) => row.a1));
  await subscribe(client, [
    tables.竜.where((row) => row.名前.eq("名").and(row.größe.eq(Größe.ÉtéChaud as never))),
    tables.constructor.where((row) => row.constructor_.eq("名")),
    tables.toString.where((row) => row.a1.gt(0n)),
    "SELECT * FROM then",
  ]);
  for (const a1 of [1n, 2n]) await client.reducers.step2({ 名前: "名", a1 });
  assert.deepEqual(heard, Array(4).fill(["+1", "1>2"]));
  assert.equal([...db.竜.名前.filter("名")][0].id, 2n ** 63n);
  const found = [Größe.ÉtéChaud, { ...Größe.ÉtéChaud, value: {} }].map((each) => [...db.竜.größe.filter(each)].length);
  assert.deepEqual(found, [0, 1]);
});

test("a string keeps a byte order mark, so its row takes no other's place", async () => {
  const client = await join();
  await subscribe(client, tables.constructor.where((row) => row.a1.eq(3n)));
  const names = ["Ada", "\ufeffAda", "\ufeff\ufeffAda", "A\ufeffda"];
  for (const 名前 of names) assert.deepEqual(await client.procedures.step2({ 名前, a1: 3n }), [{ key: 名前, value: 名前 }]);
  assert.deepEqual([...client.db.constructor].map((row) => row.constructor_), names);
});

test("arguments may be records with no fields, and a null is not a default", async () => {
  const { procedures } = await join();
  assert.equal(await procedures.constructor({ promises: Array(9).fill({}) }), "[9,5]");
  assert.equal(await procedures.constructor({ promises: [], value: "null" }), "[0,null]");
});

test("an argument named like a member of every object can be left out", async () => {
  const { procedures } = await join();
  assert.equal(await procedures.inherit({}), "[false,null,7]");
  assert.equal(await procedures.inherit({ toString_: true, constructor_: "a", valueOf_: 1n }), '[true,"a",1]');
});

test("the SDK cannot write a duration in a query, nor a fraction of a second before 1970", async () => {
  const client = await join();
  await assert.rejects(subscribe(client, tables.竜.where((row) => row.rest.eq(new TimeDuration(1n) as never))), TypeError);
  await assert.rejects(subscribe(client, tables.竜.where((row) => row.rest.eq(row.rest))), /cannot_subscribe/);
  assert.match(tables.竜.where((row) => row.at.eq(new Timestamp(-1n))).toSql(), /'1970-01-01T00:00:00.000001Z'/);
});

test("through random changes, a client has what it may see, and is never shown more", async () => {
  let seed = 1;
  const below = (count: number) => (seed = (seed * 48271) % 2147483647) % count;
  const clients = [await join(), await join(), await join()];
  const pinned = (reverse: boolean) =>
    tables.note[reverse ? "rightSemijoin" : "leftSemijoin"](tables.pin, (note, pin) => note.id.eq(pin.note));
  const notes = new Map<bigint, { club: bigint; who: Identity; stamp: bigint }>();
  const [members, pins] = [new Set<string>(), new Map<bigint, bigint>()];
  const queries = [
    [tables.note.where((row) => row.club.lt(2n)), (id: bigint) => notes.get(id)!.club < 2n],
    [tables.note.where((row) => row.id.gt(2n)), (id: bigint) => id > 2n],
    [pinned(false), (id: bigint) => [...pins.values()].includes(id)],
  ] as const;
  const viewers = await Promise.all(
    clients.map(async (client) => {
      await subscribe(client, pinned(true));
      const shown = watch(client.db.note, (row) => `${row.id}@${row.stamp}`);
      return { client, shown, allowed: new Set<string>(), held: new Map<number, { end(): Promise<unknown> }>() };
    }),
  );
  for (let stamp = 0n; stamp < 120n; stamp++) {
    const moves = Array.from({ length: 1 + below(4) }, () => {
      const [move, id, club, who] = [below(8), BigInt(below(5)), BigInt(below(3)), clients[below(3)].identity!];
      if (move < 3) notes.set(id, { club, who, stamp });
      if (move === 3 || move === 6) members[move === 3 ? "add" : "delete"](`${club} ${who}`);
      if (move === 4) pins.set(club, id);
      if (move === 5) notes.delete(id);
      if (move === 7) pins.delete(club);
      return { item1: BigInt(move), item2: id, item3: club, item4: who };
    });
    await clients[below(3)].reducers.stir({ moves, stamp });
    for (const { client, shown, allowed, held } of viewers) {
      const at = below(3); // The reply to either request comes after the changes.
      if (held.has(at)) await held.get(at)!.end().then(() => held.delete(at));
      else held.set(at, await subscribe(client, queries[at][0]));

      const me = client.identity!;
      const seen = new Map([...notes].filter(([, note]) => note.who.isEqual(me) || members.has(`${note.club} ${me}`)));
      seen.forEach((note, id) => allowed.add(`${id}@${note.stamp}`));
      const wanted = [...seen].filter(([id]) => [...held.keys()].some((each) => queries[each][1](id)));
      assert.deepEqual(
        [...client.db.note].map((row) => `${row.id}@${row.stamp}`).sort(),
        wanted.map(([id, note]) => `${id}@${note.stamp}`).sort(),
      );
      assert.deepEqual([...client.db.pin].map((row) => row.id).sort(), [...pins.keys()].filter((id) => seen.has(pins.get(id)!)).sort());
      assert.deepEqual(shown.flatMap((each) => each.match(/\d+@\d+/g)!).filter((each) => !allowed.has(each)), []);
      if (stamp % 30n === 29n) {
        const [{ rows }] = await (await sql(client, "select id from note")).json();
        assert.deepEqual(rows.flat().map(BigInt).sort(), [...seen.keys()].sort());
      }
    }
  }
  assert.ok(viewers.every(({ shown }) => shown.some((each) => each.includes(">"))));
  for (const query of ["select * from member", "select pin.* from pin join member on pin.id = member.club"]) {
    await assert.rejects(subscribe(clients[0], query), /unknown_table/);
    assert.match(await (await sql(clients[0], query)).text(), /^unknown_table/);
  }
});

test("a restore ends each subscriber's connection, and the next has the restored rows", async () => {
  const [client, caller] = [await join(), await join()];
  const query = tables.constructor.where((row) => row.constructor_.eq("undone"));
  const { failed } = await subscribe(client, query);
  await client.reducers.step2({ 名前: "undone", a1: 1n });
  const { tx } = await post("/v1/sql", { sql: "select 1" });
  await client.reducers.step2({ 名前: "undone", a1: 2n });
  await post("/v1/jobs", { kind: "restore", to_tx: tx });
  assert.match((await failed).message, /^reset: .* the world was restored/);
  await until(() => !client.isActive);

  const again = await join(client.token);
  const heard = watch(again.db.constructor, (row) => row.a1);
  await subscribe(again, query);
  await caller.reducers.step2({ 名前: "undone", a1: 3n });
  await until(() => heard.length === 2);
  assert.deepEqual(heard, ["+1", "1>3"]);
});
