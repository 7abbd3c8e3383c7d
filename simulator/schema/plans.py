"""What may come next in an array or an object, given which nodes have members.

The check for emptiness and the automaton both ask here, so the automaton never starts what it cannot finish.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from itertools import product
from math import prod
from typing import NamedTuple

from simulator.errors import SchemaError
from simulator.schema import limits
from simulator.schema.algebra import Algebra
from simulator.schema.forms import ANY, NEVER, ArrayShape, Form, KeyRule, Node, ObjectShape, form_of
from simulator.schema.numerals import can_write
from simulator.schema.regex.language import ANY_TEXT, Language, partition, with_labels
from simulator.schema.strings import ANY_STRING, UNBOUNDED, Strings
from simulator.schema.supply import Supply, is_endless
from simulator.schema.unique import Unused

Counts = tuple[int, ...]
Choices = tuple[tuple[Node, Counts], ...]
_NO_NEEDS = frozenset[KeyRule]()
_ANY_KEY = Supply(ANY_STRING)


def has_scalars(form: Form) -> bool:
    return bool(form.strings or form.atoms or form.texts or form.amounts) or any(map(can_write, form.numbers))


class ArrayPlan:
    def __init__(self, shape: ArrayShape, algebra: Algebra) -> None:
        self.shape = shape
        self.unique = self.may_be_unenforceable = shape.unique and shape.most > 1
        tallies = shape.tallies
        horizon = max(len(shape.prefix), *[tally.start for tally in tallies]) if tallies else len(shape.prefix)
        self.steady = max(horizon, shape.least)
        """From this index on, only `most` tells positions apart."""
        self.choices: tuple[Choices, ...]
        """Per index, the last standing for all later ones: each kind of item, with what it adds to the tallies."""
        if tallies:
            limits.check(len(tallies), limits.OPEN_DEMANDS, "the number of conditions on some item")
            states = (self.steady + 1) * prod(1 + (t.least if t.most == UNBOUNDED else t.most) for t in tallies)
            limits.check(states, limits.TALLY_STATES, "the product of the item counts")
            self.choices = tuple([tuple(self._choices(index, algebra)) for index in range(horizon + 1)])
        else:
            self.choices = tuple([((item, ()),) for item in (*shape.prefix, shape.rest)])

    def _choices(self, index: int, algebra: Algebra) -> Iterator[tuple[Node, Counts]]:
        options = [
            [(ANY, 0)]
            if index < tally.start
            else [(tally.item, 1), (ANY if tally.most == UNBOUNDED else algebra.opposite(tally.item), 0)]
            for tally in self.shape.tallies
        ]
        for choice in product(*options):
            node = algebra.all_of([self.shape.item(index), *(node for node, _ in choice)])
            yield node, tuple([hit for _, hit in choice])

    def nodes(self) -> list[Node]:
        return [node for choices in self.choices for node, _ in choices]

    def may_close(self, index: int, counts: Counts) -> bool:
        tallies = self.shape.tallies
        if index < self.shape.least or not tallies:
            return index >= self.shape.least
        return all(count >= tally.least for count, tally in zip(counts, tallies, strict=True))

    def _steps(self, index: int, counts: Counts) -> Iterator[tuple[Node, Counts]]:
        if index >= self.shape.most:
            return
        tallies = self.shape.tallies
        for node, hits in self.choices[min(index, len(self.choices) - 1)]:
            after = tuple(
                min(count + hit, tally.least) if tally.most == UNBOUNDED else count + hit
                for count, hit, tally in zip(counts, hits, tallies, strict=True)
            )
            if node.inhabited and all(count <= tally.most for count, tally in zip(after, tallies, strict=True)):
                yield node, after

    def _can_finish(self, index: int, counts: Counts) -> bool:
        pending, seen = [(index, counts)], set()
        for index, counts in pending:
            if self.may_close(index, counts):
                return True
            for _, after in self._steps(index, counts):
                if (key := (min(index + 1, self.steady), after)) not in seen:
                    seen.add(key)
                    pending.append((index + 1, after))
        return False

    def next_items(self, index: int, counts: Counts) -> Choices:
        """The items that leave a way to finish, each with the tallies after it."""
        if not counts:
            item = self.shape.item(index)
            return ((item, ()),) if index < self.shape.most and item.inhabited else ()
        return tuple([step for step in self._steps(index, counts) if self._can_finish(index + 1, step[1])])

    def is_possible(self) -> bool:
        shape = self.shape
        if shape.least > shape.most:
            return False
        if shape.tallies:
            return self._can_finish(0, (0,) * len(shape.tallies))
        if not shape.least:
            return True
        if not all(shape.item(index).inhabited for index in range(min(shape.least, len(self.choices)))):
            return False
        if not self.unique or shape.least < 2 or shape.prefix:
            return True
        limits.check(shape.least, limits.UNIQUE_ITEMS_REQUIRED, "the number of unique items required")
        items = form_of(shape.rest)
        return bool(items.arrays or items.objects) or Unused.of(items).has_at_least(shape.least)

    def check_enforceable(self, possible: Container[object]) -> None:
        shape, items = self.shape, form_of(self.shape.rest)
        # The count of unused values, which a least length above one relies on, is only taken for plain scalars.
        containers = [one for one in items.arrays + items.objects if one in possible or shape.least > 1]
        if shape.prefix or shape.tallies or containers:
            raise SchemaError(
                "this can be enforced only where all items are scalars under one schema; give `items` such a type"
            )


class ExtraKeys(NamedTuple):
    """The undeclared keys that meet a set of needs. Each label of the supply's language indexes a value."""

    supply: Supply
    values: tuple[Node, ...]
    met: frozenset[KeyRule]
    is_any_key: bool


