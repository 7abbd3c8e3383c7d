"""Masks of a parser's stacks, a frame at a time.

Nested expressions make a new stack at almost every step, but from few kinds of frame. So the collector is run on the
top frame alone. Tokens that would pop it wait, and are run on the frame below, and so on until none waits. Each such
layer is remembered, and the mask of a new stack is then a lookup per frame. On the arithmetic of
`benchmarks/grammars.py` that is several times faster than collecting the whole mask.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from simulator.automaton.lark.rules import ParserRule, Suspended
from simulator.automaton.lark.viability import Kind
from simulator.automaton.pushdown import Position, Pushdown, Stack
from simulator.masks.bit_kernel import Ids
from simulator.masks.rows import ENTRY_COST, Bits, Parts, Row
from simulator.masks.splits import SplitCache
from simulator.masks.trie import Trie

Tasks = list[tuple[Trie, Position]]
Gathered = tuple[Parts, Ids, tuple[int, ...]]
"""Shared sets of allowed tokens, those that a grammar's own texts add, and those to be tried one by one."""
Gather = Callable[[Tasks], Gathered]
_Waiters = tuple[tuple[Trie, Suspended, Stack], ...]


class _Waiting(NamedTuple):
    waiters: _Waiters
    layers: dict[Kind, _Layer | None]


class _Layer(NamedTuple):
    """The tokens that are allowed whatever lies deeper, and those that wait."""

    allowed: Parts
    waiting: _Waiting | None


class Layers:
    def __init__(self, cache: SplitCache, pushdown: Pushdown) -> None:
        self.cache, self._pushdown = cache, pushdown
        self._tops: dict[object, _Layer | None] = {}
        self._waiting: dict[frozenset[object], _Waiting] = {}

    def mask(self, position: Position, gather: Gather) -> Bits | None:
        """None unless all threads are a parser's, and no token has to be tried on its own."""
        parts: Parts = ()
        for lexeme, rule, stack in position:
            if type(rule) is not ParserRule:
                return None
            frame = rule.frame
            key = (lexeme, rule.offer, frame.kind, stack)
            if key not in self._tops:
                self._tops[key] = self._layer([(self.cache.root, ((lexeme, rule.detached(), stack),))], [], gather)
            layer = self._tops[key]
            while layer is not None and (waiting := layer.waiting) is not None:
                parts += layer.allowed
                frame = frame.below
                if frame.kind not in waiting.layers:
                    waiting.layers[frame.kind] = self._resumed(waiting.waiters, frame.kind, gather)
                layer = waiting.layers[frame.kind]
            if layer is None:
                return None
            parts += layer.allowed
        rows = self.cache.rows
        return rows.unions.get(parts) or rows.union(parts)

    def _resumed(self, waiters: _Waiters, kind: Kind, gather: Gather) -> _Layer | None:
        follow = self._pushdown.follow
        tasks = [(trie, follow(rule, kind, stack)) for trie, rule, stack in waiters if not rule.frames]
        return self._layer(tasks, [(trie, rule.deeper, stack) for trie, rule, stack in waiters if rule.frames], gather)

    def _layer(self, tasks: Tasks, waiters: list[tuple[Trie, Suspended, Stack]], gather: Gather) -> _Layer | None:
        rows = self.cache.rows
        parts, own, doubtful = gather(tasks)
        if doubtful:
            return None
        for trie, threads in tasks:
            waiters += [(trie, rule, stack) for _, rule, stack in threads if type(rule) is Suspended]
        ids = own + b"".join([part for part in parts if type(part) is bytes])
        allowed = (*[part for part in parts if type(part) is Row], *rows.of_ids(ids))
        rows.size += ENTRY_COST * (1 + len(waiters) // 4)
        waiting = None
        if waiters:
            key = frozenset(waiters)
            waiting = self._waiting.get(key) or self._waiting.setdefault(
                key, _Waiting(tuple(dict.fromkeys(waiters)), {})
            )
        return _Layer(allowed, waiting)
