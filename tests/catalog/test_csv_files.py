"""Whole files as people and spreadsheets save them: each reads as the clean one does, or is refused with its cause."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worldstore.catalog import csv_sheet, csv_text
from worldstore.catalog.csv_rows import MAX_CELL_CHARACTERS, split_rows
from worldstore.catalog.static_data import load_static_data
from worldstore.declare.module import Module
from worldstore.declare.rows import StaticTable
from worldstore.errors import InvalidWorld


class Item(StaticTable, source="items.csv"):
    key: str
    name: str
    cost_cp: int
    weight: float = 0.0


HEADER = "key,name,cost_cp,weight\n"
BODY = 'epee,"Épée, ""fine""\nsteel",2500,1.125\nrope,Rope,100,0.5\n'
CLEAN = HEADER + BODY
GERMAN = 'key;name;cost_cp;weight\nepee;"Épée, ""fine""\nsteel";2.500;1,125\nrope;Rope;100;0,5\n'
ROWS = [Item("epee", 'Épée, "fine"\nsteel', 2500, 1.125), Item("rope", "Rope", 100, 0.5)]

SAME_AS_CLEAN = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line feed": CLEAN.rstrip(),
    "ctrl-z": CLEAN + "\x1a",
    "semicolons and decimal commas": GERMAN,
    "tabs": GERMAN.replace(";", "\t"),
    "sep line": "sep=:\n" + GERMAN.replace(";", ":"),
    "sep line saved again": '\ufeff"sep=;";;;\r\n' + GERMAN,
    "titles": "Items, by key\nKey;;;\n\n" + GERMAN,
    "blank rows": "\n,,,\n" + HEADER + " \n" + BODY + ",,,\n\n",
    "empty trailing columns": "key,name,cost_cp,weight,,\n" + BODY.replace("5\n", "5,,\n"),
    "header spelling": " KEY ,Name,Cost CP,\u00a0Weight\n" + BODY,
    "order, padding and other columns": (
        ',weight,notes,CostCp,name,key\n0, 1.125 ,x, "2,500" , "Épée, ""fine""\nsteel" ,epee\n1,.5,,100.0,Rope, rope\n'
    ),
    "empty cells left out at the end": "key,name,cost_cp,weight,notes\n" + BODY,
}

REFUSED = {
    "empty": (b"", "empty_file", 1, 1),
    "workbook": (b"PK\x03\x04\x14\x00", "invalid_encoding", None, None),
    "two encodings": (CLEAN.encode() + "caña,x,1,1\n".encode("cp1252"), "invalid_encoding", 5, 1),
    "another code page": ((HEADER + "rope,Верёвка,1,1\n").encode("cp1251"), "invalid_encoding", 2, 2),
    "cut utf-16": (CLEAN.encode("utf-16")[:-1], "invalid_encoding", 4, 4),
    "zero byte": (CLEAN + "a,\0,1,1\n", "invalid_encoding", 5, 2),
    "control character in quotes": (GERMAN + 'a;A;"1;\x1b";1\n', "invalid_encoding", 5, 3),
    "header sorted among the rows": ("axe,Axe,5,1\n" + CLEAN, "row_above_header", 1, 1),
    "header sorted to the end": ("axe,Axe,5,1\n" + HEADER, "row_above_header", 1, 1),
    "open quote": (CLEAN + 'a,"A,1,1\nb,B,1,1\n', "invalid_quote", 5, 2),
    "text after a quote": (HEADER + 'a,"A" b,1,1\n', "invalid_quote", 2, 2),
    "unquoted comma": (CLEAN + "a,A,1,2,5\n", "extra_cell", 5, 5),
    "unquoted comma under an empty header": ("key,name,cost_cp,weight,,\na,A,1,2,5,\n", "extra_cell", 2, 5),
    "footer": (CLEAN + "Exported on Monday\n", "short_row", 5, 2),
    "total": (CLEAN + "Total,,2600,1.625\n", "total_row", 5, 1),
    "two files joined": (CLEAN + HEADER, "repeated_header", 5, 1),
    "duplicate column": ("key,name,cost_cp,Name\n", "duplicate_column", 1, 4),
    "missing column": ("Items\nkey,name\n", "missing_column", 2, 3),
    "lines count from the top": ("sep=,\nItems\n\n" + HEADER + "a,A,x,1\n", "wrong_type", 5, 3),
    "huge cell": (HEADER + f"a,{'x' * (MAX_CELL_CHARACTERS + 1)},1,1\n", "too_large", 2, 2),
}


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "items.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(load_static_data(Module(Item, static_data=tmp_path)).table(Item))

    return load


def only_problem(load, content):
    with pytest.raises(InvalidWorld) as caught:
        load(content)
    (problem,) = caught.value.diagnostics
    return problem


@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_a_file_reads_as_the_clean_one(load, name):
    assert load(SAME_AS_CLEAN[name]) == ROWS


@pytest.mark.parametrize("name", REFUSED)
def test_a_wrong_file_is_refused_at_its_place(load, tmp_path, name):
    content, *expected = REFUSED[name]
    problem = only_problem(load, content)
    assert [problem.code, problem.line, problem.column] == expected
    assert problem.file == str(tmp_path / "items.csv")
    assert problem.repair


def test_a_problem_below_a_line_break_in_a_cell_gives_the_spreadsheets_row(load):
    problem = only_problem(load, CLEAN + "\na,A,x,1\n")
    assert (problem.line, problem.message.endswith("this is row 5.")) == (6, True)


@pytest.mark.parametrize("title", ["Items,SRD,5", "all items,edition,5", "items,,,", ",,cost,", "version,2"])
def test_a_title_of_several_cells_is_not_taken_for_a_row(load, title):
    assert load(f"{title}\n{CLEAN}") == ROWS


def test_a_header_alone_is_an_empty_table(load):
    assert load(HEADER) == []


def test_a_row_called_total_is_kept_unless_it_is_the_sum(load):
    assert load(CLEAN + "total,Total cover,5,1\n")[-1].key == "total"


def test_a_field_with_a_default_needs_no_column(load):
    assert load("key,name,cost_cp,notes\na,A,1,x\n") == [Item("a", "A", 1, 0.0)]


@pytest.mark.parametrize("typo", ["wieght", "Weights", "Weight (pounds)"])
def test_a_misspelled_header_never_gives_defaults(load, typo):
    problem = only_problem(load, f"key,name,cost_cp,{typo}\na,A,1,2\n")
    assert (problem.code, problem.column, problem.object) == ("missing_column", 4, "Item.weight")
    assert typo in problem.repair


@pytest.mark.parametrize(
    ("module", "limit", "size"),
    [(csv_text, "MAX_FILE_BYTES", len(CLEAN.encode())), (csv_sheet, "MAX_ROWS", 2), (csv_sheet, "MAX_COLUMNS", 4)],
)
def test_a_limit_holds_exactly(load, monkeypatch, module, limit, size):
    monkeypatch.setattr(module, limit, size)
    assert load(CLEAN) == ROWS
    monkeypatch.setattr(module, limit, size - 1)
    assert only_problem(load, CLEAN).code == "too_large"


@settings(derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.lists(st.text('a ,;\t|"\n', max_size=5), min_size=1, max_size=4), max_size=4),
    delimiter=st.sampled_from(csv_sheet.DELIMITERS),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_rows_split_as_the_csv_module_wrote_them(rows, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(rows)
    stripped = [[cell.strip() for cell in row] for row in rows]
    assert [row.cells for row in split_rows(text.getvalue(), delimiter)] == [row for row in stripped if any(row)]
