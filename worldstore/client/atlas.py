"""Which region of a cluster a client is in, and where the others are served. On one machine it has nothing to do."""

from contextlib import suppress
from typing import Any

from worldstore.client import failures
from worldstore.client.routes import Routes
from worldstore.errors import Error, NotFound, quote


class Leaving(Exception):
    """The connection is not the one to keep. A `url` of `None` is yet to be found."""

    def __init__(self, region: int, url: str | None) -> None:
        self.region, self.url = region, url


class Atlas:
    def __init__(self, entry: Routes, region: int | None) -> None:
        self.entry = self.here = entry
        """The routes at the URL that was given, and those of the region to connect to."""
        self.region = region
        self.has_gateway = False
        self.is_cluster = False
        self._urls: dict[int, str] = {}

    def greeted(self, greeting: dict[str, Any]) -> None:
        """Raises unless it is that of the region that was meant. An address may pass from one region to another."""
        if (region := greeting.get("region")) is not None:
            is_first, self.is_cluster, self._urls[region] = not self.is_cluster, True, self.here.url
            if self.region not in (None, region):
                if is_first:
                    raise Leaving(self.region, None)
                message = f"Region {self.region} is down: its address is now region {region}'s."
                raise failures.Unavailable("region_down", message)
            self.region = region

    async def first_region(self, follow: int | str | None) -> Leaving:
        """For an entry that has turned out to be a gateway."""
        self.has_gateway = True
        if self.region is not None:
            return Leaving(self.region, None)
        # Without a name, a gateway gives the player's region, or the home region for someone who has none.
        place = await self.entry.locate({"entity": follow} if isinstance(follow, int) else {})
        return Leaving(place["region"], place["url"])

    async def go(self, leaving: Leaving) -> None:
        self.region, self.is_cluster = leaving.region, True
        if leaving.url is None:
            await self.refresh(leaving.region)
        else:
            self._urls[leaving.region] = leaving.url
        self.here = self.routes_of(leaving.region)

    async def look_again(self) -> None:
        """After a failure to connect: a region that restarts may have another address."""
        if self.is_cluster and self.region is not None:
            with suppress(failures.Unavailable):
                await self.go(Leaving(self.region, None))

    def routes_of(self, region: int) -> Routes:
        if region not in self._urls:
            raise _no_address(region)
        return self.entry.at(self._urls[region])

    def learn(self, region: int, url: str | None) -> None:
        if url is not None:
            self._urls[region] = url

    async def refresh(self, wanted: int) -> None:
        """Ask the entry for every address, or failing that any region that is known."""
        failure = failures.unreachable(self.entry.url, "no region answers")
        for url in dict.fromkeys([self.entry.url, *self._urls.values()]):
            try:
                listed = await self.entry.at(url).regions()
            except Error as error:
                failure = error if failures.is_transient(error) or url == self.entry.url else failure
                continue
            if wanted not in (ids := [each["id"] for each in listed]):
                hint = f"The regions are {', '.join(map(str, ids))}."
                raise NotFound("unknown_region", f"There is no region {quote(wanted)}.", hint)
            for each in listed:
                self.learn(each["id"], each["url"])
            if listed[ids.index(wanted)]["url"] is not None:
                return
            failure = _no_address(wanted)
        raise failure


def _no_address(region: int) -> Error:
    return failures.Unavailable("region_down", f"Region {region} is down: it has no address.")
