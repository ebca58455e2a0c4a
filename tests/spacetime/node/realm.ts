// The bundled world, in region 200.
import assert from "node:assert/strict";
import { test } from "node:test";
import { SenderError } from "spacetimedb";
import { adminToken, complaints, connect, post, subscribe, until, watch } from "./clients.js";
import { DbConnection, tables } from "./realm/index.js";

const scores = { strength: 15, dexterity: 13, constitution: 14, intelligence: 8, wisdom: 12, charisma: 10 };
const join = (token?: string) => connect(DbConnection.builder(), "realm", token);
const setHealth = (entity: bigint, current: number) =>
  post("/v1/call/world.patch", { entity: `${entity}`, patch: { health_state: { current } } });
const spawn = async (monster: string) => BigInt((await post("/v1/call/spawn", { monster })).result);

async function player(name: string) {
  const client = await join();
  return { client, id: await client.procedures.createCharacter({ name, characterClass: "fighter", scores }) };
}

await post("/v1/call/enable_agents", { enabled: false });

test("a saved token gives the same player, and what only they see", async () => {
  const { client, id } = await player("Ada");
  await player("Stranger");
  client.disconnect();
  const again = await join(client.token);
  assert.ok(again.identity!.isEqual(client.identity!));
  assert.equal(again.token, client.token);
  await subscribe(again, tables.inventoryState);
  assert.deepEqual([...again.db.inventoryState].map((row) => [row.entityId, row.weapon]), [[id, "longsword"]]);
  assert.equal((await (await fetch(`${process.env.URL}/v1/entities/${id}`)).json()).owner, again.identity!.toHexString());
});

test("a wrong token or database does not connect", async () => {
  await assert.rejects(join("forged"), /Failed to verify token/);
  assert.match(complaints.pop()!, /Error connecting/);
  await assert.rejects(connect(DbConnection.builder(), "elsewhere"));
});

test("ids above 2^56 are exact in rows, filters, arguments and results", async () => {
  const { client, id } = await player("Big");
  const other = await player("Bigger");
  assert.equal(id >> 56n, 200n);
  await subscribe(client, tables.characterState.where((row) => row.entityId.eq(other.id)));
  assert.equal(client.db.characterState.entityId.find(other.id)?.name, "Bigger");
  await client.reducers.createParty({});
  await client.reducers.inviteToParty({ character: other.id });
  await subscribe(other.client, "select * from party_invitation");
  assert.deepEqual([...other.client.db.partyInvitation].map((row) => [row.character, row.inviter]), [[other.id, id]]);
});

test("two clients see each other, and a caller knows its own changes", async () => {
  const [one, other] = [await join(), await join()];
  const causes: string[] = [];
  for (const client of [one, other]) {
    await subscribe(client, "select * from character_state where name like 'Twin%'");
    client.db.characterState.onInsert(({ event }, row) => {
      const cause = event.tag === "Reducer" ? event.value.reducer.name : event.tag;
      causes.push(`${client === one ? "one" : "other"} ${row.name} ${cause}`);
    });
  }
  await one.reducers.createCharacter({ name: "Twin A", characterClass: "fighter", scores });
  assert.equal(one.db.characterState.name.find("Twin A")?.level, 1);
  await other.reducers.createCharacter({ name: "Twin B", characterClass: "rogue", scores, skills: ["stealth"] });
  await until(() => causes.length === 4);
  assert.deepEqual(causes.sort(), [
    "one Twin A create_character",
    "one Twin B Transaction",
    "other Twin A Transaction",
    "other Twin B create_character",
  ]);
  assert.deepEqual(one.db.characterState.name.find("Twin B")?.skills, ["stealth"]);
});

test("overlapping subscriptions hold a row until the last one ends", async () => {
  const client = await join();
  const ogre = await spawn("ogre");
  await setHealth(ogre, 50);
  const heard = watch(client.db.healthState, (row) => row.current);
  const mine = tables.healthState.where((row) => row.entityId.eq(ogre));
  const always = await subscribe(client, [mine, mine]);
  const hurt = await subscribe(client, `select * from health_state where entity_id = ${ogre} and current < 30`);
  for (const current of [20, 10, 40, 5]) await setHealth(ogre, current);
  await always.end();
  assert.equal(client.db.healthState.count(), 1n);
  await setHealth(ogre, 45);
  await setHealth(ogre, 6);
  await hurt.end();
  await setHealth(ogre, 7);
  await subscribe(client, tables.config);
  assert.deepEqual(heard, ["+50", "50>20", "20>10", "10>40", "40>5", "-5", "+6", "-6"]);
});

