"""Keywords, drafts and references, by example."""

import json
from datetime import date
from typing import Literal

import pytest
from mask_checks import awkward_vocabulary
from pydantic import BaseModel, Field

from simulator import InputError, SchemaError, compile_schema

DRAFT_4, DRAFT_7 = "http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-07/schema#"
DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"
INTEGER, STRING = {"type": "integer"}, {"type": "string"}


def compiled(schema, **options):
    return compile_schema(schema, awkward_vocabulary(), **options)


CASES = {
    "strings": (STRING, [r'"a\/\u00e9\ud83d\ude80"'], [r'"\ud83d"', r'"\ude80"', r'"\x41"', '"\t"', b'"\xed\xa0\x80"']),
    "overlong UTF-8": (STRING, ['"\U0010ffff"'], [b'"\xe0\x80\x80"', b'"\xf4\x90\x80\x80"', b'"\xc3"']),
    "lengths count code points": ({"minLength": 2, "maxLength": 2}, ['"🚀é"', r'"\ud83d\ude80\n"'], ['"🚀"', '"abc"']),
    "constants": ({"enum": ["é\n", None, [1], {"a": 1}]}, ['"é\\n"', r'"\u00e9\n"', '{"a": 1}', "[1]"], ["[]", "{}"]),
    "a key comes once, however spelled": (
        {"properties": {"size": INTEGER}},
        ['{"size": 1, "sizes": "x"}', r'{"\u0073ize": 1}'],
        ['{"size": 1, "size": 1}', r'{"\u0073ize": "x"}', r'{"a": 1, "\u0061": 1}'],
    ),
    "keys keep their order": (
        {"allOf": [{"properties": {"b": {}}}], "properties": {"a": {}}, "required": ["r"]},
        ['{"b": 1, "a": 1, "r": 1, "x": 1}'],
        ['{"a": 1, "b": 1, "r": 1}', '{"r": 1, "a": 1}', '{"x": 1, "r": 1}'],
    ),
    "unique strings": ({"items": STRING, "uniqueItems": True}, ['["a", "ab"]'], ['["a", "a"]', r'["a", "\u0061"]']),
    "unique numbers": ({"items": {"type": "number"}, "uniqueItems": True}, ["[1, 1.5]"], ["[1, 1.0]", "[0, -0.0]"]),
    "oneOf excludes the overlap": ({"oneOf": [{"maximum": 10}, {"minimum": 5}]}, ["2", "13"], ["7", '"x"']),
    "an unsatisfiable option": ({"properties": {"a": {"enum": []}, "b": {}}}, ['{"b": 1}'], ['{"a": 1}']),
    "recursion": ({"type": "array", "items": {"$ref": "#"}}, ["[" * 300 + "]" * 300], ["[1]"]),
    "unknown keywords and formats": ({"x-note": 1, "format": "colour", "nullable": True, **STRING}, ['"a"'], ["null"]),
    "draft 4": (
        {"$schema": DRAFT_4, "minimum": 1, "exclusiveMinimum": True, "const": 7, "dependencies": {"a": ["b"]}},
        ["2", '{"a": 1, "b": 1}'],
        ["1", '{"a": 1}'],
    ),
    "draft 7 tuples": ({"$schema": DRAFT_7, "items": [STRING], "additionalItems": False}, ['["a"]'], ['["a", 1]']),
    "draft 7 ignores what is beside $ref": (
        {"$schema": DRAFT_7, "$ref": "#/definitions/n", "maximum": 0, "definitions": {"n": INTEGER}},
        ["1"],
        ['"a"'],
    ),
    "later drafts do not": ({"$ref": "#/$defs/n", "maximum": 0, "$defs": {"n": INTEGER}}, ["0"], ["1"]),
    "draft 7 asserts base64": ({"$schema": DRAFT_7, "contentEncoding": "base64"}, ['"YQ=="'], ['"Y"']),
    "escaped pointers": ({"$ref": "#/$defs/a~1b%5B~0", "$defs": {"a/b[~": INTEGER}}, ["1"], ["null"]),
    "ids and anchors": (
        {
            "$id": "https://example.com/a/root",
            "$ref": "../b/inner#top",
            "$defs": {
                "n": STRING,
                "in": {"$id": "/b/inner", "$anchor": "top", "$ref": "#/$defs/n", "$defs": {"n": INTEGER}},
            },
        },
        ["1"],
        ['"a"'],
    ),
    "a dynamic reference takes the outermost anchor": (
        {
            "$ref": "list",
            "$defs": {
                "item": {"$dynamicAnchor": "item", **INTEGER},
                "list": {
                    "$id": "list",
                    "items": {"$dynamicRef": "#item"},
                    "$defs": {"any": {"$dynamicAnchor": "item"}},
                },
            },
        },
        ["[1]"],
        ['["a"]'],
    ),
    "a recursive reference too": (
        {
            "$schema": DRAFT_2019,
            "$recursiveAnchor": True,
            "maxItems": 1,
            "$ref": "tree",
            "$defs": {"tree": {"$id": "tree", "$recursiveAnchor": True, "items": {"$recursiveRef": "#"}}},
        },
        ["[[1]]"],
        ["[[1, 2]]"],
    ),
    "ids under any scheme": (
        {
            "$id": "app://a/",
            "$ref": "app://y/",
            "$defs": {
                "x": {"$id": "app://x/", "$defs": {"d": {"$id": "d", **STRING}}},
                "y": {"$id": "app://y/", "$ref": "d", "$defs": {"d": {"$id": "d", **INTEGER}}},
            },
        },
        ["1"],
        ['"a"'],
    ),
    "a pasted-in schema keeps its draft, and the root's references": (
        {
            "$schema": DRAFT_4,
            "items": {"$schema": DRAFT_7, "contains": {"const": 1}, "items": {"$ref": "#/definitions/n"}},
            "definitions": {"n": INTEGER},
        },
        ["[[1, 2]]"],
        ["[[2]]", '[[1, "a"]]'],
    ),
    "a format that the draft lacks cannot be relied on to fail": (
        {"$schema": DRAFT_7, "not": {**STRING, "format": "uuid"}},
        ["1"],
        ['"a"'],
    ),
    "draft 4 does not count 1.0 as an integer": (
        {"$schema": DRAFT_4, "enum": [1], "not": {"not": INTEGER}},
        ["1"],
        ["1.0"],
    ),
    "a character that changed category": ({"pattern": r"^\p{Lo}$"}, ['"東"'], ['"\u0295"']),
    "ambiguity within one piece of text": (
        {"anyOf": [{"type": "array", "items": {"$ref": "#"}, "maxItems": most} for most in range(1, 7)]},
        ["[" * 40 + "]" * 40],
        ["[" * 40 + "]" * 39],
    ),
    "unevaluated keys": (
        {"anyOf": [{"properties": {"a": INTEGER}}, {"properties": {"b": INTEGER}}], "unevaluatedProperties": False},
        ['{"a": 1, "b": 1}'],
        ['{"a": 1, "b": "x"}', '{"c": 1}'],
    ),
    "many disjoint branches": (
        {"oneOf": [{"type": "object", "properties": {"k": {"const": n}}, "required": ["k"]} for n in [*range(40), 7]]},
        ['{"k": 39}'],
        ['{"k": 7}', '{"k": 40}'],
    ),
}


