"""The errors of a migration that cannot be done."""

from collections.abc import Sequence

from worldstore.errors import SchemaChanged

MAX_LISTED = 20


class Refused(Exception):
    """Whoever catches it knows the source and the next file's number, and makes the `SchemaChanged`."""

    def __init__(self, code: str, differences: Sequence[str], statements: Sequence[str], hint: str) -> None:
        super().__init__(code, differences)
        self.code = code
        self.differences = tuple(differences)
        self.statements = statements
        """The lines of a `migrate` function that would help."""
        self.hint = hint

    def as_error(self, source: str, next_number: int) -> SchemaChanged:
        lines = [f"The declared schema does not fit {source}:", *(f"- {d}" for d in self.differences[:MAX_LISTED])]
        if len(self.differences) > MAX_LISTED:
            lines.append(f"- and {len(self.differences) - MAX_LISTED} more")
        starter = None
        if self.statements:
            head = f"# migrations/{next_number:04}_change.py\nimport worldstore as ws\n\n\n"
            body = "".join(f"    {line}\n" for line in self.statements)
            starter = f"{head}def migrate(m: ws.Migration) -> None:\n{body}"
            lines += ["", "A migration to start from:", "", starter]
        error = SchemaChanged(self.code, "\n".join(lines), self.hint)
        error.differences, error.starter = self.differences, starter
        return error


def unfit(violations: Sequence[str], statements: Sequence[str] = ()) -> Refused:
    hint = "Mend the rows in a migration file, or undo the change. Nothing was changed."
    return Refused("rows_do_not_fit", violations, statements, hint)
