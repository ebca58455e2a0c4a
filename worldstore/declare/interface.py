"""The hash of all that a client is built against."""

import hashlib

import msgspec

from worldstore.declare.module import Module
from worldstore.declare.stored import stored_type


def interface_hash(module: Module) -> str:
    """Of the tables, events and reducers that are not the admin's alone. Nothing private changes it, or shows in it."""
    tables = [
        [table.name, table.kind, table.primary_key, [[each.name, stored_type(each.type)] for each in table.columns]]
        for table in module.tables
        if table.public or table.audience
    ]
    reducers = [
        [name, [[each.name, stored_type(each.type)] for each in it.parameters], it.result and stored_type(it.result)]
        for name, it in sorted(module.reducers.items())
        if it.public
    ]
    return hashlib.sha256(msgspec.json.encode([tables, reducers])).hexdigest()