class ObjectPlan:
    def __init__(self, shape: ObjectShape, algebra: Algebra) -> None:
        self.shape = shape
        self._keys = ANY_TEXT
        self._values: tuple[tuple[frozenset[KeyRule], tuple[Node, ...]], ...]
        """For each set of needs that one key may meet, the value in each region of the keys."""
        rules, needs = shape.rules, shape.needs
        self.may_be_unenforceable = bool(needs)
        if not needs and (not rules or (len(rules) == 1 and rules[0].covers_all())):
            self._values = ((_NO_NEEDS, (rules[0].value if rules else ANY,)),)
            return
        limits.check(len(needs), limits.OPEN_DEMANDS, "the number of conditions on some key")
        languages = {language: None for rule in rules + needs for language in (rule.inside, *rule.outside)}
        languages.pop(ANY_TEXT, None)
        self._keys, regions = partition(tuple(languages))
        algebra.spend(len(self._keys.edges) + (len(regions) * len(rules + needs) << len(needs)))

        def value(met: tuple[KeyRule, ...], holders: frozenset[Language]) -> Node:
            holders |= {ANY_TEXT}
            covering = [rule for rule in rules + met if rule.inside in holders and holders.isdisjoint(rule.outside)]
            node = algebra.all_of(rule.value for rule in covering)
            return node if all(need in covering for need in met) else NEVER

        subsets = [sum(chosen, ()) for chosen in product(*(((), (need,)) for need in needs))]
        self._values = tuple([(frozenset(met), tuple([value(met, holders) for holders in regions])) for met in subsets])

    def nodes(self) -> list[Node]:
        nodes = list(self.shape.properties.values())
        for _, values in self._values:
            nodes += values
        return nodes

    def extra_keys(self) -> tuple[ExtraKeys, ...]:
        """The kinds of undeclared key that can be written. The first, if there is any, meets no need."""
        kinds: tuple[ExtraKeys, ...] = ()
        for met, values in self._values:
            labels = [label for label, value in enumerate(values) if value.inhabited]
            is_any_key = len(labels) == len(values)
            if labels:
                language = self._keys if is_any_key else with_labels(self._keys, frozenset(labels))
                supply = _ANY_KEY if language is ANY_TEXT else Supply(Strings(language))
                supply = supply.without(frozenset(self.shape.properties)) if self.shape.properties else supply
                if supply.has_at_least(1):
                    kinds += (ExtraKeys(supply, values, met, is_any_key),)
        return kinds

    def is_possible(self) -> bool:
        shape = self.shape
        properties = shape.properties
        for name in shape.required:
            if not properties[name].inhabited:
                return False
        if shape.least <= len(shape.required) <= shape.most and not shape.needs:
            return True
        if max(shape.least, len(shape.required) + bool(shape.needs)) > shape.most:
            return False
        kinds = self.extra_keys()
        if not all(any(need in kind.met for kind in kinds) for need in shape.needs):
            return False
        missing = shape.least - sum(bool(value.inhabited) for value in properties.values())
        return missing <= 0 or (bool(kinds) and kinds[0].supply.has_at_least(missing))

    def check_enforceable(self, possible: Container[object]) -> None:
        shape = self.shape
        if shape.most < UNBOUNDED or not all(is_endless(kind.supply.strings) for kind in self.extra_keys()):
            raise SchemaError(
                "some undeclared key must fail here, which cannot be enforced where such keys can run out"
            )
