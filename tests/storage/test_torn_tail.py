"""The last group was only partly written."""

import pytest

from tests.storage.bank import contents, killed, pay, pay_and_die, payments, restore, segments

MARK_BYTES = 40


@pytest.fixture
def log(tmp_path):
    """A crashed world's files, its segment, and where in that its last group starts."""
    with killed(tmp_path) as world:
        world.call(pay)
        (segment,) = segments(tmp_path)
        start = segment.stat().st_size
        world.call_many([(pay, {})] * 2)
    return contents(tmp_path), segment, start


@pytest.mark.slow
def test_a_tail_torn_at_any_byte_is_cut_saved_and_reported(tmp_path, log):
    files, segment, start = log
    whole = segment.read_bytes()
    group_end = len(whole) - MARK_BYTES
    for size in range(start, len(whole) + 1):
        restore(tmp_path, files)
        segment.write_bytes(whole[:size])
        kept = max(end for end in (start, group_end, len(whole)) if end <= size)
        expected = 1 if kept == start else 3
        with killed(tmp_path) as world:
            assert payments(world) == expected
            assert segment.read_bytes() == whole[:kept]
            if size == kept:
                assert world.warnings == []
            else:
                (saved,), (warning,) = (tmp_path / "damaged").iterdir(), world.warnings
                assert saved.read_bytes() == whole[kept:size]
                assert f"{segment}, offset {kept}" in warning and str(saved) in warning
            world.call(pay)
        if size % 8 == 0:
            with killed(tmp_path) as world:
                assert (payments(world), world.warnings) == (expected + 1, [])


@pytest.mark.parametrize("filler", [b"\0", b"\xff", b"\xf7WSF"])
def test_a_file_that_grew_before_its_bytes_arrived_is_cut(tmp_path, log, filler):
    _, segment, start = log
    segment.write_bytes(segment.read_bytes()[: start + 50] + filler * 5000)
    with killed(tmp_path) as world:
        assert (payments(world), len(world.warnings)) == (1, 1)


def test_a_whole_group_after_a_lost_mark_is_a_torn_tail(tmp_path, log):
    _, segment, start = log
    whole = segment.read_bytes()
    segment.write_bytes(whole[: start - MARK_BYTES] + bytes(MARK_BYTES) + whole[start:-MARK_BYTES])
    with killed(tmp_path) as world:
        assert (payments(world), len(world.warnings)) == (1, 1)


def test_scratch_files_are_cleared_and_other_files_are_left(tmp_path):
    pay_and_die(tmp_path, 1)
    (tmp_path / "checkpoints").mkdir(exist_ok=True)
    scratch = [f"log/{3:020}.log.tmp", f"checkpoints/{2:020}.tmp", f"checkpoints/{2:020}.tmp.wal"]
    for name in [*scratch, "log/notes.tmp"]:
        (tmp_path / name).write_bytes(b"half")
    with killed(tmp_path) as world:
        assert (payments(world), world.warnings) == (1, [])
    assert [path.name for path in tmp_path.rglob("*.tmp*")] == ["notes.tmp"]
