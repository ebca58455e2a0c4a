"""What is left between the sheets and the declared schema, once marks and files have done their part."""

from collections.abc import Iterator

from worldstore.declare import types as t
from worldstore.declare.stored import StoredTable
from worldstore.migrate import automatic
from worldstore.migrate.refusals import Refused
from worldstore.migrate.sheet import Sheet, key_names
from worldstore.migrate.sql_text import Expressions, call, quoted
from worldstore.migrate.widening import Lossy, widener
from worldstore.migrate.workspace import Workspace, is_builtin

Difference = tuple[str, list[str]]
"""A phrase, and the lines of a migration that would settle it."""


def check_same_lineage(space: Workspace) -> None:
    """No file can mend these."""
    was, now = space.source.schema.region, space.plan.schema.region
    if was != now:
        hint = "Every entity id holds the region, so it cannot change. Put it back, or use a new data folder."
        raise Refused("schema_changed", [f"region was {was} and is now {now}"], [], hint)
    if unknown := [name for name in space.stored if is_builtin(name) and name not in space.targets]:
        phrases = [f"the built-in table {name} is of a later worldstore" for name in unknown]
        raise Refused("newer_format", phrases, [], "Upgrade worldstore.")


def check_none_left(space: Workspace) -> None:
    found = [difference for name, old in automatic.rivals(space) for difference in _rivals(space, name, old)]
    for name, sheet in space.sheets.items():
        if name in space.targets:
            found += _compare(space, sheet, space.targets[name])
    if found:
        hint = 'Mark a renamed field with ws.RenamedFrom("old"), or add a migration. Nothing was changed.'
        statements = [line for _, lines in found for line in lines]
        raise Refused("schema_changed", [phrase for phrase, _ in found], statements, hint)


def _compare(space: Workspace, sheet: Sheet, target: StoredTable) -> Iterator[Difference]:
    table, expressions = target.name, Expressions(space.plan)
    if sheet.shape.kind != target.kind and not sheet.touched:
        statement = call("sql", f"delete from {quoted(table)} where false")
        lines = [f"# Delete the rows that a {target.kind} cannot have.", statement]
        yield f"table {table} was a {sheet.shape.kind} and is now a {target.kind}", lines
    declared = space.declared(table)
    # A column is dropped last, so that it can be read first, unless SQL would take a new one for it.
    gone = [name for name in sheet.columns if name not in declared]
    twins = [name for name in gone if name.lower() in map(str.lower, declared)]
    yield from (_dropped(table, sheet, declared, name) for name in twins)
    for name, kind in declared.items():
        path, column = f"{table}.{name}", sheet.columns.get(name)
        if column is None:
            statement = call("set", table, name, expressions.fallback(kind, path))
            yield f"column {path} is new" + ("" if path in space.plan.defaults else ", and has no default"), [statement]
        elif column.kind != kind:
            try:
                widener(column.kind, kind, path, space.plan)
            except Lossy as lossy:
                value = expressions.converted(column.kind, kind, quoted(name), path)
                advice = [] if quoted(name) in value else [f"# This discards the stored values of {name}."]
                yield f"column {lossy}", [*advice, call("set", table, name, value)]
    yield from (_dropped(table, sheet, declared, name) for name in gone if name not in twins)


def _dropped(table: str, sheet: Sheet, declared: dict[str, t.Type], old: str) -> Difference:
    new = [name for name in declared if name not in sheet.columns or sheet.columns[name].origin is None]
    likely = [name for name in new if declared[name] == sheet.columns[old].kind] or new
    advice = [f'# If {old} is now {" or ".join(likely)}, mark that ws.RenamedFrom("{old}") instead.'] if likely else []
    return f"column {table}.{old} is no longer declared", [*advice, f"{call('drop', table, old)}  # for good"]


def _rivals(space: Workspace, name: str, old: str) -> Iterator[Difference]:
    target, sheet = space.targets[name], space.open(old)
    sources = space.plan.sources(name, list(space.declared(name)), sheet.columns)
    keys = [key for key in key_names(target) if key in sources]
    same_key = " and ".join(f"old.{quoted(sources[key])} = {quoted(name)}.{quoted(key)}" for key in keys) or "true"
    columns = ", ".join(f"{quoted(source)} as {quoted(column)}" for column, source in sources.items())
    lines = [
        f"# Where both have a row, this keeps that of {old}.",
        call("sql", f"delete from {quoted(name)} where exists (from {quoted(old)} as old where {same_key})"),
        call("insert", name, f"select {columns} from {quoted(old)}"),
        call("drop_table", old),
    ]
    yield f"table {name} is marked as renamed from {old}, and both have rows", lines
