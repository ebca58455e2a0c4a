"""Changing values in a document, and no other byte of it. No edit loses a comment."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from worldstore.ron.nodes import List, Map, Node, Struct, Tuple
from worldstore.ron.parser import comment_end, parse
from worldstore.ron.source import Source, encoding_of
from worldstore.ron.writer import INDENT, write

Bracket: TypeAlias = Struct | Map | List | Tuple
Member: TypeAlias = tuple[Node | None, Node]
"""A value, after its field's name or its key if it has one."""

_SPACES = re.compile(r"[ \t]*")
_MARK = re.compile(r"//[^\n]*|/\*|,")


def members(node: Node) -> list[Member]:
    match node:
        case Struct(_, pairs):
            return [*pairs]
        case Map(entries):
            return [*entries]
        case List(items) | Tuple(_, items):
            return [(None, item) for item in items]
    return []


@dataclass
class _Changes:
    bracket: Bracket
    removed: set[int] = field(default_factory=set)
    """The values' offsets."""
    added: list[Member] = field(default_factory=list)


class Editor:
    """Collects edits to the nodes under `root`, which itself stays as it was read. Raises `RonError`.

    Nothing inside a value that is replaced or removed may be edited too. New text takes the file's encoding, and the
    indentation and line ends around it.
    """

    def __init__(self, data: bytes, file: str | None = None) -> None:
        self._data = data
        self.source = Source.of_bytes(data, file)
        self.root = parse(self.source)
        self._text = self.source.text
        self._replaced: list[tuple[Node, Node]] = []
        self._brackets: dict[int, _Changes] = {}
        self._step = (self._members_indent(self.root) or "").removeprefix(self._indent(self.root.start)) or INDENT

    def replace(self, old: Node, new: Node) -> None:
        self._replaced.append((old, new))

    def remove(self, bracket: Bracket, value: Node) -> None:
        """The member of `bracket` that has this very node as its value."""
        self._changes(bracket).removed.add(value.start)

    def append(self, bracket: Bracket, key: Node | None, value: Node) -> None:
        self._changes(bracket).added.append((key, value))

    def result(self) -> bytes:
        splices = [self._replacement(old, new) for old, new in self._replaced]
        for changes in self._brackets.values():
            splices += self._splices(changes)
        return _apply(self._data, splices) if splices else self._data

    def _changes(self, bracket: Bracket) -> _Changes:
        return self._brackets.setdefault(bracket.start, _Changes(bracket))

    def _splices(self, changes: _Changes) -> Iterator[tuple[int, int, str]]:
        old, closing = members(changes.bracket), changes.bracket.end - 1
        limits = [*(_start(member) for member in old[1:]), closing]
        commas = [self._comma(value.end, limit) for (_, value), limit in zip(old, limits, strict=False)]
        last = -1
        for index, member in enumerate(old):
            if member[1].start in changes.removed:
                yield from self._removal(member, commas[index])
            else:
                last = index
        comma = commas[last] if last >= 0 else None
        if changes.added:
            if last >= 0 and comma is None:
                yield old[last][1].end, old[last][1].end, ","
            yield self._addition(changes, alone=last < 0, trailing_comma=not old or commas[-1] is not None)
        elif comma is not None and commas[-1] is None:  # The bracket had no trailing comma, and gets none.
            blank = not self._text[comma + 1 : limits[last]].strip(" \t")
            yield comma, limits[last] if blank else comma + 1, ""

    def _removal(self, member: Member, comma: int | None) -> Iterator[tuple[int, int, str]]:
        start, end = _start(member), member[1].end if comma is None else comma + 1
        comments = self._comments(start, end, [node for node in member if node is not None])
        after = self._past_spaces(end)
        if self._text[after] != "\n":
            yield start, end if comma is None and self._text[after] != "/" else after, comments
        elif comments:
            yield start, after, comments.rstrip(" \t").removesuffix("\n")
        elif self._starts_line(start):
            yield self._line_start(start), after + 1, ""
        else:
            yield self._before_spaces(start), after, ""

    def _addition(self, changes: _Changes, *, alone: bool, trailing_comma: bool) -> tuple[int, int, str]:
        bracket, closing = changes.bracket, changes.bracket.end - 1
        outer, indent = self._indent(bracket.start), self._members_indent(bracket)
        on_one_line = indent is None and not alone and not self._starts_line(closing)
        if indent is None:
            indent = outer if on_one_line else outer + self._step
        written = [self._indented(_member_text(*member), indent) for member in changes.added]
        lines = ",\n".join(indent + each for each in written) + ("," if trailing_comma or alone else "")
        if self._starts_line(closing):
            return self._line_start(closing), self._line_start(closing), f"{lines}\n"
        at = self._before_spaces(closing)
        if on_one_line:
            # A last member that is removed leaves the space before it.
            space = "" if members(bracket)[-1][1].start in changes.removed else " "
            return at, at, space + ", ".join(written) + ("," if trailing_comma else "")
        return (at, closing, f"\n{lines}\n{outer}") if alone else (at, at, f"\n{lines}")

    def _replacement(self, old: Node, new: Node) -> tuple[int, int, str]:
        written = self._indented(write(new), self._indent(old.start))
        return old.start, old.end, self._comments(old.start, old.end, [old]) + written

    def _indented(self, text: str, indent: str) -> str:
        return re.sub(r"\n( *)", lambda found: "\n" + indent + self._step * (len(found[1]) // len(INDENT)), text)

    def _comments(self, start: int, end: int, nodes: list[Node]) -> str:
        """Those in a span that holds `nodes`, as text that can stand before any value."""
        edges = [start, *(edge for node in nodes for leaf in _leaves(node) for edge in (leaf.start, leaf.end)), end]
        marks = (mark for gap in zip(edges[::2], edges[1::2], strict=True) for _, mark in self._marks(*gap))
        new_line = "\n" + self._indent(start)
        return "".join(mark + (new_line if mark.startswith("//") else " ") for mark in marks if mark != ",")

    def _comma(self, start: int, end: int) -> int | None:
        return next((at for at, mark in self._marks(start, end) if mark == ","), None)

    def _marks(self, start: int, end: int) -> Iterator[tuple[int, str]]:
        """The comments and commas of a span with no literal in it."""
        while found := _MARK.search(self._text, start, end):
            start = comment_end(self.source, found.start()) if found[0] == "/*" else found.end()
            yield found.start(), self._text[found.start() : start]

    def _members_indent(self, node: Node) -> str | None:
        starts = map(_start, reversed(members(node)))
        return next((self._indent(start) for start in starts if self._starts_line(start)), None)

    def _line_start(self, at: int) -> int:
        return at - self.source.place(at)[1] + 1

    def _indent(self, at: int) -> str:
        start = self._line_start(at)
        return self._text[start : self._past_spaces(start)]

    def _starts_line(self, at: int) -> bool:
        return self._before_spaces(at) == self._line_start(at)

    def _past_spaces(self, at: int) -> int:
        found = _SPACES.match(self._text, at)
        return found.end() if found else at

    def _before_spaces(self, at: int) -> int:
        while at and self._text[at - 1] in " \t":
            at -= 1
        return at


def _start(member: Member) -> int:
    return (member[0] or member[1]).start


def _member_text(key: Node | None, value: Node) -> str:
    return write(value) if key is None else f"{write(key)}: {write(value)}"


def _leaves(node: Node) -> Iterator[Node]:
    if not isinstance(node, Bracket):
        yield node
    for key, value in members(node):
        if key is not None:
            yield from _leaves(key)
        yield from _leaves(value)


def _apply(data: bytes, splices: list[tuple[int, int, str]]) -> bytes:
    """The splices' offsets are the parser's, whose text has no byte-order mark and one character for a line end."""
    encoding = encoding_of(data)
    text = data.decode(encoding)
    mark = int(text.startswith("\ufeff"))
    line_ends = [(found.start(), found[0]) for found in re.finditer(r"\r\n?|\n", text)]
    pairs = [at - mark - count for count, at in enumerate(at for at, end in line_ends if end == "\r\n")]
    parts, done = [], 0
    for start, end, new in sorted(splices, key=lambda splice: splice[0]):
        start, end = (offset + mark + bisect_left(pairs, offset) for offset in (start, end))
        whole_lines = text.endswith(("\r", "\n"), 0, start)  # They end like the line above them.
        nearest = min(bisect_left(line_ends, (start, "")) - whole_lines, len(line_ends) - 1)
        parts += [text[done:start], new.replace("\n", line_ends[nearest][1]) if line_ends else new]
        done = max(done, end)  # Two removals may both take the spaces between them.
    return "".join([*parts, text[done:]]).encode(encoding)
