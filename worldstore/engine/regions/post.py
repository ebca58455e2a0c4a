"""A region's end of the exchange: `collect` here, `receive` there, and `settle` here again.

A delivery always starts at the head of its lane, and an entry leaves the lane only on a receipt. So the receiver needs
to remember just the last id that it has applied, and a transport may lose, repeat and reorder anything.
"""

import logging
import time
from collections.abc import Sequence
from functools import partial
from itertools import islice

import msgspec

from worldstore.engine import outbox
from worldstore.engine.engine import Engine
from worldstore.engine.outbox import Entry
from worldstore.engine.quiet_log import QuietLog
from worldstore.engine.regions import inbox, parcels, returning
from worldstore.engine.regions.deliveries import Delivery, Letter, Peer, Receipt, generation_of, peer_of
from worldstore.engine.regions.patience import Patience
from worldstore.engine.regions.sending import TRANSFER, Transfer
from worldstore.engine.transaction import Transaction
from worldstore.engine.write_set import WriteSet
from worldstore.errors import Busy, ConstraintViolation, Error

NO_ROOM = "region_full"
MAX_LETTERS = 256
MAX_COUNTED = 10_000
FULL_BYTES = 4 << 20
"""A delivery takes no more letters once it has this much."""
MAX_HOLD_SECONDS = 0.025
"""Calls wait while letters are applied, so after this long the rest is left for the next delivery."""


