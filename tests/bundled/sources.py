"""The realm as a `ws.Module`, for a test that needs other settings, or a mod."""

import importlib
import tomllib

import worldstore as ws
from tests.bundled.stage import ROOT

# On import, since `schema` comes to mean another folder once a test has loaded one.
MODULES = [
    importlib.import_module(f"{folder}.{file.stem}")
    for folder in ("schema", "reducers")
    for file in sorted((ROOT / folder).glob("*.py"))
]


def realm(*mods, **settings):
    own = tomllib.loads((ROOT / "world.toml").read_text(encoding="utf-8"))
    return ws.Module(MODULES, *mods, static_data=ROOT / "static_data", **own | settings)
