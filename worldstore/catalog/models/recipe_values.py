"""Typed values from a recipe's RON. Each reader raises `Fault`."""

import difflib
from collections.abc import Sequence

from worldstore import ron
from worldstore.catalog.models.findings import Code, Fault, Findings
from worldstore.errors import quote

MAX_MAGNITUDE = 1e30


class Fields:
    """The fields of a struct. Unknown ones are other tools', so only what looks like a slip gets a warning."""

    def __init__(self, node: ron.Node, known: Sequence[str], findings: Findings) -> None:
        if not isinstance(node, ron.Struct) and not (isinstance(node, ron.Tuple) and not node.items):
            raise wrong(node, f"fields in parentheses, such as ({known[0]}: ...)")
        self._node = node
        pairs = node.fields if isinstance(node, ron.Struct) else []
        self._values = {name.name: value for name, value in pairs}
        absent = [name for name in known if name not in self._values]
        for name, _ in pairs:
            if name.name not in known and (near := difflib.get_close_matches(name.name, absent, 1, 0.8)):
                message, repair = f"The field {quote(name.name)} is ignored.", f"Did you mean {near[0]!r}?"
                findings.add(Fault(Code.MISSPELT_FIELD, message, repair, name), severity="warning")

    def get(self, name: str) -> ron.Node | None:
        """Without its `Some(...)`. `None` counts as left out."""
        node = self._values.get(name)
        if isinstance(node, ron.Tuple) and node.name == "Some" and len(node.items) == 1:
            return node.items[0]
        return None if isinstance(node, ron.Name) and node.name == "None" else node

    def __getitem__(self, name: str) -> ron.Node:
        if (node := self.get(name)) is None:
            raise Fault(Code.INVALID_RECIPE, f"The field {name!r} is missing.", "Add it.", self._node)
        return node


def wrong(node: ron.Node, wanted: str) -> Fault:
    found = node.source.text[node.start : node.end].partition("\n")[0][:40]
    return Fault(Code.INVALID_RECIPE, f"{found} cannot stand here.", f"Write {wanted}.", node)


def text(node: ron.Node, *, may_be_empty: bool = False) -> str:
    if isinstance(node, ron.Scalar) and isinstance(node.value, str) and (node.value or may_be_empty):
        return node.value
    raise wrong(node, "text in double quotes" if may_be_empty else "a name in double quotes")


def number(node: ron.Node) -> float:
    value = node.value if isinstance(node, ron.Scalar) else None
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= MAX_MAGNITUDE:
        return float(value)
    raise wrong(node, "a finite number, such as 1.5")


def flag(node: ron.Node) -> bool:
    if isinstance(node, ron.Scalar) and isinstance(node.value, bool):
        return node.value
    raise wrong(node, "true or false")


def numbers(node: ron.Node, names: str) -> list[float]:
    if not isinstance(node, ron.Tuple) or len(node.items) != len(names):
        raise wrong(node, f"{len(names)} numbers in parentheses: ({', '.join(names)})")
    return [number(item) for item in node.items]


def items(node: ron.Node | None) -> list[ron.Node]:
    if node is not None and not isinstance(node, ron.List):
        raise wrong(node, "a list: [a, b]")
    return [] if node is None else node.items


def entries(node: ron.Node | None) -> dict[str, ron.Node]:
    if node is not None and not isinstance(node, ron.Map):
        raise wrong(node, 'a map: {"name": value}')
    return {} if node is None else {text(key): value for key, value in node.entries}