class Post:
    """Any thread may call its methods. Nothing that they give can be taken back by a crash."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._paused_until = 0.0
        self._log = QuietLog()
        self._patience = Patience()
        self.hold_seconds = MAX_HOLD_SECONDS

    def waiting(self) -> list[int]:
        """The other regions that it has something for."""
        with self._engine.viewing() as work:
            return [region for region in _lanes(work) if not _is_local(work, region)]

    def backlog(self) -> dict[int, int]:
        """How many entries wait for each of those regions, up to `MAX_COUNTED`."""
        with self._engine.viewing() as work:
            lanes = [region for region in _lanes(work) if not _is_local(work, region)]
            return {id: sum(1 for _ in islice(outbox.queue(work, str(id)), MAX_COUNTED)) for id in lanes}

    def collect(self, region: int, most: int = MAX_LETTERS) -> Delivery | None:
        with self._engine.viewing() as work:
            letters, size = [], 0
            for entry in _entries(work, _head(work, region)[:most]) if not self._is_paused() else ():
                letters.append(_letter(work, entry))
                if (size := size + len(letters[-1].body or "")) >= FULL_BYTES:
                    break
            known = generation_of(work), len(work.module.migrations), peer_of(work, region).acknowledged
            delivery, tx = Delivery(work.module.config.region, region, *known, letters), work.state.tx
        self._engine.wait_durable(tx)
        return delivery if letters else None

    def receive(self, delivery: Delivery) -> Receipt:
        """Raises an `Error` if the sender should try again later."""
        engine = self._engine
        with engine.reading():
            with engine.viewing(nested=True) as work:
                peer = self._admit(work, delivery)
            until = time.monotonic() + self.hold_seconds
            for letter in (letter for letter in delivery.letters if letter.id > peer.applied):
                error = inbox.accept(engine, delivery, letter)
                if self._patience.waits(delivery.source, letter, error, engine.now()):
                    if letter is delivery.letters[0]:  # Otherwise the sender has something to settle first.
                        raise _no_room(delivery.region, letter, error)
                    break
                if error:
                    inbox.refuse(engine, delivery, letter, error)
                    self._report(letter, delivery.source, error)
                if time.monotonic() > until:
                    break
            with engine.viewing(nested=True) as work:
                peer, tx = peer_of(work, delivery.source), work.state.tx
        engine.wait_durable(tx)
        return Receipt(delivery.region, delivery.generation, peer.applied, peer.refused)

    def settle(self, receipt: Receipt) -> int:
        """Gives how many entries it ended. It does not wait for the disk: after a crash, they are delivered again."""
        engine = self._engine
        with engine.reading():
            with engine.viewing(nested=True) as work:
                if self._is_paused() or receipt.generation != generation_of(work):
                    return 0
                entries = _entries(work, [id for id in _head(work, receipt.region) if id <= receipt.applied])
                if receipt.applied > max([peer_of(work, receipt.region).acknowledged, *(e.id for e in entries)]):
                    raise _rewound(work.module.config.region, receipt.region)
            taken: list[Entry] = []
            for entry in entries:
                if entry.id in receipt.refusals:
                    self._end_taken(taken)
                    returning.give_back(engine, entry, receipt.refusals[entry.id], partial(_end, [entry]))
                    taken = []
                else:
                    taken.append(entry)
            self._end_taken(taken)
        return len(entries)

    def deliver_locally(self, last_id: int | None = None) -> int:
        """Some of what is for this world itself, which on one machine is all. It does not wait for the disk."""
        engine, count, until = self._engine, 0, time.monotonic() + self.hold_seconds
        with engine.reading():
            while count < MAX_LETTERS and (not count or time.monotonic() < until):
                with engine.viewing(nested=True) as work:
                    lanes = [str(region) for region in _lanes(work) if _is_local(work, region)]
                    id = min((next(outbox.queue(work, lane))[1] for lane in lanes), default=None)
                    if id is None or (last_id is not None and id > last_id) or not (entry := outbox.read(work, id)):
                        break
                    letter, here = _letter(work, entry), work.module.config.region
                end = partial(_drop, id)
                error = inbox.apply(engine, letter, here, end)
                if self._patience.waits(here, letter, error, engine.now()):
                    break
                if error:
                    self._report(letter, here, error)
                    returning.give_back(engine, entry, outbox.describe(error, private=entry.private), end)
                count += 1
        return count

    def pause(self, seconds: float) -> None:
        """Neither deliver nor receive for so long. 0 ends a pause."""
        with self._engine.reading():
            self._paused_until = time.monotonic() + seconds
        self._engine.post_bell.ring()

    def marks(self) -> list[tuple[int, int, int]]:
        """Each peer, with the last id that it has acknowledged and the last of its that was applied. They only grow."""
        with self._engine.viewing() as work:
            peers, tx = [peer_of(work, region) for region in work.module.config.region_ids], work.state.tx
        self._engine.wait_durable(tx)
        return [(peer.region, peer.acknowledged, peer.applied) for peer in peers]

    def _is_paused(self) -> bool:
        return time.monotonic() < self._paused_until

    def _admit(self, work: WriteSet, delivery: Delivery) -> Peer:
        here, source = work.module.config.region, delivery.source
        if self._is_paused():
            raise Busy("region_paused", f"Region {here} takes no deliveries during a snapshot or a restore.")
        if delivery.region != here or not work.is_region:
            raise ConstraintViolation("wrong_region", f"A delivery for region {delivery.region} reached another world.")
        if delivery.generation != generation_of(work):
            hint = "If a restore of the cluster was cut short, run it again."
            raise Busy("other_generation", f"Regions {source} and {here} do not come from the same restore.", hint)
        if delivery.migrations != len(work.module.migrations):
            hint = "Deliveries wait until both run the same code."
            raise Busy("other_migrations", f"Regions {source} and {here} have different migration files.", hint)
        peer = peer_of(work, source)
        if delivery.acknowledged > peer.applied:
            raise _rewound(here, source)
        if delivery.acknowledged < peer.heard:  # Or the delivery is just an old one, whose sender has gone on.
            raise _rewound(source, here)
        return peer

    def _end_taken(self, entries: Sequence[Entry]) -> None:
        def run(tx: Transaction) -> None:
            for entry in (entry for entry in entries if entry.target == TRANSFER):
                transfer = msgspec.json.decode(entry.arguments or "", type=Transfer)
                parcels.let_go(tx._work, parcels.in_transit(tx._work, transfer, entry.id))
            _end(entries, tx)

        if entries:
            self._engine.run_own("world.delivered", run, arguments={"region": int(entries[0].lane)})

    def _report(self, letter: Letter, source: int, error: Exception) -> None:
        text = f"Refused {letter.target} from region {source}: {outbox.describe(error, private=letter.private)}"
        cause = error.__cause__ if isinstance(error, Error) else error
        failure_id = error.failure_id if isinstance(error, Error) else None
        self._log.write(logging.WARNING, letter.target, text, None if letter.private else cause, failure_id)


def _lanes(work: WriteSet) -> list[int]:
    return [int(lane) for lane in outbox.lanes(work) if not outbox.is_task(lane)]


def _is_local(work: WriteSet, region: int) -> bool:
    return not work.is_region or region == work.module.config.region


def _head(work: WriteSet, region: int) -> list[int]:
    return [id for _, id in islice(outbox.queue(work, str(region)), MAX_LETTERS)]


def _entries(work: WriteSet, ids: Sequence[int]) -> list[Entry]:
    return [entry for id in ids if (entry := outbox.read(work, id))]


def _letter(work: WriteSet, entry: Entry) -> Letter:
    body, route = entry.arguments, returning.route_of(work, entry)
    if entry.target == TRANSFER:
        body = parcels.pack(work, msgspec.json.decode(body or "", type=Transfer), entry.id)
    return Letter(entry.id, entry.target, body, entry.private, entry.otherwise, route.origin, route.hops)


def _drop(id: int, tx: Transaction) -> None:
    outbox.delete(tx._work, id)


def _end(entries: Sequence[Entry], tx: Transaction) -> None:
    work, region = tx._work, int(entries[0].lane)
    for entry in entries:
        outbox.delete(work, entry.id)
    work.write(work.peers, region, tuple(peer_of(work, region)._replace(acknowledged=entries[-1].id)))


def _no_room(region: int, letter: Letter, error: Exception | None) -> Error:
    cause = error.code if isinstance(error, Error) else ""
    return Busy(NO_ROOM, f"Region {region} has no room for {letter.target} yet ({cause}).")


def _rewound(region: int, other: int) -> Error:
    message = f"Region {region} has forgotten some of what it exchanged with region {other}."
    hint = "Its data folder was replaced or restored alone. Put it back, or restore the whole cluster."
    return ConstraintViolation("region_rewound", message, hint)
