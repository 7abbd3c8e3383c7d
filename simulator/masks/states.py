"""The token-level automaton of one grammar: masks and transitions, made on first use and then only looked up."""

from __future__ import annotations

from operator import index

from simulator.automaton.parts import Part
from simulator.automaton.pushdown import END, RETURN, Junction, Position, Pushdown, start_of
from simulator.masks.collect import Masks
from simulator.masks.rows import Mask
from simulator.masks.vocabulary import Vocabulary

MAX_ENTRIES = 100_000
"""Threads that one grammar's transitions lead to, at some hundreds of bytes each."""
_ENTRIES_PER_CHECK = 16
STOPPED = start_of(Junction(RETURN))
"""The position after a stop token: complete, and with nothing to read."""


class States:
    """What one grammar has learnt about its positions.

    When this or the vocabulary's cache is full, it starts afresh. Positions from before stay valid, since a position
    needs nothing but itself. A race only repeats work.
    """

    __slots__ = (
        "_complete",
        "_entries",
        "_forced",
        "_root",
        "_size",
        "_symbols",
        "_until_check",
        "_views",
        "masks",
        "part",
        "pushdown",
        "start",
        "transitions",
        "vocabulary",
    )

    def __init__(self, part: Part, vocabulary: Vocabulary) -> None:
        self.part = part
        self.vocabulary = vocabulary
        self._symbols, self._size = vocabulary.symbols, vocabulary.size
        self._root = END
        self._begin()

    def __del__(self) -> None:
        # Left to the cycle collector, the rules of used grammars cost a third of all the time spent on masks.
        self._root.forget()

    def _begin(self) -> None:
        vocabulary = self.vocabulary
        if vocabulary.is_full():
            vocabulary.new_cache()
        self._root = self.part.rule(vocabulary.alphabet, b"")
        self.start = start_of(self._root)
        self.pushdown = Pushdown()
        self.masks = Masks(vocabulary, self.pushdown)
        self.transitions: dict[tuple[Position, int], Position] = {}
        self._entries, self._until_check = 0, _ENTRIES_PER_CHECK
        self._views: dict[Position, Mask] = {}
        self._complete: dict[Position, bool] = {}
        self._forced: dict[Position, bytes] = {}

    def step(self, position: Position, token: int) -> Position:
        """Work out the next position, which is empty if the token is refused, and add it to `transitions`."""
        token = index(token)
        data = self._symbols[token] if 0 <= token < self._size else b""
        if not data:
            return STOPPED if token in self.vocabulary.stop_ids and self.is_complete(position) else ()
        following = self.pushdown.feed_token(position, data)
        if following:
            self.transitions[position, token] = following
            self._until_check -= len(following)
            if self._until_check < 0:
                self._check_size()
        return following

    def _check_size(self) -> None:
        self._entries += _ENTRIES_PER_CHECK - self._until_check
        self._until_check = _ENTRIES_PER_CHECK
        if self._entries > MAX_ENTRIES or self.vocabulary.is_full():
            self._root.forget()
            self._begin()

    def view(self, position: Position) -> Mask:
        view = self._views.get(position)
        if view is None:
            view = self._views[position] = self.vocabulary.cache.rows.as_mask(self.masks.of(position))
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
