"""Subschemas as nodes: where each stands, what its references mean, and checked access to its keywords."""

from __future__ import annotations

from collections.abc import Callable
from math import isfinite
from typing import Any, NamedTuple, TypeVar

from simulator.errors import SchemaError
from simulator.schema import limits
from simulator.schema.algebra import Algebra
from simulator.schema.drafts import NUMBER_KEYWORDS, STRING_KEYWORDS
from simulator.schema.forms import ANY, NEVER, Form, Node, Path, pointer_of
from simulator.schema.plans import has_scalars
from simulator.schema.references import Document, Resource, Target
from simulator.schema.strings import UNBOUNDED
from simulator.schema.types import SINGLE_TYPE_NODES

T = TypeVar("T")
_TYPE_NAMES = {str: "a string", list: "an array", dict: "an object", bool: "true or false"}
_TYPE_ALONE = frozenset(["type"])
_LEAF_KEYWORDS = _TYPE_ALONE | NUMBER_KEYWORDS | STRING_KEYWORDS
_REMEMBERED_LEAVES = 1024
_leaves: dict[object, Node] = {}
_STEPS_PER_SUBSCHEMA = 40
_BYTES_PER_SUBSCHEMA = 16


class Context(NamedTuple):
    reading: Reading
    resource: Resource
    widen: bool = False
    """Where validators disagree, take what any accepts and not what all do. Each negation flips this."""
    entered: tuple[Resource, ...] = ()
    """The resources with dynamic anchors that lead here, outermost first."""

    def within(self, resource: Resource) -> Context:
        if resource is self.resource:
            return self
        entered = self.entered
        is_dynamic = resource.draft.number > 7 and resource in self.reading.document.names.dynamic_anchors
        if is_dynamic and resource not in entered:
            entered += (resource,)
        return Context(self.reading, resource, self.widen, entered)

    def flipped(self) -> Context:
        return Context(self.reading, self.resource, not self.widen, self.entered)


class Reading:
    """The state of reading one document."""

    def __init__(self, schema: object, algebra: Algebra, evaluate: Callable[[Source], Form]) -> None:
        self.algebra = algebra
        self.evaluate = evaluate
        algebra.site = ("$schema", ())
        self.document = Document(schema)
        self.size = 0
        self._has_faulty_leaf = False
        self._nodes: dict[tuple[int, Context], Node] = {}
        self._targets: dict[tuple[str, Context], Node] = {}

    def count(self, size: int, values: int = 1) -> None:
        """Note input that was read. It counts towards the size limit, and earns steps for combining."""
        self.size += size
        self.algebra.steps_left += values
        if self.size > limits.SCHEMA_SIZE:
            limits.check(self.size, limits.SCHEMA_SIZE, "the schema's size in bytes")

    def forget(self) -> None:
        """Drop the memos once all is read, so that no cycle keeps the nodes alive longer than their grammar."""
        self._nodes.clear()
        self._targets.clear()

    def node(self, schema: Any, context: Context, path: Path, depth: int) -> Node:
        if not isinstance(schema, dict):
            if isinstance(schema, bool):
                return ANY if schema else NEVER
            keyword = path[1] if len(path) > 1 else "schema"
            raise SchemaError(f"a schema is an object or a boolean, not {schema!r:.40}", str(keyword), pointer_of(path))
        if context.resource.draft.id_keyword in schema or "$schema" in schema:
            context = context.within(context.resource.around(schema, path))
        return Source(schema, context, path, depth)

    def member(self, schema: Any, context: Context, path: Path, depth: int) -> Node:
        """The node of a member's subschema. Most are leaves or bare references, and need none of their own."""
        if type(schema) is not dict or "$schema" in schema:
            return self.node(schema, context, path, depth)
        keywords = context.resource.draft.keywords.intersection(schema)
        if keywords == _TYPE_ALONE and type(kind := schema["type"]) is str and kind in SINGLE_TYPE_NODES:
            return SINGLE_TYPE_NODES[kind]
        if keywords <= _LEAF_KEYWORDS and not self._has_faulty_leaf:
            return self._shared_leaf(Source(schema, context, path, depth), keywords) if keywords else ANY
        node = self.node(schema, context, path, depth)
        if "$ref" in keywords and type(node) is Source and len(node.keywords()) == 1:
            return self.target(node, "$ref")
        return node

    def _shared_leaf(self, source: Source, keywords: frozenset[str]) -> Node:
        """One node for all subschemas that say the same, in any document. A fault is left until it is reached."""
        context, site = source.context, self.algebra.site
        try:
            key = (context.resource.draft, context.widen, keywords, repr([*map(source.schema.get, _LEAF_KEYWORDS)]))
            node = _leaves.get(key)
            if node is None and has_scalars(form := self.evaluate(source)):
                if len(_leaves) >= _REMEMBERED_LEAVES:
                    _leaves.clear()
                node = _leaves[key] = Node(form, True)
        except ValueError:
            node, self._has_faulty_leaf = None, True  # The next may be as slow to fail, so none is read early.
        self.algebra.site = site
        return node or source

    def shared_node(self, schema: Any, context: Context, path: Path, depth: int) -> Node:
        """The same node each time, for subschemas that are reached more than once."""
        key = (id(schema), context)
        node = self._nodes.get(key)
        if node is None:
            node = self._nodes[key] = self.node(schema, context, path, depth)
        return node

    def target(self, source: Source, keyword: str) -> Node:
        """The node that a reference leads to."""
        reference, context = source.value(keyword, str, ""), source.context
        found: Target
        if keyword != "$ref":
            found = self.document.find_dynamic(reference, context.resource, context.entered)
        elif (reference, context) in self._targets:
            return self._targets[reference, context]
        else:
            found = self.document.find(reference, context.resource)
        node = self.shared_node(found.schema, context.within(found.resource), found.path, 0)
        if keyword == "$ref":
            self._targets[reference, context] = node
        return node


