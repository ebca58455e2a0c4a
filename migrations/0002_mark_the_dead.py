"""`health_state.life` appears by itself, as `conscious`. Before it, whoever was at 0 hit points was dead."""

import worldstore as ws


def migrate(m: ws.Migration) -> None:
    m.sql("update health_state set life = 'dead' where current <= 0")
    m.drop_table("brain")
