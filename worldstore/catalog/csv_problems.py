"""Collects what is wrong with one static table's file, up to a limit."""

from pathlib import Path

from worldstore.declare.schema import TableSchema
from worldstore.errors import Diagnostic

MAX_PROBLEMS_PER_FILE = 50


class FileProblems:
    def __init__(self, schema: TableSchema, path: Path) -> None:
        self.found: list[Diagnostic] = []
        self.row_numbers: dict[int, int] = {}
        """By line, where a spreadsheet numbers the row otherwise."""
        self._schema = schema
        self._file = str(path)

    @property
    def full(self) -> bool:
        return len(self.found) > MAX_PROBLEMS_PER_FILE

    def add(
        self, code: str, message: str, repair: str, line: int | None, column: int | None = None, at: int | None = None
    ) -> None:
        """`column` counts cells from 1, as a spreadsheet does, and `at` is the position of the field at fault."""
        if self.full:
            return
        if len(self.found) == MAX_PROBLEMS_PER_FILE:
            code, at = "too_many_problems", None
            message, repair = f"Checking stopped here, after {MAX_PROBLEMS_PER_FILE} problems.", "Repair those first."
        if line in self.row_numbers:
            message += f" In a spreadsheet this is row {self.row_numbers[line]}."
        subject = self._schema.cls.__name__ + ("" if at is None else f".{self._schema.fields[at].name}")
        self.found.append(
            Diagnostic(
                code=code, file=self._file, line=line, column=column, object=subject, message=message, repair=repair
            )
        )
