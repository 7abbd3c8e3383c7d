"""The LALR(1) table that Lark builds, by DeRemer and Pennello's method.

Lark's own builder takes over ten times as long on large grammars. The tests compare the two tables.
An item is a production with a dot in it, numbered so that the next number has the dot one symbol further on.
Sets of terminals are the bits of an integer.
"""

from __future__ import annotations

from collections import deque
from functools import cache
from typing import NamedTuple

from simulator.automaton.lark.bitsets import bits
from simulator.schema.regex.language import Work

END = "$END"
ACCEPT = "$root"

_Goto = tuple[int, str]


class Production(NamedTuple):
    rule: str
    symbols: tuple[str, ...]
    priority: int = 0

    def __str__(self) -> str:
        return f"<{self.rule} : {' '.join(self.symbols)}>"


class State(NamedTuple):
    shifts: dict[str, int]
    gotos: dict[str, int]
    reductions: dict[Production, frozenset[str]]
    """The terminals that cause each."""


class Conflict(NamedTuple):
    terminal: str
    productions: list[Production]


class Lalr:
    """As in Lark, a shift wins over a reduction, and of two reductions the one with the higher priority."""

    def __init__(self, productions: list[Production], start: str, work: Work) -> None:
        self._work = work
        self._first_items: dict[str, list[int]] = {}
        self._production_of: list[Production] = []
        self._next: list[str | None] = []
        """Per item, the symbol after the dot."""
        for production in (Production(ACCEPT, (start,)), *productions):
            self._first_items.setdefault(production.rule, []).append(len(self._next))
            self._next += (*production.symbols, None)
            self._production_of += [production] * (len(production.symbols) + 1)
        self._terminals = [END, *sorted({each for each in self._next if each and each not in self._first_items})]
        self._bit = {terminal: 1 << number for number, terminal in enumerate(self._terminals)}

        self.states: list[State] = []
        """The parser starts in the first, and accepts at the end of the text in `states[0].gotos[start]`."""
        self.shift_conflicts: list[Conflict] = []
        self.reduce_conflicts: list[Conflict] = []
        """Those that priorities do not settle."""
        self._kernels: list[tuple[int, ...]] = [(0,)]
        self._add_states()
        self._shifted = [sum(map(self._bit.__getitem__, state.shifts)) for state in self.states]
        self._add_reductions(self._lookaheads(start))

    def _openings(self, rules: frozenset[str]) -> dict[str | None, list[int]]:
        """By first symbol, the items past it of all productions that these rules can begin with."""
        openings: dict[str | None, list[int]] = {}
        pending, seen = list(rules), set(rules)
        for rule in pending:
            for item in self._first_items[rule]:
                symbol = self._next[item]
                openings.setdefault(symbol, []).append(item + 1)
                if symbol in self._first_items and symbol not in seen:
                    seen.add(symbol)
                    pending.append(symbol)
        return openings

    def _add_states(self) -> None:
        numbers, rules, openings_of = {self._kernels[0]: 0}, self._first_items, cache(self._openings)
        for kernel in self._kernels:
            moves: dict[str | None, list[int]] = {}
            for item in kernel:
                moves.setdefault(self._next[item], []).append(item + 1)
            openings = openings_of(frozenset(moves.keys() & rules.keys()))
            state = State({}, {}, {})
            for symbol in sorted(filter(None, moves | openings)):
                target = tuple(sorted(moves.get(symbol, []) + openings.get(symbol, [])))
                if target not in numbers:
                    self._work.spend(len(target))
                    numbers[target] = len(self._kernels)
                    self._kernels.append(target)
                (state.gotos if symbol in rules else state.shifts)[symbol] = numbers[target]
            self.states.append(state)

    def _nullable(self) -> set[str]:
        nullable: set[str] = set()
        productions = set(self._production_of)
        while found := {rule for rule, symbols, _ in productions if nullable.issuperset(symbols)} - nullable:
            nullable |= found
        return nullable

    def _lookaheads(self, start: str) -> list[dict[Production, int]]:
        states, nullable = self.states, self._nullable()
        follow: dict[_Goto, int] = {}
        readers: dict[_Goto, list[_Goto]] = {}
        for number, state in enumerate(states):
            for rule, target in state.gotos.items():
                follow[number, rule] = self._shifted[target]
                for empty in nullable.intersection(states[target].gotos):
                    readers.setdefault((target, empty), []).append((number, rule))
        follow[0, start] |= self._bit[END]
        _spread(follow, readers)

        endings = {goto: list(cycle) for cycle in _cycles(readers) for goto in cycle}  # Lark gives a cycle one set.
        completions: list[tuple[_Goto, int, Production]] = []
        for goto in follow:
            number, rule = goto
            # Unlike the textbook, Lark counts productions that are under way too. Its lexer then tries more terminals.
            under_way = [item for item in self._kernels[number] if self._production_of[item].rule == rule]
            for first in self._first_items[rule] + under_way:
                at, item = number, first
                last: list[_Goto] = []
                while (symbol := self._next[item]) is not None:
                    if last and symbol not in nullable:
                        last = []
                    if symbol in self._bit:
                        at = states[at].shifts[symbol]
                    else:
                        last.append((at, symbol))
                        at = states[at].gotos[symbol]
                    item += 1
                if last:
                    endings.setdefault(goto, []).extend(last)
                production = self._production_of[item]
                if item - first == len(production.symbols):
                    completions.append((goto, at, production))
        _spread(follow, endings)

        lookaheads: list[dict[Production, int]] = [{} for _ in states]
        for goto, at, production in completions:
            lookaheads[at][production] = lookaheads[at].get(production, 0) | follow[goto]
        return lookaheads

    def _add_reductions(self, lookaheads: list[dict[Production, int]]) -> None:
        names = cache(lambda terminals: frozenset([self._terminals[bit] for bit in bits(terminals)]))
        for state, shifted, wishes in zip(self.states, self._shifted, lookaheads, strict=True):
            taken = 0
            for production in sorted(wishes, key=lambda each: -each.priority):
                terminals = wishes[production] & ~taken
                taken |= terminals
                for other in wishes:
                    if other != production and other.priority == production.priority and terminals & wishes[other]:
                        self.reduce_conflicts.append(
                            Conflict(min(names(terminals & wishes[other])), [production, other])
                        )
                if terminals & shifted:
                    self.shift_conflicts.append(Conflict(min(names(terminals & shifted)), [production]))
                if terminals & ~shifted:
                    state.reductions[production] = names(terminals & ~shifted)


def _cycles(heirs: dict[_Goto, list[_Goto]]) -> list[list[_Goto]]:
    """The groups in which each is an heir of all others, at some remove."""
    ancestors = {heir: 0 for each in heirs.values() for heir in each} | {goto: 1 << n for n, goto in enumerate(heirs)}
    _spread(ancestors, heirs)
    groups: dict[int, list[_Goto]] = {}
    for goto in heirs:
        groups.setdefault(ancestors[goto], []).append(goto)
    return [group for group in groups.values() if len(group) > 1]


def _spread(sets: dict[_Goto, int], heirs: dict[_Goto, list[_Goto]]) -> None:
    """Grow the sets until each is part of those of its heirs."""
    queue, queued = deque(heirs), set(heirs)
    while queue:
        source = queue.popleft()
        queued.remove(source)
        for heir in heirs[source]:
            if sets[source] & ~sets[heir]:
                sets[heir] |= sets[source]
                if heir in heirs and heir not in queued:
                    queued.add(heir)
                    queue.append(heir)