@pytest.mark.parametrize(("schema", "accepted", "refused"), CASES.values(), ids=CASES)
def test_cases(schema, accepted, refused):
    grammar = compiled(schema)
    assert [text for text in accepted + refused if grammar.accepts(text)] == accepted


def test_whitespace():
    texts = {"spaced": '{"a": [1, 2]}', "compact": '{"a":[1,2]}', "any": ' {\n  "a" :[ 1\t,2 ] }\n'}
    for whitespace in texts:
        grammar = compiled(True, whitespace=whitespace)
        assert all(grammar.accepts(text) == (whitespace in (name, "any")) for name, text in texts.items())
    assert not compiled(True, whitespace="any").accepts("[" + " " * 250 + "]")


def test_key_orders():
    schema = {
        "type": "object",
        "properties": {"a": INTEGER, "b": INTEGER},
        "required": ["b"],
        "additionalProperties": False,
    }
    texts = ['{"a": 1, "b": 1}', '{"b": 1, "a": 1}']
    assert [compiled(schema).accepts(text) for text in texts] == [True, False]
    assert [compiled(schema, dialect="claude").accepts(text) for text in texts] == [False, True]
    assert [compiled(schema, key_order="any").accepts(text) for text in texts] == [True, True]


def test_a_pydantic_class():
    class Stamp(BaseModel):
        revision: int = Field(ge=1)
        kind: Literal["civil", "other"]
        due: date | None = None

    grammar = compiled(Stamp)
    assert grammar.accepts(json.dumps({"revision": 2, "kind": "civil", "due": "2027-02-28"}))
    assert not grammar.accepts(json.dumps({"revision": 0, "kind": "civil"}))


