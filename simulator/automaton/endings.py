"""Texts that take a lexeme from any point to its end, short ones first."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, islice
from json.encoder import encode_basestring
from string import ascii_lowercase, ascii_uppercase, digits, punctuation
from typing import Any

from simulator.automaton.capture import Capture
from simulator.automaton.digits import Digits
from simulator.automaton.lexeme import Lexeme
from simulator.automaton.literals import Literals
from simulator.automaton.scan_kernel import RAW
from simulator.automaton.scanner import Scanner
from simulator.schema.regex import charset
from simulator.schema.regex.charset import CharSet
from simulator.schema.regex.language import REJECT, Edges
from simulator.schema.strings import overshoots

Ending = tuple[bytes, Any]
"""The text, and the label that the lexeme ends with."""
EdgePicker = Callable[[int, Edges, bool], tuple[str, int] | None]
"""Given a state, its usable edges (nearest to the end first) and whether it may end: a character and the next state."""

_PLAIN_FIRST = (ascii_lowercase + digits + ascii_uppercase + ".-_ " + punctuation).encode()
_DIGITS_FIRST = b"0123456789.-e+E"


def label_after(lexeme: Lexeme, text: bytes) -> Any:
    """The label with which the lexeme ends after exactly this text, or None if it cannot."""
    if not text:
        return lexeme.label
    if isinstance(lexeme, Scanner):
        # A scanner remembers each text that it reads. Single bytes come again; whole values would only fill its memory.
        for index in range(len(text) - 1):
            if (point := lexeme.consume(text[index : index + 1])[0]) is None:
                return None
            lexeme = point
        text = text[-1:]
    after, exits = lexeme.consume(text)
    for offset, label in exits:
        if offset == len(text):
            return label
    return None if after is None else after.label


def endings(lexeme: Lexeme) -> Iterator[Ending]:
    """One for each label that the lexeme can end with. A captured text is its own label, so those may never end."""
    if isinstance(lexeme, Literals):
        options = sorted(lexeme.options, key=len)
        return ((option[lexeme.depth :], option) for option in options)
    if isinstance(lexeme, Capture):
        return _captured_endings(lexeme)
    return iter(_endings_by_label(lexeme))


@lru_cache(maxsize=4096)
def plain_characters(chars: CharSet) -> str:
    """The members of a set that a reader would mind least."""
    found = "".join(char for char in _PLAIN_FIRST.decode() if charset.contains(chars, ord(char)))
    if letters := "".join(filter(str.isalnum, found)):
        return "".join(char for char in letters if not char.isupper()) if letters[0].islower() else letters
    points = chain.from_iterable(range(start, stop) for start, stop in charset.spans(chars))
    sample = "".join(map(chr, islice(points, 64)))
    return found[:1] or "".join(filter(str.isprintable, sample)) or sample


def write_word(point: Scanner, pick: EdgePicker) -> bytes:
    """Walk the scanner's language to its end, within its lengths. The point must lie between characters."""
    language, least, most = point.program.language, point.least, point.most
    rows = overshoots(language, least)

    def still_needed(state: int, length: int) -> int:
        lacking = max(least - length, 0)
        return lacking + rows[min(lacking, len(rows) - 1)][state]

    state = min(point.states, key=lambda state: still_needed(state, 0))
    word: list[str] = []
    while True:
        length = len(word) + 1
        edges = [edge for edge in language.edges[state] if length + still_needed(edge[1], length) <= most]
        if len(edges) > 1:
            edges.sort(key=lambda edge: (still_needed(edge[1], length), not plain_characters(edge[0])[0].isalnum()))
        if not edges or not (taken := pick(state, edges, still_needed(state, len(word)) == 0)):
            return _spelled("".join(word), point)
        word.append(taken[0])
        state = taken[1]


def _spelled(word: str, point: Scanner) -> bytes:
    """With the closing quote, if it has one."""
    return (word if point.program.mode == RAW else encode_basestring(word)[1:]).encode()


def _nearest_edge(state: int, edges: Edges, may_end: bool) -> tuple[str, int] | None:
    return None if may_end else (plain_characters(edges[0][0])[0], edges[0][1])


@lru_cache(maxsize=4096)
def _endings_by_label(lexeme: Lexeme) -> tuple[Ending, ...]:
    texts = [_rest_of_number(lexeme)] if isinstance(lexeme, Digits) else _rests_of_word(lexeme)
    found: dict[Any, bytes] = {}
    for text in texts:
        found.setdefault(label_after(lexeme, text), text)
    return tuple((text, label) for label, text in found.items() if label is not None)


def _rest_of_number(point: Digits) -> bytes:
    """Digits are capped, so any choice of bytes comes to an end."""
    text = bytearray()
    while point.label is None:
        edges = point.edges()
        text.append(min(edges, key=lambda byte: (edges[byte].label is None, _DIGITS_FIRST.index(byte))))
        point = edges[text[-1]]
    return bytes(text)


def _rests_of_word(point: Lexeme | None) -> list[bytes]:
    lead = b""
    while isinstance(point, Scanner) and point.partial:
        lead += point.next_bytes()[:1]
        point = point.consume(lead[-1:])[0]
    if not isinstance(point, Scanner):
        return [lead]
    rests = [write_word(point, _nearest_edge)]
    language = point.program.language
    if len(set(language.labels) - {REJECT}) > 1:
        words = dict.fromkeys(point.states, "")
        queue = list(words)
        for state in queue:
            if language.labels[state] != REJECT:
                rests.append(_spelled(words[state], point))
            for chars, target in language.edges[state]:
                if target not in words:
                    words[target] = words[state] + plain_characters(chars)[0]
                    queue.append(target)
    return [lead + rest for rest in rests]


def _captured_endings(start: Capture) -> Iterator[Ending]:
    """Breadth first over the ways to go on, each followed by its own shortest rest."""
    seen = set()
    queue: list[tuple[bytes, Lexeme | None]] = [(b"", start.inner)]
    for lead, point in queue:
        for rest in [b""] if point is None else [text for text, _ in _endings_by_label(point)]:
            if (label := label_after(start, lead + rest)) is not None and label not in seen:
                seen.add(label)
                yield lead + rest, label
        if point is not None:
            for byte in sorted(point.next_bytes(), key=lambda byte: _PLAIN_FIRST.find(byte) % 256):
                queue.append((lead + bytes([byte]), point.consume(bytes([byte]))[0]))
