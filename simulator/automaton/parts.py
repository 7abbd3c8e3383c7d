"""The parts of grammars: JSON values, regexes, tags and free text, in sequence, choice or repetition."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import lru_cache
from itertools import product
from typing import Any, Literal, NamedTuple, get_args

from simulator.automaton import punctuation as marks
from simulator.automaton.json_values import JsonRules, KeyOrder, Style
from simulator.automaton.lexeme import EVERY_BYTE, MARKER_EDGE
from simulator.automaton.literals import EMPTY, PAST_ALL, one_of
from simulator.automaton.pushdown import RETURN, Junction, Moves, Rule
from simulator.automaton.scan_kernel import RAW
from simulator.automaton.scanner import scanner
from simulator.errors import InputError, SchemaError
from simulator.schema.documents import as_json_schema
from simulator.schema.normalise import normalise
from simulator.schema.regex import charset, syntax
from simulator.schema.regex.language import ANY_TEXT, REJECT, Language, complement, intersection, of_characters
from simulator.schema.regex.translate import language_of
from simulator.schema.strings import Strings

Dialect = Literal["full", "claude"]
_MARKERS_PER_TAG = 8
_LEAD_BYTES = bytes(range(0xC2, 0xF5))
_SURROGATE = re.compile("[\ud800-\udfff]")


def marker_bytes(text: str) -> bytes:
    return MARKER_EDGE + text.encode() + MARKER_EDGE


class Alphabet(NamedTuple):
    """What a vocabulary can write."""

    characters: charset.CharSet = charset.ALL
    markers: frozenset[str] = frozenset()


class Part(ABC):
    """A description of some texts, not yet tied to a vocabulary."""

    opens_with_text = False
    """Whether a `Text` can come first."""
    closes_with_trigger = False
    """Whether a `Text` can come last that has a trigger of several characters."""

    @abstractmethod
    def rule(self, alphabet: Alphabet, follow: bytes) -> Rule:
        """A new rule that reads the part and returns. `follow` holds every byte that can come after it."""

    def first_bytes(self, follow: bytes) -> bytes:
        """Every byte that can come first in the part, or in `follow` if the part can be empty. More do no harm."""
        return EVERY_BYTE


def check_parts(*parts: object) -> None:
    for part in parts:
        if not isinstance(part, Part):
            hint = "use Tag, Regex, Lark, Json or another from simulator.parts"
            raise InputError(f"expected a part, not {type(part).__name__}; {hint}")


def _can_be_empty(part: Part) -> bool:
    return PAST_ALL in part.first_bytes(PAST_ALL)


def _check_neighbours(before: bool, after: Part) -> None:
    if before and after.opens_with_text:
        raise InputError(
            "a Text can directly follow a Text here, and a trigger could be split between them. "
            "Put something between the two, as in Sequence(text, Repeat(Sequence(call, text)))"
        )


def united(*byte_sets: bytes) -> bytes:
    return bytes(sorted(set().union(*byte_sets)))


def leading_bytes(chars: charset.CharSet) -> bytes:
    """Every byte that one of these characters may start with."""
    plain = bytes(point for point in range(128) if charset.contains(chars, point))
    return plain + (_LEAD_BYTES if chars and chars[-1] > 128 else b"")


def _texts(values: Iterable[str], what: str) -> tuple[str, ...]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{what} must be a list of strings, not {type(values).__name__}")
    texts = tuple(values)
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"{what} must be strings, and {text!r} is not")
        if _SURROGATE.search(text):
            raise InputError(f"{what} must be text that UTF-8 can carry, and {text!a} holds a surrogate")
    return texts


_OPTIONS = {"whitespace": get_args(marks.Whitespace), "dialect": get_args(Dialect), "key_order": ("schema", "any")}


class Json(Part):
    """A JSON value that is valid under a schema: a dict, a boolean or a Pydantic class."""

    def __init__(
        self,
        schema: Any,
        *,
        whitespace: marks.Whitespace = "spaced",
        dialect: Dialect = "full",
        key_order: Literal["schema", "any"] = "schema",
    ) -> None:
        for name, value in (("whitespace", whitespace), ("dialect", dialect), ("key_order", key_order)):
            if value not in _OPTIONS[name]:
                raise InputError(f"{name} must be one of {', '.join(map(repr, _OPTIONS[name]))}, not {value!r}")
        self.schema = as_json_schema(schema)
        self.whitespace: marks.Whitespace = whitespace
        self.key_order: KeyOrder = key_order
        if dialect == "claude":
            from simulator.schema.claude import check_schema

            check_schema(self.schema)
            self.key_order = "required-first" if key_order == "schema" else key_order
        self.normal_form = normalise(self.schema)

    def rule(self, alphabet: Alphabet, follow: bytes) -> Rule:
        return JsonRules(self.normal_form, Style(self.whitespace, self.key_order, alphabet.characters, follow)).root()

    def first_bytes(self, follow: bytes) -> bytes:
        return b'{["tfn' + marks.NUMBER_STARTS + (marks.WHITESPACE if self.whitespace == "any" else b"")


def _regular_rule(language: Language, alphabet: Alphabet, follow: bytes) -> Rule:
    language = intersection(language, of_characters(alphabet.characters))
    if not language:
        raise SchemaError("regex: no text that this vocabulary can write matches")
    return Rule(scanner(Strings(language), RAW, follow))


@lru_cache(maxsize=256)
def _repeated(language: Language) -> Language:
    """One or more of its words."""
    pairs = zip(language.edges, language.labels, strict=True)
    return Language(
        [edges if label == REJECT else edges + language.edges[0] for edges, label in pairs], language.labels
    )


class _Regular(Part):
    language: Language

    def rule(self, alphabet: Alphabet, follow: bytes) -> Rule:
        return _regular_rule(self.language, alphabet, follow)

    def first_bytes(self, follow: bytes) -> bytes:
        first = leading_bytes(charset.union(*[chars for chars, _ in self.language.edges[0]]))
        return united(first, follow if self.language.matches("") else b"")


class Regex(_Regular):
    """A text that an ECMA-262 pattern matches as a whole."""

    def __init__(self, pattern: str) -> None:
        if not isinstance(pattern, str):
            raise InputError(f"a regex must be a string, not {type(pattern).__name__}")
        self.pattern = pattern
        try:
            self.language = language_of(syntax.parse(pattern), search=False)
        except SchemaError as error:
            raise SchemaError(f"regex: {error.reason}") from None
        if not self.language:
            raise SchemaError("regex: no text matches it")


class Text(_Regular):
    """Any text that holds none of the triggers in `until`. What follows may start with one."""

    opens_with_text = True

    def __init__(self, until: Iterable[str] = ()) -> None:
        self.until = _texts((until,) if isinstance(until, str) else until, "triggers")
        if "" in self.until:
            raise InputError("a trigger cannot be empty")
        self.closes_with_trigger = any(len(word) > 1 for word in self.until)
        words = [syntax.Concat(tuple(syntax.Chars(charset.of_text(char)) for char in word)) for word in self.until]
        self.language = complement(language_of(syntax.Choice(tuple(words)), search=True)) if words else ANY_TEXT


def _plain_spelling(text: str, alphabet: Alphabet) -> list[bytes]:
    return [text.encode()] if all(charset.contains(alphabet.characters, ord(char)) for char in text) else []


class Choice(Part):
    """One of some strings, written with ordinary tokens."""

    def __init__(self, strings: Iterable[str]) -> None:
        self.strings = _texts(strings, "choices")
        if not self.strings:
            raise SchemaError("choice: there is nothing to choose from")

    def spellings(self, text: str, alphabet: Alphabet) -> list[bytes]:
        return _plain_spelling(text, alphabet)

    def rule(self, alphabet: Alphabet, follow: bytes) -> Rule:
        options = {spelling for text in self.strings for spelling in self.spellings(text, alphabet)}
        if not options:
            raise SchemaError(
                f"this vocabulary cannot write {self.strings[0]!r}, or anything else allowed in its place"
            )
        return Rule(one_of(options))

    def first_bytes(self, follow: bytes) -> bytes:
        return united(MARKER_EDGE, *(text.encode()[:1] or follow for text in self.strings))


class Tag(Choice):
    """A fixed text. A control token's name in it may be written as that token or with ordinary ones."""

    def __init__(self, text: str) -> None:
        super().__init__(_texts([text], "tags"))

    def spellings(self, text: str, alphabet: Alphabet) -> list[bytes]:
        markers = sorted((marker for marker in alphabet.markers if marker in text), key=len, reverse=True)
        pieces = re.split(f"({'|'.join(map(re.escape, markers))})", text) if markers else [text]
        if len(pieces) // 2 > _MARKERS_PER_TAG:
            raise InputError(f"a tag can hold at most {_MARKERS_PER_TAG} control tokens; use a sequence of tags")
        ways = [_plain_spelling(piece, alphabet) + [marker_bytes(piece)] * (at % 2) for at, piece in enumerate(pieces)]
        return [b"".join(way) for way in product(*ways)]


