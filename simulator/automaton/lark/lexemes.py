"""Cuts the automaton of stretches into scanners that offer any chosen labels and no others.

Each label gets its own copy of the states that lead to it, and equal copies are merged. A scanner is then just a set of
start states, so choosing labels builds nothing, and contexts that offer the same terminal share its masks.
"""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import NamedTuple

from simulator.automaton.lark.stretches import GAP, Start, Stretches
from simulator.automaton.parts import leading_bytes
from simulator.schema.regex import charset
from simulator.schema.regex.language import REJECT, Edges, Language, Work

LETTERS = charset.union(charset.between("a", "z"), charset.between("A", "Z"))


class Lane(NamedTuple):
    """The labels that forbid the same letters after them.

    A scanner has one `follow` for all its labels. With `(` and a name in one, every name would be tried as two.
    """

    language: Language
    follow: bytes
    goals: list[int]
    """The label that each state leads to."""


class Entry(NamedTuple):
    tokens: int
    """As bits, those that this way leads to, at once or after a gap."""
    lane: int
    state: int


class Lexemes:
    def __init__(self, stretches: Stretches, work: Work) -> None:
        self._stretches = stretches
        self.tokens = stretches.tokens
        accepting: dict[tuple[int, ...], list[int]] = {}
        sources: list[dict[int, int]] = [{} for _ in stretches.edges]
        for state, edges in enumerate(stretches.edges):
            if stretches.ended[state]:
                accepting.setdefault(stretches.ended[state], []).append(state)
            for classes, target in edges:
                sources[target][state] = classes
        self.labels = list(accepting)
        """The tokens that each label stands for. There are several where only later text tells them apart."""

        ways: dict[int, list[tuple[int, int, int]]] = {state: [] for state in stretches.starts.values()}
        lanes: dict[int, tuple[list[Edges], list[int], list[int]]] = {}
        for label, ends in enumerate(accepting.values()):
            key = self._allowed_letters(label)
            edges_so_far, labels, goals = lanes.setdefault(key, ([], [], []))
            copies, twins = _copy_of_ways(ends, sources, work)
            numbers = {state: number for number, state in enumerate(copies, len(labels))}
            goals += [label] * len(copies)
            for state, moves in copies.items():
                labels.append(label if stretches.ended[state] == self.labels[label] else REJECT)
                edges_so_far.append(
                    [(stretches.lexer.characters(classes), numbers[to]) for to, classes in moves.items()]
                )
            numbers |= {state: numbers[twin] for state, twin in twins.items()}
            lane = list(lanes).index(key)
            for state in numbers.keys() & ways.keys():
                ways[state].append((label, lane, numbers[state]))
        self.lanes = [
            Lane(Language(edges, labels), self._follow(goals), goals) for edges, labels, goals in lanes.values()
        ]
        self.entries: dict[Start, list[Entry]] = {}
        """For each start, where the way to each label begins."""
        self.readable: dict[Start, int] = {}
        """For each start, as bits, the tokens that can come next, at once or after a gap."""
        for start in sorted(stretches.starts, key=lambda start: start.may_skip):  # Those after a gap come first.
            self.entries[start] = entries = [
                Entry(self._leads_to(start, label), lane, state) for label, lane, state in ways[stretches.starts[start]]
            ]
            self.readable[start] = reduce(or_, [entry.tokens for entry in entries], 0)

    def after_gap(self, start: Start, token: int) -> Start:
        return Start(start.context, self.tokens[token].boundary, False)

    def _leads_to(self, start: Start, label: int) -> int:
        tokens = 0
        for token in self.labels[label]:
            tokens |= self.readable[self.after_gap(start, token)] if self.tokens[token].terminal == GAP else 1 << token
        return tokens

    def _allowed_letters(self, label: int) -> int:
        lexer, allowed = self._stretches.lexer, 0
        for token in self.labels[label]:
            for classes, _ in lexer.condition_moves(self.tokens[token].boundary.condition):
                allowed |= classes
        return allowed & lexer.classes_of[LETTERS]

    def _follow(self, labels: list[int]) -> bytes:
        stretches = self._stretches
        starts: set[Start] = set()
        for token in {token for label in set(labels) for token in self.labels[label]}:
            terminal, boundary = self.tokens[token]
            if terminal == GAP:
                starts.update(start for start in stretches.starts if not start.may_skip and start.boundary == boundary)
            else:
                starts.update(Start(context, boundary, True) for context in stretches.successors.get(terminal, ()))
        return self.first_bytes(starts)

    def first_bytes(self, starts: set[Start]) -> bytes:
        stretches, classes = self._stretches, 0
        for start in starts:
            for more, _ in stretches.edges[stretches.starts[start]]:
                classes |= more
        return leading_bytes(stretches.lexer.characters(classes))


def _copy_of_ways(
    ends: list[int], sources: list[dict[int, int]], work: Work
) -> tuple[dict[int, dict[int, int]], dict[int, int]]:
    """Copy the states that lead to `ends`. Return the edges of each copy, and which stands for each merged state."""
    edges: dict[int, dict[int, int]] = {state: {} for state in ends}
    order, is_end = list(ends), set(ends)
    for state in order:
        for source, classes in sources[state].items():
            if source in edges:
                edges[source][state] = classes
            else:
                edges[source] = {state: classes}
                order.append(source)

    # Merge states that go to the same places, and look again at those that go to a merged one.
    known: dict[tuple[bool, frozenset[tuple[int, int]]], int] = {}
    merges: list[tuple[int, int]] = []
    more_callers: dict[int, list[int]] = {}
    queued = set(order)
    for state in order:
        queued.remove(state)
        twin = known.setdefault((state in is_end, frozenset(edges[state].items())), state)
        if twin != state:
            merges.append((state, twin))
            del edges[state]
            for caller in (*sources[state], *more_callers.get(state, ())):
                moves = edges.get(caller)
                if moves and state in moves:
                    moves[twin] = moves.get(twin, 0) | moves.pop(state)
                    more_callers.setdefault(twin, []).append(caller)
                    if caller not in queued:
                        queued.add(caller)
                        order.append(caller)
                        work.spend(1)
    work.spend(2 * len(order))
    twins: dict[int, int] = {}
    for state, twin in reversed(merges):
        twins[state] = twins.get(twin, twin)
    return edges, twins
