"""One request's way from region to region, without I/O. A gateway and a client both follow it."""

from typing import Any

from worldstore.client.failures import Unavailable
from worldstore.errors import ConstraintViolation

SPARE_HOPS = 16
"""Besides one for each region, since each may hold an old forwarding address."""
MAX_HOP_NUMBER = 9999
FIRST_PAUSE_SECONDS = 0.002
MAX_PAUSE_SECONDS = 0.25


class Trail:
    """Send the request to `region`. Give each 421 to `turn`, wait as long as that says, and send it again."""

    def __init__(
        self,
        region: int,
        region_count: int,
        wait_seconds: float,
        target: int | str | None = None,
        *,
        firm: bool = False,
    ) -> None:
        """The request runs where `target` is. Unless that is `firm`, it goes on when its reducer needs another."""
        self.region, self.target, self._firm = region, target, firm
        self._hop, self._hops_left = 0, region_count + SPARE_HOPS
        self._seconds_left, self._pause_seconds = wait_seconds, 0.0
        self._visited: set[int] = set()
        self._needs: list[tuple[int, Any]] = []
        """Each region where the reducer ran and missed an entity, with that entity."""

    def query(self) -> dict[str, int | str]:
        """For a call."""
        return {"region": self.region, "hop": self._hop, **({} if self.target is None else {"entity": self.target})}

    def turn(self, refusal: dict[str, Any]) -> float:
        """Raises if the way has no end. The request has then taken effect nowhere."""
        entity = refusal.get("entity")
        if refusal["code"] == "entity_in_transit":
            if self._seconds_left <= 0:
                message = f"Entity {entity} is still on its way from region {self.region} to {refusal['region']}."
                raise Unavailable("entity_in_transit", message, "That region may be down. Try again later.")
            return self._pause()
        fresh = not refusal.get("replayed")
        if refusal.get("by_reducer"):
            if fresh:
                self._check_is_one_region(entity)
            self.target = self.target if self._firm else None
        self._hop, self._hops_left = self._hop + 1, self._hops_left - fresh
        if self._hops_left < 0 or self._hop > MAX_HOP_NUMBER:
            raise Unavailable("too_many_hops", f"The request was sent on {self._hop} times, and did not catch up.")
        if fresh:
            self._visited.add(self.region)
        self.region = refusal["region"]
        # A circle lasts only until a message between those regions has arrived.
        return self._pause() if self.region in self._visited else 0.0

    def _check_is_one_region(self, entity: Any) -> None:
        need = self.region, entity
        since = self._needs[self._needs.index(need) :] if need in self._needs else []
        others = [self.target] if self._firm else [each for _, each in since if each != entity]
        if others:
            message = f"The call needs {_name(others[-1])}, in region {self.region}, and {_name(entity)}, which is not."
            hint = "Transfer one of them first, or reach the other with tx.send."
            raise ConstraintViolation("several_regions", f"{message} No transaction spans two regions.", hint)
        self._needs.append(need)

    def _pause(self) -> float:
        self._pause_seconds = min(MAX_PAUSE_SECONDS, max(FIRST_PAUSE_SECONDS, 2 * self._pause_seconds))
        self._seconds_left -= self._pause_seconds
        return self._pause_seconds


def _name(entity: Any) -> str:
    return "the caller's player" if entity in (None, "player") else f"entity {entity}"
