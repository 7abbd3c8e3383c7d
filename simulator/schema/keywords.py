"""The keywords that constrain a value directly, read into a form."""

from __future__ import annotations

from collections.abc import Collection
from math import isfinite
from typing import Any

from simulator.errors import SchemaError
from simulator.schema import limits
from simulator.schema.drafts import ARRAY_KEYWORDS, NUMBER_KEYWORDS, OBJECT_KEYWORDS, STRING_KEYWORDS
from simulator.schema.forms import ANY, EVERYTHING, NEVER, ArrayShape, Form, KeyRule, Node, ObjectShape, Tally
from simulator.schema.numbers import Numbers, exact
from simulator.schema.numerals import LARGEST
from simulator.schema.patterns import agreed_texts, named_strings, pattern_language, pattern_strings
from simulator.schema.regex.language import of_words
from simulator.schema.source import Source
from simulator.schema.strings import ANY_STRING, UNBOUNDED, Strings
from simulator.schema.types import SINGLE_TYPES, form_of_types

_NO_OTHER_KEYS = (KeyRule(NEVER),)


def _types(source: Source) -> Form:
    names = source.schema["type"]
    if isinstance(names, str) and names in SINGLE_TYPES:
        return SINGLE_TYPES[names]
    source.blame("type")
    return form_of_types(tuple(map(str, names)) if isinstance(names, list) else (str(names),))


def own_form(source: Source, keywords: frozenset[str]) -> Form:
    """What a subschema accepts, leaving aside the subschemas that apply to the value itself."""
    form = _types(source) if "type" in keywords else EVERYTHING
    atoms, _, strings, _, numbers, arrays, objects, _ = form
    if strings and not keywords.isdisjoint(STRING_KEYWORDS):
        strings = _strings(source, keywords)
    if numbers and not keywords.isdisjoint(NUMBER_KEYWORDS):
        numbers = _numbers(source, numbers[0])
    if arrays and not keywords.isdisjoint(ARRAY_KEYWORDS):
        arrays = (_array(source, keywords),)
    if objects and not keywords.isdisjoint(OBJECT_KEYWORDS):
        objects = (_object(source, keywords),)
    if not (strings is form.strings and numbers is form.numbers and arrays is form.arrays and objects is form.objects):
        form = Form(atoms, form.texts, strings, form.amounts, numbers, arrays, objects)
    if "enum" not in keywords and "const" not in keywords:
        return form
    algebra = source.context.reading.algebra
    if "enum" in keywords:
        listed = _constants(source, "enum", source.value("enum", list, []))
        form = Form(texts=listed.texts) if form is SINGLE_TYPES["string"] else algebra.meet(form, listed)
    if "const" in keywords:
        source.blame("const")
        form = algebra.meet(form, _constants(source, "const", [source.schema["const"]]))
    return form


def _strings(source: Source, keywords: frozenset[str]) -> tuple[Strings, ...]:
    widen, draft = source.context.widen, source.context.resource.draft.number
    strings = Strings(ANY_STRING.language, source.count("minLength", 0), source.count("maxLength", UNBOUNDED))
    if "format" in keywords:
        strings = strings.meet(named_strings("formats", source.value("format", str, ""), widen, draft) or ANY_STRING)
    if "contentEncoding" in keywords:
        encoded = named_strings("encodings", source.value("contentEncoding", str, "").lower(), widen, draft)
        if encoded is None:
            raise SchemaError("only base64 can be enforced; use a pattern")
        strings = strings.meet(encoded)
    if "contentMediaType" in keywords and not source.value("contentMediaType", str, "").startswith("text/"):
        raise SchemaError("the content of a string cannot be enforced; describe it in `description`")
    cases = [strings]
    if "pattern" in keywords:
        cases = [strings.meet(matching) for matching in pattern_strings(source.value("pattern", str, ""), widen)]
    return tuple([case for case in cases if not case.is_empty()])


