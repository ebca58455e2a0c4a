import pytest

import worldstore as ws

HEADER = "from typing import Annotated\nimport worldstore as ws\n"


def problems(tmp_path, source, settings=""):
    for folder in ("schema", "reducers"):
        (tmp_path / folder).mkdir(exist_ok=True)
    (tmp_path / "schema/things.py").write_text(HEADER + source)
    (tmp_path / "world.toml").write_text(settings)
    return ws.validate(tmp_path)


@pytest.mark.parametrize(
    ("bases", "field", "code"),
    [
        ("ws.Component", "a: set[int]", "invalid_type"),
        ("ws.Component", "a: list", "invalid_type"),
        ("ws.Component", "a: dict[int, int]", "invalid_type"),
        ("ws.Component", "a: tuple[int, ...]", "invalid_type"),
        ("ws.Component", "a: int | str", "invalid_type"),
        ("ws.Component", "a: 'Nowhere'", "invalid_type"),
        ("ws.Component", "a: 'list[Thing]'", "invalid_type"),
        ("ws.Component", "a: ws.Ref[int]", "invalid_type"),
        ("ws.Component", "a: list[Annotated[int, ws.Index]]", "invalid_type"),
        ("ws.Component", "a: ws.u8 = 256", "invalid_default"),
        ("ws.Component", "a: int = None", "invalid_default"),
        ("ws.Singleton", "a: int", "invalid_default"),
        ("ws.Component", "entity_id: int", "reserved_name"),
        ("ws.Component", "a: Annotated[list[int], ws.Index]", "invalid_option"),
        ("ws.Component", "a: Annotated[int, ws.OnDelete.CASCADE]", "invalid_mark"),
        ("ws.Component", "a: Annotated[ws.Entity, ws.OnDelete.CLEAR]", "invalid_mark"),
        ("ws.Component", "a: Annotated[int, ws.AutoIncrement]", "invalid_mark"),
        ("ws.Component", "a: Annotated[str, ws.Bind.YAW]", "invalid_mark"),
        ("ws.Component, durability='checkpoint'", "a: Annotated[int, ws.Unique]", "invalid_mark"),
        ("ws.Table, primary_key='a'", "a: int | None", "invalid_key"),
        ("ws.StaticTable, source='a.csv'", "key: int", "invalid_key"),
        ("ws.Event", "a: Annotated[int, ws.Index]", "invalid_mark"),
    ],
)
def test_a_wrong_field_is_named_with_its_class_and_line(tmp_path, bases, field, code):
    (found,) = problems(tmp_path, f"class Thing({bases}):\n    {field}\n")
    name = field.partition(":")[0]
    assert (found.code, found.object, found.file, found.line) == (code, f"Thing.{name}", "schema/things.py", 4)


@pytest.mark.parametrize(
    ("header", "code", "text"),
    [
        ("Thing(ws.Component, pubic=True)", "unknown_option", "'public'"),
        ("Thing(ws.Component, public='yes')", "invalid_option", "public"),
        ("Thing(ws.Component, key='plain')", "invalid_option", "namespace:name"),
        ("Thing(ws.Component, spatial=('x', 'zz'))", "unknown_field", "'z'"),
        ("Thing(ws.Component, spatial=('x',))", "invalid_option", "two axes"),
        ("Thing(ws.Component, spatial=('x', 'z'), space='x')", "invalid_option", "space"),
        ("Thing(ws.Component, indexes='x')", "invalid_option", "list"),
        ("Thing(ws.Component, requires=(int,))", "unknown_component", "int"),
        ("Thing(ws.Component, forbids=('thing',))", "invalid_option", "No entity"),
        ("Thing(ws.Table)", "invalid_key", "primary_key"),
        ("Entities(ws.Component)", "reserved_name", "built in"),
    ],
)
def test_a_wrong_class(tmp_path, header, code, text):
    (found,) = problems(tmp_path, f"class {header}:\n    x: float\n    z: float\n")
    assert (found.code, found.object.partition(".")[0], text in str(found)) == (code, header.partition("(")[0], True)


@pytest.mark.parametrize(
    ("source", "code", "subject"),
    [
        ("@ws.reducer\ndef f(tx, a): ...", "invalid_type", "f.a"),
        ("@ws.reducer\ndef f(tx, a: set[int]): ...", "invalid_type", "f.a"),
        ("@ws.reducer\ndef f(tx, a: int = 'x'): ...", "invalid_default", "f.a"),
        ("@ws.reducer\ndef f(tx, *a: int): ...", "invalid_function", "f.a"),
        ("@ws.reducer\ndef f(a: int): ...", "invalid_function", "f"),
        ("@ws.reducer\nasync def f(tx): ...", "invalid_function", "f"),
        ("@ws.reducer(publik=True)\ndef f(tx): ...", "unknown_option", "f"),
        ("@ws.reducer(name='world.spawn')\ndef f(tx): ...", "reserved_name", "f"),
        ("@ws.on_init\ndef f(): ...", "invalid_function", "f"),
        ("@ws.on_event\ndef f(tx, event): ...", "invalid_function", "ws.on_event"),
        ("@ws.archetypes\ndef f(data): yield 1", "archetypes_failed", None),
        ("def f(:", "syntax_error", None),
        ("import nowhere", "import_failed", None),
    ],
)
def test_a_wrong_function_or_file(tmp_path, source, code, subject):
    (found,) = problems(tmp_path, source)
    assert (found.code, found.object, found.file) == (code, subject, "schema/things.py")


def test_all_problems_come_at_once(tmp_path):
    source = "class A(ws.Component):\n    a: set\n    b: complex\nclass B(ws.Table):\n    c: int\n"
    source += "class C(ws.Component, key='game:d'): ...\nclass D(ws.Component): ...\n"
    found = problems(tmp_path, source, "chunk_sise = 3\n[limits]\nsql_rows = -1\n")
    assert sorted(problem.object for problem in found) == ["A.a", "A.b", "B", "D", "chunk_sise", "limits.sql_rows"]
    assert "'chunk_size'" in next(str(problem) for problem in found if problem.line == 1)


def test_declarations_that_are_unusual_but_right(tmp_path):
    source = """
from typing import ClassVar, Optional
class Early(ws.Component, requires=("late",)):
    LIMIT: ClassVar[int] = 3
    inner: "Inner | None" = None
    names: list[str] = ["a"]
    maybe: Optional[Annotated[ws.Entity, ws.OnDelete.CLEAR]] = None
    required: int
class Inner(ws.Record):
    n: int = 1
class Late(ws.Component): ...
class Later(Early):
    more: bool = True
"""
    assert problems(tmp_path, source) == []
    world = ws.World.memory(tmp_path)
    (entity,) = world.call("world.spawn", patch={"later": {"required": 2, "inner": {}}})
    assert world.entity(entity)["components"] == {
        "later": {"inner": {"n": 1}, "names": ["a"], "maybe": None, "required": 2, "more": True}
    }
