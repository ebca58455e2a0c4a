"""A fighter who hunts the weakest monsters of a served realm: `python examples/bot.py http://127.0.0.1:8000`."""

import argparse
import math
import time
from collections.abc import Mapping

import worldstore as ws
from worldstore.client import Client, Event, Row

SIGHT = 1000.0
REACH = 5.0
MAX_CHALLENGE = 0.25
THINK_SECONDS = 0.25
SEEN = ["location_state", "health_state", "creature", "enemy_state"]
SCORES = {"strength": 15, "dexterity": 13, "constitution": 14, "intelligence": 8, "wisdom": 12, "charisma": 10}


class Bot:
    """It decides from the client's cache alone, which the server keeps up to date."""

    def __init__(self, client: Client, name: str) -> None:
        self.client, self.kills = client, 0
        self.me = client.call("create_character", name=name, character_class="fighter", scores=SCORES)
        weak = client.sql("select key from monster where challenge_rating <= ?", [MAX_CHALLENGE])
        self.weak = set(weak["key"].to_pylist())
        self.prey: int | None = None
        client.subscribe_area(SEEN, follow=self.me, radius=SIGHT)
        client.subscribe_events(self.hear, kinds=["world_event_log"])

    def hear(self, event: Event) -> None:
        if self.me in (event.payload.actor, event.payload.target):
            print(event.payload.text, flush=True)

    def act(self) -> bool:
        """Gives whether it is still alive."""
        world = self.client.cache.snapshot()
        health, places = world["health_state"], world["location_state"]
        if health[self.me].life != "conscious":
            return bool(health[self.me].life != "dead")
        if self.prey not in health:
            self.prey = self.choose_prey(world)
        if self.prey is None:
            return True
        if feet(places[self.me], places[self.prey]) > REACH:
            self.client.call("move", x=places[self.prey].x, z=places[self.prey].z)
        elif health[self.prey].life != "dead":
            self.client.call("attack", target=self.prey)
        else:
            corpse, self.prey, self.kills = self.prey, None, self.kills + 1
            print(f"Found {self.client.call('loot', source=corpse).copper} copper.", flush=True)
        return True

    def choose_prey(self, world: Mapping[str, Mapping[int, Row]]) -> int | None:
        places, health = world["location_state"], world["health_state"]
        weak = (each for each in world.get("enemy_state", ()) if world["creature"][each].monster in self.weak)
        living = (each for each in weak if health[each].life != "dead")
        return min(living, key=lambda each: feet(places[self.me], places[each]), default=None)


def feet(one: Row, other: Row) -> float:
    return math.dist((one.x, one.z), (other.x, other.z))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", default="http://127.0.0.1:8000")
    parser.add_argument("--kills", type=int, default=3, help="stop after this many (default: 3)")
    options = parser.parse_args()
    with Client(options.url, new_identity=True) as client:
        bot = Bot(client, f"Bot {str(client.identity)[:8]}")
        print(f"Setting out as entity {bot.me}. The nearest prey may be a few minutes' walk away.", flush=True)
        while bot.kills < options.kills:
            try:
                if not bot.act():
                    break
            except ws.Rejected as refusal:  # The world has moved on since the cache was read, or the round is not over.
                if refusal.code not in ("too_soon", "out_of_reach"):
                    print(refusal.message, flush=True)
            time.sleep(THINK_SECONDS)


if __name__ == "__main__":
    try:
        main()
    except ws.Error as error:
        raise SystemExit(str(error)) from None
    except KeyboardInterrupt:
        pass
