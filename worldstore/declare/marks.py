"""What goes in a field's annotation: sized numbers, entity ids, static references and field marks."""

from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Annotated, Any, NewType, TypeVar

from worldstore.declare.types import Field, FloatType, IntType

i8 = Annotated[int, IntType(8, signed=True)]
i16 = Annotated[int, IntType(16, signed=True)]
i32 = Annotated[int, IntType(32, signed=True)]
i64 = Annotated[int, IntType(64, signed=True)]
u8 = Annotated[int, IntType(8, signed=False)]
u16 = Annotated[int, IntType(16, signed=False)]
u32 = Annotated[int, IntType(32, signed=False)]
u64 = Annotated[int, IntType(64, signed=False)]
f32 = Annotated[float, FloatType(32)]
f64 = Annotated[float, FloatType(64)]

Entity = NewType("Entity", int)
"""An entity's id: `region << 56 | counter`."""
REGION_SHIFT = 56


class Mark(Enum):
    INDEX = "Index"
    UNIQUE = "Unique"
    AUTO_INCREMENT = "AutoIncrement"


Index = Mark.INDEX
Unique = Mark.UNIQUE
AutoIncrement = Mark.AUTO_INCREMENT


class OnDelete(Enum):
    """What happens to a row when the entity that one of its columns names is despawned."""

    CASCADE = "cascade"
    """Delete the table's row, or despawn the component's entity."""
    CLEAR = "clear"
    """Set the column to `None`."""
    RESTRICT = "restrict"
    """Fail the transaction if the row still names the entity at commit."""


class Bind(Enum):
    """A field that a spawn fills in. A changed archetype never overwrites what was bound."""

    YAW = "yaw"
    SCALE = "scale"
    SEED = "seed"
    """A number derived from the world's seed, the entity's id and the transaction's number."""


class RenamedFrom:
    """Marks a field that stored rows have under an older name. Give several if it was renamed more than once."""

    def __init__(self, name: str, *more: str) -> None:
        self.names = (name, *more)


def former_names(field: Field) -> list[str]:
    return [name for mark in field.marks if isinstance(mark, RenamedFrom) for name in mark.names]


@dataclass(frozen=True)
class Members:
    """For `visible_to`: the identities that `table` lists under the same value of `on` as the row has.

    `on` is a field of both classes, or `(own field, the table's field)`. A row of `table` lists the identity in its one
    `Identity` field, or in the field `identity`. A component without one lists its entity's owner.
    """

    table: Any
    on: str | tuple[str, str]
    identity: str | None = None


@dataclass(frozen=True)
class RefTarget:
    table: Any


if TYPE_CHECKING:
    from typing_extensions import TypeAliasType

    _Target = TypeVar("_Target")
    Ref = TypeAliasType("Ref", str, type_params=(_Target,))
else:

    class Ref:
        """`Ref[Monster]` is a `str` that must be a key of the static table `Monster`."""

        def __class_getitem__(cls, table):
            return Annotated[str, RefTarget(table)]
