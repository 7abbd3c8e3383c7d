"""The lexeme of a JSON number.

Each digit narrows a window of values. What is left is stated relative to the digits read, so the many prefixes
that leave the same freedom share one state, whichever schema they come from.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from operator import itemgetter
from typing import Any

from simulator.automaton.lexeme import Consumed, Exits, Lexeme
from simulator.schema.numbers import Numbers
from simulator.schema.numerals import EXPONENT_DIGITS, Numerals, numerals_of

_WHOLE, _AFTER_POINT, _FRACTION = range(3)
_DIGITS = b"0123456789"


def _after_digit(numerals: Numerals, digit: int) -> Numerals:
    _, whole, places, low, high, (modulus, remainder), avoid, exponents, needs_exponent = numerals
    unit: int = 10 ** (whole + places - 1)
    read = digit * unit
    return Numerals(
        "",
        max(whole - 1, 0),
        places if whole else places - 1,
        max(low - read, 0),
        min(high - read, unit - 1),
        (modulus, (remainder - read) % modulus),
        avoid and tuple([(divisor, (bad - read) % divisor) for divisor, bad in avoid]),
        exponents,
        needs_exponent,
    )


def _exponents(least: int, greatest: int) -> Iterator[Numerals]:
    for sign, low, high in (("", least, greatest), ("+", least, greatest), ("-", -greatest, -least)):
        for length in range(1, EXPONENT_DIGITS + 1):
            if max(low, 0) <= min(high, 10**length - 1):
                yield Numerals(sign, length, 0, max(low, 0), min(high, 10**length - 1))


_Family = tuple[tuple[Any, ...], int, bool]
"""What is left to write of one family of numerals: its fields, the stage, and whether the number may end here.

Divisors can make tens of thousands of these. As plain tuples, they are spared by the garbage collector.
"""


def _may_stop(numerals: Numerals, stage: int) -> bool:
    return not numerals.whole and stage != _AFTER_POINT and numerals.least() == 0


def _family(numerals: Numerals, stage: int) -> _Family:
    return tuple(numerals), stage, not numerals.needs_exponent and _may_stop(numerals, stage)


@lru_cache(maxsize=4096)
def _edges_of(family: _Family) -> tuple[tuple[bytes, _Family], ...]:
    return tuple(_find_edges(Numerals(*family[0]), family[1]))


def _find_edges(numerals: Numerals, stage: int) -> Iterator[tuple[bytes, _Family]]:
    """Each family that can follow, with the bytes that lead to it."""
    if numerals.lead:
        yield numerals.lead.encode(), _family(numerals._replace(lead=""), stage)
        return
    if numerals.whole or (numerals.places and stage != _WHOLE):
        unit = 10 ** (numerals.whole + numerals.places - 1)
        first, last = numerals.low // unit, numerals.high // unit
        # Between the two ends, all digits leave the same freedom unless a divisor tells them apart.
        alike = not numerals.avoid and unit % numerals.due[0] == 0
        cuts = sorted({first, first + 1, last, last + 1}) if alike else range(first, last + 2)
        for start, stop in pairwise(cuts):
            after = _after_digit(numerals, start)
            if after.least() is not None:
                yield _DIGITS[start:stop], _family(after, stage and _FRACTION)
    elif numerals.places:
        yield b".", _family(numerals, _AFTER_POINT)
    if numerals.exponents and _may_stop(numerals, stage):
        yield from ((b"eE", family) for family in _exponent_families(numerals.exponents))


@lru_cache(maxsize=1024)
def _exponent_families(exponents: tuple[int, int]) -> tuple[_Family, ...]:
    return tuple([_family(exponent, _WHOLE) for exponent in _exponents(*exponents)])


class Digits(Lexeme):
    __slots__ = ("_edges", "_families", "_outlines", "follow")

    def __init__(self, families: frozenset[_Family], follow: bytes) -> None:
        self._families = families
        self.follow = follow
        """All bytes that can come after the number."""
        self.label = 0 if any(map(itemgetter(2), families)) else None
        self._edges: dict[int, Digits] | None = None
        self._outlines: dict[int, object] = {}

    def edges(self) -> dict[int, Digits]:
        if self._edges is None:
            targets: dict[int, list[_Family]] = {}
            for family in self._families:
                for leading, target in _edges_of(family):
                    for byte in leading:
                        targets.setdefault(byte, []).append(target)
            self._edges = {byte: _point(frozenset(families), self.follow) for byte, families in targets.items()}
        return self._edges

    def outline(self, depth: int) -> object:
        """One object for all points that read the same texts of up to `depth` bytes, and may end after the same."""
        outline = self._outlines.get(depth)
        if outline is None:
            edges = sorted(self.edges().items()) if depth else []
            ahead = tuple([(byte, point.outline(depth - 1)) for byte, point in edges])
            outline = self._outlines[depth] = _outline(self.label, self.follow, ahead)
        return outline

    def consume(self, data: bytes) -> Consumed:
        point = self
        exits: Exits = ()
        for offset, byte in enumerate(data):
            if point.label is not None and byte in point.follow:
                exits += ((offset, 0),)
            following = (point._edges or point.edges()).get(byte)
            if following is None:
                return None, exits
            point = following
        return point, exits

    def next_bytes(self) -> bytes:
        return bytes(self.edges())


_point = lru_cache(maxsize=1 << 14)(Digits)


@lru_cache(maxsize=1 << 14)
def _outline(*_: object) -> object:
    return object()


@lru_cache(maxsize=4096)
def _families(numbers: Numbers) -> frozenset[_Family]:
    return frozenset([_family(numerals, _WHOLE) for numerals in numerals_of(numbers)])


def digits(sets: tuple[Numbers, ...], follow: bytes) -> Digits:
    """The start of a number from any of these sets, of which one at least can be written."""
    return _point(_families(sets[0]) if len(sets) == 1 else frozenset().union(*map(_families, sets)), follow)
