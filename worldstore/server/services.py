"""The parts that every route shares."""

import asyncio

from worldstore.server.bodies import Bodies
from worldstore.server.calls import Calls
from worldstore.server.flusher import Flusher
from worldstore.server.history_desk import HistoryDesk
from worldstore.server.live.desk import Desk
from worldstore.server.metrics import Metrics
from worldstore.server.rates import Rates
from worldstore.server.read_pool import ReadPool
from worldstore.server.reducer_timing import ReducerTiming
from worldstore.server.tokens import Tokens
from worldstore.server.warden import Warden
from worldstore.world.gateway import Gateway
from worldstore.world.jobs import Jobs


class Services:
    """Make and use it on the event loop's thread."""

    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.tokens = Tokens(gateway.files, gateway.data_folder, gateway.registry, gateway.config.oidc)
        self.bodies = Bodies(gateway.config.limits.body_bytes)
        self.metrics = Metrics()
        self.flusher = Flusher(gateway, self.metrics.flush_seconds.observe)
        self.rates = Rates(gateway.config.limits)
        self.calls = Calls(gateway, self.flusher, self.rates)
        self.live = Desk(gateway, self.flusher, self.calls, self.tokens, self.rates)
        self.warden = Warden(self.tokens, self.live)
        self.reads = ReadPool(gateway.config.limits)
        self.history = HistoryDesk(gateway)
        self.jobs = Jobs()
        self.timing = ReducerTiming(gateway.reducers)
        self.metrics.watch(gateway, self.calls, self.reads, self.live, self.timing)

    async def aclose(self) -> None:
        self.warden.close()
        await asyncio.to_thread(self.jobs.close)  # A restore needs the loop, to hold calls and to let them go.
        await asyncio.to_thread(self.gateway.stop_schedules)
        self.timing.close()
        self.live.close()
        self.reads.close()
        self.flusher.close()
