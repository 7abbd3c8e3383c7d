import json

import numpy as np
import pytest
import torch
from tiny_models import DEVICE, SCHEMA, byte_level_tokenizer, chat, tiny_module

from simulator.errors import InputError
from simulator.masks import compile_regex, compile_schema
from simulator.sampling import load_model
from simulator.sampling.trace import Trace
from simulator.sampling.tracer import token_text

PROMPT = chat("Ada")


@pytest.fixture(scope="module")
def traced(tiny):
    return tiny.generate(PROMPT, schema=SCHEMA, trace=True, temperature=1.0, seed=1)


def test_tracing_is_off_by_default_and_changes_no_token(tiny, traced):
    plain = tiny.generate(PROMPT, schema=SCHEMA, skip_forced=False, temperature=1.0, seed=1)
    assert plain.trace is None
    assert plain.token_ids == traced.token_ids == tuple(step.token for step in traced.trace.steps)
    assert (traced.trace.text, traced.trace.prompt, traced.skipped_tokens) == (traced.text, "Ada", 0)


def test_steps_agree_with_a_plain_forward_pass(tiny, traced):
    prompt = tiny.encode_chat(PROMPT)
    with torch.no_grad():
        ids = torch.tensor([[*prompt, *traced.token_ids]], device=DEVICE)
        logits = tiny_module(byte_level_tokenizer())(ids).logits[0].cpu()
    matcher = compile_schema(SCHEMA, tiny.vocabulary).matcher()
    for step, before in zip(traced.trace.steps, logits[len(prompt) - 1 : -1].softmax(-1).numpy(), strict=True):
        allowed = matcher.allowed_token_ids()
        kept = before[allowed].sum()
        assert step.allowed == len(allowed)
        assert step.removed == pytest.approx(1 - kept, abs=1e-4)
        assert step.overruled == (before.argmax() not in allowed)
        assert {step.token, *np.argsort(before)[-8:]} <= {candidate.token for candidate in step.candidates}
        for candidate in step.candidates:
            is_allowed = candidate.token in allowed
            assert (candidate.reason is None) == is_allowed
            assert candidate.before == pytest.approx(before[candidate.token], rel=1e-2)
            assert candidate.after == pytest.approx(is_allowed * before[candidate.token] / kept, rel=1e-2)
        matcher.advance(step.token)


def test_steps_know_their_place(traced):
    steps = traced.trace.steps
    assert steps[0].forced
    assert not all(step.forced for step in steps)
    assert {step.path for step in steps} >= {"name", "kind", "done"}
    assert all(step.pointers == (f"/properties/{step.path}",) for step in steps if step.path)
    assert any(step.in_value for step in steps)
    assert not any(step.in_value and not step.overruled for step in steps)


def test_saving_and_loading(traced, tmp_path):
    traced.trace.save(path := tmp_path / "trace.json")
    assert Trace.load(path) == traced.trace
    saved = json.loads(path.read_text())
    path.write_text(json.dumps(saved, indent=2), encoding="utf-16")
    assert Trace.load(path) == traced.trace
    for change, message in (
        ({"version": 2}, "version 2"),
        ({"constraint": {"kind": "regex", "source": 3}}, "damaged at /constraint"),
        ({"steps": [{**saved["steps"][0], "candidates": []}]}, "not among the candidates"),
        ({"format": None}, "not a trace"),
        ({"steps": [{**saved["steps"][0], "removed": "much"}]}, "damaged at /steps/0/removed"),
    ):
        with pytest.raises(InputError, match=message):
            Trace.from_json(saved | change)


def test_strict_off_says_where_the_schema_was_left(tiny):
    trace = tiny.generate(PROMPT, schema=SCHEMA, strict=False, trace=True, max_tokens=12).trace
    assert (trace.strict, trace.constraint.source, trace.stop_reason) == (False, SCHEMA, "max_tokens")
    assert trace.departure.keyword in ("additionalProperties", "required")


def test_a_chosen_stop_is_a_step(tiny):
    grammar = compile_regex("[ab]{0,3}", tiny.vocabulary)
    results = tiny.generate_batch([PROMPT] * 12, grammar=grammar, trace=True, temperature=5.0, seed=0)
    assert {len(result.text) == 3 for result in results} == {True, False}
    for result in results:
        assert (result.trace.steps[-1].token in tiny.vocabulary.stop_ids) == (len(result.text) < 3)


def test_a_model_with_no_probabilities():
    model = load_model("random")
    trace = model.generate("x", schema=SCHEMA, trace=True, seed=0).trace
    assert {step.removed for step in trace.steps} == {None}
    assert all(step.candidates[0].token == step.token and not step.overruled for step in trace.steps)
    assert token_text(model.vocabulary, model.vocabulary.tokens.index(b"\xe2")) == "<0xE2>"
