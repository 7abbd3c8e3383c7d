"""The CPU kernel for masks. It writes the bit pattern of minus infinity, so one kernel serves every float type.

Memory sets the pace (`benchmarks/apply_masks.py`). So a cache line of logits that is all allowed is never touched, and
pages that are all forbidden are overwritten unread. A page is 64 lines, so a set of its lines is an integer.
"""

from array import array
from collections.abc import Sequence
from functools import partial
from typing import Any

import numba
import torch
from llvmlite import ir
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from simulator.automaton.jit import compiled
from simulator.masks import Mask

_LINE_BYTES = 64
_PAGE_LINES = 64
_PAGES_AHEAD = 4
_PREFETCH_BYTES = 24 << 20
"""A batch of this size is partly out of the cache, so lines are asked for ahead of need."""
_STREAM_BYTES = 48 << 20
"""A batch of this size cannot stay in the cache, so fills go straight to memory."""
_NO_EXTRA = array("q")
MINUS_INFINITY = {
    floats: torch.tensor(-torch.inf, dtype=floats).view(integers).numpy()[()]
    for floats, integers in (
        (torch.float64, torch.int64),
        (torch.float32, torch.int32),
        (torch.float16, torch.int16),
        (torch.bfloat16, torch.int16),
    )
}
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_kernel = partial(compiled, _nrt=False)


def apply_on_cpu(logits: torch.Tensor, masks: Sequence[Mask]) -> None:
    """The logits of a row must be adjacent in memory. Rows are passed by address, which is cheaper than as arrays."""
    fill = MINUS_INFINITY[logits.dtype]
    address, stride = logits.data_ptr(), logits.stride(0) * fill.itemsize
    width, batch_bytes = logits.shape[1], logits.nbytes
    for words, extra in masks:
        _mask_row(address, width, words, array("q", extra * 2) if extra else _NO_EXTRA, fill, batch_bytes)
        address += stride


@_kernel
def _mask_row(address: int, width: int, words: Any, extra: Any, fill: Any, batch_bytes: int) -> None:
    """The second half of `extra` is room for the logits of the tokens in its first half."""
    if words.strides[0] != 4:
        raise ValueError("the row of a mask is a contiguous array of int32")
    row, bits, extras = _pointer(address, fill), _pointer(words.ctypes.data, words[0]), len(extra) // 2
    for index in range(extras):
        if 0 <= extra[index] < width:
            extra[extras + index] = row[extra[index]]

    lanes = _tokens_per_line(row)
    lines = min(width, len(words) * 32) // lanes
    paged = lines - lines % _PAGE_LINES
    streams = batch_bytes >= _STREAM_BYTES and address % _LINE_BYTES == 0
    _mask_pages(row, bits, paged, fill, batch_bytes >= _PREFETCH_BYTES, streams)
    for line in range(paged, lines):
        _mask_line(row, bits, line, fill)
    for token in range(lines * lanes, width):
        if token >= len(words) * 32 or not words[token // 32] >> (token % 32) & 1:
            row[token] = fill

    for index in range(extras):
        if 0 <= extra[index] < width:
            row[extra[index]] = extra[extras + index]


@_kernel
def _mask_pages(row: Any, words: Any, end: int, fill: Any, prefetches: bool, streams: bool) -> None:
    unfilled = 0
    for first in range(0, end, _PAGE_LINES):
        if _lines_unlike(row, words, first, 0):
            if unfilled < first:
                _fill(row, unfilled, first, fill, streams)
            unfilled = first + _PAGE_LINES
            ahead = first + _PAGES_AHEAD * _PAGE_LINES
            if prefetches and ahead < end and _lines_unlike(row, words, ahead, 0):
                lines = _lines_unlike(row, words, ahead, -1)
                while lines:
                    _prefetch(row, ahead + trailing_zeros(lines))
                    lines &= lines - 1
            lines = _lines_unlike(row, words, first, -1)
            while lines:
                _mask_line(row, words, first + trailing_zeros(lines), fill)
                lines &= lines - 1
    _fill(row, unfilled, end, fill, streams)
    if streams:
        _fence()


@_kernel
def _fill(row: Any, first: int, end: int, fill: Any, streams: bool) -> None:
    if streams:
        for line in range(first, end):
            _stream_line(row, line, fill)
    else:
        for token in range(first * _tokens_per_line(row), end * _tokens_per_line(row)):
            row[token] = fill


def _lanes(row: Any) -> int:
    return int(_LINE_BYTES * 8 // row.dtype.bitwidth)


def _element(builder: Any, pointer: Any, unit: Any, index: Any) -> Any:
    return builder.gep(builder.bitcast(pointer, unit.as_pointer()), [index])


def _copies(builder: Any, value: Any, count: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, _I32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_I32, count)(None))


@intrinsic  # type: ignore[untyped-decorator]
def _pointer(_: Any, address: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], arguments[1].type.as_pointer())

    return numba.types.CPointer(like)(numba.intp, like), generate


@intrinsic  # type: ignore[untyped-decorator]
def _tokens_per_line(_: Any, row: Any) -> Any:
    return numba.intp(row), lambda *_: _I64(_lanes(row))


@intrinsic  # type: ignore[untyped-decorator]
def _lines_unlike(_: Any, row: Any, words: Any, first: Any, bits: Any) -> Any:
    """The lines of a page whose part of the mask is not `bits`: 0 for all forbidden, -1 for all allowed."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        unit = ir.IntType(_lanes(row))
        address = _element(builder, arguments[1], unit, arguments[2])
        page = builder.load(builder.bitcast(address, ir.VectorType(unit, _PAGE_LINES).as_pointer()), align=1)
        others = _copies(builder, builder.trunc(arguments[3], unit), _PAGE_LINES)
        return builder.bitcast(builder.icmp_unsigned("!=", page, others), _I64)

    return numba.int64(row, words, numba.intp, numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _mask_line(_: Any, row: Any, words: Any, line: Any, fill: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = _lanes(row)
        fills = _copies(builder, arguments[3], lanes)
        bits = builder.load(_element(builder, arguments[1], ir.IntType(lanes), arguments[2]))
        allowed = builder.bitcast(bits, ir.VectorType(ir.IntType(1), lanes))
        address = _element(builder, arguments[0], fills.type, arguments[2])
        masked = builder.select(allowed, builder.load(address, align=1), fills)
        # Without this barrier, LLVM makes a masked store of the two, and AVX2's is very slow on AMD processors.
        builder.fence("seq_cst", "singlethread")
        builder.store(masked, address, align=1)

    return numba.void(row, words, numba.intp, row.dtype), generate


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: Any, row: Any, line: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _element(builder, arguments[0], ir.IntType(_LINE_BYTES * 8), arguments[1])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(prefetch, [builder.bitcast(address, cgutils.voidptr_t), _I32(1), _I32(3), _I32(1)])

    return numba.void(row, numba.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _stream_line(_: Any, row: Any, line: Any, fill: Any) -> Any:
    """Fill an aligned line past the cache. Other threads may not see it before a `_fence`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        fills = _copies(builder, arguments[2], _lanes(row))
        address = _element(builder, arguments[0], fills.type, arguments[1])
        store = builder.store(fills, address, align=_LINE_BYTES)
        store.set_metadata("nontemporal", builder.module.add_metadata([_I32(1)]))

    return numba.void(row, numba.intp, row.dtype), generate


@intrinsic  # type: ignore[untyped-decorator]
def _fence(_: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.fence("seq_cst")

    return numba.void(), generate
