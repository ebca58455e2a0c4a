"""Keeps a client from reading or writing by a layout that is no longer the world's.

The SDK never asks for the schema. So generated bindings start each connection by calling a procedure with the
fingerprint of every layout in them, and each subscription and call is checked against its own.
"""

from collections.abc import Iterable

from worldstore.errors import quote
from worldstore.server.failures import Outdated
from worldstore.spacetime.layouts import CallLayout, RowLayout

PROCEDURE = "worldstore bindings"
"""No reducer's name has a space. Its argument is one string, of the words of `announcement`."""

_HINT = "Run worldstore generate typescript again."


def announcement(layouts: Iterable[RowLayout | CallLayout]) -> list[str]:
    return [f"{layout.name}={layout.fingerprint}" for layout in layouts]


class Fingerprints:
    """Of one client. One that has announced none is held to each layout as it was when it first used that."""

    def __init__(self, announced: str | None = None) -> None:
        self._complete = announced is not None
        self._known = {name: value for name, _, value in (word.rpartition("=") for word in (announced or "").split())}

    def check(self, layout: RowLayout | CallLayout) -> None:
        if layout.name not in self._known and self._complete:
            raise Outdated("outdated_client", f"The client's bindings do not have {quote(layout.name)}.", _HINT)
        if self._known.setdefault(layout.name, layout.fingerprint) != layout.fingerprint:
            raise Outdated(
                "outdated_client", f"{layout.name} has changed since the client's bindings were made.", _HINT
            )
