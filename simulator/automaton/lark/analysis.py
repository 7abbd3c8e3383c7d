"""Everything that is worked out about a grammar before its first mask, and the refusals that this can end in."""

from __future__ import annotations

from functools import cached_property
from itertools import combinations
from math import inf

from simulator.automaton.lark.bitsets import bits
from simulator.automaton.lark.lalr import ACCEPT
from simulator.automaton.lark.lexemes import LETTERS, Lexemes
from simulator.automaton.lark.lexer import Boundary, Lexer
from simulator.automaton.lark.stretches import SPACE, WHITESPACE, Start, Stretches
from simulator.automaton.lark.tables import RESOLVE_HINT, Tables
from simulator.automaton.lark.viability import Viability
from simulator.errors import SchemaError
from simulator.schema.regex.charset import CharSet
from simulator.schema.regex.language import Work

_WORK_LIMIT = 4_000_000


class Analysis:
    """It depends on the characters that a vocabulary can write, and on nothing else about it."""

    def __init__(self, tables: Tables, writable: CharSet, max_whitespace: int | None, resolve_conflicts: bool) -> None:
        self.tables = tables
        work = Work(_WORK_LIMIT)
        lexer = Lexer(tables, (writable, SPACE, WHITESPACE, LETTERS), work)
        if not resolve_conflicts:
            _refuse_collisions(tables, lexer)
        self.lexemes = Lexemes(Stretches(tables, lexer, lexer.classes_of[writable], max_whitespace, work), work)
        self.viability = Viability(tables, self.lexemes, work)
        self.start = Start(tables.rows[0].context, Boundary(), True)
        self.first_tokens = self.viability.bottom.viable & self.lexemes.readable[self.start]
        if not self.first_tokens:
            raise SchemaError(f"no text can be parsed: {self._obstacle()}")

    @cached_property
    def _lengths(self) -> dict[str, float]:
        """The fewest characters that each symbol can stand for, counting a space after each terminal."""
        lengths = {name: inf for name, _, _ in self.tables.productions}
        lengths |= {name: terminal.shortest + 1 for name, terminal in self.tables.terminals.items()}
        has_shrunk = True
        while has_shrunk:
            has_shrunk = False
            for name, symbols, _ in self.tables.productions:
                if (length := sum(map(lengths.__getitem__, symbols))) < lengths[name]:
                    lengths[name], has_shrunk = length, True
        return lengths

    @cached_property
    def completions(self) -> list[dict[tuple[str, int], float]]:
        """Per state, for each rule under way and the frames that it has pushed: the least length that it lacks."""
        rows = self.tables.rows
        found: list[dict[tuple[str, int], float]] = [{} for _ in rows]
        beginnings: dict[str, set[int]] = {}
        for number, row in enumerate(rows):
            for name in row.gotos:
                beginnings.setdefault(name, set()).add(number)
        for name, symbols, _ in self.tables.productions:
            states = beginnings[name]
            for done, symbol in enumerate(symbols, 1):
                states = {(rows[at].gotos if symbol in rows[at].gotos else rows[at].shifts)[symbol] for at in states}
                lacking = sum(map(self._lengths.__getitem__, symbols[done:]))
                for state in states:
                    found[state][name, done] = min(lacking, found[state].get((name, done), inf))
        for row, completions in zip(rows, found, strict=True):
            if (ACCEPT, 2) in row.reductions:
                completions[ACCEPT, 2] = 0
        return found

    def _obstacle(self) -> str:
        rows, terminals, lexemes = self.tables.rows, self.tables.terminals, self.lexemes
        accepting = next(number for number, row in enumerate(rows) if (ACCEPT, 2) in row.reductions)
        start = next(rule for rule, target in rows[0].gotos.items() if target == accepting)
        if self._lengths[start] == inf:
            endless = [name for name, length in self._lengths.items() if length == inf and not name.startswith("__")]
            return f"the rule {endless[-1]} never ends, since each of its alternatives recurses"
        places = [("come first", [self.start])]
        for terminal, target in dict.fromkeys(shift for row in rows for shift in row.shifts.items()):
            boundaries = [token.boundary for token in lexemes.tokens if token.terminal == terminal]
            starts = [Start(rows[target].context, boundary, True) for boundary in boundaries]
            places += [(f"follow {terminals[terminal].title}", starts)] if starts else []
        for place, starts in places:
            readable = {lexemes.tokens[token].terminal for start in starts for token in bits(lexemes.readable[start])}
            for name in starts[0].context.terminals:
                if name not in readable and not terminals[name].is_ignored:
                    cause = "Lark's lexer reads that text in another way, or the vocabulary cannot write it"
                    return f"terminal {terminals[name].title} can never {place}: {cause}"
        return "in every sentence, Lark reads or ignores a terminal in another way, or settles a conflict against it"


def _refuse_collisions(tables: Tables, lexer: Lexer) -> None:
    """Between two regexes of one priority, Lark chooses by the length of their source, which no author intends."""
    terminals = tables.terminals
    pairs: set[tuple[str, str]] = set()
    for context in {row.context for row in tables.rows}:
        pairs.update(combinations([name for name in context.terminals if not terminals[name].is_literal], 2))
    for pair in sorted(pairs):
        first, second = terminals[pair[0]], terminals[pair[1]]
        matters = first.priority == second.priority and not (first.is_ignored and second.is_ignored)
        if matters and (text := lexer.common_text(*pair)) is not None:
            raise SchemaError(
                f"terminals {first.title} and {second.title} collide: both match {text!r} at the same place, and Lark "
                f"would always take {first.title}. Give one a higher priority, as in NAME.2, {RESOLVE_HINT}"
            )
