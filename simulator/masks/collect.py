"""From a position to its mask: split the vocabulary by the lexeme, and each leftover by what follows."""

from __future__ import annotations

import numpy as np

from simulator.automaton.capture import UNSETTLED, Capture, unescape
from simulator.automaton.lark.rules import ParserRule
from simulator.automaton.literals import Literals
from simulator.automaton.pushdown import Position, Pushdown, Rule, Stack, Thread
from simulator.automaton.scanner import Scanner
from simulator.masks.layers import Gathered, Layers, Tasks
from simulator.masks.rows import Bits, Parts
from simulator.masks.trie import Trie
from simulator.masks.vocabulary import Vocabulary
from simulator.schema.strings import UNBOUNDED

_MANY_PARTS = 64
"""Many threads mostly repeat a few parts, which are weeded out before the tuple gets slow to extend."""


class Masks(dict[Position, Bits]):
    """The masks of one grammar, each made when it is first asked for."""

    __slots__ = ("_after_free_texts", "_layers", "_pushdown", "_vocabulary")

    def __init__(self, vocabulary: Vocabulary, pushdown: Pushdown) -> None:
        self._vocabulary, self._pushdown = vocabulary, pushdown
        self._after_free_texts: dict[tuple[Trie, Position], Gathered] = {}
        self._layers: Layers | None = None

    def __missing__(self, position: Position) -> Bits:
        lexeme, rule, stack = position[0]
        cache = self._vocabulary.cache
        if type(lexeme) is Scanner:
            if type(rule) is ParserRule:
                if self._layers is None or self._layers.cache is not cache:
                    self._layers = Layers(cache, self._pushdown)
                if bits := self._layers.mask(position, self._gather):
                    self[position] = bits
                    return bits
            # In a string with a limit, most positions differ from an earlier one in a length that does not matter yet.
            elif type(rule) is Rule and lexeme.most != UNBOUNDED and len(position) == 1:
                alike = lexeme.as_seen_within(cache.longest)
                if alike is not lexeme:
                    bits = self[position] = self[((alike, rule, stack),)]
                    return bits
        parts, own, doubtful = self._gather([(cache.root, position)])
        bits = cache.rows.unions.get(parts) or cache.rows.union(parts)
        if doubtful:
            symbols, feed = self._vocabulary.symbols, self._pushdown.feed
            own += np.array([token for token in set(doubtful) if feed(position, symbols[token])], np.int32).tobytes()
        if own:
            bits = bits[0], bits[1], own
        self[position] = bits
        return bits

    def _gather(self, pending: Tasks) -> Gathered:
        """The tokens of each trie that its threads allow. The tasks that this leads to are added to `pending`."""
        pushdown = self._pushdown
        parts: Parts = ()
        own = b""
        doubtful: tuple[int, ...] = ()
        seen: set[tuple[Trie, Thread]] | None = None
        for trie, threads in pending:
            if seen or len(threads) > 1:
                seen = seen or set()
                threads = tuple([thread for thread in threads if (trie, thread) not in seen])
                seen.update([(trie, thread) for thread in threads])
                parts = tuple(dict.fromkeys(parts)) if len(parts) > _MANY_PARTS else parts
            for lexeme, rule, stack in threads:
                if split := trie.splits.get(lexeme):
                    inside, exits = split
                elif type(lexeme) is Literals:
                    listed, exits = self._vocabulary.cache.split_literals(trie, lexeme)
                    inside, own = (), own + listed
                    if lexeme is UNSETTLED:
                        doubtful += trie.tokens()
                elif type(lexeme) is Capture:
                    inside, exits = trie.splits.get(lexeme.inner) or self._vocabulary.cache.split(trie, lexeme.inner)
                    for label, leftovers in exits:
                        more, ids, unsure = self._after_capture(trie, lexeme, rule, stack, label, leftovers, pending)
                        inside, own, doubtful = inside + more, own + ids, doubtful + unsure
                    exits = ()
                else:
                    inside, exits = self._vocabulary.cache.split(trie, lexeme)
                parts += inside
                for label, leftovers in exits:
                    pending.append((leftovers, pushdown.follow(rule, label, stack)))
        return tuple(dict.fromkeys(parts)) if seen else parts, own, doubtful

    def _after_capture(
        self, trie: Trie, capture: Capture, rule: Rule, stack: Stack, label: int, leftovers: Trie, pending: Tasks
    ) -> Gathered:
        """Give an end of a capture its texts. Taken ones become tasks, and all free ones are gathered together."""
        follow, inner, supply = self._pushdown.follow, capture.inner, capture.supply
        if leftovers is trie:
            pending.append((trie, follow(rule, capture.label, stack)))
            return (), b"", ()
        if supply is None or type(inner) is not Scanner or inner.partial or not supply.has_at_least(2):
            return (), b"", leftovers.tokens()
        closings, text = leftovers.closings or self._vocabulary.cache.closings(leftovers), unescape(capture.raw)
        if taken := closings.taken(supply, text):
            closing_with = self._vocabulary.cache.closing_with
            for more in taken:
                pending.append((closing_with(leftovers, (more,), False), follow(rule, (label, text + more), stack)))
            leftovers = closing_with(leftovers, taken, True)
        # What follows a free key is the same all through an object, and is often any value at all.
        task = (leftovers, follow(rule, (label, None), stack))
        gathered = self._after_free_texts.get(task)
        if gathered is None:
            gathered = self._after_free_texts[task] = self._gather([task])
        return gathered
