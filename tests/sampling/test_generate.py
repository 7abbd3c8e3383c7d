import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Literal

import jsonschema_rs
import pytest
import torch
from pydantic import BaseModel
from tiny_models import (
    END,
    END_OF_TEXT,
    SCHEMA,
    START,
    byte_level_tokenizer,
    chat,
    sentencepiece_tokenizer,
    tiny_model,
    tiny_module,
)

from simulator.errors import InputError, SchemaError
from simulator.masks import compile_choice, compile_regex, compile_schema
from simulator.sampling import CutOffError, load_model
from simulator.sampling.decoding import PromptTooLong
from simulator.sampling.scoring import Speedups, TreeScorer

PROMPTS = [chat("name " * count + "Ada is small") for count in range(7)]


def favour(monkeypatch, scores):
    """Make every model add these scores to its logits."""
    original = TreeScorer.logits

    def logits(self, queries, needed=None):
        result = original(self, queries, needed).clone()
        for token, score in scores.items():
            result[:, token] += score
        return result

    monkeypatch.setattr(TreeScorer, "logits", logits)


@pytest.mark.parametrize("make_tokenizer", [byte_level_tokenizer, sentencepiece_tokenizer])
@pytest.mark.parametrize("skip_forced", [True, False])
def test_sampled_outputs_validate(make_tokenizer, skip_forced):
    model = tiny_model(make_tokenizer())
    results = model.generate_batch(PROMPTS * 2, schema=SCHEMA, seed=0, temperature=3, skip_forced=skip_forced)
    assert len({result.text for result in results}) > 8
    for result in results:
        jsonschema_rs.validate(SCHEMA, result.value)
        assert model.vocabulary.decode(result.token_ids).decode() == result.text
        assert (result.skipped_tokens > 0) == skip_forced == result.settings.skip_forced


def test_the_value_follows_the_kind_of_schema(tiny):
    class Order(BaseModel):
        size: Literal["small", "large"]
        model_config = {"extra": "forbid"}

    assert isinstance(tiny.generate("x", schema=Order).value, Order)
    assert isinstance(tiny.generate("x", grammar=compile_schema(Order, tiny.vocabulary)).value, Order)
    assert tiny.generate("x", schema={"type": "boolean"}).value in (True, False)
    assert tiny.generate("x", grammar=compile_choice(["1", "2"], tiny.vocabulary)).value in ("1", "2")


def test_strict_off_keeps_the_prompt_and_allows_any_object(tiny, monkeypatch):
    favour(monkeypatch, {tiny.encode_text("}")[0]: 50, tiny.encode_text("{")[0]: 50})
    on, off = (tiny.generate("Ada", schema=SCHEMA, strict=strict) for strict in (True, False))
    assert off.value == {}
    assert on.value.keys() == SCHEMA["properties"].keys()
    assert on.prompt_tokens == off.prompt_tokens


def test_a_result_records_the_settings_that_give_it_again(tiny):
    for seed in (None, 5):
        results = tiny.generate_batch(PROMPTS, schema=SCHEMA, temperature=2, seed=seed, batch_size=3)
        assert len({result.settings.seed for result in results}) == len(PROMPTS)
    for prompt, result in zip(PROMPTS, results, strict=True):
        assert tiny.generate(prompt, schema=SCHEMA, **asdict(result.settings)) == result


def test_neighbouring_batch_seeds_share_no_sample(tiny):
    seeds = [r.settings.seed for seed in (0, 1) for r in tiny.generate_batch(PROMPTS, seed=seed, max_tokens=0)]
    assert len(set(seeds)) == len(seeds)


