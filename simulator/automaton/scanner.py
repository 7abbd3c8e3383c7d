"""The lexeme of a regular language, with a counter for its length: JSON strings, punctuation, regexes, free text."""

from __future__ import annotations

import itertools
import threading
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from simulator.automaton import scan_kernel as kernel
from simulator.automaton.lexeme import Consumed, Exits, Lexeme
from simulator.schema.regex import charset
from simulator.schema.regex.language import REJECT, Language
from simulator.schema.strings import UNBOUNDED, Strings, overshoots

T = TypeVar("T")
_SCRATCH_WORDS = 1 << 16
_REMEMBERED_SCANS = 1 << 17
_PLAIN = bytes(sorted(set(range(0x20, 0x7F)) - set(b'"\\'), reverse=True))
"""Bytes that are a character each, inside a JSON string. Lower-case letters come early, where a search is shortest."""
_identities = itertools.count()


def _total_states(language: Language) -> set[int]:
    """The states from which any text at all can be read and the lexeme still be finished."""
    total = set(range(len(language.edges)))
    pending, sources = list(total), language.sources()
    while pending:
        state = pending.pop()
        if state in total and charset.union(*[c for c, to in language.edges[state] if to in total]) != charset.ALL:
            total.remove(state)
            pending += sources[state]
    return total


class Program:
    """A language, flattened into one array for the kernels."""

    __slots__ = ("array", "classes", "farthest", "follow", "language", "mode", "settled")

    def __init__(self, language: Language, least: int, mode: int, follow: bytes, unhinted: int) -> None:
        self.language = language
        self.mode = mode
        self.follow = follow
        """In raw mode, all bytes that can come after the lexeme. It is not tried whether it ends before any other."""
        words = [0] * kernel.HEADER_SIZE
        set_at: dict[charset.CharSet, int] = {}
        for chars, _ in itertools.chain(*language.edges):
            if chars not in set_at:
                set_at[chars] = len(words)
                words += chars
        cuts = sorted({0, *words[kernel.HEADER_SIZE :]} - {charset.END})
        total = _total_states(language)
        states: list[int] = []
        for state, edges in enumerate(language.edges):
            states += (len(words), language.labels[state], state in total)
            for chars, to in edges:
                words += (set_at[chars], set_at[chars] + len(chars), to)
        states.append(len(words))
        rows = overshoots(language, least)
        for field, values in (
            (kernel.STATES_AT, states),
            (kernel.CUTS_AT, cuts),
            (kernel.ROWS_AT, itertools.chain(*rows)),
        ):
            words[field] = len(words)
            words += values
        top_label = max(language.labels)
        settled = (state for state in total if language.labels[state] == top_label and language.takes_anything(state))
        words[: kernel.MODE + 1] = 1 + next(_identities) % 2**30, len(cuts), len(language.edges), mode
        words[kernel.ROWS : kernel.UNHINTED + 1] = len(rows), next(settled, -1), unhinted
        for number, start in enumerate(cuts[: bisect_right(cuts, 127)]):
            words[kernel.ASCII_AT + start : kernel.FOLLOW_AT] = [number] * (128 - start)
        for byte in follow:
            words[kernel.FOLLOW_AT + byte] = 1
        self.array = np.array(words, np.int32)
        self.settled = self.array[kernel.SETTLED_STATE].tobytes()
        """The state that no text leads away from, as a scanner's key."""
        self.classes = len(cuts)
        self.farthest = max(rows[0])
        """The most characters that any state needs to accept."""


class _Scratch(threading.local):
    """Each thread's own cache of deterministic states, so that the kernels need no lock."""

    def __init__(self) -> None:
        self.resize(_SCRATCH_WORDS)

    def resize(self, words: int) -> None:
        array = np.zeros(words, np.int32)
        self.space = array, array.data


class _Ledger:
    """Bounds what all scanners together remember. A dict for each is faster than one cache with tuples for keys."""

    def __init__(self) -> None:
        self.memos: list[dict[bytes, Consumed]] = []

    def enter(self, memo: dict[bytes, Consumed]) -> None:
        if len(self.memos) >= _REMEMBERED_SCANS:
            full, self.memos = self.memos, []
            for old in full:
                old.clear()
        self.memos.append(memo)


