"""ECMA-262 patterns, parsed into trees."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from simulator.errors import SchemaError
from simulator.resources import data_folder
from simulator.schema.regex import charset
from simulator.schema.regex.charset import CharSet

if TYPE_CHECKING:
    from lark import Lark

MAX_PATTERN_LENGTH = 50_000

AnchorKind = Literal["start", "end", "boundary", "non-boundary"]


@dataclass(frozen=True, slots=True)
class Chars:
    chars: CharSet


@dataclass(frozen=True, slots=True)
class Concat:
    parts: tuple[Tree, ...]


@dataclass(frozen=True, slots=True)
class Choice:
    options: tuple[Tree, ...]


@dataclass(frozen=True, slots=True)
class Repeat:
    body: Tree
    least: int
    most: int | None


@dataclass(frozen=True, slots=True)
class Anchor:
    kind: AnchorKind


@dataclass(frozen=True, slots=True)
class Look:
    body: Tree
    ahead: bool
    negated: bool


@dataclass(frozen=True, slots=True)
class Backreference:
    text: str


Tree = Chars | Concat | Choice | Repeat | Anchor | Look | Backreference

_ANCHORS: dict[str, AnchorKind] = {"^": "start", "$": "end", r"\b": "boundary", r"\B": "non-boundary"}
_CLASSES = {"d": charset.DIGIT, "w": charset.WORD, "s": charset.SPACE}
_CONTROLS = {"b": 8, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13, "0": 0}
_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


def _meaning(text: str) -> int | CharSet:
    """The code point, or the class, that a character or an escape stands for."""
    if len(text) == 1:
        return ord(text)
    letter, rest = text[1], text[2:]
    if letter in "dwspDWSP":
        chars = charset.with_property(rest[1:-1]) if rest else _CLASSES[letter.lower()]
        return charset.negate(chars) if letter.isupper() else chars
    if letter == "c":
        return ord(rest) % 32
    if letter not in "ux":
        return _CONTROLS.get(letter, ord(letter))
    if "\\" in rest:
        return 0x10000 + ((int(rest[:4], 16) & 0x3FF) << 10 | int(rest[6:], 16) & 0x3FF)
    point = int(rest.strip("{}"), 16)
    if point >= charset.END:
        raise SchemaError(f"{text} is not a code point")
    return point


def _as_set(meaning: int | CharSet) -> CharSet:
    return charset.of_ranges([(meaning, meaning + 1)]) if isinstance(meaning, int) else meaning


@lru_cache(maxsize=1024)
def _character(text: str) -> Chars:
    return Chars(_as_set(_meaning(text)))


@lru_cache(maxsize=1024)
def _character_class(text: str) -> Chars:
    tree: Any = _parser().parse(text, "character_class")
    assert isinstance(tree, Chars)
    return tree


class _Builder:
    """Lark calls the method that is named after each rule of `regex.lark`."""

    def choice(self, options: list[Tree]) -> Tree:
        return Choice(tuple(options))

    def concat(self, terms: list[Tree | list[Tree]]) -> Tree:
        parts: list[Tree] = []
        for term in terms:
            parts += term if isinstance(term, list) else [term]
        return parts[0] if len(parts) == 1 else Concat(tuple(parts))

    def repeat(self, children: tuple[Tree, str]) -> Tree:
        body, quantifier = children
        if quantifier[0] in _QUANTIFIERS:
            return Repeat(body, *_QUANTIFIERS[quantifier[0]])
        counts = quantifier.strip("{}?").split(",")
        if max(map(len, counts)) > 18:
            raise SchemaError("a repeat count has more than 18 digits")
        least, most = int(counts[0]), int(counts[-1]) if counts[-1] else None
        if most is not None and most < least:
            raise SchemaError(f"the counts in {quantifier} are out of order")
        return Repeat(body, least, most)

    def anchor(self, children: list[str]) -> Tree:
        return Anchor(_ANCHORS[children[0]])

    def look(self, children: tuple[str, Tree]) -> Tree:
        opener, body = children
        return Look(body, ahead="<" not in opener, negated="!" in opener)

    def character(self, children: list[str]) -> Tree:
        return _character(str(children[0]))

    def run(self, children: list[str]) -> list[Tree]:
        return list(map(_character, children[0]))

    def usual_class(self, children: list[str]) -> Tree:
        return _character_class(str(children[0]))

    def dot(self, _: object) -> Tree:
        return Chars(charset.negate(charset.LINE_END))

    def backreference(self, children: list[str]) -> Tree:
        return Backreference(str(children[0]))

    def character_class(self, children: list[Any]) -> Tree:
        chars = charset.union(*children[1:])
        return Chars(charset.negate(chars) if "^" in children[0] else chars)

    def member(self, ends: list[str]) -> CharSet:
        first, last = _meaning(ends[0]), _meaning(ends[-1])
        if len(ends) == 1:
            return _as_set(first)
        if not (isinstance(first, int) and isinstance(last, int)):
            return charset.union(_as_set(first), _as_set(last), charset.of_text("-"))  # as in [\w-.]
        if last < first:
            raise SchemaError(f"the range {ends[0]}-{ends[1]} is out of order")
        return charset.of_ranges([(first, last + 1)])


@cache
def _parser() -> Lark:
    from lark import Lark

    grammar = (data_folder("grammars") / "regex.lark").read_text(encoding="utf-8")
    builder: Any = _Builder()
    # Loading the tables takes a tenth of the time of building them. Lark checks that they fit the grammar.
    folder = Path(__file__).parent / "__pycache__"
    tables = os.access(folder, os.W_OK) and str(folder / "regex.lark.tables")
    starts = ["start", "character_class"]
    return Lark(grammar, parser="lalr", start=starts, transformer=builder, maybe_placeholders=False, cache=tables)


@lru_cache(maxsize=64)
def parse(pattern: str) -> Tree:
    """Parse a pattern, or raise `SchemaError` with the place at which it goes wrong."""
    from lark import UnexpectedInput

    if len(pattern) > MAX_PATTERN_LENGTH:
        raise SchemaError(f"the pattern is longer than the limit of {MAX_PATTERN_LENGTH:,} characters")
    try:
        tree: Any = _parser().parse(pattern, "start")
    except UnexpectedInput as error:
        at = error.pos_in_stream or 0
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        fault = "a bracket is left open" if ended else f"unexpected {pattern[at : at + 10]!r} at offset {at}"
        raise SchemaError(f"not an ECMA-262 regular expression: {fault}") from None
    assert isinstance(tree, Tree)
    return tree
