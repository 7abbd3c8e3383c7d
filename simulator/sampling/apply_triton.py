"""The CUDA kernel for masks. The numbers of a batch's entries travel as its arguments, which saves a step an upload."""

from struct import Struct, pack
from typing import Any

import torch
import triton
import triton.language as tl

_BLOCK = 8192
_ROWS = 64
"""In one launch. Each 64-bit argument holds the numbers of four."""
_PACKED = Struct(f"{_ROWS // 4}q")
_ANY_NUMBERS = (2**62 + 1,) * (_ROWS // 4)
"""Triton specialises a kernel on integers that are small, 1 or a multiple of 16. These are none of those."""


class TritonKernel:
    """For one stream. It launches compiled kernels itself: Triton's dispatch outlasts the masking of a small batch."""

    def __init__(self, bits: torch.Tensor, entries: torch.Tensor, stream: int | None) -> None:
        self._tables = bits, bits.shape[1], entries, entries.shape[1]
        self._stream = stream
        self._device = torch.cuda.device_of(bits)
        self._compiled: dict[object, Any] = {}

    def apply(self, logits: torch.Tensor, numbers: list[int]) -> None:
        rows, width, stride = len(numbers), logits.shape[1], logits.stride(0)
        layout = logits.dtype, logits.data_ptr() % 16, stride, width
        arguments = logits, stride, width, *self._tables, _BLOCK
        packed = pack(f"{rows}H{-rows % _ROWS * 2}x", *numbers)
        with self._device:
            kernel = self._compiled.get(layout)
            if kernel is None:
                kernel = self._compiled[layout] = _compile(arguments)
            for first in range(0, rows, _ROWS):
                grid = -(-width // _BLOCK), min(rows - first, _ROWS), 1
                kernel[grid](*arguments, first, _PACKED.unpack_from(packed, first * 2), stream=self._stream)


def _compile(arguments: tuple[object, ...]) -> Any:
    # There is no arithmetic to fuse, but Triton warns if the choice is left open. Its interpreter compiles nothing.
    return _mask_block.warmup(*arguments, 0, _ANY_NUMBERS, grid=(1,), enable_fp_fusion=False) or _mask_block


@triton.jit(do_not_specialize=["first_row"])  # type: ignore[untyped-decorator]
def _mask_block(logits, stride, width, table, words, entries, entry_size, BLOCK: tl.constexpr, first_row, numbers):  # type: ignore[no-untyped-def]
    row = tl.program_id(1)
    packed = tl.zeros((), tl.int64)
    for index in tl.static_range(len(numbers)):
        packed = tl.where(row // 4 == index, numbers[index], packed)
    entry = entries + (packed >> (row % 4 * 16) & 0xFFFF) * entry_size

    # A group is the eight tokens of one byte of the mask. Where the logits are aligned, it moves as one vector.
    groups = tl.program_id(0) * (BLOCK // 8) + tl.arange(0, BLOCK // 8)
    allowed = tl.load(table + tl.load(entry) * words + groups // 4, mask=groups // 4 < words, other=0)
    allowed = allowed >> (groups % 4 * 8) & 255
    entry += 1
    extra = tl.load(entry)
    while extra >= 0:
        allowed |= tl.where(groups == extra // 8, 1 << (extra % 8), 0)
        entry += 1
        extra = tl.load(entry)

    allowed, places = allowed[:, None], tl.arange(0, 8)[None, :]
    tokens = groups[:, None] * 8 + places
    addresses = logits + (first_row + row).to(tl.int64) * stride + tokens
    changes = (allowed != 255) & (tokens < width)
    before = tl.load(addresses, mask=changes & (allowed != 0))
    minus_infinity = tl.full((1, 1), float("-inf"), tl.float32).to(logits.dtype.element_ty)
    tl.store(addresses, tl.where((allowed >> places & 1) != 0, before, minus_infinity), mask=changes)
