"""Apply masks to logits, in place: every token that a mask does not allow gets minus infinity."""

from collections.abc import Sequence

import torch

from simulator.errors import InputError
from simulator.masks import Mask
from simulator.sampling.apply_cpu import MINUS_INFINITY, apply_on_cpu
from simulator.sampling.apply_device import apply_on_device


def apply_masks(logits: torch.Tensor, masks: Sequence[Mask]) -> None:
    """Mask logits of shape (rows, tokens) with one `matcher.mask` per row. Ids past the vocabulary are forbidden."""
    if logits.dim() != 2 or logits.shape[0] != len(masks):
        raise InputError(f"{len(masks)} masks need logits of shape ({len(masks)}, tokens), not {tuple(logits.shape)}")
    if logits.dtype not in MINUS_INFINITY:
        raise InputError(f"logits must be float16, bfloat16, float32 or float64, not {logits.dtype}")
    if not masks:
        return
    if not logits.is_contiguous() and logits.stride(1) != 1:
        copy = logits.contiguous()
        apply_masks(copy, masks)
        logits.copy_(copy)
    elif logits.is_cpu:
        apply_on_cpu(logits, masks)
    else:
        apply_on_device(logits, masks)
