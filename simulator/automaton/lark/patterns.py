"""Python's regular expressions as one graph whose branches are ordered, as `re` would try them."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from importlib import import_module
from typing import Any, NamedTuple

from simulator.errors import SchemaError
from simulator.schema.regex import charset
from simulator.schema.regex.charset import CharSet
from simulator.schema.regex.language import Work

_parser = import_module("re._parser")  # Private, but Lark rests on it too, and no other parser has the same syntax.

_NEWLINE = charset.of_text("\n")
_NOT_NEWLINE = charset.negate(_NEWLINE)
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
_BEYOND = {
    "GROUPREF": "a back-reference is beyond a finite automaton; spell the cases out",
    "GROUPREF_EXISTS": "a conditional group is a back-reference, which is beyond a finite automaton",
    "ATOMIC_GROUP": "an atomic group cannot be enforced; use a plain group",
    "POSSESSIVE_REPEAT": "a possessive repeat cannot be enforced; use a plain repeat",
}
_LAST_CASED_PLANE_END = 0x20000


class Read(NamedTuple):
    chars: CharSet
    then: int


class Fork(NamedTuple):
    targets: list[int]


class Turn(NamedTuple):
    """A place at which a repeat may run its body again. As in `re`, it does not after a turn that read nothing."""

    loop: int
    body: int | None
    then: int
    is_lazy: bool


class Ahead(NamedTuple):
    start: int
    negated: bool
    then: int


class Behind(NamedTuple):
    chars: CharSet
    negated: bool
    then: int


class Match(NamedTuple):
    """The end of a terminal, or of a lookahead."""


Step = Read | Fork | Turn | Ahead | Behind | Match


@cache
def _category(name: str, is_ascii: bool) -> CharSet:
    escape = _CATEGORIES[name.rpartition("_")[2]]
    text = "".join(map(chr, range(128))) if is_ascii else charset.every_character()
    chars = charset.of_ranges(run.span() for run in re.finditer(escape + "+", text, re.ASCII if is_ascii else 0))
    return charset.negate(chars) if "NOT" in name else chars


@cache
def _cased() -> str:
    """The characters for which ignoring case can make a difference."""
    text = charset.every_character()
    blocks = (text[start : start + 64] for start in range(0, _LAST_CASED_PLANE_END, 64))
    candidates = "".join(block for block in blocks if block.lower() != block or block.upper() != block)
    return "".join(char for char in candidates if char.lower() != char or char.upper() != char)


@lru_cache(maxsize=4096)
def _class_of(items: tuple[tuple[Any, Any], ...], flags: int) -> CharSet:
    sets, source, negated = [], "", False
    for kind, value in items:
        if kind.name == "NEGATE":
            negated = True
        elif kind.name == "CATEGORY":
            sets.append(_category(value.name, bool(flags & re.ASCII)))
            escape = _CATEGORIES[value.name.rpartition("_")[2]]
            source += escape.upper() if "NOT" in value.name else escape
        else:
            first, last = value if kind.name == "RANGE" else (value, value)
            sets.append(charset.of_ranges([(first, last + 1)]))
            source += f"\\U{first:08x}" + (f"-\\U{last:08x}" if kind.name == "RANGE" else "")
    chars = charset.union(*sets)
    if flags & re.IGNORECASE:  # `re` has its own idea of case, such as that k is the Kelvin sign, so it is asked.
        found = re.findall(f"[{source}]", _cased(), flags & (re.IGNORECASE | re.ASCII))
        chars = charset.union(chars, charset.of_text("".join(found)))
    return charset.negate(chars) if negated else chars


def _single_character(kind: Any, value: Any, flags: int) -> CharSet | None:
    match kind.name:
        case "ANY":
            return charset.ALL if flags & re.DOTALL else _NOT_NEWLINE
        case "LITERAL":
            return _class_of(((kind, value),), flags)
        case "NOT_LITERAL":
            return charset.negate(_class_of(((kind, value),), flags))
        case "IN":
            return _class_of(tuple(value), flags)
    return None


def _within(flags: int, added: int, removed: int) -> int:
    return (flags & ~re.ASCII if added & re.UNICODE else flags) & ~removed | added


class Graph:
    """The steps of all terminals of a grammar. Step 0 ends every lookahead."""

    def __init__(self) -> None:
        self.steps: list[Step] = [Match()]
        self.owners = [""]
        """The terminal that each step belongs to."""
        self.entries: dict[str, int] = {}
        """The first step of each terminal."""
        self._work = Work()
        self._owner = ""
        self._single_tests: dict[CharSet, int] = {}

    def add_terminal(self, name: str, pattern: str) -> None:
        self._owner = name
        try:
            tree = _parser.parse(pattern)
            if tree.getwidth()[0] == 0:
                raise SchemaError("it can match the empty text, which Lark's lexer does not allow")
            self.entries[name] = self._sequence(tree, tree.state.flags, self._add(Match()))
        except (re.error, OverflowError) as error:
            raise SchemaError(f"not a Python regular expression: {error}") from None

    def _add(self, step: Step) -> int:
        self._work.spend(4)
        self.steps.append(step)
        self.owners.append(self._owner)
        return len(self.steps) - 1

    def _sequence(self, items: Any, flags: int, then: int) -> int:
        self._work.spend(1)
        for kind, value in reversed(list(items)):
            then = self._item(kind, value, flags, then)
        return then

    def _item(self, kind: Any, value: Any, flags: int, then: int) -> int:
        if (chars := _single_character(kind, value, flags)) is not None:
            return self._add(Read(chars, then))
        match kind.name:
            case "BRANCH":
                return self._add(Fork([self._sequence(option, flags, then) for option in value[1]]))
            case "SUBPATTERN":
                return self._sequence(value[3], _within(flags, value[1], value[2]), then)
            case "MAX_REPEAT" | "MIN_REPEAT":
                return self._repeat(value[2], value[0], value[1], kind.name == "MIN_REPEAT", flags, then)
            case "AT":
                return self._anchor(value.name, flags, then)
            case "ASSERT" | "ASSERT_NOT" if value[0] > 0:
                return self._add(Ahead(self._sequence(value[1], flags, 0), kind.name == "ASSERT_NOT", then))
            case "ASSERT" | "ASSERT_NOT":
                return self._add(Behind(self._looked_back_at(value[1], flags), kind.name == "ASSERT_NOT", then))
            case "FAILURE":
                return self._add(Fork([]))
        raise SchemaError(_BEYOND.get(kind.name, f"the construct {kind.name} cannot be enforced"))

    def _looked_back_at(self, items: Any, flags: int) -> CharSet:
        if len(items) == 1:
            kind, value = items[0]
            if kind.name == "SUBPATTERN":
                return self._looked_back_at(value[3], _within(flags, value[1], value[2]))
            if kind.name == "BRANCH":
                return charset.union(*[self._looked_back_at(option, flags) for option in value[1]])
            if (chars := _single_character(kind, value, flags)) is not None:
                return chars
        raise SchemaError("a lookbehind can be enforced only if it is a single character or class")

    def _repeat(self, body: Any, least: int, most: int, is_lazy: bool, flags: int, then: int) -> int:
        first = loop = self._add(Turn(len(self.steps), None, then, is_lazy))
        if most == _parser.MAXREPEAT:
            self.steps[loop] = Turn(loop, self._sequence(body, flags, loop), then, is_lazy)
        else:
            for _ in range(most - least):
                first = self._add(Turn(loop, self._sequence(body, flags, first), then, is_lazy))
        for _ in range(least):
            first = self._sequence(body, flags, first)
        return first

    def _next_is(self, chars: CharSet, negated: bool, then: int) -> int:
        if chars not in self._single_tests:  # Shared, so that all keywords that end in \b leave the same condition.
            self._single_tests[chars] = self._add(Read(chars, 0))
        return self._add(Ahead(self._single_tests[chars], negated, then))

    def _anchor(self, name: str, flags: int, then: int) -> int:
        others = _NOT_NEWLINE if flags & re.MULTILINE and not name.endswith("STRING") else charset.ALL
        if name.startswith("AT_BEGINNING"):
            return self._add(Behind(others, True, then))
        if name == "AT_END" and not flags & re.MULTILINE:
            last_newline = self._add(Read(_NEWLINE, self._next_is(charset.ALL, True, 0)))
            return self._add(Ahead(self._add(Fork([self._next_is(charset.ALL, True, 0), last_newline])), False, then))
        if name.startswith("AT_END"):
            return self._next_is(others, True, then)
        word, is_boundary = _category("WORD", bool(flags & re.ASCII)), name == "AT_BOUNDARY"
        after_word = self._add(Behind(word, False, self._next_is(word, is_boundary, then)))
        after_other = self._add(Behind(word, True, self._next_is(word, not is_boundary, then)))
        return self._add(Fork([after_word, after_other]))
