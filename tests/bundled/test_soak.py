"""The short form of tests/bundled/soak.py."""

import contextlib

import pytest

from reducers.chronicle import record_deed
from schema.events import Deed
from tests.bundled.soak import Soak
from tests.bundled.stage import Stage


@pytest.mark.slow
def test_the_realm_levels_off(tmp_path):
    with contextlib.closing(Soak(tmp_path, players=2, sessions_per_day=3, session_seconds=0)) as soak:
        world = soak.world

        def count(source, *values):
            return len(world.sql(f"from {source}", values))

        # Somebody who is well liked on the first day, and is never seen again.
        with contextlib.closing(Stage(world, 999)) as stage:
            visitor = stage.player()
        with world.transaction() as tx:
            for _ in range(60):
                record_deed(tx, Deed.gave, visitor.entity, tx.table("founded").get("Person", "hob-tapster").entity)
        assert count("relationship_state where other = ?", visitor.entity) > 0

        days = []
        for _ in range(10):
            soak.live_a_day()
            days.append((count("entities") + count("archived_entities"), count("expiry"), count("item_state")))

        assert soak.failures() == []
        assert count("relationship_state where other = ?", visitor.entity) == 0
        assert count("memory_state where character = ?", visitor.entity) <= 40
        assert count("archived_entities") > 1000
        (entities, expiring, piles), (entities_before, expiring_before, _) = days[-1], days[4]
        assert entities <= entities_before + 10 and expiring <= expiring_before + 10 and piles <= 6