def _numbers(source: Source, numbers: Numbers) -> tuple[Numbers, ...]:
    schema = source.schema
    for keyword, flag in (
        ("minimum", "exclusiveMinimum"),
        ("exclusiveMinimum", ""),
        ("maximum", "exclusiveMaximum"),
        ("exclusiveMaximum", ""),
    ):
        if keyword not in schema or (not flag and isinstance(schema[keyword], bool)):
            continue
        value, is_low = source.number(keyword), keyword.endswith("inimum")
        is_open = not flag or schema.get(flag) is True
        # A float such as 1e23 is one integer as a decimal and another as a double.
        readings = (exact(value), int(value)) if abs(value) > 2**53 else (exact(value),)
        bound = max(readings) if is_low != source.context.widen else min(readings)
        numbers = numbers.meet(Numbers(bound, is_open) if is_low else Numbers(high=bound, high_closed=not is_open))
    if "multipleOf" in schema:
        step = source.number("multipleOf")
        if step <= 0:
            raise SchemaError(f"must be above 0, not {step}")
        numbers = numbers.meet(Numbers(step=exact(step)))
    return () if numbers.is_empty() else (numbers,)


def item_keywords(source: Source) -> tuple[str, str]:
    """The keywords that hold the leading items and the rest, which changed names between drafts."""
    return ("items", "additionalItems") if isinstance(source.schema.get("items"), list) else ("prefixItems", "items")


def _array(source: Source, keywords: frozenset[str]) -> ArrayShape:
    schema = source.schema
    leading, rest = item_keywords(source)
    if leading == "items" and "prefixItems" in keywords:
        source.blame("items")
        raise SchemaError("must be one schema beside prefixItems")
    prefix = source.value(leading, list, []) if leading in keywords else ()
    limits.check(len(prefix), limits.PROPERTIES, "the number of leading items")
    shape = ArrayShape(
        tuple([source.child(item, leading, index) for index, item in enumerate(prefix)]),
        source.child(schema[rest], rest) if rest in keywords else ANY,
        source.count("minItems", 0),
        source.count("maxItems", UNBOUNDED),
        "uniqueItems" in keywords and source.value("uniqueItems", bool, False),
    )
    shape.site = ("uniqueItems" if shape.unique else "contains", source.path)
    if "contains" in keywords:
        least = source.count("minContains", 1) if "minContains" in keywords else 1
        if least:
            shape.tallies += (Tally(source.child(schema["contains"], "contains"), least),)
        if "maxContains" in keywords:
            counted = source.child(schema["contains"], "contains", flip=True)
            shape.tallies += (Tally(counted, 0, source.count("maxContains", UNBOUNDED)),)
    return shape


def unwritable(source: Source, texts: Collection[Any]) -> list[str]:
    """Check that names or values are strings, and return those with a lone surrogate, which no output can hold."""
    try:
        joined = "".join(texts)
    except TypeError:
        raise SchemaError("every name must be a string") from None
    source.context.reading.count(len(joined), len(texts))
    if joined.isascii():
        return []
    return [text for text in texts if text.encode(errors="replace").decode() != text]


def _key_rules(source: Source, keywords: frozenset[str]) -> list[KeyRule]:
    """The rules that hold for every key, declared or not."""
    rules = []
    if "patternProperties" in keywords:
        patterns = source.value("patternProperties", dict, {})
        unwritable(source, patterns)
        for pattern, schema in patterns.items():
            source.blame("patternProperties")
            language, agreed = pattern_language(pattern), agreed_texts(pattern)
            rules.append(KeyRule(source.child(schema, "patternProperties", pattern), language))
            if agreed and not source.context.widen:
                rules.append(KeyRule(NEVER, outside=(agreed,)))
    if "propertyNames" in keywords:
        source.blame("propertyNames")
        names = source.context.reading.algebra.form(source.applied(source.schema["propertyNames"], "propertyNames"))
        languages = (*(strings.as_language() for strings in names.strings), of_words(sorted(names.texts)))
        rules.append(KeyRule(NEVER, outside=tuple(filter(None, languages))))
    return rules


