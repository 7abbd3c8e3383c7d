"""From a position to its mask: split the vocabulary by the lexeme, and each leftover by what follows."""

from __future__ import annotations

from itertools import repeat

import numpy as np

from simulator.automaton.capture import UNSETTLED, Capture, unescape
from simulator.automaton.lark.rules import ParserRule
from simulator.automaton.literals import Literals
from simulator.automaton.pushdown import Position, Pushdown, Rule, Stack
from simulator.automaton.scanner import Scanner
from simulator.masks.bit_kernel import Ids
from simulator.masks.layers import Gathered, Layers, Tasks
from simulator.masks.rows import Bits, Parts
from simulator.masks.trie import Trie
from simulator.masks.vocabulary import Vocabulary
from simulator.schema.strings import UNBOUNDED

_MANY_TASKS = 32
"""Many threads mostly repeat a few parts, which are weeded out before the tuple gets slow to extend."""


class Masks:
    """The masks of one grammar, each made when it is first asked for."""

    __slots__ = ("_after_free_texts", "_layers", "_pushdown", "_vocabulary", "known")

    def __init__(self, vocabulary: Vocabulary, pushdown: Pushdown) -> None:
        self.known: dict[Position, Bits] = {}
        self._vocabulary, self._pushdown = vocabulary, pushdown
        self._after_free_texts: dict[tuple[Trie, Position], Gathered] = {}
        self._layers: Layers | None = None

    def of(self, position: Position) -> Bits:
        return self.known.get(position) or self.make(position)

    def make(self, position: Position) -> Bits:
        lexeme, rule, stack = position[0]
        cache = self._vocabulary.cache
        if type(lexeme) is Scanner:
            if type(rule) is ParserRule:
                if self._layers is None or self._layers.cache is not cache:
                    self._layers = Layers(cache, self._pushdown)
                if bits := self._layers.mask(position, self._gather):
                    self.known[position] = bits
                    return bits
            # In a string with a limit, most positions differ from an earlier one in a length that does not matter yet.
            elif type(rule) is Rule and lexeme.most != UNBOUNDED and len(position) == 1:
                alike = lexeme.as_seen_within(cache.longest)
                if alike is not lexeme:
                    bits = self.known[position] = self.of(((alike, rule, stack),))
                    return bits
        parts, own, doubtful = self._gather([(cache.root, position)])
        bits = cache.rows.unions.get(parts) or cache.rows.union(parts)
        if doubtful:
            own += self._allowed_among(doubtful, position)
        if own:
            bits = bits[0], bits[1], own
        self.known[position] = bits
        return bits

    def _allowed_among(self, tokens: tuple[int, ...], position: Position) -> Ids:
        symbols, feed = self._vocabulary.symbols, self._pushdown.feed
        return np.array([token for token in set(tokens) if feed(position, symbols[token])], np.int32).tobytes()

    def _gather(self, pending: Tasks) -> Gathered:
        """The tokens of each trie that its threads allow. The tasks that this leads to are added to `pending`."""
        pushdown = self._pushdown
        parts: Parts = ()
        own = b""
        doubtful: tuple[int, ...] = ()
        seen: set[tuple[Trie, Position]] | None = None
        for trie, threads in pending:
            if len(threads) != 1:
                seen = seen or set()
                pending += zip(repeat(trie), zip(threads))
                continue
            if seen is not None:
                if (task := (trie, threads)) in seen:
                    continue
                seen.add(task)
                if len(seen) % _MANY_TASKS == 0:
                    parts = tuple(dict.fromkeys(parts))
            lexeme, rule, stack = threads[0]
            split = trie.splits.get(lexeme)
            if split is not None:
                inside, exits = split
                parts += inside
            elif type(lexeme) is Literals:
                listed, exits = self._vocabulary.cache.split_literals(trie, lexeme)
                own += listed
                if lexeme is UNSETTLED:
                    doubtful += trie.tokens()
            elif type(lexeme) is Capture:
                inside, exits = trie.splits.get(lexeme.inner) or self._vocabulary.cache.split(trie, lexeme.inner)
                parts += inside
                for label, leftovers in exits:
                    more, ids, unsure = self._after_capture(trie, lexeme, rule, stack, label, leftovers, pending)
                    parts, own, doubtful = parts + more, own + ids, doubtful + unsure
                continue
            else:
                inside, exits = self._vocabulary.cache.split(trie, lexeme)
                parts += inside
            if exits:
                for label, leftovers in exits:
                    pending.append((leftovers, pushdown.follow(rule, label, stack)))
        return parts if seen is None else tuple(dict.fromkeys(parts)), own, doubtful

    def _after_capture(
        self, trie: Trie, capture: Capture, rule: Rule, stack: Stack, label: int, leftovers: Trie, pending: Tasks
    ) -> Gathered:
        """Give an end of a capture its texts. Taken ones become tasks, and all free ones are gathered together."""
        pushdown, inner, supply = self._pushdown, capture.inner, capture.supply
        if leftovers is trie:
            pending.append((trie, pushdown.follow(rule, capture.label, stack)))
            return (), b"", ()
        if supply is None or type(inner) is not Scanner or inner.partial or not supply.has_at_least(2):
            return (), b"", leftovers.tokens()
        closings, text = leftovers.closings or self._vocabulary.cache.closings(leftovers), unescape(capture.raw)
        if taken := closings.taken(supply, text):
            cache = self._vocabulary.cache
            for more in taken:
                threads = pushdown.follow(rule, (label, text + more), stack)
                pending.append((cache.closing_with(leftovers, (more,), False), threads))
            leftovers = cache.closing_with(leftovers, taken, True)
        # What follows a free key is the same all through an object, and is often any value at all.
        task = (leftovers, pushdown.follow(rule, (label, None), stack))
        gathered = self._after_free_texts.get(task)
        if gathered is None:
            gathered = self._after_free_texts[task] = self._gather([task])
        return gathered