class Sequence(Part):
    """The parts one after another."""

    def __init__(self, *parts: Part) -> None:
        check_parts(*parts)
        self.parts = parts
        for part in parts:
            _check_neighbours(self.closes_with_trigger, part)
            self.closes_with_trigger = part.closes_with_trigger or (self.closes_with_trigger and _can_be_empty(part))
        for part in reversed(parts):
            self.opens_with_text = part.opens_with_text or (self.opens_with_text and _can_be_empty(part))

    def rule(self, alphabet: Alphabet, follow: bytes) -> Rule:
        rest = None
        for part in reversed(self.parts):
            rule = part.rule(alphabet, follow)
            rest, follow = Junction(((rule, rest),)) if rest else rule, part.first_bytes(follow)
        return rest or Junction(RETURN)

    def first_bytes(self, follow: bytes) -> bytes:
        for part in reversed(self.parts):
            follow = part.first_bytes(follow)
        return follow


class OneOf(Part):
    """Any one of the parts."""

    def __init__(self, *parts: Part) -> None:
        if not parts:
            raise InputError("OneOf needs at least one part")
        check_parts(*parts)
        self.parts = parts
        self.opens_with_text = any(part.opens_with_text for part in parts)
        self.closes_with_trigger = any(part.closes_with_trigger for part in parts)

    def rule(self, alphabet: Alphabet, follow: bytes) -> Rule:
        return Junction(tuple((part.rule(alphabet, follow), None) for part in self.parts))

    def first_bytes(self, follow: bytes) -> bytes:
        return united(*(part.first_bytes(follow) for part in self.parts))


