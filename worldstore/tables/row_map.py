"""From entity id to row number, without a Python object per entity."""

import numpy as np

from worldstore.declare.arrow_form import Array
from worldstore.tables.pages import as_range, cache_sized, run_starts

BLOCK_BITS = 9
BLOCK_SIZE = 1 << BLOCK_BITS
BLOCK_MASK = BLOCK_SIZE - 1
ABSENT = -1
MIN_TABLE_IDS = 64
IDS_PER_TABLE_BLOCK = 32


class RowMap:
    """Ids are grouped in blocks, and only a block with an entity in it has slots, so any region's ids are cheap.

    All slots are in one array, which lets one NumPy call look up many ids. Its first block is always empty, and
    stands in for every block that has no slots.
    """

    __slots__ = ("_free", "_slots", "_used", "_used_view", "starts", "view")

    def __init__(self) -> None:
        self.starts: dict[int, int] = {}
        """From `id >> BLOCK_BITS` to the block's first slot. Compiled accessors hold this very dict."""
        self._free: list[int] = []
        self._use(np.full(BLOCK_SIZE, ABSENT, np.int32), np.zeros(1, np.int32))

    def _use(self, slots: Array, used: Array) -> None:
        self._slots, self.view = slots, slots.data
        self._used, self._used_view = used, used.data

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes

    def get(self, entity: int) -> int:
        return self.view[self.starts.get(entity >> BLOCK_BITS, 0) + (entity & BLOCK_MASK)]

    def __setitem__(self, entity: int, row: int) -> None:
        start = self.starts.get(entity >> BLOCK_BITS) or self._allocate(entity >> BLOCK_BITS)
        slot = start + (entity & BLOCK_MASK)
        if self.view[slot] == ABSENT:
            self._used_view[start >> BLOCK_BITS] += 1
        self.view[slot] = row

    def __delitem__(self, entity: int) -> None:
        start = self.starts[entity >> BLOCK_BITS]
        self.view[start + (entity & BLOCK_MASK)] = ABSENT
        self._used_view[start >> BLOCK_BITS] -= 1
        if not self._used_view[start >> BLOCK_BITS]:
            self._release([entity >> BLOCK_BITS])

    def get_many(self, entities: Array) -> Array:
        """The row of each entity, or `ABSENT`."""
        if len(entities) >= MIN_TABLE_IDS:
            first, last = int(entities.min()) >> BLOCK_BITS, int(entities.max()) >> BLOCK_BITS
            if (last - first) * IDS_PER_TABLE_BLOCK < len(entities):
                return self._get_close(entities, range(first, last + 1))
        return self._slots.take(self._locate(entities, allocate=False))

    def _get_close(self, entities: Array, blocks: range) -> Array:
        """`get_many` for ids, in any order, that lie in few blocks. Those are laid end to end, as one table."""
        find = self.starts.get
        table = self._slots.reshape(-1, BLOCK_SIZE).take([find(block, 0) >> BLOCK_BITS for block in blocks], 0)
        rows, lowest = np.empty(len(entities), np.int32), np.uint64(blocks.start << BLOCK_BITS)
        for part in cache_sized(len(entities)):
            rows[part] = table.take((entities[part] - lowest).view(np.int64))
        return rows

    def add_many(self, entities: Array, rows: Array) -> None:
        if isinstance(ids := as_range(entities), range) and len(ids) > BLOCK_SIZE and self._add_run(ids, rows):
            return
        slots = self._locate(entities, allocate=True)
        self._slots[slots] = rows
        self._used += np.bincount(slots >> BLOCK_BITS, minlength=len(self._used)).astype(np.int32)

    def _add_run(self, ids: range, rows: Array) -> bool:
        """Consecutive ids, a block at a time. Gives whether it did: all blocks but the first must be new."""
        first, last = ids[0] >> BLOCK_BITS, ids[-1] >> BLOCK_BITS
        blocks = range(first + 1, last + 1)
        if not self.starts.keys().isdisjoint(blocks):
            return False
        self.reserve(len(blocks) + 1)
        head = BLOCK_SIZE - (ids[0] & BLOCK_MASK)
        start = self.starts.get(first) or self._allocate(first)
        self._slots[start + BLOCK_SIZE - head : start + BLOCK_SIZE] = rows[:head]
        self._used[start >> BLOCK_BITS] += head
        starts = [self._free.pop() for _ in blocks]
        self.starts.update(zip(blocks, starts, strict=True))
        whole, tail = divmod(len(ids) - head, BLOCK_SIZE)
        numbers = np.array(starts[:whole], np.intp) >> BLOCK_BITS
        self._slots.reshape(-1, BLOCK_SIZE)[numbers] = rows[head : len(ids) - tail].reshape(-1, BLOCK_SIZE)
        self._used[numbers] = BLOCK_SIZE
        if tail:
            self._slots[starts[-1] : starts[-1] + tail] = rows[-tail:]
            self._used[starts[-1] >> BLOCK_BITS] = tail
        return True

    def move_many(self, entities: Array, rows: Array) -> None:
        self._slots[self._locate(entities, allocate=False)] = rows

    def remove_many(self, entities: Array) -> None:
        slots = self._locate(entities, allocate=False)
        self._slots[slots] = ABSENT
        self._used -= np.bincount(slots >> BLOCK_BITS, minlength=len(self._used)).astype(np.int32)
        self._release(np.unique(entities[self._used[slots >> BLOCK_BITS] == 0] >> BLOCK_BITS).tolist())

    def entities(self) -> Array:
        """Every id, ascending."""
        blocks = sorted(self.starts)
        present = self._slots.reshape(-1, BLOCK_SIZE)[[self.starts[block] >> BLOCK_BITS for block in blocks]] != ABSENT
        ids = (np.array(blocks, np.uint64)[:, None] << BLOCK_BITS) + np.arange(BLOCK_SIZE, dtype=np.uint64)
        return np.asarray(ids[present])

    def _locate(self, entities: Array, *, allocate: bool) -> Array:
        """The slot of each entity, with one dict look-up for each run of ids in a block."""
        blocks = entities >> BLOCK_BITS
        first = run_starts(blocks)
        find, wanted = self.starts.get, blocks[first].tolist()
        if allocate:
            self.reserve(len(set(wanted).difference(self.starts)))
        starts = [find(block) or (self._allocate(block) if allocate else 0) for block in wanted]
        slots = np.repeat(np.array(starts, np.int64), np.diff(first, append=len(blocks)))
        slots += (entities & BLOCK_MASK).view(np.int64)
        return slots

    def reserve(self, blocks: int) -> None:
        """Have that many free, so that the slots are not copied as they are taken."""
        if blocks > len(self._free):
            size, more = len(self._slots), max(blocks - len(self._free), len(self._used) // 4)
            slots = np.empty(size + more * BLOCK_SIZE, np.int32)
            slots[:size], slots[size:] = self._slots, ABSENT
            self._use(slots, np.concatenate((self._used, np.zeros(more, np.int32))))
            self._free[:0] = range(len(slots) - BLOCK_SIZE, size - 1, -BLOCK_SIZE)

    def _allocate(self, block: int) -> int:
        self.reserve(1)
        start = self.starts[block] = self._free.pop()
        return start

    def _release(self, blocks: list[int]) -> None:
        self._free += [self.starts.pop(block) for block in blocks]
        if len(self._free) > 3 * len(self.starts) + 16:
            kept = [0, *(start >> BLOCK_BITS for start in self.starts.values())]
            self._use(self._slots.reshape(-1, BLOCK_SIZE)[kept].ravel(), self._used[kept])
            self.starts.update({block: number << BLOCK_BITS for number, block in enumerate(self.starts, 1)})
            self._free = []
