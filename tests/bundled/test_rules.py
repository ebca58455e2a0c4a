"""The rules of play, in one file so that they share one world. Every expected number is worked out from the SRD."""

import math
from datetime import timedelta

import pytest

import worldstore as ws
from reducers.attacks import threat_range
from reducers.characters import Scores
from schema.advancement import Rest
from schema.spell_effects import Point
from tests.bundled.loaded_dice import always, rolls
from tests.bundled.stage import Player, rejected

ARRAY = Scores(15, 14, 13, 12, 10, 8)
TOUGH = {"current": 1000, "maximum": 1000}


@pytest.fixture
def wait(world, clock):
    """Jumps, so that the agents' idle ticks in between become one."""

    def wait(**span):
        clock.advance(timedelta(**span or {"seconds": 6}))
        world.run_schedules()

    return wait


def health(stage, creature):
    return stage.get(getattr(creature, "entity", creature), "health_state")


def dummy(stage, x=5.0, z=0.0, key="commoner"):
    """A commoner has AC 10 and no modifiers."""
    monster = stage.monster(key, x, z)
    stage.patch(monster, health_state=TOUGH)
    return monster


def armed(stage, weapon=None, character_class="fighter", level=1, items=None, armor=None, shield=None, **scores):
    held = dict.fromkeys(filter(None, [weapon, armor, shield]), 1) | (items or {})
    stacks = [{"item": item, "quantity": quantity} for item, quantity in held.items()]
    return stage.player(
        character_class=character_class,
        character_state={"level": level, "hit_dice": level},
        ability_score_state=scores,
        inventory_state={"items": stacks, "weapon": weapon, "armor": armor, "shield": shield},
    )


def caster(stage, *spells, level=1, character_class="wizard", slots=(2,) * 9):
    """With +3 for its spells: +5 to hit and DC 13 at first level."""
    player = armed(stage, None, character_class, level, intelligence=16, wisdom=16, charisma=16)
    stage.patch(player.entity, spell_slot_state={"slots": list(slots), "spells": list(spells)})
    return player


def carried(stage, player):
    return {stack.item: stack.quantity for stack in stage.get(player.entity, "inventory_state").items}


def amounts(outcomes):
    return [outcome.amount for outcome in outcomes]


