"""Masks on an accelerator. They stay there, so a step uploads only those that are new and names the rest by number."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from simulator.masks import Mask
from simulator.masks.rows import MOST_EXTRA

_TABLE_ROWS = 1024
_ENTRIES_PER_ROW = 16
"""An entry's number must fit in 16 bits."""
_NO_TOKENS = (-1,) * (MOST_EXTRA + 1)
Item = TypeVar("Item")


def apply_on_device(logits: torch.Tensor, masks: Sequence[Mask]) -> None:
    # Triton and torch.compile ask for the stream this way too. The public call takes as long as a launch.
    stream = torch._C._cuda_getCurrentRawStream(logits.get_device()) if logits.is_cuda else None
    _table(logits.device, stream, len(masks[0].row)).apply(logits, masks)


class MaskTable:
    """Bit rows on a device, and for each mask an entry: the slot of its row, then its extra tokens, then -1s.

    A full table starts afresh. It serves one stream, whose order alone keeps a kernel from reading too early or late.
    """

    def __init__(
        self, device: torch.device, words: int, *, triton: bool, stream: int | None = None, rows: int = _TABLE_ROWS
    ) -> None:
        self._capacity = rows
        self._bits = _Shelf(device, rows, words)
        self._entries = _Shelf(device, rows * _ENTRIES_PER_ROW, 1 + len(_NO_TOKENS))
        self._lock = threading.Lock()
        self._kernel = self._apply_with_torch
        if triton:
            from simulator.sampling.apply_triton import TritonKernel

            self._kernel = TritonKernel(self._bits.tensor, self._entries.tensor, stream).apply

    def apply(self, logits: torch.Tensor, masks: Sequence[Mask]) -> None:
        most = self._capacity
        if len(masks) > most:
            for start in range(0, len(masks), most):
                self.apply(logits[start : start + most], masks[start : start + most])
            return
        with self._lock:
            self._kernel(logits, self._numbers(masks))

    def _numbers(self, masks: Sequence[Mask]) -> list[int]:
        numbers = self._entries.places
        try:
            return [numbers[id(mask)] for mask in masks]
        except KeyError:
            self._upload(masks)
            return self._numbers(masks)

    def _upload(self, masks: Sequence[Mask]) -> None:
        new = self._entries.missing(masks)
        rows = self._bits.missing([mask.row for mask in new])
        if len(rows) > self._bits.room or len(new) > self._entries.room:
            self._entries.clear()
            self._bits.clear()
            return
        if rows:
            self._bits.add(rows, np.stack(rows))
        slots = self._bits.places
        entries = [(slots[id(row)], *extra, *_NO_TOKENS[len(extra) :]) for row, extra in new]
        self._entries.add(new, np.array(entries, np.int32))

    def _apply_with_torch(self, logits: torch.Tensor, numbers: list[int]) -> None:
        entries = self._entries.tensor[numbers].long()
        shifts = torch.arange(8, dtype=torch.uint8, device=logits.device)
        allowed = (self._bits.tensor[entries[:, 0]].view(torch.uint8)[:, :, None] >> shifts & 1).flatten(1)
        # One more column than there are tokens, for the -1s to land in.
        allowed = torch.nn.functional.pad(allowed, (0, max(logits.shape[1] - allowed.shape[1], 0) + 1))
        allowed.scatter_(1, entries[:, 1:] % allowed.shape[1], 1)
        logits.masked_fill_(allowed[:, : logits.shape[1]] == 0, -torch.inf)


class _Shelf:
    """A tensor on a device, with a line for each of some objects on the host."""

    def __init__(self, device: torch.device, lines: int, width: int) -> None:
        with torch.inference_mode(False):  # The tensor outlives the call that made it.
            self.tensor = torch.empty((lines, width), dtype=torch.int32, device=device)
        self.clear()

    def clear(self) -> None:
        self.places: dict[int, int] = {}
        self._held: list[object] = []
        """Holding an object keeps its id from being given to another."""

    @property
    def room(self) -> int:
        return self.tensor.shape[0] - len(self._held)

    def missing(self, objects: Sequence[Item]) -> list[Item]:
        return list({id(item): item for item in objects if id(item) not in self.places}.values())

    def add(self, objects: Sequence[object], lines: NDArray[np.int32]) -> None:
        first, stop = len(self._held), len(self._held) + len(objects)
        # CUDA has read pageable memory by the time that a copy returns. Other devices may read it after it is freed.
        self.tensor[first:stop].copy_(torch.from_numpy(lines), non_blocking=self.tensor.is_cuda)
        self._held += objects
        self.places.update(zip(map(id, objects), range(first, stop), strict=True))


@lru_cache(maxsize=8)
def _table(device: torch.device, stream: int | None, words: int) -> MaskTable:
    return MaskTable(device, words, triton=device.type == "cuda" and find_spec("triton") is not None, stream=stream)
