"""A short way to finish from any position.

How a rule gets to its return does not depend on the stack, so it is searched once (Dijkstra's algorithm over the
rules of one level, with calls solved first) and reused. Where history multiplies the rules, as with keys and unique
items, only the most promising endings are tried. The result is therefore short, and usually but not always shortest.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from heapq import heappop, heappush
from itertools import chain, count, islice

from simulator.automaton.capture import Capture
from simulator.automaton.endings import Ending, endings, label_after
from simulator.automaton.json_arrays import BetweenUniqueItems, UniqueItem
from simulator.automaton.json_objects import DeclaredKey, OpenKey
from simulator.automaton.lark.rules import ParserRule
from simulator.automaton.lexeme import Lexeme
from simulator.automaton.pushdown import END, RETURN, Position, Rule
from simulator.automaton.spelling import text_spellings

_WIDTHS = (1, 4, 64, 4096)
"""How many endings a rule with history tries. A wider search is needed only if the first choices recurse forever."""


class Way:
    """Bytes, kept as the parts that they were joined from: a small schema can have a shortest value of terabytes."""

    __slots__ = ("length", "parts")

    def __init__(self, length: int = 0, parts: tuple[Way | bytes, ...] = ()) -> None:
        self.length, self.parts = length, parts

    def __add__(self, more: Way | bytes) -> Way:
        added = len(more) if isinstance(more, bytes) else more.length
        return Way(self.length + added, (self, more)) if added else self

    def start(self, limit: int) -> bytes:
        """The first `limit` bytes."""
        text = bytearray()
        pending: list[Way | bytes] = [self]
        while pending and len(text) < limit:
            part = pending.pop()
            if isinstance(part, bytes):
                text += part
            else:
                pending += part.parts[::-1]
        return bytes(text[:limit])


_Search = Generator[Rule, Way | None, Way | None]
"""Yields each rule that it has to call, and is sent that rule's way to its return."""


class Finisher:
    """Keeps what it has found, so use one for all the positions of an output. It is not shared between threads."""

    def __init__(self) -> None:
        self._known: dict[tuple[Lexeme, Rule], Way] = {}

    def finish(self, position: Position, limit: int = 2**20) -> bytes:
        """Bytes after which the position is complete, or the first `limit` of them if they are more."""
        return self.way_to_end(position).start(limit)

    def way_to_end(self, position: Position) -> Way:
        order = count()
        heap = [(0, next(order), Way(), thread) for thread in position]
        seen = set()
        while True:
            _, _, text, thread = heappop(heap)
            lexeme, rule, stack = thread
            if rule is END:
                return text
            if thread not in seen and (way := self.way_to_return(lexeme, rule)) is not None:
                seen.add(thread)
                for caller in stack.returns:
                    heappush(heap, (text.length + way.length, next(order), text + way, caller))

    def way_to_return(self, lexeme: Lexeme, rule: Rule) -> Way | None:
        """None only for a thread that is dead beside a live one, such as a key that closes as a repeat."""
        if (lexeme, rule) in self._known:
            return self._known[lexeme, rule]
        return next((way for width in _WIDTHS if (way := self._solve(lexeme, rule, width)) is not None), None)

    def _solve(self, lexeme: Lexeme, rule: Rule, width: int) -> Way | None:
        """Runs the searches on a stack of its own, since calls may nest deeper than Python's. Recursion is no way."""
        active = {(lexeme, rule): self._search(lexeme, rule, width)}
        way = None
        while active:
            start = next(reversed(active))
            try:
                called = active[start].send(way)
            except StopIteration as result:
                del active[start]
                if (way := result.value) is not None:
                    self._known[start] = way
            else:
                start = (called.lexeme, called)
                if (way := self._known.get(start)) is None and start not in active:
                    active[start] = self._search(*start, width)
        return way

    def _search(self, lexeme: Lexeme, rule: Rule, width: int) -> _Search:
        order = count()
        # Length, order, text, the rule to go to (None to return), and the rule that follows it if it is called.
        heap: list[tuple[float, int, Way, Rule | None, Rule | None]] = []
        seen = set()
        text = Way()
        while True:
            for ending, label in _promising(lexeme, rule, width):
                for target, then in rule[label]:
                    # A parser's stacks are too many to search blindly. The estimate is weighted so that it leads.
                    to_go = 4 * target.length_to_go() if isinstance(target, ParserRule) else 0
                    heappush(heap, (text.length + len(ending) + to_go, next(order), text + ending, target, then))
            while True:
                if not heap:
                    return None
                _, _, text, target, then = heappop(heap)
                if target is None:
                    return text
                if then is None and target not in seen:
                    break
                if then is not None and then not in seen and (way := (yield target)) is not None:
                    heappush(heap, (text.length + way.length, next(order), text + way, then, None))
            seen.add(target)
            lexeme, rule = target.lexeme, target


def key_endings(lexeme: Lexeme, rule: DeclaredKey | OpenKey) -> Iterator[Ending]:
    """The declared keys that can end here, a required one first. An open key reads them too, but does not list them."""
    before = rule.before
    layout, required = before.layout, before.layout.shape.required
    names = [*map(layout.listed.__getitem__, before.places), *sorted(before.loose)]
    written = lexeme.raw if isinstance(lexeme, Capture) else lexeme.options[0][: lexeme.depth]  # type: ignore[attr-defined]
    for name in sorted(names, key=lambda name: (name not in required, len(name))):
        for spelling in text_spellings(name, layout.rules.style.writable):
            text = spelling[len(written) :]
            if spelling.startswith(written) and (label := label_after(lexeme, text)) is not None:
                yield text, label
                break


def _promising(lexeme: Lexeme, rule: Rule, width: int) -> Iterator[Ending]:
    if type(rule) is Rule:  # It returns, whatever the label.
        return islice(endings(lexeme), 1)
    options = endings(lexeme)
    if isinstance(rule, DeclaredKey | OpenKey):
        options = chain(key_endings(lexeme, rule), options)
    elif isinstance(rule, BetweenUniqueItems):
        options = iter(sorted(options, key=lambda ending: rule[ending[1]] is not RETURN))
    elif not isinstance(rule, UniqueItem):
        return options
    return islice((ending for ending in options if rule[ending[1]]), width)
