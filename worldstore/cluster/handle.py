"""`Cluster`: the way to each region's actor, from a driver or from another actor."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from worldstore.cluster.plan import Plan
from worldstore.errors import Busy, Error, NotFound, quote

CALL_SECONDS = 30.0
GATEWAY_NAME = "gateway"


class Cluster:
    """Ray must be connected. Any thread may use it."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.regions = plan.regions
        self._actors: dict[int, Any] = {}

    def actor(self, region: int) -> Any:
        """The handle of a `RegionActor`. It stays good across restarts."""
        if region not in self.regions:
            hint = f"The regions are {list(self.regions)}."
            raise NotFound("unknown_region", f"There is no region {quote(region)}.", hint)
        if (actor := self._actors.get(region)) is None:
            try:
                actor = self._actors[region] = ray.get_actor(actor_name(region), self.plan.namespace)
            except ValueError:
                raise region_down(region, "it has not been started") from None
        return actor

    def ask(self, region: int, method: str, *arguments: Any) -> "ray.ObjectRef[Any]":
        """Start a call. Wait for it with `answer`, or await it inside `reaching`."""
        reference: ray.ObjectRef[Any] = getattr(self.actor(region), method).remote(*arguments)
        return reference

    def answer(self, region: int, asked: "ray.ObjectRef[Any]", seconds: float | None = CALL_SECONDS) -> Any:
        with self.reaching(region):
            return ray.get(asked, timeout=seconds)

    @contextmanager
    def reaching(self, region: int) -> Iterator[None]:
        """Turns Ray's errors into the region's own, or into `region_down`. The call may have run all the same."""
        try:
            yield
        except RayTaskError as failure:
            if isinstance(failure.cause, Error):
                raise failure.cause from None
            raise
        except (GetTimeoutError, TimeoutError):
            raise region_down(region, "it did not answer in time") from None
        except RayError as failure:
            self._actors.pop(region, None)  # Its name may pass to a new actor.
            raise region_down(region, f"Ray reports {type(failure).__name__}") from None

    def call(self, region: int, method: str, *arguments: Any, seconds: float | None = CALL_SECONDS) -> Any:
        return self.answer(region, self.ask(region, method, *arguments), seconds)

    def call_all(self, method: str, *arguments: Any, seconds: float = CALL_SECONDS) -> dict[int, Any]:
        """Every region's answer, or the first failure. The calls run at the same time."""
        deadline = time.monotonic() + seconds
        asked = {region: self.ask(region, method, *arguments) for region in self.regions}
        return {id: self.answer(id, each, max(deadline - time.monotonic(), 0.001)) for id, each in asked.items()}

    def url(self, region: int, seconds: float = CALL_SECONDS) -> str:
        """Where the region is served now. Ask again when it stops answering there."""
        return str(self.call(region, "url", seconds=seconds))


def actor_name(region: int) -> str:
    return f"region-{region}"


def region_down(region: int, reason: str) -> Busy:
    hint = "Try again, or see `worldstore cluster status`."
    return Busy("region_down", f"Region {region} is down: {reason}.", hint)
