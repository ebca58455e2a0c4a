"""Settings that the game master changes while the world runs."""

import worldstore as ws


class Config(ws.Singleton, public=True):
    agents_enabled: bool = True
    """While it is off, nothing moves or acts by itself."""
    model_calls_per_hour: ws.u16 = 300
    """How often the whole realm may turn to a language model, if one is configured."""
