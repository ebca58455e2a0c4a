"""Ways to write a declaration that must work. Annotations are postponed in this file."""

from __future__ import annotations

import enum
import functools
import sys
from typing import TYPE_CHECKING, Annotated, ClassVar

import pytest

import worldstore as ws
from worldstore.declare.loader import load_folder
from worldstore.declare.types import describe

if TYPE_CHECKING:
    from worldstore import Transaction


def columns(module):
    return {table.name: {field.name: describe(field.type) for field in table.fields} for table in module.tables}


def test_postponed_annotations_see_later_local_and_nested_types():
    Colour = enum.Enum("Colour", "RED")
    Level = ws.u8

    class Door(ws.Component):
        class State(enum.Enum):
            OPEN = 1

        state: State
        colour: Colour | None
        level: Annotated[Level, ws.Index]
        hinges: list[Hinge]

    class Hinge(ws.Record):
        rust: ws.f32

    @ws.reducer
    def oil(tx: Transaction, hinge: Hinge) -> Hinge:
        return ws.replace(hinge, rust=0)

    module = ws.Module(Door, Hinge, oil)
    assert columns(module) == {
        "door": {"state": "State", "colour": "Colour | None", "level": "u8", "hinges": "list[Hinge]"}
    }
    with ws.World.memory(module) as world:
        assert world.call(oil, hinge=Hinge(1.0)) == Hinge(0.0)


def test_a_subclass_is_a_component_of_its_own_with_the_fields_and_not_the_options():
    class Health(ws.Component, public=True):
        current: Annotated[ws.i32, ws.Index] = 1
        maximum: ws.i32 = 1

    class Shield(Health):
        maximum: ws.i32 = 5
        school: str

    module = ws.Module(Health, Shield)
    assert [(table.public, len(table.indexes)) for table in module.tables] == [(True, 1), (False, 1)]
    with ws.World.memory(module) as world, world.transaction() as tx:
        entity = tx.spawn(Shield(school="fire"))
        assert (tx.get(entity, Shield), tx.has(entity, Health)) == (Shield(current=1, maximum=5, school="fire"), False)


def test_a_record_lends_its_fields_without_being_a_table():
    class Vector(ws.Record):
        x: float = 0.0
        z: float = 0.0

    class Position(Vector, ws.Component, spatial=("x", "z")):
        pass

    assert columns(ws.Module(Vector, Position)) == {"position": {"x": "f64", "z": "f64"}}


def test_rows_do_not_share_a_default_and_class_variables_keep_their_values():
    class Bag(ws.Component):
        SIZES: ClassVar[list[int]] = [1, 2]
        items: dict[str, list[int]] = {"gold": [1]}  # noqa: RUF012

    class Sack(Bag):
        SIZES = [3]  # noqa: RUF012

    Bag().items["gold"].append(2)
    assert (Bag().items, Bag.SIZES, Sack.SIZES) == ({"gold": [1]}, [1, 2], [3])
    assert [list(fields) for fields in columns(ws.Module(Bag, Sack)).values()] == [["items"], ["items"]]


def test_a_wrapped_reducer_is_found_and_its_wrapper_runs():
    class Doubled:
        def __init__(self, function):
            functools.update_wrapper(self, function)

        def __call__(self, tx, **arguments):
            return 2 * self.__wrapped__(tx, **arguments)

    @Doubled
    @ws.reducer
    def echo(tx, value: int) -> int:
        return value

    holder = type(sys)("holder")
    holder.echo = echo
    with ws.World.memory(ws.Module(holder)) as world:
        assert world.call("echo", value=4) == 8


def test_a_field_may_have_the_name_of_its_type(write_world):
    source = """
        from datetime import datetime
        class Stamp(ws.Component):
            datetime: datetime
            bytes: bytes
            size: list[bytes]
    """
    assert columns(load_folder(write_world({"schema/a.py": source}))) == {
        "stamp": {"datetime": "datetime", "bytes": "bytes", "size": "list[bytes]"}
    }


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs the type statement")
def test_type_aliases(write_world):
    source = """
        type Path = list[Step]
        type Step = tuple[ws.i8, ws.i8]
        class Walker(ws.Component):
            path: Path | None = None
    """
    module = load_folder(write_world({"schema/a.py": source}))
    assert columns(module) == {"walker": {"path": "list[tuple[i8, i8]] | None"}}


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_lazy_annotations_may_name_what_comes_later(write_world):
    source = """
        class Lair(ws.Component):
            owner: Annotated[ws.Ref[Monster] | None, ws.Index]
            state: Full | Empty | None
            history: dict[str, list[Full]]
        class Monster(ws.StaticTable, source="monsters.csv"):
            key: str
        class Full(ws.Record):
            count: ws.u8
        class Empty(ws.Record):
            pass
    """
    module = load_folder(write_world({"schema/a.py": source}))
    assert list(columns(module)["lair"].values()) == [
        "ref[monster] | None",
        "Empty | Full | None",
        "dict[str, list[Full]]",
    ]
    assert len(module.tables[0].indexes) == 1