class TestCharacters:
    def create(self, stage, character_class="fighter", identity=None, **changes):
        identity = identity or ws.Identity.generate()
        client = stage.world.as_caller(identity)
        arguments = {"name": f"N{identity[:12]}", "character_class": character_class, "scores": ARRAY} | changes
        return Player(client, identity, client.call("create_character", **arguments))

    def test_each_class_starts_with_its_hit_die_and_a_kit_in_a_town(self, stage):
        dice = {"barbarian": 12, "fighter": 10, "paladin": 10, "ranger": 10, "sorcerer": 6, "wizard": 6}
        for each in [*dice, "bard", "cleric", "druid", "monk", "rogue", "warlock"]:
            hero = self.create(stage, each)
            assert health(stage, hero).current == health(stage, hero).maximum == dice.get(each, 8) + 1
            assert stage.get(hero.entity, "inventory_state").weapon in carried(stage, hero)
            assert stage.get(hero.entity, "location_state").space == 0

    def test_refusals(self, stage):
        taken = self.create(stage, name="Éowyn d'Or")
        for code, changes in [
            ("character_exists", {"identity": taken.identity}),
            ("name_taken", {"name": "Éowyn d'Or"}),
            ("name_taken", {"name": "Maren Holt"}),
            *[("invalid_name", {"name": name}) for name in ("", " a", "a\n", "=1+1", "a" * 41)],
            *[("invalid_scores", {"scores": ws.replace(ARRAY, charisma=score)}) for score in (9, 7, 16)],
            *[("invalid_skills", {"skills": each}) for each in (["arcana"], ["history"] * 2)],
            ("invalid_skills", {"skills": ["history", "insight", "survival"]}),
            ("invalid_spells", {"spells": ["fire-bolt"]}),
            *[
                ("invalid_spells", {"character_class": "wizard", "spells": spells.split()})
                for spells in (
                    "fireball",
                    "cure-wounds",
                    "light light",
                    "light fire-bolt acid-splash chill-touch",
                    "sleep shield magic-missile",
                )
            ],
        ]:
            with rejected(code):
                self.create(stage, **changes)
        with rejected("not_a_player"):
            stage.world.call("create_character", name="God", character_class="monk", scores=ARRAY)

    def test_a_successor_starts_afresh_and_with_nothing_worth_dying_for(self, stage):
        identity = ws.Identity.generate()
        with stage.world.connect(identity):
            first = self.create(stage, identity=identity)
            stage.world.call("award_experience", character=first.entity, amount=900)
            stage.world.call("damage", target=first.entity, amount=999)
            second = self.create(stage, "wizard", identity)
            place = stage.get(second.entity, "location_state")
            with stage.world.transaction() as tx:
                assert second.entity in tx.within("location_state", (place.x, place.y, place.z), 1, "creature")
        assert stage.get(second.entity, "character_state").level == 1
        assert carried(stage, second) == {"quarterstaff": 1}
        assert stage.get(second.entity, "inventory_state").copper == 0

    def test_a_kill_gives_experience_and_a_level(self, stage):
        ann, ogre = armed(stage, constitution=14), stage.monster("ogre", 5)
        stage.patch(ogre, health_state={"current": 1})
        with rolls(15):
            ann.call("attack", target=ogre)
        sheet = stage.get(ann.entity, "character_state")
        assert (sheet.experience, sheet.level, sheet.hit_dice, health(stage, ann).maximum) == (450, 2, 2, 20 + 6 + 2)
        assert all(
            f"{sheet.name} {deed} the ogre." in str(stage.world.events(tag=deed)) for deed in ("attacked", "killed")
        )

    def test_levels_and_their_slots(self, stage):
        wizard, warlock = caster(stage, slots=[1]), caster(stage, character_class="warlock", slots=[0])
        for amount, level in [(299, 1), (1, 2), (6200, 5)]:
            for each in (wizard, warlock):
                assert stage.world.call("award_experience", character=each.entity, amount=amount) == level
        assert stage.get(wizard.entity, "spell_slot_state").slots[:4] == [3, 3, 2, 0]
        assert stage.get(warlock.entity, "spell_slot_state").slots[:4] == [0, 0, 1, 0]
        assert stage.world.call("award_experience", character=wizard.entity, amount=2**31 - 1) == 20

    def test_a_known_spell_is_swapped_once_for_a_level(self, stage):
        bard = caster(stage, "light", "sleep", "bane", character_class="bard")
        with rejected("invalid_spells"):
            bard.call("choose_spells", spells=["light", "sleep", "heroism"])
        stage.world.call("award_experience", character=bard.entity, amount=300)
        for spells in (["light"], ["sleep", "bane"]):
            with rejected("invalid_spells"):
                bard.call("choose_spells", spells=spells)
        bard.call("choose_spells", spells=["light", "sleep", "heroism", "cure-wounds"])
        with rejected("invalid_spells"):
            bard.call("choose_spells", spells=["light", "sleep", "heroism"])


class TestTownsfolkAndPets:
    def spawn(self, stage, archetype, **patch):
        return stage.world.call("world.spawn", archetype=archetype, at=[1, 0, 0], space=stage.space, patch=patch)[0]

    def test_a_pet_is_worth_no_experience_and_no_copper(self, stage):
        ann = armed(stage, strength=20)
        pet = self.spawn(stage, "srd:pet", pet_state={"master": ann.entity})
        with always(19):
            ann.call("attack", target=pet)
        assert ann.call("loot", source=pet).copper == stage.get(ann.entity, "character_state").experience == 0

    def test_a_pet_is_out_of_reach_while_its_master_is_away(self, stage):
        away = TestCharacters().create(stage)
        pet = self.spawn(stage, "srd:pet", pet_state={"master": away.entity})
        with rejected("out_of_reach"):
            armed(stage).call("attack", target=pet)

    def test_a_guard_who_is_after_a_shooter_crowds_them(self, stage):
        ann = armed(stage, "shortbow", items={"arrow": 1})
        self.spawn(stage, "srd:town-guard", npc_state={"foe": ann.entity})
        with rolls(19, 2):
            assert amounts(ann.call("attack", target=dummy(stage, 30))) == [0]


