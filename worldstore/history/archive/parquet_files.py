"""Parquet files that are read back before they count, and checked against their hash whenever they are read."""

import hashlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from worldstore.errors import DamagedData
from worldstore.storage.files import SCRATCH_SUFFIX, Files, sync_file

ROW_GROUP_ROWS = 1 << 17
_HINT = "Put the file back from a backup."


def encode(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    rising = {name: "DELTA_BINARY_PACKED" for name in ("tx", "time", "sequence") if _is_rising(rows, name)}
    text = [field.name for field in rows.schema if pa.types.is_large_string(field.type)]
    options = {"use_dictionary": text, "column_encoding": rising} if rising else {}
    pq.write_table(rows, sink, ROW_GROUP_ROWS, compression="zstd", write_page_checksum=True, **options)
    return bytes(sink.getvalue().to_pybytes())


def _is_rising(rows: pa.Table, name: str) -> bool:
    kind = rows.schema.field(name).type if name in rows.column_names else None
    return kind is not None and (kind == pa.uint64() or pa.types.is_timestamp(kind))


def decode(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read(use_threads=False)


def write_verified(files: Files, path: Path, rows: pa.Table) -> str:
    """A new file, synced, whose folder is not yet. Gives its hash."""
    data = encode(rows)
    sha256 = hashlib.sha256(data).hexdigest()
    # A takeover links every file that has its final name, so none may be open for writing under it.
    scratch = path if path.suffix == SCRATCH_SUFFIX else path.with_name(path.name + SCRATCH_SUFFIX)
    files.remove(scratch)
    sync_file(files, scratch, [data])
    if scratch != path:
        files.rename(scratch, path)
    found = read_checked(files, path, sha256)
    if len(found) != len(rows) or not all(_same(rows[name], found[name]) for name in rows.column_names):
        raise DamagedData(path, 0, "the file does not read back as it was written")
    return sha256


def read_checked(files: Files, path: Path, sha256: str) -> pa.Table:
    data = files.read(path)
    if hashlib.sha256(data).hexdigest() != sha256:
        raise DamagedData(path, 0, "the file does not match its hash", _HINT)
    return decode(data)


def _same(one: pa.ChunkedArray, other: pa.ChunkedArray) -> bool:
    return bool(one.equals(other)) or _same_with_nans(one.combine_chunks(), other.combine_chunks())


def _same_with_nans(one: pa.Array, other: pa.Array) -> bool:
    if not one.is_valid().equals(other.is_valid()):
        return False
    one, other = one.drop_null(), other.drop_null()
    if pa.types.is_floating(one.type):
        return np.array_equal(one.to_numpy(), other.to_numpy(), equal_nan=True)
    if pa.types.is_struct(one.type):
        return all(map(_same_with_nans, one.flatten(), other.flatten()))
    if pa.types.is_map(one.type):
        entries = pa.list_(pa.struct([("key", one.type.key_type), ("value", one.type.item_type)]))
        return _same_with_nans(one.cast(entries), other.cast(entries))
    if pa.types.is_nested(one.type):
        lengths = pc.list_value_length(one).equals(pc.list_value_length(other))
        return bool(lengths) and _same_with_nans(one.flatten(), other.flatten())
    return bool(one.equals(other))
