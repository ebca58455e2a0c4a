import worldstore as ws
from tests.storage.ledger import abandon, crashed_copy, entries, entries_on_opening, open_ledger, segments

MARK_BYTES = 40


def test_a_last_group_cut_at_any_byte_is_dropped_whole_saved_and_reported(data, tmp_path):
    world = open_ledger(data)
    world.call("record")
    start = segments(data)[0].stat().st_size
    world.call_many([("record", {})] * 2)
    abandon(world)
    log = segments(data)[0].read_bytes()
    for end in range(start + 1, len(log) - MARK_BYTES, 3):
        copy = crashed_copy(data, tmp_path / "copy")
        segments(copy)[0].write_bytes(log[:end])
        count, (warning,) = entries_on_opening(copy)
        (saved,) = (copy / "damaged").iterdir()
        assert (count, saved.read_bytes(), segments(copy)[0].read_bytes()) == (1, log[start:end], log[:start])
        assert f"{segments(copy)[0]}, offset {start}" in warning


def test_the_world_goes_on_after_a_torn_tail(data):
    world = open_ledger(data)
    world.call("record")
    abandon(world)
    with segments(data)[0].open("ab") as log:
        log.write(bytes(4096))
    with open_ledger(data) as world:
        assert (len(world.warnings), world.call("record")) == (1, 2)
    with open_ledger(data) as world:
        assert (world.warnings, entries(world)) == ([], 2)


def test_a_users_bytes_cannot_pass_for_a_frame(data, tmp_path):
    class Blob(ws.Component):
        content: bytes

    other = open_ledger(tmp_path / "other")
    for _ in range(9):
        other.call("record")
    abandon(other)
    world = open_ledger(data, None, Blob)
    with world.transaction() as tx:
        tx.spawn(Blob(segments(tmp_path / "other")[0].read_bytes()))
    abandon(world)
    segments(data)[0].write_bytes(segments(data)[0].read_bytes()[: -MARK_BYTES - 5])
    with open_ledger(data, None, Blob) as world:
        assert (world.tx, len(world.warnings)) == (1, 1)
