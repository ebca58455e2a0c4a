"""Files and folders as the drive has them: what is durable, and the changes that a power cut may or may not keep."""

import itertools
from typing import NamedTuple

LUCKS = ("nothing", "nothing", "everything", "prefix", "subset", "subset", "last")
"""How much of what is not synced survives."""


def survivors(changes, luck, random):
    if luck == "last":
        return changes[-1:]
    if luck == "prefix":
        return changes[: random.randint(0, len(changes))]
    if luck == "subset":
        return [change for change in changes if random.random() < 0.5]
    return changes if luck == "everything" else []


class Write(NamedTuple):
    offset: int
    data: bytes | None
    """`None` truncates."""

    def pieces(self, random):
        if not self.data:
            return [self]
        cuts = sorted({0, len(self.data), *(int(random.random() * len(self.data)) for _ in range(2))})
        return [Write(self.offset + start, self.data[start:stop]) for start, stop in itertools.pairwise(cuts)]


class File:
    _births = itertools.count()

    def __init__(self, durable=b""):
        self.durable = durable
        self.pending = []
        self.dropped = False
        """Whether the page cache may show bytes that a failed fsync kept from the drive."""
        self.birth = next(self._births)

    def sync(self):
        self.durable, self.pending = _written(self.durable, self.pending, b"\0"), []

    def fail_sync(self, random):
        """As on Linux: the pages count as clean and can still be read, but no later fsync writes them."""
        kept = survivors(self._pieces(random), random.choice(LUCKS), random)
        self.durable = _written(self.durable, kept, b"\0")
        self.pending, self.dropped = [write for write in self.pending if write.data is None], True

    def after_power_cut(self, luck, random):
        """The content, and whether a write was torn."""
        pieces = self._pieces(random)
        kept = survivors(pieces, luck, random)
        torn = 0 < len(kept) < len(pieces)
        if torn and pieces[-1].data and random.random() < 0.3:  # The new length got there, without the data.
            kept = [*kept, Write(pieces[-1].offset + len(pieces[-1].data), None)]
        return _written(self.durable, kept, random.choice((b"\0", b"\xa5"))), torn

    def _pieces(self, random):
        return [piece for write in self.pending for piece in write.pieces(random)]


def _written(content, writes, filler):
    for offset, data in writes:
        rest = b"" if data is None else data + content[offset + len(data) :]
        content = content[:offset].ljust(offset, filler) + rest
    return content


class Folder:
    """A change maps names to nodes, or to `None` to unlink. It is atomic, as a rename within one folder is."""

    def __init__(self):
        self.entries = {}
        self.durable = {}
        self.pending = []

    def change(self, names):
        self.entries = _changed(self.entries, [names])
        self.pending.append(names)

    def sync(self):
        self.durable, self.pending = dict(self.entries), []

    def after_power_cut(self, luck, random):
        return _changed(self.durable, survivors(self.pending, luck, random))


def _changed(entries, changes):
    for names in changes:
        entries = entries | names
    return {name: node for name, node in entries.items() if node is not None}
