"""The rules inside a JSON array."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from simulator.automaton import punctuation as marks
from simulator.automaton.capture import UNSETTLED, Capture
from simulator.automaton.digits import digits
from simulator.automaton.lexeme import Lexeme
from simulator.automaton.literals import one_of
from simulator.automaton.pushdown import RETURN, Moves, Rule
from simulator.automaton.scan_kernel import QUOTED_AND_CAPTURED
from simulator.automaton.scanner import scanner
from simulator.automaton.spelling import spelled_amounts, spelled_texts
from simulator.schema.forms import form_of
from simulator.schema.plans import ArrayPlan, Counts
from simulator.schema.strings import UNBOUNDED
from simulator.schema.unique import Scalar, Unused

if TYPE_CHECKING:
    from simulator.automaton.json_values import JsonRules


class BetweenItems(Rule):
    """After the opening bracket or an item: the start of the next item, or the closing bracket."""

    __slots__ = ("choices", "counts", "index", "plan", "rules")

    def __init__(self, rules: JsonRules, plan: ArrayPlan, index: int, counts: Counts) -> None:
        self.rules, self.plan, self.index, self.counts = rules, plan, index, counts
        self.choices = plan.next_items(index, counts)
        labels = marks.END_OF_ARRAY if plan.may_close(index, counts) else 0
        for item, _ in self.choices:
            labels |= rules.labels(form_of(item))
        self.lexeme = marks.punctuation(rules.style.whitespace, "," if index else "", labels)

    def _after(self, counts: Counts) -> Rule:
        index = self.index + 1
        if self.plan.shape.most == UNBOUNDED:
            index = min(index, self.plan.steady or 1)
        rule = self.rules.places.get(key := (self.plan, index, counts))
        if rule is None:
            rule = self.rules.places[key] = BetweenItems(self.rules, self.plan, index, counts)
        return rule

    def moves(self, label: int) -> Moves:
        if label == marks.END_OF_ARRAY:
            return RETURN
        moves: Moves = ()
        for item, counts in self.choices:
            form = form_of(item)
            if self.rules.labels(form) & label:
                moves += self.rules.into_value(form, label, self._after(counts))
        return moves


class BetweenUniqueItems(Rule):
    """The same where no item may come twice. `is_settled` is false if the last item's text was left open."""

    __slots__ = ("index", "is_settled", "plan", "rules", "unused")

    def __init__(self, rules: JsonRules, plan: ArrayPlan, index: int, unused: Unused, is_settled: bool = True):
        self.rules, self.plan, self.index, self.unused, self.is_settled = rules, plan, index, unused, is_settled
        labels = marks.END_OF_ARRAY if index >= plan.shape.least else 0
        if index < plan.shape.most:
            labels |= sum(marks.ATOM_LABELS[atom] for atom in unused.atoms)
            labels |= marks.STRING if unused.texts or unused.strings else 0
            labels |= marks.NUMBER if unused.amounts or unused.numbers else 0
        super().__init__(marks.punctuation(rules.style.whitespace, "," if index else "", labels))

    def _next(self, unused: Unused, is_settled: bool) -> Moves:
        return ((BetweenUniqueItems(self.rules, self.plan, self.index + 1, unused, is_settled), None),)

    def after(self, value: Scalar) -> Moves:
        return self._next(self.unused.without(value), self.is_settled)

    def after_some_text(self) -> Moves:
        return self._next(self.unused, is_settled=False)

    def moves(self, label: int) -> Moves:
        unused = self.unused
        if label == marks.END_OF_ARRAY:
            return RETURN
        if label >= marks.TRUE:
            return self.after(next(atom for atom in unused.atoms if marks.ATOM_LABELS[atom] == label))
        if not self.is_settled:
            return ((Rule(UNSETTLED), None),)
        lexemes: list[Lexeme]
        constants: Mapping[bytes, Scalar]
        if label == marks.STRING:
            lexemes = [Capture(scanner(supply.strings, QUOTED_AND_CAPTURED), supply) for supply in unused.strings]
            constants = spelled_texts(unused.texts, self.rules.style.writable)
        else:
            lexemes = [Capture(digits(unused.numbers, self.rules.after_number), None)] if unused.numbers else []
            constants = spelled_amounts(unused.amounts, form_of(self.plan.shape.rest).integer_amounts)
        if constants:
            lexemes.append(one_of(constants))
        return tuple((UniqueItem(lexeme, self, constants), None) for lexeme in lexemes)


class UniqueItem(Rule):
    __slots__ = ("before", "constants")

    def __init__(self, lexeme: Lexeme, before: BetweenUniqueItems, constants: Mapping[bytes, Scalar]) -> None:
        super().__init__(lexeme)
        self.before = before
        self.constants = constants

    def moves(self, label: Any) -> Moves:
        if not isinstance(self.lexeme, Capture):
            return self.before.after(self.constants[label])
        supply, text = self.lexeme.supply, label[1]
        if supply is None:
            return self.before.after(json.loads(text))
        if text is None:
            return self.before.after_some_text()
        return () if supply.is_taken(text) else self.before.after(text)


def array_rule(rules: JsonRules, plan: ArrayPlan) -> Rule:
    if plan.unique:
        return BetweenUniqueItems(rules, plan, 0, Unused.of(form_of(plan.shape.rest)))
    return BetweenItems(rules, plan, 0, (0,) * len(plan.shape.tallies))