test("joins follow both of their tables", async () => {
  const client = await join();
  const troll = await spawn("troll");
  const dying = tables.healthState.where((row) => row.entityId.eq(troll).and(row.current.lt(3)));
  await subscribe(client, [
    dying.rightSemijoin(tables.creature, (health, creature) => health.entityId.eq(creature.entityId)),
    dying.leftSemijoin(tables.creature, (health, creature) => health.entityId.eq(creature.entityId)),
    `select l.* from location_state l join health_state h using (entity_id) where entity_id = ${troll} and current < 3`,
  ]);
  const counts = () => [client.db.creature, client.db.healthState, client.db.locationState].map((each) => each.count());
  assert.deepEqual(counts(), [0n, 0n, 0n]);
  await setHealth(troll, 2);
  await until(() => counts().every((count) => count === 1n));
  assert.equal(client.db.creature.entityId.find(troll)?.monster, "troll");
  await post("/v1/call/world.despawn", { entity: `${troll}` });
  await until(() => counts().every((count) => count === 0n));
});

test("a walker's steps arrive as updates, and its chunk can be subscribed to", async () => {
  const { client, id } = await player("Walker");
  const own = await subscribe(client, tables.locationState.where((row) => row.entityId.eq(id)));
  const start = client.db.locationState.entityId.find(id)!;
  await subscribe(client, tables.locationState.where((row) => row.chunkIndex.eq(start.chunkIndex)));
  await post("/v1/call/enable_agents", { enabled: true });
  await client.reducers.move({ x: start.x + 0.5, z: start.z });
  await until(() => client.db.locationState.entityId.find(id)!.x > start.x + 0.499);
  await post("/v1/call/enable_agents", { enabled: false });
  await own.end();
  const { rows } = await post("/v1/sql", { sql: `select entity_id from location_state where chunk_index = ${start.chunkIndex}` });
  await subscribe(client, tables.config);
  assert.deepEqual([...client.db.locationState].map((row) => `${row.entityId}`).sort(), rows.flat().sort());
});

test("events arrive, and are not kept", async () => {
  const [giver, taker] = [await player("Giver"), await player("Taker")];
  await subscribe(taker.client, tables.worldEventLog.where((row) => row.actor.eq(giver.id)));
  const deeds: unknown[] = [];
  taker.client.db.worldEventLog.onInsert((_, event) => deeds.push([event.deed.tag, event.target]));
  const { rows } = await post("/v1/sql", { sql: `select x, y, z, space from location_state where entity_id = ${giver.id}` });
  const [x, y, z, space] = rows[0];
  const beast = BigInt((await post("/v1/call/spawn", { monster: "elephant", x, y, z, space })).result);
  assert.equal((await giver.client.procedures.attack({ target: beast })).length, 1);
  await until(() => deeds.length);
  assert.deepEqual(deeds, [["Attacked", beast]]);
  assert.equal(taker.client.db.worldEventLog.count(), 0n);
});

test("a reducer's error reaches its caller, and the connection goes on", async () => {
  const { client } = await player("Loner");
  const error = await client.reducers.say({ text: "Anyone?" }).catch((error) => error);
  assert.ok(error instanceof SenderError);
  assert.equal(error.message, "no_party: You are in no party. Call create_party, or accept_invitation.");
  await assert.rejects(client.reducers.equip({ item: "longswrd" }), /unknown_key: .* Did you mean 'longsword'/);
  await assert.rejects(client.callReducer("enable_agents", new Uint8Array([1])), /forbidden/);
  await client.reducers.createParty({});
  await assert.rejects(client.procedures.createParty({}), /^already_in_party/);
});

test("every table can be subscribed to at once, and has the rows that SQL has", async () => {
  const client = await join(adminToken);
  await new Promise((resolve, reject) =>
    client.subscriptionBuilder().onApplied(resolve).onError(({ event }) => reject(event)).subscribeToAllTables(),
  );
  const stored = Object.values(tables).filter((table) => !("isEvent" in table.tableDef));
  const { rows } = await post("/v1/sql", {
    sql: `select ${stored.map((table) => `(select count(*) from "${table.sourceName}")`)}`,
  });
  assert.deepEqual(stored.map((table) => Number(client.db[table.accessorName as "config"].count())), rows[0]);
  assert.ok(client.db.healthState.count() > 1000n);
  assert.deepEqual(client.db.monster.key.find("goblin")?.size, { tag: "Small", value: {} });
});
