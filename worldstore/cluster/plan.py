"""What a cluster runs, and where. Every actor is given it."""

import hashlib
import os
from pathlib import Path

import msgspec


class Plan(msgspec.Struct, frozen=True):
    world: str
    data: str
    """Both paths are absolute, and the same on every node."""
    regions: tuple[int, ...]
    """In the order of `world.toml`, so the first is the home region."""
    host: str = "127.0.0.1"
    port: int = 8000
    """The gateway's. 0 lets every actor take any free one."""

    @property
    def namespace(self) -> str:
        """A data root has one cluster, and any number of clusters may share a Ray."""
        return f"worldstore-{hashlib.sha256(os.fsencode(self.data)).hexdigest()[:16]}"

    @property
    def root(self) -> Path:
        return Path(self.data)

    def port_of(self, region: int) -> int:
        return self.port and self.port + 1 + region
