"""Moving the rows of held items along with their holders', so that SQL, spatial queries and areas find them."""

from collections.abc import Iterator

import numpy as np

from worldstore.engine.overlay import Overlay
from worldstore.engine.placements import attaching, chains
from worldstore.engine.write_set import WriteSet
from worldstore.tables.table import Table


def carry(work: WriteSet, links: Table) -> bool:
    """Put each item whose pose the transaction has changed where it is now. Gives whether there was one.

    The constraints have been checked, so no chain is a ring, and no column is still lent.
    """
    changed = sorted({entity for table in work.rules.posing for entity in _changed(work, table, links)})
    items = {entity for entity in changed if work.has(links, entity)}
    below = changed
    while below := [item for item in chains.held_by(work, below) if item not in items]:
        items.update(below)
    for item in sorted(items):
        if (holder := chains.holder_of(work, item)) is not None and work.has(work.entities, holder):
            attaching.put_down(work, item)
    return bool(items)


def _changed(work: WriteSet, table: Table, links: Table) -> Iterator[int]:
    """Of the rows that were written as columns, only those of items and holders."""
    pending = work.writes.get(table, {})
    keys = set(pending.rows if isinstance(pending, Overlay) else pending)
    if isinstance(pending, Overlay) and pending.blocks:
        items = work.entities_with(links)
        holders = filter(None, work.gather(links, items, [links.schema.positions["holder"]])[0].tolist())
        linked = np.union1d(items, np.fromiter(holders, np.uint64))
        keys.update(entity for block in pending.blocks for entity in linked[block.find_many(linked)[0]].tolist())
    return (key for key in keys if work.read(table, key) != table.read(key))
