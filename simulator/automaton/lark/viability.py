"""Which tokens leave a parser's stack a way to finish.

An LALR table does not say: its lookaheads are too generous, a rule may never end, and the lexer may be unable to read
one terminal after another, such as two names with nothing to part them. So this is reachability in a pushdown system.

A frame's *exits* are the ways in which the parser can come to pop it. They do not depend on the frames below, and are
solved once. All that matters about those below is which exits lead to a finish, and that is a frame's `Kind`.
Sets of tokens are the bits of an integer.
"""

from __future__ import annotations

from collections import deque
from functools import cache

from simulator.automaton.lark.bitsets import bits
from simulator.automaton.lark.lexemes import Lexemes
from simulator.automaton.lark.stretches import Start
from simulator.automaton.lark.tables import ACCEPT, Reduction, Tables
from simulator.schema.regex.language import Work

Exit = tuple[str, int]
"""The rule that is being reduced, and how many more frames that pops."""
Exits = dict[Exit, int]
"""Each with the tokens that can be waiting meanwhile."""
Question = tuple[int, int]
"""A parser state on top of the stack, and the tokens of which one comes next."""


class Kind:
    """A parser state, together with the exits that lead to a finish."""

    __slots__ = ("above", "arrivals", "good_exits", "state", "viable")

    def __init__(self, state: int, good_exits: Exits, viable: int) -> None:
        self.state, self.good_exits = state, good_exits
        self.viable = viable
        """The tokens that leave a way to finish."""
        self.arrivals: dict[str, int] | None = None
        """For each rule that can be reduced onto this frame, the waiting tokens that leave a way."""
        self.above: dict[int, Kind] = {}


class Viability:
    def __init__(self, tables: Tables, lexemes: Lexemes, work: Work) -> None:
        self._rows, self._lexemes, self._work = tables.rows, lexemes, work
        of_terminal: dict[str, int] = {}
        for number, token in enumerate(lexemes.tokens):
            of_terminal[token.terminal] = of_terminal.get(token.terminal, 0) | 1 << number
        self.reducing: list[dict[Reduction, int]] = []
        """Per state, the tokens that cause each reduction."""
        self._pushing: list[int] = []
        """Per state, the tokens that put a frame on top of it, by a shift or an empty reduction."""
        of_terminals = cache(lambda terminals: sum(of_terminal.get(terminal, 0) for terminal in terminals))
        for row in tables.rows:
            reducing = {reduction: of_terminals(causes) for reduction, causes in row.reductions.items()}
            empty = sum(tokens for reduction, tokens in reducing.items() if not reduction.size)
            self.reducing.append(reducing)
            self._pushing.append(empty + sum(of_terminal.get(terminal, 0) for terminal in row.shifts))
        self._popping = [
            [((rule, size - 1), ts) for (rule, size), ts in each.items() if size] for each in self.reducing
        ]
        self._exits: dict[Question, Exits] = {}
        self._solve([(state, 1 << token) for state, tokens in enumerate(self._pushing) for token in bits(tokens)])

        self._openings = cache(self._openings_of)
        self._kinds: dict[tuple[int, tuple[int, ...]], Kind] = {}
        self.bottom = self._kind(0, {}, {ACCEPT: 1})

    def _solve(self, questions: list[Question]) -> None:
        """The least fixed point: answer each question again whenever an answer that it used has grown."""
        exits = self._exits
        exits.update((question, {}) for question in questions)
        askers: dict[Question, dict[Question, None]] = {}
        queue, queued = deque(reversed(questions)), set(questions)
        while queue:
            question = queue.popleft()
            queued.remove(question)
            answer, used = self._answer(question)
            self._work.spend(2 + len(used))
            for other in used:
                askers.setdefault(other, {})[question] = None
                if other not in exits:
                    exits[other] = {}
                    queued.add(other)
                    queue.appendleft(other)
            if answer != exits[question]:
                exits[question] = answer
                again = [asker for asker in askers.get(question, ()) if asker not in queued]
                queued.update(again)
                queue += again

    def _answer(self, question: Question) -> tuple[Exits, list[Question]]:
        state, tokens = question
        row, known = self._rows[state], self._exits
        answer = {way: tokens & causes for way, causes in self._popping[state] if tokens & causes}
        used: list[Question] = []
        returning: list[tuple[Exit, int]] = []
        if tokens & tokens - 1:
            used = [(state, 1 << token) for token in bits(tokens & self._pushing[state])]
            for other in used:
                for way, waiting in known[other].items():
                    answer[way] = answer.get(way, 0) | waiting
        elif tokens & self._pushing[state]:
            terminal, boundary = self._lexemes.tokens[tokens.bit_length() - 1]
            if (target := row.shifts.get(terminal)) is not None:
                used.append((target, self._lexemes.readable[Start(self._rows[target].context, boundary, True)]))
                returning += known.get(used[0], {}).items()
            else:
                returning.append(((row.reduction_before(terminal).rule, 0), tokens))
        arrived: dict[str, int] = {}
        for (rule, depth), waiting in returning:
            if depth:
                answer[rule, depth - 1] = answer.get((rule, depth - 1), 0) | waiting
            elif new := waiting & ~arrived.get(rule, 0):
                arrived[rule] = arrived.get(rule, 0) | new
                target = row.gotos[rule]
                returning += [(way, new & causes) for way, causes in self._popping[target] if new & causes]
                if pushing := new & self._pushing[target]:
                    used.append((target, pushing))
                    returning += known.get(used[-1], {}).items()
        return answer, used

    def _openings_of(self, state: int) -> tuple[list[Exit], list[tuple[Exit, int, int]]]:
        """A state's exits. Then each with the tokens that can be waiting there, and the next tokens that lead to it."""
        groups: dict[tuple[Exit, int], int] = {}
        for token in bits(self._pushing[state]):
            for outcome in self._exits[state, 1 << token].items():
                groups[outcome] = groups.get(outcome, 0) | 1 << token
        ways = sorted({way for way, _ in (*groups, *self._popping[state])})
        return ways, [(*outcome, tokens) for outcome, tokens in groups.items()]

    def _kind(self, state: int, below: Exits, arrivals: dict[str, int]) -> Kind:
        """The kind of a frame, given the good exits and the arrivals of the one below."""
        ways, outcomes = self._openings(state)
        good = tuple([below.get((rule, depth - 1), 0) if depth else arrivals.get(rule, 0) for rule, depth in ways])
        kind = self._kinds.get((state, good))
        if kind is None:
            good_exits, viable = dict(zip(ways, good, strict=True)), 0
            for way, causes in self._popping[state]:
                viable |= causes & good_exits[way]
            for way, waiting, tokens in outcomes:
                if waiting & good_exits[way]:
                    viable |= tokens
            kind = self._kinds.setdefault((state, good), Kind(state, good_exits, viable))
        return kind

    def above(self, kind: Kind, state: int) -> Kind:
        """The kind of a frame with this state, on top of one of this kind."""
        if kind.arrivals is None:
            gotos = self._rows[kind.state].gotos
            arrivals, has_grown = dict.fromkeys(gotos, 0), True
            while has_grown:
                has_grown = False
                for rule, target in gotos.items():
                    viable = self._kind(target, kind.good_exits, arrivals).viable
                    has_grown |= viable != arrivals[rule]
                    arrivals[rule] = viable
            kind.arrivals = arrivals
        above = kind.above[state] = self._kind(state, kind.good_exits, kind.arrivals)
        return above
