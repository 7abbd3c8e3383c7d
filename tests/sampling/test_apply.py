from collections import namedtuple

import numpy as np
import pytest
import torch
from tiny_models import DEVICE

from simulator.errors import InputError
from simulator.sampling.apply import apply_masks
from simulator.sampling.apply_device import MaskTable

Mask = namedtuple("Mask", "row extra")
WORDS = 131


def random_masks(seed):
    rng = np.random.default_rng(seed)
    masks = []
    for share in (0, 0.002, 0.5, 0.99, 1):
        row = np.packbits(rng.random(WORDS * 32) < share, bitorder="little").view(np.int32)
        row.flags.writeable = False
        masks += [Mask(row, ()), Mask(row, (0, 31, WORDS * 32 - 1, *rng.integers(WORDS * 32, size=2).tolist()))]
    return masks


def reference(logits, masks):
    result = torch.full_like(logits, -torch.inf)
    for position, mask in enumerate(masks):
        bits = np.flatnonzero(np.unpackbits(mask.row.view(np.uint8), bitorder="little"))
        allowed = [token for token in (*bits, *mask.extra) if token < logits.shape[1]]
        result[position, allowed] = logits[position, allowed]
    return result


def table(path, **options):
    if path == "triton":
        pytest.importorskip("triton")
    return MaskTable(DEVICE, WORDS, triton=path == "triton", **options)


@pytest.mark.parametrize("path", ["cpu", "torch", "triton"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("width", [WORDS * 32, WORDS * 32 - 7, WORDS * 32 + 45, 20])
def test_each_path_equals_the_reference(path, dtype, width):
    masks = random_masks(width)
    whole = torch.randn(len(masks), 2, width, generator=torch.Generator().manual_seed(0)).to(dtype)
    whole = whole if path == "cpu" else whole.to(DEVICE)
    before = whole.clone()
    (apply_masks if path == "cpu" else table(path).apply)(whole[:, 0], masks)
    assert torch.equal(whole[:, 0], reference(before[:, 0], masks))
    assert torch.equal(whole[:, 1], before[:, 1])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("width", [32_768, 30_001, 33_000])
@pytest.mark.parametrize("batch_bytes", [0, 1 << 40])
def test_runs_of_allowed_and_forbidden_tokens_in_and_out_of_the_cache(dtype, width, batch_bytes):
    class Batch(torch.Tensor):
        nbytes = batch_bytes

    rng, masks = np.random.default_rng(width), []
    for changes in (0, 1, 3, 10, 40, 400) * 2:
        flips = np.zeros(32_768, bool)
        flips[rng.integers(len(flips), size=changes)] = True
        flips[0] = len(masks) < 6
        row = np.packbits(np.logical_xor.accumulate(flips), bitorder="little").view(np.int32)
        row.flags.writeable = False
        masks.append(Mask(row, tuple(rng.integers(len(flips), size=changes % 4).tolist())))
    logits = torch.randn(len(masks), width, dtype=dtype)
    expected = reference(logits, masks)
    apply_masks(logits.as_subclass(Batch), masks)
    assert torch.equal(logits, expected)


def test_logits_may_be_transposed():
    masks = random_masks(0)
    logits = torch.randn(WORDS * 32, len(masks), device=DEVICE).T
    expected = reference(logits, masks)
    apply_masks(logits, masks)
    assert torch.equal(logits, expected)


def test_a_row_is_uploaded_once(monkeypatch):
    masks, device, uploaded, stack = random_masks(0), table("torch"), [], np.stack
    monkeypatch.setattr(np, "stack", lambda rows: uploaded.extend(rows) or stack(rows))
    for _ in range(3):
        device.apply(torch.zeros(len(masks), 64, device=DEVICE), masks)
    assert len(uploaded) == 5


@pytest.mark.parametrize("path", ["torch", "triton"])
def test_one_table_serves_any_shape_and_address(path):
    device, masks = table(path), random_masks(0)
    for rows, width, offset in [(1, 1, 0), (10, 4096, 0), (2, 4099, 1), (3, 16, 3)]:
        logits = torch.randn(rows, offset + width, device=DEVICE)[:, offset:]
        expected = reference(logits, masks[-rows:])
        device.apply(logits, masks[-rows:])
        assert torch.equal(logits, expected)


@pytest.mark.skipif(DEVICE.type != "cuda", reason="needs TEST_DEVICE=cuda")
def test_a_stream_never_reads_a_row_that_another_has_yet_to_upload():
    masks, (busy, idle) = random_masks(1), (torch.cuda.Stream(), torch.cuda.Stream())
    first, second = torch.randn(2, len(masks), WORDS * 32, device=DEVICE)
    expected = reference(second, masks)
    for stream in (busy, idle):
        with stream:
            apply_masks(torch.zeros(1, 64, device=DEVICE), random_masks(0)[:1])
    torch.cuda.synchronize()
    with busy:
        torch.cuda._sleep(10**9)
        apply_masks(first, masks)
    with idle:
        apply_masks(second, masks)
    torch.cuda.synchronize()
    assert torch.equal(second, expected)


@pytest.mark.parametrize("path", ["torch", "triton"])
def test_a_small_table_gives_the_same_answers(path):
    device = table(path, rows=3)
    for seed in range(4):
        masks = random_masks(seed)[::2] + random_masks(seed)
        logits = torch.zeros(len(masks), WORDS * 32, device=DEVICE)
        expected = reference(logits, masks)
        device.apply(logits, masks)
        assert torch.equal(logits, expected)


def test_bad_logits_are_refused():
    with pytest.raises(InputError, match="shape"):
        apply_masks(torch.zeros(3, 64), random_masks(0))
    with pytest.raises(InputError, match="int64"):
        apply_masks(torch.zeros(10, 64, dtype=torch.int64, device=DEVICE), random_masks(0))
