"""A region's data folder, on storage that several machines reach. See `storage.takeover` for how it changes hands."""

import os
from pathlib import Path

from worldstore.declare.module import Module
from worldstore.engine.clock import Clock
from worldstore.storage import takeover
from worldstore.world.world import World


def open_region(
    module: Module,
    data: str | os.PathLike[str],
    region: int,
    *,
    take_over: bool,
    clock: Clock | None = None,
    seed: int | None = None,
) -> World:
    """Open or start a region under the cluster's folder `data`.

    With `take_over`, whoever holds it is fenced. Without, or on losing to another contender, it raises `FolderLocked`.
    """
    return World._open_region(module, Path(data).absolute(), region, take_over, clock, seed)


def region_folder(data: str | os.PathLike[str], region: int) -> Path | None:
    """The region's present data folder, which the next takeover renames. `None` if it has never been opened."""
    return takeover.current_folder(Path(data).absolute(), region)


def is_fenced(world: World) -> bool:
    """Whether another writer has taken the region over. It costs one `stat`, and takes no lock.

    From then on every call and read raises `StorageFailed` with the code `region_fenced`, and health fails.
    """
    return world._engine.log.is_fenced()
