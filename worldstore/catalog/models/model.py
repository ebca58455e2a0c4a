"""What the server keeps of a model. All of it is checked and immutable, and every name in it resolves.

The conventions are glTF's: metres, seconds, +Y up, and quaternions as `(x, y, z, w)`. Transforms and keys are as the
GLB has them. `Model.scale` is a uniform scale above the root nodes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = tuple[float, float, float]
Quaternion: TypeAlias = tuple[float, float, float, float]
Floats: TypeAlias = NDArray[np.float64]
Property: TypeAlias = Literal["translation", "rotation", "scale"]
Interpolation: TypeAlias = Literal["LINEAR", "STEP", "CUBICSPLINE"]
ParameterKind: TypeAlias = Literal["float", "bool", "trigger"]


@dataclass(frozen=True)
class Transform:
    """It scales, then rotates, then translates. `rotation` has length 1."""

    translation: Vector = (0.0, 0.0, 0.0)
    rotation: Quaternion = (0.0, 0.0, 0.0, 1.0)
    scale: Vector = (1.0, 1.0, 1.0)


@dataclass(frozen=True)
class Node:
    name: str | None
    parent: int | None
    """A position in `Model.nodes`, which may be later than this node's."""
    rest: Transform
    """Relative to the parent."""


@dataclass(frozen=True)
class Skin:
    name: str | None
    joints: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Channel:
    """The keys of one property of one node. A clip has at most one channel for each."""

    node: int
    property: Property
    interpolation: Interpolation
    times: Floats
    """One or more, strictly increasing, and none below 0."""
    values: Floats
    """Of shape `(keys, 3)`, or `(keys, 4)` for rotations, which have length 1 unless the channel is cubic."""
    in_tangents: Floats | None = None
    """Shaped like `values`, and per second. Only a cubic channel has tangents."""
    out_tangents: Floats | None = None


@dataclass(frozen=True)
class Clip:
    name: str
    duration: float
    """The time of its last key. It may be 0."""
    channels: tuple[Channel, ...]


@dataclass(frozen=True)
class Bounds:
    low: Vector
    high: Vector


@dataclass(frozen=True)
class Socket:
    """Its frame is the node's, then `offset`."""

    name: str
    node: int
    offset: Transform = Transform()


@dataclass(frozen=True)
class ClipEvent:
    clip: str
    """A key of `Model.clips`, never an alias."""
    time: float
    """From 0 to the clip's duration, both included."""
    name: str
    payload: Mapping[str, str]
    gameplay: bool = False


@dataclass(frozen=True)
class Item:
    """How the model is held. A node that the recipe names as a grip is a socket with no offset here."""

    grip: Socket
    support: Socket | None = None
    category: str | None = None


@dataclass(frozen=True)
class Condition:
    """`greater` and `less` compare a float with `value`, and `equals` a bool. `trigger` and `finished` have none."""

    test: Literal["greater", "less", "equals", "trigger", "finished"]
    parameter: str | None = None
    """`None` for `finished`, which holds once the state's clip has played to its end."""
    value: float | bool | None = None


@dataclass(frozen=True)
class Transition:
    to: str
    conditions: tuple[Condition, ...]
    """All must hold. There may be none."""


@dataclass(frozen=True)
class State:
    name: str
    clip: str
    """A key of `Model.clips`, never an alias."""
    transitions: tuple[Transition, ...] = ()
    """In the order written."""
    speed: float = 1.0
    looping: bool = True


@dataclass(frozen=True)
class Graph:
    initial: str
    states: Mapping[str, State]
    parameters: Mapping[str, ParameterKind]
    """All that the conditions read."""


@dataclass(frozen=True, eq=False)
class Model:
    id: str
    hash: str
    """It changes with the GLB's bytes and with the recipe's values."""
    nodes: tuple[Node, ...]
    """In the GLB's order. Those that have names have distinct ones."""
    skins: tuple[Skin, ...]
    clips: Mapping[str, Clip]
    """By the GLB's names, in its order."""
    bounds: Bounds | None
    """Of the meshes at rest, with `scale` applied. `None` if there are none."""
    scale: float
    aliases: Mapping[str, str]
    """The name of a clip, by each of its other names."""
    sockets: Mapping[str, Socket]
    """The recipe's, and the locators'."""
    events: tuple[ClipEvent, ...]
    """In order of time."""
    item: Item | None
    graph: Graph | None

    def clip(self, name: str) -> Clip | None:
        """By an alias, or else by its own name."""
        return self.clips.get(self.aliases.get(name, name))

    def frame(self, name: str) -> Socket | None:
        """The socket of this name, or else the node, as a socket with no offset."""
        nodes = (Socket(name, at) for at, node in enumerate(self.nodes) if node.name == name)
        return self.sockets.get(name) or next(nodes, None)
