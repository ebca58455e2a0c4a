"""The equipment of the SRD 5.1. See static_data/CREDITS.md."""

import worldstore as ws
from schema.rules import DamageType


class Equipment(ws.StaticTable, source="equipment.csv", public=True):
    """A kind of item. The cost, in copper, and the weight are for `quantity` of them."""

    key: str
    name: str
    category: str  # weapon, armor, adventuring-gear, tools or mounts-and-vehicles
    subcategory: str  # such as simple-melee or martial-ranged; for armor, light, medium, heavy or shield
    cost_cp: int
    weight_lb: float | None
    quantity: int

    damage_dice: str | None
    damage_type: ws.Ref[DamageType] | None
    two_handed_dice: str | None
    range_ft: int | None  # when shot or thrown
    long_range_ft: int | None
    properties: list[str]

    armor_base_ac: int | None  # a bonus, for a shield
    armor_dex_bonus: bool | None
    armor_max_dex_bonus: int | None
    strength_minimum: int | None
    stealth_disadvantage: bool | None
