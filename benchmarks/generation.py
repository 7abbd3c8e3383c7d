"""Requests a second beside transformers' generate() with XGrammar's processor, and each technique's share.

python benchmarks/generation.py [--model M] [--requests N] [--dtype D] [--device D] [--batch N ...] [--no-shares]
"""

import argparse
import json
import time
from dataclasses import replace
from importlib.metadata import version

import torch
import transformers
import xgrammar
from stamp_requests import SCHEMA, stamp_requests
from torch.nn.attention import SDPBackend, sdpa_kernel
from xgrammar.contrib.hf import LogitsProcessor as XGrammarProcessor

from simulator.masks import compile_schema
from simulator.sampling import DEFAULT_MODEL
from simulator.sampling.huggingface import HuggingFaceModel
from simulator.sampling.processor import LogitsProcessor
from simulator.sampling.recipe import instructions
from simulator.sampling.scoring import Speedups

MAX_TOKENS = 128
WARM_UP = [[{"role": "user", "content": "Hello"}]]

NONE = Speedups(reuse_prefix=False, sparse_logits=False, look_ahead=False, pack_weights=False)
PREFIX = replace(NONE, reuse_prefix=True)
SPARSE = replace(PREFIX, sparse_logits=True)
AHEAD = replace(SPARSE, look_ahead=True)
LADDER = [
    ("our loop alone", NONE, False),
    ("+ prefix kept between calls", PREFIX, False),
    ("+ forced text skipped", PREFIX, True),
    ("+ only allowed tokens scored", SPARSE, True),
    ("+ look-ahead", AHEAD, True),
    ("+ packed weights (the default)", Speedups(), True),
]


def load(options):
    if options.random_weights:
        torch.manual_seed(0)
        with torch.device(options.device):
            config = transformers.AutoConfig.from_pretrained(options.model)
            module = transformers.AutoModelForCausalLM.from_config(config, dtype=options.dtype).eval()
    else:
        module = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=options.dtype)
    return module.to(options.device), transformers.AutoTokenizer.from_pretrained(options.model, padding_side="left")


# We avoid cuDNN's attention, which is slow at each new length, so the peer is spared it too.
@sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])
def run_transformers(module, tokenizer, make_processor, chats, batch):
    texts = []
    for start in range(0, len(chats), batch):
        inputs = tokenizer.apply_chat_template(
            chats[start : start + batch], add_generation_prompt=True, padding=True, return_tensors="pt"
        ).to(module.device)
        output = module.generate(
            **inputs, logits_processor=[make_processor()], do_sample=False, max_new_tokens=MAX_TOKENS
        )
        texts += tokenizer.batch_decode(output[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
    return texts


def run_ours(model, skip_forced, chats, batch):
    """One call for each batch, as for transformers."""
    return [
        result.text
        for start in range(0, len(chats), batch)
        for result in model.generate_batch(
            chats[start : start + batch],
            schema=SCHEMA,
            batch_size=batch,
            max_tokens=MAX_TOKENS,
            skip_forced=skip_forced,
        )
    ]


def timed(run, *arguments, chats, batch):
    run(*arguments, WARM_UP, 1)
    start = time.perf_counter()
    texts = run(*arguments, chats, batch)
    return texts, len(chats) / (time.perf_counter() - start)


def right_fields(text, expected):
    try:
        value = json.loads(text)
    except ValueError:
        return 0
    return sum(value[name] == expected[name] for name in expected)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--requests", type=int, default=32)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 8])
    parser.add_argument("--no-shares", action="store_true", help="time only the default settings")
    parser.add_argument("--random-weights", action="store_true", help="read only the model's shape and tokenizer")
    parser.add_argument("--check", action="store_true", help="time nothing; compare greedy outputs with generate()'s")
    options = parser.parse_args()
    transformers.logging.disable_progress_bar()

    requests, expected = zip(*stamp_requests(options.requests), strict=True)
    module, tokenizer = load(options)
    model = HuggingFaceModel(*load(options))
    opening = instructions(SCHEMA, model.profile)
    chats = [[*opening, {"role": "user", "content": request}] for request in requests]

    if options.check:
        processor = LogitsProcessor(compile_schema(SCHEMA, model.vocabulary))
        theirs = run_transformers(module, tokenizer, lambda: processor, chats, max(options.batch))
        for batch in options.batch:
            equal = sum(map(str.__eq__, run_ours(model, False, chats, batch), theirs))
            print(f"batch {batch}, skipping off: {equal} of {len(chats)} equal generate() with our LogitsProcessor")
        return

    compiler = xgrammar.GrammarCompiler(
        xgrammar.TokenizerInfo.from_huggingface(tokenizer, vocab_size=model.vocabulary.size)
    )
    compiled = compiler.compile_json_schema(SCHEMA, any_whitespace=False)
    print(f"{options.model}, {options.dtype}, {options.device}, {torch.get_num_threads()} threads")
    print(", ".join(f"{name} {version(name)}" for name in ("torch", "transformers", "xgrammar")))
    print("\n| batch | engine | requests/s | speed-up | fields right | tokens |\n" + "| --- " * 6 + "|")

    def report(batch, name, texts, rate, baseline):
        fields = f"{sum(map(right_fields, texts, expected))} of {sum(map(len, expected))}"
        tokens = sum(len(model.encode_text(text)) for text in texts)
        print(f"| {batch} | {name} | {rate:.3f} | {rate / baseline:.2f}x | {fields} | {tokens:,} |", flush=True)

    for batch in options.batch:
        texts, baseline = timed(
            run_transformers, module, tokenizer, lambda: XGrammarProcessor(compiled), chats=chats, batch=batch
        )
        report(batch, "generate() with XGrammar", texts, baseline, baseline)
        for name, speedups, skip_forced in [("ours", Speedups(), True)] if options.no_shares else LADDER:
            model = HuggingFaceModel(*load(options), speedups=speedups)
            report(batch, name, *timed(run_ours, model, skip_forced, chats=chats, batch=batch), baseline)


if __name__ == "__main__":
    main()
