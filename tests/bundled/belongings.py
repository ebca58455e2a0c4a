"""Hands out and reads what characters carry."""


def outfit(copper=0, **items):
    """For `stage.player(inventory_state=outfit(5, chain_mail=1))`."""
    stacks = [{"item": item.replace("_", "-"), "quantity": quantity} for item, quantity in items.items()]
    return {"copper": copper, "items": stacks}


def held(stage, entity):
    """Such as `{"copper": 5, "chain_mail": 1}`, without what there is none of."""
    inventory = stage.get(entity, "inventory_state")
    items = {stack.item.replace("-", "_"): stack.quantity for stack in inventory.items}
    assert len(items) == len(inventory.items)
    return items | ({"copper": inventory.copper} if inventory.copper else {})


def lying(stage, layer):
    with stage.world.transaction() as tx:
        return tx.within("location_state", (0, 0, 0), 1000, layer, space=stage.space)


def place(stage, archetype, x=0.0, **patch):
    [entity] = stage.world.call("world.spawn", archetype=archetype, at=[x, 0, 0], space=stage.space, patch=patch)
    return entity


def pile(stage, item, quantity=1, x=0.0):
    return place(stage, "srd:item", x, item_state={"item": item, "quantity": quantity})


def kill(stage, entity):
    stage.world.call("damage", target=entity, amount=10_000)


def deeds(stage, actor):
    query = "select payload ->> 'deed' as deed from events where (payload ->> 'actor') = ? order by sequence"
    return stage.world.sql(query, [str(actor)])["deed"].to_pylist()
