"""The rules of a Lark grammar: each is a stack of the LALR parser, with a scanner for the tokens that it can take."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial
from heapq import heappop, heappush
from itertools import count
from math import inf

from simulator.automaton.lark.analysis import Analysis
from simulator.automaton.lark.lalr import ACCEPT, END
from simulator.automaton.lark.stretches import GAP, SPACE, Start
from simulator.automaton.lark.tables import Reduction
from simulator.automaton.lark.viability import Kind
from simulator.automaton.lexeme import Lexeme
from simulator.automaton.literals import Literals
from simulator.automaton.parts import united
from simulator.automaton.pushdown import RETURN, Junction, Moves, Rule
from simulator.automaton.scan_kernel import RAW
from simulator.automaton.scanner import Scanner, scanner
from simulator.schema.strings import Strings

_NOTHING = Literals(())
_KINDS_AHEAD = 1500
"""So many kinds of frame are prepared at compile time, which covers most grammars. Others are made when met."""


class Frame:
    """The top of a stack. Equal stacks are one object."""

    __slots__ = ("above", "below", "depth", "kind", "moves")

    def __init__(self, kind: Kind, below: Frame | None) -> None:
        self.kind, self.below = kind, below or self
        self.depth: int = below.depth + 1 if below else 0
        self.above: dict[int, Frame] = {}
        self.moves: dict[Offer, Moves] = {}


class Offer:
    """The tokens that may come next, and the scanners that read them."""

    __slots__ = ("scanners", "start", "tokens")

    def __init__(self, start: Start, tokens: int, scanners: tuple[Scanner, ...]) -> None:
        self.start, self.tokens, self.scanners = start, tokens, scanners


class Parser:
    """A grammar in front of some bytes. It holds no stack, so all that use the grammar can share it."""

    def __init__(self, analysis: Analysis, follow: bytes) -> None:
        self.analysis = analysis
        self._rows, self.lexemes, self._viability = analysis.tables.rows, analysis.lexemes, analysis.viability
        self._lanes = [scanner(Strings(lane.language), RAW, united(lane.follow, follow)) for lane in self.lexemes.lanes]
        self._offers: dict[object, Offer] = {}
        self._next_offers: dict[tuple[Kind, int], Offer] = {}
        self._sure_reductions: dict[tuple[int, int], Reduction | None] = {}
        self.detached = cache(partial(Frame, below=None))
        """A frame of a kind, with an unknown stack below it."""
        self.suspended = cache(partial(Suspended, self))
        self._prepare()

    def _prepare(self) -> None:
        shifted: dict[str, list[int]] = {}
        for number, token in enumerate(self.lexemes.tokens):
            shifted.setdefault(token.terminal, []).append(number)
        kinds, seen = [self._viability.bottom], {self._viability.bottom}
        for kind in kinds:
            row = self._rows[kind.state]
            for symbol, state in (row.shifts | row.gotos).items():
                above = self._viability.above(kind, state)
                if above.viable and above not in seen:
                    seen.add(above)
                    for number in shifted.get(symbol, ()):
                        self._offer_after(above, number)
                    if len(kinds) < _KINDS_AHEAD:
                        kinds.append(above)

    def first_rule(self) -> Rule:
        offer = self.offer(self.analysis.start, self.analysis.first_tokens)
        return Junction(self.moves_at(Frame(self._viability.bottom, None), offer))

    def offer(self, start: Start, viable: int) -> Offer:
        lexemes = self.lexemes
        tokens = viable & lexemes.readable[start]
        offer = self._offers.get((start, tokens))
        if offer is None:
            lanes: dict[int, list[int]] = {}
            for leads_to, lane, state in lexemes.entries[start]:
                if leads_to & tokens:
                    lanes.setdefault(lane, []).append(state)
            scanners = tuple(self._lanes[lane].at(states) for lane, states in sorted(lanes.items()))
            alike = self._offers.setdefault((start.context, tokens, scanners), Offer(start, tokens, scanners))
            offer = self._offers[start, tokens] = alike
        return offer

    def _offer_after(self, kind: Kind, token: int) -> Offer:
        start = Start(self._rows[kind.state].context, self.lexemes.tokens[token].boundary, True)
        offer = self._next_offers[kind, token] = self.offer(start, kind.viable)
        return offer

    def pushed(self, frame: Frame, state: int) -> Frame:
        above = frame.above.get(state)
        if above is None:
            kind = frame.kind.above.get(state) or self._viability.above(frame.kind, state)
            above = frame.above[state] = Frame(kind, frame)
        return above

    def reduced(self, frame: Frame, rule: str, size: int) -> Frame:
        for _ in range(size):
            frame = frame.below
        state = self._rows[frame.kind.state].gotos[rule]
        return frame.above.get(state) or self.pushed(frame, state)

    def _sure_reduction(self, state: int, tokens: int) -> Reduction | None:
        """The reduction that all these tokens cause. Making it early lets stacks that differ in no other way meet."""
        key = (state, tokens)
        if key not in self._sure_reductions:
            causes = self._viability.reducing[state].items()
            found = (each for each, cause in causes if not tokens & ~cause and each.rule != ACCEPT)
            self._sure_reductions[key] = next(found, None)
        return self._sure_reductions[key]

    def moves_at(self, frame: Frame, offer: Offer) -> Moves:
        while offer.tokens and (reduction := self._sure_reduction(frame.kind.state, offer.tokens)):
            if reduction.size > frame.depth:
                break
            frame = self.reduced(frame, *reduction)
        moves = frame.moves.get(offer)
        if moves is None:
            moves = frame.moves[offer] = tuple(
                [(ParserRule(each, self, frame, offer), None) for each in offer.scanners]
            )
        return moves

    def moves_after(self, frame: Frame, offer: Offer, token: int) -> Moves:
        terminal = self.lexemes.tokens[token].terminal
        if not offer.tokens >> token & 1:
            if terminal != GAP:
                return ()
            return self.moves_at(frame, self.offer(self.lexemes.after_gap(offer.start, token), offer.tokens))
        return RETURN if terminal == END else self.shifted(frame, token)

    def shifted(self, frame: Frame, token: int) -> Moves:
        terminal, rows = self.lexemes.tokens[token].terminal, self._rows
        while (state := rows[frame.kind.state].shifts.get(terminal)) is None:
            rule, size = rows[frame.kind.state].reduction_before(terminal)
            if size > frame.depth:
                return ((self.suspended(rule, size - frame.depth - 1, token), None),)
            frame = self.reduced(frame, rule, size)
        frame = self.pushed(frame, state)
        return self.moves_at(frame, self._next_offers.get((frame.kind, token)) or self._offer_after(frame.kind, token))


class ParserRule(Rule):
    __slots__ = ("frame", "offer", "parser")

    lexeme: Scanner

    def __init__(self, lexeme: Scanner, parser: Parser, frame: Frame, offer: Offer) -> None:
        super().__init__(lexeme)
        self.parser, self.frame, self.offer = parser, frame, offer

    def moves(self, label: int) -> Moves:
        moves: Moves = ()
        for token in self.parser.lexemes.labels[label]:
            moves += self.parser.moves_after(self.frame, self.offer, token)
        return moves

    def detached(self) -> ParserRule:
        """The same place, knowing only its top frame."""
        return ParserRule(self.lexeme, self.parser, self.parser.detached(self.frame.kind), self.offer)

    def _goals(self, lexeme: Scanner) -> dict[int, list[str]]:
        """For each of the lexeme's states, what it leads to: terminals, `GAP` or `END`."""
        lexemes = self.parser.lexemes
        goals = next(lane.goals for lane in lexemes.lanes if lane.language is lexeme.program.language)
        return {at: [lexemes.tokens[token].terminal for token in lexemes.labels[goals[at]]] for at in lexeme.states}

    def terminal_states(self) -> list[int]:
        """The scanner's first states, without those that lead to a gap."""
        return [state for state, goals in self._goals(self.lexeme).items() if goals != [GAP]]

    def describe(self, lexeme: Lexeme) -> Iterator[str]:
        """The terminals that the lexeme is reading or about to read."""
        assert isinstance(lexeme, Scanner)
        terminals, edges = self.parser.analysis.tables.terminals, lexeme.program.language.edges
        titles = set()
        for state, goals in self._goals(lexeme).items():
            if (
                lexeme is self.lexeme
                and goals not in ([GAP], [END])
                and [chars for chars, _ in edges[state]] == [SPACE]
            ):
                titles.add("a space")  # The terminal would run into the one before.
            elif edges[state]:
                titles.update(terminals[name].title for name in goals if name in terminals)
        return iter(sorted(titles))

    def length_to_go(self) -> float:
        """About how many characters finish the stack, going by the rules alone. It guides searches."""
        order, completions = count(), self.parser.analysis.completions
        heap, seen = [(0.0, next(order), self.frame)], set()
        while heap:
            cost, _, frame = heappop(heap)
            if frame not in seen:
                seen.add(frame)
                for (rule, size), lacking in completions[frame.kind.state].items():
                    if rule == ACCEPT:
                        return cost
                    heappush(heap, (cost + lacking, next(order), self.parser.reduced(frame, rule, size)))
        return inf


class Suspended(Rule):
    """A reduction that has popped a detached frame, and has `frames` more to pop. Its label is the kind below those."""

    __slots__ = ("frames", "parser", "rule", "token")

    def __init__(self, parser: Parser, rule: str, frames: int, token: int) -> None:
        super().__init__(_NOTHING)
        self.parser, self.rule, self.frames, self.token = parser, rule, frames, token

    @property
    def deeper(self) -> Suspended:
        return self.parser.suspended(self.rule, self.frames - 1, self.token)

    def moves(self, label: Kind) -> Moves:
        return self.parser.shifted(self.parser.reduced(self.parser.detached(label), self.rule, 0), self.token)
