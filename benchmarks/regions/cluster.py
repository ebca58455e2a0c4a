"""A cluster of banks on a local Ray, started and asked as its users would."""

import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks.measuring import BenchmarkFailed
from benchmarks.regions import processes
from benchmarks.regions.payments import Ledger
from benchmarks.transfers import ACCOUNTS, OPENING_BALANCE

REPLY_SECONDS = DRAIN_SECONDS = 120
POLL_SECONDS = 0.05

_DELIVERED = re.compile(r"^worldstore_post_delivered_total\S* (\S+)$", re.MULTILINE)


class Banks:
    def __init__(self, status: dict[str, Any], http: httpx.Client, start_seconds: float) -> None:
        self._http, self.start_seconds = http, start_seconds
        self.size = len(status["regions"])
        self.ledger = Ledger(self.size)
        self.gateway_port, *self.ports = (
            int(each["url"].rpartition(":")[2]) for each in (status["gateway"], *status["regions"])
        )
        regions, gateway = {each["pid"] for each in status["regions"]}, {status["gateway"]["pid"]}
        keeper = json.loads((Path(status["data"]) / "ray.json").read_bytes())["pid"]
        self.pids = {"regions": regions, "gateway": gateway, "Ray": processes.family(keeper) - regions - gateway}

    def ask(self, method: str, path: str, body: Any = None, region: int | None = None) -> httpx.Response:
        """As the admin, of the gateway unless there is a `region`."""
        port = self.gateway_port if region is None else self.ports[region]
        reply = self._http.request(method, f"http://127.0.0.1:{port}{path}", json=body)
        if not reply.is_success:
            raise BenchmarkFailed(f"The cluster replied to {path}: {reply.text}")
        return reply

    def rows(self, query: str) -> list[list[Any]]:
        return list(self.ask("POST", "/v1/sql", {"sql": query}).json()["rows"])

    def cpu_seconds(self) -> dict[str, float]:
        return {part: sum(map(processes.cpu_seconds, pids)) for part, pids in self.pids.items()}

    def cpu_since(self, before: dict[str, float]) -> dict[str, float]:
        return {part: seconds - before[part] for part, seconds in self.cpu_seconds().items()}

    def transactions(self) -> int:
        return sum(self.ask("GET", "/v1/health", region=region).json()["tx"] for region in range(self.size))

    def drain(self) -> None:
        """Wait until all that the acknowledged calls have sent is answered."""
        deadline, sent = time.monotonic() + DRAIN_SECONDS, self.ledger.crossings()
        while sent and (delivered := self._delivered()) != sent:
            if delivered > sent or time.monotonic() > deadline:
                raise BenchmarkFailed(f"The regions delivered {delivered} messages and transfers, of {sent}.")
            time.sleep(POLL_SECONDS)

    def _delivered(self) -> int:
        pages = (self.ask("GET", "/metrics", region=region).text for region in range(self.size))
        return sum(int(float(count)) for page in pages for count in _DELIVERED.findall(page))

    def check(self) -> None:
        self.drain()
        balances = [self._balances(region) for region in range(self.size)]
        query = "select region, count(*), sum(gold)::bigint from cargo group by region"
        caravans = {region: (count, gold) for region, count, gold in self.rows(query)}
        self.ledger.check(np.array(balances), caravans)

    def _balances(self, region: int) -> list[int]:
        query = f"select list(balance order by entity_id) from account where region = {region}"
        return list(self.rows(query)[0][0])


@contextmanager
def running_banks(size: int, folder: Path) -> Iterator[Banks]:
    """On leaving, it checks where all the gold is."""
    world = folder / f"regions-{size}"
    for name in ("schema", "reducers", "static_data"):
        (world / name).mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("bank.py"), world / "reducers")
    (world / "world.toml").write_text("".join(f"[[regions]]\nid = {id}\n" for id in range(size)))
    try:
        started = time.perf_counter()
        status = _command("up", world, "--port", "0")
        seconds = time.perf_counter() - started
        headers = {"authorization": f"Bearer {(world / 'data/admin.token').read_text().strip()}"}
        with httpx.Client(headers=headers, timeout=REPLY_SECONDS, trust_env=False) as http:
            banks = Banks(status, http, seconds)
            for region in range(size):
                banks.ask("POST", "/v1/call/open_accounts", {"count": ACCOUNTS, "balance": OPENING_BALANCE}, region)
            yield banks
            banks.check()
    finally:
        _command("down", world)


def _command(verb: str, world: Path, *options: str) -> Any:
    words = [sys.executable, "-m", "worldstore", "cluster", verb, "--world", str(world), "--json", *options]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        raise BenchmarkFailed(f"cluster {verb} failed: {done.stdout}{done.stderr}")
    return json.loads(done.stdout)