class TestRests:
    def test_a_short_rest_spends_hit_dice_until_well(self, stage, wait):
        ann = armed(stage, level=4, constitution=14)
        stage.world.call("damage", target=ann.entity, amount=12)
        with rejected("invalid_amount"):
            ann.call("rest", kind=Rest.short, hit_dice=5)
        ann.call("rest", kind=Rest.short, hit_dice=4)
        wait(minutes=59)
        assert health(stage, ann).current == 8
        with rolls(3, 9) as sides:
            wait(minutes=1)
        assert (sides, health(stage, ann).current) == ([10, 10], 20)
        assert stage.get(ann.entity, "character_state").hit_dice == 2

    def test_a_rest_ends_a_walk_and_logs_its_place_against_a_crash(self, stage):
        ann = stage.player(x=7)
        ann.call("move", x=100.0, z=0.0)
        ann.call("rest", kind=Rest.short)
        assert not stage.get(ann.entity, "mobile_entity_state").is_walking
        assert stage.get(ann.entity, "whereabouts_state").x == 7

    def test_only_an_undisturbed_warlock_has_slots_after_a_short_rest(self, stage, wait):
        wizard = caster(stage, slots=[0])
        calm, hurt, busy, gone = warlocks = [caster(stage, character_class="warlock", slots=[0]) for _ in range(4)]
        for each in (wizard, *warlocks):
            each.call("rest", kind=Rest.short)
        wait()
        stage.world.call("damage", target=hurt.entity, amount=1)
        busy.call("ability_check", ability="str", dc=10)
        stage.patch(gone.entity, location_state={"x": 31})
        wait(hours=1)
        slots = [stage.get(each.entity, "spell_slot_state").slots[0] for each in (calm, hurt, busy, gone, wizard)]
        assert slots == [1, 0, 0, 0, 0]

    def test_a_long_rest_comes_once_a_day(self, stage, wait):
        ann = caster(stage, "sleep", level=5, slots=[0])
        stage.patch(ann.entity, health_state={"current": 1, "temporary": 4}, character_state={"hit_dice": 0})
        ann.call("rest", kind=Rest.long)
        wait(hours=8)
        assert (health(stage, ann).current, health(stage, ann).temporary) == (20, 0)
        assert stage.get(ann.entity, "character_state").hit_dice == 2
        assert stage.get(ann.entity, "spell_slot_state").slots[:4] == [4, 3, 2, 0]
        ann.call("choose_spells", spells=["fireball"])
        with rejected("invalid_spells"):
            ann.call("choose_spells", spells=["sleep"])
        wait(hours=15)
        with rejected("too_soon"):
            ann.call("rest", kind=Rest.long)
        wait(hours=1)
        ann.call("rest", kind=Rest.long)


