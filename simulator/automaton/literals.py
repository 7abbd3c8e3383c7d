"""A choice among fixed byte strings: keys, enum values, tags."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from os.path import commonprefix

from simulator.automaton.lexeme import Consumed, Exits, Lexeme

PAST_ALL = b"\xff"
"""No literal or token holds this byte, so a prefix followed by it sorts after all that start with the prefix."""


class Literals(Lexeme):
    """Sorted options that agree on the `depth` bytes read so far. An option is its own label."""

    __slots__ = ("depth", "options")

    def __init__(self, options: tuple[bytes, ...], depth: int = 0) -> None:
        self.options = options
        self.depth = depth
        self.label = options[0] if options and len(options[0]) == depth else None

    def consume(self, data: bytes) -> Consumed:
        options, depth = self.options, self.depth
        if len(options) != 1:
            return self._narrow(data)
        rest = options[0][depth:]
        if data.startswith(rest):
            return None, ((len(rest), options[0]),)
        return Literals(options, depth + len(data)) if rest.startswith(data) else None, ()

    def _narrow(self, data: bytes) -> Consumed:
        options, depth = self.options, self.depth
        text = options[0][:depth] + data if options else data
        first = below = bisect_left(options, text)
        left = options[first : bisect_left(options, text + PAST_ALL, first)]
        exits: Exits = ()
        if len(left) == 1 and left[0] == text:
            exits, left = ((len(data), text),), ()
        # Options that the text runs past sort before it, and before any longer start of it.
        while below and (option := options[below - 1])[depth : depth + 1] in (b"", data[:1]):
            if text.startswith(option):
                exits += ((len(option) - depth, option),)
                below -= 1
            else:
                text = commonprefix((text, option)) or b""  # noqa: RUF071 (these are not paths)
                below = bisect_right(options, text, 0, below - 1)
        if self.label is not None and below:
            exits += ((0, self.label),)
        return Literals(left, depth + len(data)) if left else None, exits

    def next_bytes(self) -> bytes:
        options, depth, found = self.options, self.depth, bytearray()
        index = int(self.label is not None)
        while index < len(options):
            found.append(options[index][depth])
            index = bisect_left(options, options[index][: depth + 1] + PAST_ALL, index)
        return bytes(found)


def one_of(options: Iterable[bytes]) -> Literals:
    return Literals(tuple(sorted(options)))


EMPTY = Literals((b"",))
