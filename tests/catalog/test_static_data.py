"""Loading static tables, checking them against each other, and reading them."""

import csv
from pathlib import Path
from typing import Annotated

import pytest

from worldstore.catalog.csv_problems import MAX_PROBLEMS_PER_FILE
from worldstore.catalog.static_data import load_static_data
from worldstore.declare.marks import Index, Ref, Unique
from worldstore.declare.module import Module
from worldstore.declare.rows import StaticTable
from worldstore.errors import InvalidWorld, NotFound, ReducerFailed

SRD = Path(__file__).resolve().parents[3] / "shared" / "srd"
ITEMS = "key,cost,tags\nrope,100,\nclub,10,light|monk\ndagger,100,light\n"


class Item(StaticTable, source="items.csv"):
    key: str
    cost: int
    tags: list[str]


class Drop(StaticTable, source="loot/drops.csv"):
    key: str
    item: Ref[Item]
    extras: list[Ref[Item]]
    then: Ref["Drop"] | None = None


def load(folder, *classes, **texts):
    for cls in classes:
        if (text := texts.get(cls.__name__.lower())) is not None:
            path = folder / cls.__declaration__.options["source"]
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8")
    return load_static_data(Module(*classes, static_data=folder))


def problems(folder, *classes, **texts):
    with pytest.raises(InvalidWorld) as caught:
        load(folder, *classes, **texts)
    return caught.value.diagnostics


def places(found):
    return [(problem.code, problem.line, problem.column) for problem in found]


def test_a_view_reads_rows_in_file_order(tmp_path):
    data = load(tmp_path, Item, item=ITEMS)
    items = data.table(Item)
    assert [item.key for item in items] == list(data.cells["item"]) == ["rope", "club", "dagger"]
    assert data.cells["item"]["club"] == ("club", 10, ("light", "monk"))
    assert len(items) == 3
    assert "club" in items and "axe" not in items and [] not in items
    assert items.get("club") == items.find("club") == Item("club", 10, ["light", "monk"])
    assert items.find("axe") is None


def test_where_filters_on_any_fields(tmp_path):
    items = load(tmp_path, Item, item=ITEMS).table(Item)
    assert [item.key for item in items.where(cost=100)] == ["rope", "dagger"]
    assert items.where(tags=["light"], cost=100) == [items.get("dagger")]
    assert items.where(cost=1) == []
    assert items.where() == list(items)
    with pytest.raises(ReducerFailed, match="Did you mean 'cost'"):
        items.where(cots=1)
    with pytest.raises(ReducerFailed, match="expected an integer"):
        items.where(cost="100")


def test_an_unknown_key_or_table_is_named(tmp_path):
    data = load(tmp_path, Item, item=ITEMS)
    with pytest.raises(NotFound, match="Did you mean 'dagger'"):
        data.table(Item).get("dager")
    with pytest.raises(NotFound, match="'Drop' is not a static table"):
        data.table(Drop)


def test_changing_a_list_that_was_read_changes_nothing(tmp_path):
    items = load(tmp_path, Item, item=ITEMS).table(Item)
    items.get("club").tags.clear()
    assert items.get("club").tags == ["light", "monk"]


def test_the_hash_follows_values_and_order_but_not_formatting(tmp_path):
    def hash_of(text):
        return load(tmp_path, Item, item=text).hash

    restyled = "Tags;Key;Note;Cost\n;rope;x;100,0\nlight | monk;club;;10\nlight;dagger;;100\n"
    reordered = "key,cost,tags\nclub,10,light|monk\nrope,100,\ndagger,100,light\n"
    assert hash_of(ITEMS) == hash_of(restyled)
    assert len({hash_of(ITEMS), hash_of(ITEMS.replace("10,", "11,")), hash_of(reordered)}) == 3


def test_references_go_to_any_table_in_any_order(tmp_path):
    data = load(tmp_path, Drop, Item, item=ITEMS, drop="key,item,extras,then\na,club,rope|club,b\nb,rope,,b\n")
    assert data.table(Drop).get("a") == Drop("a", "club", ["rope", "club"], "b")


def test_every_dangling_reference_is_placed(tmp_path):
    found = problems(tmp_path, Drop, Item, item=ITEMS, drop="key,item,extras,then\na,clubb,rope|axe,z\n")
    assert places(found) == [("unknown_key", 2, 2), ("unknown_key", 2, 3), ("unknown_key", 2, 4)]
    assert found[0].file == str(tmp_path / "loot" / "drops.csv")
    assert (found[0].object, found[0].repair) == ("Drop.item", "Did you mean 'club'?")


