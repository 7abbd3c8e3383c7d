"""The engine against independent references, on generated schemas."""

import json
import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mask_checks import assert_valid, awkward_vocabulary, mask_of, random_walk, reference_mask, validator_of
from random_schemas import random_schema, random_value

from simulator import SchemaError, Vocabulary, compile_schema

WHITESPACE = ["spaced", "compact", "any"]


def compiled(schema, vocabulary=None, **options):
    try:
        return compile_schema(schema, vocabulary or awkward_vocabulary(), **options)
    except SchemaError:
        return None


@settings(max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(
    st.randoms(use_true_random=False), st.sampled_from(WHITESPACE), st.sampled_from(["schema", "any"]), st.integers()
)
def test_masks_equal_the_token_by_token_reference(rng, whitespace, key_order, seed):
    grammar = compiled(random_schema(rng), whitespace=whitespace, key_order=key_order)
    if grammar:
        random_walk(grammar, random.Random(seed), steps=15, compare=True)


@pytest.mark.parametrize("seed", range(4))
def test_walks_never_get_stuck_and_always_validate(seed):
    rng, finished = random.Random(seed), 0
    for _ in range(100):
        schema = random_schema(rng)
        grammar = compiled(schema, whitespace=rng.choice(WHITESPACE), key_order=rng.choice(["schema", "any"]))
        for _ in range(4 if grammar else 0):
            if (text := random_walk(grammar, rng)) is not None:
                assert_valid(validator_of(schema), text)
                finished += 1
    assert finished > 150


@pytest.mark.parametrize("seed", range(4))
def test_a_value_can_be_written_exactly_if_it_is_valid(seed):
    rng = random.Random(seed)
    for _ in range(150):
        schema = random_schema(rng)
        try:
            accepts = compile_schema(schema, awkward_vocabulary(), key_order="any").accepts
        except SchemaError as error:
            if "no value satisfies" not in error.reason:
                continue
            accepts = None
        validator = validator_of(schema)
        for _ in range(30):
            value = random_value(rng)
            text = json.dumps(value, ensure_ascii=rng.random() < 0.5)
            written = bool(accepts and accepts(text))
            # 1e+20 is an integer, and an integer is written in plain digits.
            assert written == validator.is_valid(value) or ("1e+20" in text and not written), (schema, text)


def test_the_smallest_caches_change_no_mask(monkeypatch):
    monkeypatch.setattr("simulator.automaton.scanner._REMEMBERED_SCANS", 5)
    monkeypatch.setattr("simulator.masks.states.MAX_ENTRIES", 3)
    rng, roomy, cramped = random.Random(1), awkward_vocabulary(), awkward_vocabulary(cache_bytes=0)
    for _ in range(40):
        schema = random_schema(rng)
        if grammar := compiled(schema):
            first, second = grammar.matcher(), compile_schema(schema, cramped).matcher()
            for _ in range(15):
                allowed = mask_of(first, roomy)
                assert mask_of(second, cramped) == allowed
                token = rng.choice(allowed)
                assert first.advance(token)
                assert second.advance(token)


def test_precomputing_changes_no_mask():
    rng = random.Random(2)
    for _ in range(25):
        if grammar := compiled(random_schema(rng), whitespace=rng.choice(WHITESPACE)):
            assert 0 < grammar.precompute(max_states=60) <= 60
            random_walk(grammar, rng, steps=10, compare=True)


def test_tokens_may_run_past_thousands_of_options_at_once():
    words = [f"{number:04}" for number in range(5000)]
    tokens = [*(bytes([byte]) for byte in range(256)), *(f'"{word}"{end}'.encode() for word in words for end in "]}")]
    vocabulary = Vocabulary([*tokens, None], [len(tokens)])
    matcher = compile_schema({"type": "array", "items": {"enum": words}}, vocabulary).matcher()
    assert matcher.advance(ord("["))
    allowed = mask_of(matcher, vocabulary)
    assert allowed == [ord('"'), ord("]"), *range(256, len(tokens), 2)]


@pytest.mark.parametrize("warm_up", [True, False])
def test_tokens_that_nest_past_an_undeclared_key_leave_nothing_behind_for_the_next_schema(warm_up):
    nested = [b'k":{"a":1,"a"', b'k":{"a":1,"b"', b'k":{"a":[{}]}}', b'k":{"a":1},"k"', b'k":[1]}]', b'k":1}}']
    tokens = [*(bytes([byte]) for byte in range(256)), *nested]
    vocabulary = Vocabulary([*tokens, None], [len(tokens)], warm_up=warm_up)
    for schema, prefix, expected in [
        ({"type": "object"}, b'{"', [1, 2]),
        ({"type": "array"}, b'[{"', [1, 2, 4]),
        ({"properties": {"p": {"type": "integer"}}}, b'{"x', [1, 2, 3]),
        ({"type": "object"}, b'{"o":{"', [1, 2, 5]),
    ]:
        matcher = compile_schema(schema, vocabulary, whitespace="compact").matcher()
        assert all(map(matcher.advance, prefix))
        allowed = mask_of(matcher, vocabulary)
        assert allowed == reference_mask(matcher, vocabulary)
        assert [token - 256 for token in allowed if token >= 256] == expected


@pytest.mark.parametrize(
    ("schema", "prefix"),
    [
        ({"type": "string"}, b'"'),
        ({"type": "string"}, b'"\\'),
        ({"type": "string"}, b'"\xc3'),
        ({"type": "string", "minLength": 3}, b'"a'),
        ({"type": "string", "maxLength": 2}, b'"a'),
        ({"type": "string", "pattern": "ab"}, b'"a'),
        ({"type": "string", "pattern": "ab"}, b'"ab'),
        ({"type": "string", "not": {"pattern": "b"}}, b'"a'),
        ({"type": "string", "pattern": "^[a-z]*$"}, b'"a'),
    ],
)
def test_a_whole_token_moves_a_string_as_the_mask_and_its_single_bytes_do(schema, prefix):
    vocabulary = awkward_vocabulary()
    start = compile_schema(schema, vocabulary).matcher()
    assert all(map(start.advance, prefix))
    allowed = mask_of(start, vocabulary)
    for token, data in enumerate(vocabulary.tokens):
        if data:
            whole, bytewise = start.fork(), start.fork()
            assert whole.advance(token) == all(map(bytewise.advance, data)) == (token in allowed), data
            if token in allowed:
                assert mask_of(whole, vocabulary) == mask_of(bytewise, vocabulary), data


def test_keys_that_end_alike_keep_their_own_values():
    tokens = [*(bytes([byte]) for byte in range(256)), b'id":1', b'id":"', b'id":1}', b'id":1,']
    vocabulary = Vocabulary([*tokens, None], [len(tokens)])
    for properties, prefix, expected in [
        ({"a_id": {"type": "integer"}}, b'{"a_', [0, 2]),
        ({"user_id": {"type": "string"}}, b'{"user_', [1]),
        ({"b_id": {"type": "integer"}, "c": {}}, b'{"b_', [0, 3]),
    ]:
        schema = {"properties": properties, "required": list(properties), "additionalProperties": False}
        matcher = compile_schema(schema, vocabulary, whitespace="compact").matcher()
        assert all(map(matcher.advance, prefix))
        assert mask_of(matcher, vocabulary) == [ord("i"), *(256 + place for place in expected)]
