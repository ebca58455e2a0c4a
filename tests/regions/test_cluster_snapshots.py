import itertools
import random
import threading

import duckdb
import pytest

import worldstore as ws
from tests.regions.caravans import REGIONS, Outlaw, Purse, holders, module, note, notes, pay, spawn, travel
from tests.regions.markets import Wire
from worldstore.errors import Busy
from worldstore.storage.files import Files
from worldstore.world.cluster_data import snapshotting

pytestmark = pytest.mark.slow


class Killed(BaseException):
    """The process that coordinates is gone, so nothing after this has any effect."""


class Game:
    def __init__(self, data):
        self.data, self.chance = data, random.Random(1)
        self.regions = ws.Regions.open(module(), data)
        self.traders = [spawn(world, *parts) for world in self.regions.values() for parts in ([], [Outlaw(1)])]
        self.wire = Wire(self.regions, data)

    def stir(self, *_):
        """Calls, and a delivery that may stop half-way."""
        who, to = self.chance.sample(self.traders, 2)
        try:
            for region in holders(self.regions, who):
                self.regions[region].call(pay, payer=who, to=to, gold=self.chance.choice([1, 13]))
                self.regions[region].call(travel, who=who, region=self.chance.randrange(3))
            source, target = (self.regions[id]._runtime.post for id in self.chance.sample(range(3), 2))
            if delivery := source.collect(target._engine.module.config.region):
                receipt = target.receive(delivery)
                if self.chance.random() < 0.6:
                    source.settle(receipt)
        except (Busy, ws.Moved):
            pass

    def check_whole(self):
        for world in self.regions.values():
            world._runtime.post.pause(0)
        self.regions.deliver()
        places = [holders(self.regions, trader) for trader in self.traders]
        assert list(map(len, places)) == [1] * 6
        assert sum(self.regions[at].get(id, Purse).gold for id, (at,) in zip(self.traders, places, strict=True)) == 600

    def reopen(self):
        self.regions.close()
        self.regions = ws.Regions.open(module(), self.data)
        self.wire = Wire(self.regions, self.data)

    def parts(self):
        return [sorted(each.name for each in world.snapshots.list()) for world in self.regions.values()]


@pytest.fixture
def game(tmp_path):
    game = Game(tmp_path)
    yield game
    game.regions.close()


def refusal(work):
    with pytest.raises(ws.Error) as caught:
        work()
    return caught.value


def test_entities_at_each_stage_of_a_transfer_come_back_once(game):
    regions = game.regions
    applied, _, unsent, *_ = game.traders
    regions[0].call(travel, who=applied, region=2)
    regions[2]._runtime.post.receive(late := regions[0]._runtime.post.collect(2))
    regions[1].call(travel, who=unsent, region=0)
    taken = regions.snapshot("mid")
    assert taken.regions == {id: world.tx for id, world in regions.items()}
    assert regions.snapshots() == [taken]
    regions.deliver()
    regions[2].call(travel, who=applied, region=1)
    regions.deliver()
    regions[1].call(note, text="later")

    game.reopen()
    regions = game.regions
    restored = regions.restore("mid")
    assert restored.regions == {id: world.tx for id, world in regions.items()}
    assert refusal(lambda: regions[2]._runtime.post.receive(late)).code == "other_generation"
    assert (holders(regions, applied), holders(regions, unsent), notes(regions[1])) == ([2], [], [])
    game.check_whole()
    assert (holders(regions, applied), holders(regions, unsent)) == ([2], [0])

    assert regions.restore(restored.undo).undo == "before-restore-2"
    game.check_whole()
    assert (holders(regions, applied), notes(regions[1])) == ([1], ["later"])


@pytest.mark.parametrize("forgetful", [1, 3])
def test_a_snapshot_that_a_delivery_got_into_is_not_kept(game, forgetful):
    regions, tries = game.regions, []

    def restart(region, request):
        """Without the second look at the marks, the trader would be in the files of both regions."""
        if (region, request.method) == (0, "take") and len(tries) < forgetful:
            tries.append(request)
            for world in regions.values():
                world._runtime.post.pause(0)
            (at,) = holders(regions, game.traders[0])
            regions[at].call(travel, who=game.traders[0], region=2 - at)
            regions.deliver()

    game.wire.after = restart
    if forgetful == snapshotting.TRIES:
        assert refusal(lambda: game.wire.data.snapshot("s")).code == "snapshot_disturbed"
        assert (regions.snapshots(), game.parts()) == ([], [[]] * 3)
    else:
        assert game.parts() == [[]] * 3
        taken = game.wire.data.snapshot("s")
        assert game.parts() == [[taken.part]] * 3
        regions.restore("s")
        game.check_whole()


