"""Starting, looking at and ending all the actors of a cluster. Ray must be connected."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import ray
from ray.exceptions import ActorDiedError, ActorUnavailableError, GetTimeoutError, RayError, RayTaskError

from worldstore.cluster.gateway_actor import start_gateway
from worldstore.cluster.handle import GATEWAY_NAME, actor_name
from worldstore.cluster.plan import Plan
from worldstore.cluster.region_actor import start_region
from worldstore.errors import Busy, Error

START_SECONDS = 600.0
"""A region may have a long log to replay."""
STOP_SECONDS = 120.0
LOOK_SECONDS = 5.0
RETRY_SECONDS = 0.1

_worker = threading.local()
"""In a thread of `_each`, its `abandoned` is set once nobody waits for the result."""


def start(plan: Plan, admin_token: str | None) -> list[str]:
    """Start those that are missing or have failed, and wait for all. Gives their names. A failure undoes it."""
    starters = _starters(plan, admin_token)
    wanted = [name for name, needed in _each(plan, list(starters), _needs_start).items() if needed]
    try:
        for name in wanted:
            _kill(plan, name)
            starters[name]()
        for failure in _each(plan, list(starters), _start_failure).values():
            if failure is not None:
                raise failure
        _refresh(plan, GATEWAY_NAME)
        _each(plan, list(map(actor_name, plan.regions)), _refresh)
    except BaseException:
        _each(plan, wanted, _stop)
        raise
    return wanted


def look(plan: Plan) -> dict[str, Any]:
    found = _each(plan, list(_starters(plan, None)), _look)
    return {"gateway": found[GATEWAY_NAME], "regions": [{"region": id, **found[actor_name(id)]} for id in plan.regions]}


def stop(plan: Plan) -> dict[str, str]:
    """Gives why, for each that was killed without having closed."""
    first = {GATEWAY_NAME: _stop(plan, GATEWAY_NAME)}  # Its requests need the regions.
    reasons = first | _each(plan, list(map(actor_name, plan.regions)), _stop)
    return {name: why for name, why in reasons.items() if why}


def _starters(plan: Plan, admin_token: str | None) -> dict[str, Callable[[], object]]:
    regions = {actor_name(id): partial(start_region, plan, id, admin_token) for id in plan.regions}
    return {**regions, GATEWAY_NAME: partial(start_gateway, plan, admin_token)}


def _each(plan: Plan, names: list[str], work: Callable[[Plan, str], Any]) -> dict[str, Any]:
    """At the same time, so that those that do not answer cost one wait in all."""
    abandoned = threading.Event()
    # No thread may outlast this: Ray ends the whole process if one uses it after its shutdown.
    with ThreadPoolExecutor(len(names) or 1, initializer=lambda: setattr(_worker, "abandoned", abandoned)) as pool:
        try:
            return dict(zip(names, pool.map(partial(work, plan), names), strict=True))
        finally:
            abandoned.set()


def _check_wanted() -> None:
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError


def _find(plan: Plan, name: str) -> Any:
    _check_wanted()
    with suppress(ValueError):
        return ray.get_actor(name, plan.namespace)


def _call(plan: Plan, name: str, method: str, seconds: float) -> Any:
    """It waits out a restart."""
    deadline, label = time.monotonic() + seconds, name.replace("-", " ").capitalize()
    while (actor := _find(plan, name)) is not None:
        try:
            asked = getattr(actor, method).remote()
            while not ray.wait([asked], timeout=RETRY_SECONDS)[0] and time.monotonic() < deadline:
                _check_wanted()
            return ray.get(asked, timeout=RETRY_SECONDS)
        except RayTaskError as failure:
            if isinstance(failure.cause, Error):
                raise failure.cause from None
            raise Error("actor_failed", f"{label} raised {_last_line(failure)}") from None
        except GetTimeoutError:
            pass
        except RayError as failure:
            passing = isinstance(failure, ActorUnavailableError | ActorDiedError) and _find(plan, name) is not None
            if not passing:
                hint = "Every node needs the same Python, Ray and worldstore."
                raise Error("actor_failed", f"{label} died: {_last_line(failure)}", hint) from None
        if time.monotonic() >= deadline:
            raise Busy("no_answer", f"{label} did not answer in {seconds:.0f} s. It may be restarting.")
        time.sleep(RETRY_SECONDS)
    raise Busy("no_actor", f"{label} has no actor.", "`worldstore cluster up` starts one.")


def _last_line(failure: Exception) -> str:
    return str(failure).strip().rpartition("\n")[2]


def _needs_start(plan: Plan, name: str) -> bool:
    try:
        return _call(plan, name, "failure", LOOK_SECONDS) is not None
    except Error as error:
        return error.code != "no_answer"


def _start_failure(plan: Plan, name: str) -> Any:
    return _call(plan, name, "failure", START_SECONDS)


def _refresh(plan: Plan, name: str) -> None:
    """So that every URL is known by the time `up` ends. One that misses this asks for itself."""
    with suppress(Error):
        _call(plan, name, "refresh", LOOK_SECONDS)


def _look(plan: Plan, name: str) -> dict[str, Any]:
    try:
        return {"state": "up", **_call(plan, name, "status", LOOK_SECONDS)}
    except Error as error:
        return {"state": "down", "error": error.message}


def _stop(plan: Plan, name: str) -> str | None:
    try:
        _call(plan, name, "stop", STOP_SECONDS)
    except Error as error:
        return None if error.code == "no_actor" else error.message
    finally:
        _kill(plan, name)
    return None


def _kill(plan: Plan, name: str) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    while (actor := _find(plan, name)) is not None:
        if time.monotonic() > deadline:
            raise Busy("no_answer", f"Ray has not removed the actor {name} in {STOP_SECONDS:.0f} s.")
        ray.kill(actor, no_restart=True)
        time.sleep(RETRY_SECONDS)