class TestWeapons:
    @pytest.mark.parametrize(
        ("weapon", "more", "feet", "faces", "sides", "total", "amount"),
        [
            (None, {}, 5, [5], [20], 10, 4),
            (None, {}, 5, [4], [20], 9, 0),
            (None, {"strength": 6}, 5, [15], [20], 15, 0),
            ("longsword", {}, 5, [10, 7], [20, 10], 15, 10),
            ("longsword", {"shield": "shield"}, 5, [10, 7], [20, 8], 15, 10),
            ("longsword", {"character_class": "wizard"}, 5, [10, 7], [20, 10], 13, 10),
            ("rapier", {"dexterity": 18, "character_class": "rogue"}, 5, [10, 7], [20, 8], 16, 11),
            ("greatsword", {}, 5, [20, 1, 2, 3, 4], [20, 6, 6, 6, 6], 25, 13),
            ("greatsword", {"strength": 30}, 5, [1], [20], 13, 0),
            ("glaive", {}, 10, [10, 7], [20, 10], 15, 10),
            ("lance", {}, 5, [19, 2], [20, 20], 7, 0),
            ("spear", {}, 20, [10, 6], [20, 6], 15, 9),
            ("longbow", {"items": {"arrow": 1}}, 150, [10, 7], [20, 8], 13, 8),
            ("longbow", {"items": {"arrow": 1}}, 151, [20, 10, 7], [20, 20, 8], 13, 8),
            ("longbow", {"items": {"arrow": 1}}, 5, [20, 2], [20, 20], 5, 0),
            ("dagger", {"character_class": "wizard", "armor": "hide-armor"}, 5, [20, 2], [20, 20], 7, 0),
        ],
    )
    def test_one_attack(self, stage, weapon, more, feet, faces, sides, total, amount):
        ann, target = armed(stage, weapon, **{"strength": 16, "dexterity": 12} | more), dummy(stage, feet)
        with rolls(*faces) as rolled:
            [outcome] = ann.call("attack", target=target)
        assert (rolled, outcome.attack.total, outcome.amount) == (sides, total, amount)
        assert health(stage, target).current == 1000 - amount

    @pytest.mark.parametrize(
        ("own", "theirs", "feet", "faces", "die", "critical"),
        [
            ("", "prone", 5, [3, 12, 1], 12, False),
            ("", "prone", 10, [3, 12], 3, False),
            ("poisoned blinded frightened", "restrained", 5, [3], 3, False),
            ("invisible", "stunned", 5, [3, 12, 1], 12, False),
            ("", "invisible", 5, [3, 12], 3, False),
            ("", "paralyzed", 5, [3, 12, 1, 1], 12, True),
            ("", "paralyzed", 5, [3, 4], 4, False),
            ("", "paralyzed", 10, [3, 12, 1], 12, False),
            ("", "unconscious", 10, [12, 1], 12, False),
        ],
    )
    def test_conditions(self, stage, own, theirs, feet, faces, die, critical):
        ann, target = armed(stage, "whip"), dummy(stage, feet)
        for creature, names in ((ann.entity, own), (target, theirs)):
            for name in names.split():
                stage.world.call("apply_condition", target=creature, condition=name)
        with rolls(*faces):
            [outcome] = ann.call("attack", target=target)
        assert (outcome.attack.die, outcome.critical) == (die, critical)

    def test_armor_class(self, stage):
        for expected, kit in [
            (14, {}),
            (15, {"armor": "leather-armor"}),
            (16, {"armor": "scale-mail"}),
            (20, {"armor": "plate-armor", "shield": "shield"}),
            (18, {"armor": "plate-armor", "dexterity": 6}),
            (12, {"armor": "scale-mail", "dexterity": 6}),
            (17, {"character_class": "barbarian", "constitution": 16}),
        ]:
            target = armed(stage, **{"dexterity": 18} | kit).entity
            for die, hit in ((expected - 2, True), (expected - 3, False)):
                with rolls(die):
                    assert armed(stage).call("attack", target=target)[0].attack.success is hit

    def test_a_foe_at_the_elbow_spoils_a_shot_while_it_can_act(self, stage, wait):
        ann, target, wolf = armed(stage, "sling", items={"sling-bullet": 2}), dummy(stage, 20), stage.monster("wolf", 4)
        with rolls(19, 2):
            ann.call("attack", target=target)
        stage.world.call("apply_condition", target=wolf, condition="stunned")
        wait()
        with rolls(2):
            ann.call("attack", target=target)

    def test_extra_attacks_stop_at_loading_the_last_missile_and_death(self, stage, wait):
        target = dummy(stage, 20)
        for weapon, items, shots, left in [
            ("longbow", {"arrow": 5}, 3, {"longbow": 1, "arrow": 2}),
            ("crossbow-heavy", {"crossbow-bolt": 1}, 1, {"crossbow-heavy": 1}),
            ("crossbow-light", {"crossbow-bolt": 2}, 1, {"crossbow-light": 1, "crossbow-bolt": 1}),
            ("handaxe", {"handaxe": 2}, 2, {}),
        ]:
            ann = armed(stage, weapon, level=11, items=items)
            with rolls(*[1] * shots):
                ann.call("attack", target=target)
            assert carried(stage, ann) == left
        with stage.world.transaction() as tx:
            piles = [
                tx.get(each, "item_state")
                for each in tx.within("location_state", (20, 0, 0), 1, "item", space=stage.space)
            ]
        assert {each.item: each.quantity for each in piles} == {"arrow": 3, "crossbow-bolt": 2, "handaxe": 2}
        with rolls(15):
            assert len(armed(stage, level=11).call("attack", target=stage.monster("rat", 5))) == 1

    def test_refusals_roll_nothing(self, stage):
        ann, near, corpse = armed(stage), dummy(stage), stage.monster("rat", 1)
        stage.world.call("damage", target=corpse, amount=9)
        pile = armed(stage, "club").call("drop", item="club")
        for code, player, target in [
            ("out_of_reach", ann, dummy(stage, 5.1)),
            ("out_of_reach", ann, 2**64 - 1),
            ("out_of_reach", armed(stage, "dagger"), dummy(stage, 61)),
            ("invalid_target", ann, ann.entity),
            ("invalid_target", ann, pile),
            ("already_dead", ann, corpse),
            ("no_ammunition", armed(stage, "longbow"), near),
            ("weapon_not_modelled", armed(stage, "net"), near),
            ("no_character", stage.world, near),
        ]:
            with rolls(), rejected(code):
                player.call("attack", target=target)
        ann.call("attack", target=near)
        with rolls(), rejected("too_soon"):
            ann.call("attack", target=near)

    def test_a_batch_cannot_take_back_a_miss(self, stage):
        ann, rat = armed(stage), stage.monster("rat", 5)
        with rejected("random_not_last"):
            calls = [("attack", {"target": rat}), ("loot", {"source": rat})]
            stage.world.as_caller(ann.identity).call_many(calls, atomic=True)


