"""A load generator for `/v1/live`. It sends prepared bytes and only counts the replies, to stay cheap."""

import time
from collections.abc import Iterable, Sequence
from itertools import cycle, islice

from benchmarks.live_socket import LiveSocket, arrivals
from benchmarks.measuring import BenchmarkFailed, Sample


class LiveLoad:
    """Each socket has `in_flight` calls unanswered. They are sent in order, round and round, and all must succeed."""

    def __init__(self, sockets: Sequence[LiveSocket], reducer: str, arguments: Iterable[bytes], in_flight: int) -> None:
        self.acknowledged = 0
        self._sent = 0
        self._sockets = sockets
        self._in_flight = in_flight
        call = b'{"type":"call","id":%d,"reducer":"%b","args":%b}'
        self._calls = cycle([call % (id, reducer.encode(), each) for id, each in enumerate(arguments)])

    def run(self, seconds: float) -> Sample:
        """Send for `seconds`, and then wait for the last replies."""
        before, started, cpu_before = self.acknowledged, time.perf_counter(), time.thread_time()
        for socket in self._sockets:
            self._send(socket, self._in_flight)
        for socket, frame in arrivals(self._sockets):
            results = frame.count(b'{"type":"result",')
            if results != frame.count(b'{"type":'):
                raise BenchmarkFailed(f"The server replied: {frame.decode()}")
            self.acknowledged += results
            if time.perf_counter() < started + seconds:
                self._send(socket, results)
            elif self.acknowledged == self._sent:
                break
        elapsed = time.perf_counter() - started
        return Sample((self.acknowledged - before) / elapsed, (time.thread_time() - cpu_before) / elapsed)

    def _send(self, socket: LiveSocket, count: int) -> None:
        socket.send(b"[%b]" % b",".join(islice(self._calls, count)))
        self._sent += count
