"""What a file's own SQL statement is about to do, as far as its text says. Names are given in lower case."""

import re
from collections.abc import Callable

_NAME = r'("(?:[^"]|"")+"|\w+)'
_TABLE = rf'(?:"?(?:memory|main)"?\s*\.\s*)*{_NAME}'
_ALTER = rf"^\s*alter\s+table\s+(?:if\s+exists\s+)?{_TABLE}\s+"
_IF_NOT_EXISTS = r"(?:if\s+not\s+exists\s+)?"
_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"[^"]*")|--[^\n]*|/\*.*?\*/""", re.DOTALL)


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


UPDATE = _pattern(rf"\b(?:update|merge\s+into)\s+{_TABLE}")
INSERT = _pattern(rf"\binsert\s+(?:or\s+\w+\s+)?into\s+{_TABLE}")
CREATE_TABLE = _pattern(rf"^\s*create\s+table\s+{_IF_NOT_EXISTS}{_TABLE}")
ADD_COLUMN = _pattern(rf"{_ALTER}add\s+(?:column\s+)?{_IF_NOT_EXISTS}{_NAME}")
RENAME_COLUMN = _pattern(rf"{_ALTER}rename\s+(?:column\s+)?{_NAME}\s+to\s+{_NAME}")
RENAME_TABLE = _pattern(rf"{_ALTER}rename\s+to\s+{_NAME}")
_ASSIGNED = _pattern(r'(\bset\b\s*|,\s*)("(?:[^"]|"")+"|\w+|\((?:"[^"]*"|[\w\s,])+\))(?=\s*=)')


def without_comments(statement: str) -> str:
    """The other functions need this form."""
    return _QUOTED_OR_COMMENT.sub(lambda found: found[1] or " ", statement)


def names(pattern: re.Pattern[str], statement: str) -> list[str]:
    """The table and any further names, or none if the statement is of another kind."""
    found = pattern.search(statement)
    return list(map(_unquoted, found.groups())) if found else []


def target(pattern: re.Pattern[str], statement: str, tables: list[str]) -> str | None:
    """Which of `tables` an `UPDATE` or an `INSERT` writes, wherever in the statement it is."""
    return next((name for found in pattern.finditer(statement) if (name := _unquoted(found[1])) in tables), None)


def assigned_columns(statement: str) -> list[str]:
    return [_unquoted(name) for found in _ASSIGNED.finditer(statement) for name in re.findall(_NAME, found[2])]


def reassigned(statement: str, instead: Callable[[str], str | None]) -> str:
    """The update, assigning to another column wherever `instead` gives one."""

    def column(found: re.Match[str]) -> str:
        return instead(_unquoted(found[0])) or found[0]

    return _ASSIGNED.sub(lambda found: found[1] + re.sub(_NAME, column, found[2]), statement)


def _unquoted(name: str) -> str:
    return (name[1:-1].replace('""', '"') if name.startswith('"') else name).lower()
