"""A seeded walk through a grammar's automaton, a lexeme at a time, that favours short and readable output."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from random import Random

from simulator.automaton import punctuation as marks
from simulator.automaton.capture import Capture
from simulator.automaton.digits import Digits
from simulator.automaton.endings import Ending, endings, label_after, plain_characters, write_word
from simulator.automaton.finish import Finisher, Way, key_endings
from simulator.automaton.json_objects import BetweenMembers, DeclaredKey, OpenKey
from simulator.automaton.lark.rules import ParserRule
from simulator.automaton.lexeme import MARKER_EDGE, Lexeme
from simulator.automaton.literals import EMPTY, Literals
from simulator.automaton.pushdown import END, Position, Pushdown, Rule, Thread
from simulator.automaton.scan_kernel import RAW
from simulator.automaton.scanner import Scanner
from simulator.sampling import random_values
from simulator.schema.regex import charset
from simulator.schema.regex.language import Edges

_SOFT_LIMIT, _SOFT_DEPTH = 600, 4
"""Past this many bytes, or levels of JSON, the walk adds nothing that is optional. That also ends recursion."""
_SENTENCE_LIMIT = 60
"""Past this many, a sentence of a Lark grammar is finished by a short way."""
_HARD_LIMIT = 20_000
"""Past this many bytes, the shortest way to finish takes over."""
_LONGEST_PUNCTUATION = 16
_WEIGHTS = {marks.NULL: 0.3, marks.TRUE: 0.5, marks.FALSE: 0.5}
_CLOSERS = (marks.END_OF_ARRAY, marks.END_OF_OBJECT)
_PROSE = " ".join(random_values.SENTENCES).encode()


class Walk:
    """`avoid` holds texts that the walk does not start on where the grammar gives it another way."""

    def __init__(self, rng: Random, avoid: Sequence[bytes] = ()) -> None:
        self._rng, self._avoid = rng, avoid
        self._pushdown = Pushdown()
        self.finisher = Finisher()
        self.text = bytearray()
        self.checkpoints: list[tuple[int, Thread]] = []
        """The length of the text and the place in the grammar, at the start of each lexeme."""
        self.is_prose = False
        self._key = ""
        self._depth = 0

    def run(self, position: Position, opening: bytes, limit: int) -> bytes:
        """An output that starts with `opening`. It is whole unless it has `limit` bytes or more."""
        self.text += opening
        threads: Sequence[Thread] = self._pushdown.feed(position, opening) if opening else position
        while True:
            thread = threads[0] if len(threads) == 1 else self._branch(threads)
            lexeme, rule, stack = thread
            if rule is END:
                return bytes(self.text)
            if lexeme is EMPTY:
                threads = self._pushdown.follow(rule, EMPTY.label, stack)
                continue
            self.checkpoints.append((len(self.text), thread))
            if len(self.text) > _HARD_LIMIT:
                self.text += self.finisher.finish((thread,), limit)
                return bytes(self.text)
            if isinstance(rule, ParserRule) and len(self.text) > _SENTENCE_LIMIT:
                self.text += (self.finisher.way_to_return(lexeme, rule) or Way()).start(limit)
                if len(self.text) >= limit:
                    return bytes(self.text)
                threads = stack.returns
                continue
            text, label = next(ending for ending in self._endings(lexeme, rule) if rule[ending[1]])
            self.text += text
            threads = self._pushdown.follow(rule, label, stack)

    def _has_enough(self) -> bool:
        return len(self.text) > _SOFT_LIMIT or self._depth > _SOFT_DEPTH

    def _branch(self, threads: Sequence[Thread]) -> Thread:
        feed = self._pushdown.feed
        wanted = [thread for thread in threads if not any(feed((thread,), text) for text in self._avoid)] or threads
        wanted = [each for each in wanted if not isinstance(each[1], ParserRule) or each[1].terminal_states()] or wanted
        if self._has_enough():
            return min(wanted, key=lambda thread: self.finisher.way_to_end((thread,)).length)
        return self._rng.choice(wanted)

    def _endings(self, lexeme: Lexeme, rule: Rule) -> Iterator[Ending]:
        """The one to take first, then others in case it repeats a key or an item."""
        rng = self._rng
        if isinstance(rule, DeclaredKey | OpenKey):
            yield from self._keys(lexeme, rule)
        elif isinstance(rule, ParserRule) and isinstance(lexeme, Scanner):
            point = lexeme.at([rng.choice(rule.terminal_states() or lexeme.states)])
            word = self._word(point).lstrip(b" ")
            is_joined = bool(re.fullmatch(rb"[\w,'\"][\w'\"]", self.text[-1:] + word[:1]))
            yield from _accepted(lexeme, [b" " * is_joined + word, b" " + word, word])
        elif isinstance(lexeme, Literals):
            option = rng.choice(lexeme.options)
            if MARKER_EDGE not in option:  # The other spelling of a tag is for control tokens.
                yield option[lexeme.depth :], option
        elif isinstance(inner := lexeme.inner if isinstance(lexeme, Capture) else lexeme, Digits):
            yield from _accepted(lexeme, random_values.numbers(rng))
            yield from _accepted(lexeme, [self._number(inner)])
        elif isinstance(inner, Scanner) and inner.program.mode != RAW:
            values = random_values.strings(self._key, inner.next_bytes(), rng)
            yield from _accepted(lexeme, (value + b'"' for value in values))
            yield from _accepted(lexeme, [self._word(inner)])
        elif type(rule) is not Rule:
            text, label = self._punctuation(lexeme, rule)
            self._depth += (label in (marks.ARRAY, marks.OBJECT)) - (label in _CLOSERS)
            yield text, label
        elif label_after(lexeme, _PROSE) is not None:
            if not self.text:
                self.is_prose = True
                yield from _accepted(lexeme, [rng.choice(random_values.SENTENCES).encode()])
        elif isinstance(inner, Scanner):
            yield from _accepted(lexeme, [self._word(inner)])
        yield from endings(lexeme)

    def _keys(self, lexeme: Lexeme, rule: DeclaredKey | OpenKey) -> Iterator[Ending]:
        before = rule.before
        if len(before.places) == 1 and isinstance(lexeme, Literals) and len(lexeme.options) == 1:
            options: list[Ending] = [(lexeme.options[0], lexeme.options[0])]
        else:
            options = list(islice(key_endings(lexeme, rule), 50))
            if not self._has_enough():
                # Taking a key skips the optional ones before it, so early ones are favoured.
                places = before.layout.places
                options.sort(key=lambda ending: places.get(ending[0][:-1].decode(), len(places)))
                options = options[min(int(self._rng.expovariate(1.2)), max(len(options) - 1, 0)) :] + options
        for ending in options:
            self._key = ending[0][:-1].decode()
            yield ending
        self._key = ""
        yield from _accepted(lexeme, (word.encode() + b'"' for word in self._rng.sample(random_values.WORDS, 5)))

    def _punctuation(self, lexeme: Lexeme, rule: Rule) -> Ending:
        options = list(endings(lexeme))
        if len(options) == 1:
            return options[0]
        closers = [ending for ending in options if ending[1] in _CLOSERS]
        others = [ending for ending in options if ending[1] not in _CLOSERS]
        if self._has_enough():
            way = (self.finisher.way_to_return(lexeme, rule) or Way()).start(_LONGEST_PUNCTUATION)
            return max((ending for ending in options if way.startswith(ending[0])), key=lambda ending: len(ending[0]))
        if closers and self._rng.random() < _chance_of_closing(rule, is_first=b"," not in others[0][0]):
            return closers[0]
        return self._rng.choices(others, [_WEIGHTS.get(label, 1) for _, label in others])[0]

    def _number(self, point: Digits) -> bytes:
        text = bytearray()
        while point.label is None:
            edges = point.edges()
            text.append(self._rng.choice(sorted(filter(b"0123456789".__contains__, edges)) or sorted(edges)))
            point = edges[text[-1]]
        return bytes(text)

    def _word(self, point: Scanner) -> bytes:
        rng, visits = self._rng, Counter[int]()

        def pick(state: int, edges: Edges, may_end: bool) -> tuple[str, int] | None:
            visits[state] += 1
            # An edge that takes anything is mostly the slack around an unanchored pattern.
            chosen = [edge for edge in edges if edge[0] != charset.ALL and plain_characters(edge[0])[0].isprintable()]
            is_long = visits[state] > 5 or visits.total() > 40
            if may_end and (is_long or not chosen or (visits.total() > 3 and rng.random() < 0.3)):
                return None
            weights = [3 if plain_characters(chars)[0].isalnum() else 1 for chars, _ in chosen]
            chars, target = edges[0] if is_long or not chosen else rng.choices(chosen, weights)[0]
            return rng.choice(plain_characters(chars)), target

        return write_word(point, pick)


def _accepted(lexeme: Lexeme, texts: Iterable[bytes]) -> Iterator[Ending]:
    return ((text, label) for text in texts if (label := label_after(lexeme, text)) is not None)


def _chance_of_closing(rule: Rule, is_first: bool) -> float:
    if isinstance(rule, BetweenMembers):
        if rule.places or rule.loose:
            return 0.1 if is_first else 0.3
        if rule.layout.shape.properties:  # What is left is keys that we would have to make up.
            return 1
    return 0.1 if is_first else 0.55
