"""Tables that stop being declared, as when a mod is uninstalled."""

from typing import Annotated

import pytest

import worldstore as ws
from tests.declare import samples
from tests.migrate.saves import SERIAL, component, query, singleton, table, was

pytestmark = pytest.mark.slow

Body = component("Body")
Mana = component("Mana", points=int)


def naming(policy, optional=False):
    return Annotated[ws.Entity | None if optional else ws.Entity, policy]


def test_rows_of_every_type_return(save, tmp_path):
    samples.write_static_data(tmp_path)
    columns = list(samples.columns())
    fields = {f"c{at}": kind for at, (kind, _) in enumerate(columns)}
    box, ledger = component("Box", **fields), table("Ledger", **fields, id=SERIAL)
    given = [[values[at % len(values)] for _, values in columns] for at in range(9)]
    with save.edit(box, ledger, samples.Monster, static_data=tmp_path) as tx:
        for values in given:
            tx.spawn(box(*values))
            tx.table(ledger).insert(ledger(*values))
        before = repr([list(tx.query(box)), list(tx.table(ledger))])
    with save.open(Body) as world:
        assert "The table box is no longer declared. Its rows (9) are kept" in world.warnings[1]
    with save.edit(box, ledger, samples.Monster, static_data=tmp_path) as tx:
        assert repr([list(tx.query(box)), list(tx.table(ledger))]) == before


def test_they_return_migrated_and_counters_go_on(save):
    spell, moon = table("Spell", id=SERIAL), singleton("Moon", phase=(int, 0))
    with save.edit(Mana, spell, moon) as tx:
        tx.spawn(Mana(3))
        tx.table(spell).delete(tx.table(spell).insert(spell()).id)
        tx.table(moon).patch(phase=2)
    save.rows(Body)
    save.rows(Body, table("Other", id=SERIAL))
    assert save.refusal(component("Mana", points=str)).differences == ("column mana.points was i64 and is now str",)
    mana = component("Mana", left=was(int | None, "points"), most=(int, 9))
    with save.edit(mana, spell, moon) as tx:
        assert (tx.get(1, mana), tx.table(spell).insert(spell()), tx.table(moon).get()) == (
            mana(3, 9),
            spell(2),
            moon(2),
        )


def test_what_they_missed_is_settled(save):
    pet = component("Pet", master=naming(ws.OnDelete.CASCADE))
    fan = component("Fan", {"requires": [Body]}, idol=naming(ws.OnDelete.CLEAR, True))
    debt = table("Debt", {"primary_key": "to"}, to=naming(ws.OnDelete.CASCADE))
    flea = component("Flea", host=naming(ws.OnDelete.CASCADE))
    with save.edit(Body, Mana, pet, fan, debt, flea) as tx:
        king = tx.spawn(Mana(1))
        dog, admirer = tx.spawn(pet(king)), tx.spawn(fan(king))
        tx.spawn(flea(dog))
        tx.table(debt).insert(debt(king))
        tx.table(debt).insert(debt(admirer))
    with save.edit(Body, flea) as tx:
        tx.despawn(king)
        tx.remove(admirer, Body)
    with save.open(Body, Mana, pet, fan, debt, flea) as world:
        found = [
            query(world, text) for text in ("select entity_id from entities", "from fan", "from body", "from debt")
        ]
        assert (found, query(world, "from mana")) == ([[(admirer,)], [(admirer, None)], [(admirer,)], [(admirer,)]], [])


def test_a_restriction_that_was_broken_meanwhile_needs_a_file(save):
    deed = table("Deed", {"primary_key": "land"}, land=naming(ws.OnDelete.RESTRICT))
    with save.edit(deed) as tx:
        tx.table(deed).insert(deed(tx.spawn()))
    with save.edit(Body) as tx:
        tx.despawn(1)
    assert "Deed.land of row 1 names entity 1" in save.refusal(deed).message
    save.write("0001_forfeit", 'm.sql("delete from deed where land not in (select entity_id from entities)")')
    assert save.rows(deed) == []


def test_a_file_changes_them_or_ends_them(save):
    save.spawn(Mana(3), Body())
    save.rows(component("Other"))
    save.write("0001_end", 'm.drop_table("body")', 'm.set("mana", "points", "points / 2")')
    save.rows(component("Other"))
    assert (save.rows(Body), save.rows(component("Mana", points=float))[0].points) == ([], 1.5)


def test_a_rename_without_its_mark_is_pointed_out_and_can_be_marked_later(save):
    save.spawn(Mana(3))
    with save.open(component("Magic", points=int)) as world:
        assert 'If it is now magic, give that class renamed_from="mana".' in world.warnings[1]
    magic = component("Magic", {"renamed_from": "mana"}, points=int)
    assert save.rows(magic) == [magic(3)]


def test_a_late_mark_on_a_table_that_has_rows_needs_a_file(save):
    save.spawn(Mana(3))
    with save.edit(magic := component("Magic", points=int)) as tx:
        tx.set(1, magic(0))
        tx.spawn(magic(4))
    save.accept(save.refusal(magic := component("Magic", {"renamed_from": "mana"}, points=int)))
    assert save.rows(magic) == [magic(3), magic(4)]
