"""Showing long work as it goes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from worldstore.cli.terminal import visible
from worldstore.history.progress import Progress, unwatched


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On stderr if that is a terminal, and gone when the work ends."""
    if not sys.stderr.isatty():
        yield unwatched
        return
    from rich import progress
    from rich.console import Console

    stage = progress.TextColumn("{task.description}", markup=False)
    columns = stage, progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
    with progress.Progress(*columns, console=Console(file=sys.stderr), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda stage, done: bar.update(task, description=visible(stage), completed=done)
