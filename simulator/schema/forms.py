"""The normal form of a schema: a set of JSON values, kept as a union for each type.

A `Node` names such a set, and a `Form` spells it out one level deep. The members of arrays and objects are nodes
again, worked out only on demand, which is what lets a set refer to itself.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from simulator.schema.numbers import ANY_NUMBER, Numbers
from simulator.schema.regex.language import ANY_TEXT, Language
from simulator.schema.strings import ANY_STRING, UNBOUNDED, Strings

if TYPE_CHECKING:
    from simulator.schema.algebra import Algebra

Path = tuple[Any, ...]
"""A place in the schema: empty for the root, else the enclosing path followed by keys."""
Site = tuple[str, Path]
"""A keyword, and the subschema that holds it."""
NOWHERE: Site = ("", ())


def pointer_of(path: Path) -> str:
    keys: list[object] = []
    while path:
        keys += path[:0:-1]
        path = path[0]
    return "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in reversed(keys))


class Node:
    """A set of values whose form may not be worked out yet."""

    __slots__ = ("form", "inhabited")

    def __init__(self, form: Form | None = None, inhabited: bool | None = None) -> None:
        self.form = form
        self.inhabited = inhabited
        """Whether some member can be written. None until that is looked into."""

    def evaluate(self, algebra: Algebra) -> Form:
        raise NotImplementedError

    def origins(self) -> tuple[Node, ...]:
        """The nodes whose intersection this is."""
        return (self,)

    def is_within(self, other: Node) -> bool:
        """True only if every member is in `other`, as far as that can be told at a glance."""
        return self is other


class KeyRule(NamedTuple):
    """Pairs `value` with the undeclared keys that are in `inside` and in none of `outside`."""

    value: Node
    inside: Language = ANY_TEXT
    outside: tuple[Language, ...] = ()

    def covers(self, name: str) -> bool:
        return self.inside.matches(name) and not any(language.matches(name) for language in self.outside)

    def covers_all(self) -> bool:
        return self.inside is ANY_TEXT and not self.outside


@dataclass(slots=True, eq=False)
class ObjectShape:
    properties: dict[str, Node]
    """The declared keys, in the order in which they are written. Every required key is among them."""
    required: frozenset[str] = frozenset()
    loose: frozenset[str] = frozenset()
    """Declared keys that no `properties` lists, and that so have no fixed place."""
    rules: tuple[KeyRule, ...] = ()
    """Every undeclared key that a rule covers has the rule's value."""
    needs: tuple[KeyRule, ...] = ()
    """For each of these, some undeclared key that it covers has its value."""
    least: int = 0
    most: int = UNBOUNDED
    site: Site = NOWHERE


class Tally(NamedTuple):
    """From index `start` on, `least` to `most` items are in `item`."""

    item: Node
    least: int = 1
    most: int = UNBOUNDED
    start: int = 0


@dataclass(slots=True, eq=False)
class ArrayShape:
    prefix: tuple[Node, ...]
    rest: Node
    least: int = 0
    most: int = UNBOUNDED
    unique: bool = False
    tallies: tuple[Tally, ...] = ()
    site: Site = NOWHERE

    def item(self, index: int) -> Node:
        return self.prefix[index] if index < len(self.prefix) else self.rest


class Form(NamedTuple):
    atoms: frozenset[bool | None] = frozenset()
    texts: frozenset[str] = frozenset()
    strings: tuple[Strings, ...] = ()
    amounts: frozenset[int | float] = frozenset()
    numbers: tuple[Numbers, ...] = ()
    arrays: tuple[ArrayShape, ...] = ()
    objects: tuple[ObjectShape, ...] = ()
    integer_amounts: bool = False
    """Whether the whole `amounts` must be written as 3 and not as 3.0."""

    def is_blank(self) -> bool:
        return not any(self[:-1])


ANY, NEVER = Node(None, True), Node(Form(), False)
ANY_ARRAY = ArrayShape((), ANY)
ANY_OBJECT = ObjectShape({})
BLANK = Form()
EVERYTHING = Form(
    atoms=frozenset((None, True, False)),
    strings=(ANY_STRING,),
    numbers=(ANY_NUMBER,),
    arrays=(ANY_ARRAY,),
    objects=(ANY_OBJECT,),
)
ANY.form = EVERYTHING


def form_of(node: Node) -> Form:
    """The form of a node that is known to be reachable."""
    assert node.form is not None
    return node.form
