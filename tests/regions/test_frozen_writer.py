"""Real processes: one is stopped under load, another takes over, and the first goes on."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from tests.cli.running import ROOT, TIMEOUT_SECONDS
from tests.regions.caravans import module, notes
from worldstore.world.region_folders import open_region

WRITER = """
import itertools, os, sys, threading, time
import worldstore as ws
from tests.regions.caravans import module
from worldstore.world.region_folders import open_region

data, name, shipped = sys.argv[1:]
source = module(storage={"segment_bytes": 4096}, history={"ship_to": shipped})
world, deadline = open_region(source, data, 0, take_over=True), time.monotonic() + 60

def repeat(step):
    try:
        for count in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count()):
            step(count)
    except ws.Error as error:
        os.write(1, f"! {error.code}\\n".encode())

def say(text):
    world.call("note", text=text)
    os.write(1, f"{text}\\n".encode())
    time.sleep(0.002)

steps = [lambda n: say(f"{name}-a{n}"), lambda n: say(f"{name}-b{n}"), lambda n: (world.checkpoint(), world.compact())]
threads = [threading.Thread(target=repeat, args=[step]) for step in steps]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
world.close()
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="It needs SIGSTOP.")
def test_nothing_that_a_frozen_writer_acknowledged_is_lost(tmp_path):
    data, shipped, chance, said = tmp_path / "data", tmp_path / "shipped", random.Random(1), []

    def start(name):
        command = [sys.executable, "-c", WRITER, data, name, shipped]
        process = running.enter_context(subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True))
        running.callback(process.kill)
        said.extend(process.stdout.readline().strip() for _ in range(20))
        time.sleep(chance.uniform(0, 0.5))
        return process

    def wake(process):
        process.send_signal(signal.SIGCONT)
        lines = process.stdout.read().splitlines()
        ends = [line for line in lines if line.startswith("!")]
        assert (process.wait(TIMEOUT_SECONDS), len(ends)) == (0, 3)
        assert ends.count("! region_fenced") >= 2
        assert set(ends) <= {"! region_fenced", "! storage_failed"}
        said.extend(line for line in lines if line not in ends)

    with ExitStack() as running:
        old = start("0")
        for name in range(1, int(os.environ.get("WORLDSTORE_TAKEOVERS", 3))):
            old.send_signal(signal.SIGSTOP)
            new = start(str(name))
            wake(old)
            old = new
        # The last is not frozen at all, as one that is only cut off from its supervisor is not.
        with open_region(module(history={"ship_to": str(shipped)}), data, 0, take_over=True) as world:
            wake(old)
            found = notes(world)
            assert (set(said) - set(found), len(set(found)), world.verify()) == (set(), len(found), [])
            assert world.ship() == world.tx
    with open_region(module(), tmp_path / "elsewhere", 0, take_over=False) as world:
        world.restore_shipped(shipped)
        assert notes(world) == found
