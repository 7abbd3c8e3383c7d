"""Sets of tokens, and the masks that are unions of them. Equal sets are one object, so unions can be looked up."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from simulator.automaton.scan_kernel import Ints
from simulator.masks.bit_kernel import ID_SIZE, Ids, add_slices, write

ENTRY_COST = 400
"""Roughly the bytes of one entry in a cache, for its limit."""
_SPARSE_LIMIT = 2048 * ID_SIZE
"""A longer list is always kept as a row."""
_SHORT_LIST = 512 * ID_SIZE
"""Setting so many bits in zeros costs about as much as fetching a row."""
_USES_FOR_A_ROW = 4
"""Fresh memory for a row costs as much as setting its bits some dozens of times, and most unions are met only once."""
_MOST_EXTRA = 10 * ID_SIZE
"""Past this many, the tokens of a grammar's own texts get a row in a `Mask`."""

Bits = tuple[Ints, Ids, Ids]
"""A mask: a bitmask and a list that many masks share, and the tokens that only this grammar's own texts add."""


class Mask(NamedTuple):
    """The allowed tokens, without a copy: those of a read-only bitmask that many masks share, and a few more."""

    row: Ints
    extra: tuple[int, ...]


class Row:
    """A whole bitmask, never changed once made."""

    __slots__ = ("array",)

    def __init__(self, array: Ints) -> None:
        array.flags.writeable = False
        self.array = array


Parts = tuple[Row | Ids, ...]
"""A set of tokens, as a union."""
NO_ROW = Row(np.zeros(0, np.int32)).array
"""Stands for an empty bitmask, since zeros are cheaper to write than to copy."""


class Rows:
    """The sets of one vocabulary's cache."""

    def __init__(self, slice_rows: Ints) -> None:
        self.size = 0
        self.unions: dict[Parts, Bits] = {}
        self._early_unions: dict[Parts, tuple[Bits, int]] = {}
        self._slice_rows, self._words = slice_rows, slice_rows.shape[-1]
        self._ids: dict[Ids, Ids] = {}
        self._sliced: dict[bytes, Row] = {}
        self._extended: dict[tuple[int, Ids], tuple[Ints, Row]] = {}

    def _new_row(self, array: Ints) -> Row:
        self.size += ENTRY_COST + array.nbytes
        return Row(array)

    def extended(self, base: Ints, ids: Ids) -> Row:
        known = self._extended.get((id(base), ids))
        if known is None:
            array = np.empty(self._words, np.int32)
            write.run(array, base, ids, b"")
            known = self._extended[id(base), ids] = base, self._new_row(array)  # `base` is kept for its identity
            self.size += len(ids)
        return known[1]

    def as_mask(self, bits: Bits) -> Mask:
        base, ids, own = bits
        if len(own) > _MOST_EXTRA:
            ids, own = ids + own, b""
        row = self.extended(base, ids).array if ids or base is NO_ROW else base
        return Mask(row, tuple(np.frombuffer(own, np.int32).tolist()))

    def of_ids(self, ids: Ids, row: Row | None = None) -> Parts:
        """Some tokens, with those of a row."""
        if len(ids) > _SPARSE_LIMIT:
            return (self.extended(row.array if row else NO_ROW, ids),)
        parts: Parts = (row,) if row else ()
        if ids:
            self.size += len(ids)
            parts += (self._ids.setdefault(ids, ids),)
        return parts

    def of_slices(self, lengths: bytes) -> Row | None:
        """The tokens of each slice that are no longer than its number in `lengths`."""
        row = self._sliced.get(lengths)
        if row is None and any(lengths):
            array = np.zeros(self._words, np.int32)
            add_slices.run(array, self._slice_rows, lengths)
            row = self._sliced[lengths] = self._new_row(array)
        return row

    def union(self, parts: Parts) -> Bits:
        """A union that `unions` does not hold. A long one goes there, as one row, once it is asked for often."""
        bits, uses = self._early_unions.get(parts) or (self._loose_union(parts), 0)
        base, ids, _ = bits
        if len(ids) <= (_SHORT_LIST if base is NO_ROW else _SHORT_LIST // 4):
            self.unions[parts] = bits
        elif uses >= _USES_FOR_A_ROW or len(ids) > 2 * _SPARSE_LIMIT:
            bits = self.unions[parts] = self.extended(base, ids).array, b"", b""
        else:
            self._early_unions[parts] = bits, uses + 1
        return bits

    def _loose_union(self, parts: Parts) -> Bits:
        rows = tuple([part for part in parts if type(part) is Row])
        ids = b"".join([part for part in parts if type(part) is bytes])
        self.size += ENTRY_COST + len(ids)
        if len(rows) < 2:
            return rows[0].array if rows else NO_ROW, ids, b""
        bits = self.unions.get(rows)
        if bits is None:
            bits = self.unions[rows] = self._new_row(np.bitwise_or.reduce([row.array for row in rows])).array, b"", b""
        return bits[0], ids, b""
