"""A recipe's state machine. A transition at a clip's end is worked out when it is read, so it costs no write."""

from collections.abc import Iterator

from worldstore.catalog.models.model import Condition, Model, State, Transition
from worldstore.declare.placements import ModelPlayback
from worldstore.declare.rows import replace
from worldstore.declare.values import to_micros
from worldstore.engine.placements import playing


def state_of(model: Model, playback: ModelPlayback) -> State | None:
    """`None` if it plays a single clip, or if the recipe has lost its state."""
    return model.graph.states.get(playback.state) if model.graph and playback.state is not None else None


def speed_in(state: State | None, factor: float) -> float:
    """A state machine does not run backwards."""
    return factor if state is None else max(factor, 0.0) * state.speed


def under_recipe(model: Model, playback: ModelPlayback) -> ModelPlayback:
    """A reload may have given the state another clip or speed."""
    if (state := state_of(model, playback)) is None:
        return playback
    return replace(playback, clip=state.clip, speed=speed_in(state, playback.speed_factor))


def enter(model: Model, playback: ModelPlayback, name: str, now: int) -> ModelPlayback:
    assert model.graph is not None
    state = model.graph.states[name]
    speed = speed_in(state, playback.speed_factor)
    entered = replace(playback, state=name, clip=state.clip, looping=state.looping, speed=speed)
    return playing.from_the_start(entered, playing.duration_of(model, entered), now)


def settle(model: Model, playback: ModelPlayback, now: int, trigger: str | None = None) -> ModelPlayback:
    """Take transitions until none holds. The first that reads the trigger uses it up. No state is entered twice."""
    entered: set[str] = set()
    while state := state_of(model, playback):
        finished = playing.end_time(playback, playing.duration_of(model, playback)) <= now
        holding = (each for each in state.transitions if _holds(each, playback, finished, trigger))
        taken = next((each for each in holding if each.to not in entered or _tests(each, "trigger")), None)
        if taken is None:
            break
        if _tests(taken, "trigger"):
            trigger, entered = None, set()
        entered.add(taken.to)
        playback = enter(model, playback, taken.to, now)
    return playback


def as_of(model: Model, playback: ModelPlayback, now: int) -> ModelPlayback:
    """What is playing at `now`. States that follow each other in a ring are skipped by whole laps."""
    starts: dict[str | None, int] = {}
    for following in successors(model, playback, now):
        playback, start = following, to_micros(following.started)
        if (lap := start - starts.setdefault(playback.state, start)) and playback.state is not None:
            playback = enter(model, playback, playback.state, start + (now - start) // lap * lap)
            return [playback, *successors(model, playback, now)][-1]
    return playback


def successors(model: Model, playback: ModelPlayback, until: int) -> Iterator[ModelPlayback]:
    """What clips' ends lead to, up to and including `until`."""
    moment, seen = None, set[str | None]()
    while state := state_of(model, playback):
        ways = (each for each in state.transitions if _tests(each, "finished") and _holds(each, playback, True, None))
        if (
            not (way := next(ways, None))
            or (end := playing.end_time(playback, playing.duration_of(model, playback))) > until
        ):
            return
        playback = settle(model, enter(model, playback, way.to, end), end)
        if end != moment:
            moment, seen = end, set()
        if playback.state in seen:  # a ring of clips that take no time
            return
        seen.add(playback.state)
        yield playback


def _tests(transition: Transition, test: str) -> bool:
    return any(condition.test == test for condition in transition.conditions)


def _holds(transition: Transition, playback: ModelPlayback, finished: bool, trigger: str | None) -> bool:
    return all(_is_met(condition, playback, finished, trigger) for condition in transition.conditions)


def _is_met(condition: Condition, playback: ModelPlayback, finished: bool, trigger: str | None) -> bool:
    value, wanted = playback.parameters.get(condition.parameter or "", 0.0), condition.value or 0.0
    match condition.test:
        case "greater":
            return value > wanted
        case "less":
            return value < wanted
        case "equals":
            return bool(value) == bool(wanted)
        case "trigger":
            return condition.parameter == trigger
        case "finished":
            return finished
