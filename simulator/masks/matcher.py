"""One sequence's way through a grammar."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.automaton.pushdown import Position
from simulator.automaton.scan_kernel import Ints
from simulator.errors import InputError
from simulator.masks.bit_kernel import write
from simulator.masks.rows import Mask
from simulator.masks.states import STOPPED, States

_INT32 = np.dtype(np.int32)


class Matcher:
    """The state of one output. Cheap to make and to fork; use each from one thread at a time."""

    __slots__ = ("_earlier", "_past", "_position", "_row", "_states", "_view")

    def __init__(self, states: States, position: Position, earlier: tuple[list[Position], Any] | None = None) -> None:
        self._states = states
        self._position = position
        self._past: list[Position] = []
        self._earlier = earlier
        """Stretches of the past that forks share, and that nobody changes."""
        self._row: object = STOPPED
        """The last row that passed its check."""

    def fill_bitmask(self, row: Ints) -> None:
        """Overwrite a 1-D int32 array with the allowed tokens: token t is bit `t % 32` of word `t // 32`."""
        if row is not self._row:
            self._check(row)
        masks = self._states.masks
        base, ids, own = masks.known.get(self._position) or masks.make(self._position)
        write.run(self._view, base, ids, own)

    def _check(self, row: Ints) -> None:
        words = self._states.vocabulary.words
        is_row = isinstance(row, np.ndarray) and row.ndim == 1 and row.dtype == _INT32 and row.flags.carray
        if not is_row or len(row) < words:
            raise InputError(f"a bitmask is a writable, contiguous 1-D NumPy array of at least {words} int32 words")
        self._row, self._view = row, row[:]  # The kernel trusts the view, which nobody else can reshape.

    def advance(self, token_id: int) -> bool:
        """Consume a token if the mask allows it. Otherwise change nothing and return False."""
        states, position = self._states, self._position
        following = states.transitions.get((position, token_id)) or states.step(position, token_id)
        if not following:
            return False
        self._past.append(position)
        self._position = following
        return True

    @property
    def is_complete(self) -> bool:
        """Whether the text so far is a whole output. Exactly then the mask holds the stop tokens."""
        return self._states.is_complete(self._position)

    @property
    def is_stopped(self) -> bool:
        """Whether a stop token was consumed. From then on the mask holds only stop tokens."""
        return self._position == STOPPED

    @property
    def mask(self) -> Mask:
        return self._states.view(self._position)

    @property
    def position(self) -> Position:
        """Where the byte-level automaton stands."""
        return self._position

    def allowed_token_ids(self) -> NDArray[np.intp]:
        """The allowed tokens, in ascending order."""
        row = np.empty(self._states.vocabulary.words, np.int32)
        Matcher(self._states, self._position).fill_bitmask(row)
        return np.flatnonzero(np.unpackbits(row.view(np.uint8), bitorder="little").view(bool))

    def forced_bytes(self) -> bytes:
        """The text that every way of going on starts with. It may end inside a character."""
        return self._states.forced(self._position)

    def fork(self) -> Matcher:
        """An independent matcher in the same state, with the same past."""
        if self._past:
            self._past, self._earlier = [], (self._past, self._earlier)
        return Matcher(self._states, self._position, self._earlier)

    def __copy__(self) -> Matcher:
        return self.fork()

    def __deepcopy__(self, memo: object) -> Matcher:
        return self.fork()

    def rollback(self, count: int = 1) -> None:
        """Take back the last `count` tokens."""
        while len(self._past) < count and self._earlier:
            stretch, self._earlier = self._earlier
            self._past[:0] = stretch
        if not 0 <= count <= len(self._past):
            raise InputError(f"cannot roll back {count} tokens: it is negative, or more than were consumed")
        if count:
            self._position = self._past[-count]
            del self._past[-count:]


def fill_bitmasks(matchers: Sequence[Matcher], matrix: Ints) -> None:
    """Overwrite the first rows of a 2-D int32 array, one for each matcher."""
    if matrix.ndim != 2 or len(matrix) < len(matchers):
        raise InputError(f"{len(matchers)} masks need a 2-D array with as many rows, not one of shape {matrix.shape}")
    for matcher, row in zip(matchers, matrix, strict=False):
        matcher.fill_bitmask(row)
