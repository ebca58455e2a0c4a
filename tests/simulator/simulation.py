"""One seed: a world that lives through many crashes in one folder, and is checked after each."""

import contextlib
import logging
import shutil
import uuid
from collections import Counter
from random import Random
from types import SimpleNamespace
from unittest import mock

import worldstore as ws
from tests.simulator import checks
from tests.simulator.bit_flip import BitFlip, flippable
from tests.simulator.disk import Disk, unhashed
from tests.simulator.faults import CRASHES, Crash, draw_fault
from tests.simulator.market import LAST_VERSION, market
from tests.simulator.oracle import Oracle
from tests.simulator.profile import CALLS, draw_profile
from tests.simulator.violation import Violation, expect
from tests.simulator.workload import OPERATIONS, Workload
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.history.chore import Chore
from worldstore.storage.files import Files
from worldstore.world.runtime import Runtime

AUDITED_SHARE = 0.1
"""Of the recoveries. The checks of an audit each open a DuckDB file."""


class Failure(Exception):
    """Its text is the seed, the steps and what went wrong."""


class Simulation:
    """`folder` is made and deleted again. `upkeep` and `crashes` take the place of what the seed would draw."""

    def __init__(self, seed, folder, upkeep=None, crashes=None, **disk_options):
        self.seed = seed
        self.seen = Counter()
        self.steps = []
        self._random = Random(seed)
        self._profile = profile = draw_profile(self._random, upkeep, crashes)
        folder.mkdir()
        self._folder = folder
        self._disk = Disk(folder / "disk", Random(f"disk {seed}"), **disk_options)
        self._data = self._disk.root / "saves" / "data"
        self._history = profile.history | (
            {"ship_to": str(self._disk.root / "far")} if "ship" in profile.upkeep else {}
        )
        self._clock = ws.ManualClock()
        self._oracle = Oracle(profile.first_version)
        self._workload = Workload(self._oracle, self._random, self._clock, self._history, self._disk.root, self._note)
        self._operations = {step: [count] for step, count in OPERATIONS.items()}
        self._modules = {}
        self._world = self._unfinished = None
        self._audit_due = False

    def run(self):
        try:
            with repeatable(Random(f"ids {self.seed}")):
                try:
                    self._live()
                finally:
                    self._end_process()
        except Exception as error:
            problem = self._plain(f"{type(error).__name__}: {error}")
            raise Failure("\n".join([*self.steps, f"Seed {self.seed} failed. {problem}"])) from error
        finally:
            shutil.rmtree(self._folder)
        return self

    def _live(self):
        self._note(self._profile)
        while self.seen["crash points"] < self._profile.crashes:
            if self._world is None:
                self._start()
            else:
                self._take_step()
        self._crash("power cut")
        self._open()
        self._check_recovered(audit=True)

    def _plain(self, text):
        return unhashed(text).replace(f"{self._disk.root}/", "").replace(str(self._disk.root), ".")

    def _note(self, line):
        self.steps.append(self._plain(line))

    def _chance(self, share):
        return self._random.random() < share

    def _open_world(self, data, files, history):
        key = self._oracle.version, "ship_to" in history
        if key not in self._modules:
            storage = {"segment_bytes": self._profile.segment_bytes, "checkpoint_seconds": 10**9}
            self._modules[key] = market(key[0], self._folder, storage=storage, history=history)
        return ws.World(Runtime(self._modules[key], data, self._clock, 0, files), ADMIN_CALLER)

    def _open(self):
        self._world = self._open_world(self._data, self._disk, self._history)

    def _end_process(self):
        """No more of the world's code reaches the disk."""
        self._disk.crash = "kill"
        if self._world is not None:
            with contextlib.suppress(Crash, ws.StorageFailed):
                self._world.close()
        self._world = None
        self._disk.end_process()

    def _crash(self, kind):
        self._note(kind)
        self._end_process()
        if kind == "power cut":
            self.seen.update(self._disk.cut_power())

    def _attempt(self, step, action, fault_share):
        """Gives the fault that struck, if any. After a crash, the world is gone."""
        disk, started = self._disk, self._disk.operations
        operations = self._random.choice(self._operations[step])
        fault = disk.fault = draw_fault(self._random, operations) if self._chance(fault_share) else None
        self._note(step)
        try:
            action()
            if not (fault and fault.struck):
                self._operations[step].append(disk.operations - started)
                self.seen[f"finished {step}"] += 1
        except (Crash, ws.StorageFailed):
            if not (fault and fault.struck):
                raise
        struck = [each for each in (fault, fault and fault.then) if each and each.struck]
        for each in struck:
            self._note(f"  {each.kind}{', lasting,' * each.lasting} at {each.struck[0]} of {each.struck[1]}")
            self.seen.update([each.kind, f"fault at {each.struck[0]}", f"fault in {step}"])
        if not struck or not fault.lasting:
            disk.fault = None
        else:
            fault.then = None
        if disk.crash:
            self.seen["crash points"] += 1
            self._crash(disk.crash)
        return fault if struck else None

    def _start(self):
        oracle, step = self._oracle, "open"
        if oracle.entries and oracle.state.version == oracle.version:
            if oracle.acknowledged > 1 and self._chance(0.12) and self._open_damaged():
                return
            if "migrate" in self._profile.upkeep and oracle.version < LAST_VERSION and self._chance(0.25):
                oracle.version = self._random.randint(oracle.version + 1, min(oracle.version + 2, LAST_VERSION))
        if oracle.entries and oracle.state.version != oracle.version:
            step = "migrate"
        fault = self._attempt(step, self._open, 0.2 if step == "open" and oracle.entries else 0.6)
        self._disk.fault = None
        if fault or self._world is None:
            self._end_process()
        else:
            self._check_recovered(audit=self._chance(AUDITED_SHARE) or self._audit_due)

    def _check_recovered(self, *, audit):
        world, oracle = self._world, self._oracle
        self._note(f"  at transaction {world.tx}, version {oracle.version}")
        oracle.settle_at_open(self._clock(), world.tx)
        checks.check_present(world, oracle, world.tx)
        checks.check_snapshot_list(world, oracle)
        if self._workload.export.finished:
            self._workload.export.check(oracle)
        if audit:
            self._note("audit")
            self._audit_due = False
            checks.check_verified(world)
            checks.check_moment(world, oracle, self._random)
            self._check_shipment()

    def _check_shipment(self):
        if self._oracle.shipped_tx > 1:
            self.seen["shipment restored"] += 1
            checks.check_shipment(
                lambda data: self._open_world(data, Files(), self._profile.history),
                self._folder / "elsewhere",
                self._history["ship_to"],
                self._oracle,
            )

    def _draw_step(self):
        upkeep = [step for step in self._profile.upkeep if step != "migrate" and self._workload.can(step)]
        return self._random.choice(upkeep if upkeep and self._chance(0.3) else CALLS)

    def _take_step(self):
        """A step that was cut short is often tried again, as it may then build on what is not yet durable."""
        step, self._unfinished = self._unfinished, None
        again = step is not None and self._workload.can(step) and self._chance(0.5)
        step = step if again else self._draw_step()
        self._clock.advance(86_400 if self._chance(0.02) else 1)
        share = 0.2 if again else 0.6 if step not in CALLS else 0.06 if self._profile.upkeep else 0.4
        fault = self._attempt(step, lambda: self._workload.run(step, self._world), share)
        self._unfinished = step if fault else None
        if self._world is None:
            return
        if step == "close":
            if not fault:  # The log is sealed, so not even its last group may be cut.
                self._oracle.before_last_group = self._oracle.tx
            self._end_process()
        elif fault:
            self._go_on_after(fault)
        elif self._chance(0.7 if again else 0.03 if step in CALLS else 0.2):
            self.seen.update(["crash points", "crash after an acknowledgement"])
            self._crash("power cut")
            self._audit_due = again and step not in CALLS

    def _go_on_after(self, fault):
        """Reads go on. Calls fail if the log was hit, or the disk still fails, and otherwise may go on too."""
        world, oracle = self._world, self._oracle
        expect(oracle.acknowledged <= world.tx <= oracle.tx, f"After the failure, the world is at {world.tx}.")
        checks.check_present(world, oracle, world.tx)
        if world._engine.log.failure is None:
            expect(fault.struck[1].parent != self._data / "log", "The log failed, and is still in use.")
            oracle.settle(world.tx)
            if not fault.lasting:
                return
            self._expect_failure(lambda: self._workload.run("call", world))
        self._disk.fault = None
        self._expect_failure(lambda: world.call("settle", gold=0))
        checks.check_present(world, oracle, world.tx)
        oracle.acknowledged = world.tx
        self.seen["read-only"] += 1
        if self._chance(0.3):
            self._note("close")
            world.close()
            self._end_process()
        else:
            self.seen["crash points"] += 1
            self._crash(self._random.choice(CRASHES))

    def _expect_failure(self, call):
        with contextlib.suppress(ws.StorageFailed):
            call()
            raise Violation("A call was acknowledged after the disk had failed.")

    def _open_damaged(self):
        """Gives whether the world is open. Either way, the damage has been mended by then."""
        self._crash("power cut")
        paths = self._random.choice(flippable(self._disk, self._data))
        path = paths[-1] if self._chance(0.5) else self._random.choice(paths)
        flip = BitFlip(self._disk, self._data, path, self._random)
        self._note(f"bit flip in {path}, offset {flip.offset}")
        self.seen["bit flip"] += 1
        try:
            self._open()
        except ws.Error as error:
            flip.check_refusal(error)
            self.seen["bit flip refused"] += 1
            flip.mend()
            return False
        if self._world.tx < self._oracle.acknowledged:
            flip.check_cut_tail(self._world, self._oracle)
            checks.check_present(self._world, self._oracle, self._world.tx)
            self.seen["bit flip cut"] += 1
            self._crash("power cut")
            flip.mend(even_if_cut=True)
            return False
        self._oracle.settle(self._world.tx)
        flip.check_noticed(self._world)
        self.seen["bit flip reported"] += 1
        self._work_beside(flip)
        self._check_recovered(audit=False)
        return True

    def _work_beside(self, flip):
        """With the damage still there, a read or a step either comes out right or names it."""
        world, oracle = self._world, self._oracle
        steps = [step for step in self._profile.upkeep if step not in ("migrate", "close") and self._workload.can(step)]
        step = self._random.choice(steps or CALLS)
        self._note(f"{step}, beside the damage")
        for action in (
            lambda: checks.check_present(world, oracle, world.tx),
            lambda: checks.check_moment(world, oracle, self._random),
            lambda: self._workload.run(step, world),
        ):
            try:
                action()
            except ws.DamagedData as error:
                expect(flip.is_named_in(str(error)), f"The damage is not named in: {error}")
        flip.mend()


@contextlib.contextmanager
def repeatable(random):
    """Chores are steps here, and not threads. Ids and salts come from the seed."""
    with (
        mock.patch.object(Chore, "_run", lambda self: None),
        mock.patch.object(uuid, "uuid4", lambda: uuid.UUID(int=random.getrandbits(128), version=4)),
        mock.patch("worldstore.storage.log.secrets", SimpleNamespace(randbits=random.getrandbits)),
        mock.patch.object(logging.getLogger("worldstore"), "disabled", True),
    ):
        yield
