"""Lexemes whose text matters later: an undeclared key, or an item that must not come again."""

from __future__ import annotations

import json

from simulator.automaton.lexeme import Consumed, Exits, Lexeme
from simulator.automaton.literals import Literals
from simulator.schema.supply import Supply

_BACKSLASH = ord("\\")  # Looking for a number in bytes is several times faster than looking for bytes.

UNSETTLED = Literals(())
"""Stands for a lexeme that depends on a captured text which was left open.

A mask covers many tokens that close a string with different texts. It follows them together, under the label
`(label, None)` for "some text that is free", and checks one by one only the rare tokens that reach this lexeme.
"""


def unescape(raw: bytes) -> str:
    """The value of the inside of a JSON string, or of a start of one that ends between characters."""
    text: str = json.loads(b'"' + raw + b'"') if _BACKSLASH in raw else raw.decode()
    return text


class Capture(Lexeme):
    """Reads like `inner`, and ends with the label (inner label, text). The rule then refuses a text that is taken."""

    __slots__ = ("inner", "raw", "supply")

    def __init__(self, inner: Lexeme, supply: Supply | None, raw: bytes = b"") -> None:
        self.inner = inner
        self.supply = supply
        """For a string, which ends with its closing quote. None for a number."""
        self.raw = raw
        self.label = None if inner.label is None else (inner.label, raw.decode())

    def consume(self, data: bytes) -> Consumed:
        inner, ends = self.inner.consume(data)
        exits: Exits = ()
        for end, label in ends:
            exits += ((end, (label, unescape(self.raw + data[: end - (self.supply is not None)]))),)
        return inner and Capture(inner, self.supply, self.raw + data), exits

    def next_bytes(self) -> bytes:
        return self.inner.next_bytes()
