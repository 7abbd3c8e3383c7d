"""Time to apply masks to logits, beside XGrammar's and llguidance's kernels.

python benchmarks/apply_masks.py [--device cuda] [--tokenizer NAME]

The masks are those of each step of writing the answers to the stamp requests. Every kernel's result is first checked
against ours on the CPU. The lead is over the better peer. A plain fill of the logits shows what memory allows.
"""

import argparse
import json
import random
import statistics
import time
from importlib.metadata import version

import llguidance.torch
import numpy as np
import torch
import xgrammar
from stamp_requests import SCHEMA, stamp_requests
from transformers import AutoTokenizer

from simulator.masks import Vocabulary, compile_schema
from simulator.sampling.apply import apply_masks

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
BATCHES = [1, 8, 64, 256]
PEERS = {"XGrammar": xgrammar.apply_token_bitmask_inplace, "llguidance": llguidance.torch.apply_token_bitmask_inplace}
NO_UPLOAD = "XGrammar, no upload"


def real_masks(tokenizer, vocabulary):
    """(mask, bit row) for each step, apart for steps that allow most tokens and steps that allow few."""
    grammar = compile_schema(SCHEMA, vocabulary)
    steps = {"inside a string": [], "elsewhere": []}
    for _, value in stamp_requests(32):
        matcher = grammar.matcher()
        for token in tokenizer.encode(json.dumps(value), add_special_tokens=False):
            row = np.empty(vocabulary.words, dtype=np.int32)
            matcher.fill_bitmask(row)
            is_dense = len(matcher.allowed_token_ids()) > vocabulary.size / 2
            steps["inside a string" if is_dense else "elsewhere"].append((matcher.mask, row))
            assert matcher.advance(token)
    return steps


def microseconds(kernel, logits, inputs):
    """The median over five rounds of the mean over the inputs."""
    finish = torch.cuda.synchronize if logits.is_cuda else lambda: None
    rounds = []
    for _ in range(5):
        finish()
        start = time.perf_counter()
        for masks in inputs:
            kernel(logits, masks)
        finish()
        rounds.append((time.perf_counter() - start) / len(inputs) * 1e6)
    return statistics.median(rounds)


def measure(steps, size, dtype, batch, device):
    rng = random.Random(0)
    batches = [rng.choices(steps, k=batch) for _ in range(max(2, (128 if device == "cpu" else 4096) // batch))]
    masks = [[mask for mask, _ in chosen] for chosen in batches]
    matrices = [torch.from_numpy(np.stack([row for _, row in chosen])) for chosen in batches]
    kernels = {"ours": (apply_masks, masks)} | {name: (peer, matrices) for name, peer in PEERS.items()}
    if device != "cpu":
        # The peers fill their masks on the host, so each step has to upload them.
        pinned = [matrix.pin_memory() for matrix in matrices]
        for name, peer in PEERS.items():
            kernels[name] = (lambda logits, bits, peer=peer: peer(logits, bits.to(device, non_blocking=True)), pinned)
        kernels[NO_UPLOAD] = (PEERS["XGrammar"], [matrix.to(device) for matrix in matrices])

    original = torch.randn(batch, size, dtype=dtype)
    expected = original.clone()
    apply_masks(expected, masks[0])
    times = {}
    for name, (kernel, inputs) in kernels.items():
        logits = original.to(device, copy=True)
        kernel(logits, inputs[0])
        assert torch.equal(logits.cpu(), expected), f"{name} gives another result"
        times[name] = microseconds(kernel, logits, inputs)
    times["fill"] = microseconds(lambda logits, _: logits.fill_(-torch.inf), logits, masks)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("this machine has no CUDA device")
    torch.set_num_threads(options.threads)
    torch._dynamo.config.recompile_limit = 64  # Past it, llguidance's kernel would run uncompiled.

    tokenizer = AutoTokenizer.from_pretrained(options.tokenizer)
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    print(f"{vocabulary.size} tokens, {options.device}, {options.threads} thread(s), microseconds a call")
    print(", ".join(f"{name} {version(name)}" for name in ("torch", "xgrammar", "llguidance")))
    columns = ["masks", "dtype", "batch", "ours", *PEERS, "plain fill", "lead"]
    if options.device == "cuda":
        print(torch.cuda.get_device_name(), f"with Triton {version('triton')}")
        columns.insert(-2, NO_UPLOAD)
    print(f"\n| {' | '.join(columns)} |\n" + "| --- " * len(columns) + "|")
    for kind, steps in real_masks(tokenizer, vocabulary).items():
        for dtype in DTYPES:
            for batch in BATCHES:
                times = measure(steps, vocabulary.size, dtype, batch, options.device)
                lead = min(times[name] for name in PEERS) / times["ours"]
                cells = [kind, str(dtype).removeprefix("torch."), batch, *(f"{t:,.1f}" for t in times.values())]
                print("".join(f"| {cell} " for cell in cells) + f"| {lead:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
