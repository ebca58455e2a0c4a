"""A world that writes down each of its scheduled runs."""

import shutil
import time
from datetime import UTC, datetime, timedelta
from typing import Annotated

import worldstore as ws

START = datetime(2000, 1, 1, tzinfo=UTC)


class Run(ws.Table, primary_key="id"):
    label: str
    ms: int
    dt: float
    id: Annotated[int, ws.AutoIncrement] = 0


@ws.reducer
def note(tx: ws.Transaction, label: str = "") -> None:
    assert tx.caller == ws.ADMIN
    tx.table(Run).insert(Run(label, (tx.now - START) // timedelta(milliseconds=1), tx.dt))


def module(*more, **settings):
    return ws.Module(Run, note, *more, **settings)


def runs(world, field="ms"):
    with world.transaction() as tx:
        return [getattr(run, field) for run in tx.table(Run)]


def schedule(world, *arguments, **options):
    with world.transaction() as tx:
        return tx.schedule(*arguments, **options)


def rows(world, columns):
    return [tuple(row.values()) for row in world.sql(f"select {columns} from schedules order by id").to_pylist()]


def crashed(data, name="crashed"):
    """The data folder of an open world, as a crash would leave it."""
    return shutil.copytree(data, data.with_name(name))


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
