"""The parts that every route shares."""

from worldstore.server.bodies import Bodies
from worldstore.server.calls import Calls
from worldstore.server.flusher import Flusher
from worldstore.server.metrics import Metrics
from worldstore.server.read_pool import ReadPool
from worldstore.server.tokens import Tokens
from worldstore.world.gateway import Gateway


class Services:
    """Make and use it on the event loop's thread."""

    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.tokens = Tokens(gateway.files, gateway.data_folder)
        self.bodies = Bodies(gateway.config.limits.body_bytes)
        self.metrics = Metrics()
        self.flusher = Flusher(gateway, self.metrics.flush_seconds.observe)
        self.calls = Calls(gateway, self.flusher)
        self.reads = ReadPool(gateway.config.limits)
        self.metrics.watch(gateway, self.calls, self.reads)

    def close(self) -> None:
        self.reads.close()
        self.flusher.close()
