"""The table `death_toll` appears by itself, empty. In a world saved before it, those who lie dead are counted."""

import worldstore as ws


def migrate(m: ws.Migration) -> None:
    m.insert(
        "death_toll",
        """
        select monster, count(*) as deaths
        from creature join health_state using (entity_id)
        where current <= 0
        group by monster
        """,
    )
