"""Turns the two reads that DuckDB cannot give as a tree, EXPLAIN and a PIVOT without IN, into ones that it can.

The results are only inspected, never run. They keep every table, function and parameter of the original, and a
wrong guess here can only fail to parse, which refuses the query.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise, takewhile

_QUERY_STARTS = (b"select", b"from", b"with", b"values", b"table", b"pivot", b"unpivot", b"describe", b"summarize")
_SET_OPERATORS = (b"union", b"except", b"intersect", b";")
_AFTER_ON = (b"using", b"group", b"order", b"limit", b"offset")


@dataclass
class _Token:
    """A bracket and all inside it are one token. `start` and `end` count bytes."""

    word: bytes
    start: int
    end: int
    inside: list["_Token"]


def _tokens(sql: str) -> list[_Token]:
    import duckdb

    data = sql.encode()
    levels: list[list[_Token]] = [[]]
    for (start, kind), (end, _) in pairwise([*duckdb.tokenize(sql), (len(data), None)]):
        word = data[start:end].strip().lower()
        if kind == duckdb.token_type.comment:
            continue
        if word in (b")", b"]", b"}") and len(levels) > 1:
            levels.pop()
            levels[-1][-1].end = end
            continue
        levels[-1].append(token := _Token(word, start, end, []))
        if word in (b"(", b"[", b"{"):
            levels.append(token.inside)
    return levels[0]


def without_explain(sql: str) -> str:
    tokens = _tokens(sql)
    if not tokens or tokens[0].word != b"explain":
        return sql
    for token in tokens[1:]:
        is_options = token.word == b"(" and not _holds_query(token)
        if not is_options and token.word not in (b"analyze", b"analyse"):
            return sql.encode()[token.start :].decode()
    return sql


def with_fixed_pivots(sql: str) -> str:
    """`PIVOT t ON x` becomes `PIVOT t ON (x) IN (NULL)`."""
    insertions: list[tuple[int, bytes]] = []
    levels = [_tokens(sql)]
    for tokens in levels:
        levels += [token.inside for token in tokens if token.inside]
        for at, token in enumerate(tokens):
            if token.word in (b"pivot", b"pivot_wider"):
                insertions += chain.from_iterable(map(_fix_values, _pivot_columns(tokens[at + 1 :])))
    data = bytearray(sql.encode())
    for position, text in sorted(set(insertions), reverse=True):
        data[position:position] = text
    return data.decode()


def _pivot_columns(tokens: list[_Token]) -> Iterator[list[_Token]]:
    """The items of the ON clause among the tokens after PIVOT. An earlier ON belongs to a join."""
    if not tokens or any(token.word == b"for" for token in tokens[0].inside):
        return
    tokens = list(takewhile(lambda token: token.word not in _SET_OPERATORS, tokens))
    on = max((at for at, token in enumerate(tokens) if token.word == b"on"), default=len(tokens))
    clause = list(takewhile(lambda token: token.word not in _AFTER_ON, tokens[on + 1 :]))
    commas = [at for at, token in enumerate(clause) if token.word == b","]
    yield from filter(None, (clause[start + 1 : end] for start, end in pairwise([-1, *commas, len(clause)])))


def _fix_values(column: list[_Token]) -> list[tuple[int, bytes]]:
    """What to insert, and where, so that an item of ON lists its values."""
    words, last = [token.word for token in column[-3:-1]], column[-1]
    if words[-1:] != [b"in"] or words[0] == b"not":
        return [(column[0].start, b" ("), (last.end, b") IN (NULL) ")]
    return [(last.start, b"(NULL, "), (last.end, b") ")] if _holds_query(last) else []


def _holds_query(token: _Token) -> bool:
    while token.word == b"(" and token.inside:
        token = token.inside[0]
    return token.word in _QUERY_STARTS