def test_a_default_reference_is_checked_too(tmp_path):
    class Kit(StaticTable, source="kits.csv"):
        key: str
        item: Ref[Item] = "axe"

    assert places(problems(tmp_path, Kit, Item, item=ITEMS, kit="key\na\n")) == [("unknown_key", 1, None)]
    assert places(problems(tmp_path, Kit, Item, kit="key,item\na,\n")) == [("unknown_key", 2, 2)]


@pytest.mark.parametrize(("items", "code"), [("", "empty_file"), ("key,cost,tags\nclub,ten,\n", "wrong_type")])
def test_a_broken_table_does_not_break_references_to_it(tmp_path, items, code):
    found = problems(tmp_path, Drop, Item, item=items, drop="key,item,extras\na,club,\n")
    assert [problem.code for problem in found] == [code]


def test_duplicate_and_empty_keys(tmp_path):
    found = problems(tmp_path, Item, item=ITEMS + " club ,5,\n,5,\n")
    assert places(found) == [("duplicate_key", 5, 1), ("empty_key", 6, 1)]
    assert "Line 3" in found[0].message


def test_indexes_are_checked(tmp_path):
    class Tile(StaticTable, source="tiles.csv", unique=[("x", "z")]):
        key: str
        x: int
        z: int
        glyph: Annotated[str | None, Unique]
        height: Annotated[float, Index]

    text = "key,x,z,glyph,height\na,0,0,,1\nb,0,1,,1\nc,0,1,#,1\nd,1,1,#,NaN\n"
    expected = [("duplicate_value", 4, 2), ("out_of_range", 5, 5), ("duplicate_value", 5, 4)]
    assert places(problems(tmp_path, Tile, tile=text)) == expected


def test_problems_are_capped_for_each_file(tmp_path):
    items = "key,cost,tags\n" + "".join(f"i{number},many,\n" for number in range(200))
    found = problems(tmp_path, Item, Drop, item=items, drop="key,item,extras\na,axe,\n")
    expected = ["unknown_key", *["wrong_type"] * MAX_PROBLEMS_PER_FILE, "too_many_problems"]
    assert [problem.code for problem in found] == expected


def test_a_static_table_needs_a_folder():
    assert load_static_data(Module()).cells == {}
    with pytest.raises(InvalidWorld, match="Pass static_data="):
        load_static_data(Module(Item))


def test_a_missing_file_names_the_nearest(tmp_path):
    (tmp_path / "item.csv").write_text(ITEMS)
    (problem,) = problems(tmp_path, Item)
    assert (problem.code, problem.file, problem.repair) == ("missing_file", __file__, "Did you mean 'item.csv'?")
    assert problems(tmp_path / "absent", Item)[0].code == "missing_file"


@pytest.mark.parametrize("source", ["../items.csv", "{outside}", "link.csv", "nul\0.csv"])
def test_a_source_cannot_leave_the_folder(tmp_path, source):
    outside, folder = tmp_path / "items.csv", tmp_path / "static_data"
    outside.write_text(ITEMS)
    folder.mkdir()
    (folder / "link.csv").symlink_to(outside)

    class Stray(StaticTable, source=source.format(outside=outside)):
        key: str

    assert [problem.code for problem in problems(folder, Stray)] == ["invalid_source"]


def test_a_relative_folder_gives_absolute_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert problems(Path(), Item, item="")[0].file == str(tmp_path / "items.csv")


@pytest.mark.skipif(not SRD.is_dir(), reason="the independent SRD extraction is not beside the repository")
def test_every_cell_of_the_srd_files_reads_as_the_csv_module_reads_it():
    paths = sorted(SRD.glob("*.csv"))
    assert paths
    for path in paths:
        with path.open(encoding="utf-8", newline="") as file:
            header, *rows = csv.reader(file)
        namespace = {"__annotations__": dict.fromkeys(header, str), "__module__": __name__}
        cls = type(StaticTable)("Sheet", (StaticTable,), namespace, source=path.name)
        assert list(map(list, load(SRD, cls).cells["sheet"].values())) == rows


@pytest.mark.skipif(not SRD.is_dir(), reason="the independent SRD extraction is not beside the repository")
def test_a_few_typed_columns_of_the_wide_srd_files():
    class Monster(StaticTable, source="monsters.csv"):
        key: str
        challenge_rating: float
        hover: bool

    class Action(StaticTable, source="monster_actions.csv"):
        key: str
        monster: Ref[Monster]
        attack_bonus: int | None

    data = load(SRD, Monster, Action)
    assert data.table(Monster).get("goblin") == Monster("goblin", 0.25, False)
    assert data.table(Action).get("aboleth-tentacle") == Action("aboleth-tentacle", "aboleth", 9)
