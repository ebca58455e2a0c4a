"""One seed of the outbox: three regions with a disk each, a bad network, and a service that tasks call."""

import contextlib
import itertools
import json
import shutil
from collections import Counter
from random import Random

import worldstore as ws
from tests.regions import caravans
from tests.regions.caravans import Banner, Outlaw, Purse
from tests.simulator.disk import Disk
from tests.simulator.faults import CRASHES, Crash, draw_fault
from tests.simulator.simulation import Failure, repeatable
from tests.simulator.violation import expect
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.world.runtime import Runtime

TRADERS = 4
"""In each region. Each has a mule, which is sometimes archived."""
GOLD = 3 * TRADERS * 101
STEPS = {"travel": 5, "pay": 3, "write": 4, "order": 3, "tasks": 3, "collect": 7, "receive": 8, "settle": 7}
STEPS["stable"] = 3
MAX_ROUNDS = 200


class Region:
    def __init__(self, id, module, disk):
        self.id, self.module, self.disk, self.world = id, module.as_region(id), disk, None

    @property
    def post(self):
        return self.world._runtime.post


class OutboxSimulation:
    """Calls are often left unsynced, as a server's are until its next flush, so that the outbox must do the waiting."""

    def __init__(self, seed, folder, crashes=30):
        self.seed, self.seen, self.steps = seed, Counter(), []
        self._random, self._folder, self._crashes = Random(seed), folder, crashes
        self._clock, self._number = ws.ManualClock(), 0
        self._network, self._entities = [], []
        self._acknowledged, self._served = set(), set()
        folder.mkdir()
        module = caravans.module(self._declarations(), storage={"segment_bytes": 8192, "checkpoint_seconds": 10**9})
        self._regions = [Region(id, module, Disk(folder / str(id), Random(f"{seed} {id}"))) for id in range(3)]

    def _declarations(self):
        @ws.task(retries=1000, backoff_seconds=0, concurrency=1)
        async def bake(ctx, name: str) -> str:
            self._served.add(name)
            if Random(f"{name} {ctx.attempt}").random() < 0.3:
                raise OSError("The oven is cold.")
            return f"baked {name}"

        @ws.reducer
        def eat(tx, result: str) -> None:
            caravans.note(tx, result)

        @ws.reducer
        def order(tx, name: str) -> None:
            caravans.note(tx, f"ordered {name}")
            tx.enqueue(bake, {"name": name}, then=eat)

        @ws.reducer
        def write(tx, name: str, region: int) -> None:
            caravans.note(tx, f"wrote {name} {region}")
            tx.send(region, caravans.note, {"text": f"read {name} {tx.region}"})

        @ws.reducer
        def stable(tx, mule: ws.Entity) -> None:
            (tx.revive if tx.is_archived(mule) else tx.archive)(mule)

        return [bake, eat, order, write, stable]

    def run(self):
        try:
            with repeatable(Random(f"ids {self.seed}")):
                try:
                    self._live()
                finally:
                    for region in self._regions:
                        self._end_process(region)
        except Exception as error:
            problem = f"Seed {self.seed} failed. {type(error).__name__}: {error}"
            raise Failure("\n".join([*self.steps, problem])) from error
        finally:
            shutil.rmtree(self._folder)
        return self

    def _live(self):
        for region in self._regions:
            self._open(region)
            self._populate(region)
        while self.seen["crash points"] < self._crashes:
            region, (step,) = self._random.choice(self._regions), self._random.choices([*STEPS], STEPS.values())
            self._attempt(region, step)
            self._check_never_twice()
        self._drain()
        for region in self._regions:
            self._crash(region, "power cut")
        self._drain()
        self._check_at_rest()

    def _populate(self, region):
        with region.world.transaction() as tx:
            for at in range(TRADERS):
                part = [Outlaw((region.id + 1) % 3), Banner("red")][at : at + 1]
                trader = tx.spawn("game:trader", *part)
                self._entities += [trader, tx.spawn(Purse(1), parent=trader)]

    def _open(self, region):
        runtime = Runtime(region.module, region.disk.root / "data", self._clock, 0, region.disk)
        region.world = ws.World(runtime, ADMIN_CALLER)
        region.post.hold_seconds = self._random.choice((-1, 60))  # Real time would not repeat.

    def _end_process(self, region):
        region.disk.crash = "kill"
        if region.world is not None:
            with contextlib.suppress(Crash, ws.StorageFailed):
                region.world.close()
        region.world = None
        region.disk.end_process()

    def _crash(self, region, kind):
        self.steps.append(f"  {kind} of region {region.id}")
        self.seen.update(["crash points", kind])
        self._end_process(region)
        if kind == "power cut":
            self.seen.update(region.disk.cut_power())
        self._open(region)

    def _attempt(self, region, step):
        self.steps.append(f"{step} in region {region.id}")
        self._clock.advance(1)
        fault = region.disk.fault = draw_fault(self._random, 5) if self._random.random() < 0.15 else None
        try:
            getattr(self, f"_{step}")(region)
        except (Crash, ws.StorageFailed):
            if not (fault and fault.struck):
                raise
        region.disk.fault = None
        if fault and fault.struck:
            self.seen[f"fault in {step}"] += 1
        if (fault and fault.struck) or self._random.random() < 0.04:
            self._crash(region, region.disk.crash or self._random.choice(CRASHES))

    def _call(self, region, reducer, /, **arguments):
        """Gives whether it was acknowledged."""
        engine = region.world._engine
        try:
            tx, *_ = engine.call(engine.reducers[reducer], engine.reducers[reducer].bind(arguments), ADMIN_CALLER)
        except ws.NotFound as error:
            expect(error.code in ("entity_moved", "entity_in_transit", "archived_entity"), f"{reducer}: {error}")
            return False
        if self._random.random() < 0.6:
            return False
        engine.wait_durable(tx)
        return True

    def _named(self, region, reducer, /, **arguments):
        self._number += 1
        if self._call(region, reducer, name=str(self._number), **arguments):
            self._acknowledged.add(str(self._number))

    def _trader(self, region):
        here = [each for each in self._entities[::2] if region.world._engine.state.by_name["purse"].has(each)]
        return self._random.choice(here or self._entities[::2])

    def _travel(self, region):
        self._call(region, "travel", who=self._trader(region), region=self._random.randrange(3))

    def _pay(self, region):
        to, gold = self._random.choice(self._entities), self._random.choice((1, 2, 13))
        self._call(region, "pay", payer=self._trader(region), to=to, gold=gold)

    def _stable(self, region):
        self._call(region, "stable", mule=self._trader(region) + 1)

    def _write(self, region):
        self._named(region, "write", region=self._random.randrange(3))

    def _order(self, region):
        self._named(region, "order")

    def _tasks(self, region):
        region.world.run_tasks()

    def _collect(self, region):
        for other in region.post.waiting():
            self._network.append(("delivery", other, region.post.collect(other)))

    def _from_network(self, kind, region):
        """Any one, in any order. It may be lost, or stay to come again."""
        found = [each for each in self._network if each[:2] == (kind, region.id)]
        if not found:
            return None
        chosen = found[-1] if self._random.random() < 0.6 else self._random.choice(found)
        (luck,) = self._random.choices(("arrived", "repeated", "lost"), (6, 2, 1))
        self.seen[f"{kind} {luck}"] += 1
        if luck != "repeated":
            self._network.remove(chosen)
        return None if luck == "lost" else chosen[2]

    def _receive(self, region):
        if delivery := self._from_network("delivery", region):
            try:
                self._network.append(("receipt", delivery.source, region.post.receive(delivery)))
            except ws.ConstraintViolation:
                marks = self._regions[delivery.source].post.marks()
                expect(delivery.acknowledged < marks[region.id][1], "A delivery that is not outdated was turned away.")

    def _settle(self, region):
        if receipt := self._from_network("receipt", region):
            region.post.settle(receipt)

    def _drain(self):
        for _ in range(MAX_ROUNDS):
            for region in self._regions:
                region.world.run_tasks()
                for other in region.post.waiting():
                    region.post.settle(self._regions[other].post.receive(region.post.collect(other)))
            if not any(len(region.world._engine.state.by_name["_outbox"]) for region in self._regions):
                return
        expect(False, "The outboxes never empty.")

    def _purses(self):
        """Straight from memory: a read would sync the log, and hide a missing wait."""
        tables = [region.world._engine.state.by_name["purse"] for region in self._regions]
        return [(entity, table.read(entity)[0]) for table in tables for entity in table.entities().tolist()]

    def _check_never_twice(self):
        entities = [entity for entity, _ in self._purses()]
        expect(len(entities) == len(set(entities)), "An entity is active in two regions.")

    def _check_at_rest(self):
        for region in self._regions:
            self._bring_out_stranded(region)
            expect(not (problems := region.world.verify()), f"Region {region.id}: {problems}")
            for kind in ("send_failed", "transfer_refused"):
                self.seen[kind] += len(region.world.events(kind=kind)["events"])
        purses = self._purses()
        expect(sorted(entity for entity, _ in purses) == sorted(self._entities), "An entity is lost, or there twice.")
        unpaid = sum(self._unrefunded(region) for region in self._regions)
        expect(sum(gold for _, gold in purses) + unpaid == GOLD, "The gold does not add up.")
        notes = [[text.split() for text in caravans.notes(region.world)] for region in self._regions]
        self._check_messages(notes)
        self._check_tasks(notes)
        kept = {words[1] for each in notes for words in each if words[0] in ("wrote", "ordered")}
        expect(self._acknowledged <= kept, "An acknowledged call is lost.")

    def _bring_out_stranded(self, region):
        """A banner that was refused abroad may find another at home."""
        with region.world.transaction() as tx:
            for entity in filter(tx.is_archived, self._entities[::2]):
                for other, _ in tx.query(Banner):
                    tx.remove(other, Banner)
                tx.revive(entity)
            self.seen["archived mules"] += len(tx.revive_many([*filter(tx.is_archived, self._entities[1::2])]))
            for trader in filter(tx.exists, self._entities[::2]):
                expect(tx.children(trader) == [trader + 1], f"Trader {trader} has lost its mule.")

    def _unrefunded(self, region):
        """A refund fails if its payer is stranded, or stays ahead of it for too long. It must then be on record."""
        failed = [event["payload"] for event in region.world.events(kind="send_failed", limit=10_000)["events"]]
        return sum(json.loads(each["arguments"])["gold"] for each in failed if each["reducer"] == "refund")

    def _check_messages(self, notes):
        for source, target in itertools.product(range(3), repeat=2):
            wrote = [words[1] for words in notes[source] if words[::2] == ["wrote", str(target)]]
            read = [words[1] for words in notes[target] if words[::2] == ["read", str(source)]]
            expect(wrote == read, f"Region {source} wrote {wrote}, and region {target} read {read}.")
            self.seen["messages"] += len(read)

    def _check_tasks(self, notes):
        ordered, baked = (sorted(w[1] for each in notes for w in each if w[0] == verb) for verb in ("ordered", "baked"))
        expect(ordered == baked, f"{ordered} were ordered, and the results of {baked} were applied.")
        expect(self._served == set(ordered), "The service saw a task that a crash took back.")
        self.seen["tasks"] += len(baked)
