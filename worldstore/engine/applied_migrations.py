"""A new world is born in the declared schema, so no migration file that exists by then ever runs on it."""

from worldstore.engine.write_set import WriteSet


def count_all_as_applied(work: WriteSet) -> None:
    if files := tuple(file.name for file in work.module.migrations):
        work.write(work.state.by_name["_migrations"], 1, (1, work.state.tx + 1, work.now, files, (), (), b""))
