"""The automaton of what one lexeme reads: a token, a space and a token, or a longer gap of ignored tokens.

Most of a model's tokens start with a space. Were that space a lexeme of its own, they would all be left over from it.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

from simulator.automaton.lark.conditions import holds_at_end
from simulator.automaton.lark.lalr import END
from simulator.automaton.lark.lexer import Boundary, Lexer, Progress, refine
from simulator.automaton.lark.tables import Context, Tables
from simulator.errors import SchemaError
from simulator.schema.regex import charset
from simulator.schema.regex.language import Work

GAP = "$GAP"
SPACE = charset.of_text(" ")
WHITESPACE = charset.union(charset.SPACE, charset.of_text("\x1c\x1d\x1e\x1f\x85"))


class Token(NamedTuple):
    """What the parser is given: a terminal, `END` or `GAP`, and the boundary after it."""

    terminal: str
    boundary: Boundary


class Start(NamedTuple):
    context: Context
    boundary: Boundary
    may_skip: bool
    """False after a gap, which has taken all the ignored tokens there."""


_Ways = tuple[Progress, ...]


class _State(NamedTuple):
    tokens: _Ways = ()
    """Ways of reading the text as a token that counts."""
    gaps: _Ways = ()
    """Ways of reading it as ignored tokens."""
    gap_context: Context | None = None
    ended: tuple[int, ...] = ()
    """The tokens that the text can be."""
    after_space: Context | None = None
    """At the start, the context for the token after a single space."""


class Stretches:
    """One deterministic automaton, with a start for each context and boundary that can come together."""

    def __init__(self, tables: Tables, lexer: Lexer, writable: int, max_whitespace: int | None, work: Work) -> None:
        self.lexer, self._writable, self._max_whitespace, self._work = lexer, writable, max_whitespace, work
        self._whitespace = 0 if max_whitespace is None else lexer.classes_of[WHITESPACE]
        """The classes that count towards the limit."""
        self.tokens = [Token(END, Boundary())]
        self._token_numbers = {self.tokens[0]: 0}
        self.starts: dict[Start, int] = {}
        self.edges: list[list[tuple[int, int]]] = []
        """Per state, the classes and the target of each edge."""
        self.successors: dict[str, dict[Context, None]] = {}
        """The contexts that can follow each terminal."""
        for row in tables.rows:
            for terminal, target in row.shifts.items():
                self.successors.setdefault(terminal, {})[tables.rows[target].context] = None
        self._states: list[tuple[_State, int]] = []
        """Each with the number of whitespace characters in a row that its gap ends with."""
        self._numbers: dict[tuple[_State, int], int] = {}
        self._moves = cache(self._moves_of)
        self._moves_as = cache(self._moves_of_kind)
        self._target = cache(self._target_of)
        self._contexts: dict[Context, dict[Context, None]] = {}
        self._first_classes = cache(lexer.first_classes)
        self._gap_context = cache(self._context_of_gaps)
        self._shared_context = cache(Context)
        self._ranks: dict[Progress, int] = {}
        self._gap_boundaries: dict[Context, dict[Boundary, None]] = {}

        self._add_start(Start(tables.rows[0].context, Boundary(), True))
        for state, run in self._states:
            try:
                self.edges.append(self._edges(state, run))
            except SchemaError as error:
                steps = [step for progress in state.tokens + state.gaps for step, _ in progress.attempts]
                titles = dict.fromkeys(lexer.terminals[lexer.owners[step]].title for step in steps)
                raise SchemaError(f"terminal {' or '.join(list(titles)[:3])}: {error.reason}") from None
        self.ended = [state.ended for state, _ in self._states]
        """Per state, the tokens that the text can be."""

    def _number(self, state: _State, run: int) -> int:
        number = self._numbers.setdefault((state, run), len(self._states))
        if number == len(self._states):
            self._states.append((state, run))
        return number

    def _token(self, token: Token) -> int:
        number = self._token_numbers.setdefault(token, len(self.tokens))
        if number == len(self.tokens):
            self.tokens.append(token)
            for context in self.successors.get(token.terminal, ()):
                self._add_start(Start(context, token.boundary, True))
        return number

    def _context_of_gaps(self, context: Context) -> Context | None:
        """Only the terminals that can compete with an ignored one, so that contexts share their gaps."""
        ignored = 0
        for name in context.terminals:
            ignored |= self._first_classes(name) if self.lexer.terminals[name].is_ignored else 0
        rivals = tuple(name for name in context.terminals if self._first_classes(name) & ignored)
        return self._shared_context(rivals, ()) if rivals else None

    def _add_start(self, start: Start) -> None:
        if start in self.starts:
            return
        context, boundary, may_skip = start
        gap_context = self._gap_context(context) if may_skip else None
        gaps = () if gap_context is None else (self.lexer.start(gap_context, boundary),)
        ended = (0,) if holds_at_end(boundary.condition) else ()
        state = _State((self.lexer.start(context, boundary),), gaps, gap_context, ended, context if gaps else None)
        self.starts[start] = self._number(state, 0)
        if gap_context is not None and context not in self._contexts.setdefault(gap_context, {}):
            self._contexts[gap_context][context] = None
            for after_gap in self._gap_boundaries.get(gap_context, ()):
                self._add_start(Start(context, after_gap, False))

    def _gap(self, gap_context: Context, boundary: Boundary) -> int:
        if boundary not in self._gap_boundaries.setdefault(gap_context, {}):
            self._gap_boundaries[gap_context][boundary] = None
            for context in self._contexts[gap_context]:
                self._add_start(Start(context, boundary, False))
        return self._token(Token(GAP, boundary))

    def _edges(self, state: _State, run: int) -> list[tuple[int, int]]:
        moves = self._moves(state, run == self._max_whitespace)
        self._work.spend(4 + len(moves))
        return [(classes, self._number(target, run + 1 if runs_on else 0)) for (target, runs_on), classes in moves]

    def _moves_of(self, state: _State, is_run_full: bool) -> list[tuple[tuple[_State, bool], int]]:
        """Each target and whether the run of whitespace goes on there, with the classes that lead to it."""
        moves: dict[tuple[_State, bool], int] = {}
        for piece, tokens, gaps in self._pieces(state, ~self._whitespace if is_run_full else -1):
            after_space = state.after_space if gaps and piece == self.lexer.classes_of[SPACE] else None
            target = self._target(tokens, gaps, state.gap_context if gaps else None, after_space)
            key = target, bool(gaps and piece & self._whitespace)
            moves[key] = moves.get(key, 0) | piece
        return list(moves.items())

    def _pieces(self, state: _State, skippable: int) -> Iterator[tuple[int, _Ways, _Ways]]:
        """Sets of classes that a state treats alike, with the ways of reading a token and a gap that go on there."""
        token_moves = [move for progress in state.tokens for move in self._moves_as(progress, False)]
        gap_moves = [(cut & skippable, to) for progress in state.gaps for cut, to in self._moves_as(progress, True)]
        shared = self._writable
        if len(state.tokens) == 1:  # Its moves do not overlap, so only those that a gap shares need dividing.
            shared &= reduce(or_, [classes for classes, _ in gap_moves], 0)
            for classes, following in token_moves:
                if piece := classes & self._writable & ~shared:
                    yield piece, (following,), ()
        if shared:
            cuts = [classes for classes, _ in token_moves + gap_moves if classes & shared]
            for piece in refine(shared, [*cuts, self.lexer.classes_of[SPACE], self._whitespace]):
                tokens = tuple([following for classes, following in token_moves if classes & piece])
                gaps = tuple([following for classes, following in gap_moves if classes & piece])
                if tokens or gaps:
                    yield piece, tokens, gaps

    def _moves_of_kind(self, progress: Progress, ignored: bool) -> list[tuple[int, Progress]]:
        """The moves after which the text can still be an ignored token, or one that counts."""
        terminals, owners = self.lexer.terminals, self.lexer.owners
        return [
            move
            for move in self.lexer.moves(progress)
            if any(terminals[owners[step]].is_ignored == ignored for step, _ in move[1].attempts)
        ]

    def _as_set(self, states: _Ways) -> _Ways:
        """Without repeats, and in an order that is the same in every process."""
        if len(states) < 2:
            return states
        ranked = {self._ranks.setdefault(state, len(self._ranks)): state for state in states}
        return tuple([ranked[rank] for rank in sorted(ranked)])

    def _target_of(
        self, tokens: _Ways, gaps: _Ways, gap_context: Context | None, after_space: Context | None
    ) -> _State:
        lexer = self.lexer
        endings = [ending for progress in tokens for ending in lexer.endings(progress) if not ending.is_ignored]
        ended = [self._token(Token(ending.terminal, ending.boundary)) for ending in endings]
        for boundary in [end.boundary for progress in gaps for end in lexer.endings(progress) if end.is_ignored]:
            assert gap_context is not None
            gaps += (lexer.start(gap_context, boundary),)
            if after_space is not None:
                tokens += (lexer.start(after_space, boundary),)
                ended += (0,) if holds_at_end(boundary.condition) else ()
            else:
                ended.append(self._gap(gap_context, boundary))
        return _State(self._as_set(tokens), self._as_set(gaps), gap_context, tuple(sorted(set(ended))))
