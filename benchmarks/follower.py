"""A client of `benchmarks.plain` that follows its own entity, and the check of its cache."""

import json
from datetime import datetime
from typing import Any

import httpx

from benchmarks.measuring import BenchmarkFailed

RADIUS = 32
COMPONENTS = ("position", "health")

_AROUND = """
    select shown.* from {} shown join position here using (entity_id), position own
    where own.entity_id = ? and sqrt((here.x - own.x) ** 2 + (here.z - own.z) ** 2) <= ?
"""


class Follower:
    def __init__(self, entity: str) -> None:
        self.entity = entity
        self.cache: dict[str, dict[str, Any]] = {name: {} for name in COMPONENTS}
        self.updates: list[tuple[float, float]] = []
        """When each one's transaction began, and when it arrived."""

    def subscription(self) -> bytes:
        area = {"components": COMPONENTS, "follow": self.entity, "radius": RADIUS}
        return json.dumps({"type": "subscribe", "id": 1, "area": area}).encode()

    def take(self, frame: bytes, arrived: float) -> None:
        for message in json.loads(frame):
            if message["type"] == "subscribed":
                for name, table in message["tables"].items():
                    self._apply(name, {"inserts": table["rows"]})
            elif message["type"] == "update":
                self.updates.append((datetime.fromisoformat(message["time"]).timestamp(), arrived))
                for name, delta in message["changes"][0]["tables"].items():
                    self._apply(name, delta)
            elif message["type"] != "result":
                raise BenchmarkFailed(f"The server sent: {message}")

    def _apply(self, name: str, delta: dict[str, list[dict[str, Any]]]) -> None:
        rows = self.cache[name]
        for operation, listed in delta.items():
            for row in listed:
                if (rows.pop(row["entity_id"], None) is None) != (operation == "inserts"):
                    raise BenchmarkFailed(f"The {operation} of {name} do not fit a client's cache: {row}")
                if operation != "deletes":
                    rows[row["entity_id"]] = row

    def check(self, http: httpx.Client) -> None:
        """Against SQL, which shares no code with the areas."""
        for name, rows in self.cache.items():
            reply = http.post("/v1/sql", json={"sql": _AROUND.format(name), "params": [int(self.entity), RADIUS]})
            if not reply.is_success:
                raise BenchmarkFailed(f"The server replied: {reply.text}")
            names = [column["name"] for column in reply.json()["columns"]]
            fresh = [dict(zip(names, row, strict=True)) for row in reply.json()["rows"]]
            if self.entity not in rows or rows != {row["entity_id"]: row for row in fresh}:
                raise BenchmarkFailed(f"The {name} rows around entity {self.entity} are not those of a fresh query.")
