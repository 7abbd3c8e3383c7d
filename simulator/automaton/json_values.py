"""The rules of a JSON value, made from a schema's normal form as they are reached."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from simulator.automaton import punctuation as marks
from simulator.automaton.digits import digits
from simulator.automaton.json_arrays import array_rule
from simulator.automaton.json_objects import object_rule
from simulator.automaton.literals import one_of
from simulator.automaton.pushdown import RETURN, Moves, Rule
from simulator.automaton.scan_kernel import QUOTED
from simulator.automaton.scanner import scanner
from simulator.automaton.spelling import spelled_amounts, spelled_texts
from simulator.schema.forms import ANY, Form, Node, form_of
from simulator.schema.normalise import UNCONSTRAINED, NormalForm, Shape
from simulator.schema.numerals import can_write
from simulator.schema.plans import ArrayPlan
from simulator.schema.regex.charset import CharSet

KeyOrder = Literal["schema", "required-first", "any"]


class Style(NamedTuple):
    """All that the rules depend on besides the schema."""

    whitespace: marks.Whitespace
    key_order: KeyOrder
    writable: CharSet
    """The characters that need no escape for the sake of the vocabulary."""
    follow: bytes
    """All bytes that can come after the value."""


class ValueStart(Rule):
    """Punctuation that leads into a value of `form`, which `then` follows unless it is None."""

    __slots__ = ("form", "rules", "then")

    def __init__(self, rules: JsonRules, separator: str, form: Form, then: Rule | None = None) -> None:
        self.rules, self.form, self.then = rules, form, then
        self.lexeme = marks.punctuation(rules.style.whitespace, separator, rules.labels(form))

    def moves(self, label: int) -> Moves:
        return self.rules.into_value(self.form, label, self.then)

    def forget(self) -> None:
        super().forget()
        self.rules.forget()


class JsonRules:
    """Makes the rules of one schema, each once."""

    def __init__(self, normal_form: NormalForm, style: Style) -> None:
        self.normal_form = normal_form
        self.plans = normal_form.plans
        self.style = style
        self.after_number = marks.AFTER_NUMBER + style.follow
        # By the identity of forms, which the normal form keeps alive: hashing one means hashing all that it lists.
        self._labels: dict[int, int] = {}
        self._members: dict[int, Rule] = {}
        self._bodies: dict[int, Sequence[Rule]] = {}
        self._containers: dict[Shape, Rule] = {}
        self.places: dict[tuple[object, ...], Rule] = {}
        """The rules between the members of containers, by container and progress. Every loop passes through one."""

    def root(self) -> Rule:
        trailing = None
        if self.style.whitespace == "any":
            trailing = Rule(marks.punctuation("any", "", marks.NOTHING, self.style.follow))
        return ValueStart(self, "", form_of(self.normal_form.root), trailing)

    def forget(self) -> None:
        rules = [*self.places.values(), *self._containers.values()]
        for memo in (self.places, self._containers, self._members, self._bodies):
            memo.clear()
        for rule in rules:
            rule.clear()

    def member(self, value: Node, is_settled: bool) -> Rule:
        """The colon after a key, and the value. `is_settled` is false if the key's text was left open."""
        if value is ANY and not is_settled:  # Only the rest of one token is read here, and never an output.
            return _shared_member(ANY, self.style)
        rule = self._members.get(id(value.form))
        if rule is None:
            form = form_of(value)
            is_shared = type(value) is Node and not (form.arrays or form.objects)
            rule = _shared_member(value, self.style) if is_shared else ValueStart(self, ":", form)
            self._members[id(form)] = rule
        return rule

    def labels(self, form: Form) -> int:
        """The ways in which a value of the form can start."""
        labels = self._labels.get(id(form))
        if labels is None:
            atoms, texts, strings, amounts, numbers, arrays, objects, _ = form
            labels = marks.STRING if texts or strings else 0
            if amounts or (numbers and any(map(can_write, numbers))):
                labels |= marks.NUMBER
            if arrays and not self.plans.keys().isdisjoint(arrays):
                labels |= marks.ARRAY
            if objects and not self.plans.keys().isdisjoint(objects):
                labels |= marks.OBJECT
            for atom in atoms:
                labels |= marks.ATOM_LABELS[atom]
            self._labels[id(form)] = labels
        return labels

    def into_value(self, form: Form, label: int, then: Rule | None) -> Moves:
        """The moves into the rest of a value, once the punctuation that starts it is read."""
        if label >= marks.TRUE:
            return RETURN if then is None else ((then, None),)
        key = id(form) << 4 | label
        bodies = self._bodies.get(key)
        if bodies is None:
            bodies = self._bodies[key] = tuple(self._make_bodies(form, label))
        return ((bodies[0], then),) if len(bodies) == 1 else tuple([(body, then) for body in bodies])

    def _make_bodies(self, form: Form, label: int) -> list[Rule]:
        if label == marks.STRING:
            bodies = [Rule(scanner(strings, QUOTED)) for strings in form.strings]
            if form.texts:
                bodies.append(Rule(one_of(spelled_texts(form.texts, self.style.writable))))
            return bodies
        if label == marks.NUMBER:
            bodies = [Rule(digits(form.numbers, self.after_number))] if any(map(can_write, form.numbers)) else []
            if form.amounts:
                bodies.append(Rule(one_of(spelled_amounts(form.amounts, form.integer_amounts))))
            return bodies
        return [
            self.container(shape)
            for shape in (form.arrays if label == marks.ARRAY else form.objects)
            if shape in self.plans
        ]

    def container(self, shape: Shape) -> Rule:
        """The rule after the opening bracket of an array or object."""
        rule = self._containers.get(shape)
        if rule is None:
            plan = self.plans[shape]
            rule = self._containers[shape] = (
                array_rule(self, plan) if isinstance(plan, ArrayPlan) else object_rule(self, plan)
            )
        return rule


@lru_cache(maxsize=256)
def _shared_member(value: Node, style: Style) -> Rule:
    """Rules that remember no output, as those of a scalar, serve all schemas that share the node."""
    return ValueStart(JsonRules(NormalForm(value, UNCONSTRAINED), style), ":", form_of(value))
