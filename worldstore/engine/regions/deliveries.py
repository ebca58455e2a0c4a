"""What travels between regions, and what each remembers of the other."""

from typing import NamedTuple

import msgspec

from worldstore.engine.write_set import REGION_PROPERTY, WriteSet


class Letter(msgspec.Struct, array_like=True):
    id: int
    target: str
    body: str | None
    """JSON. `None` if it was private, and the sender was restored from an archive."""
    private: bool
    otherwise: str | None
    origin: int
    hops: int


class Delivery(msgspec.Struct):
    """The head of the sender's lane for the receiver. It may arrive late, twice, or never."""

    source: int
    region: int
    generation: str
    migrations: int
    acknowledged: int
    """The last id that the sender has settled, durably."""
    letters: list[Letter]


class Receipt(msgspec.Struct):
    region: int
    generation: str
    applied: int
    refusals: dict[int, str]
    """Why, for each letter up to `applied` that the sender may not know was refused."""


class Peer(NamedTuple):
    """The cells of a `PeerRow`."""

    region: int
    acknowledged: int = 0
    applied: int = 0
    heard: int = 0
    refusals: str = "{}"

    @property
    def refused(self) -> dict[int, str]:
        return {} if self.refusals == "{}" else msgspec.json.decode(self.refusals, type=dict[int, str])


def peer_of(work: WriteSet, region: int) -> Peer:
    return Peer(*work.read(work.peers, region) or (region,))


def generation_of(work: WriteSet) -> str:
    """Each restore of the cluster starts a new one, and regions deal only with their own."""
    cells = work.read(work.properties, REGION_PROPERTY)
    return "" if cells is None else str(cells[1])
