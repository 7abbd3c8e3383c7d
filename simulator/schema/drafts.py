"""The drafts of JSON Schema, and the keywords that constrain values in each."""

from dataclasses import dataclass
from functools import lru_cache

from simulator.errors import SchemaError

NUMBER_KEYWORDS = frozenset(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"))
STRING_KEYWORDS = frozenset(("minLength", "maxLength", "pattern", "format", "contentEncoding", "contentMediaType"))
ARRAY_KEYWORDS = frozenset(("items", "prefixItems", "additionalItems", "minItems", "maxItems", "uniqueItems"))
ARRAY_KEYWORDS |= {"contains", "minContains", "maxContains"}
OBJECT_KEYWORDS = frozenset(("properties", "required", "additionalProperties", "patternProperties", "propertyNames"))
OBJECT_KEYWORDS |= {"minProperties", "maxProperties"}
REFERENCES = frozenset(("$ref", "$dynamicRef", "$recursiveRef"))
DEPENDENCIES = frozenset(("dependencies", "dependentRequired", "dependentSchemas"))
UNEVALUATED = frozenset(("unevaluatedItems", "unevaluatedProperties"))
APPLICATORS = REFERENCES | DEPENDENCIES | UNEVALUATED | {"allOf", "anyOf", "oneOf", "not", "if"}

_ALL = NUMBER_KEYWORDS | STRING_KEYWORDS | ARRAY_KEYWORDS | OBJECT_KEYWORDS | APPLICATORS | {"type", "enum", "const"}
_CONTENT = {"contentEncoding", "contentMediaType"}
_SINCE_2020 = {"prefixItems", "$dynamicRef"}
_SINCE_2019 = UNEVALUATED | {"$recursiveRef", "dependentRequired", "dependentSchemas", "minContains", "maxContains"}
_OF_DRAFT_7 = _ALL - _SINCE_2020 - _SINCE_2019


@dataclass(slots=True, eq=False, frozen=True)
class Draft:
    number: int
    keywords: frozenset[str]
    id_keyword: str = "$id"


LATEST = Draft(2020, _ALL - _CONTENT - {"$recursiveRef"})
_BY_NAME = {
    "draft-04": Draft(4, _OF_DRAFT_7 - _CONTENT - {"if", "const", "contains", "propertyNames"}, "id"),
    "draft-06": Draft(6, _OF_DRAFT_7 - {"if"}),
    "draft-07": Draft(7, _OF_DRAFT_7),
    "2019-09": Draft(2019, _ALL - _CONTENT - _SINCE_2020),
    "2020-12": LATEST,
}


def draft_named(uri: object, default: Draft = LATEST) -> Draft:
    """The draft that a `$schema` names. Any other meta-schema, such as OpenAPI's, is taken to build on `default`."""
    if not isinstance(uri, str):
        raise SchemaError("must be a string")
    return _draft_at(uri) or default


@lru_cache(maxsize=64)
def _draft_at(uri: str) -> Draft | None:
    if any(f"json-schema.org/draft-0{number}/" in uri for number in range(4)):
        raise SchemaError("drafts before 4 are not supported; convert the schema")
    return next((draft for name, draft in _BY_NAME.items() if f"/{name}/" in uri), None)
