"""Sets of tokens by the text that each has left to match: the whole vocabulary, or what is left over after a lexeme."""

from __future__ import annotations

from typing import Any

import numpy as np

from simulator.automaton.capture import unescape
from simulator.automaton.pushdown import END
from simulator.automaton.scan_kernel import Ints
from simulator.masks.bit_kernel import Ids
from simulator.masks.rows import Parts
from simulator.masks.table import Table
from simulator.masks.tree_kernel import BYTE, CHILDREN
from simulator.masks.walk_kernel import TOKEN
from simulator.schema.supply import Supply

Exits = tuple[tuple[Any, "Trie"], ...]
Split = tuple[Parts, Exits]
"""The tokens that stay inside a lexeme, and for each label with which it ends, the leftovers."""


class Trie:
    """A table, with all that has been worked out about it."""

    __slots__ = ("below", "closings", "origin", "rests", "root", "splits", "table")

    def __init__(self, table: Table, origin: tuple[Table, Ints] | None = None) -> None:
        self.table = table
        self.origin = origin
        """The table that these are the leftovers of, and the (index, offset) at which each begins there."""
        self.root: Branch | None = None
        self.splits: dict[object, Split] = {END.lexeme: ((), ())}
        self.rests: dict[bytes, tuple[Ids, Trie | None]] = {}
        """For what is left of one fixed text: the tokens that stay inside it, and the leftovers past it."""
        self.below: dict[int, Trie] = {}
        """The leftovers past nodes of the table's tree."""
        self.closings: Closings | None = None

    def tokens(self) -> tuple[int, ...]:
        return tuple(self.table.entries[:, TOKEN].tolist())


class Branch:
    """A node of a table's tree, made on demand for the lexeme that is stepped in Python: numbers."""

    __slots__ = ("_node", "children", "depth", "first", "height", "stop", "tokens", "walks")

    def __init__(self, table: Table, node: int = 0, depth: int = 0) -> None:
        nodes, ranked = table.tree
        _, _, self.first, past, self.stop, self.height = nodes[node].tolist()
        self._node, self.depth = node, depth
        self.tokens: Ids = ranked[self.first : past].tobytes()
        """The tokens that end here."""
        self.children: dict[int, Branch | None] = {}
        self.walks: dict[object, tuple[Ids, bytes]] = {}

    def grow(self, table: Table, byte: int) -> Branch | None:
        nodes = table.tree[0]
        first, stop = nodes[self._node : self._node + 2, CHILDREN].tolist()
        index = nodes[first:stop, BYTE].astype(np.uint8).tobytes().find(byte)
        child = self.children[byte] = None if index < 0 else Branch(table, first + index, self.depth + 1)
        return child


class Closings:
    """The leftovers of tokens that close a string, by the text that they add to it before the quote."""

    def __init__(self, table: Table, places: Ints) -> None:
        self._table, self._places = table, places
        self._added = list(map(unescape, table.texts(places[:, 0], places[:, 1] - 1)))
        texts = dict.fromkeys(self._added)
        self._has_bare_quote = "" in texts
        self._by_ending: dict[str, tuple[str, ...]] = {}
        for text in filter(None, texts):
            self._by_ending[text[-1]] = (*self._by_ending.get(text[-1], ()), text)
        self._endings = frozenset(self._by_ending)
        self.tries: dict[tuple[bool, tuple[str, ...]], Trie] = {}

    def taken(self, supply: Supply, text: str) -> tuple[str, ...]:
        """What tokens add to a text that makes it one that is taken."""
        taken: tuple[str, ...] = ("",) if self._has_bare_quote and supply.is_taken(text) else ()
        if not self._endings.isdisjoint(supply.endings):
            for ending in sorted(self._endings & supply.endings):
                for more in self._by_ending[ending]:
                    if supply.is_taken(text + more):
                        taken += (more,)
        return taken

    def places(self, texts: tuple[str, ...], others: bool) -> tuple[Table, Ints]:
        """Where the leftovers begin of the tokens that add one of `texts` or, with `others`, anything else."""
        return self._table, self._places[np.array([(text in texts) != others for text in self._added])]
