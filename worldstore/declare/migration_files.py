"""The numbered files in `migrations/`. They are read with the world's code, and run only when they are needed."""

import builtins
import inspect
import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from worldstore.declare.lazy_annotations import signature_of
from worldstore.errors import Diagnostic, InvalidWorld, printable

_NAME = re.compile(r"([0-9]{1,18})_[A-Za-z0-9_-]+")


@dataclass(frozen=True)
class MigrationFile:
    number: int
    path: Path
    source: bytes
    import_hook: Callable[..., Any] = builtins.__import__
    """Finds the modules of the file's own world."""

    @property
    def name(self) -> str:
        return self.path.stem

    def load(self) -> Callable[[Any], object]:
        """Its function `migrate`. Raises `InvalidWorld`."""
        scope: dict[str, Any] = {"__name__": f"migrations.{self.name}", "__file__": str(self.path)}
        scope["__builtins__"] = {**vars(builtins), "__import__": self.import_hook}
        try:
            exec(compile(self.source, self.path, "exec", dont_inherit=True), scope)
        except (Exception, SystemExit) as error:
            raise InvalidWorld([self.diagnose(error)]) from error
        if not _takes_a_migration(scope.get("migrate")):
            repair = "Write `def migrate(m: ws.Migration) -> None:`, which is not async and does not yield."
            raise InvalidWorld([_problem(self.path, "It has no plain function `migrate` of one argument.", repair)])
        function: Callable[[Any], object] = scope["migrate"]
        return function

    def diagnose(self, error: BaseException) -> Diagnostic:
        """Places an exception at the last line of this file that it passed through."""
        file = str(self.path)
        if isinstance(error, SyntaxError) and error.filename == file:
            return Diagnostic(code="syntax_error", file=file, line=error.lineno, message=f"{error.msg}.")
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        message = printable(f"{type(error).__name__}: {error}".rstrip(":. \n"))
        message += "" if message.endswith(("!", "?")) else "."
        return Diagnostic(code="invalid_migration", file=file, line=lines[-1] if lines else None, message=message)


def list_migrations(folder: Path, problems: list[Diagnostic]) -> list[MigrationFile]:
    """In order. A name that starts with `_` or a dot is not a migration's."""
    found: dict[int, MigrationFile] = {}
    try:
        for path in sorted(folder.absolute().iterdir()):
            if path.suffix not in (".py", ".sql") or path.name.startswith(("_", ".")):
                continue
            if path.suffix == ".sql":
                repair = "Pass its text to m.sql in a .py file, or start its name with _ if one reads it."
                problems.append(_problem(path, "A migration is a Python file.", repair))
            elif not (name := _NAME.fullmatch(path.stem)):
                repair = "Name it like 0001_split_names.py, or start its name with _ if it is not a migration."
                problems.append(_problem(path, "The name is not a number, an underscore and ASCII words.", repair))
            elif other := found.get(int(name[1])):
                repair = "Give the next free number to the one that no saved world has had."
                problems.append(_problem(path, f"{other.path.name} has the same number.", repair))
            else:
                found[int(name[1])] = MigrationFile(int(name[1]), path, path.read_bytes())
    except OSError as error:
        problems.append(_problem(folder, f"The migrations cannot be read: {error}."))
    return [found[number] for number in sorted(found)]


def broken_migrations(files: Iterable[MigrationFile]) -> Iterator[Diagnostic]:
    for file in files:
        try:
            file.load()
        except InvalidWorld as error:
            yield from error.diagnostics


def number_of(name: str) -> int:
    return int(name.partition("_")[0])


def _takes_a_migration(function: Any) -> bool:
    deferred = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    try:
        signature_of(function).bind("m")
    except (TypeError, ValueError):
        return False
    return not any(test(function) for test in deferred)


def _problem(path: Path, message: str, repair: str | None = None) -> Diagnostic:
    return Diagnostic(code="invalid_migration", file=str(path), message=message, repair=repair)
