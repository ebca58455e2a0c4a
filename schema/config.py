"""Settings that the game master changes while the world runs."""

import worldstore as ws


class Config(ws.Singleton, public=True):
    agents_enabled: bool = True
    """While it is off, nothing moves or acts by itself."""
