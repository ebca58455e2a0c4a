"""Large records are put together and written in their own way, and end up as the same bytes."""

import errno
import os
import zlib

import msgspec
import numpy as np
import pytest

import worldstore as ws
from worldstore.changes import codec
from worldstore.changes.commit import ColumnChange, Commit
from worldstore.storage import direct_writing, segment
from worldstore.storage.files import Files, sync_file


class Level(ws.Component):
    value: float = 0.0


@pytest.fixture
def parts(monkeypatch):
    monkeypatch.setattr(direct_writing, "MIN_BYTES", 100)
    monkeypatch.setattr(direct_writing, "STAGE_BYTES", 8192)
    random = np.random.default_rng(0)
    return [random.bytes(size) for size in (8192, 7, 200, 30_000, 4096, 20_001)]


@pytest.mark.parametrize("trouble", [None, "short", "refused"])
def test_writes_of_any_size_follow_each_other(tmp_path, monkeypatch, parts, trouble):
    def write(handle, data, plain=os.write):
        if trouble == "refused" and len(data) == 8192 and isinstance(data.obj, np.ndarray):
            raise OSError(errno.EINVAL, "Invalid argument")
        return plain(handle, data[:3000] if trouble == "short" else data)

    monkeypatch.setattr(os, "write", write)
    sync_file(Files(), tmp_path / "file", parts)
    assert (tmp_path / "file").read_bytes() == b"".join(parts)


def test_a_full_disk_is_not_taken_for_a_lack_of_direct_writes(tmp_path, monkeypatch, parts):
    def write(handle, data):
        monkeypatch.undo()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "write", write)
    with pytest.raises(OSError, match="No space"):
        sync_file(Files(), tmp_path / "file", parts)


def test_the_checksum_is_zlibs(parts):
    assert [segment.crc32(part, 77) for part in parts] == [zlib.crc32(part, 77) for part in parts]


@pytest.mark.parametrize("changes", [1, 17])
@pytest.mark.parametrize("rows", [1, 200, 9000])
def test_a_record_is_what_the_encoder_alone_would_give(monkeypatch, changes, rows):
    monkeypatch.setattr(codec, "LARGE_RECORD_BYTES", 50_000)
    entities, values = np.arange(rows, dtype=np.uint64), np.random.default_rng(0).random(rows)
    columns = (
        ColumnChange(64, "update", entities * 2, {0: values}),
        ColumnChange(64, "delete", entities, {}),
    ) * changes
    coder = codec.CommitCodec({64: ws.Module(Level).tables[-1]})
    record = bytes(coder.encode(Commit(1, 0, None, "step", {}, b"", [], None, columns)))
    assert msgspec.msgpack.encode(msgspec.msgpack.decode(record)) == record
    (commit,) = coder.decode(codec.group_header([record]) + record)
    assert len(commit.columns) == 2 * changes
    assert np.array_equal(commit.columns[-2].columns[0], values)
