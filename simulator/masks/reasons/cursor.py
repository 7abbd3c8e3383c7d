"""Verdicts on candidates, from the automaton that makes a grammar's masks."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from simulator.automaton.json_values import JsonRules, ValueStart
from simulator.automaton.lexeme import MARKER_EDGE
from simulator.automaton.literals import Literals
from simulator.automaton.parts import Choice, Json, Regex
from simulator.automaton.pushdown import Position, Pushdown, start_of
from simulator.errors import InputError
from simulator.masks.grammar import Grammar
from simulator.masks.reasons.blame import SchemaReasons
from simulator.masks.reasons.expected import listed, next_characters, next_keys
from simulator.masks.reasons.faults import Fault, Refusal, subject_of
from simulator.masks.reasons.reader import Level, Spot, as_json, name_of, shortened
from simulator.schema.source import Source

_LAYOUT = ("whitespace", "key_order")


class Verdict(NamedTuple):
    """Whether an output can go on with a candidate, and if not, why."""

    allowed: bool
    offset: int | None = None
    """The index in the candidate of the first character that cannot come."""
    reason: str | None = None
    pointer: str | None = None
    """The JSON Pointer of the subschema that holds the keyword. None if the reason lies in no subschema."""
    keyword: str | None = None
    in_value: bool = False
    """Whether the refusal is about what a value is, and not about keys, punctuation or layout."""


class Outlook(NamedTuple):
    """What may come next."""

    characters: str
    forced: str
    """The text that every way of going on starts with."""
    may_stop: bool
    rule: str
    """What the schema or grammar asks here, if that can be said simply."""


class Place(NamedTuple):
    """Where in a JSON value, and in its schema, the next byte goes."""

    path: str = ""
    pointers: tuple[str, ...] = ()


class _Value(NamedTuple):
    """A JSON value that the text may be in. It is followed on its own, since it may be one part of many."""

    reasons: SchemaReasons
    position: Position
    text: bytes = b""
    spot: Spot = Spot()

    def after(self, position: Position, data: bytes) -> _Value:
        text = self.text + data
        return _Value(self.reasons, position, text, self.spot.read(text))


def _bytes_of(text: str | bytes) -> bytes:
    if isinstance(text, bytes):
        return text
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")


class Explainer:
    """Explains the masks of one grammar. It learns as it is used; use it from one thread at a time."""

    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self.pushdown = Pushdown()
        self.is_json = isinstance(grammar.part, Json)
        self._reasons: dict[JsonRules, SchemaReasons] = {}
        position = start_of(grammar.part.rule(grammar.vocabulary.alphabet, b""))
        self.start = Cursor(self, position, tuple(self.values_starting(position)))

    def after(self, prefix: str | bytes) -> Cursor:
        """The cursor at the end of some output. Raises `InputError` if no output starts that way."""
        return self.start.after(prefix)

    def values_starting(self, position: Position) -> Iterator[_Value]:
        for lexeme, rule, _ in self.pushdown.closure(position):
            if isinstance(rule, ValueStart) and lexeme is rule.lexeme:
                rules = rule.rules
                if rules not in self._reasons:
                    root, style = rules.normal_form.root, rules.style
                    schema = root.schema if isinstance(root, Source) else True
                    self._reasons[rules] = SchemaReasons(schema, style.whitespace, style.key_order)
                yield _Value(self._reasons[rules], start_of(rule))


class Cursor:
    """A point in an output. Immutable."""

    def __init__(self, explainer: Explainer, position: Position, values: tuple[_Value, ...]) -> None:
        self._explainer, self._pushdown = explainer, explainer.pushdown
        self._position, self._values = position, values

    def after(self, text: str | bytes) -> Cursor:
        """The cursor after more output. Raises `InputError` if the text is masked."""
        data = _bytes_of(text)
        following = self._fed(data)
        if following is None:
            verdict = self.why(data)
            before = data.decode(errors="replace")[: (verdict.offset or 0) + 1]
            raise InputError(f"no output starts with the prefix: at character {len(before)}, {verdict.reason}")
        return following

    def _fed(self, data: bytes) -> Cursor | None:
        explainer, pushdown = self._explainer, self._pushdown
        if explainer.is_json:
            position = pushdown.feed(self._position, data)
            return Cursor(explainer, position, (self._values[0].after(position, data),)) if position else None
        position, values = self._position, self._values
        for offset in range(len(data)):
            byte = data[offset : offset + 1]
            position = pushdown.feed(position, byte)
            if not position:
                return None
            values = tuple(one.after(moved, byte) for one in values if (moved := pushdown.feed(one.position, byte)))
            if all(pushdown.is_complete(one.position) for one in values):
                values += tuple(explainer.values_starting(position))
        return Cursor(explainer, position, values)

    @cached_property
    def may_stop(self) -> bool:
        return self._pushdown.is_complete(self._position)

    @cached_property
    def _value(self) -> _Value | None:
        """The JSON value to speak of. One that could end here is left to what follows it."""
        if self._explainer.is_json:
            return self._values[0]
        return next((value for value in self._values if not self._pushdown.is_complete(value.position)), None)

    def why(self, candidate: str | bytes) -> Verdict:
        """Whether the output can go on with this text, which may span several tokens, and if not, why."""
        data = _bytes_of(candidate)
        position, offset = self._position, 0
        while offset < len(data) and (position := self._pushdown.feed(position, data[offset : offset + 1])):
            offset += 1
        if offset == len(data):
            return Verdict(True)
        cursor = self._fed(data[:offset]) if offset else self
        assert cursor is not None
        fault, in_value = cursor._fault(data[offset:])
        index = len(data[:offset].decode(errors="ignore"))
        return Verdict(False, index, fault.reason, fault.pointer, fault.keyword, in_value)

    def why_token(self, token: int) -> Verdict:
        """The same for one token of the grammar's vocabulary."""
        vocabulary = self._explainer.grammar.vocabulary
        if token in vocabulary.stop_ids:
            if self.may_stop:
                return Verdict(True)
            levels = self._value.spot.levels(False) if self._value else []
            subject = subject_of(levels[-1]) if levels else "the output"
            return Verdict(False, 0, f"cannot stop: {subject} is not complete", None, "stop")
        symbols = vocabulary.symbols[token] if 0 <= token < vocabulary.size else b""
        if symbols and token not in vocabulary.markers:
            return self.why(symbols)
        if symbols and self._pushdown.feed(self._position, symbols):
            return Verdict(True)
        reason = "a control token is not text" if token in vocabulary.markers else "this token stands for no valid text"
        return Verdict(False, 0, reason, None, "token")

    def _fault(self, rest: bytes) -> tuple[Fault, bool]:
        if value := self._value:
            refusal = Refusal(self._pushdown, value.position, value.text, value.spot, rest)
            fault = value.reasons.fault(refusal)
            # What ends a number is about the number only if the number is at fault.
            is_outside = refusal.ends_number and not fault.subject and fault.keyword != "uniqueItems"
            return fault, refusal.at_value and not is_outside and fault.keyword not in _LAYOUT
        rule, keyword = self._rule
        expected = self._expected_terms or next_characters(self._pushdown, self._position)
        if keyword == "choice":
            return Fault(rule, None, keyword), True
        if not expected:
            reason = "the text is complete: nothing may follow" if self.may_stop else "expected a control token"
        else:
            reason = f"expected {expected}" + ", or the end" * self.may_stop
        return Fault(f"{rule}: {reason}" if rule else reason, None, keyword), True

    @property
    def _rule(self) -> tuple[str, str]:
        """What a grammar that is not JSON asks as a whole, and the keyword to report for it."""
        part = self._explainer.grammar.part
        if isinstance(part, Regex):
            return f"the text must match {shortened(part.pattern, 120)}", "pattern"
        if isinstance(part, Choice):
            return "the text must be " + listed([as_json(text) for text in part.strings], most=10), "choice"
        return "", "grammar"

    @cached_property
    def _expected_terms(self) -> str:
        """What may come in the grammar's own terms, from the rules that can name it. Empty if one cannot."""
        terms: list[str] = []
        for lexeme, rule, _ in self._pushdown.closure(self._position):
            if describe := getattr(rule, "describe", None):
                terms += describe(lexeme)
            elif isinstance(lexeme, Literals):
                texts = [one.replace(MARKER_EDGE, b"").decode() for one in lexeme.options if len(one) > lexeme.depth]
                terms += [("the rest of " if lexeme.depth else "") + as_json(text) for text in texts]
            elif lexeme.next_bytes():
                return ""
        return listed(list(dict.fromkeys(terms)), most=10)

    def _levels(self, value: _Value) -> list[Level]:
        """The open values. A key that can end in only one way counts as written."""
        spot = value.spot
        levels = spot.levels(spot.stage in ("value", "colon"))
        if spot.stage == "key" and len(keys := next_keys(self._pushdown, value.position, self._partial(value))) == 1:
            levels.append(Level((*levels[-1].path, keys[0]), len(value.text), None))
        return levels or [Level((), 0, None)]

    @staticmethod
    def _partial(value: _Value) -> bytes:
        return value.text[value.spot.offset :]

    def place(self, within: Cursor | None = None) -> Place:
        """Where the next byte goes. Given the start of another schema, the pointers are into that one."""
        value = self._value
        if value is None:
            return Place()
        levels = self._levels(value)
        reasons = within._values[0].reasons if within else value.reasons
        subschemas, _ = reasons.subschemas(value.text, levels)
        return Place(name_of(levels[-1].path), tuple(subschema.pointer for subschema in subschemas))

    def outlook(self) -> Outlook:
        """What may come next, in words."""
        pushdown, value = self._pushdown, self._value
        partial = self._partial(value) if value else b""
        if value is None:
            rule = self._rule[0] or (self._expected_terms and f"expected {self._expected_terms}")
        elif value.spot.stage == "key":
            keys = [as_json(key) for key in next_keys(pushdown, value.position, partial)]
            rule = f"the next key is {listed(keys, most=20)}" if keys else ""
        elif value.spot.stage == "after":
            rule = ""
        else:
            rule = value.reasons.description(value.text, self._levels(value))
        characters = next_characters(pushdown, self._position, partial.startswith(b'"'))
        return Outlook(characters, pushdown.forced_text(self._position).decode(errors="ignore"), self.may_stop, rule)