@pytest.mark.parametrize("temperature", [0, 1.5])
@pytest.mark.parametrize("skip_forced", [True, False])
def test_speedups_change_no_output(tiny, temperature, skip_forced):
    plain = tiny_model(tiny.tokenizer, Speedups(False, False, False, False))
    settings = {"schema": SCHEMA, "seed": 1, "temperature": temperature, "skip_forced": skip_forced}
    expected = plain.generate_batch(PROMPTS, batch_size=1, **settings)
    assert tiny.generate_batch(PROMPTS, batch_size=1, **settings) == expected
    assert tiny.generate_batch(PROMPTS, batch_size=4, **settings) == expected


def test_threads_share_a_model(tiny):
    def sample(seed):
        return tiny.generate(PROMPTS[seed % 7], schema=SCHEMA, seed=seed, temperature=2)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(sample, range(12))) == [sample(seed) for seed in range(12)]


def test_a_stream_gives_whole_characters(tiny):
    grammar = compile_regex("[🙂🙃é]{6}", tiny.vocabulary)
    stream = tiny.stream("x", grammar=grammar, seed=0, temperature=5)
    pieces = list(stream)
    assert len(pieces) == 6
    assert "".join(pieces) == stream.result.text


def test_a_closed_stream_has_no_result(tiny):
    stream = tiny.stream(PROMPTS[0], schema=SCHEMA)
    next(stream)
    stream.close()
    assert list(stream) == []
    with pytest.raises(InputError, match="closed"):
        _ = stream.result


def test_a_cut_off_output_is_never_a_value(tiny):
    whole = tiny.generate(PROMPTS[0], schema=SCHEMA)
    for limit in range(len(whole.token_ids)):
        result = tiny.generate(PROMPTS[0], schema=SCHEMA, max_tokens=limit)
        assert (result.stop_reason, result.token_ids) == ("max_tokens", whole.token_ids[:limit])
        with pytest.raises(CutOffError, match="max_tokens"):
            _ = result.value
    assert tiny.generate(PROMPTS[0], schema=SCHEMA, max_tokens=len(whole.token_ids)).value == whole.value


def test_a_number_that_might_go_on_is_cut_off(tiny, monkeypatch):
    favour(monkeypatch, {tiny.encode_text("7")[0]: 100})
    result = tiny.generate("x", schema={"type": "integer"}, max_tokens=3)
    assert (result.text, result.stop_reason) == ("777", "max_tokens")


@pytest.mark.parametrize("stop", [END, END_OF_TEXT], ids=["the tokenizer's", "the configuration's"])
def test_each_stop_token_ends_the_output_and_only_when_it_is_complete(tiny, monkeypatch, stop):
    favour(monkeypatch, {stop: 100})
    assert tiny.generate("x").token_ids == ()
    assert len(tiny.generate("x", grammar=compile_regex("[0-9]{3,}", tiny.vocabulary)).value) == 3
    jsonschema_rs.validate(SCHEMA, tiny.generate(PROMPTS[0], schema=SCHEMA).value)


def test_the_generation_settings_add_stop_tokens(tiny):
    module = tiny_module(tiny.tokenizer)
    module.generation_config.eos_token_id = [START]
    assert type(tiny)(module, tiny.tokenizer).vocabulary.stop_ids == {END_OF_TEXT, START, END}


@pytest.mark.parametrize("habit", [" ", "\n", "0"])
def test_a_model_cannot_run_on_in_whitespace_or_zeros(tiny, monkeypatch, habit):
    favour(monkeypatch, {tiny.encode_text(habit)[0]: 200, tiny.encode_text("1")[0]: 100})
    schema = {"properties": {"n": {"type": "number"}}, "required": ["n"], "additionalProperties": False}
    result = tiny.generate(PROMPTS[0], schema=schema | {"type": "object"}, max_tokens=700)
    assert result.value["n"] >= 0


@pytest.mark.parametrize("schema", [None, {"type": "string"}], ids=["free text", "schema"])
def test_ids_without_a_token_are_never_sampled(tiny, monkeypatch, schema):
    assert tiny.vocabulary.size > len(tiny.tokenizer)
    favour(monkeypatch, dict.fromkeys(range(len(tiny.tokenizer), tiny.vocabulary.size), 100))
    result = tiny.generate(PROMPTS[0], schema=schema, temperature=1, seed=0, max_tokens=20)
    assert max(result.token_ids) < len(tiny.tokenizer)