class TestMonsters:
    @pytest.mark.parametrize(
        ("monster", "feet", "faces", "amount"),
        [
            ("goblin", 5, [6, 4], 6),
            ("goblin", 80, [6, 4], 6),
            ("goblin", 81, [20, 5], 0),
            ("wolf", 6, [], 0),
            ("brown-bear", 5, [10, 8, 10, 1, 2], 12 + 7),
            ("giant-spider", 5, [10, 1, 4, 5, 10], 4 + 9),
            ("giant-spider", 5, [20, 1, 1, 4, 5, 11], 5 + 4),
            ("deva", 5, [20, *[1] * 10, 1], 6 + 8),
            ("swarm-of-rats", 5, [10, 1, 1], 2),
        ],
    )
    def test_an_action(self, stage, monster, feet, faces, amount):
        target = dummy(stage, feet)
        with rolls(*faces):
            stage.world.call("monster_attack", attacker=stage.monster(monster), target=target)
        assert health(stage, target).current == 1000 - amount

    def test_it_wants_to_stand_where_it_fights_best(self, stage):
        feet = {"goblin": 80, "ogre": 5, "adult-red-dragon": 5, "hill-giant": 10, "swarm-of-rats": 5, "frog": 0}
        monsters = {key: stage.monster(key) for key in feet}
        with stage.world.transaction() as tx:
            assert {key: threat_range(tx, each) for key, each in monsters.items()} == feet

    def test_a_breath_recharges(self, stage):
        hound, target = stage.monster("hell-hound"), dummy(stage)
        for faces, left in [([*[3] * 6, 11], 982), ([4, 1], 982), ([5, *[3] * 6, 12], 973)]:
            with rolls(*faces):
                stage.world.call("monster_attack", attacker=hound, target=target)
            assert health(stage, target).current == left

    def test_every_monster_that_has_an_attack_can_hurt(self, stage):
        target, harmless = dummy(stage), set()
        with stage.world.transaction() as tx:
            keys = [each.key for each in tx.table("monster")]
        for key in keys:
            stage.patch(target, health_state=TOUGH, condition_state={"conditions": [{"condition": "paralyzed"}]})
            with always(19):
                stage.world.call("monster_attack", attacker=stage.monster(key), target=target)
            if health(stage, target).current == 1000:
                harmless.add(key)
        assert harmless == {"frog", "sea-horse", "shrieker", "rug-of-smothering", "vampire-mist"}


class TestChecks:
    def test_a_character_adds_proficiency_where_it_has_it(self, stage, wait):
        ann = armed(stage, level=5, armor="chain-mail", strength=16, dexterity=8)
        stage.patch(ann.entity, character_state={"skills": ["athletics"]})
        for reducer, arguments, faces, total in [
            ("saving_throw", {"ability": "str"}, [10], 16),
            ("saving_throw", {"ability": "dex"}, [20], 19),
            ("ability_check", {"ability": "str"}, [13], 16),
            ("ability_check", {"ability": "str", "skill": "athletics"}, [1], 7),
            ("ability_check", {"ability": "dex", "skill": "stealth"}, [18, 10], 9),
        ]:
            wait()
            with rolls(*faces):
                check = ann.call(reducer, dc=16, **arguments)
            assert (check.total, check.success) == (total, total >= 16)

    @pytest.mark.parametrize(
        ("monster", "condition", "reducer", "arguments", "faces", "total"),
        [
            ("goblin", None, "demand_check", {"ability": "dex", "skill": "stealth"}, [10], 16),
            ("goblin", "poisoned", "demand_check", {"ability": "dex"}, [10, 4], 6),
            ("goblin", "poisoned", "demand_save", {"ability": "str"}, [10], 9),
            ("goblin", "restrained", "demand_save", {"ability": "dex"}, [10, 4], 6),
            ("goblin", "stunned", "demand_save", {"ability": "dex"}, [], 0),
            ("deva", None, "demand_save", {"ability": "wis"}, [4], 13),
            ("deva", None, "demand_save", {"ability": "wis", "magical": True}, [4, 10], 19),
        ],
    )
    def test_monsters(self, stage, monster, condition, reducer, arguments, faces, total):
        target = stage.monster(monster)
        if condition:
            stage.world.call("apply_condition", target=target, condition=condition)
        with rolls(*faces):
            assert stage.world.call(reducer, target=target, dc=10, **arguments).total == total

    def test_conditions_run_out_or_are_ended_and_spare_the_immune(self, stage, wait):
        call, ann = stage.world.call, armed(stage)
        assert not call("apply_condition", target=stage.monster("skeleton"), condition="poisoned")
        for seconds in (12, 1):
            call("apply_condition", target=ann.entity, condition="stunned", seconds=seconds)
        call("apply_condition", target=ann.entity, condition="poisoned")
        wait()
        with rejected("incapacitated"):
            ann.call("ability_check", ability="str", dc=1)
        call("end_condition", target=ann.entity, condition="poisoned")
        wait()
        with rolls(1):
            ann.call("ability_check", ability="str", dc=1)


