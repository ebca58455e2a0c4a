"""A recipe's `animation_graph`: a state machine."""

from collections.abc import Callable, Collection

from worldstore import ron
from worldstore.catalog.models.findings import Code, Fault, Findings
from worldstore.catalog.models.model import Condition, Graph, ParameterKind, State, Transition
from worldstore.catalog.models.recipe_values import Fields, entries, flag, items, number, text
from worldstore.errors import quote, suggest

_CONDITIONS = ("FloatGreater", "FloatLess", "Bool", "BoolEquals", "Trigger", "Finished")


class GraphReader:
    """`clip` gives the clip that a value names."""

    def __init__(self, clip: Callable[[ron.Node], str], findings: Findings) -> None:
        self._clip = clip
        self._findings = findings
        self._parameters: dict[str, ParameterKind] = {}

    def read(self, node: ron.Node) -> Graph:
        fields = Fields(node, ("initial", "states"), self._findings)
        written, states = entries(fields["states"]), {}
        for name, value in written.items():
            with self._findings.about(f"state/{name}"):
                states[name] = self._state(name, value, written)
        return Graph(_state_name(fields["initial"], written), states, self._parameters)

    def _state(self, name: str, node: ron.Node, names: Collection[str]) -> State:
        fields = Fields(node, ("clip", "transitions", "speed", "looping"), self._findings)
        transitions = []
        for item in items(fields.get("transitions")):
            with self._findings.about(f"state/{name}"):
                transition = Fields(item, ("to", "conditions"), self._findings)
                with self._findings.about(f"state/{name}/transition/{text(transition['to'])}"):
                    conditions = tuple(map(self._condition, items(transition.get("conditions"))))
                    transitions.append(Transition(_state_name(transition["to"], names), conditions))
        speed, looping = fields.get("speed"), fields.get("looping") or fields.get("loop")
        playback = (1.0 if speed is None else number(speed), looping is None or flag(looping))
        return State(name, self._clip(fields["clip"]), tuple(transitions), *playback)

    def _condition(self, node: ron.Node) -> Condition:
        name = node.name if isinstance(node, ron.Struct | ron.Tuple | ron.Name) else None
        if name not in _CONDITIONS:
            repair = suggest(name, _CONDITIONS) or "Remove it."
            raise Fault(Code.INVALID_GRAPH, "This is not a known condition.", repair, node)
        if name == "Finished":
            return Condition("finished")
        fields = Fields(node, ("parameter", "value"), self._findings)
        if name == "Trigger":
            return Condition("trigger", self._parameter(fields["parameter"], "trigger"))
        if name in ("Bool", "BoolEquals"):
            return Condition("equals", self._parameter(fields["parameter"], "bool"), flag(fields["value"]))
        parameter, value = self._parameter(fields["parameter"], "float"), number(fields["value"])
        return Condition("greater" if name == "FloatGreater" else "less", parameter, value)

    def _parameter(self, node: ron.Node, kind: ParameterKind) -> str:
        name = text(node)
        if (first := self._parameters.setdefault(name, kind)) != kind:
            message = f"The parameter {quote(name)} is a {kind} here, and a {first} earlier."
            raise Fault(Code.INVALID_GRAPH, message, "Rename one of the two.", node)
        return name


def _state_name(node: ron.Node, names: Collection[str]) -> str:
    if (name := text(node)) not in names:
        repair = suggest(name, names) or "Add it to states."
        raise Fault(Code.INVALID_GRAPH, f"There is no state {quote(name)}.", repair, node)
    return name
