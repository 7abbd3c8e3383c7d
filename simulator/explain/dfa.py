"""The minimal deterministic automaton over characters, got by exploring the automaton that makes the masks.

What would bury the rest is left out: escapes in free strings, exponents, and limits that a number meets only after many
digits.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from simulator.automaton.capture import Capture
from simulator.automaton.digits import Digits
from simulator.automaton.lexeme import Lexeme
from simulator.automaton.literals import Literals
from simulator.automaton.pushdown import Position, Pushdown
from simulator.automaton.scan_kernel import RAW
from simulator.automaton.scanner import Scanner
from simulator.errors import InputError
from simulator.schema.regex import charset
from simulator.schema.regex.charset import CharSet

DIGITS_DRAWN = 8
MOST_STATES = 60
_MOST_POSITIONS = 1200
_MOST_NUMERALS = 1000
_SPECIAL_IN_STRINGS = (charset.of_text('"'), charset.of_text("\\"), charset.between("\x00", "\x1f"))


class TooLarge(InputError):
    """The automaton cannot be drawn."""


def check_size(states: int) -> None:
    if states > MOST_STATES:
        raise TooLarge(f"it has more than {MOST_STATES} states")


class Dfa(NamedTuple):
    """It starts in state 0, and every state leads to an accepting one."""

    edges: list[dict[int, CharSet]]
    """For each state, the characters that lead to each next state."""
    accepting: list[bool]
    omissions: frozenset[str]

    def next(self, state: int, character: str) -> int | None:
        return next((to for to, chars in self.edges[state].items() if charset.contains(chars, ord(character))), None)


def _distinctions(lexeme: Lexeme) -> Iterable[CharSet]:
    """Sets of characters such that the lexeme treats alike any two that no set tells apart."""
    if isinstance(lexeme, Capture):
        raise TooLarge(
            "no finite automaton can remember free keys or unique items; "
            'draw one field, or close the object with "additionalProperties": false'
        )
    if isinstance(lexeme, Scanner):
        program = lexeme.program
        own = [chars for state in lexeme.states for chars, _ in program.language.edges[state]]
        return [*own, *_SPECIAL_IN_STRINGS] if program.mode != RAW else own
    if isinstance(lexeme, Literals):
        rests = (option[lexeme.depth :][:4] for option in lexeme.options)
        return map(charset.of_text, {rest.decode(errors="ignore")[:1] for rest in rests})
    return [charset.of_text(chr(byte)) for byte in lexeme.next_bytes() if byte < 0x80]


class _Explorer:
    def __init__(self) -> None:
        self.pushdown = Pushdown()
        self.omissions: set[str] = set()
        self._futures: dict[tuple[Digits, int], int] = {}
        self._numbers: dict[Hashable, int] = {}

    def _future(self, digits: Digits, depth: int) -> int:
        """A number that is the same for points that take the same texts of up to `depth` bytes."""
        if (digits, depth) not in self._futures:
            if len(self._futures) > _MOST_NUMERALS:
                raise TooLarge("the bounds and divisors of its numbers take too many states to draw")
            edges = digits.edges() if depth else {}
            moves = [(byte, self._future(to, depth - 1)) for byte, to in edges.items() if byte not in b"eE"]
            self._futures[digits, depth] = self._numbers.setdefault((digits.label, *sorted(moves)), len(self._numbers))
        return self._futures[digits, depth]

    def key(self, position: Position) -> Hashable:
        return frozenset(
            (self._future(lexeme, DIGITS_DRAWN) if isinstance(lexeme, Digits) else lexeme, rule, stack)
            for lexeme, rule, stack in position
        )

    def _readers(self, position: Position, character: str) -> Position:
        """The threads to give a character to: not those for which it starts an escape or an exponent."""
        kept = []
        for thread in position:
            lexeme = thread[0]
            if character == "\\" and isinstance(lexeme, Scanner) and lexeme.program.mode != RAW:
                self.omissions.add("escapes")
            elif character in "eE" and isinstance(lexeme, Digits) and ord(character) in lexeme.edges():
                self.omissions.add("exponents")
            else:
                kept.append(thread)
        return tuple(kept)

    def moves(self, position: Position) -> Iterable[tuple[CharSet, Position]]:
        threads = self.pushdown.closure(position)
        sets = {chars for lexeme, _, _ in threads for chars in _distinctions(lexeme)}
        for chars, _ in charset.divide(tuple(sorted(sets))):
            character = chr(chars[0])
            if following := self.pushdown.feed(self._readers(position, character), character.encode()):
                yield chars, following


def _explored(start: Position) -> Dfa:
    explorer = _Explorer()
    positions, numbers = [start], {explorer.key(start): 0}
    edges: list[dict[int, CharSet]] = []
    for position in positions:
        if len(positions) > _MOST_POSITIONS:
            raise TooLarge(f"it has more than {_MOST_POSITIONS:,} states before minimising, or no end of them")
        edges.append({})
        for chars, following in explorer.moves(position):
            number = numbers.setdefault(explorer.key(following), len(positions))
            if number == len(positions):
                positions.append(following)
            elif set(following) != set(positions[number]):
                explorer.omissions.add(f"limits on a number beyond {DIGITS_DRAWN} digits")
            edges[-1][number] = charset.union(chars, edges[-1].get(number, ()))
    accepting = [explorer.pushdown.is_complete(position) for position in positions]
    return Dfa(edges, accepting, frozenset(explorer.omissions))


def _live(edges: list[dict[int, CharSet]], accepting: list[bool]) -> set[int]:
    """With escapes and exponents left out, some states may lead nowhere."""
    sources: list[list[int]] = [[] for _ in edges]
    for state, out in enumerate(edges):
        for to in out:
            sources[to].append(state)
    live: set[int] = set()
    reached = {state for state, accepts in enumerate(accepting) if accepts}
    while reached:
        live |= reached
        reached = {source for state in reached for source in sources[state]} - live
    return live


def _regrouped(edges: dict[int, CharSet], groups: dict[int, int]) -> dict[int, CharSet]:
    merged: dict[int, CharSet] = {}
    for to, chars in edges.items():
        if to in groups:
            merged[groups[to]] = charset.union(chars, merged[groups[to]]) if groups[to] in merged else chars
    return merged


def minimal_dfa(start: Position) -> Dfa:
    edges, accepting, omissions = _explored(start)
    live = _live(edges, accepting)
    if 0 not in live:
        raise TooLarge("every text needs an escape or an exponent, and those are not drawn")

    # Moore's refinement. Groups are numbered by their first state, so the start stays 0.
    groups, count = {state: int(accepting[state]) for state in sorted(live)}, 0
    choices = [one for one in live if sum(charset.size(chars) for to, chars in edges[one].items() if to in live) > 1]
    while True:
        numbers: dict[Hashable, int] = {}
        behaviours = {
            state: (group, frozenset(_regrouped(edges[state], groups).items())) for state, group in groups.items()
        }
        groups = {state: numbers.setdefault(behaviour, len(numbers)) for state, behaviour in behaviours.items()}
        if len(numbers) == count:
            break
        count = len(numbers)
        # Groups only ever split, and a length bound takes a round for each count, so give up as soon as it is plain.
        check_size(len({groups[state] for state in choices}))
    members = list({group: state for state, group in groups.items()}.values())
    return Dfa([_regrouped(edges[one], groups) for one in members], [accepting[one] for one in members], omissions)