class TestHealth:
    def test_defenses(self, stage):
        for key, kind, nonmagical, taken in [
            ("skeleton", "bludgeoning", True, 14),
            ("skeleton", "poison", False, 0),
            ("imp", "cold", False, 3),
            ("imp", "slashing", True, 3),
            ("imp", "slashing", False, 7),
            ("stone-golem", "slashing", True, 0),
            ("stone-golem", None, False, 7),
        ]:
            arguments = {"amount": 7, "damage_type": kind, "nonmagical_weapon": nonmagical}
            assert stage.world.call("damage", target=dummy(stage, key=key), **arguments) == 1000 - taken

    def test_temporary_hit_points_go_first_and_do_not_add_up(self, stage):
        call, ann = stage.world.call, armed(stage).entity
        assert [call("grant_temporary_hit_points", target=ann, amount=each) for each in (5, 3, 8)] == [5, 5, 8]
        assert [call("damage", target=ann, amount=6) for _ in range(2)] == [20, 16]
        assert (call("heal", target=ann, amount=99), health(stage, ann).temporary) == (20, 0)
        for reducer in ("damage", "heal", "grant_temporary_hit_points"):
            with rejected("invalid_amount"):
                call(reducer, target=ann, amount=-1)

    @pytest.mark.parametrize(
        ("blows", "life", "failures"),
        [
            ([39], "dying", 0),
            ([40], "dead", 0),
            ([20, 19], "dying", 1),
            ([20, 20], "dead", 0),
            ([20, 1, 1, 1], "dead", 0),
        ],
    )
    def test_falling(self, stage, blows, life, failures):
        ann = armed(stage).entity
        for amount in blows:
            assert stage.world.call("damage", target=ann, amount=amount) == 0
        assert (health(stage, ann).life.name, health(stage, ann).death_save_failures) == (life, failures)
        if life == "dead":
            with rejected("already_dead"):
                stage.world.call("heal", target=ann, amount=3)
        else:
            assert stage.world.call("heal", target=ann, amount=3) == 3
            assert (health(stage, ann).life.name, health(stage, ann).death_save_failures) == ("conscious", 0)

    @pytest.mark.parametrize(
        ("rounds", "life", "current"),
        [([9, 10, 9, 10, 9], "dead", 0), ([1, 2], "dead", 0), ([1, 20], "conscious", 1)],
    )
    def test_death_saves(self, stage, wait, rounds, life, current):
        ann = armed(stage).entity
        stage.world.call("damage", target=ann, amount=20)
        for die in rounds:
            with rolls(die):
                wait()
        with rolls():
            wait()
        assert (health(stage, ann).life.name, health(stage, ann).current) == (life, current)

    def test_a_twenty_is_a_success_for_one_who_cannot_regain_hit_points(self, stage):
        ann = armed(stage)
        stage.world.call("damage", target=ann.entity, amount=20)
        stage.patch(ann.entity, mark_state={"until": {"chilled": "9999-01-01T00:00:00Z"}})
        with rolls(20):
            stage.world.call("death_save", character=ann.entity)
        assert health(stage, ann).death_save_successes == 1
        stage.world.call("damage", target=ann.entity, amount=20)

    def test_the_stable_start_dying_when_hit_and_come_round_when_not(self, stage, wait):
        ann, bob = armed(stage).entity, armed(stage)
        stage.world.call("damage", target=ann, amount=20)
        for faces in ([10], [10], [10, 4]):
            with rolls(*faces):
                wait()
        assert health(stage, ann).life.name == "stable"
        with rolls(2, 12):
            bob.call("attack", target=ann)
        assert (health(stage, ann).life.name, health(stage, ann).death_save_failures) == ("dying", 2)
        with rolls(9, 10, 2):
            assert [armed(stage).call("stabilise", target=ann).success for _ in range(2)] == [False, True]
        wait(minutes=119)
        assert health(stage, ann).current == 0
        wait(minutes=1)
        assert health(stage, ann).current == 1


