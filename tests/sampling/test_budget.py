import json

import jsonschema_rs
import pytest
from tiny_models import chat, sentencepiece_tokenizer, tiny_model

from simulator import InputError, Vocabulary, compile_grammar, compile_regex, compile_schema
from simulator.automaton.parts import Json, Sequence, Tag
from simulator.cli.run import run
from simulator.sampling import load_model
from simulator.sampling.budget import Closer

SCHEMA = {
    "type": "object",
    "properties": {
        "note": {"type": "string", "minLength": 3},
        "tags": {"type": "array", "items": {"type": "string"}, "minItems": 2, "uniqueItems": True},
        "count": {"type": "integer", "minimum": 100},
        "next": {"$ref": "#"},
    },
    "required": ["note", "tags", "count"],
}
PROMPT = chat("Go on.")


@pytest.mark.parametrize("skip_forced", [True, False])
@pytest.mark.parametrize("kind", ["byte level", "sentencepiece", "random"])
def test_every_output_is_valid_and_within_its_budget(tiny, kind, skip_forced):
    makers = {"sentencepiece": lambda: tiny_model(sentencepiece_tokenizer()), "random": lambda: load_model("random")}
    model = makers.get(kind, lambda: tiny)()
    for limit in (50, 57, 80):
        settings = {"max_tokens": limit, "temperature": 2.0, "seed": limit, "skip_forced": skip_forced}
        results = model.generate_batch([PROMPT] * 8, schema=SCHEMA, close_early=True, **settings)
        for result in results:
            assert jsonschema_rs.is_valid(SCHEMA, result.value)
            assert len(result.token_ids) <= limit
            assert model.vocabulary.decode(result.token_ids).decode() == result.text
        assert kind == "random" or any(result.closed_early for result in results)


def test_the_budget_is_off_by_default_and_changes_only_the_end(tiny):
    settings = {"schema": {"type": "string", "minLength": 5}, "max_tokens": 12, "temperature": 2.0, "seed": 1}
    cut, closed = tiny.generate(PROMPT, **settings), tiny.generate(PROMPT, close_early=True, **settings)
    assert (cut.stop_reason, cut.closed_early) == ("max_tokens", False)
    assert (closed.stop_reason, closed.closed_early) == ("complete", True)
    assert cut.text.startswith(closed.text[:-1]) and len(closed.token_ids) >= 10


def test_an_output_that_fits_is_left_alone(tiny):
    schema = {"enum": ["small", "large"]}
    result = tiny.generate(PROMPT, schema=schema, close_early=True)
    assert (result.text, result.closed_early) == (tiny.generate(PROMPT, schema=schema).text, False)


def test_a_stream_never_shows_text_that_is_taken_back(tiny):
    for seed in range(5):
        stream = tiny.stream(PROMPT, schema=SCHEMA, close_early=True, max_tokens=45, temperature=2.0, seed=seed)
        assert "".join(stream) == stream.result.text


def test_other_grammars_close_too(tiny):
    result = tiny.generate(
        PROMPT, grammar=compile_regex("[a-z]{3,}é!", tiny.vocabulary), max_tokens=9, close_early=True
    )
    assert result.value.endswith("é!")
    tagged = compile_grammar(Sequence(Json({"type": "string"}), Tag("<tool_call>")), tiny.vocabulary)
    result = tiny.generate(PROMPT, grammar=tagged, max_tokens=14, close_early=True)
    assert isinstance(json.loads(result.value.removesuffix("<tool_call>")), str)


def test_the_context_is_a_limit_too():
    model = tiny_model(max_position_embeddings=80)
    result = model.generate(PROMPT, schema=SCHEMA, close_early=True)
    assert result.closed_early and result.prompt_tokens + len(result.token_ids) <= 80


def test_a_budget_that_nothing_fits_is_refused(tiny):
    with pytest.raises(InputError, match="no output that fits in 5 tokens"):
        tiny.generate(PROMPT, schema=SCHEMA, max_tokens=5, close_early=True)


def test_the_command_says_that_it_closed_the_output(tiny, monkeypatch, capsys):
    monkeypatch.setattr("simulator.sampling.load_model", lambda *_, **__: tiny)
    run("Go on.", regex="[a-z]+!", max_tokens=3, close_early=True)
    printed = capsys.readouterr()
    assert printed.out.endswith("!\n") and "Closed early" in printed.err


def test_a_long_ending_is_never_taken_for_a_whole_one():
    vocabulary = Vocabulary([*(bytes([byte]) for byte in range(256)), None], [256])
    matcher = compile_schema({"type": "string", "minLength": 2**20 + 100}, vocabulary).matcher()
    assert Closer(vocabulary).closing(matcher, 2**20 + 50) is None
