"""The few literals that the SDK writes and DuckDB reads otherwise."""

import re
from collections.abc import Iterable

from worldstore.declare import types as t
from worldstore.declare.schema import TableSchema
from worldstore.errors import QueryError, quote
from worldstore.spacetime.names import variant_name

_ALL_OF_A_TABLE = re.compile(r"SELECT \* FROM (\w+)")
# Text, quoted names and comments are matched too, to the end if they are not closed, so that nothing in them changes.
_TOKENS = re.compile(
    r"""
    "(?P<table>\w++)"\."(?P<column>\w++)"\ (?P<operator>[=<>]++)
        \ '\{"tag":"(?P<variant>\w++)"(?:,"value":\{\})?\}'(?!')
    | \b0x(?P<identity>[0-9a-fA-F]{64})\b
    | (?<=[=<>]\ )(?P<number>NaN|-?Infinity)\b
    | \b[eE]'(?:[^'\\]|\\.|'')*+'?
    | '[^']*+'?
    | "[^"]*+"?
    | (?P<dollars>\$\w*+\$).*?(?:(?P=dollars)|\Z)
    | --[^\n]*+
    | /\*.*?(?:\*/|\Z)
    """,
    re.VERBOSE | re.DOTALL,
)


def translate(sql: str, tables: Iterable[TableSchema]) -> str:
    """`tables` are those that the caller may know of."""
    if found := _ALL_OF_A_TABLE.fullmatch(sql):
        return f'SELECT * FROM "{found[1]}"'  # `subscribeToAllTables` does not quote a name such as `order`.

    def replacement(token: re.Match[str]) -> str:
        if token["identity"]:
            return f"'{token['identity'].lower()}'"
        if token["number"]:
            return f"'{token['number']}'::DOUBLE"
        return _enum_comparison(token, tables) if token["variant"] else token[0]

    return _TOKENS.sub(replacement, sql)


def _enum_comparison(token: re.Match[str], tables: Iterable[TableSchema]) -> str:
    """The builder writes an enum's value as JSON, which no row would equal."""
    columns = (column for table in tables if table.name == token["table"] for column in table.columns)
    kind = next((t.required(column.type) for column in columns if column.name == token["column"]), None)
    if not isinstance(kind, t.EnumType):
        return token[0]
    if token["operator"] not in ("=", "<>"):
        raise QueryError("invalid_query", f"The members of {kind.cls.__name__} have no order.", "Use eq or ne.")
    for member in kind.cls:
        if variant_name(member.name) == token["variant"]:
            text = member.name.replace("'", "''")
            return f"""\"{token["table"]}"."{token["column"]}" {token["operator"]} '{text}'"""
    raise QueryError("invalid_query", f"{kind.cls.__name__} has no member {quote(token['variant'])}.")
