import copy
import gc
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from mask_checks import assert_valid, awkward_tokens, awkward_vocabulary, mask_of, random_walk, validator_of

from simulator import InputError, Vocabulary, compile_grammar, compile_schema, fill_bitmasks
from simulator.parts import Choice, Sequence

SCHEMA = {
    "type": "object",
    "properties": {"name": {"enum": ["alpha", "alps"]}, "n": {"type": "integer"}},
    "required": ["name", "n"],
    "additionalProperties": False,
}


@pytest.fixture
def vocabulary():
    return awkward_vocabulary()


def after(text, schema=SCHEMA):
    matcher = compile_schema(schema, awkward_vocabulary()).matcher()
    assert all(map(matcher.advance, text))
    return matcher


def test_advance_agrees_with_the_mask_on_every_token(vocabulary):
    text = b'{"name": "alps", "n": 12}'
    for length in range(len(text) + 1):
        matcher = after(text[:length])
        taken = [token for token in range(-1, vocabulary.size + 2) if matcher.fork().advance(np.int64(token))]
        assert taken == mask_of(matcher, vocabulary) == matcher.allowed_token_ids().tolist()


def test_a_refused_token_changes_nothing(vocabulary):
    matcher = after(b"{")
    before = mask_of(matcher, vocabulary)
    assert not matcher.advance(ord("x"))
    assert mask_of(matcher, vocabulary) == before


def test_stop_tokens_come_only_at_the_end_and_then_stay():
    tokens = [*awkward_tokens()[:256], b"</s>", b"<eot>"]
    matcher = compile_schema({"type": "string"}, Vocabulary(tokens, [256, 257])).matcher()
    assert matcher.advance(ord('"'))
    assert not {256, 257} & set(matcher.allowed_token_ids())
    assert matcher.advance(ord('"'))
    assert matcher.is_complete
    assert not matcher.is_stopped
    assert matcher.advance(257)
    assert matcher.is_stopped
    assert matcher.allowed_token_ids().tolist() == [256, 257]


def test_forks_and_rollbacks_leave_each_other_alone():
    first = after(b'{"name": "alp')
    second = first.fork()
    assert first.advance(ord("h"))
    assert second.advance(ord("s"))
    assert (first.forced_bytes(), second.forced_bytes()) == (b'a", "n": ', b'", "n": ')
    second.rollback(4)
    assert (first.forced_bytes(), second.forced_bytes()) == (b'a", "n": ', b"alp")
    first.rollback(14)
    assert first.forced_bytes() == b'{"name": "alp'
    for count in (11, -1):
        with pytest.raises(InputError, match="roll back"):
            second.rollback(count)
    assert second.forced_bytes() == b"alp"


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_is_a_fork(duplicate):
    first = after(b"{")
    assert duplicate(first).advance(ord('"'))
    first.rollback()
    assert first.forced_bytes().startswith(b"{")


def test_nothing_is_forced_where_the_text_may_end():
    assert after(b"1", {"enum": [1, 100], "type": "integer"}).forced_bytes() == b""
    assert after(b"10", {"enum": [1, 100], "type": "integer"}).forced_bytes() == b"0"


def test_a_finite_choice_loses_what_is_used_and_then_its_comma():
    schema = {"items": {"enum": ["r", "g"]}, "uniqueItems": True}
    assert after(b'["r", ', schema).forced_bytes() == b'"g"]'
    keys = {"propertyNames": {"enum": ["a", "ab"]}, "additionalProperties": {"type": "null"}}
    assert after(b'{"ab": null, "a', keys).forced_bytes() == b'": null}'


def test_the_shared_row_and_the_extra_tokens_are_the_mask(vocabulary):
    for text in (b"", b'{"name": "', b'{"name": "alps", "n": '):
        matcher = after(text)
        expected = mask_of(matcher, vocabulary)
        row, extra = matcher.mask
        assert sorted({*np.flatnonzero(np.unpackbits(row.view(np.uint8), bitorder="little")), *extra}) == expected
        assert not row.flags.writeable
        assert mask_of(matcher, vocabulary) == expected


