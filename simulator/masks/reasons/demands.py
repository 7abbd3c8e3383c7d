"""A schema taken apart into keywords, any few of which can be compiled by the engine and tried on a text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from simulator.automaton.json_values import JsonRules, KeyOrder, Style
from simulator.automaton.punctuation import Whitespace
from simulator.automaton.pushdown import Position, Pushdown, start_of
from simulator.errors import SchemaError
from simulator.masks.reasons.reader import Key
from simulator.schema.algebra import Algebra
from simulator.schema.applicators import subschema_form
from simulator.schema.drafts import REFERENCES, UNEVALUATED
from simulator.schema.forms import Path, pointer_of
from simulator.schema.keywords import item_keywords
from simulator.schema.normalise import NormalForm, possible_plans
from simulator.schema.patterns import pattern_language
from simulator.schema.references import Target
from simulator.schema.regex import charset
from simulator.schema.source import Context, Reading, Source

WHOLE = ""
"""In place of a keyword: all of the subschema."""
_TAIL = 16
_MOST_PROBES = 4096


class Subschema:
    """One place in the schema. A boolean is read as the object that means the same."""

    def __init__(self, schema: Any, context: Context, path: Path) -> None:
        self.schema: dict[str, Any] = schema if isinstance(schema, dict) else {} if schema else {"not": {}}
        self.source = Source(self.schema, context.within(context.resource.around(self.schema, path)), path, 0)
        self.pointer = pointer_of(path)
        enforced = self.source.keywords()
        self.keywords = [keyword for keyword in self.schema if keyword in enforced]
        self._inner: dict[tuple[Key, ...], Subschema] = {}

    def at(self, *keys: Key) -> Subschema:
        if keys not in self._inner:
            schema: Any = self.schema
            for key in keys:
                schema = schema[key]
            self._inner[keys] = Subschema(schema, self.source.context, (self.source.path, *keys))
        return self._inner[keys]

    def branches(self, keyword: str) -> list[Subschema]:
        return [self.at(keyword, index) for index in range(len(self.schema[keyword]))]

    def members(self, keyword: str, step: Key) -> Iterator[Subschema]:
        """The subschemas that a keyword applies to one key or index."""
        schema = self.schema
        if isinstance(step, int):
            leading, rest = item_keywords(self.source)
            is_leading = leading in self.keywords and step < len(schema[leading])
            if keyword == (leading if is_leading else rest):
                yield self.at(keyword, step) if is_leading else self.at(keyword)
        elif keyword == "properties":
            if step in schema[keyword]:
                yield self.at(keyword, step)
        elif keyword in ("patternProperties", "additionalProperties"):
            patterns = [one for one in schema.get("patternProperties", ()) if pattern_language(one).matches(step)]
            if keyword == "patternProperties":
                yield from (self.at(keyword, pattern) for pattern in patterns)
            elif not patterns and step not in schema.get("properties", ()):
                yield self.at(keyword)

    def excerpt(self, keywords: Sequence[str]) -> dict[str, Any]:
        """A schema with only these keywords, and as much of their neighbours as gives them their meaning."""
        schema = self.schema
        if WHOLE in keywords or not UNEVALUATED.isdisjoint(keywords):
            return schema
        leading, rest = item_keywords(self.source)
        excerpt: dict[str, Any] = {}
        if "additionalProperties" in keywords:
            excerpt |= {key: dict.fromkeys(schema.get(key, ()), True) for key in ("properties", "patternProperties")}
        if rest in keywords and leading in self.keywords:
            excerpt[leading] = [True] * len(schema[leading])
        if "maxContains" in keywords and "contains" in schema:
            excerpt |= {"contains": schema["contains"], "minContains": 0}
        if "contains" in keywords:
            excerpt["minContains"] = schema.get("minContains", 1)
        flags = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}
        kept = [*keywords, *(flags[key] for key in keywords if key in flags and schema.get(flags[key]) is True)]
        kept += ("then", "else") if "if" in keywords else ()
        return excerpt | {key: schema[key] for key in kept if key in schema}


class Demand(NamedTuple):
    subschema: Subschema
    keyword: str = WHOLE

    @property
    def value(self) -> Any:
        return self.subschema.schema[self.keyword]


class Probe:
    """The automaton of some demands, in which whitespace and key order are free."""

    def __init__(self, start: Position) -> None:
        self._pushdown = Pushdown()
        self._start = start
        self._known: tuple[bytes, Position] = (b"", start)

    def after(self, text: bytes) -> Position:
        """Texts mostly grow by a token at a time, so the position shortly before the end of the last one is kept."""
        known, position = self._known
        if not text.startswith(known):
            known, position = b"", self._start
        if len(text) - len(known) > 3 * _TAIL:
            position = self._pushdown.feed(position, text[len(known) : -_TAIL])
            known = text[:-_TAIL]
            self._known = known, position
        return self._pushdown.feed(position, text[len(known) :])

    def fails_at(self, before: bytes, last: bytes) -> bool:
        position = self.after(before)
        return bool(position) and not self._pushdown.feed(position, last)


class Demands:
    """The subschemas of one document, and the probes made of them so far."""

    def __init__(self, schema: Any) -> None:
        reading = Reading(schema, Algebra(), subschema_form)
        self._document = reading.document
        self.root = Subschema(schema, Context(reading, self._document.root), ())
        self._targets: dict[tuple[str, Context], Subschema] = {}
        self._probes: dict[tuple[Demand, ...], Probe] = {}

    def referenced(self, subschema: Subschema, reference: str, is_dynamic: bool = False) -> Subschema:
        context = subschema.source.context
        found: Target
        if is_dynamic:
            found = self._document.find_dynamic(reference, context.resource, context.entered)
        else:
            found = self._document.find(reference, context.resource)
        if not isinstance(found.schema, dict | bool):
            raise SchemaError(f"{reference!r} points to no schema")
        key = (pointer_of(found.path), context.within(found.resource))
        if key not in self._targets:
            self._targets[key] = Subschema(found.schema, key[1], found.path)
        return self._targets[key]

    def applied(self, subschemas: Iterable[Subschema]) -> list[Subschema]:
        """The subschemas, and all that they bring in through `allOf` and references."""
        found = list(dict.fromkeys(subschemas))
        seen = set(found)
        for subschema in found:
            for keyword in subschema.keywords:
                inner = subschema.branches(keyword) if keyword == "allOf" else []
                if keyword in REFERENCES:
                    inner = [self.referenced(subschema, subschema.schema[keyword], keyword != "$ref")]
                found += [one for one in inner if one not in seen]
                seen.update(inner)
        return found

    def of(self, subschemas: Iterable[Subschema]) -> list[Demand]:
        """Keywords that together say what the subschemas do."""
        return [
            Demand(subschema, keyword)
            for subschema in self.applied(subschemas)
            for keyword in subschema.keywords
            if keyword not in REFERENCES and keyword not in ("allOf", "minContains")
        ]

    def probe(self, demands: Iterable[Demand]) -> Probe:
        key = tuple(demands)
        probe = self._probes.get(key)
        if probe is None:
            if len(self._probes) >= _MOST_PROBES:
                self._probes = {}
            probe = self._probes[key] = Probe(self.start(key, "any", "any"))
        return probe

    def start(self, demands: Iterable[Demand], whitespace: Whitespace, key_order: KeyOrder) -> Position:
        """Where the automaton of the demands starts. Empty if nothing meets them, or they cannot be enforced alone."""
        groups: dict[Subschema, list[str]] = {}
        for subschema, keyword in demands:
            groups.setdefault(subschema, []).append(keyword)
        algebra = Algebra()
        reading = Reading(True, algebra, subschema_form)
        reading.document = self._document
        try:
            root = algebra.all_of(
                Source(one.excerpt(keywords), one.source.context._replace(reading=reading), one.source.path, 0)
                for one, keywords in groups.items()
            )
            plans = possible_plans(root, algebra)
        except (SchemaError, RecursionError):
            return ()
        style = Style(whitespace, key_order, charset.ALL, b"")
        return start_of(JsonRules(NormalForm(root, plans), style).root()) if root.inhabited else ()