class Source(Node):
    """The values that one subschema accepts."""

    __slots__ = ("context", "depth", "path", "schema")

    def __init__(self, schema: dict[str, Any], context: Context, path: Path, depth: int) -> None:
        self.form = self.inhabited = None
        self.schema = schema
        self.context = context
        self.path = path
        self.depth = depth

    def evaluate(self, algebra: Algebra) -> Form:
        reading = self.context.reading
        algebra.site = ("schema", self.path)
        reading.count(_BYTES_PER_SUBSCHEMA, _STEPS_PER_SUBSCHEMA)
        if self.depth > limits.NESTING:
            limits.check(self.depth, limits.NESTING, "the nesting")
        return reading.evaluate(self)

    def is_within(self, other: Node) -> bool:
        return (
            isinstance(other, Source)
            and self.schema is other.schema
            and self.context.widen <= other.context.widen
            and self.context._replace(widen=False) == other.context._replace(widen=False)
        )

    def keywords(self) -> frozenset[str]:
        """The keywords here that constrain values."""
        draft = self.context.resource.draft
        if draft.number <= 7 and "$ref" in self.schema:
            return frozenset(("$ref",))
        return draft.keywords.intersection(self.schema)

    def blame(self, keyword: str) -> None:
        """Put any refusal from here on down to this keyword."""
        self.context.reading.algebra.site = (keyword, self.path)

    def value(self, keyword: str, kind: type[T], default: T) -> T:
        self.context.reading.algebra.site = (keyword, self.path)
        value = self.schema.get(keyword, default)
        if not isinstance(value, kind):
            raise SchemaError(f"must be {_TYPE_NAMES[kind]}, not {value!r:.40}")
        return value

    def number(self, keyword: str) -> int | float:
        self.blame(keyword)
        value = self.schema[keyword]
        if isinstance(value, bool) or not (isinstance(value, int) or (isinstance(value, float) and isfinite(value))):
            raise SchemaError(f"must be a number, not {value!r:.40}")
        if abs(value) > 10**400:
            raise SchemaError("is far beyond the range of a double")
        return value

    def count(self, keyword: str, default: int) -> int:
        if keyword not in self.schema:
            return default
        value = self.number(keyword)
        if value < 0 or value % 1:
            raise SchemaError(f"must be a whole number that is not negative, not {value}")
        if keyword.startswith("min"):
            limits.check(int(value), limits.SCHEMA_SIZE, "the count")
        return min(int(value), UNBOUNDED)

    def child(self, schema: Any, *keys: str | int, flip: bool = False) -> Node:
        """The node of a subschema that applies to a member of the value."""
        context = self.context.flipped() if flip else self.context
        return context.reading.member(schema, context, (self.path, *keys), self.depth + 1)

    def applied(self, schema: Any, *keys: str | int, flip: bool = False) -> Node:
        """The node of a subschema that applies to the value itself."""
        context = self.context.flipped() if flip else self.context
        return context.reading.shared_node(schema, context, (self.path, *keys), self.depth + 1)

    def branches(self, keyword: str, flip: bool = False) -> list[Node]:
        schemas = self.value(keyword, list, [])
        limits.check(len(schemas), limits.BRANCHES, "the number of branches")
        return [self.applied(schema, keyword, index, flip=flip) for index, schema in enumerate(schemas)]
