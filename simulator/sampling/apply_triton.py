"""The CUDA kernel for masks: it looks each row's mask up in a table on the device, and never reads a logit."""

from typing import Any

import torch
import triton
import triton.language as tl

_BLOCK = 4096


class TritonKernel:
    """For one device. It launches compiled kernels itself: Triton's dispatch outlasts the masking of a small batch."""

    def __init__(self) -> None:
        self._compiled: dict[torch.dtype, Any] = {}

    def apply(self, logits: torch.Tensor, table: torch.Tensor, index: torch.Tensor) -> None:
        rows, width = logits.shape
        grid = -(-width // _BLOCK), rows, 1
        arguments = logits, table, index, logits.stride(0), width, table.shape[1], _BLOCK
        with torch.cuda.device_of(logits):
            if compiled := self._compiled.get(logits.dtype):
                compiled[grid](*arguments)
            else:  # There is no arithmetic to fuse, but Triton warns if the choice is left open.
                self._compiled[logits.dtype] = _mask_block[grid](*arguments, enable_fp_fusion=False)


# Nothing is specialised, so that one compiled kernel is right for every shape and address.
@triton.jit(do_not_specialize=range(6), do_not_specialize_on_alignment=range(6))  # type: ignore[untyped-decorator]
def _mask_block(logits, table, index, row_stride: tl.int64, width, words, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    row = tl.program_id(1)
    word_ids = tl.program_id(0) * (BLOCK // 32) + tl.arange(0, BLOCK // 32)
    bits = tl.load(table + tl.load(index + row) * words + word_ids, mask=word_ids < words, other=0)

    bounds = index + tl.num_programs(1) + row
    place, stop = tl.load(bounds), tl.load(bounds + 1)
    while place < stop:
        extra = tl.load(index + place)
        bits |= tl.where(word_ids == (extra >> 5), 1 << (extra & 31), 0)
        place += 1

    forbidden = (((bits[:, None] >> tl.arange(0, 32)[None, :]) & 1) == 0).reshape(BLOCK)
    tokens = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    minus_infinity = tl.full((BLOCK,), float("-inf"), tl.float32).to(logits.dtype.element_ty)
    tl.store(logits + row.to(tl.int64) * row_stride + tokens, minus_infinity, mask=forbidden & (tokens < width))
