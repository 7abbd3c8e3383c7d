"""Masks on an accelerator. Their bit rows stay there, so a step uploads only new rows and a small index."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from itertools import accumulate, chain
from struct import pack

import numpy as np
import torch
from numpy.typing import NDArray

from simulator.masks import Mask

_TABLE_ROWS = 1024


def apply_on_device(logits: torch.Tensor, masks: Sequence[Mask]) -> None:
    stream = torch.accelerator.current_stream(logits.get_device()) if logits.is_cuda else None
    _table(logits.device, stream, len(masks[0].row)).apply(logits, masks)


class MaskTable:
    """Bit rows on a device. A full table starts afresh.

    It serves one stream, whose order alone keeps a kernel from reading a row too early or too late.
    """

    def __init__(self, device: torch.device, words: int, *, triton: bool, rows: int = _TABLE_ROWS) -> None:
        with torch.inference_mode(False):  # The table outlives the call that made it.
            self._bits = torch.empty((rows, words), dtype=torch.int32, device=device)
        self._device, self._capacity = device, rows
        # CUDA has read pageable memory by the time that a copy returns. Other devices may read it after it is freed.
        self._non_blocking = device.type == "cuda"
        self._slots: dict[int, int] = {}
        self._held: list[NDArray[np.int32]] = []
        """Holding an array keeps its id from being given to another."""
        self._lock = threading.Lock()
        self._kernel = apply_with_torch
        if triton:
            from simulator.sampling.apply_triton import TritonKernel

            self._kernel = TritonKernel().apply

    def apply(self, logits: torch.Tensor, masks: Sequence[Mask]) -> None:
        most = self._capacity
        if len(masks) > most:
            for start in range(0, len(masks), most):
                self.apply(logits[start : start + most], masks[start : start + most])
            return
        with self._lock:
            self._kernel(logits, self._bits, self._index(masks))

    def _index(self, masks: Sequence[Mask]) -> torch.Tensor:
        """For n masks: their n slots, the n + 1 places in the index between which their extra tokens lie, and those."""
        rows, extras = zip(*masks, strict=True)
        try:
            slots = [self._slots[id(row)] for row in rows]
        except KeyError:
            self._upload(rows)
            return self._index(masks)
        bounds = list(accumulate(map(len, extras), initial=2 * len(masks) + 1))
        index = bytearray(pack(f"{bounds[-1]}i", *slots, *bounds, *chain(*extras)))
        return torch.frombuffer(index, dtype=torch.int32).to(self._device, non_blocking=self._non_blocking)

    def _upload(self, rows: Sequence[NDArray[np.int32]]) -> None:
        new = {id(row): row for row in rows if id(row) not in self._slots}
        first, stop = len(self._held), len(self._held) + len(new)
        if stop > self._capacity:
            self._slots, self._held = {}, []
            return
        self._bits[first:stop].copy_(torch.from_numpy(np.stack(list(new.values()))), self._non_blocking)
        self._held += new.values()
        self._slots.update(zip(new, range(first, stop), strict=True))


def apply_with_torch(logits: torch.Tensor, table: torch.Tensor, index: torch.Tensor) -> None:
    rows, width = logits.shape
    slots, bounds, extras = index[:rows], index[rows : 2 * rows + 1], index[2 * rows + 1 :]
    shifts = torch.arange(8, dtype=torch.uint8, device=logits.device)
    allowed = (table[slots].view(torch.uint8)[:, :, None] >> shifts & 1).flatten(1)
    allowed[torch.repeat_interleave(bounds.diff(), output_size=len(extras)), extras] = 1
    logits.masked_fill_(torch.nn.functional.pad(allowed, (0, width - allowed.shape[1])) == 0, -torch.inf)


@lru_cache(maxsize=8)
def _table(device: torch.device, stream: torch.Stream | None, words: int) -> MaskTable:
    return MaskTable(device, words, triton=device.type == "cuda" and find_spec("triton") is not None)
