"""Declarations made from data."""

import types


def declare(name, base, fields, defaults=None, **options):
    body = {"__annotations__": dict(fields), "__module__": __name__, **(defaults or {})}
    return types.new_class(name, (base,), options, lambda namespace: namespace.update(body))