@pytest.mark.parametrize("setting", [{"top_k": 1}, {"top_p": 0.01}, {"min_p": 0.99}])
def test_the_mask_comes_before_truncation(tiny, monkeypatch, setting):
    favour(monkeypatch, {tiny.encode_text("!")[0]: 100})
    result = tiny.generate(PROMPTS[0], schema=SCHEMA, temperature=1, seed=0, **setting)
    jsonschema_rs.validate(SCHEMA, result.value)


@pytest.mark.parametrize("score", [-torch.inf, torch.nan])
def test_no_finite_score_among_the_allowed_tokens_is_an_error(tiny, monkeypatch, score):
    favour(monkeypatch, {tiny.encode_text(digit)[0]: score for digit in "12"})
    with pytest.raises(InputError, match="no finite score"):
        tiny.generate("x", grammar=compile_choice(["1", "2"], tiny.vocabulary))


def test_the_context_limits_prompt_and_output(tiny):
    model = tiny_model(tiny.tokenizer, max_position_embeddings=32)
    result = model.generate("x", grammar=compile_regex("[0-9]{99}", model.vocabulary))
    assert (result.stop_reason, result.prompt_tokens + len(result.token_ids)) == ("context_length", 32)
    with pytest.raises(PromptTooLong, match="context holds 32"):
        model.generate_batch(["x", "x " * 40])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"temperature": -1}, "temperature"),
        ({"temperature": float("nan")}, "temperature"),
        ({"top_p": 0}, "top_p"),
        ({"top_k": 1.5}, "top_k"),
        ({"min_p": 2}, "min_p"),
        ({"max_tokens": None}, "max_tokens"),
        ({"seed": -1}, "seed"),
        ({"strict": False}, "needs a schema"),
        ({"prompt": []}, "non-empty"),
        ({"prompt": ["hello"]}, "message 0"),
        ({"prompt": [{"role": "user", "content": None}]}, "content of message 0"),
        ({"prompt": "\ud800"}, "surrogate"),
    ],
)
def test_bad_arguments_are_named(tiny, arguments, message):
    with pytest.raises(InputError, match=message):
        tiny.generate(**{"prompt": "x"} | arguments)


def test_a_bad_grammar_fails_before_sampling(tiny):
    with pytest.raises(SchemaError):
        tiny.stream("x", schema={"$ref": "#/missing"})
    with pytest.raises(InputError, match="another vocabulary"):
        tiny.stream("x", grammar=compile_schema(SCHEMA, tiny_model(tiny.tokenizer).vocabulary))


def test_a_real_model_extracts_the_fields(smollm2):
    class Person(BaseModel):
        name: str
        age: int

    result = smollm2.generate("Grace is 85 years old.", schema=Person)
    assert result.value == Person(name="Grace", age=85)
    assert list(result.token_ids) == smollm2.encode_text(json.dumps({"name": "Grace", "age": 85}))


def test_prompts_may_come_from_a_generator_and_a_bad_batch_size_is_named(tiny):
    assert len(tiny.generate_batch(iter(PROMPTS), max_tokens=1)) == len(PROMPTS)
    with pytest.raises(InputError, match="batch_size must be an integer"):
        tiny.generate_batch(PROMPTS, batch_size=None)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_loading_shows_a_progress_bar_only_on_a_terminal(tmp_path, capsys, monkeypatch, is_terminal):
    tokenizer = byte_level_tokenizer()
    tokenizer.save_pretrained(tmp_path)
    tiny_module(tokenizer).save_pretrained(tmp_path)
    capsys.readouterr()
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
    load_model(tmp_path)
    assert ("Loading weights" in capsys.readouterr().err) == is_terminal
