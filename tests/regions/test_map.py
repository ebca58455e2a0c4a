import pytest

import worldstore as ws
from tests.regions.caravans import Purse, holders, module, notes, spawn
from tests.server.process import wait_until
from worldstore.world.region_folders import region_folder


@pytest.mark.parametrize(
    ("point", "space", "region"),
    [((-0.01, 0), 0, 0), ((0, 1e6), 0, 1), ((319.9, 5, 0), 0, 1), ((320, 0), 0, 2), ((640, 0), 0, 0), ((0, 0), 5, 2)],
)
def test_the_region_of_a_point(regions, point, space, region):
    with regions[1].transaction() as tx:
        assert (tx.region_at(point, space), tx.region, tx.spawn() >> 56) == (region, 1, 1)


@pytest.mark.parametrize(
    ("regions", "message"),
    [
        ([{"id": 1}, {"id": 1}], "listed twice"),
        ([{"id": 256}], "less than or equal to 255"),
        ([{"id": 0, "areas": [{"x": [3, 2]}]}], "ends before it starts"),
        ([{"id": 0, "areas": [{"spaec": 1}]}], "Did you mean 'space'"),
        ([{"id": 0, "area": []}], "Did you mean 'areas'"),
        ([{"id": 0, "areas": [{"x": [0, 5]}]}, {"id": 1, "areas": [{"z": [2, 2]}]}], r"both have the chunk \(0, 2\)"),
    ],
)
def test_a_wrong_map_is_refused(regions, message):
    with pytest.raises(ws.InvalidWorld, match=message):
        ws.Module(regions=regions)


def test_the_map_is_read_from_world_toml(tmp_path):
    for name in ("schema", "reducers"):
        (tmp_path / name).mkdir()
    (tmp_path / "world.toml").write_text("[[regions]]\nid = 4\n[[regions]]\nid = 7\nareas = [{ space = 2 }]\n")
    with ws.Regions.memory(tmp_path) as regions, regions[7].transaction() as tx:
        assert (list(regions), tx.region_at((0, 0)), tx.region_at((0, 0), 2)) == ([4, 7], 4, 7)


def test_on_one_machine_the_world_is_every_region():
    with ws.World.memory(module()) as world:
        ann, bo = spawn(world), spawn(world)
        assert world.call("travel", who=bo, region=2) is False
        with world.transaction() as tx:
            assert tx.region_at((1, 1)) == tx.locate(bo) == 0
            for region, text in ((2, "a"), (1, "bad"), (1, "b"), (0, "c")):
                tx.send(region, "note", {"text": text})
        for gold in (13, 5):
            world.call("pay", payer=ann, to=bo, gold=gold)
        world.run_tasks()
        assert (notes(world), world.get(ann, Purse).gold) == (["a", "b", "c"], 82)
        world.start_tasks()
        wait_until(lambda: world.get(ann, Purse).gold == 95)


def test_a_region_that_is_opened_by_itself_delivers_nothing_to_itself(tmp_path):
    with ws.Regions.open(module(), tmp_path) as regions, regions[0].transaction() as tx:
        tx.send(1, "note", {"text": "once"})
    with ws.World.open(module(), region_folder(tmp_path, 0)) as world:
        world.run_tasks()
        assert notes(world) == []
    with ws.Regions.open(module(), tmp_path) as regions:
        assert (regions.deliver(), notes(regions[1])) == (1, ["once"])


def test_a_save_of_one_machine_becomes_a_region(tmp_path):
    with ws.World.open(module(), tmp_path / "old") as world:
        ann = spawn(world)
    (tmp_path / "regions/0").mkdir(parents=True)
    (tmp_path / "old").rename(tmp_path / "regions/0/save")
    with ws.Regions.open(module(), tmp_path) as regions:
        regions[0].call("travel", who=ann, region=1)
        regions.deliver()
        assert holders(regions, ann) == [1]
