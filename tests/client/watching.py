"""What the client's tests ask of a world and of a cache."""

from contextlib import contextmanager

import pytest

import worldstore as ws


def record(table):
    """The callbacks of `health`, as they fire."""
    seen = []
    table.on_insert(lambda row: seen.append(("insert", row.entity_id, row.current)))
    table.on_update(lambda old, new: seen.append(("update", new.entity_id, old.current, new.current)))
    table.on_delete(lambda row: seen.append(("delete", row.entity_id, row.current)))
    return seen


def pay(client, id):
    """It leaves a receipt, and a second run of it would fail on that receipt's key."""
    return client.submit("transfer", id=id, source=0, target=1, amount=0)


def receipts(server, prefix):
    return server.rows("select count(*) from receipt where id like ?", f"{prefix}%")[0][0]


@contextmanager
def raises(code, kind=ws.Error):
    with pytest.raises(ws.Error) as raised:
        yield raised
    assert raised.value.code == code
    assert kind is ws.Error or type(raised.value) is kind
