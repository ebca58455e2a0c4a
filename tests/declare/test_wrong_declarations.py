"""A wrong declaration fails at load, with the class and field, the file and the line."""

import sys
from typing import Any

import pytest

import worldstore as ws
from tests.declare.building import declare

FUTURE = "from __future__ import annotations\nimport enum, typing, worldstore as ws; from typing import Annotated\n"
C, T = "class A(ws.Component):\n ", "class A(ws.Table, primary_key='x'):\n "
R = "@ws.reducer\ndef f"

# The source, then the code, the object and some words of its one diagnostic. `#!` marks the line.
CASES = [
    *[
        (f"{C}ok: int\n x: {kind} #!", "invalid_type", "A.x", words)
        for kind, words in [
            ("set[int]", "not a supported type"),
            ("list", "not a supported type"),
            ("typing.Any", "not a supported type"),
            ("dict[int, str]", "not a supported type"),
            ("tuple[int, ...]", "not a supported type"),
            ("int | str", "Only records"),
            ("'Missing'", "Missing"),
            ("enum.Flag('F', 'a b')", "not a supported type"),
            ("ws.Ref[int]", "takes a ws.StaticTable"),
            ("ws.Ref['Nothing']", "takes a ws.StaticTable"),
            ("list[Annotated[int, ws.Index]]", "inside a nested type"),
            ("Annotated[ws.Entity, ws.OnDelete]", "needs a policy"),
            ("list[" * 17 + "int" + "]" * 17, "nested more than 16"),
        ]
    ],
    (f"class N(ws.Record):\n more: 'list[N]'\n{C}x: N #!", "invalid_type", "A.x", "contains itself"),
    (f"class N(ws.Record): pass\n{C}x: N #!", "invalid_type", "A.x", "no fields"),
    (f"class N(ws.Record):\n y: set\n{C}x: N #!", "invalid_type", "A.x", "In N.y"),
    (f"class Tag(ws.Record): pass\nclass N(ws.Record): pass\n{C}x: N | Tag #!", "invalid_type", "A.x", "Tag"),
    (f"{C}x: ws.u8 = 256 #!", "invalid_default", "A.x", "out of range"),
    (f"{C}x: int = None #!", "invalid_default", "A.x", "expected an integer"),
    (f"{C}x: list[int] = ['a'] #!", "invalid_default", "A.x", "x[0]"),
    (f"{C}x: int = ws.field(default_factory=lambda: 1 // 0) #!", "invalid_default", "A.x", "ZeroDivisionError"),
    ("class A(ws.Singleton):\n x: int #!", "invalid_default", "A.x", "starts as its defaults"),
    *[(f"{C}x = {value} #!", "invalid_field", "A.x", "no type") for value in ("1", "[1]", "()", "ws.field(default=1)")],
    (f"{C}x: int = 1\nclass B(A):\n x = 2 #!", "invalid_field", "B.x", "no type"),
    (f"{C}entity_id: int #!", "reserved_name", "A.entity_id", "built-in column"),
    (f"{C}x: Annotated[int, ws.OnDelete.CASCADE] #!", "invalid_mark", "A.x", "needs a ws.Entity"),
    (f"{C}x: Annotated[ws.Entity, ws.OnDelete.CLEAR] #!", "invalid_mark", "A.x", "| None"),
    (f"{C}x: Annotated[int, ws.AutoIncrement] #!", "invalid_mark", "A.x", "of a ws.Table"),
    (f"{C}x: Annotated[list[int], ws.Index] #!", "invalid_option", "A.x", "nested type"),
    ("class A(ws.Event):\n x: Annotated[int, ws.Index] #!", "invalid_mark", "A.x", "no marks"),
    (
        "class A(ws.Component, durability='checkpoint'):\n x: Annotated[int, ws.Unique] #!",
        "invalid_mark",
        "A.x",
        "unique",
    ),
    (f"{T}x: int | None #!", "invalid_key", "A.x", "cannot be None"),
    ("class A(ws.Table): #!\n x: int", "invalid_key", "A", "needs a primary key"),
    ("class A(ws.Table, primary_key='idd'): #!\n id: int", "unknown_field", "A.idd", "Did you mean 'id'"),
    ("class A(ws.StaticTable): #!\n key: str", "invalid_option", "A", "needs its file"),
    ("class A(ws.StaticTable, source='a.csv'):\n key: int #!", "invalid_key", "A.key", "key: str"),
    ("class A(ws.Component, spatial=('x', 'z')):\n x: float\n z: str #!", "invalid_option", "A.z", "a number"),
    *[
        (f"class A(ws.Component, {option}): #!\n x: int", code, "A", words)
        for option, code, words in [
            ("pubic=True", "unknown_option", "Did you mean 'public'"),
            ("public=1", "invalid_option", "False or True"),
            ("durability='never'", "invalid_option", "'checkpoint'"),
            ("key='plain'", "invalid_option", "namespace:name"),
            ("indexes='x'", "invalid_option", "takes a list"),
            ("spatial=('x',)", "invalid_option", "two axes"),
            ("space='x'", "invalid_option", "needs spatial"),
            ("requires='Nothing'", "unknown_component", "Nothing"),
            ("forbids='A'", "invalid_option", "No entity can have it"),
        ]
    ],
    ("class A(ws.Component, ws.Event): pass #!", "invalid_declaration", "A", "both a ws.Component and a ws.Event"),
    ("class Events(ws.Component): pass #!", "reserved_name", "Events", "built in"),
    ("class AB(ws.Component): pass\nclass Ab(ws.Component): pass #!", "duplicate_name", "Ab", "'ab' is taken"),
    (f"{R}(tx, x): pass", "invalid_type", "f.x", "no type"),
    (f"{R}(tx, x: set): pass", "invalid_type", "f.x", "not a supported type"),
    (f"{R}(tx, x: int = 'a'): pass", "invalid_default", "f.x", "expected an integer"),
    (f"{R}(tx, x: typing.Any = print): pass", "invalid_default", "f.x", "no JSON form"),
    (f"{R}(tx, *x: int): pass", "invalid_function", "f.x", "by name"),
    (f"{R}(x: int): pass", "invalid_function", "f", "Add `tx` first"),
    (f"{R}(tx): yield", "invalid_function", "f", "async or yield"),
    ("@ws.reducer #!\nasync def f(tx): pass", "invalid_function", "f", "async or yield"),
    ("@ws.reducer(pubic=True) #!\ndef f(tx): pass", "unknown_option", "f", "Did you mean 'public'"),
    ("@ws.reducer(name='world.f') #!\ndef f(tx): pass", "reserved_name", "f", "built in"),
    (f"{R}(tx): pass\n@ws.reducer(name='f') #!\ndef g(tx): pass", "duplicate_name", "g", "is taken"),
    ("@ws.on_init #!\ndef f(): pass", "invalid_function", "f", "must take (tx)"),
    ("@ws.on_event #!\ndef f(tx, event): pass", "invalid_function", "ws.on_event", "takes a ws.Event class"),
    ("@ws.reducer #!\nclass F: pass", "invalid_function", "ws.reducer", "decorates a function"),
]


