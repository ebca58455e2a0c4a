"""What a type checker makes of a world's code."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

SNIPPET = """
from typing import Annotated, assert_type

import worldstore as ws

class Monster(ws.StaticTable, source="monsters.csv"):
    key: str

class Position(ws.Component, public=True, spatial=("x", "z")):
    x: float = 0.0
    z: ws.f32 = 0.0

class Health(ws.Component, requires=(Position,), key="test:health"):
    kind: ws.Ref[Monster]
    current: ws.i32 = 1
    healer: Annotated[ws.Entity | None, ws.OnDelete.CLEAR] = None

class Grudge(ws.Table, primary_key=("holder", "target")):
    holder: ws.Entity
    target: ws.Entity

@ws.reducer(public=True)
def heal(tx: ws.Transaction, target: ws.Entity) -> int:
    health = assert_type(tx.get(target, Health), Health)
    assert_type(health.kind, str)
    assert_type(health.healer, ws.Entity | None)
    assert_type(tx.find(target, Health), Health | None)
    assert_type(tx.query(Health), list[tuple[ws.Entity, Health]])
    assert_type(tx.query(Health, Position, without="ghost"), list[tuple[ws.Entity, Health, Position]])
    assert_type(tx.table(Grudge).where(holder=target), list[Grudge])
    assert_type(tx.table(Grudge).insert(Grudge(target, target)), Grudge)
    assert_type(tx.table(Monster).get("orc"), Monster)
    assert_type(tx.table(Health).range("healer"), list[tuple[ws.Entity, Health]])
    assert_type(tx.spawn("test:orc", Health("orc", current=2), ws.patch(Position, x=1), at=(1, 2)), ws.Entity)
    _, position = tx.columns(Position)
    assert_type(position, ws.Columns)
    position.x += 1
    return assert_type(health.current, int)

def wrong(tx: ws.Transaction, target: ws.Entity) -> None:
    tx.get(target, Health).curent  # attr-defined
    tx.find(target, Health).current  # union-attr
    tx.get(target, Health).current = 2  # misc
    tx.get(target, Grudge)  # type-var
    tx.table(Grudge).insert(Position())  # arg-type
    tx.table(Monster).insert(Monster("orc"))  # attr-defined
    Health("orc", current="2")  # arg-type
    Health()  # call-arg
    heal(tx, "target")  # arg-type
"""


@pytest.mark.slow
def test_mypy_keeps_the_types_and_flags_each_wrong_line(tmp_path, pytestconfig):
    pytest.importorskip("mypy", reason="mypy is in the dev extra")
    (tmp_path / "snippet.py").write_text(SNIPPET)
    cache = pytestconfig.cache.mkdir("mypy") if hasattr(pytestconfig, "cache") else tmp_path
    options = ["--strict", "--follow-imports=silent", f"--cache-dir={cache}"]
    command = [sys.executable, "-m", "mypy", *options, str(tmp_path / "snippet.py")]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    found = re.findall(r":(\d+): error: .*\[([a-z-]+)\]$", done.stdout, re.MULTILINE)
    marked = [(str(at), line.split("  # ")[1]) for at, line in enumerate(SNIPPET.split("\n"), 1) if "  # " in line]
    assert found == marked, done.stdout + done.stderr
