"""Tokenizers and randomly initialised models that take milliseconds to make."""

import json
import os

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from simulator.sampling.huggingface import HuggingFaceModel
from simulator.sampling.scoring import Speedups

DEVICE = torch.device(os.environ["TEST_DEVICE"])
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
END_OF_TEXT, START, END = range(3)
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
CORPUS = [
    '{"name": "Ada", "count": 12, "kind": "small", "tags": ["red", "large"], "price": "$5", "note": null}',
    '{"name": "$x", "count": -3, "kind": "smaller", "done": true}',
    "system user assistant Extract the fields below from the message. Reply with one JSON object.",
]
SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "pattern": "^[a-z]{1,6}$"},
        "kind": {"enum": ["small", "smaller", "large", "größer 🙂"]},
        "done": {"type": ["boolean", "null"]},
    },
    "required": ["name", "kind", "done"],
    "additionalProperties": False,
}


def byte_level_tokenizer(chat_template=CHAT_TEMPLATE):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(
        CORPUS, trainers.BpeTrainer(special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False)
    )
    return _wrap(tokenizer, chat_template)


def sentencepiece_tokenizer():
    """Puts a space before the first token, and falls back to bytes."""
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    trained.train_from_iterator(CORPUS, trainers.BpeTrainer(show_progress=False))
    learned = json.loads(trained.to_str())["model"]
    pieces = [*SPECIAL, *(f"<0x{byte:02X}>" for byte in range(256)), *learned["vocab"]]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [tuple(merge) for merge in learned["merges"]], byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    )
    tokenizer.add_special_tokens(SPECIAL)
    return _wrap(tokenizer, CHAT_TEMPLATE)


def _wrap(tokenizer, chat_template):
    tokenizer.add_tokens(["<tool_call>"])
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        eos_token=SPECIAL[END],
        pad_token=SPECIAL[END],
        padding_side="left",
        chat_template=chat_template,
    )


def tiny_module(tokenizer, architecture="llama", **overrides):
    """Its logits are wider than the vocabulary, and its configuration names another stop token than the tokenizer."""
    settings = {
        "vocab_size": len(tokenizer) + 45,
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 8,
        "max_position_embeddings": 1024,
        "initializer_range": 0.3,
        "bos_token_id": START,
        "eos_token_id": END_OF_TEXT,
        "pad_token_id": END,
    }
    torch.manual_seed(0)
    config = AutoConfig.for_model(architecture, **settings | overrides)
    return AutoModelForCausalLM.from_config(config).to(DEVICE).eval()


def tiny_model(tokenizer=None, speedups=None, **overrides):
    tokenizer = tokenizer or byte_level_tokenizer()
    return HuggingFaceModel(
        tiny_module(tokenizer, **overrides), tokenizer, name="tiny", speedups=speedups or Speedups()
    )


def chat(text):
    return [{"role": "user", "content": text}]