@pytest.mark.parametrize("postponed", [False, True], ids=["evaluated", "postponed"])
@pytest.mark.parametrize(("source", "code", "subject", "words"), CASES, ids=[f"{case[1]} {case[3]}" for case in CASES])
def test_one_fault_gives_one_diagnostic(write_world, postponed, source, code, subject, words):
    source = source if "#!" in source else source.replace("@ws.reducer", "@ws.reducer #!")
    folder = write_world({"schema/a.py": FUTURE + source if postponed else source})
    lines = (folder / "schema/a.py").read_text().splitlines()
    (found,) = ws.validate(folder)
    assert (found.code, found.object, found.file) == (code, subject, "schema/a.py")
    assert lines[found.line - 1].endswith("#!") and words in str(found)


def test_all_problems_come_at_once(write_world):
    files = {
        "world.toml": "regin = 3",
        "schema/a.py": """
            class A(ws.Component, public="yes", indexes=[("x", "nothing")]):
                x: set
                y: ws.u8 = -1
                Entity_ID: int = 0
        """,
        "schema/b.py": "class B(:",
        "reducers/c.py": "@ws.reducer\ndef f(tx, a, b: set): pass",
        "reducers/d.py": "1 / 0",
    }
    with pytest.raises(ws.InvalidWorld) as raised:
        ws.World.open(folder := write_world(files))
    assert {(found.file, found.line, found.object) for found in raised.value.diagnostics} == {
        ("world.toml", 1, "regin"),
        ("schema/a.py", 2, "A"),
        ("schema/a.py", 2, "A.nothing"),
        ("schema/a.py", 3, "A.x"),
        ("schema/a.py", 4, "A.y"),
        ("schema/a.py", 5, "A.Entity_ID"),
        ("schema/b.py", 2, None),
        ("reducers/c.py", 2, "f.a"),
        ("reducers/c.py", 2, "f.b"),
        ("reducers/d.py", 2, None),
    }
    assert not (folder / "data").exists()


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_an_unknown_name_in_a_lazy_annotation_spoils_only_its_own_field(write_world):
    source = (
        f"{C}x: list[Missing]\n y: Later | None\nclass Later(ws.Record):\n z: int\n{R}(tx: Unimported, a: Lost): pass"
    )
    assert [found.object for found in ws.validate(write_world({"schema/a.py": source}))] == ["A.x", "f.a"]


def test_a_generated_field_may_be_a_keyword():
    made = declare("Made", ws.Component, {"from": int})
    with ws.World.memory(ws.Module(made)).transaction() as tx:
        entity = tx.spawn(made(1))
        tx.patch(entity, made, **{"from": 2})
        assert tx.get(entity, made) == made(2)


def test_a_module_takes_only_declarations():
    def plain(tx: Any) -> None:
        pass

    with pytest.raises(ws.InvalidWorld) as raised:
        ws.Module(plain, 5)
    assert [found.repair for found in raised.value.diagnostics] == ["Decorate it with @ws.reducer.", None]
