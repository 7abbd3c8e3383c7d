"""Sets of numbers, in exact arithmetic."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fractions import Fraction
from math import gcd, inf, lcm
from typing import NamedTuple

Exact = int | Fraction
Bound = Exact | float
"""The only floats are the two infinities."""


def exact(number: int | float) -> Exact:
    """The decimal that a JSON number was written as: 0.1 is one tenth."""
    if isinstance(number, int):
        return number
    fraction = Fraction(repr(number))
    return fraction.numerator if fraction.denominator == 1 else fraction


def _common_multiple(first: Exact, second: Exact) -> Exact:
    multiple = Fraction(lcm(first.numerator, second.numerator), gcd(first.denominator, second.denominator))
    return multiple.numerator if multiple.denominator == 1 else multiple


class Numbers(NamedTuple):
    """An interval's multiples of `step` (all of it if that is 0) that are multiples of nothing in `avoid`."""

    low: Bound = -inf
    low_open: bool = False
    high: Bound = inf
    high_closed: bool = True
    step: Exact = 0
    avoid: tuple[Exact, ...] = ()
    integer: bool = False
    """Whether members are written without a fraction or an exponent."""

    def holds(self, value: Exact) -> bool:
        return (
            (self.low, self.low_open) <= (value, False)
            and (value, True) <= (self.high, self.high_closed)
            and not (self.step and value % self.step)
            and all(value % avoided for avoided in self.avoid)
        )

    def is_empty(self) -> bool:
        if self.low >= self.high:
            return isinstance(self.low, float) or not self.holds(self.low)
        if not self.step:
            return False
        if any(self.step % avoided == 0 for avoided in self.avoid):
            return True
        if isinstance(self.low, float) or isinstance(self.high, float):
            return False
        # Nothing avoided divides the step, so a member turns up within a few multiples.
        first, last = -(-self.low // self.step), self.high // self.step
        return not any(self.holds(multiple * self.step) for multiple in range(first, last + 1))

    def meet(self, other: Numbers) -> Numbers:
        return Numbers(
            *max((self.low, self.low_open), (other.low, other.low_open)),
            *min((self.high, self.high_closed), (other.high, other.high_closed)),
            _common_multiple(self.step, other.step) if self.step and other.step else self.step or other.step,
            tuple(sorted({*self.avoid, *other.avoid})),
            self.integer or other.integer,
        )

    def minus(self, other: Numbers) -> Iterator[Numbers]:
        """Sets, maybe empty, whose union is the difference."""
        if self.meet(other).is_empty():
            yield self
            return
        if other.low != -inf:
            yield self.meet(Numbers(high=other.low, high_closed=other.low_open))
        if other.high != inf:
            yield self.meet(Numbers(low=other.high, low_open=other.high_closed))
        if other.step:
            yield self.meet(Numbers(avoid=(other.step,)))
        for avoided in other.avoid:
            # Draft 4 does not count 1.0 as an integer, so what is "not a non-integer" must be written as 1.
            yield self.meet(Numbers(step=avoided, integer=avoided == 1))

    def without(self, values: Iterable[int | float]) -> list[Numbers]:
        pieces, rest = [], self
        for value in sorted(filter(self.holds, set(map(exact, values)))):
            pieces.append(rest._replace(high=value, high_closed=False))
            rest = rest._replace(low=value, low_open=True)
        return [piece for piece in (*pieces, rest) if not piece.is_empty()]


ANY_NUMBER = Numbers()
ANY_INTEGER = Numbers(step=1, integer=True)
