import shutil

import msgspec
import pytest

import worldstore as ws
from tests.storage.ledger import abandon, entries_on_opening, open_ledger, segments
from worldstore.changes.commit import Rebase
from worldstore.storage import envelope


def three_writers(data):
    for _ in range(3):
        with open_ledger(data) as world:
            world.call("record")


@pytest.mark.parametrize("lost", [0, 1, 2])
def test_a_missing_segment(data, lost):
    three_writers(data)
    segments(data)[lost].unlink()
    with pytest.raises(ws.DamagedData, match="missing"):
        open_ledger(data)


def test_a_missing_log(data):
    three_writers(data)
    shutil.rmtree(data / "log")
    (data / "manifest").unlink()
    with pytest.raises(ws.DamagedData, match="missing"):
        open_ledger(data)


@pytest.mark.parametrize("cut", [0, 2])
def test_a_sealed_segment_that_lost_its_end(data, cut):
    three_writers(data)
    shutil.rmtree(data / "checkpoints")
    segments(data)[cut].write_bytes(segments(data)[cut].read_bytes()[:-50])
    with pytest.raises(ws.DamagedData) as raised:
        open_ledger(data)
    assert raised.value.path == segments(data)[cut]


@pytest.mark.parametrize("pattern", ["log/*", "checkpoints/*"])
def test_a_file_of_another_world(data, tmp_path, pattern):
    for folder in (data, tmp_path / "other"):
        three_writers(folder)
    max(data.glob(pattern)).unlink()
    shutil.copy(max((tmp_path / "other").glob(pattern)), data / pattern[:-2])
    with pytest.raises(ws.DamagedData, match="another world"):
        open_ledger(data)


def test_a_newer_format(data, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(envelope, "FORMAT_VERSION", envelope.FORMAT_VERSION + 1)
        three_writers(data)
    with pytest.raises(ws.Error, match="Upgrade") as raised:
        open_ledger(data)
    assert raised.value.code == "newer_format"


def test_replay_never_crosses_a_rebase_without_its_checkpoint(data):
    world = open_ledger(data)
    world._engine.log.append(msgspec.msgpack.encode(Rebase(2, 0, "restore", "ab" * 32)))
    abandon(world)
    with pytest.raises(ws.DamagedData, match="needs the checkpoint abab"):
        entries_on_opening(data)
