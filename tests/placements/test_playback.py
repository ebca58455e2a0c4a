import math
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import worldstore as ws
from tests.placements.armoury import Stage, near, refused


def passed(stage, entity, since, until=None):
    return [(each.name, (each.time - since).total_seconds()) for each in stage.events(entity, since, until)]


def test_a_playing_model_costs_no_writes(stage):
    knight = stage.spawn("game:knight")
    stage.set_state(knight, "tick")
    tx, seen = stage.world.tx, set()
    for _ in range(8):
        stage.clock.advance(0.4)
        seen.add(stage.hand(knight))
        stage.play(knight)
        stage.set_speed(knight, 1)
    assert (stage.world.tx, len(seen)) == (tx, 7)


def test_the_controls_keep_the_pose(stage):
    knight = stage.spawn("game:knight", clip="swing")
    for control, arguments, seconds, expected in [
        (stage.pause, (), 5, 0),
        (stage.play, (), 0.5, 0.5),
        (stage.set_speed, (2,), 0.5, 1.5),
        (stage.set_speed, (-1,), 1.75, 1.75),
        (stage.seek, (0.25,), 0.125, 0.125),
        (stage.set_loop, (False,), 9, 0),
        (stage.set_speed, (1,), 0.5, 0.5),
        (stage.set_speed, (0,), 3, 0.5),
        (stage.set_speed, (1,), 9, 2),
        (stage.set_speed, (-1,), 0.5, 1.5),
        (stage.play, ("swing",), 0.25, 1.75),
    ]:
        control(knight, *arguments)
        stage.clock.advance(seconds)
        assert stage.playing(knight) == (None, "Swing", expected), arguments


def test_a_row_may_be_written_directly(stage):
    knight = stage.spawn("game:knight")
    stage.do(lambda tx: tx.set(knight, ws.ModelPlayback("Glide", tx.now, speed=2, paused=True)))
    stage.play(knight)
    stage.clock.advance(0.5)
    assert stage.hand(knight) == near(3, 2.5, 0)
    stage.do(lambda tx: tx.patch(knight, ws.ModelPlayback, offset=math.nan))
    assert stage.hand(knight) == near(3, 1, 0)


def test_parameters_and_triggers_change_the_state(stage):
    knight = stage.spawn("game:knight")
    stage.set_param(knight, "attack", "trigger")
    stage.set_param(knight, "armed", True)
    assert stage.playing(knight) == ("idle", "Idle", 0), "a trigger that nothing took is gone"
    stage.set_param(knight, "speed", 0.8)
    stage.clock.advance(0.25)
    stage.set_param(knight, "speed", 3)
    assert stage.playing(knight) == ("walk", "Hop", 0.5)
    stage.set_param(knight, "speed", 0)
    stage.set_param(knight, "attack", "trigger")
    stage.set_param(knight, "speed", 1)
    stage.clock.advance(1.5)
    assert stage.playing(knight) == ("attack", "Swing", 1.5)
    stage.clock.advance(0.625)
    assert stage.playing(knight) == ("walk", "Hop", 0.25), "through idle, at the clip's end"


def test_a_clip_leaves_the_machine_and_a_parameter_returns_to_it(stage):
    knight = stage.spawn("game:knight", clip="Glide")
    stage.set_param(knight, "speed", 1)
    stage.set_speed(knight, -1)
    stage.clock.advance(0.3)
    assert stage.playing(knight) == ("walk", "Hop", 0), "a machine does not run backwards"
    stage.play(knight, "Glide")
    stage.clock.advance(0.5)
    assert stage.playing(knight) == (None, "Glide", 1.5)


def test_a_ring_of_states_is_known_years_later(stage):
    knight = stage.spawn("game:knight")
    stage.set_state(knight, "tick")
    stage.clock.advance(3 * 10**8 + 1.5)
    assert stage.playing(knight) == ("tock", "Swing", 0.5)
    since = stage.clock() - timedelta(seconds=1.5)
    assert passed(stage, knight, since) == [("end", 0), ("step", 0.25), ("start", 1)]


