"""Automata ready to draw: a run of fixed characters is one edge. As DOT, as Mermaid, and for the page."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import asdict
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote

from simulator.automaton.parts import Alphabet
from simulator.automaton.pushdown import Position, start_of
from simulator.errors import InputError, SchemaError
from simulator.explain.dfa import Dfa, TooLarge, check_size, minimal_dfa
from simulator.masks.reasons.demands import Demand, Demands, Subschema
from simulator.masks.reasons.expected import listed
from simulator.parts import Choice, Lark, Part, Regex
from simulator.sampling.trace import Constraint
from simulator.schema.regex import charset
from simulator.schema.regex.charset import CharSet

_MOST_RANGES = 7
_IN_STRINGS = charset.negate(charset.union(charset.of_text('"\\'), charset.between("\x00", "\x1f")))
_SIGNS = {" ": "␣", "\n": "\\n", "\t": "\\t", "\r": "\\r"}
_CHARACTER = re.compile(r"\\u[0-9a-fA-F]{4}|\\.|.", re.DOTALL)


def _sign(point: int) -> str:
    return _SIGNS.get(chr(point)) or (chr(point) if chr(point).isprintable() else f"U+{point:04X}")


def _ranges(chars: CharSet) -> list[str]:
    return [
        text
        for start, stop in charset.spans(chars)
        for text in (map(_sign, range(start, stop)) if stop - start < 3 else [f"{_sign(start)}-{_sign(stop - 1)}"])
    ]


def _label(chars: CharSet) -> str:
    names, lead = _ranges(chars), ""
    if charset.size(chars) > charset.END // 2:
        is_in_string = charset.intersect(chars, _IN_STRINGS) == chars
        names = _ranges(charset.intersect(charset.negate(chars), _IN_STRINGS if is_in_string else charset.ALL))
        lead = "any but " if names else "any other" if is_in_string else "any"
    return lead + " ".join(names if len(names) <= _MOST_RANGES else [*names[: _MOST_RANGES - 1], "…"])


class Edge(NamedTuple):
    source: int
    target: int
    pieces: tuple[str, ...]
    """One for each character read."""
    is_choice: bool
    """Whether it reads any one of several characters."""

    @property
    def label(self) -> str:
        text = "".join(self.pieces)
        return f"[{text}]" if self.is_choice and not text.startswith("any") else text


Mark = tuple[int, int]
"""A drawn state and 0, or an edge and how many of its characters are read."""


class Diagram:
    def __init__(self, dfa: Dfa) -> None:
        self._dfa = dfa
        self.note = f"Not drawn: {listed(sorted(dfa.omissions), 'and')}." if dfa.omissions else ""
        entering = Counter(
            to for out in dfa.edges for to, chars in out.items() for _ in range(1 + (charset.size(chars) > 1))
        )

        def is_passage(state: int) -> bool:
            sizes = [charset.size(chars) for chars in dfa.edges[state].values()]
            return state > 0 and entering[state] == 1 and sizes == [1] and not dfa.accepting[state]

        drawn = [state for state in range(len(dfa.edges)) if not is_passage(state)]
        check_size(len(drawn))
        self.accepting = [dfa.accepting[state] for state in drawn]
        self.edges: list[Edge] = []
        self._marks = {state: (number, 0) for number, state in enumerate(drawn)}
        for source, state in enumerate(drawn):
            for to, chars in sorted(dfa.edges[state].items(), key=lambda edge: edge[1]):
                pieces = [_label(chars)]
                while is_passage(to):
                    self._marks[to] = len(self.edges), len(pieces)
                    ((to, only),) = dfa.edges[to].items()
                    pieces.append(_sign(only[0]))
                self.edges.append(Edge(source, self._marks[to][0], tuple(pieces), charset.size(chars) > 1))

    def marks(self, text: str) -> list[Mark]:
        """Where the automaton stands before each character and after the last, for as long as it can follow."""
        state, marks = 0, [self._marks[0]]
        for found in _CHARACTER.finditer(text):
            piece = found[0]
            if len(piece) > 1 and self._dfa.next(state, "\\") is None:
                # An escape is one character of a string, and is not drawn.
                following = self._dfa.next(state, chr(int(piece[2:], 16))) if len(piece) > 2 else None
                marks += [self._marks[state]] * (len(piece) - 1)
                state = state if following is None else following
                marks.append(self._marks[state])
                continue
            for character in piece:
                following = self._dfa.next(state, character)
                if following is None:
                    return marks
                state = following
                marks.append(self._marks[state])
        return marks

    def to_dot(self) -> str:
        def quoted(text: str) -> str:
            return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'

        lines = [f"label={quoted(self.note)}"] * bool(self.note)
        lines += ["rankdir=LR", "node [shape=circle]", "start [shape=point]", "start -> 0"]
        lines += [f"{state} [shape=doublecircle]" for state, accepts in enumerate(self.accepting) if accepts]
        lines += [f"{edge.source} -> {edge.target} [label={quoted(edge.label)}]" for edge in self.edges]
        return "digraph automaton {\n" + "".join(f"  {line};\n" for line in lines) + "}"

    def to_mermaid(self) -> str:
        def quoted(text: str) -> str:
            """Labels are read as Markdown and HTML, so all that either could take up is written as a code."""
            return '"' + re.sub(r"(?a)[^A-Za-z0-9 ,\u0080-\U0010ffff]", lambda sign: f"#{ord(sign[0])};", text) + '"'

        lines = [f"%% {self.note}"] * bool(self.note) + ["start([start]) --> s0"]
        lines += [f"s{one}(({f'({one})' if accepts else one}))" for one, accepts in enumerate(self.accepting)]
        lines += [f"s{edge.source} -->|{quoted(edge.label)}| s{edge.target}" for edge in self.edges]
        return "flowchart LR" + "".join(f"\n  {line}" for line in lines)


class Diagrams:
    """The diagrams of one constraint. Each method raises `InputError` with the cause if there is none to draw."""

    def __init__(self, constraint: Constraint) -> None:
        self._constraint = constraint
        self._known: dict[Hashable, Diagram | str] = {}

    @cached_property
    def _demands(self) -> Demands:
        if self._constraint.kind != "schema":
            raise InputError("only a schema has fields")
        return Demands(self._constraint.source)

    def whole(self) -> Diagram:
        kind, source = self._constraint.kind, self._constraint.source
        if kind == "schema":
            root = self._demands.root
            return self._of_subschema(root, "this schema", "; draw one field" * ("properties" in root.keywords))
        if kind == "other":
            raise TooLarge("a composed grammar is not drawn")
        part: Part
        if kind == "lark":
            options = self._constraint.lark_options
            part = Lark(source, **(asdict(options) if options else {}))
        else:
            part = Regex(source) if kind == "regex" else Choice(source)
        return _or_refusal(_drawn(start_of(part.rule(Alphabet(), b""))), "this grammar")

    def of_field(self, field: str) -> Diagram:
        """A field is named as in reasons, such as `lines[0].price`, or by the JSON Pointer of its subschema."""
        demands = self._demands
        if field[:1] in "/":
            try:
                return self._of_subschema(demands.referenced(demands.root, "#" + quote(field)), field or "this schema")
            except SchemaError:
                raise InputError(f"the schema has no subschema at {field}") from None
        found = [demands.root]
        for index, name in re.findall(r"\[(\d*)\]|([^.\[]+)", field):
            owners = demands.applied(found)
            for owner in owners:
                choices = [owner.branches(keyword) for keyword in ("anyOf", "oneOf") if keyword in owner.keywords]
                owners += [one for branches in choices for one in demands.applied(branches) if one not in owners]
            step = name or int(index or 0)
            found = [one for owner in owners for key in owner.keywords for one in owner.members(key, step)]
            found = [one for one in found if one.schema != {"not": {}}]
        if not found:
            raise InputError(f"the schema has no field {field}")
        return self._of_subschema(found[0], field)

    def _of_subschema(self, subschema: Subschema, name: str, advice: str = "") -> Diagram:
        # A large schema says the same of many fields, each in its own words.
        structure = {key: value for key, value in subschema.schema.items() if key not in ("title", "description")}
        key = repr(structure), subschema.source.context
        if key not in self._known:
            start = self._demands.start([Demand(subschema)], self._constraint.whitespace, self._constraint.key_order)
            if not start:
                raise TooLarge(f"cannot draw {name}: on its own it is refused, or nothing satisfies it")
            self._known[key] = _drawn(start)
        return _or_refusal(self._known[key], name, advice)


def _drawn(start: Position) -> Diagram | str:
    """The diagram, or why it is too large."""
    try:
        return Diagram(minimal_dfa(start))
    except TooLarge as error:
        return str(error)


def _or_refusal(drawn: Diagram | str, name: str, advice: str = "") -> Diagram:
    if isinstance(drawn, str):
        raise TooLarge(f"the automaton of {name} is too large to draw: {drawn}{advice * (';' not in drawn)}")
    return drawn
