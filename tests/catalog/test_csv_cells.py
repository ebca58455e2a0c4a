"""The text of a cell, for every column type."""

import csv
import math
from datetime import UTC, datetime, timedelta
from enum import Enum

import pytest

from worldstore.catalog.static_data import load_static_data
from worldstore.declare.identity import Identity
from worldstore.declare.marks import Entity, f32, u8
from worldstore.declare.module import Module
from worldstore.declare.rows import Record, StaticTable
from worldstore.errors import InvalidWorld


class Alignment(Enum):
    LAWFUL_EVIL = 1
    NEUTRAL = "N"
    UNALIGNED = NEUTRAL


class Case(Enum):
    ab = 1
    AB = 2


class Dice(Record):
    sides: int
    count: int = 1


class Flat(Record):
    pass


@pytest.fixture
def read(tmp_path):
    """The values of a column of this type that holds these texts."""

    def read(kind, *texts, delimiter=",", **default):
        with (tmp_path / "t.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([("key", "value"), *enumerate(texts)])
        namespace = {"__annotations__": {"key": str, "value": kind}, "__module__": __name__, **default}
        cls = type(StaticTable)("Sheet", (StaticTable,), namespace, source="t.csv")
        return [row.value for row in load_static_data(Module(cls, static_data=tmp_path)).table(cls)]

    return read


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        *[(bool, text, True) for text in ("true", "TRUE", "Yes", "1", "WAHR")],
        *[(bool, text, False) for text in ("false", "No", "0")],
        *[(int, text, 7) for text in ("7", "+7", "007", "7.0", "7,00")],
        *[(int, text, 1234567) for text in ("1,234,567", "1.234.567", "1 234 567", "1'234'567", "12,34,567")],
        (int, "\u22121\u202f000", -1000),
        (int, "9007199254740993.0", 2**53 + 1),
        (Entity, str(2**64 - 1), 2**64 - 1),
        *[(float, text, 1234.5) for text in ("1234.5", "1234,5", "1,234.50", "1.234,5", "1.2345E+03", "1,2345e3")],
        (float, ".5", 0.5),
        (float, "0,125", 0.125),
        (float, "-Infinity", -math.inf),
        (f32, "0.1", 0.10000000149011612),
        (str, 'a "b",\nc', 'a "b",\nc'),
        (str, "007", "007"),
        (str, "", ""),
        (bytes, "AP8=", b"\x00\xff"),
        (datetime, "2024-01-31 19:30+01:00", datetime(2024, 1, 31, 18, 30, tzinfo=UTC)),
        (timedelta, "PT90S", timedelta(seconds=90)),
        (Identity, "AB" * 32, Identity("ab" * 32)),
        *[(Alignment, text, Alignment.LAWFUL_EVIL) for text in ("LAWFUL_EVIL", "lawful-evil", "Lawful Evil")],
        *[(Alignment, text, Alignment.NEUTRAL) for text in ("n", "UNALIGNED", "unaligned")],
        (Case, "AB", Case.AB),
        (int | None, "", None),
        (str | None, "None", "None"),
        (list[str], "", []),
        (list[str], "a | b, c", ["a", "b, c"]),
        (list[str], '["a|b", ""]', ["a|b", ""]),
        (list[str], "[old]|new", ["[old]", "new"]),
        (list[float], "1,5|2", [1.5, 2.0]),
        (list[int | None], "1||3", [1, None, 3]),
        (list[Alignment] | None, "neutral|lawful evil", [Alignment.NEUTRAL, Alignment.LAWFUL_EVIL]),
        (list[list[int]], "[[1], []]", [[1], []]),
        (tuple[int, str], '[1, "a"]', (1, "a")),
        (dict[str, float], '{"fire": 0.5}', {"fire": 0.5}),
        (Dice, '{"sides": 6}', Dice(6, 1)),
        (Dice | Flat, '{"Dice": {"sides": 8}}', Dice(8)),
        (Dice | Flat | None, "Flat", Flat()),
    ],
)
def test_a_cell_is_read(read, kind, text, value):
    (found,) = read(kind, text)
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("kind", "text", "code"),
    [
        (bool, "maybe", "wrong_type"),
        *[(int, text, "wrong_type") for text in ("7.5", "1,23", "1_000", "1.23457E+15", "-", "NaN", "9" * 5000)],
        *[(float, text, "wrong_type") for text in ("1/4", "50%", "$5", "n/a", "1.2.3", "1,234,5", ".", "1 2")],
        (u8, "256", "out_of_range"),
        (float, "1e999", "out_of_range"),
        (f32, "1e39", "out_of_range"),
        *[(kind, "", "empty_cell") for kind in (int, bool, Alignment, Dice)],
        (str, "#REF!", "formula_error"),
        (bytes, "not base64", "wrong_type"),
        *[(datetime, text, "wrong_type") for text in ("01/02/2024", "2024-01-02 10:00")],
        (timedelta, "90", "wrong_type"),
        (Alignment, "1", "wrong_type"),
        (Case, "Ab", "wrong_type"),
        (list[str], "a||b", "empty_cell"),
        (list[int], "100,200", "ambiguous_number"),
        (list[float], "1,5", "ambiguous_number"),
        (Dice, '{"side": 6}', "unknown_field"),
        *[(Dice, text, "invalid_json") for text in ("{sides: 6}", '{"sides": 6, "sides": 8}', "[" * 50_000)],
        (dict[str, str], '{"a": "\\ud800"}', "wrong_type"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_cell_is_placed_and_explained(read, kind, text, code):
    with pytest.raises(InvalidWorld) as caught:
        read(kind, text)
    (problem,) = caught.value.diagnostics
    assert (problem.code, problem.line, problem.column, problem.object) == (code, 2, 2, "Sheet.value")
    assert problem.repair


def test_an_empty_cell_is_none_before_it_is_the_default(read):
    assert read(int, "", "2", value=5) == [5, 2]
    assert read(list[str], "", value=["a"]) == [["a"]]
    assert read(int | None, "", value=5) == [None]


@pytest.mark.parametrize(
    ("kind", "delimiter", "texts", "values"),
    [
        (float, ",", ["1.234"], [1.234]),
        (float, ",", ["1,234", "0.5"], [1234, 0.5]),
        (float, ",", ["1,234", "0,5"], [1.234, 0.5]),
        (float, ";", ["1.234", "0,5"], [1234, 0.5]),
        (float, ";", ["1.234", "0.5"], [1.234, 0.5]),
        (int, ",", ["1,000"], [1000]),
        (int, "\t", ["1,000", "2,500"], [1000, 2500]),
        (int, ";", ["1.000", "2.500"], [1000, 2500]),
        (int, ";", ["7,000", "8,0"], [7, 8]),
    ],
)
def test_the_rest_of_the_file_settles_a_separator(read, kind, delimiter, texts, values):
    assert read(kind, *texts, delimiter=delimiter) == values


@pytest.mark.parametrize(
    ("kind", "delimiter", "texts"),
    [
        (float, ",", ["1,234", "2"]),
        (float, ";", ["1,234"]),
        (float, ";", ["1.234"]),
        (float, ",", ["1.234", "0.5", "0,5"]),
        (int, ",", ["1.234"]),
        (int, ",", ["7.000"]),
        (int, ";", ["7,000"]),
    ],
)
def test_a_separator_that_nothing_settles_is_refused(read, kind, delimiter, texts):
    with pytest.raises(InvalidWorld) as caught:
        read(kind, *texts, delimiter=delimiter)
    (problem,) = caught.value.diagnostics
    assert (problem.code, problem.line) == ("ambiguous_number", 2)
    assert f"or {texts[0]}0." in problem.repair