def test_a_batch_and_a_wider_row(vocabulary):
    matchers = [after(b""), after(b'{"name": "')]
    matrix = np.full((3, vocabulary.words + 2), -1, np.int32)
    fill_bitmasks(matchers, matrix)
    for matcher, row in zip(matchers, matrix, strict=False):
        assert np.flatnonzero(np.unpackbits(row.view(np.uint8), bitorder="little")).tolist() == mask_of(
            matcher, vocabulary
        )
    assert (matrix[2] == -1).all()


@pytest.mark.parametrize(
    "row",
    [
        np.zeros(2, np.int32),
        np.zeros(99, np.float32),
        np.zeros((1, 99), np.int32),
        np.zeros(999, np.int32)[::2],
        [0] * 99,
        np.zeros(99, ">i4"),
        np.zeros(99, np.int64),
        np.frombuffer(bytes(400), np.int32),
        None,
    ],
)
def test_an_unfit_row_is_refused(row):
    with pytest.raises(InputError, match="int32"):
        after(b"").fill_bitmask(row)


def test_threads_share_grammars_while_the_caches_turn_over(monkeypatch):
    monkeypatch.setattr("simulator.masks.states.MAX_ENTRIES", 50)
    vocabulary = awkward_vocabulary(cache_bytes=100_000)
    schemas = [SCHEMA, {"additionalProperties": {"pattern": "^[ab]{2}\\d$", "type": "string"}}, {"items": SCHEMA}]
    grammars = [compile_schema(schema, vocabulary) for schema in schemas]

    def walk(seed):
        text = random_walk(grammars[seed % 3], random.Random(seed), steps=40, compare=seed % 10 == 0)
        if text:
            assert_valid(validator_of(schemas[seed % 3]), text)
        return text

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(walk, range(60))) == list(map(walk, range(60)))


def test_a_token_id_can_be_any_kind_of_integer():
    matcher = after(b"")
    assert not any(matcher.advance(token) for token in (-1, 10**30, np.int64(-1), np.uint8(ord("x"))))
    assert matcher.advance(np.uint8(ord("{")))
    with pytest.raises(TypeError):
        matcher.advance("a")


def test_a_used_grammar_leaves_nothing_to_the_cycle_collector(vocabulary):
    def use():
        grammar = compile_schema({"items": SCHEMA | {"additionalProperties": True}}, vocabulary, whitespace="any")
        matcher = grammar.matcher()
        for byte in b'[{"name": "alps", "n": 1, "more": [{"a": []}]}]':
            assert mask_of(matcher, vocabulary)
            assert matcher.advance(byte)

    use()
    gc.collect()
    gc.disable()
    try:
        use()
        assert gc.collect() == 0
    finally:
        gc.enable()


@pytest.mark.parametrize("seed", range(30))
def test_a_choice_allows_the_tokens_that_lead_to_its_options(seed):
    rng = random.Random(seed)
    words = ["".join(rng.choices('ab1",', k=rng.randint(0, 5))) for _ in range(rng.choice([1, 3, 40]))]
    texts = {(first + second).encode() for first in words for second in words}
    vocabulary = awkward_vocabulary()
    matcher, text = compile_grammar(Sequence(Choice(words), Choice(words)), vocabulary).matcher(), b""
    while True:
        starts = {one[len(text) : stop] for one in texts if one.startswith(text) for stop in range(len(text), 11)}
        allowed = [token for token, data in enumerate(vocabulary.tokens) if data in starts]
        assert mask_of(matcher, vocabulary) == sorted([*allowed, *(vocabulary.stop_ids if text in texts else ())])
        if not allowed:
            break
        token = rng.choice(allowed)
        assert matcher.advance(token)
        text += vocabulary.tokens[token]


def test_tokens_run_past_more_options_than_the_first_buffer_holds():
    numbers = [b"%05d" % number for number in range(5000)]
    vocabulary = Vocabulary([*(bytes([byte]) for byte in range(256)), *(one + b"!" for one in numbers), None], [5256])
    grammar = compile_grammar(Sequence(Choice(map(bytes.decode, numbers[1:])), Choice(["!"])), vocabulary)
    assert mask_of(grammar.matcher(), vocabulary) == [ord("0"), *range(257, 5256)]