def test_a_slow_snapshot_renews_its_pause_and_ends_it(game, monkeypatch):
    monkeypatch.setattr(snapshotting, "RENEW_SECONDS", 0.001)
    renewed, posts = threading.Event(), [world._runtime.post for world in game.regions.values()]

    def wait(region, request):
        if threading.current_thread() is not threading.main_thread():
            renewed.set()
        elif (region, request.method) == (0, "take"):
            assert renewed.wait(30)
            assert all(post._is_paused() for post in posts)

    game.wire.after = wait
    game.wire.data.snapshot("s")
    assert not any(post._is_paused() for post in posts)


class Fault:
    """Strikes at one step: before or after a request, or a change to the cluster's own files."""

    def __init__(self, game, step, *, kill):
        self.game, self.left, self.kill = game, step, kill
        fault = self

        class Failing(Files):
            def rename(self, source, target):
                fault.step(OSError(5, "Input/output error"))
                super().rename(source, target)

            def remove(self, path):
                fault.step(OSError(5, "Input/output error"))
                super().remove(path)

        self.wire = Wire(game.regions, game.data, Failing())
        self.wire.before = self.wire.after = lambda *_: self.step(Busy("region_down", "It is down."))

    def step(self, error):
        self.left -= 1
        if self.kill and self.left < 0:
            raise Killed
        self.game.stir()
        if self.left == -1:
            raise error

    def run(self, work):
        try:
            work(self.wire.data)
        except (Killed, ws.Error):
            assert self.left < 0
            return False
        return True


def test_a_snapshot_that_fails_at_any_step_is_whole_or_absent(game):
    outcomes = set()
    for step in itertools.count():
        fault = Fault(game, step, kill=step % 4 < 2)
        succeeded = fault.run(lambda data: data.snapshot("s"))
        kept = [each.name for each in game.regions.snapshots()]
        assert kept == ["s"] * succeeded or (fault.kill and kept == ["s"])
        outcomes.add(bool(kept))
        if kept:
            undo = game.regions.restore("s").undo
            game.regions.delete_snapshot("s")
            game.regions.delete_snapshot(undo)
            assert game.parts() == [[]] * 3
        game.check_whole()
        if fault.left >= 0:
            break
    assert outcomes == {True, False}


def test_a_restore_that_fails_at_any_step_can_be_run_again_and_undone(game):
    for _ in range(10):
        game.stir()
    game.regions.snapshot("s")
    seen = set()
    for step in itertools.count(11):  # The steps before only read.
        for world in game.regions.values():
            world.call(note, text=f"step {step}")
        fault = Fault(game, step, kill=step % 4 < 2)
        if not fault.run(lambda data: data.restore("s")):
            undone = sum(f"step {step}" not in notes(world) for world in game.regions.values())
            seen.add(undone)
            if undone:
                assert game.wire.data.unfinished_restore() == "s"
                assert refusal(lambda: game.regions.snapshot("t")).code == "restore_unfinished"
            game.wire.before = game.stir
            game.wire.data.restore("s")
        assert game.wire.data.unfinished_restore() is None
        assert not any(f"step {step}" in notes(world) for world in game.regions.values())
        game.check_whole()
        if step % 3 == 0:
            game.regions.restore(game.regions.snapshots()[-1].name)
            assert all(f"step {step}" in notes(world) for world in game.regions.values())
            game.check_whole()
        if fault.left >= 0:
            break
    assert seen == {0, 1, 2, 3}


def cut_short(game, name):
    def fail(region, request):
        if (region, request.method) == (2, "restore"):
            raise Busy("region_down", "Region 2 is down.")

    game.wire.before = fail
    assert "run it again" in refusal(lambda: game.wire.data.restore(name)).hint


def test_a_restore_that_is_cut_short_shows_and_loses_no_acknowledged_call(game):
    game.regions.snapshot("s")
    cut_short(game, "s")
    game.reopen()
    regions = game.regions
    for work in (lambda: regions.delete_snapshot("s"), lambda: regions.export(game.data / "out")):
        assert refusal(work).code == "restore_unfinished"
    assert refusal(lambda: regions.sql("from purse")).code == "other_generation"
    regions[0].call(note, text="after its restore")
    regions[2].call(note, text="before its restore")
    undo = regions.restore("s").undo
    assert list(map(notes, regions.values())) == [["after its restore"], [], []]
    regions.restore(undo)
    assert list(map(notes, regions.values())) == [[], [], ["before its restore"]]