def test_events_in_a_span(stage):
    knight, start = stage.spawn("game:knight", clip="swing"), stage.clock()
    stage.clock.advance(2.5)
    assert passed(stage, knight, start) == [("start", 0), ("hit", 0.5), ("end", 2), ("start", 2)]
    (hit,) = stage.events(knight, stage.clock(), stage.clock() + timedelta(seconds=1))
    assert hit == ws.ModelEvent("hit", stage.clock(), "Swing", 0.5, {"edge": "left"}, gameplay=True)
    assert stage.status(knight).last_event == "hit"
    stage.set_speed(knight, -2)
    stage.set_loop(knight, False)
    start = stage.clock()
    stage.clock.advance(60)
    assert passed(stage, knight, start) == [("hit", 0), ("start", 0.25)]
    assert stage.status(knight).last_event == "start"


@pytest.mark.slow
@given(st.sampled_from([1, -1, 0.5, 4]), st.lists(st.integers(1, 12), min_size=1, max_size=8), st.booleans())
def test_ticks_see_each_event_once(armoury, speed, eighths, pausing):
    clock = ws.ManualClock()
    with ws.World.memory(armoury, clock=clock) as world:
        stage, seen = Stage(world, clock), []
        knight = stage.spawn("game:knight")
        stage.set_speed(knight, speed)
        stage.play(knight, "swing")
        for step in eighths:
            since = clock()
            clock.advance(step / 8)
            seen += [each.name for each in stage.events(knight, since)]
            if pausing:
                stage.pause(knight)
                clock.advance(1)
                stage.play(knight)
    lap = [("start", 0), ("hit", 0.5), ("end", 2)] if speed > 0 else [("end", 0), ("hit", 1.5), ("start", 2)]
    assert seen == [name for n in range(30) for name, at in lap if 2 * n + at < abs(speed) * sum(eighths) / 8]


def test_wrong_input_is_refused_and_changes_nothing(stage):
    knight, sword = stage.spawn("game:knight", clip="swing"), stage.spawn("game:sword")
    now, before = stage.clock(), stage.world.tx
    with stage.world.transaction() as tx:
        for code, call, *arguments in [
            ("unknown_model", "spawn", "game:night"),
            ("wrong_type", "spawn", 5),
            ("invalid_coordinate", "spawn", "game:knight", (1, 2)),
            ("invalid_coordinate", "spawn", "game:knight", (1, 2, math.nan)),
            ("unknown_clip", "play", knight, "Swim"),
            ("not_playing", "play", sword),
            ("not_playing", "pause", sword),
            ("out_of_range", "seek", knight, 2.1),
            ("out_of_range", "seek", knight, -1),
            ("out_of_range", "set_speed", knight, math.nan),
            ("out_of_range", "set_speed", knight, 1001),
            ("wrong_type", "set_speed", knight, True),
            ("wrong_type", "set_loop", knight, "off"),
            ("unknown_state", "set_state", knight, "run"),
            ("no_animation_graph", "set_state", sword, "run"),
            ("unknown_parameter", "set_param", knight, "sped", 1),
            ("wrong_type", "set_param", knight, "speed", True),
            ("wrong_type", "set_param", knight, "armed", 1),
            ("wrong_type", "set_param", knight, "attack", True),
            ("out_of_range", "set_param", knight, "speed", math.inf),
            ("wrong_type", "events", knight, 0),
            ("wrong_type", "events", knight, datetime(2000, 1, 1)),  # noqa: DTZ001
            ("out_of_range", "events", knight, now + timedelta(1)),
            ("too_many_clip_events", "events", knight, now, now + timedelta(1)),
        ]:
            refused(code, getattr(tx.models, call), *arguments)
        refused("out_of_range", tx.models.spawn, "game:knight", scale=0)
        refused("unknown_clip", tx.models.spawn, "game:knight", clip="Swim")
        kept = tx.models
    assert stage.world.tx == before
    refused("transaction_ended", kept.pause, knight)
