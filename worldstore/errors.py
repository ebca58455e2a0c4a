"""Every error that worldstore raises. Each has a stable `code`, and its class gives the HTTP status."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeAlias

MAX_QUOTED_CHARACTERS = 80

Severity: TypeAlias = Literal["error", "warning", "info"]


class Error(Exception):
    """The base of all worldstore errors. `hint` says what to do about it, where that is known."""

    status: ClassVar[int] = 500
    failure_id: str | None = None
    """For a crash of the world's code: its row in the table `failures`."""
    _to_log: tuple[str, str, dict[str, Any]] | None = None
    """That failure's message, traceback and context, unless it has been logged lately."""

    def __init__(self, code: str, message: str, hint: str | None = None) -> None:
        super().__init__(code, message, hint)
        self.code = code
        self.message = message
        self.hint = hint
        self.index: int | None = None
        """The position of the failing call, when this error ended an atomic batch."""
        self._discreet: dict[str, str] = {}
        self._wanted: str | None = None
        """The name that was not found, so that the hint can be drawn again from what a caller may see."""

    def _quoting(self, table: str, without: str | None = None) -> Self:
        """Note that this quotes values of `table`. Who may not read that gets no hint, and `without` as the message."""
        self._discreet[table] = without or self.message
        return self

    def __str__(self) -> str:
        return f"{self.message} {self.hint}" if self.hint else self.message

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses have their own constructors, so copying and pickling go around them.
        return BaseException.__new__, (type(self), *self.args), self.__dict__


class QueryError(Error):
    """SQL that does not parse, bind or run, is not a single read, or passes a limit."""

    status = 400


class Unauthorized(Error):
    """The caller gave no token where one is needed, or a bad one."""

    status = 401


class Forbidden(Error):
    """The caller is known, and may not do this."""

    status = 403


class NotFound(Error):
    """No such reducer, archetype, table, entity or row."""

    status = 404


class Moved(NotFound):
    """Another region has the entity, or will have. Ask `region`, or this one again while it is `entity_in_transit`."""

    status = 421

    def __init__(self, code: str, message: str, region: int, entity: int | None = None) -> None:
        super().__init__(code, message)
        self.region, self.entity = region, entity
        self.url: str | None = None
        """Where `region` is served, if a server knows."""


class Rejected(Error):
    """A reducer refuses the call. Raise it with a code and a message of your own; the transaction rolls back."""

    status = 409

    def __init__(self, code: str, message: str | None = None, hint: str | None = None) -> None:
        code = printable(str(code))
        super().__init__(code, printable(str(message or code)), None if hint is None else printable(str(hint)))


class ConstraintViolation(Error):
    """The transaction breaks a rule of the schema: a key, a unique column, a reference, `requires` or `forbids`."""

    status = 409


class LimitExceeded(Error):
    """Something is larger than a stated limit."""

    status = 413


class InvalidArguments(Error):
    """An argument is missing, unknown, of the wrong type or out of range."""

    status = 422


class Busy(Error):
    """A queue is full. The same request can succeed later."""

    status = 429


class ReducerFailed(Error):
    """A reducer crashed, or wrote or returned a value of the wrong type. A crash is the `__cause__`."""


class UsageError(Error):
    """The API was used in a way that cannot work, such as a transaction kept past its end."""


class StorageFailed(Error):
    """The disk refused a write. The world is read-only, at its last durable state, until it is reopened."""

    status = 503


class FolderLocked(Error):
    """Another process, or another `World` in this one, holds the data folder."""

    status = 503


class SchemaChanged(Error):
    """Stored rows cannot be brought to the declared schema. Nothing was changed."""

    differences: tuple[str, ...] = ()
    """What stands in the way, one phrase each."""
    starter: str | None = None
    """The text of a migration file to start from, where one would help. The message ends with it."""

    def __str__(self) -> str:
        # Nothing may follow the starter, which is there to be copied.
        return self.message.replace("\n\n", f"\n{self.hint}\n\n", 1) if self.starter else super().__str__()


class MigrationFailed(SchemaChanged):
    """A migration file raised, which is then the `__cause__`, or left a value that its column cannot hold."""


class DamagedData(Error):
    """A stored file cannot be trusted. Nothing was changed."""

    def __init__(self, path: Path, offset: int, problem: str, hint: str | None = None) -> None:
        super().__init__("damaged_data", f"{path}, offset {offset}: {problem}.", hint)
        self.path = path
        self.offset = offset


@dataclass(frozen=True, kw_only=True)
class Diagnostic:
    """One problem in a world folder. `object` names what it concerns, such as `Health.current`."""

    severity: Severity = "error"
    code: str
    file: str | None = None
    line: int | None = None
    column: int | None = None
    object: str | None = None
    message: str
    repair: str | None = None
    source: str | None = None
    """The text of the line."""

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)
        text = ": ".join(part for part in (place, self.object, self.message) if part)
        return f"{text} {self.repair}" if self.repair else text


class InvalidWorld(Error):
    """The world's declarations, settings or static data are wrong. `diagnostics` lists every problem found."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__("invalid_world", "\n".join(map(str, diagnostics)))
        self.diagnostics = tuple(diagnostics)


class InvalidModels(InvalidWorld):
    """A reload took up everything but some models, which stay as they were."""

    SUMMARY = "These models were not loaded, and keep their last good version if they have one. All else is loaded."

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.code = "invalid_models"


def printable(text: str) -> str:
    """`text` with lone surrogates escaped, so that an error about bad input can itself be encoded."""
    return text.encode("utf-8", "backslashreplace").decode()


def text_of(error: BaseException) -> str:
    """Its `__str__` is the world's code, and may raise too."""
    try:
        return str(error)
    except Exception:
        return ""


def quote(value: object) -> str:
    """A short `repr` of a value that came from outside."""
    if isinstance(value, int) and value.bit_length() > 256:
        return "a huge integer"
    try:
        text = repr(value[: MAX_QUOTED_CHARACTERS + 1] if isinstance(value, str | bytes | list | tuple) else value)
    except (RecursionError, ValueError):
        return f"a {type(value).__name__}"
    return printable(text if len(text) <= MAX_QUOTED_CHARACTERS else text[:MAX_QUOTED_CHARACTERS] + "...")


def suggest(name: object, valid: Iterable[str]) -> str | None:
    """A hint that names the valid name nearest to `name`, or all of them if they are few and none is near."""
    by_lower = {candidate.lower(): candidate for candidate in valid}
    wanted = name[:MAX_QUOTED_CHARACTERS].lower() if isinstance(name, str) else ""
    # A name given without its namespace is nearer than any misspelling.
    near = [key for key in by_lower if key.endswith(f":{wanted}")] or difflib.get_close_matches(wanted, by_lower, n=1)
    if near:
        return f"Did you mean {by_lower[near[0]]!r}?"
    return f"Valid names: {', '.join(by_lower.values())}." if 0 < len(by_lower) <= 12 else None
