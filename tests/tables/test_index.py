"""That a packed index equals the B-tree of tuples that it starts as."""

import random
from collections import Counter

import numpy as np
import pytest

from worldstore.declare.schema import IndexSchema
from worldstore.tables import index, packed_entries
from worldstore.tables.index import HIGHEST, Index, Span, sortable
from worldstore.tables.ordering import repeated, sorted_order

# The dtype in a page, the one in an entry, and some values.
NUMBERS = ("i8", "i8", [-(2**63), -1, 0, 1, 7, 2**63 - 1])
SMALL = ("i1", "i1", [-128, -3, 0, 5, 127])
FLOATS = ("f4", "f4", [-np.inf, -1.5, -0.0, 0.0, 0.25, np.inf])
FLAGS = ("?", "O", [False, True])
TEXTS = ("O", "O", ["", "a", "a\0", "ab", "é", "\uffff", "\U00010000"])
REFERENCES = ("O", "u8", [None, 1, 2, 2**64 - 1])
LATER_OPTIONAL = ("O", "O", [None, -4, 3])
ENTITIES = ("u8", [*range(1, 150), 2**64 - 1])
PAIRS = ("O", [(number, text) for number in range(50) for text in "abc"])


def column(dtype, cells):
    return np.fromiter(cells, dtype)


@pytest.mark.parametrize(
    ("parts", "key"),
    [
        ([NUMBERS], ENTITIES),
        ([REFERENCES, TEXTS], ENTITIES),
        ([SMALL, FLOATS], ENTITIES),
        ([FLAGS, LATER_OPTIONAL], ENTITIES),
        ([TEXTS, SMALL], PAIRS),
    ],
)
def test_packed_entries_equal_the_tree(parts, key, monkeypatch):
    monkeypatch.setattr(index, "PACKED_ENTRIES", 6)
    monkeypatch.setattr(packed_entries, "LEAF_ENTRIES", 8)
    chance, schema, rows = random.Random(1), IndexSchema("index", tuple(range(len(parts)))), {}
    plain, packed = Index(schema), Index(schema, [*(np.dtype(part[1]) for part in parts), np.dtype(key[0])])

    def any_cells():
        return tuple(chance.choice(part[2]) for part in parts)

    def as_columns(some):
        return column(key[0], some), [column(p[0], (row[at] for row in some.values())) for at, p in enumerate(parts)]

    def any_bound():
        cells = sortable((*any_cells(), chance.choice(key[1])))[: chance.randint(0, len(parts) + 1)]
        return (*cells, HIGHEST) if chance.random() < 0.5 else cells

    for _ in range(60):
        touched, kept = chance.sample(key[1], chance.choice([0, 3, 40, 150])), chance.choice([0, 0.5, 1])
        before = {each: rows.pop(each) for each in touched if each in rows}
        after = {each: any_cells() for each in touched if chance.random() < kept}
        rows |= after
        together = chance.random() < 0.5
        for each in touched:
            for target in [plain] if together else [plain, packed]:
                target.replace(each, before.get(each), after.get(each))
        if together:
            packed.remove_many(*as_columns(before))
            packed.add_many(*as_columns(after))
        for cell in {*parts[0][2]} - {None}:
            assert packed.names(cell) == plain.names(cell) == any(row[0] == cell for row in rows.values())
        spans = [Span.of(()), Span.of(any_cells()), *(Span(any_bound(), any_bound()) for _ in range(4))]
        for span in spans:
            assert packed.count(span) == plain.count(span) == len(list(plain.scan(span)))
            for reverse in (False, True):
                expected = list(plain.scan(span, reverse=reverse))
                found = list(packed.scan(span, reverse=reverse))
                assert found == expected
                assert [list(map(type, entry)) for entry in found[:1]] == [list(map(type, e)) for e in expected[:1]]
                if expected:
                    rest = span.beyond(expected[len(expected) // 2], reverse=reverse)
                    assert list(packed.scan(rest, reverse=reverse)) == expected[len(expected) // 2 + 1 :]
    assert isinstance(packed._entries, packed_entries.PackedEntries)


@pytest.mark.parametrize("parts", [[SMALL], [NUMBERS, FLAGS], [TEXTS, FLOATS, SMALL]])
@pytest.mark.parametrize("count", [0, 1, 5, 60])
def test_columns_sort_and_repeat_as_their_tuples_do(parts, count):
    chance = random.Random(count)
    rows = [tuple(chance.choice(part[2]) for part in parts) for _ in range(count)]
    columns = [column(part[0], (row[at] for row in rows)) for at, part in enumerate(parts)]
    assert sorted_order(columns).tolist() == sorted(range(count), key=rows.__getitem__)
    assert repeated(columns).tolist() == [Counter(rows)[row] > 1 for row in rows]
