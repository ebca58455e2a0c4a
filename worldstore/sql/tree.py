"""Walking the syntax tree that DuckDB's parser gives as JSON."""

import string
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

Node: TypeAlias = dict[str, Any]

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def fold(name: str) -> str:
    """A name as DuckDB compares it: only ASCII letters have no case."""
    return name.translate(_ASCII_LOWER)


class Place(NamedTuple):
    """A node, the nearest SELECT around it, and the folded names of the CTEs in scope there."""

    node: Node
    select: Node | None
    ctes: frozenset[str]


def walk(root: Node) -> Iterator[Place]:
    """Every object in the tree, of a known kind or not, so that no new syntax can hide a table or a function."""
    stack: list[tuple[Any, Node | None, frozenset[str]]] = [(root, None, frozenset())]
    while stack:
        node, select, ctes = stack.pop()
        if isinstance(node, list):
            stack += [(item, select, ctes) for item in reversed(node) if isinstance(item, dict | list)]
            continue
        yield Place(node, select, ctes)
        kind = node.get("type")
        select = node if kind == "SELECT_NODE" else select
        children = []
        for entry in node.get("cte_map", {}).get("map", ()):
            children.append((entry["value"], select, ctes))
            ctes |= {fold(entry["key"])}
        for key, child in node.items():
            if key != "cte_map" and isinstance(child, dict | list):
                recurs = kind == "RECURSIVE_CTE_NODE" and key == "right"
                children.append((child, select, ctes | {fold(node["cte_name"])} if recurs else ctes))
        stack += reversed(children)


def depth(root: Node) -> int:
    """How many objects and lists lie on the longest path from the root."""
    levels = 0
    level: list[Any] = [root]
    while level:
        levels += 1
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        level = [child for child in children if isinstance(child, dict | list)]
    return levels


def arguments(call: Node) -> list[Node]:
    return [argument["expression"] for argument in call.get("arguments", ())]


def literal(node: Node) -> bool | int | float | str | None:
    """The value of a boolean, number or string literal, and `None` for anything else."""
    found = node.get("literal", {})
    text: str = found.get("text", "")
    try:
        match found.get("kind"):
            case "STRING":
                return text
            case "BOOLEAN":
                return text.lower() == "true"
            case "INTEGER":
                return int(text)
            case "NUMERIC":
                return float(text)
    except ValueError:
        pass
    return None


def alias_of(table: Node) -> str:
    """The folded name by which the query refers to an item of FROM."""
    return fold(table.get("alias") or table.get("table_name", ""))
