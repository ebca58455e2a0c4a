"""Arrow arrays that pages keep, and the short way to gather rows, against reading row by row."""

import random

import numpy as np
import pytest

import worldstore as ws
from worldstore.tables import pages


class Mixed(ws.Component):
    number: ws.i32 = 0
    flag: bool = False
    text: str = ""


@pytest.mark.slow
def test_pinned_rows_are_the_rows_of_their_moment(monkeypatch):
    monkeypatch.setattr(pages, "PAGE_BITS", 4)
    chance, ids, held = random.Random(0), [], []
    with ws.World.memory(ws.Module(Mixed)) as world:
        table = world._engine.state.by_name["mixed"]
        for step in range(250):
            row = Mixed(step, chance.random() < 0.5, str(step))
            with world.transaction() as tx:
                if not ids or chance.random() < 0.5:
                    ids.append(tx.spawn(None, row))
                elif chance.random() < 0.7:
                    tx.set(chance.choice(ids), row)
                else:
                    tx.despawn(ids.pop(chance.randrange(len(ids))))
            some = np.array(sorted(chance.sample(range(len(ids)), min(len(ids), 4))), np.int32)
            expected = [(id, *table.read(id)) for id in sorted(ids, key=table.row_of)]
            held += [(table.pin(), expected), (table.pin(some), [expected[at] for at in some])]
            while held and chance.random() < 0.8:
                pinned, rows = held.pop(chance.randrange(len(held)))
                assert [tuple(each.values()) for each in pinned.to_arrow().to_pylist()] == rows
                pinned.release()
        assert len(table.pages.list) > 3