def member(schema):
    return {"type": "object", "properties": {"a/b": schema}, "required": ["a/b"]}


@pytest.mark.parametrize(
    ("schema", "keyword", "cause"),
    [
        ({"$ref": "https://example.com/other"}, "$ref", "never fetched"),
        ({"$ref": "#/$defs/gone"}, "$ref", "points to nothing"),
        ({"$ref": "#/properties/a~1b"}, "$ref", "refers back to itself"),
        ({"enum": []}, "enum", "no value satisfies"),
        ({"type": "integer", "minimum": 1.2, "maximum": 1.8}, "maximum", "no value satisfies"),
        ({"type": "integer", "minimum": 2**60, "multipleOf": 3}, "multipleOf", "too large or too precise"),
        ({"type": "number", "exclusiveMinimum": 1, "exclusiveMaximum": 1 + 2**-52}, "exclusiveMaximum", "too precise"),
        ({"type": "string", "pattern": "^aaa", "maxLength": 2}, "maxLength", "no value satisfies"),
        ({"uniqueItems": True, "items": {"type": "object"}}, "uniqueItems", "scalars"),
        ({"not": {"uniqueItems": True}, "type": "array"}, "uniqueItems", "repeat an item"),
        ({"type": "text"}, "type", "not a type"),
        ({"minimum": "1"}, "minimum", "must be a number"),
        ({"required": True}, "required", "must be an array"),
        ({"maxLength": -1}, "maxLength", "not negative"),
        ({"multipleOf": 0}, "multipleOf", "above 0"),
        ({"const": float("nan")}, "const", "not a JSON value"),
    ],
)
def test_a_refusal_names_the_keyword_and_its_place(schema, keyword, cause):
    with pytest.raises(SchemaError, match=cause) as refusal:
        compiled(member(schema))
    assert refusal.value.keyword == keyword
    assert refusal.value.pointer.startswith("/properties/a~1b")


@pytest.mark.parametrize(
    ("schema", "options", "cause"),
    [
        (False, {}, "no value satisfies"),
        (member({"$ref": "#"}), {}, "requires itself"),
        ({"$schema": DRAFT_7, "contentMediaType": "application/json"}, {}, "contentMediaType"),
        ({"$schema": "http://json-schema.org/draft-03/schema#"}, {}, "before 4"),
        ('{"type": "string"}', {}, "json.loads"),
        ({"type": "integer", "minimum": 1}, {"dialect": "claude"}, "minimum"),
        (True, {"whitespace": "pretty"}, "whitespace must be one of"),
    ],
)
def test_other_refusals(schema, options, cause):
    with pytest.raises(InputError, match=cause):
        compiled(schema, **options)


def test_leaves_are_shared_only_between_documents_that_read_them_alike():
    def items(leaf, **outer):
        return compiled({"type": "array", "items": leaf, **outer})

    assert not items({"minimum": 1}).accepts("[0]")
    assert items({"maximum": 1}).accepts("[0]")
    assert not items({"minimum": 0, "exclusiveMinimum": True}).accepts("[0.0]")
    assert items({"minimum": 0, "exclusiveMinimum": True}).accepts("[1]")
    assert not items({"minimum": 0, "exclusiveMinimum": 1}).accepts("[1]")
    for faulty in ({"minimum": True}, {"minimum": 1, "maximum": None}):
        with pytest.raises(SchemaError, match="at #/items: must be a number"):
            items(faulty)
    assert items({"contentEncoding": "base64"}).accepts('["!"]')
    assert not items({"contentEncoding": "base64"}, **{"$schema": DRAFT_7}).accepts('["!"]')


def test_a_faulty_leaf_counts_only_where_it_is_reached():
    unreached = {"type": "object", "properties": {"a": {"pattern": "("}}}
    assert compiled({"type": "null", "anyOf": [unreached, {}]}).accepts("null")
    with pytest.raises(SchemaError, match="pattern at #/properties/a"):
        compiled(unreached)
