"""When an entity is despawned away from its birthplace, the region that forwards its calls must learn of it."""

import msgspec

from worldstore.declare.marks import REGION_SHIFT
from worldstore.engine import outbox
from worldstore.engine.write_set import WriteSet

FAREWELL = "world.despawned"
MAX_ENTITIES = 10_000
"""In one message."""


def note_despawned(work: WriteSet, entities: list[int]) -> None:
    """Before their rows go. A player's home region is told too, since it makes the next entity of that identity."""
    config, told = work.module.config, dict[int, list[int]]()
    for entity in entities:
        regions = {entity >> REGION_SHIFT, *([config.home_region] if work.has(work.players, entity) else ())}
        if entity >> REGION_SHIFT != config.region:
            work.write(work.departed, entity, (None, 0))
        for region in sorted(regions.intersection(config.region_ids) - {config.region}):
            told.setdefault(region, []).append(entity)
    for region, gone in told.items():
        for start in range(0, len(gone), MAX_ENTITIES):
            outbox.post(work, region, FAREWELL, msgspec.json.encode(gone[start : start + MAX_ENTITIES]).decode())
