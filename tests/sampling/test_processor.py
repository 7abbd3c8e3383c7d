import json

import jsonschema_rs
import pytest
import torch
from tiny_models import DEVICE, END, END_OF_TEXT, SCHEMA, chat, tiny_module

from simulator.errors import InputError
from simulator.masks import compile_schema
from simulator.sampling.processor import LogitsProcessor

PROMPTS = [chat("name " * count + "Ada is small") for count in (0, 3, 9)]


@pytest.fixture(scope="module")
def processor(tiny):
    """One for all the tests, since it is reusable."""
    return LogitsProcessor(compile_schema(SCHEMA, tiny.vocabulary))


@pytest.fixture(scope="module")
def generate(tiny):
    module = tiny_module(tiny.tokenizer, eos_token_id=[END, END_OF_TEXT])

    def run(processor, prompts, **options):
        inputs = tiny.tokenizer.apply_chat_template(
            prompts, add_generation_prompt=True, padding=True, return_tensors="pt"
        ).to(DEVICE)
        torch.manual_seed(0)
        output = module.generate(**inputs, logits_processor=[processor], **{"max_new_tokens": 99} | options)
        return tiny.tokenizer.batch_decode(output[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    return run


def test_greedy_output_equals_ours_with_skipping_off(tiny, generate, processor):
    ours = [result.text for result in tiny.generate_batch(PROMPTS, schema=SCHEMA, skip_forced=False)]
    assert generate(processor, PROMPTS) == ours
    assert [generate(processor, [prompt])[0] for prompt in PROMPTS] == ours


@pytest.mark.parametrize(
    "options",
    [
        {"do_sample": True, "temperature": 3.0, "num_return_sequences": 3},
        {"do_sample": True, "top_k": 2, "top_p": 0.5},
        {"num_beams": 4, "num_return_sequences": 4},
        {"num_beams": 3, "do_sample": True},
    ],
    ids=["rows that end apart", "top-k", "beams", "sampled beams"],
)
def test_every_row_is_valid(generate, processor, options):
    for text in generate(processor, PROMPTS, **options):
        jsonschema_rs.validate(SCHEMA, json.loads(text))


def test_it_starts_again_after_a_cut_off_and_in_a_longer_conversation(generate, processor):
    whole = generate(processor, PROMPTS[:1])
    assert whole[0].startswith(generate(processor, PROMPTS[:1], max_new_tokens=4)[0])
    assert generate(processor, PROMPTS[:1]) == whole
    conversation = [*PROMPTS[0], {"role": "assistant", "content": whole[0]}, *PROMPTS[1]]
    jsonschema_rs.validate(SCHEMA, json.loads(generate(processor, [conversation])[0]))


def test_assisted_decoding_needs_the_prompt_length(tiny, generate, processor):
    prompt = chat(json.dumps({"name": "small", "kind": "small", "done": True}))
    with pytest.raises(InputError, match="prompt_length"):
        generate(processor, [prompt], prompt_lookup_num_tokens=3)
    fixed = LogitsProcessor(compile_schema(SCHEMA, tiny.vocabulary), prompt_length=len(tiny.encode_chat(prompt)))
    assert generate(fixed, [prompt], prompt_lookup_num_tokens=3) == generate(processor, [prompt])


def test_a_setting_that_contradicts_the_grammar_is_named(tiny, generate, processor):
    with pytest.raises(InputError, match="min_new_tokens"):
        generate(processor, PROMPTS, min_new_tokens=90)
    with pytest.raises(InputError, match="bad_words_ids"):
        generate(processor, PROMPTS, bad_words_ids=[tiny.encode_text("{"), tiny.encode_text('{"')])


def test_scores_wider_than_the_vocabulary_are_masked_and_not_changed_in_place(tiny):
    scores = torch.zeros(1, tiny.vocabulary.size + 100)
    masked = LogitsProcessor(compile_schema(SCHEMA, tiny.vocabulary))(torch.tensor([[5]]), scores)
    assert {tiny.vocabulary.tokens[token] for token in masked[0].isfinite().nonzero()} == {b"{", b'{"'}
    assert not scores.any()