_scratch, _ledger = _Scratch(), _Ledger()


class Scanner(Lexeme):
    """A set of the program's states, a partly read character, and how many characters must and may still come."""

    __slots__ = (
        "_arrived",
        "_key",
        "_members",
        "_results",
        "_takes_anything",
        "is_final",
        "least",
        "most",
        "partial",
        "program",
    )

    def __init__(self, program: Program, key: bytes, partial: int, least: int, most: int) -> None:
        self.program, self.partial, self.least, self.most = program, partial, least, most
        self._key = key
        self._members = np.frombuffer(key, np.int32)
        self._results: dict[bytes, Consumed] = {}
        self._arrived: Consumed = (self, ())
        self.label, self.is_final = None, False
        is_free = program.mode != kernel.RAW and not partial and not least and most == UNBOUNDED
        self._takes_anything = is_free and key == program.settled
        if program.mode == kernel.RAW and not partial and not least:
            language, states = program.language, self.states
            if (label := language.label_of(states)) != REJECT:
                self.label, self.is_final = label, not any(language.edges[state] for state in states)

    @property
    def states(self) -> list[int]:
        """The states of the program's language that the text so far leads to."""
        states: list[int] = self._members.tolist()
        return states

    def at(self, states: list[int]) -> Scanner:
        """The point of the same program at which the text so far leads to these states."""
        return _point(self.program, np.array(sorted(states), np.int32).tobytes(), 0, self.least, self.most)

    def call(self, function: Callable[..., T], *arguments: Any) -> tuple[T, memoryview]:
        """Run a kernel from this point. Return its result and the scratch space that the result refers to."""
        while True:
            array, words = _scratch.space
            result = function(self.program.array, array, self._members, self.partial, self.least, self.most, *arguments)
            if not words[kernel.OVERFLOWED]:
                return result, words
            _scratch.resize(2 * len(array))

    def consume(self, data: bytes) -> Consumed:
        if self._takes_anything and not data.lstrip(_PLAIN):  # Most of a text's tokens are new, and not worth keeping.
            return self._arrived
        result = self._results.get(data)
        if result is None:
            _ledger.enter(self._results)
            result = self._results[data] = self._scan(data)
        return result

    def _scan(self, data: bytes) -> Consumed:
        point, program, at = self, self.program, 0
        exits: Exits = ()
        while not point.is_final:
            if at == len(data):
                return (point, exits) if exits else point._arrived
            if point.label is not None and data[at] in program.follow:
                exits += ((at, point.label),)
            (state, partial, count, at), words = point.call(kernel.scan.run, data, at)
            if state < 0:
                return None, exits if state == kernel.DEAD else ((at, kernel.CLOSED - state),)
            members = state + kernel.NEXT + program.classes
            key = words[members : members + words[state + kernel.SIZE]].tobytes()
            most = point.most if point.most == UNBOUNDED else point.most - count
            point = _point(program, key, partial, point.least - count if point.least > count else 0, most)
        return None, (*exits, (at, point.label))

    def next_bytes(self) -> bytes:
        return _next_bytes(self)

    def as_seen_within(self, horizon: int) -> Scanner:
        """A point that takes the same texts of up to `horizon` bytes. All that are far from their limit share one."""
        if self.least or not horizon + self.program.farthest < self.most < UNBOUNDED:
            return self
        return _point(self.program, self._key, self.partial, 0, UNBOUNDED)


_point = lru_cache(maxsize=1 << 15)(Scanner)
_program = lru_cache(maxsize=2048)(Program)


@lru_cache(maxsize=4096)
def _next_bytes(point: Scanner) -> bytes:
    found = np.empty(256, np.uint8)
    return found[: point.call(kernel.readable_bytes, found)[0]].tobytes()


@lru_cache(maxsize=4096)
def scanner(strings: Strings, mode: int, follow: bytes = b"", unhinted: int = 0) -> Scanner:
    """The start of a set that is not empty. A quoted one starts after its quote and ends with the closing one.

    `follow` need not cover what comes after the labels that are bits of `unhinted`. Nothing may extend such a word.
    """
    rows = len(overshoots(strings.language, strings.least))
    return _point(
        _program(strings.language, rows - 1, mode, follow, unhinted), bytes(4), 0, strings.least, strings.most
    )
