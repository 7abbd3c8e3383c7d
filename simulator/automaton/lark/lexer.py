"""Lark's lexer as a deterministic automaton that needs no backtracking.

`re` takes the first alternative that matches, so a state lists the attempts that are still alive, best first. A token
ends at a place only if no better attempt succeeds later. That is a condition on the rest of the text, and it is handed
on to the next tokens until the text settles it.

Characters that no pattern tells apart form a class, and a set of classes is the bits of an integer.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, reduce
from typing import NamedTuple

from simulator.automaton.lark.bitsets import bits
from simulator.automaton.lark.conditions import FALSE, TRUE, Condition, any_of, atom, both, holds_at_end, negation
from simulator.automaton.lark.patterns import Ahead, Behind, Fork, Match, Read, Turn
from simulator.automaton.lark.tables import Context, Tables
from simulator.schema.regex import charset
from simulator.schema.regex.charset import CharSet
from simulator.schema.regex.language import Work

Attempt = tuple[int, Condition]
"""A step that reads or matches, and the lookaheads that were passed on the way to it."""


class Boundary(NamedTuple):
    """All that a place between two tokens means for the next ones."""

    condition: Condition = TRUE
    before: int = 0
    """As bits, the sets that lookbehinds test which hold the last character."""


@dataclass(frozen=True, slots=True, eq=False)
class Progress:
    """A state inside a token. Equal ones are one object."""

    attempts: tuple[Attempt, ...]
    keywords: tuple[tuple[str, int], ...]
    """A regex terminal, and the step reached in a literal that it may turn into."""
    before: int
    inherited: Condition


class Ending(NamedTuple):
    terminal: str
    is_ignored: bool
    boundary: Boundary


def refine(classes: int, cuts: Iterable[int]) -> list[int]:
    """Divide a set of classes into the largest pieces that none of `cuts` cuts."""
    pieces = [classes] if classes else []
    for cut in sorted(set(cuts)):
        pieces = [part for piece in pieces for part in (piece & cut, piece & ~cut) if part]
    return pieces


class Lexer:
    def __init__(self, tables: Tables, other_sets: tuple[CharSet, ...], work: Work) -> None:
        """`other_sets` are further sets for which `classes_of` must be exact."""
        graph = tables.graph
        self.terminals, self._entries, self._work = tables.terminals, graph.entries, work
        self._steps, self.owners = graph.steps, graph.owners
        sets = tuple(dict.fromkeys([*other_sets, *(s.chars for s in graph.steps if isinstance(s, Read | Behind))]))
        pieces = charset.divide(sets)
        self._classes = [chars for chars, _ in pieces]
        self.classes_of = dict.fromkeys(sets, 0)
        for number, (_, holders) in enumerate(pieces):
            for index in holders:
                self.classes_of[sets[index]] |= 1 << number
        self.all_classes = (1 << len(pieces)) - 1
        self._reads = [self.classes_of[step.chars] if isinstance(step, Read) else 0 for step in graph.steps]
        self._looked_back_at = list(dict.fromkeys(self.classes_of[s.chars] for s in graph.steps if type(s) is Behind))

        # The caches live and die with this object.
        self.characters = cache(self._characters)
        self.moves = cache(self._moves)
        self.endings = cache(self._endings)
        self.condition_moves = cache(self._condition_moves)
        self._closure = cache(self._ordered_closure)
        self.start = cache(self._start)
        self._opening = cache(self._opening_of)
        self._shared = cache(Progress)
        self._kept_before = cache(self._relevant_before)

    def _characters(self, classes: int) -> CharSet:
        return charset.union(*[self._classes[number] for number in bits(classes)])

    def _before(self, piece: int) -> int:
        return sum(1 << bit for bit, classes in enumerate(self._looked_back_at) if classes & piece)

    def _relevant_before(self, before: int) -> int:
        """Forget the last character of a token unless some terminal looks back at it."""
        entries = self._entries.values()
        return before if any(self._closure(entry, before) != self._closure(entry, 0) for entry in entries) else 0

    def _ordered_closure(self, start: int, before: int) -> tuple[Attempt, ...]:
        """The attempts that a step leads to without reading, in the order in which `re` tries them."""
        if type(self._steps[start]) is Read:
            return ((start, TRUE),)
        found: dict[Attempt, None] = {}
        pending: list[tuple[int, Condition, frozenset[int]]] = [(start, TRUE, frozenset())]
        seen = set()
        while pending:
            task = number, condition, idle_loops = pending.pop()
            if not condition or task in seen:
                continue
            seen.add(task)
            match self._steps[number]:
                case Read() | Match():
                    found[number, condition] = None
                case Fork(targets):
                    pending += [(target, condition, idle_loops) for target in reversed(targets)]
                case Turn(loop, body, then, is_lazy):
                    ways = [(then, condition, idle_loops - {loop})]
                    if body is not None and loop not in idle_loops:
                        ways.insert(not is_lazy, (body, condition, idle_loops | {loop}))
                    pending += ways
                case Ahead(first, negated, then):
                    holds = self._succeeds(self._closure(first, before))
                    pending.append((then, both(condition, negation(holds) if negated else holds), idle_loops))
                case Behind(chars, negated, then):
                    if (before >> self._looked_back_at.index(self.classes_of[chars]) & 1) != negated:
                        pending.append((then, condition, idle_loops))
        self._work.spend(len(seen))
        return tuple(found)

    def _is_match(self, step: int) -> bool:
        return type(self._steps[step]) is Match

    def _succeeds(self, attempts: Iterable[Attempt]) -> Condition:
        return any_of(condition if self._is_match(at) else both(condition, atom(at)) for at, condition in attempts)

    def _after(self, step: int, piece: int, before: int) -> tuple[Attempt, ...]:
        read = self._steps[step]
        return self._closure(read.then, before) if self._reads[step] & piece and type(read) is Read else ()

    def _cuts(self, condition: Condition) -> list[int]:
        return [self._reads[abs(literal)] for clause in condition for literal in clause]

    def _derivative(self, condition: Condition, piece: int, before: int) -> Condition:
        """What a condition comes to after one more character."""
        if condition == TRUE:
            return TRUE

        def of_literal(literal: int) -> Condition:
            holds = self._succeeds(self._after(abs(literal), piece, before))
            return holds if literal > 0 else negation(holds)

        self._work.spend(sum(map(len, condition)))
        return any_of(reduce(both, map(of_literal, clause), TRUE) for clause in condition)

    def _condition_moves(self, condition: Condition) -> list[tuple[int, Condition]]:
        moves: dict[Condition, int] = {}
        for piece in refine(self.all_classes, [*self._cuts(condition), *self._looked_back_at]):
            if following := self._derivative(condition, piece, self._before(piece)):
                moves[following] = moves.get(following, 0) | piece
        return [(classes, following) for following, classes in moves.items()]

    def _progress(self, attempts: Iterable[Attempt], keywords: Iterable[tuple[str, int]], before: int) -> Progress:
        kept: dict[Attempt, None] = {}
        for step, condition in attempts:
            if condition and (step, TRUE) not in kept:
                kept[step, condition] = None
                if condition == TRUE and self._is_match(step):
                    break
        alive = {self.owners[step] for step, _ in kept}
        before = self._kept_before(before) if any(self._is_match(step) for step, _ in kept) else 0
        return self._shared(tuple(kept), tuple([each for each in keywords if each[0] in alive]), before, TRUE)

    def _opening_of(self, context: Context, before: int) -> Progress:
        attempts = [attempt for name in context.terminals for attempt in self._closure(self._entries[name], before)]
        return self._progress(attempts, [(owner, self._entries[word]) for owner, word in context.keywords], before)

    def _inheriting(self, state: Progress, condition: Condition) -> Progress:
        return self._shared(state.attempts, state.keywords, state.before, condition)

    def _start(self, context: Context, boundary: Boundary) -> Progress:
        return self._inheriting(self._opening(context, boundary.before), boundary.condition)

    def _moves(self, state: Progress) -> list[tuple[int, Progress]]:
        if state.inherited != TRUE:
            return [
                (classes & allowed, self._inheriting(following, condition))
                for classes, following in self.moves(self._inheriting(state, TRUE))
                for allowed, condition in self.condition_moves(state.inherited)
                if classes & allowed
            ]
        reading, unmatched, readable = [], TRUE, 0
        cuts = [*self._looked_back_at, *(self._reads[step] for _, step in state.keywords)]
        for step, condition in state.attempts:
            cuts += (self._reads[step], *self._cuts(condition))
            if self._is_match(step):
                unmatched = both(unmatched, negation(condition))
            else:
                reading.append((step, both(condition, unmatched)))
                readable |= self._reads[step]
        moves: dict[Progress, int] = {}
        for piece in refine(readable, cuts):
            before = self._before(piece)
            attempts: list[Attempt] = []
            for step, condition in reading:
                if self._reads[step] & piece:
                    passed = self._derivative(condition, piece, before)
                    attempts += [(to, both(passed, more)) for to, more in self._after(step, piece, before)]
            keywords = [(owner, to) for owner, step in state.keywords for to, _ in self._after(step, piece, before)]
            following = self._progress(attempts, keywords, before)
            self._work.spend(2 + len(attempts) // 2)
            if following.attempts:
                moves[following] = moves.get(following, 0) | piece
        return [(classes, following) for following, classes in moves.items()]

    def _endings(self, state: Progress) -> tuple[Ending, ...]:
        """The tokens that can end here. Their conditions exclude each other."""
        endings = []
        for rank, (step, condition) in enumerate(state.attempts):
            if self._is_match(step):
                wins = both(both(condition, state.inherited), negation(self._succeeds(state.attempts[:rank])))
                name = self.owners[step]
                words = (self.owners[at] for owner, at in state.keywords if owner == name and self._is_match(at))
                if wins != FALSE:
                    is_ignored = self.terminals[name].is_ignored
                    endings.append(Ending(next(words, name), is_ignored, Boundary(wins, state.before)))
        return tuple(endings)

    def first_classes(self, name: str) -> int:
        """The classes that a terminal may start with, whatever comes before it."""
        befores = {0, *(self._before(piece) for piece in refine(self.all_classes, self._looked_back_at))}
        steps = (step for before in befores for step, _ in self._closure(self._entries[name], before))
        return reduce(int.__or__, (self._reads[step] for step in steps), 0)

    def common_text(self, first: str, second: str) -> str | None:
        """A shortest text that each of two terminals matches as a whole."""
        one, other = (self.start(Context((name,), ()), Boundary()) for name in (first, second))
        texts = {(one, other): ""}
        queue = list(texts)
        for pair in queue:
            if all(any(holds_at_end(end.boundary.condition) for end in self.endings(state)) for state in pair):
                return texts[pair]
            for classes, one in self.moves(pair[0]):
                for more, other in self.moves(pair[1]):
                    if classes & more and (one, other) not in texts:
                        self._work.spend(4)
                        chars = self.characters(classes & more)
                        visible = charset.intersect(chars, charset.between("!", "~"))
                        texts[one, other] = texts[pair] + chr((visible or chars)[0])
                        queue.append((one, other))
        return None
