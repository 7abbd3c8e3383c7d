"""Apply masks to logits, in place: every token that a mask does not allow gets minus infinity."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec

import numpy as np
import torch
from numpy.typing import NDArray

from simulator.errors import InputError
from simulator.masks import Mask
from simulator.sampling.apply_cpu import apply_on_cpu

_TABLE_ROWS = 1024


def apply_masks(logits: torch.Tensor, masks: Sequence[Mask]) -> None:
    """Mask logits of shape (rows, tokens) with one `matcher.mask` per row. Ids past the vocabulary are forbidden."""
    if logits.dim() != 2 or logits.shape[0] != len(masks):
        raise InputError(f"{len(masks)} masks need logits of shape ({len(masks)}, tokens), not {tuple(logits.shape)}")
    if not masks:
        return
    if not logits.is_contiguous() and logits.stride(1) != 1:
        copy = logits.contiguous()
        apply_masks(copy, masks)
        logits.copy_(copy)
    elif logits.is_cpu:
        apply_on_cpu(logits, masks)
    else:
        _table(logits.device, len(masks[0].row)).apply(logits, masks)


class MaskTable:
    """The most recently used bit rows, kept on a device. A step uploads only rows that are new, and a small index."""

    def __init__(self, device: torch.device, words: int, *, triton: bool, rows: int = _TABLE_ROWS) -> None:
        with torch.inference_mode(False):  # The table outlives the call that made it.
            self._bits = torch.zeros((rows, words), dtype=torch.int32, device=device)
        # Holding the array keeps its id from being given to another.
        self._slots: OrderedDict[int, tuple[int, NDArray[np.int32]]] = OrderedDict()
        self._lock = threading.Lock()
        self._kernel = apply_with_torch
        if triton:
            from simulator.sampling.apply_triton import apply_with_triton

            self._kernel = apply_with_triton

    def apply(self, logits: torch.Tensor, masks: Sequence[Mask]) -> None:
        rows = len(self._bits)
        with self._lock:
            for start in range(0, len(masks), rows):
                self._kernel(logits[start : start + rows], self._bits, self._index(masks[start : start + rows]))

    def _index(self, masks: Sequence[Mask]) -> torch.Tensor:
        """For each mask: its slot in the table, then its extra tokens, padded with -1."""
        new: dict[int, NDArray[np.int32]] = {}
        index = np.full((len(masks), 1 + max(len(mask.extra) for mask in masks)), -1, dtype=np.int32)
        for position, mask in enumerate(masks):
            key = id(mask.row)
            if key in self._slots:
                self._slots.move_to_end(key)
            else:
                is_full = len(self._slots) == len(self._bits)
                slot = self._slots.popitem(last=False)[1][0] if is_full else len(self._slots)
                self._slots[key] = slot, mask.row
                new[slot] = mask.row
            index[position, : 1 + len(mask.extra)] = self._slots[key][0], *mask.extra
        if new:
            try:
                self._bits[list(new)] = torch.from_numpy(np.stack(list(new.values()))).to(self._bits.device)
            except BaseException:
                self._slots.clear()
                raise
        return torch.from_numpy(index).to(self._bits.device)


def apply_with_torch(logits: torch.Tensor, table: torch.Tensor, index: torch.Tensor) -> None:
    shifts = torch.arange(8, dtype=torch.uint8, device=logits.device)
    allowed = (table[index[:, 0]].view(torch.uint8)[:, :, None] >> shifts & 1).flatten(1)
    tokens = allowed.shape[1]
    # One more column, for the padding of the extra tokens to land in.
    allowed = torch.nn.functional.pad(allowed, (0, max(logits.shape[1] - tokens, 0) + 1))
    allowed.scatter_(1, index[:, 1:].long() % allowed.shape[1], 1)
    logits.masked_fill_(allowed[:, : logits.shape[1]] == 0, -torch.inf)


@lru_cache(maxsize=8)
def _table(device: torch.device, words: int) -> MaskTable:
    return MaskTable(device, words, triton=device.type == "cuda" and find_spec("triton") is not None)
