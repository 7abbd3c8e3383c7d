"""A grammar's LALR table, with the terminals that Lark's contextual lexer tries in each state."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from simulator.automaton.lark.lalr import ACCEPT, END, Lalr, Production
from simulator.automaton.lark.loading import Loaded
from simulator.automaton.lark.patterns import Graph
from simulator.errors import SchemaError
from simulator.schema.regex.language import Work

RESOLVE_HINT = "or follow Lark's choice with resolve_conflicts=True (--resolve-conflicts)"
_MAY_NOT_JOIN = re.compile(r"\(\?(P<|[a-zA-Z]+\))")
"""Named groups and global flags are valid in a pattern, but may not be where Lark puts it, in an alternation."""


class Terminal(NamedTuple):
    priority: int
    shortest: int
    is_literal: bool
    is_ignored: bool
    title: str
    """What messages call it: its name, or how it is written if Lark made the name up."""


@dataclass(frozen=True, eq=False)
class Context:
    """One state's lexer. It is a key in many tables, so it is compared by identity."""

    terminals: tuple[str, ...]
    """In the order in which they are tried. The first that matches wins, not the longest."""
    keywords: tuple[tuple[str, str], ...]
    """A regex terminal, and a literal that it turns into when it has matched just that text."""


class Reduction(NamedTuple):
    rule: str
    size: int


class Row(NamedTuple):
    """A state of the parser."""

    shifts: dict[str, int]
    reductions: dict[Reduction, frozenset[str]]
    """The terminals that cause each."""
    gotos: dict[str, int]
    context: Context

    def reduction_before(self, terminal: str) -> Reduction:
        for reduction, causes in self.reductions.items():
            if terminal in causes:
                return reduction
        raise KeyError(terminal)


class Tables(NamedTuple):
    terminals: dict[str, Terminal]
    graph: Graph
    rows: list[Row]
    """The parser starts in row 0, and accepts by a reduction to `ACCEPT` that pops it."""
    productions: list[Production]


class _Contexts:
    """Orders terminals as Lark's lexer does, without compiling a regex for each state."""

    def __init__(self, definitions: list[Any], ignored: list[str]) -> None:
        ordered = sorted(definitions, key=lambda t: (-t.priority, -t.pattern.max_width, -len(t.pattern.value), t.name))
        self._patterns = {str(each.name): each.pattern for each in ordered}
        self._ranks = {name: rank for rank, name in enumerate(self._patterns)}
        self._ignored = ignored
        self._delicate = {name for name, pattern in self._patterns.items() if _MAY_NOT_JOIN.search(pattern.value)}
        self._keywords: list[tuple[str, str]] = []
        literals = [each for each in ordered if each.pattern.type == "str"]
        for owner in (each for each in ordered if each.pattern.type == "re"):
            if rivals := [each for each in literals if each.priority == owner.priority]:
                match = re.compile(owner.pattern.to_regexp()).match
                self._keywords += [
                    (str(owner.name), str(word.name))
                    for word in rivals
                    if (found := match(word.pattern.value)) and found[0] == word.pattern.value
                ]
        self._of_names = cache(self._context)
        self.of = cache(lambda *sets: self._of_names(frozenset().union(*sets)))

    def _context(self, expected: frozenset[str]) -> Context:
        names, patterns = expected.union(self._ignored) - {END}, self._patterns
        keywords = tuple(pair for pair in self._keywords if names.issuperset(pair))
        absorbed = {word for owner, word in keywords if patterns[word].flags <= patterns[owner].flags}
        order = sorted(names - absorbed, key=self._ranks.__getitem__)
        if not self._delicate.isdisjoint(order):
            try:
                re.compile("|".join(f"(?P<{name}>{patterns[name].to_regexp()})" for name in order))
            except re.error as error:
                reason = f"Lark cannot join the terminals {', '.join(sorted(names))} into a lexer: {error}"
                raise SchemaError(reason) from None
        return Context(tuple(order), keywords)


def _terminal(definition: Any, written_names: set[str], ignored: list[str], graph: Graph) -> Terminal:
    pattern, name = definition.pattern, str(definition.name)
    title = name if pattern.raw is None or name in written_names else str(pattern.raw)
    try:
        graph.add_terminal(name, pattern.to_regexp())
    except SchemaError as error:
        raise SchemaError(f"terminal {title}: {error.reason}") from None
    return Terminal(definition.priority, pattern.min_width, pattern.type == "str", name in ignored, title)


def _refuse_conflicts(lalr: Lalr, terminals: dict[str, Terminal], resolve_conflicts: bool) -> None:
    for terminal, (first, second) in lalr.reduce_conflicts:
        place = "at the end of the text" if terminal == END else f"before {terminals[terminal].title}"
        raise SchemaError(
            f"the grammar is not LALR(1): {place}, the parser could end the rule {first} or {second}. "
            "Merge the rules, or give one a higher priority"
        )
    for terminal, (production,) in () if resolve_conflicts else lalr.shift_conflicts:
        raise SchemaError(
            f"shift/reduce conflict: before {terminals[terminal].title}, the parser could end the rule {production} "
            f"or read on. Lark silently reads on, which can lose sentences. Rewrite the rule, {RESOLVE_HINT}"
        )


def tables_of(grammar: Loaded, text: str, start: str, resolve_conflicts: bool) -> Tables:
    lalr = Lalr(grammar.productions, start, Work())
    used = set(grammar.ignored).union(*(symbols for state in lalr.states for symbols in (state.shifts, state.gotos)))
    productions = [production for production in grammar.productions if production.rule in used]
    definitions = [each for each in grammar.terminals if each.name in used]
    graph, written_names = Graph(), set(re.findall(r'(?<![\w"])\w+(?![\w"])', text))
    terminals = {str(each.name): _terminal(each, written_names, grammar.ignored, graph) for each in definitions}
    if declared := used - terminals.keys() - {production.rule for production in productions}:
        uses = ((name, f"rule {rule}") for rule, symbols, _ in productions for name in symbols if name in declared)
        name, place = next(uses, (min(declared), "%ignore"))
        reason = "has no pattern: it is only declared, for a post-lexer such as an indenter to supply"
        raise SchemaError(f"terminal {name} in {place} {reason}")

    contexts, rows = _Contexts(definitions, grammar.ignored), []
    for number, (shifts, gotos, by_production) in enumerate(lalr.states):
        reductions: dict[Reduction, frozenset[str]] = {}
        for production, causes in by_production.items():
            reduction = Reduction(production.rule, len(production.symbols))
            reductions[reduction] = causes | reductions[reduction] if reduction in reductions else causes
        if number == lalr.states[0].gotos[start]:
            reductions = {reduction: causes - {END} for reduction, causes in reductions.items()}
            reductions[Reduction(ACCEPT, 2)] = frozenset([END])
        rows.append(Row(shifts, reductions, gotos, contexts.of(frozenset(shifts), *reductions.values())))
    _refuse_conflicts(lalr, terminals, resolve_conflicts)
    return Tables(terminals, graph, rows, productions)
