"""A TCP relay on loopback, which can cut the connections that go through it."""

import asyncio
import threading
from contextlib import suppress


class Relay:
    """`cut(direction, data)` is asked of all that a WebSocket carries: it gives how many bytes still pass, or None."""

    def __init__(self, port):
        self.port, self.cut, self.refusing = port, lambda direction, data: None, False
        self.cuts = {"up": 0, "down": 0}
        self._writers, self._loop = set(), asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._do(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def go_down(self):
        self.refusing = True
        self._do(self._drop_all())

    def come_back(self):
        self.refusing = False

    def _do(self, work):
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _drop_all(self):
        for writer in list(self._writers):
            writer.transport.abort()

    async def _stop(self):
        self.refusing = True
        await asyncio.sleep(0.01)  # For a connection that is just being accepted.
        self._server.close()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            await self._drop_all()
            await asyncio.wait(others, timeout=0.05)

    async def _serve(self, reader, writer):
        ends = [writer]
        self._writers.add(writer)
        with suppress(OSError):
            if not self.refusing and (first := await reader.read(65536)):
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.port)
                ends.append(far_writer)
                self._writers.add(far_writer)
                far_writer.write(first)
                live = b"/v1/live" in first
                up, down = (
                    self._pump(reader, far_writer, live and "up"),
                    self._pump(far_reader, writer, live and "down"),
                )
                pumps = [asyncio.create_task(up), asyncio.create_task(down)]
                await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
                for pump in pumps:
                    pump.cancel()
        for end in ends:
            self._writers.discard(end)
            end.close()
            with suppress(OSError):
                await end.wait_closed()

    async def _pump(self, reader, writer, direction):
        with suppress(OSError):
            while data := await reader.read(65536):
                passing = self.cut(direction, data) if direction else None
                writer.write(data[:passing])
                if passing is not None:
                    self.cuts[direction] += 1
                    return
                await writer.drain()
