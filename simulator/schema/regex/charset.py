"""Sets of code points.

A set is a sorted tuple of the points at which membership flips, so `(48, 58)` is the digits.
No set holds a surrogate: UTF-8 cannot carry one.
"""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import pairwise

from simulator.errors import SchemaError

CharSet = tuple[int, ...]

END = 0x110000
ALL: CharSet = (0, 0xD800, 0xE000, END)


def spans(chars: CharSet) -> Iterable[tuple[int, int]]:
    """The half-open ranges of the set."""
    return zip(chars[::2], chars[1::2], strict=True)


def contains(chars: CharSet, point: int) -> bool:
    return bisect_right(chars, point) % 2 == 1


def size(chars: CharSet) -> int:
    return sum(chars[1::2]) - sum(chars[::2])


@lru_cache(maxsize=256)
def divide(sets: tuple[CharSet, ...]) -> tuple[tuple[CharSet, frozenset[int]], ...]:
    """Cut all code points into the largest pieces that no set cuts, each with the indexes of the sets that hold it."""
    flips: dict[int, set[int]] = {point: set() for point in ALL}
    for index, chars in enumerate(sets):
        for point in chars:
            flips.setdefault(point, set()).add(index)
    points = sorted(flips)
    pieces: dict[frozenset[int], list[int]] = {}
    holders: frozenset[int] = frozenset()
    for start, stop in pairwise(points):
        holders ^= flips[start]
        if not 0xD800 <= start < 0xE000:
            pieces.setdefault(holders, []).extend((start, stop))
    return tuple((tuple(piece), holders) for holders, piece in pieces.items())


@lru_cache(maxsize=4096)
def intersect(first: CharSet, second: CharSet) -> CharSet:
    return next((piece for piece, holders in divide((first, second)) if len(holders) == 2), ())


def negate(chars: CharSet) -> CharSet:
    return tuple(sorted(set(chars).symmetric_difference(ALL)))


def of_ranges(ranges: Iterable[tuple[int, int]]) -> CharSet:
    """The union of half-open ranges."""
    points: list[int] = []
    for start, stop in sorted(ranges):
        if points and start <= points[-1]:
            points[-1] = max(points[-1], stop)
        else:
            points += (start, stop)
    return intersect(tuple(points), ALL) if points and points[-1] > 0xD800 else tuple(points)


@lru_cache(maxsize=4096)
def union(*sets: CharSet) -> CharSet:
    return of_ranges(span for chars in sets for span in spans(chars))


def of_text(text: str) -> CharSet:
    return of_ranges((ord(char), ord(char) + 1) for char in text)


def between(first: str, last: str) -> CharSet:
    return of_ranges([(ord(first), ord(last) + 1)])


DIGIT = between("0", "9")
WORD = union(DIGIT, between("A", "Z"), between("a", "z"), of_text("_"))
LINE_END = of_text("\n\r\u2028\u2029")
SPACE = union(LINE_END, between("\u2000", "\u200a"), of_text("\t\v\f \xa0\u1680\u202f\u205f\u3000\ufeff"))


@cache
def every_character() -> str:
    import numpy as np

    return str(np.arange(END, dtype=np.uint32).view(f"U{END}")[0])


@lru_cache(maxsize=256)
def with_property(name: str) -> CharSet:
    """The characters of `\\p{name}`."""
    import regex

    try:
        runs = regex.finditer(rf"\p{{{name}}}+", every_character())
    except regex.error:
        raise SchemaError(f"{name} is not a Unicode property") from None
    return of_ranges(run.span() for run in runs)


@cache
def assigned() -> CharSet:
    """The characters that have one category in this Python's Unicode tables and in the latest.

    Validators may disagree on the properties of all others.
    """
    import regex

    by_category: dict[str, list[str]] = {}
    for start, stop in spans(negate(with_property("Unassigned"))):
        for char in every_character()[start:stop]:
            by_category.setdefault(unicodedata.category(char), []).append(char)
    agreed = "".join(regex.sub(rf"\P{{{name}}}", "", "".join(chars)) for name, chars in by_category.items())
    return of_text(agreed)