def _object(source: Source, keywords: frozenset[str]) -> ObjectShape:
    schema = source.schema
    listed = source.value("properties", dict, {})
    if len(listed) > limits.PROPERTIES:
        limits.check(len(listed), limits.PROPERTIES, "the number of properties")
    barred = unwritable(source, listed)
    context, path, depth = source.context, source.path, source.depth + 1
    member = context.reading.member
    properties = {name: member(value, context, (path, "properties", name), depth) for name, value in listed.items()}
    shape = ObjectShape(
        properties, site=("propertyNames" if "propertyNames" in keywords else "patternProperties", source.path)
    )
    additional = NEVER if schema.get("additionalProperties") is False else ANY
    if additional is ANY and "additionalProperties" in schema:
        additional = source.child(schema["additionalProperties"], "additionalProperties")
    rules = _key_rules(source, keywords) if "patternProperties" in keywords or "propertyNames" in keywords else ()
    if additional is NEVER and "patternProperties" not in keywords:
        shape.rules = _NO_OTHER_KEYS
    elif additional is not ANY:
        shape.rules = (KeyRule(additional, outside=tuple(map(pattern_language, schema.get("patternProperties", ())))),)
    if "required" in keywords:
        required = source.value("required", list, [])
        barred += unwritable(source, required)
        shape.required = frozenset(required)
        if not shape.required <= properties.keys():
            shape.loose = shape.required.difference(properties)
            for name in required:
                properties.setdefault(name, additional if all(rule.covers(name) for rule in shape.rules) else ANY)
    if rules:
        algebra = source.context.reading.algebra
        algebra.spend(len(rules) * len(properties) * 3)
        for name, value in properties.items():
            properties[name] = algebra.all_of((value, *(rule.value for rule in rules if rule.covers(name))))
        shape.rules += tuple(rules)
    for name in barred:
        properties[name] = NEVER
    if "minProperties" in keywords or "maxProperties" in keywords:
        shape.least, shape.most = source.count("minProperties", 0), source.count("maxProperties", UNBOUNDED)
    return shape


def _constants(source: Source, keyword: str, values: list[Any]) -> Form:
    limits.check(len(values), limits.ENUM_VALUES, "the number of values")
    texts = [value for value in values if isinstance(value, str)]
    writable = frozenset(texts).difference(unwritable(source, texts))
    if len(texts) == len(values):
        return Form(texts=writable)
    source.context.reading.count(2 * len(values), 10 * len(values))
    atoms, amounts, arrays, objects = set(), set(), [], []

    def exactly(value: object, key: str | int) -> Node:
        return Source({"enum": [value]}, source.context, (source.path, keyword, key), source.depth + 1)

    for value in values:
        if value is None or isinstance(value, bool):
            atoms.add(value)
        elif isinstance(value, int) or (isinstance(value, float) and isfinite(value)):
            if abs(value) <= LARGEST:
                amounts.add(value)
        elif isinstance(value, list):
            items = tuple(exactly(item, index) for index, item in enumerate(value))
            arrays.append(ArrayShape(items, NEVER, len(value), len(value)))
        elif isinstance(value, dict):
            if not unwritable(source, value):
                members = {name: exactly(member, name) for name, member in value.items()}
                objects.append(ObjectShape(members, frozenset(value), frozenset(value), _NO_OTHER_KEYS))
        elif not isinstance(value, str):
            raise SchemaError(f"{value!r:.40} is not a JSON value")
    limits.check(max(len(arrays), len(objects)), limits.BRANCHES, "the number of arrays or objects listed")
    return Form(frozenset(atoms), writable, (), frozenset(amounts), (), tuple(arrays), tuple(objects))
