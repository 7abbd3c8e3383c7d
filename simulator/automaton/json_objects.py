"""The rules inside a JSON object.

Keys come in three groups: listed ones in their order, then loose ones in any order, then, once nothing required is
missing, undeclared ones. With `key_order="any"` all declared keys are loose and undeclared ones may come at any time.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from itertools import compress, count
from typing import TYPE_CHECKING, Any

from simulator.automaton import punctuation as marks
from simulator.automaton.capture import UNSETTLED, Capture
from simulator.automaton.literals import Literals
from simulator.automaton.pushdown import RETURN, Moves, Rule
from simulator.automaton.scan_kernel import QUOTED_AND_CAPTURED
from simulator.automaton.scanner import scanner
from simulator.automaton.spelling import spelled_texts
from simulator.schema.forms import KeyRule, Node
from simulator.schema.plans import ExtraKeys, ObjectPlan
from simulator.schema.strings import UNBOUNDED
from simulator.schema.supply import Supply

if TYPE_CHECKING:
    from simulator.automaton.json_values import JsonRules

_NONE: frozenset[Any] = frozenset()


class Layout:
    """The keys of one object shape."""

    __slots__ = (
        "_spelled",
        "any_order",
        "counted",
        "kinds",
        "listed",
        "loose",
        "names",
        "places",
        "required_places",
        "rules",
        "shape",
    )

    def __init__(self, rules: JsonRules, plan: ObjectPlan) -> None:
        self.rules = rules
        self.shape = shape = plan.shape
        self.any_order = rules.style.key_order == "any"
        names = [name for name, value in shape.properties.items() if value.inhabited]
        self.loose = frozenset(names) if self.any_order else shape.loose and shape.loose.intersection(names)
        if self.loose:
            names = [name for name in names if name not in self.loose]
        if rules.style.key_order == "required-first":
            names.sort(key=lambda name: name not in shape.required)
        self.listed = tuple(names)
        self.places = dict(zip(names, count()))
        self.required_places = tuple(compress(count(), map(shape.required.__contains__, names)))
        self.kinds = plan.extra_keys()
        self.counted = (shape.least or 1) if shape.most == UNBOUNDED else shape.most
        """The number of keys past which no bound cares."""
        self.names: dict[bytes, str] = {}
        """The declared key of each spelling, from when some are first asked for."""

    def spellings(self, places: Sequence[int], loose: frozenset[str]) -> tuple[bytes, ...]:
        """The sorted spellings of some declared keys."""
        writable = self.rules.style.writable
        if not self.names:
            names = spelled_texts((*self.listed, *self.loose), writable)
            self._spelled, self.names = tuple(names), names
        if type(places) is range and not self.loose and len(self._spelled) == len(self.listed):
            return tuple(sorted(self._spelled[places.start : places.stop]))
        return tuple(sorted(spelled_texts([*map(self.listed.__getitem__, places), *loose], writable)))


class BetweenMembers(Rule):
    """After the opening brace or a member: the quote of the next key, or the closing brace.

    Args:
        place: the index of the first listed key that may still come.
        written: the number of keys so far, up to `layout.counted`.
        unused: the loose keys that may still come.
        supplies: the free names for each kind of undeclared key.
        unmet: what some undeclared key must still meet.
        is_settled: false if the last key's text was left open.
    """

    __slots__ = (
        "is_settled",
        "layout",
        "loose",
        "places",
        "supplies",
        "takes_undeclared",
        "unmet",
        "unused",
        "written",
    )

    def __init__(
        self,
        layout: Layout,
        place: int,
        written: int,
        unused: frozenset[str],
        supplies: tuple[Supply, ...],
        unmet: frozenset[KeyRule],
        is_settled: bool,
    ) -> None:
        self.layout, self.written, self.unused = layout, written, unused
        self.supplies, self.unmet, self.is_settled = supplies, unmet, is_settled
        shape, required_places = layout.shape, layout.required_places
        passed = bisect_left(required_places, place)
        missing = len(required_places) - passed
        self.places: Sequence[int] = range(place, required_places[passed] + 1 if missing else len(layout.listed))
        self.loose = _NONE if missing else unused
        if unused:
            missing += len(unused & shape.required)
        self.takes_undeclared = bool(supplies) and (layout.any_order or not missing) and supplies[0].has_at_least(1)
        if written + missing >= shape.most or written + 1 < shape.least:
            self._mind_the_count(missing)
        labels = marks.STRING if self.places or self.loose or self.takes_undeclared else 0
        if not missing and not unmet and written >= shape.least:
            labels |= marks.END_OF_OBJECT
        self.lexeme = marks.punctuation(layout.rules.style.whitespace, "," if written else "", labels)

    def _mind_the_count(self, missing: int) -> None:
        """Leave out the keys after which the object would have too many, or could not get enough."""
        shape, listed = self.layout.shape, self.layout.listed
        if self.written + missing >= shape.most:
            self.places = [place for place in self.places[-1:] if listed[place] in shape.required]
            self.loose &= shape.required
            self.takes_undeclared = False

        def can_reach_least(declared: int) -> bool:
            wanted = shape.least - self.written - declared - len(self.unused)
            return wanted <= 0 or (bool(self.supplies) and self.supplies[0].has_at_least(wanted))

        self.places = [place for place in self.places if can_reach_least(len(listed) - place)]
        if not can_reach_least(0):
            self.loose, self.takes_undeclared = _NONE, False

    def moves(self, label: int) -> Moves:
        if label == marks.END_OF_OBJECT:
            return RETURN
        if not self.is_settled:
            return ((Rule(UNSETTLED), None),)
        moves: Moves = ()
        if self.takes_undeclared:
            for kind, supply in zip(self.layout.kinds, self.supplies, strict=True):
                if kind.met <= self.unmet:
                    moves += ((OpenKey(self, kind, supply), None),)
            if self.layout.kinds[0].is_any_key:
                return moves
        if self.places or self.loose:
            moves += ((DeclaredKey(self), None),)
        return moves

    def after_declared(self, name: str) -> Moves:
        """The moves after a declared key, or none if it cannot come here."""
        layout, unused = self.layout, self.unused
        if name in self.loose:
            place, unused = len(layout.listed), unused - {name}
        else:
            place = layout.places.get(name, -1) + 1
            if place - 1 not in self.places:
                return ()
        return self._into_member(layout.shape.properties[name], place, unused, self.supplies, self.unmet, True)

    def after_undeclared(self, name: str | None, value: Node, met: frozenset[KeyRule]) -> Moves:
        supplies, unmet = self.supplies, self.unmet - met if met else self.unmet
        if name is not None:
            supplies = tuple([supply.without(frozenset([name])) for supply in supplies])
        return self._into_member(value, len(self.layout.listed), self.unused, supplies, unmet, name is not None)

    def _into_member(
        self,
        value: Node,
        place: int,
        unused: frozenset[str],
        supplies: tuple[Supply, ...],
        unmet: frozenset[KeyRule],
        is_settled: bool,
    ) -> Moves:
        layout, rules = self.layout, self.layout.rules
        written = self.written + 1 if self.written < layout.counted else self.written
        key = (layout, place, written, unused, supplies, unmet, is_settled)
        after = rules.places.get(key)
        if after is None:
            after = rules.places[key] = BetweenMembers(*key)
        return ((rules.member(value, is_settled), after),)


class DeclaredKey(Rule):
    __slots__ = ("before",)

    def __init__(self, before: BetweenMembers) -> None:
        self.before = before
        self.lexeme = Literals(before.layout.spellings(before.places, before.loose))

    def moves(self, label: bytes) -> Moves:
        return self.before.after_declared(self.before.layout.names[label])


class OpenKey(Rule):
    """An undeclared key. Where any text can be one, this reads the declared keys as well."""

    __slots__ = ("before", "kind", "supply")

    def __init__(self, before: BetweenMembers, kind: ExtraKeys, supply: Supply) -> None:
        self.before, self.kind, self.supply = before, kind, supply
        self.lexeme = Capture(scanner(supply.strings, QUOTED_AND_CAPTURED), supply)

    def moves(self, label: tuple[int, str | None]) -> Moves:
        region, name = label
        if name is None or not self.supply.is_taken(name):
            return self.before.after_undeclared(name, self.kind.values[region], self.kind.met)
        return self.before.after_declared(name) if self.kind.is_any_key else ()


def object_rule(rules: JsonRules, plan: ObjectPlan) -> Rule:
    layout, needs = Layout(rules, plan), plan.shape.needs
    supplies = tuple([kind.supply for kind in layout.kinds]) if layout.kinds else ()
    return BetweenMembers(layout, 0, 0, layout.loose, supplies, frozenset(needs) if needs else _NONE, True)
