"""One bit changes in a file that was sound."""

import errno
import shutil

import pytest

import worldstore as ws
from tests.storage.bank import (
    BANK,
    checkpoints,
    contents,
    flip,
    killed,
    pay,
    pay_and_close,
    pay_and_die,
    payments,
    refusal,
    restore,
    segments,
)
from tests.storage.disks import Disk
from worldstore.declare.stored import stored_schema
from worldstore.storage.recovery import Recovery
from worldstore.storage.segment import Segment
from worldstore.storage.state import State


def frames(data, first_tx=1):
    return list(Segment(Disk(), data, first_tx).frames())


@pytest.mark.slow
@pytest.mark.parametrize("sealed", [True, False])
def test_a_flip_in_any_frame_is_refused_or_costs_nothing(tmp_path, sealed):
    (pay_and_close if sealed else pay_and_die)(tmp_path, 1)
    shutil.rmtree(tmp_path / "checkpoints", ignore_errors=True)
    files, (segment,) = contents(tmp_path), segments(tmp_path)
    *vouched_for, last_mark = frames(tmp_path)
    for frame in vouched_for:
        for offset in range(frame.offset, frame.end):
            flip(segment, offset)
            error = refusal(tmp_path)
            assert (error.path, error.offset) == (segment, frame.offset)
            assert f"{segment}, offset {frame.offset}" in str(error)
            flip(segment, offset)
    for offset in range(last_mark.offset, last_mark.end):
        restore(tmp_path, files)
        flip(segment, offset)
        with killed(tmp_path) as world:
            assert (payments(world), len(world.warnings)) == (1, 1)


@pytest.mark.slow
def test_a_flip_in_any_byte_of_a_segment_header_or_the_manifest_is_refused(tmp_path):
    pay_and_die(tmp_path, 1)
    (segment,), manifest = segments(tmp_path), tmp_path / "manifest"
    # Thousands of bytes, so this leaves out building the world around the recovery.
    state = State.plain(stored_schema(BANK))
    for path, size in ((segment, frames(tmp_path)[0].offset), (manifest, manifest.stat().st_size)):
        for offset in range(size):
            flip(path, offset)
            with pytest.raises(ws.DamagedData) as raised:
                Recovery(Disk(), tmp_path, lambda schema: state).run()
            assert (raised.value.path, raised.value.offset) == (path, 0)
            flip(path, offset)


def test_a_damaged_manifest_can_be_moved_aside_as_the_error_says(tmp_path):
    pay_and_die(tmp_path, 2)
    flip(tmp_path / "manifest", 30)
    assert "move it aside" in refusal(tmp_path).hint
    (tmp_path / "manifest").unlink()
    with killed(tmp_path) as world:
        assert payments(world) == 2


def test_a_flip_under_a_checkpoint_is_found_by_verify_and_refused_once_the_segment_is_needed(tmp_path):
    pay_and_die(tmp_path, 1)
    pay_and_close(tmp_path, 1)
    frame = frames(tmp_path)[2]
    flip(segments(tmp_path)[0], frame.end - 1)
    with killed(tmp_path) as world:
        assert payments(world) == 2
        assert f"{segments(tmp_path)[0]}, offset {frame.offset}: a frame is damaged." in world.verify()
    checkpoints(tmp_path)[0].unlink()
    error = refusal(tmp_path)
    assert (error.path, error.offset) == (segments(tmp_path)[0], frame.offset)


def test_reading_the_log_reports_damage_done_since_opening(tmp_path):
    with killed(tmp_path) as world:
        world.call(pay)
        frame = frames(tmp_path)[2]
        flip(segments(tmp_path)[0], frame.end - 1)
        with pytest.raises(ws.DamagedData) as raised:
            world.log()
        assert raised.value.offset == frame.offset


@pytest.fixture
def two_checkpoints(tmp_path):
    with killed(tmp_path) as world:
        for _ in range(2):
            world.call(pay)
            world.checkpoint()
        world.call(pay)
    return checkpoints(tmp_path)


@pytest.mark.parametrize("count", [1, 2])
def test_damaged_checkpoints_are_reported_and_passed_over(tmp_path, two_checkpoints, count):
    damaged = two_checkpoints[::-1][:count]
    for path in damaged:
        flip(path, path.stat().st_size // 2)
    with killed(tmp_path) as world:
        assert payments(world) == 3
        assert all(str(path) in warning for path, warning in zip(damaged, world.warnings, strict=True))
    assert {path.name for path in (tmp_path / "damaged").iterdir()} == {path.name for path in damaged}
    with killed(tmp_path) as world:
        assert (payments(world), world.warnings) == (3, [])


def test_a_checkpoint_on_a_bad_sector_is_passed_over(tmp_path, two_checkpoints):
    class BadSector(Disk):
        def sha256(self, path):
            if path == two_checkpoints[1]:
                raise OSError(errno.EIO, "Input/output error")
            return super().sha256(path)

    with killed(tmp_path, BadSector()) as world:
        assert (payments(world), len(world.warnings)) == (3, 1)