def test_another_snapshot_can_take_the_place_of_one_that_was_cut_short(game):
    regions = game.regions
    for name in ("first", "second", "last"):
        for world in regions.values():
            world.call(note, text=name)
        if name != "last":
            regions.snapshot(name)
    cut_short(game, "second")
    undo = regions.restore("first").undo
    assert list(map(notes, regions.values())) == [["first"]] * 3
    regions.restore(undo)
    assert list(map(notes, regions.values())) == [["first", "second", "last"]] * 3


def test_nothing_is_restored_unless_every_file_is_sound(game):
    regions = game.regions
    part = regions.snapshot("s").part
    before, (other, _, path) = [w.tx for w in regions.values()], (w.snapshots.get(part).path for w in regions.values())
    sound = path.read_bytes()
    for content, code in [
        (sound[:5000] + bytes([sound[5000] ^ 1]) + sound[5001:], "damaged_data"),
        (other.read_bytes(), "wrong_snapshot"),
        (None, "unknown_snapshot"),
    ]:
        path.unlink() if content is None else path.write_bytes(content)
        error = refusal(lambda: regions.restore("s"))
        assert (error.code, error.message.startswith("Region 2: ")) == (code, True)
    (manifest,) = (game.data / "snapshots").glob("s.*")
    manifest.write_bytes(manifest.read_bytes()[:-1])
    assert refusal(lambda: regions.restore("s")).code == "damaged_data"
    assert [(each.name, each.created) for each in regions.snapshots()] == [("s", None)]
    assert ([world.tx for world in regions.values()], game.wire.data.unfinished_restore()) == (before, None)
    regions.delete_snapshot("s")
    assert game.parts() == [[]] * 3


def test_refusals_and_deleting(game):
    regions, wire = game.regions, game.wire
    part = regions.snapshot("s").part
    for work, code in [
        (lambda: regions.snapshot("S"), "snapshot_exists"),
        (lambda: regions.snapshot("../s"), "invalid_name"),
        (lambda: regions.restore("t"), "unknown_snapshot"),
        (lambda: regions.delete_snapshot(None), "unknown_snapshot"),
        (lambda: regions.export(""), "invalid_path"),
        (lambda: regions[1].snapshots.delete(part), "cluster_snapshot"),
        (lambda: regions[1].restore(part), "region_restore"),
    ]:
        assert refusal(work).code == code
    with wire.data._manifests.alone():
        assert refusal(lambda: regions.restore("s")).code == "cluster_busy"
    with ws.Regions.memory(module()) as unsaved:
        assert refusal(lambda: unsaved.snapshot("s")).code == "no_log"
    regions.close()
    (game.data / "regions/2").rename(game.data / "retired")
    with ws.Regions.open(module(regions=REGIONS[:2]), game.data) as fewer:
        assert refusal(lambda: fewer.restore("s")).code == "other_regions"
    (game.data / "retired").rename(game.data / "regions/2")

    game.reopen()
    game.wire.down.add(1)
    game.wire.data.delete_snapshot("s")
    assert (game.regions.snapshots(), game.parts()) == ([], [[], [part], []])
    part = game.regions.snapshot("s").part
    assert game.parts() == [[part]] * 3


def test_the_exports_are_one_data_set(game, tmp_path):
    regions, out = game.regions, tmp_path / "out"
    assert {id: each.tx for id, each in regions.export(out).items()} == {id: w.tx for id, w in regions.items()}
    regions[0].call(travel, who=game.traders[0], region=2)
    regions.deliver()
    assert regions.export(f"file://{out}")[1].transactions == 0
    with duckdb.connect() as plain:
        query = "select region, sum(gold) from read_parquet(?) group by all order by all"
        assert plain.execute(query, [f"{out}/*/state/purse.parquet"]).fetchall() == [(0, 100), (1, 200), (2, 300)]
        query = "select region, count(*) from read_parquet(?) group by all order by all"
        found = plain.execute(query, [f"{out}/*/transactions/*/*.parquet"]).fetchall()
    assert found == [(id, world.tx) for id, world in regions.items()]
