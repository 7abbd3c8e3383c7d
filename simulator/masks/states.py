"""The token-level automaton of one grammar: masks and transitions, made on first use and then only looked up."""

from __future__ import annotations

from simulator.automaton.parts import Part
from simulator.automaton.pushdown import END, RETURN, Junction, Position, Pushdown, start_of
from simulator.masks.collect import Collector
from simulator.masks.rows import Bits, Mask
from simulator.masks.vocabulary import Vocabulary

MAX_ENTRIES = 100_000
"""Threads that one grammar's transitions lead to, at some hundreds of bytes each."""
STOPPED = start_of(Junction(RETURN))
"""The position after a stop token: complete, and with nothing to read."""


class States:
    """What is known about a grammar's positions. When it or the vocabulary's cache is full, it starts afresh.

    A position is its own key, which spares the garbage collector an object for each. Those from before a fresh start
    stay valid, since a position needs nothing but itself. A race only repeats work.
    """

    def __init__(self, part: Part, vocabulary: Vocabulary) -> None:
        self.part = part
        self.vocabulary = vocabulary
        self._root = END
        self.renew()

    def __del__(self) -> None:
        # Left to the cycle collector, the rules of used grammars cost a third of all the time spent on masks.
        self._root.forget()

    def renew(self) -> None:
        vocabulary = self.vocabulary
        if vocabulary.cache.rows.size > vocabulary.cache_bytes:
            vocabulary.new_cache()
        self._root.forget()
        self._root = self.part.rule(vocabulary.alphabet, b"")
        self.start = start_of(self._root)
        self.pushdown = Pushdown()
        self._collector = Collector(vocabulary, self.pushdown)
        self._entries = 0
        self.masks: dict[Position, Bits] = {}
        self.views: dict[Position, Mask] = {}
        self.transitions: dict[tuple[Position, int], Position] = {}
        self._complete: dict[Position, bool] = {}
        self._forced: dict[Position, bytes] = {}

    def after(self, position: Position, token: int) -> Position:
        """Work out a transition, and remember it unless it is refused. Then the result is empty."""
        vocabulary = self.vocabulary
        data = vocabulary.symbols[token] if 0 <= token < vocabulary.size else b""
        if not data:
            return STOPPED if token in vocabulary.stop_ids and self.is_complete(position) else ()
        following = self.pushdown.feed(position, data)
        if following:
            self.transitions[position, token] = following
            self._entries += len(following)
            if self._entries > MAX_ENTRIES:
                self.renew()
        return following

    def bits(self, position: Position) -> Bits:
        bits = self.masks[position] = self._collector.mask(position)
        if self.vocabulary.cache.rows.size > self.vocabulary.cache_bytes:
            self.renew()
        return bits

    def view(self, position: Position) -> Mask:
        bits = self.masks.get(position) or self.bits(position)
        view = self.views[position] = self.vocabulary.cache.rows.as_mask(bits)
        return view

    def is_complete(self, position: Position) -> bool:
        is_complete = self._complete.get(position)
        if is_complete is None:
            is_complete = self._complete[position] = self.pushdown.is_complete(position)
        return is_complete

    def forced(self, position: Position) -> bytes:
        forced = self._forced.get(position)
        if forced is None:
            forced = self._forced[position] = self.pushdown.forced_text(position)
        return forced
