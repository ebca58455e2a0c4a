"""How far each running `export --follow` has got. Nothing that one still needs expires."""

import time
from contextlib import suppress
from pathlib import Path

import msgspec

FOLDER = "locks"
SUFFIX = ".position"
PATIENCE_SECONDS = 3600
"""A follower that has not been heard of for this long holds nothing back."""


def note_position(lock: Path, tx: int, event: int) -> None:
    """Only a courtesy to the writer, so it is not synced."""
    scratch = lock.with_suffix(".tmp")
    with suppress(OSError):
        scratch.write_bytes(msgspec.json.encode((tx, event)))
        scratch.replace(lock.with_suffix(SUFFIX))


def forget_position(lock: Path) -> None:
    with suppress(OSError):
        lock.with_suffix(SUFFIX).unlink()


def slowest(data: Path) -> tuple[int, int]:
    """The last transaction and the last event that every follower has."""
    positions = [(2**64, 2**64)]
    for path in (data / FOLDER).glob(f"*{SUFFIX}"):
        with suppress(OSError, msgspec.DecodeError):
            if time.time() - path.stat().st_mtime < PATIENCE_SECONDS:
                positions.append(msgspec.json.decode(path.read_bytes(), type=tuple[int, int]))
    return min(tx for tx, _ in positions), min(event for _, event in positions)
