import pytest

import worldstore as ws
from tests.storage.ledger import abandon, contents, entries, entries_on_opening, open_ledger, segments
from worldstore.storage.files import Files
from worldstore.storage.segment import Segment

MARK_BYTES = 40


def flip(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1 << offset % 8
    path.write_bytes(content)


@pytest.mark.parametrize("sealed", [True, False])
def test_a_flip_anywhere_in_the_log_is_refused_and_changes_nothing(data, sealed):
    world = open_ledger(data)
    for _ in range(2):
        world.call("record")
    world.close() if sealed else abandon(world)
    (log,) = segments(data)
    for checkpoint in data.glob("checkpoints/*"):  # Without them, only the log and the manifest know.
        checkpoint.unlink()
    frames = list(Segment(Files(), data, 1).frames())
    # All but the closing mark, which holds no transaction.
    for offset in [*range(0, frames[0].offset, 401), *range(frames[0].offset, frames[-1].offset, 5)]:
        flip(log, offset)
        before = contents(data)
        with pytest.raises(ws.DamagedData) as raised:
            open_ledger(data)
        damaged = max((frame.offset for frame in frames if frame.offset <= offset), default=0)
        assert (raised.value.path, raised.value.offset, contents(data)) == (log, damaged, before)
        flip(log, offset)
    flip(log, frames[-1].offset + 9)
    assert entries_on_opening(data)[0] == 2


def test_a_flip_in_an_old_segment_is_refused_though_a_checkpoint_covers_it(data):
    for _ in range(2):
        with open_ledger(data) as world:
            world.call("record")
    flip(segments(data)[0], segments(data)[0].stat().st_size - MARK_BYTES - 3)
    with pytest.raises(ws.DamagedData, match=segments(data)[0].name):
        open_ledger(data)


def test_a_flip_in_the_manifest_is_refused_until_it_is_moved_aside(data):
    with open_ledger(data) as world:
        world.call("record")
    flip(data / "manifest", 30)
    with pytest.raises(ws.DamagedData, match="move it aside"):
        open_ledger(data)
    (data / "manifest").unlink()
    count, (warning,) = entries_on_opening(data)
    assert (count, "manifest is missing" in warning) == (1, True)


@pytest.mark.parametrize("damaged", [1, 2])
def test_a_flipped_checkpoint_is_set_aside_and_the_log_makes_up_for_it(data, damaged):
    with open_ledger(data) as world:
        world.call("record")
        world.checkpoint()
        world.call("record")
    for checkpoint in sorted(data.glob("checkpoints/*"))[-damaged:]:
        flip(checkpoint, checkpoint.stat().st_size // 2)
    with open_ledger(data) as world:
        assert (entries(world), len(world.warnings), len(list(data.glob("damaged/*.duckdb")))) == (2, damaged, damaged)
