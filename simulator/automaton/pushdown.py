"""The pushdown automaton: rules that say which lexeme follows which, and stacks of rules to return to.

A position is a few threads, each a point in a lexeme, the rule that the lexeme belongs to, and a stack. All three are
immutable. Threads that differ only in their stacks are merged, so ambiguity that nests costs no more with depth.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from simulator.automaton.lexeme import MARKER_EDGE, Lexeme
from simulator.automaton.literals import EMPTY, Literals

_LONGEST_FORCED = 1024
_CHUNK = 16
"""Long texts are fed in pieces, since each lexeme copies and remembers what is left of its piece."""


class Rule(dict[Any, "Moves"]):
    """A place in a grammar: the lexeme to read there, and for each label with which it ends, where to go.

    Being its own memo spares the garbage collector an object. In all else a rule is no dict, and equals only itself.
    """

    __slots__ = ("lexeme",)
    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__, __ne__, __repr__ = object.__eq__, object.__ne__, object.__repr__

    def __init__(self, lexeme: Lexeme) -> None:
        self.lexeme = lexeme

    def __bool__(self) -> bool:
        return True

    def __missing__(self, label: Any) -> Moves:
        moves = self[label] = self.moves(label)
        return moves

    def moves(self, label: Any) -> Moves:
        """Where the lexeme, ended with this label, may lead. Asked once per label, on first use."""
        return RETURN

    def forget(self) -> None:
        """Drop what the rule, and those made from it, remember. That breaks the cycles among them."""
        self.clear()


Moves = tuple[tuple[Rule | None, Rule | None], ...]
"""Each move is the next rule, or None to return, and a rule to push, if any."""
RETURN: Moves = ((None, None),)


class Junction(Rule):
    """Reads nothing, and goes on by fixed moves."""

    __slots__ = ("_moves",)

    def __init__(self, moves: Moves) -> None:
        super().__init__(EMPTY)
        self._moves = moves

    def moves(self, label: bytes) -> Moves:
        return self._moves


class Stack:
    __slots__ = ("returns",)

    def __init__(self, returns: tuple[Thread, ...]) -> None:
        self.returns = returns


Thread = tuple[Lexeme, Rule, Stack]
Position = tuple[Thread, ...]

END = Rule(Literals(()))
_BOTTOM = Stack(((END.lexeme, END, Stack(())),))


def start_of(rule: Rule) -> Position:
    return ((rule.lexeme, rule, _BOTTOM),)


class Pushdown:
    """Moves positions along. It holds only the table that keeps equal stacks identical."""

    def __init__(self) -> None:
        self.stacks: dict[object, Stack] = {}

    def follow(self, rule: Rule, label: Any, stack: Stack) -> Position:
        """The threads that begin where the rule's lexeme ends."""
        if type(rule) is Rule:  # a scalar
            return stack.returns
        moves = rule.get(label)
        if moves is None:  # as `rule[label]` does, but `__missing__` is a slow call
            moves = rule[label] = rule.moves(label)
        if moves is RETURN:
            return stack.returns
        threads: Position = ()
        for target, pushed in moves:
            if target is None:
                threads += stack.returns
            elif pushed is None:
                threads += ((target.lexeme, target, stack),)
            else:
                resume = (pushed.lexeme, pushed, stack)
                deeper = self.stacks.get(resume)
                if deeper is None:
                    deeper = self.stacks[resume] = Stack((resume,))
                threads += ((target.lexeme, target, deeper),)
        return threads

    def feed(self, position: Position, data: bytes) -> Position:
        """The position after some bytes; empty if they cannot come here."""
        for offset in range(0, len(data), _CHUNK):
            position = self.feed_token(position, data[offset : offset + _CHUNK])
        return position

    def feed_token(self, position: Position, data: bytes) -> Position:
        """The same for a short text that is not empty."""
        while len(position) == 1:  # nearly always, and then there is nothing to keep track of
            lexeme, rule, stack = position[0]
            after, exits = lexeme.consume(data)
            if not exits:
                return position if after is lexeme else () if after is None else ((after, rule, stack),)
            if after is not None or len(exits) > 1:
                break
            offset, label = exits[0]
            position, data = self.follow(rule, label, stack), data[offset:]
            if not data:
                return position if len(position) < 2 else self._merged(position)
        return self._feed_all(position, data)

    def _feed_all(self, position: Position, data: bytes) -> Position:
        """Threads that start at the same offset are merged before they read on."""
        alive: list[Thread] = []
        starting = {0: list(position)}
        seen = set()
        while starting:
            at = min(starting)
            for thread in self._merged(starting.pop(at)):
                if (thread, at) not in seen:
                    seen.add((thread, at))
                    lexeme, rule, stack = thread
                    after, exits = lexeme.consume(data[at:])
                    if after is not None:
                        alive.append((after, rule, stack))
                    for offset, label in exits:
                        threads = alive if at + offset == len(data) else starting.setdefault(at + offset, [])
                        threads += self.follow(rule, label, stack)
        return self._merged(alive)

    def _merged(self, threads: Sequence[Thread]) -> Position:
        if len(threads) < 2:
            return tuple(threads)
        groups: dict[tuple[Lexeme, Rule], list[Stack]] = {}
        for lexeme, rule, stack in threads:
            groups.setdefault((lexeme, rule), []).append(stack)
        if len(groups) == len(threads):
            return tuple(threads)
        return tuple([(lexeme, rule, self._union(stacks)) for (lexeme, rule), stacks in groups.items()])

    def _union(self, stacks: list[Stack]) -> Stack:
        returns = tuple({thread: None for stack in stacks for thread in stack.returns})
        if len(returns) == len(stacks[0].returns):
            return stacks[0]
        return self.stacks.setdefault(returns, Stack(returns))

    def closure(self, position: Position) -> list[Thread]:
        """The position's threads, and those that it reaches by ending lexemes without reading."""
        threads, seen = list(position), set(position)
        for lexeme, rule, stack in threads:
            if lexeme.label is not None:
                for thread in self.follow(rule, lexeme.label, stack):
                    if thread not in seen:
                        seen.add(thread)
                        threads.append(thread)
        return threads

    def is_complete(self, position: Position) -> bool:
        return any(rule is END for _, rule, _ in self.closure(position))

    def next_bytes(self, position: Position) -> set[int]:
        """The bytes that lexemes can read next. A closing quote among them may still be refused for a repeat."""
        return set().union(*[lexeme.next_bytes() for lexeme, _, _ in self.closure(position)])

    def forced_text(self, position: Position) -> bytes:
        """The bytes that every way of going on starts with."""
        text = bytearray()
        while len(text) < _LONGEST_FORCED and not self.is_complete(position):
            candidates = bytes(self.next_bytes(position))
            if len(candidates) != 1:
                break
            text += candidates
            position = self.feed(position, candidates)
        return bytes(text).partition(MARKER_EDGE)[0]
