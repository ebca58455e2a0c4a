"""Each actor's copy of the regions' URLs. The gateway asks the regions, and they ask it, so the cost is linear."""

import threading
from abc import ABC, abstractmethod
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, Self

import ray

from worldstore.cluster.handle import GATEWAY_NAME, Cluster
from worldstore.errors import Error

REFRESH_SECONDS = 0.5
ANSWER_SECONDS = 1.0
"""One that takes longer is not asked again meanwhile, and what was known of it stands."""


class _Copy(ABC):
    """Inside `with`, a thread keeps it fresh. Nothing that it misses is lost: a URL is only where to try."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.urls: dict[int, str] = {}
        """Replaced, and never changed."""
        self._lock, self._stopping = threading.Lock(), threading.Event()

    def get(self, region: int, /) -> str | None:
        return self.urls.get(region)

    def refresh(self) -> None:
        with self._lock:
            self._refresh()

    @abstractmethod
    def _refresh(self) -> None: ...

    def _keep_fresh(self) -> None:
        while not self._stopping.wait(REFRESH_SECONDS):
            self.refresh()

    def __enter__(self) -> Self:
        self.refresh()
        threading.Thread(target=self._keep_fresh, name="worldstore-directory", daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()


class GatewayDirectory(_Copy):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._asked: dict[int, Future[str]] = {}

    def _refresh(self) -> None:
        urls = dict(self.urls)
        for region in set(self._cluster.regions) - self._asked.keys():
            try:
                self._asked[region] = self._cluster.ask(region, "url").future()
            except Exception:  # Ray's own store may be away.
                urls.pop(region, None)
        wait(self._asked.values(), ANSWER_SECONDS)
        for region in self._cluster.regions:
            if region in self._asked and self._asked[region].done():
                urls.pop(region, None)  # The port of a region that is down may become a stranger's.
                with suppress(Error), self._cluster.reaching(region):
                    urls[region] = self._asked.pop(region).result()
        self.urls = urls


class RegionDirectory(_Copy):
    """While the gateway is down, what it last said stands."""

    _gateway: Any = None
    _asked: "Future[dict[int, str]] | None" = None

    def _refresh(self) -> None:
        try:
            if self._asked is None:
                self._gateway = self._gateway or ray.get_actor(GATEWAY_NAME, self._cluster.plan.namespace)
                self._asked = self._gateway.urls.remote().future()
            if wait([self._asked], ANSWER_SECONDS).done:
                self.urls, self._asked = self._asked.result(), None
        except Exception:
            self._gateway = self._asked = None  # Its name may pass to a new actor.
