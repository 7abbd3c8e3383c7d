"""The one operation on the vocabulary: dividing tokens by a lexeme.

Some tokens stay inside the lexeme. The others run past its end, and what they have left over is a smaller trie, to be
divided by whatever comes next. No split depends on a schema, so one cache serves all grammars of a vocabulary.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from simulator.automaton.digits import Digits, digits
from simulator.automaton.lexeme import Lexeme
from simulator.automaton.literals import Literals
from simulator.automaton.punctuation import AFTER_NUMBER
from simulator.automaton.pushdown import END
from simulator.automaton.scan_kernel import QUOTED, QUOTED_AND_CAPTURED, Ints
from simulator.automaton.scanner import Scanner, scanner
from simulator.masks.bit_kernel import Ids
from simulator.masks.rows import ENTRY_COST, Rows
from simulator.masks.table import Table, Walker
from simulator.masks.tree_kernel import PAST, STOP
from simulator.masks.trie import Branch, Closings, Exits, Split, Trie
from simulator.schema.numbers import ANY_INTEGER
from simulator.schema.strings import ANY_STRING

_TRIE_COST, _PLACE_COST = 2000, 60
_OUTLINE_DEPTH = 3
"""Tokens of digits are short, and most states of a number look alike over so few."""


class SplitCache:
    """All that is known about one vocabulary's tokens. It only grows; its owner replaces it once it is too large."""

    def __init__(self, table: Table, walker: Walker, longest: int, stop_ids: Collection[int]) -> None:
        self.root = Trie(table)
        self.rows = Rows(table.slice_rows)
        """Its `size` counts the bytes of this whole cache."""
        self.longest = longest
        self._walker = walker
        self._leftovers: dict[tuple[Table, bytes], Trie] = {}
        self.root.splits[END.lexeme] = (self.rows.of_ids(np.array(sorted(stop_ids), np.int32).tobytes()), ())

    def warm_up(self) -> None:
        """Load the kernels and divide by what nearly every schema has."""
        self.split(self.root, digits((ANY_INTEGER,), AFTER_NUMBER))
        self.split(self.root, text := scanner(ANY_STRING, QUOTED))
        self.split_literals(self.root, Literals((b'"',)))
        text.consume(text.next_bytes()[:1])
        for _, leftovers in self.split(self.root, scanner(ANY_STRING, QUOTED_AND_CAPTURED))[1]:
            self.closings(leftovers)

    def _leftovers_at(self, table: Table, places: Ints) -> Trie:
        key = (table, places.tobytes())
        leftovers = self._leftovers.get(key)
        if leftovers is None:
            places = np.frombuffer(key[1], np.int32).reshape(-1, 2)
            leftovers = self._leftovers[key] = Trie(table.tails(places), (table, places))
            self.rows.size += _TRIE_COST + _PLACE_COST * len(places)
        return leftovers

    def split(self, trie: Trie, lexeme: Lexeme) -> Split:
        """Divide a trie by a scanner or a number, and keep the result in `trie.splits`."""
        exits: list[tuple[Any, Trie]] = [] if lexeme.label is None else [(lexeme.label, trie)]
        if isinstance(lexeme, Digits):
            trie.root = trie.root or Branch(trie.table)
            ids, ends = self._walk_digits(trie.table, trie.root, lexeme)
            if ends:
                exits.append((0, self._leftovers_at(trie.table, np.frombuffer(ends, np.int32))))
            split = self.rows.of_ids(trie.root.tokens + ids), tuple(exits)
        else:
            assert isinstance(lexeme, Scanner)
            alike = lexeme.as_seen_within(self.longest)
            if alike is lexeme:
                split = self._walk_scanner(trie.table, lexeme, exits)
            else:
                split = trie.splits.get(alike) or self.split(trie, alike)
        trie.splits[lexeme] = split
        self.rows.size += ENTRY_COST
        return split

    def _walk_scanner(self, table: Table, lexeme: Scanner, exits: list[tuple[Any, Trie]]) -> Split:
        lengths, ids, ends = self._walker.walk(table, lexeme)
        if len(ends):
            labels = ends[:, 2]
            if labels.tobytes() == labels[:1].tobytes() * len(labels):
                exits.append((int(labels[0]), self._leftovers_at(table, ends[:, :2])))
            else:
                for label in sorted(set(labels.tolist())):
                    exits.append((label, self._leftovers_at(table, ends[labels == label, :2])))
        return self.rows.of_ids(ids, self.rows.of_slices(lengths)), tuple(exits)

    def _walk_digits(self, table: Table, branch: Branch, point: Digits) -> tuple[Ids, bytes]:
        """The tokens below a node that stay inside a number, and the places where it ends."""
        ids = ends = b""
        children = branch.children
        for byte, following in point.edges().items():
            child = children[byte] if byte in children else branch.grow(table, byte)
            if child is not None:
                ids += child.tokens
                if child.height:
                    key = following.outline(child.height) if child.height <= _OUTLINE_DEPTH else following
                    below = child.walks.get(key)
                    if below is None:
                        below = child.walks[key] = self._walk_digits(table, child, following)
                    ids += below[0]
                    ends += below[1]
        if branch.depth and point.label is not None:
            for byte in point.follow:
                if child := children[byte] if byte in children else branch.grow(table, byte):
                    ends += table.places(child.first, child.stop, branch.depth).tobytes()
        self.rows.size += ENTRY_COST + len(ids)
        return ids, ends

    def split_literals(self, trie: Trie, lexeme: Literals) -> tuple[Ids | bytearray, Exits]:
        """Divide a trie by fixed texts. Single ones, like the end of a key, are kept; a choice seldom comes again."""
        options = lexeme.options
        if len(options) != 1 or lexeme.label is not None:
            return self._walk_literals(trie, lexeme)
        rest = options[0][lexeme.depth :]
        known = trie.rests.get(rest)
        if known is None:
            ids, exits = self._walk_literals(trie, lexeme)
            known = trie.rests[rest] = bytes(ids), exits[0][1] if exits else None
            self.rows.size += ENTRY_COST + len(rest)
        inside, leftovers = known
        return inside, () if leftovers is None else ((options[0], leftovers),)

    def _walk_literals(self, trie: Trie, lexeme: Literals) -> tuple[Ids | bytearray, Exits]:
        exits: Exits = () if lexeme.label is None else ((lexeme.label, trie),)
        if len(lexeme.options) == len(exits):  # Nothing is left to read, which spares a large trie its tree.
            return b"", exits
        ids, ends = self._walker.follow_options(trie.table, lexeme)
        for index, node, _ in ends:
            option = lexeme.options[index]
            exits += ((option, trie.below.get(node) or self._below(trie, node, len(option) - lexeme.depth)),)
        return ids, exits

    def _below(self, trie: Trie, node: int, depth: int) -> Trie:
        table = trie.table
        ranks = table.tree[0][node]
        leftovers = trie.below[node] = self._leftovers_at(table, table.places(ranks[PAST], ranks[STOP], depth))
        return leftovers

    def closings(self, leftovers: Trie) -> Closings:
        """Group the leftovers of a captured string, read from between two characters."""
        assert leftovers.origin
        closings = leftovers.closings = Closings(*leftovers.origin)
        self.rows.size += _PLACE_COST * len(leftovers.origin[1])
        return closings

    def closing_with(self, leftovers: Trie, texts: tuple[str, ...], others: bool) -> Trie:
        """The part of the leftovers whose tokens add one of `texts` or, with `others`, anything else."""
        closings = leftovers.closings or self.closings(leftovers)
        trie = closings.tries.get((others, texts))
        if trie is None:
            trie = closings.tries[others, texts] = self._leftovers_at(*closings.places(texts, others))
        return trie
