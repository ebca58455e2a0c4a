"""A client for a served world: calls, SQL, and a cache that subscriptions keep up to date. It needs no world's code.

`protocol` and what it uses do no I/O. `link` runs it over a socket, under both `AsyncClient` and `Client`.
"""

from worldstore.client.async_client import AsyncClient
from worldstore.client.cache import Cache, CachedTable, Change
from worldstore.client.subscription import Event, Subscription
from worldstore.client.sync_client import Client
from worldstore.client.values import Row

__all__ = ["AsyncClient", "Cache", "CachedTable", "Change", "Client", "Event", "Row", "Subscription"]
