"""Files are missing, cut short, another world's, or from a later release."""

import shutil

import msgspec
import pytest

import worldstore as ws
from tests.storage.bank import (
    Account,
    bank,
    checkpoints,
    flip,
    killed,
    open_world,
    pay,
    pay_and_close,
    pay_and_die,
    payments,
    refusal,
    segments,
)
from tests.storage.disks import Disk
from worldstore.changes.commit import Rebase
from worldstore.storage import envelope
from worldstore.storage.segment import Segment, encode_frame


@pytest.fixture
def data(tmp_path):
    """Three segments, of the transactions 1 to 3, 4 to 5 and 6 to 7, after a crash."""
    for _ in range(3):
        pay_and_die(tmp_path / "data", 2)
    return tmp_path / "data"


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


@pytest.mark.parametrize(("lost", "words"), [(0, "1 was next"), (1, "4 was next"), (2, "the segment is missing")])
def test_a_missing_segment_is_refused(data, lost, words):
    segments(data)[lost].unlink()
    assert words in str(refusal(data))


@pytest.mark.parametrize("also_manifest", [False, True])
def test_a_missing_log_is_refused(tmp_path, also_manifest):
    pay_and_close(tmp_path, 1)
    shutil.rmtree(tmp_path / "log")
    if also_manifest:
        (tmp_path / "manifest").unlink()
    assert "the segment is missing" in str(refusal(tmp_path))


def test_a_missing_manifest_is_reported_and_written_again_at_close(tmp_path):
    pay_and_die(tmp_path, 1)
    (tmp_path / "manifest").unlink()
    with open_world(tmp_path) as world:
        (warning,) = world.warnings
        assert "manifest is missing" in warning
    with killed(tmp_path) as world:
        assert (payments(world), world.warnings) == (1, [])


def test_an_older_segment_cut_short_is_refused(data):
    path, frames = segments(data)[1], list(Segment(Disk(), data, 4).frames())
    for size in (frames[2].end - 1, frames[2].offset, frames[0].offset, 20, 0):
        cut(path, size)
        assert refusal(data).path in segments(data)[1:]


@pytest.mark.parametrize("more_payments", [0, 1])
def test_a_sealed_log_cut_short_is_refused(data, more_payments):
    pay_and_close(data, more_payments)
    shutil.rmtree(data / "checkpoints")
    path = segments(data)[-1]
    last = list(Segment(Disk(), data, int(path.stem)).frames())[-2]
    for size in (last.end - 1, last.offset + 1, last.offset):
        cut(path, size)
        error = refusal(data)
        assert (error.path, error.offset) == (path, last.offset)


def test_a_log_that_ends_before_a_checkpoint_is_refused(tmp_path):
    with killed(tmp_path) as world:
        size = segments(tmp_path)[0].stat().st_size
        world.call(pay)
        world.checkpoint()
    cut(segments(tmp_path)[0], size)
    assert "the log ends early" in str(refusal(tmp_path))


@pytest.mark.parametrize("position", [0, 1, 2])
def test_a_segment_of_another_world_is_refused(data, tmp_path, position):
    for _ in range(3):
        pay_and_die(tmp_path / "other", 2)
    shutil.copy(segments(tmp_path / "other")[position], data / "log")
    error = refusal(data)
    assert error.path == segments(data)[position] and "another world" in error.message


def test_a_checkpoint_of_another_world_is_refused(data, tmp_path):
    open_world(tmp_path / "other", module=ws.Module()).close()
    shutil.copytree(tmp_path / "other" / "checkpoints", data / "checkpoints", dirs_exist_ok=True)
    error = refusal(data)
    assert error.path == checkpoints(data)[0] and "another world" in error.message


def test_a_checkpoint_under_the_wrong_number_is_refused(data):
    pay_and_close(data, 0)
    (path,) = checkpoints(data)
    path.rename(path.with_name(f"{3:020}{path.name[20:]}"))
    assert "its name says 3" in str(refusal(data))


def test_a_segment_that_does_not_fit_the_state_is_refused(data, tmp_path):
    copy = shutil.copytree(data, tmp_path / "copy")
    for folder in (data, copy):
        with killed(folder) as world, world.transaction() as tx:
            tx.spawn(*([Account()] if folder == copy else []))
    with killed(copy) as world, world.transaction() as tx:
        tx.despawn(3)
    shutil.copy(segments(copy)[-1], data / "log")
    assert "transaction 9 does not fit" in str(refusal(data))


@pytest.mark.parametrize("newer", ["manifest", "log", "checkpoints"])
def test_a_file_of_a_newer_format_is_refused(tmp_path, monkeypatch, newer):
    with monkeypatch.context() as patch:
        patch.setattr(envelope, "FORMAT_VERSION", envelope.FORMAT_VERSION + 1)
        pay_and_close(tmp_path / "newer", 1)
    pay_and_close(tmp_path / "data", 0)
    (shutil.copy if newer == "manifest" else lambda *paths: shutil.copytree(*paths, dirs_exist_ok=True))(
        tmp_path / "newer" / newer, tmp_path / "data" / newer
    )
    error = refusal(tmp_path / "data", ws.Error)
    assert error.code == "newer_format" and newer in error.message


def append_rebase(data, tx, checkpoint_hash):
    segment = Segment(Disk(), data, int(segments(data)[-1].stem))
    record = msgspec.msgpack.encode(Rebase(tx, 0, "restore", checkpoint_hash))
    segment.path.write_bytes(segment.data + b"".join(encode_frame(segment.header.salt, tx, tx - 1, [record])))
    return len(segment.data)


def test_replay_never_crosses_a_rebase(data):
    offset = append_rebase(data, 8, "ab" * 32)
    error = refusal(data)
    assert error.offset == offset and "ab" * 32 in error.message


def test_a_rebase_needs_its_checkpoint_and_no_older_one_will_do(tmp_path):
    with killed(tmp_path, module=bank()) as world:
        world.checkpoint()
        size = segments(tmp_path)[0].stat().st_size
        world.call_many([(pay, {})] * 5, atomic=True)
        world.checkpoint()
    cut(segments(tmp_path)[0], size)
    needed = checkpoints(tmp_path)[-1]
    append_rebase(tmp_path, 2, needed.stem[21:])
    with killed(tmp_path) as world:
        assert world.call(pay) == 6
    flip(needed, 5000)
    assert needed.stem[21:] in refusal(tmp_path).message


def test_a_data_path_that_is_a_file_is_an_error(tmp_path):
    (tmp_path / "data").write_text("notes")
    with pytest.raises(ws.StorageFailed, match="Could not open the data folder"):
        open_world(tmp_path / "data")
