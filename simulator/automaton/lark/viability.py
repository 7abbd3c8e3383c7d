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
from simulator.automaton.lark.lalr import ACCEPT
from simulator.automaton.lark.lexemes import Lexemes
from simulator.automaton.lark.stretches import Start
from simulator.automaton.lark.tables import Context, Reduction, Tables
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
        self._rows, self._work = tables.rows, work
        of_terminal: dict[str, int] = {}
        for number, token in enumerate(lexemes.tokens):
            of_terminal[token.terminal] = of_terminal.get(token.terminal, 0) | 1 << number
        of_terminals = cache(lambda terminals: sum(of_terminal.get(terminal, 0) for terminal in terminals))

        @cache
        def shifts(terminal: str, context: Context) -> dict[int, int]:
            """For each set of tokens that can be read after the terminal, the terminal's tokens that allow it."""
            found: dict[int, int] = {}
            for token in bits(of_terminal.get(terminal, 0)):
                readable = lexemes.readable[Start(context, lexemes.tokens[token].boundary, True)]
                found[readable] = found.get(readable, 0) | 1 << token
            return found

        self.reducing: list[dict[Reduction, int]] = []
        """Per state, the tokens that cause each reduction."""
        self._popping: list[list[tuple[Exit, int]]] = []
        self._pushes: list[dict[int, Question]] = []
        """Per state, groups of tokens that put a frame on top of it, and what then comes next at that frame."""
        for row in self._rows:
            reducing = {reduction: of_terminals(causes) for reduction, causes in row.reductions.items()}
            pushes = {
                tokens: (target, readable)
                for terminal, target in row.shifts.items()
                for readable, tokens in shifts(terminal, self._rows[target].context).items()
            }
            for (rule, size), causes in reducing.items():
                if not size:
                    pushes |= {1 << token: (row.gotos[rule], 1 << token) for token in bits(causes)}
            self.reducing.append(reducing)
            self._popping.append([((rule, size - 1), causes) for (rule, size), causes in reducing.items() if size])
            self._pushes.append(pushes)
        self._pushing = [sum(pushes) for pushes in self._pushes]

        self._exits: dict[Question, Exits] = {}
        """Those that follow a push, and not those of a reduction that pops the frame at once."""
        self._askers: dict[Question, dict[Question, None]] = {}
        self._solve()
        self._outcomes = cache(self._outcomes_of)
        self._kinds: dict[tuple[int, tuple[int, ...]], Kind] = {}
        self.bottom = self._kind(0, {}, {ACCEPT: 1})

    def _solve(self) -> None:
        """The least fixed point: answer each question again whenever an answer that it used has grown."""
        exits = self._exits
        exits.update(((state, tokens), {}) for state, pushes in enumerate(self._pushes) for tokens in pushes)
        queue, queued = deque(reversed(exits)), set(exits)
        while queue:
            question = queue.popleft()
            queued.remove(question)
            answer = self._answer(question)
            if answer != exits[question]:
                exits[question] = answer
                again = [asker for asker in self._askers.get(question, ()) if asker not in queued]
                queued.update(again)
                queue += again

    def _ask(self, question: Question, asker: Question) -> Exits:
        self._askers.setdefault(question, {})[asker] = None
        answer = self._exits.get(question)
        if answer is None:
            answer = self._exits[question] = self._answer(question)
        return answer

    def _answer(self, question: Question) -> Exits:
        state, tokens = question
        pushes = self._pushes[state]
        answer: Exits = {}
        if tokens not in pushes:
            self._work.spend(2 + len(pushes) // 2)
            for group in pushes:
                if group & tokens:
                    for way, waiting in self._ask((state, group), question).items():
                        answer[way] = answer.get(way, 0) | waiting
            return answer
        gotos, above = self._rows[state].gotos, [pushes[tokens]]
        arrived: dict[str, int] = {}
        for target, coming in above:
            returning = [(way, coming & causes) for way, causes in self._popping[target] if coming & causes]
            if pushing := coming & self._pushing[target]:
                returning += self._ask((target, pushing), question).items()
            for (rule, depth), waiting in returning:
                if depth:
                    answer[rule, depth - 1] = answer.get((rule, depth - 1), 0) | waiting
                elif new := waiting & ~arrived.get(rule, 0):
                    arrived[rule] = arrived.get(rule, 0) | new
                    above.append((gotos[rule], new))
        self._work.spend(2 + len(above))
        return answer

    def _outcomes_of(self, state: int) -> tuple[list[Exit], list[tuple[Exit, int, int]]]:
        """A state's exits. Then each that follows a push, with its waiting tokens and the tokens that lead to it."""
        causes: dict[tuple[Exit, int], int] = {}
        for tokens in self._pushes[state]:
            for outcome in self._exits[state, tokens].items():
                causes[outcome] = causes.get(outcome, 0) | tokens
        ways = sorted({way for way, _ in (*causes, *self._popping[state])})
        return ways, [(*outcome, tokens) for outcome, tokens in causes.items()]

    def _kind(self, state: int, below: Exits, arrivals: dict[str, int]) -> Kind:
        """The kind of a frame, given the good exits and the arrivals of the one below."""
        ways, outcomes = self._outcomes(state)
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
