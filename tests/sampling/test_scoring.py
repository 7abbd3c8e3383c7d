import random

import numpy as np
import pytest
import torch
from tiny_models import DEVICE, SCHEMA, byte_level_tokenizer, chat, tiny_model, tiny_module

from simulator.sampling import kv_tree
from simulator.sampling.kv_tree import Query
from simulator.sampling.scoring import Network, Speedups

LONG_ROPE = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
ARCHITECTURES = [
    ("llama", {}, True),
    ("qwen2", {}, True),
    ("mistral", {"sliding_window": 5}, True),
    ("gemma2", {"sliding_window": 5, "final_logit_softcapping": 2.0}, True),
    ("gemma3_text", {"sliding_window": 5, "layer_types": ["sliding_attention", "full_attention"]}, True),
    ("smollm3", {}, True),
    ("gpt2", {}, True),
    ("granite", {"logits_scaling": 4.0}, False),
    ("llama", {"rope_parameters": LONG_ROPE}, False),
    ("bloom", {}, False),
    ("mamba", {}, False),
    ("lfm2", {"layer_types": ["conv", "full_attention"]}, False),
]


@pytest.mark.parametrize(("architecture", "settings", "uses_tree"), ARCHITECTURES)
def test_logits_equal_a_plain_pass_as_sequences_grow_fork_and_roll_back(
    tiny, monkeypatch, architecture, settings, uses_tree
):
    monkeypatch.setattr(kv_tree, "_PASS_TOKENS", 16)
    plain = tiny_module(tiny.tokenizer, architecture, **settings)
    network = Network(tiny_module(tiny.tokenizer, architecture, **settings), Speedups())
    assert network.uses_tree == uses_tree

    rng, sequences = random.Random(0), [list(range(10, 40))]
    for _ in range(2):
        scorer = network.scorer()
        for _ in range(4):
            parents = rng.choices(sequences, k=rng.randint(1, 4))
            sequences = [
                parent[: rng.choice([None, None, None, -2, 1])]
                + rng.choices(range(10, 14), k=rng.choice([1, 1, 3, 20]))
                for parent in parents
            ]
            actual = scorer.logits([Query(sequence, [len(sequence)]) for sequence in sequences])
            with torch.no_grad():
                expected = torch.stack([plain(torch.tensor([ids], device=DEVICE)).logits[0, -1] for ids in sequences])
            torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-3)
        scorer.close()


@pytest.mark.parametrize("architecture", ["llama", "granite"])
@pytest.mark.parametrize("setting", [False, True])
def test_passes_avoid_cudnn_attention_and_restore_the_setting(tiny, architecture, setting):
    network, seen = Network(tiny_module(tiny.tokenizer, architecture, logits_scaling=4.0), Speedups()), []
    network.module.get_decoder().register_forward_hook(lambda *_: seen.append(torch.backends.cuda.cudnn_sdp_enabled()))
    torch.backends.cuda.enable_cudnn_sdp(setting)
    network.scorer().logits([Query([5, 6], [2])])
    assert (seen, torch.backends.cuda.cudnn_sdp_enabled()) == ([False], setting)


def test_sparse_logits_equal_dense_ones(tiny):
    queries, needed = [Query([5, 6, 7, 8], [2, 4])], np.array([3, 40, 200])
    scorer = tiny.network.scorer()
    torch.testing.assert_close(scorer.logits(queries, needed)[:, needed], scorer.logits(queries)[:, needed])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_uses_the_tree(tiny, dtype):
    model = type(tiny)(tiny_module(tiny.tokenizer).to(dtype), tiny.tokenizer)
    assert model.network.uses_tree
    assert model.generate(chat("x"), schema=SCHEMA, temperature=1, seed=0).stop_reason == "complete"


def count_tokens_fed(model):
    counts = []
    model.network.module.get_input_embeddings().register_forward_hook(
        lambda _, inputs, output: counts.append(inputs[0].numel())
    )
    return counts


def test_a_shared_prefix_is_computed_once_across_rows_and_calls():
    model = tiny_model(byte_level_tokenizer())
    counts = count_tokens_fed(model)
    first = model.generate_batch(["one", "two", "three"], schema=SCHEMA)
    assert first[0].prompt_tokens < sum(counts) < 2 * first[0].prompt_tokens
    model.generate("an unrelated prompt", max_tokens=2)
    counts.clear()
    model.generate("four", schema=SCHEMA)
    assert sum(counts) < first[0].prompt_tokens / 3


def test_an_interrupted_pass_leaves_nothing_in_the_cache(tiny):
    def interrupt(*_):
        raise KeyboardInterrupt

    model = tiny_model(tiny.tokenizer)
    with model.network.module.model.layers[0].register_forward_hook(interrupt), pytest.raises(KeyboardInterrupt):
        model.generate("x", schema=SCHEMA, seed=0)
    assert model.generate("x", schema=SCHEMA, seed=0) == tiny.generate("x", schema=SCHEMA, seed=0)


def test_looking_ahead_saves_passes_when_a_model_copies(smollm2):
    counts = count_tokens_fed(smollm2)
    schema = {"type": "object", "properties": {"phone": {"type": "string"}}, "additionalProperties": False}
    result = smollm2.generate("My phone is 5550123987.", schema=schema | {"required": ["phone"]})
    assert result.value == {"phone": "5550123987"}
    assert len(counts) < (len(result.token_ids) - result.skipped_tokens) / 2
