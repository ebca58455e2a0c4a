"""Three real region servers and a gateway, on threads of this process. No Ray."""

import sys
import threading
from contextlib import ExitStack, contextmanager

import httpx

import worldstore as ws
from tests.regions import caravans
from tests.regions.caravans import Position, Purse
from tests.server.process import WAIT_SECONDS
from worldstore.cluster.gateway import GatewayApp, serve_gateway
from worldstore.server.listener import listen, local_url
from worldstore.server.running import run_on
from worldstore.server.tokens import read_admin_token
from worldstore.spacetime.adapter import Spacetime


class Earned(ws.Event, public=True):
    region: int
    gold: int


@ws.reducer(public=True)
def where(tx) -> int:
    return tx.region


@ws.reducer(public=True)
def give(tx, to: ws.Entity, then_to: int | None = None) -> list[int]:
    """Gives the region and the new sum."""
    tx.patch(to, Purse, gold=(gold := tx.get(to, Purse).gold + 1))
    tx.emit(Earned(tx.region, gold))
    if then_to is not None:
        tx.transfer(to, then_to)
    return [tx.region, gold]


@ws.reducer(public=True)
def earn(tx, then_to: int | None = None) -> list[int]:
    """Like many a game's reducer, it takes an absent player for none, and raises no `Moved`."""
    if not tx.exists(player := tx.player(tx.caller)):
        raise ws.Rejected("no_character")
    return give(tx, player, then_to)


@ws.reducer(public=True)
def compare(tx, one: ws.Entity, other: ws.Entity) -> int:
    return tx.get(one, Purse).gold - tx.get(other, Purse).gold


def module(**settings):
    return caravans.module(Earned, where, give, earn, compare, **settings)


class Running:
    def __init__(self, serve):
        """`serve(listener, stopping, ready)` runs on a thread."""
        self._listener, self._stopping, ready = listen("127.0.0.1", 0), threading.Event(), threading.Event()
        self.url = local_url(self._listener)
        self._thread = threading.Thread(target=serve, args=(self._listener, self._stopping, ready.set), daemon=True)
        self._thread.start()
        assert ready.wait(WAIT_SECONDS)

    def stop(self):
        self._stopping.set()
        self._thread.join()
        self._listener.close()


class Land:
    """Deliveries are made all the time, except inside `held`."""

    def __init__(self, data, **settings):
        self._exits = ExitStack()
        self._exits.callback(sys.setswitchinterval, sys.getswitchinterval())
        self.module, self.directory, self._servers = module(**settings), {}, {}
        self.regions = self._exits.enter_context(ws.Regions.open(self.module, data))
        for region in self.regions:
            self.start(region)
        self.admin_token = read_admin_token(data)
        self.http = self._exits.enter_context(httpx.Client(timeout=WAIT_SECONDS, trust_env=False, verify=False))
        self.url = self.new_gateway()
        self._post_lock, self._closing = threading.RLock(), threading.Event()
        self._courier = threading.Thread(target=self._carry, daemon=True)
        self._courier.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._closing.set()
        self._courier.join()
        for server in self._servers.values():
            server._stopping.set()
        for server in self._servers.values():
            server.stop()
        self._exits.close()

    def new_gateway(self, directory=None, mounted=(), **limits):
        config = self.module.config
        config = config.model_copy(update={"limits": config.limits.model_copy(update=limits)})
        app = GatewayApp(config, self.directory if directory is None else directory)
        for path, handler in mounted:
            app.mount(path, handler)
        running = self._servers[app] = Running(lambda *parts: serve_gateway(app, *parts))
        return running.url

    def start(self, region):
        def mount(services):
            services.gateway.border.directory = self.directory
            return Spacetime(services)

        def serve(listener, stopping, ready):
            run_on(self.regions[region], listener, lambda url: ready(), [mount], stopping)

        self._servers[region] = Running(serve)
        self.directory[region] = self._servers[region].url

    @contextmanager
    def down(self, region):
        """It comes back on another port."""
        self._servers[region].stop()
        try:
            yield
        finally:
            self.start(region)

    def _carry(self):
        while not self._closing.wait(0.005):
            self.deliver()

    def deliver(self):
        with self._post_lock:
            self.regions.deliver()

    def held(self):
        return self._post_lock

    def spawn(self, region, *parts, x=-1.0):
        return int(caravans.spawn(self.regions[region], Position(x), *parts))

    def holder(self, entity):
        self.deliver()
        (region,) = caravans.holders(self.regions, entity)
        return region

    def gold(self, entity):
        return self.regions[self.holder(entity)].get(entity, Purse).gold

    def move(self, entity, *regions):
        for region in regions:
            self.regions[self.holder(entity)].call("travel", who=entity, region=region)
            self.deliver()

    def new_player(self):
        """The token and the entity."""
        token = self.post("/v1/identity", token="").json()["token"]
        return token, int(self.call("me", token=token))

    def send(self, method, path, body=None, *, token=None, key=None, url=None):
        """As the admin, unless `token` is another or empty."""
        headers = {} if token == "" else {"authorization": f"Bearer {token or self.admin_token}"}
        headers |= {"idempotency-key": key} if key else {}
        return self.http.request(method, (url or self.url) + path, json=body, headers=headers)

    def get(self, path, **options):
        return self.send("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.send("POST", path, body, **options)

    def call(self, reducer_and_query, arguments=None, **options):
        reply = self.post(f"/v1/call/{reducer_and_query}", arguments, **options)
        assert reply.status_code == 200, reply.text
        return reply.json()["result"]