class TestSpells:
    @pytest.mark.parametrize(
        ("spell", "level", "slot", "faces", "expected"),
        [
            ("fire-bolt", 4, None, [5, 7], [7]),
            ("fire-bolt", 4, None, [4], [0]),
            ("fire-bolt", 5, None, [20, 1, 2, 3, 4], [10]),
            ("eldritch-blast", 11, None, [10, 7, 1, 10, 2], [7, 0, 2]),
            ("sacred-flame", 1, None, [8, 12], [8]),
            ("sacred-flame", 1, None, [8, 13], [0]),
            ("magic-missile", 1, 2, [3], [4] * 4),
            ("scorching-ray", 3, 3, [10, 1, 2, 1, 1, 10, 6, 6], [3, 0, 0, 12]),
            ("burning-hands", 1, 2, [1, 2, 3, 5, 13], [5]),
            ("ice-storm", 7, None, [8, 7, 1, 1, 1, 1, 1], [19]),
        ],
    )
    def test_damage(self, stage, spell, level, slot, faces, expected):
        ann, target = caster(stage, spell, level=level), dummy(stage, 10 if spell == "burning-hands" else 30)
        with rolls(*faces):
            assert amounts(ann.call("cast", spell=spell, targets=[target], slot_level=slot)) == expected
        assert health(stage, target).current == 1000 - sum(expected)

    def test_a_fireball_is_rolled_once_and_spares_nobody(self, stage):
        ann = caster(stage, "fireball", level=5, slots=[4, 3, 0, 1])
        for key in ("commoner", "hell-hound", "magmin", "mummy"):
            dummy(stage, 30, key=key)
        with rolls(*[3] * 9, 1, 14, 1, 1, 19):
            assert amounts(ann.call("cast", spell="fireball", point=Point(15, 0))) == [27, 13, 0, 0, 26]
        assert stage.get(ann.entity, "spell_slot_state").slots == [4, 3, 0, 0]

    @pytest.mark.parametrize(
        ("spell", "aim", "inside", "outside"),
        [
            ("fireball", (100, 0), [(120, 0, 0), (100, 20, 0)], [(115, 0, 15), (100, 21, 0)]),
            ("flame-strike", (50, 0), [(60, 40, 0), (50, 0, -10)], [(58, 0, 8), (50, 41, 0), (50, -1, 0)]),
            ("burning-hands", (0, -1), [(0, 0, -15), (5, 0, -10)], [(0, 0, -16), (6, 0, -10), (0, 0, 1), (0, 6, -10)]),
            ("lightning-bolt", (3, 4), [(60, 0, 80), (32, 0, 38.5)], [(61, 0, 81), (33, 0, 38), (-3, 0, -4)]),
            ("thunderwave", (1, 0), [(15, 7.5, 7.5), (1, 0, -7)], [(16, 0, 0), (5, 0, 8), (-1, 0, 0)]),
        ],
    )
    def test_areas(self, stage, spell, aim, inside, outside):
        ann, spawn = caster(stage, spell), stage.world.call
        placed = [spawn("spawn", monster="ogre", x=x, y=y, z=z, space=stage.space) for x, y, z in inside + outside]
        spawn("spawn", monster="ogre", x=inside[0][0], z=inside[0][2], space=stage.space + 20_000)
        outcomes = ann.call("cast", spell=spell, point=Point(*aim))
        assert [each.target for each in outcomes] == placed[: len(inside)]

    def test_healing(self, stage, wait):
        ann, bob = caster(stage, "cure-wounds", "false-life", character_class="cleric"), armed(stage).entity
        stage.world.call("damage", target=bob, amount=25)
        with rolls(2, 5):
            assert amounts(ann.call("cast", spell="cure-wounds", targets=[bob], slot_level=2)) == [10]
        assert (health(stage, bob).current, health(stage, bob).life.name) == (10, "conscious")
        wait()
        assert ann.call("cast", spell="cure-wounds", targets=[dummy(stage, key="zombie")]) == []
        wait()
        with rolls(2):
            ann.call("cast", spell="false-life", slot_level=2)
        assert health(stage, ann).temporary == 11

    def test_marks(self, stage, wait):
        target = dummy(stage, 10)
        with rolls(10, 1, 1, 1, 1, 2, 10, 1, 3, 1):
            for spell in ("guiding-bolt", "chill-touch", "vicious-mockery"):
                caster(stage, spell).call("cast", spell=spell, targets=[target])
        assert stage.world.call("heal", target=target, amount=5) == 992
        with rolls(20, 2):
            stage.world.call("monster_attack", attacker=target, target=dummy(stage, 12))
        wait()
        assert stage.world.call("heal", target=target, amount=5) == 997

    def test_chain_lightning_leaps_beyond_its_range(self, stage):
        ann, targets = caster(stage, "chain-lightning"), [dummy(stage, x) for x in (150, 180, 181)]
        with rejected("out_of_reach"):
            ann.call("cast", spell="chain-lightning", targets=targets)
        assert len(ann.call("cast", spell="chain-lightning", targets=targets[:2])) == 2

    def test_refusals_roll_nothing_and_spend_nothing(self, stage):
        ann = caster(stage, "fireball", "magic-missile", "burning-hands", "blight", "acid-splash", slots=[1, 0, 1])
        near, here = dummy(stage), Point(0, 0)
        for code, spell, arguments in [
            ("unknown_spell", "fire-bolt", {"targets": [near]}),
            ("no_slot", "blight", {"targets": [near]}),
            *[("no_slot", "fireball", {"point": here, "slot_level": level}) for level in (0, 1, 4, 255)],
            *[("out_of_reach", "fireball", {"point": Point(x, 0)}) for x in (151, math.nan, math.inf, 1e308)],
            ("out_of_reach", "magic-missile", {"targets": [near, near, dummy(stage, 121)]}),
            ("out_of_reach", "acid-splash", {"targets": [near, dummy(stage, 11)]}),
            ("invalid_target", "acid-splash", {"targets": [near, near]}),
            ("invalid_target", "burning-hands", {"point": here}),
            ("invalid_target", "burning-hands", {"targets": [ann.entity]}),
            ("invalid_target", "fireball", {}),
            ("invalid_target", "magic-missile", {"point": here}),
            *[("invalid_target", "magic-missile", {"targets": each}) for each in ([], [near] * 4, [ann.entity])],
        ]:
            with rolls(), rejected(code):
                ann.call("cast", spell=spell, **arguments)
        assert stage.get(ann.entity, "spell_slot_state").slots == [1, 0, 1]

    def test_every_spell_works_or_is_refused_by_name(self, stage):
        with stage.world.transaction() as tx:
            spells, effects = list(tx.table("spell")), {each.key: each.effect.name for each in tx.table("spell_effect")}
        ann, bob = caster(stage, *[each.key for each in spells], level=20, slots=[99] * 9), stage.player(x=5).entity
        worked = set()
        for spell in spells:
            if spell.key not in effects:
                with rolls(), pytest.raises(ws.Rejected, match=f"{spell.name} is not modelled"):
                    ann.call("cast", spell=spell.key, targets=[bob])
                continue
            assert not spell.concentration and spell.casting_time in ("1 action", "1 bonus action")
            effect = effects[spell.key]
            target, before = (
                ann.entity if effect == "ward" else bob,
                sum(stage.get(ann.entity, "spell_slot_state").slots),
            )
            stage.patch(ann.entity, turn_state=None, health_state=TOUGH)
            life = "dying" if effect == "stabilise" else "conscious"
            stage.patch(bob, mark_state=None, health_state={"current": 500, "maximum": 1000, "life": life})
            with always(3):
                outcome = ann.call("cast", spell=spell.key, targets=[target])[-1]
            assert outcome.amount > 0 or health(stage, bob).life.name == "stable", spell.key
            assert before - sum(stage.get(ann.entity, "spell_slot_state").slots) == (spell.level > 0)
            worked.add(spell.key)
        assert (len(spells), len(worked), worked) == (319, 33, set(effects))
        assert not worked & {"sleep", "wall-of-fire", "dimension-door", "spirit-guardians", "aid", "hellish-rebuke"}
