"""The `[[regions]]` of `world.toml`: which region has which chunks."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

GRID = [-(2**23), 2**23 - 1]
MAX_AREAS = 1024

Chunks = Annotated[list[Annotated[int, Field(ge=GRID[0], le=GRID[1])]], Field(min_length=2, max_length=2)]
"""The first and the last chunk coordinate."""


class Area(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    space: Annotated[int, Field(ge=0, le=65_535)] = 0
    x: Chunks = GRID
    z: Chunks = GRID

    def holds(self, space: int, x: int, z: int) -> bool:
        return space == self.space and self.x[0] <= x <= self.x[1] and self.z[0] <= z <= self.z[1]


class RegionConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    id: Annotated[int, Field(ge=0, le=255)]
    areas: list[Area] = []


def region_of(regions: Sequence[RegionConfig], space: int, x: int, z: int) -> int:
    """The first region has every chunk that no area names."""
    return next((each.id for each in regions for area in each.areas if area.holds(space, x, z)), regions[0].id)


def map_problems(regions: Sequence[RegionConfig]) -> Iterator[str]:
    ids = [region.id for region in regions]
    yield from (f"Region {id} is listed twice." for id in sorted(set(ids)) if ids.count(id) > 1)
    areas = [(region.id, area) for region in regions for area in region.areas]
    if len(areas) > MAX_AREAS:
        yield f"The regions have {len(areas)} areas, and the limit is {MAX_AREAS}."
        return
    for id, area in areas:
        for axis, (first, last) in (("x", area.x), ("z", area.z)):
            if first > last:
                yield f"An area of region {id} has {axis} = [{first}, {last}], which ends before it starts."
    clashes = {}
    for (id, area), (other_id, other) in combinations(areas, 2):
        corner = area.space, max(area.x[0], other.x[0]), max(area.z[0], other.z[0])
        if id != other_id and area.holds(*corner) and other.holds(*corner):
            clashes[id, other_id] = corner
    for (id, other_id), (space, x, z) in clashes.items():
        yield f"Regions {id} and {other_id} both have the chunk ({x}, {z}) of space {space}."