class _Loop(Rule):
    __slots__ = ("at_least", "at_most", "body")

    def __init__(self, body: Rule, at_least: int, at_most: int | None) -> None:
        super().__init__(EMPTY)
        self.body, self.at_least, self.at_most = body, at_least, at_most

    def moves(self, label: bytes) -> Moves:
        if self.at_most == 0:
            return RETURN
        again: Rule = self
        if self.at_least or self.at_most:
            again = _Loop(self.body, max(self.at_least - 1, 0), self.at_most and self.at_most - 1)
        return ((self.body, again), *(() if self.at_least else RETURN))


class Repeat(Part):
    """The part `at_least` to `at_most` times."""

    def __init__(self, part: Part, at_least: int = 0, at_most: int | None = None) -> None:
        check_parts(part)
        are_whole = isinstance(at_least, int) and isinstance(at_most, int | None)
        if not are_whole or at_least < 0 or (at_most is not None and at_most < at_least):
            raise InputError(f"cannot repeat at least {at_least!r} and at most {at_most!r} times")
        self.part, self.at_least, self.at_most = part, at_least, at_most
        if at_most != 0:
            self.opens_with_text, self.closes_with_trigger = part.opens_with_text, part.closes_with_trigger
            _check_neighbours(part.closes_with_trigger and at_most != 1, part)

    def rule(self, alphabet: Alphabet, follow: bytes) -> Rule:
        if isinstance(self.part, _Regular) and self.at_most is None and self.at_least < 2:
            # As one lexeme, or every token would be tried with a new turn at each of its bytes.
            rule = _regular_rule(_repeated(self.part.language), alphabet, follow)
            return rule if self.at_least else Junction(((rule, None), *RETURN))
        body = self.part.rule(alphabet, united(follow, self.part.first_bytes(follow)))
        return _Loop(body, self.at_least, self.at_most)

    def first_bytes(self, follow: bytes) -> bytes:
        return united(self.part.first_bytes(follow), b"" if self.at_least else follow)
