"""The grammar. It stops at the first error."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from worldstore.errors import quote, suggest
from worldstore.ron import literals
from worldstore.ron.nodes import Char, List, Map, Name, Node, Scalar, Struct, Tuple
from worldstore.ron.source import RonError, Source

MAX_DEPTH = 64
EXTENSIONS = ("implicit_some", "unwrap_newtypes", "unwrap_variant_newtypes", "explicit_struct_names")
"""Each changes how a tree maps to types, and none the grammar."""

IDENTIFIER = re.compile(r"r#(?P<raw>[\w.+-]+)|[^\W\d]\w*")
_BLANK = re.compile("(?:[ \t\n\v\f\x85\u200e\u200f\u2028\u2029]++|//[^\n]*+)*+")
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_WORD = re.compile(r"[\w.+-]+")


def read(path: Path) -> Node:
    """The value in a file of UTF-8 or UTF-16. Raises `RonError`."""
    return parse(Source.of_file(path))


def parse(text: str | Source) -> Node:
    """The one value in a document. Raises `RonError`."""
    return _Parser(text if isinstance(text, Source) else Source(text)).document()


def comment_end(source: Source, start: int) -> int:
    """The offset after the block comment that opens at `start`."""
    depth = 0
    for edge in _COMMENT_EDGE.finditer(source.text, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    raise source.error(start, "syntax_error", "This comment is never closed.", "Add */ for each /* in it.")


class _Parser:
    """Between steps, `_at` is past any white space and comments."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._text = source.text
        self._at = self._last_end = 0

    def document(self) -> Node:
        self._advance(0)
        while self._take("#"):
            self._attribute()
        value = self._value(1)
        if self._at < len(self._text):
            raise self._unexpected("the end of the file", "A file holds one value. Is there a bracket too many?")
        return value

    def _advance(self, end: int) -> None:
        self._last_end, text = end, self._text
        while blank := _BLANK.match(text, end):
            end = blank.end()
            if not text.startswith("/*", end):
                break
            end = comment_end(self._source, end)
        self._at = end

    def _take(self, mark: str) -> bool:
        found = self._text.startswith(mark, self._at)
        if found:
            self._advance(self._at + 1)
        return found

    def _expect(self, mark: str) -> None:
        if not self._take(mark):
            raise self._unexpected(repr(mark), f"Add {mark!r} here.")

    def _unexpected(self, wanted: str, repair: str) -> RonError:
        word = _WORD.match(self._text, self._at)
        found = word[0] if word else self._text[self._at : self._at + 1]
        shown = quote(found) if found else "the end of the file"
        if len(found) == 1 and not found.isascii():
            shown, repair = f"a {unicodedata.name(found, ascii(found)).lower()}", "Type the plain ASCII character."
        return self._source.error(self._at, "syntax_error", f"Expected {wanted}, and found {shown}.", repair)

    def _attribute(self) -> None:
        self._expect("!")
        self._expect("[")
        kind = self._name("enable")
        if kind.name in ("type", "schema"):  # for editors
            self._expect("=")
            self._value(1)
        elif kind.name == "enable":
            self._expect("(")
            for _ in self._members(")"):
                if (extension := self._name("an extension")).name not in EXTENSIONS:
                    message, repair = (
                        f"There is no extension {quote(extension.name)}.",
                        suggest(extension.name, EXTENSIONS),
                    )
                    raise self._source.error(extension.start, "unknown_extension", message, repair)
        else:
            raise self._source.error(kind.start, "syntax_error", "This is not an attribute.", "Write #![enable(...)].")
        self._expect("]")

    def _members(self, closing: str) -> Iterator[None]:
        """Stops once before each member of a bracket that has just been opened."""
        opened = self._last_end - 1
        while not self._take(closing):
            if self._at == len(self._text):
                raise self._source.error(opened, "syntax_error", "This bracket is never closed.", f"Add {closing!r}.")
            yield
            if not self._take(",") and self._text[self._at : self._at + 1] not in (closing, ""):
                raise self._unexpected(f"',' or {closing!r}", "Put a comma between values, and text in double quotes.")

    def _name(self, wanted: str) -> Name:
        found = IDENTIFIER.match(self._text, self._at)
        if found is None:
            raise self._unexpected(wanted, "A name starts with a letter, and has no quotes.")
        self._advance(found.end())
        return Name(found["raw"] or found[0], source=self._source, start=found.start(), end=found.end())

    def _value(self, depth: int) -> Node:
        start = self._at
        if depth > MAX_DEPTH:
            raise self._source.error(start, "too_deep", f"Values nest at most {MAX_DEPTH} deep.", "Flatten it.")
        node = self._bare_value(depth)
        node.source, node.start, node.end = self._source, start, self._last_end
        return node

    def _bare_value(self, depth: int) -> Node:
        text, start = self._text, self._at
        if opening := literals.QUOTED_START.match(text, start):
            return self._quoted(opening)
        if self._take("("):
            return self._parenthesised(None, depth)
        if self._take("["):
            return List([self._value(depth + 1) for _ in self._members("]")])
        if self._take("{"):
            return self._map(depth)
        if number := literals.NUMBER.match(text, start):
            value = literals.number(self._source, number)
            self._advance(number.end())
            return Scalar(value)
        if not IDENTIFIER.match(text, start):
            raise self._unexpected("a value", "Write a number, text in double quotes, a name or a bracket.")
        name = self._name("a value")
        if text[start : name.end] in ("true", "false"):
            return Scalar(name.name == "true")
        return self._parenthesised(name.name, depth) if self._take("(") else name

    def _quoted(self, opening: re.Match[str]) -> Node:
        value, end = literals.quoted(self._source, opening)
        self._advance(end)
        if opening["quote"] != "'":
            return Scalar(value)
        if len(value) != 1:
            message, repair = "Single quotes hold one character.", "Put text in double quotes."
            raise self._source.error(opening.start(), "syntax_error", message, repair)
        return Char(value) if isinstance(value, str) else Scalar(value[0])

    def _parenthesised(self, name: str | None, depth: int) -> Node:
        if not self._at_field():
            return Tuple(name, [self._value(depth + 1) for _ in self._members(")")])
        fields: dict[Name, Node] = {}
        for _ in self._members(")"):
            field = self._name("a field's name")
            self._check_new(field, fields, "field")
            self._expect(":")
            fields[field] = self._value(depth + 1)
        return Struct(name, list(fields.items()))

    def _at_field(self) -> bool:
        found = IDENTIFIER.match(self._text, self._at)
        if found is None:
            return False
        position = self._at, self._last_end
        self._advance(found.end())
        is_field = self._text.startswith(":", self._at)
        self._at, self._last_end = position
        return is_field

    def _map(self, depth: int) -> Node:
        entries: dict[Node, Node] = {}
        for _ in self._members("}"):
            key = self._value(depth + 1)
            self._check_new(key, entries, "key")
            self._expect(":")
            entries[key] = self._value(depth + 1)
        return Map(list(entries.items()))

    def _check_new(self, key: Node, earlier: dict[Name, Node] | dict[Node, Node], noun: str) -> None:
        if key in earlier:
            first = next(other for other in earlier if other == key)
            message = f"The {noun} {self._text[key.start : key.end][:80]} is already given, on line {first.line}."
            raise self._source.error(key.start, f"duplicate_{noun}", message, "Remove one of the two.")
