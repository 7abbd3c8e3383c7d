"""From a position to its mask: split the vocabulary by the lexeme, and each leftover by what follows."""

from __future__ import annotations

from typing import Any

import numpy as np

from simulator.automaton.capture import UNSETTLED, Capture, unescape
from simulator.automaton.lark.rules import ParserRule
from simulator.automaton.literals import Literals
from simulator.automaton.pushdown import Position, Pushdown, Rule, Thread
from simulator.automaton.scanner import Scanner
from simulator.masks.bit_kernel import Ids
from simulator.masks.layers import Layers, Tasks
from simulator.masks.rows import Bits, Tokens
from simulator.masks.trie import Trie
from simulator.masks.vocabulary import Vocabulary
from simulator.schema.strings import UNBOUNDED
from simulator.schema.supply import Supply


class Collector:
    """Makes the masks of one grammar."""

    def __init__(self, vocabulary: Vocabulary, pushdown: Pushdown) -> None:
        self._vocabulary, self._pushdown = vocabulary, pushdown
        self._alike: dict[Thread, Bits] = {}
        self._layers: Layers | None = None

    def mask(self, position: Position) -> Bits:
        lexeme, rule, stack = position[0]
        cache, kind, alike = self._vocabulary.cache, type(rule), None
        if kind is ParserRule:
            if self._layers is None or self._layers.cache is not cache:
                self._layers = Layers(cache, self._pushdown)
            if bits := self._layers.mask(position, self._gather):
                return bits
        # In a string, most positions differ from an earlier one only in a text or length that does not matter yet.
        elif (kind is Rule or type(lexeme) is Capture) and len(position) == 1:
            point = lexeme if kind is Rule else self._unless_near_taken(lexeme)
            if type(point) is Scanner and (point is not lexeme or point.most != UNBOUNDED):
                alike = (point.as_seen_within(cache.longest), rule, stack)
                if bits := self._alike.get(alike):
                    return bits
        parts, own, doubtful = self._gather([(cache.root, position)])
        bits = cache.rows.unions.get(parts) or cache.rows.union(parts)
        if doubtful:
            allowed = [
                token for token in set(doubtful) if self._pushdown.feed(position, self._vocabulary.symbols[token])
            ]
            return bits[0], bits[1], own + np.array(allowed, np.int32).tobytes()
        if own:
            bits = bits[0], bits[1], own
        if alike:
            self._alike[alike] = bits
        return bits

    def _unless_near_taken(self, capture: Capture) -> Scanner | None:
        """The lexeme inside a capture, unless one token can close it with a text that is taken."""
        inner, supply, cache = capture.inner, capture.supply, self._vocabulary.cache
        if type(inner) is not Scanner or inner.partial or supply is None:
            return None
        for _, leftovers in (cache.root.splits.get(inner) or cache.split(cache.root, inner))[1]:
            if self._taken_closings(supply, unescape(capture.raw), leftovers):
                return None
        return inner

    def _taken_closings(self, supply: Supply, text: str, leftovers: Trie) -> tuple[str, ...]:
        """What closing tokens add to a captured text that makes it one that is taken."""
        closings = leftovers.closings or self._vocabulary.cache.closings(leftovers)
        taken: tuple[str, ...] = ("",) if closings.has_bare_quote and supply.is_taken(text) else ()
        if not closings.endings.isdisjoint(supply.endings):
            for ending in sorted(closings.endings & supply.endings):
                taken += tuple([more for more in closings.by_ending[ending] if supply.is_taken(text + more)])
        return taken

    def _gather(self, pending: Tasks) -> tuple[tuple[Tokens, ...], Ids, list[int]]:
        """Shared sets of allowed tokens, the grammar's own, and those to try one by one. Tasks met join `pending`."""
        follow = self._pushdown.follow
        parts: tuple[Tokens, ...] = ()
        own = b""
        doubtful: list[int] = []
        seen: set[tuple[Trie, Thread]] | None = None
        exits: Any
        for trie, threads in pending:
            if seen or len(threads) > 1:
                seen = seen or set()
                threads = tuple([thread for thread in threads if (trie, thread) not in seen])
                seen.update([(trie, thread) for thread in threads])
            for lexeme, rule, stack in threads:
                if split := trie.splits.get(lexeme):
                    inside, exits = split
                elif type(lexeme) is Literals:
                    inside, exits = self._vocabulary.cache.split_literals(trie, lexeme)
                    own, inside = own + inside, b""
                    if lexeme is UNSETTLED:
                        doubtful += trie.tokens()
                elif type(lexeme) is Capture:
                    inside, exits = trie.splits.get(lexeme.inner) or self._vocabulary.cache.split(trie, lexeme.inner)
                    exits = exits and self._captured_exits(trie, lexeme, exits, doubtful)
                else:
                    inside, exits = self._vocabulary.cache.split(trie, lexeme)
                if inside and not (seen and inside in parts):
                    parts += (inside,)
                for label, leftovers in exits:
                    pending.append((leftovers, follow(rule, label, stack)))
        return parts, own, doubtful

    def _captured_exits(self, trie: Trie, capture: Capture, exits: Any, doubtful: list[int]) -> list[tuple[Any, Trie]]:
        """Give the exits of a capture's inner lexeme their texts. All tokens that make a free text go together."""
        cache, inner, supply = self._vocabulary.cache, capture.inner, capture.supply
        labelled: list[tuple[Any, Trie]] = []
        for label, leftovers in exits:
            if leftovers is trie:
                labelled.append((capture.label, trie))
            elif supply is None or type(inner) is not Scanner or inner.partial or not supply.has_at_least(2):
                doubtful += leftovers.tokens()
            elif taken := self._taken_closings(supply, text := unescape(capture.raw), leftovers):
                labelled += [((label, text + more), cache.closing_with(leftovers, (more,), False)) for more in taken]
                labelled.append(((label, None), cache.closing_with(leftovers, taken, True)))
            else:
                labelled.append(((label, None), leftovers))
        return labelled
