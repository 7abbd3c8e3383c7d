"""Texts flattened for the kernels, and the call that walks them."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from simulator.automaton.literals import PAST_ALL, Literals
from simulator.automaton.scan_kernel import RAW, Ints
from simulator.automaton.scanner import Scanner
from simulator.masks import slices, tree_kernel
from simulator.masks import walk_kernel as kernel
from simulator.masks.bit_kernel import ID_SIZE, Ids, set_bits
from simulator.masks.walk_kernel import LENGTH, SHARED, START, TOKEN, Bytes

_RANGES = slices.slice_ranges()
_NO_SLICES = np.zeros((0, 0, 0), np.int32)


class Table:
    """Tokens, each with the text that it has left to match. All tables of a vocabulary point into one buffer."""

    def __init__(self, entries: Ints, text: Bytes, bounds: Ints | None = None, slice_rows: Ints = _NO_SLICES) -> None:
        self.entries = entries
        self.text = text
        self.bounds = np.array([0, len(entries)], np.int32) if bounds is None else bounds
        self.slice_rows = slice_rows
        """[slice, n - 1]: the mask of the slice's tokens of up to n characters."""
        kernel.link(entries, text, self.bounds)

    @classmethod
    def of_vocabulary(cls, symbols: Mapping[int, bytes], words: int) -> Table:
        """All tokens, slice by slice, and sorted within each."""
        ids = sorted(symbols, key=symbols.__getitem__)
        texts = [symbols[token] for token in ids]
        tokens, (numbers, lengths), count = np.array(ids, np.int32), slices.classify(texts), len(slices.SLICES)
        rows = np.zeros((count, kernel.LONGEST, words), np.int32)
        bits = (numbers * kernel.LONGEST + lengths - 1) * (32 * words) + tokens
        set_bits(rows.reshape(-1), bits[numbers < count])
        np.bitwise_or.accumulate(rows, axis=1, out=rows)

        ranks = np.argsort(numbers, kind="stable")
        texts = [texts[rank] for rank in ranks.tolist()]
        entries = np.zeros((len(texts), kernel.COLUMNS), np.int32)
        entries[:, TOKEN], entries[:, LENGTH] = tokens[ranks], np.fromiter(map(len, texts), np.int32)
        entries[1:, START] = np.cumsum(entries[:-1, LENGTH])
        bounds = np.searchsorted(numbers[ranks], np.arange(count + 3)).astype(np.int32)
        table = cls(entries, np.frombuffer(b"".join(texts), np.uint8), bounds, rows)
        table.order = np.argsort(ranks).astype(np.int32)
        return table

    def texts(self, indexes: Ints, lengths: Ints) -> list[bytes]:
        """The first bytes of some entries."""
        view, starts = self.text.data, self.entries[indexes, START]
        return [
            view[start:stop].tobytes() for start, stop in zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
        ]

    @cached_property
    def order(self) -> Ints:
        """The indexes of the entries, sorted by text. A place in this order is a rank."""
        texts = self.texts(np.arange(len(self.entries), dtype=np.int32), self.entries[:, LENGTH])
        return np.array(sorted(range(len(texts)), key=texts.__getitem__), np.int32)

    @cached_property
    def tree(self) -> tuple[Ints, Ints]:
        """The nodes of the trie, and the token of each rank."""
        ranked = self.entries[self.order]
        nodes = np.empty((int(ranked[:, LENGTH].sum()) + 2, tree_kernel.COLUMNS), np.int32)
        return nodes[: tree_kernel.grow(ranked, self.text, nodes)], ranked[:, TOKEN].copy()

    def places(self, start: int, stop: int, offset: int) -> Ints:
        """The same offset in each entry of a span of ranks."""
        places = np.full((stop - start, 2), offset, np.int32)
        places[:, 0] = self.order[start:stop]
        return places

    def tails(self, places: Ints) -> Table:
        """What is left from each (index, offset) on."""
        entries, offsets = self.entries[places[:, 0]], places[:, 1]
        entries[:, START] += offsets
        entries[:, LENGTH] -= offsets
        entries[:, SHARED] = 0
        # Where lexemes may end at any byte, a tail is reached in many ways, and copies would multiply at each level.
        if self.slice_rows is _NO_SLICES and len(set(entries[:, START].tolist())) < len(entries):
            entries = entries[np.unique(entries[:, START], return_index=True)[1]]
        return Table(entries, self.text)


class Walker(threading.local):
    """Each thread's buffers for the kernels' results, which are good until its next call."""

    def __init__(self, token_count: int, longest: int) -> None:
        self.taken = np.zeros(len(slices.SLICES), np.uint8)
        self.buffers = (np.zeros(2 * kernel.FRONTIER, np.int32), np.zeros((longest + 1, kernel.PATH_COLUMNS), np.int64))
        self._make_room(token_count, 4096)

    def _make_room(self, token_count: int, end_count: int) -> None:
        """Leftovers hold a token once for each place where a lexeme ends in it, so they can outnumber the tokens."""
        ids, ends = bytearray(ID_SIZE * token_count), np.zeros((end_count, 3), np.int32)
        self.results = np.frombuffer(ids, np.int32), ends, ids, ends.data
        """Two arrays for a kernel to fill, and the same two in forms that are faster to slice."""

    def walk(self, table: Table, point: Scanner) -> tuple[bytes, Ids, Ints]:
        """Return the length up to which each slice stays inside the lexeme, the other tokens that do, and its ends."""
        usable, bounds, program = 0, table.bounds, point.program
        if table.slice_rows is not _NO_SLICES:
            usable, bounds = slices.slices_without(program.follow), bounds if program.mode == RAW else bounds[:-1]
        inside, ends, _, _ = self.results
        if len(table.entries) > len(inside):
            self._make_room(2 * len(table.entries), len(ends))
            return self.walk(table, point)
        arguments = table.entries, table.text, bounds, usable, _RANGES, *self.buffers, self.taken, inside, ends
        (inside_count, end_count), _ = point.call(kernel.walk.run, *arguments)
        if end_count > len(ends):
            self._make_room(len(inside), 2 * end_count)
            return self.walk(table, point)
        return self.taken.tobytes(), inside[:inside_count].tobytes(), ends[:end_count]

    def follow_options(self, table: Table, lexeme: Literals) -> tuple[bytearray, Sequence[Any]]:
        """Return the tokens that stay inside an option, and (option, node, _) for each that some tokens run past."""
        nodes, ranked = table.tree
        inside, ends, ids, end_rows = self.results
        options = lexeme.options
        if len(ranked) > len(inside) or len(options) > len(ends):
            self._make_room(max(len(ranked), len(inside)), max(len(options), len(ends)))
            return self.follow_options(table, lexeme)
        inside_count, end_count = tree_kernel.follow_options.run(
            nodes, ranked, PAST_ALL.join(options), lexeme.depth, inside, ends
        )
        return ids[: ID_SIZE * inside_count], end_rows[:end_count].tolist() if end_count else ()
