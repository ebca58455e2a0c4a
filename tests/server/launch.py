"""Serves a world and prints its URL: `python -m tests.server.launch FOLDER OPTIONS_JSON`."""

import errno
import json
import sys
import time
from pathlib import Path

import worldstore as ws
from tests.server import arena
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.server import serve
from worldstore.spacetime.adapter import Spacetime
from worldstore.storage.files import Files
from worldstore.world.runtime import Runtime


class SteeredFiles(Files):
    """An fsync waits while `folder` has a file named `hold`, and fails while it has one named `fail`."""

    def __init__(self, folder):
        self.folder = folder

    def sync(self, handle):
        while (self.folder / "hold").exists():
            time.sleep(0.005)
        if (self.folder / "fail").exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        super().sync(handle)


def open_world(folder, source="arena", **settings):
    if source == "bundled":
        return ws.World.open(".", folder / "data")
    if source == "farm":
        return ws.World.open("worldstore/templates/minimal", folder / "data")
    if source == "folder":
        return ws.World.open(folder, folder / "data")
    if source == "memory":
        return ws.World.memory(arena.module(**settings))
    return ws.World(Runtime(arena.module(**settings), folder / "data", None, None, SteeredFiles(folder)), ADMIN_CALLER)


if __name__ == "__main__":
    options = json.loads(sys.argv[2])
    port = options.pop("port", 0)
    with open_world(Path(sys.argv[1]), **options) as world:
        serve(world, port=port, on_ready=lambda url: print(url, flush=True), adapters=[Spacetime])
