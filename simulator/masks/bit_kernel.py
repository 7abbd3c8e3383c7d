"""The kernels that write bitmasks."""

import numpy as np

from simulator.automaton.jit import Direct, inlined, kernel
from simulator.automaton.scan_kernel import Ints

Ids = bytes
"""Token ids as int32. Bytes can be joined and looked up, and the garbage collector never visits them."""
ID_SIZE = 4


@kernel
def set_bits(row: Ints, tokens: Ints) -> None:
    for i in range(len(tokens)):
        row[tokens[i] >> 5] |= 1 << (tokens[i] & 31)


@inlined
def _set_listed(row: Ints, ids: Ids) -> None:
    one = np.uint64(1)  # Unsigned indexes spare Numba's test for negative ones.
    for i in range(len(ids) // ID_SIZE):
        at = np.uint64(ID_SIZE * i)
        token = np.uint64(ids[at] | ids[at + one] << 8 | ids[at + one + one] << 16 | ids[at + np.uint64(3)] << 24)
        row[token >> np.uint64(5)] |= one << (token & np.uint64(31))


@Direct
def write(row: Ints, base: Ints, ids: Ids, own: Ids) -> None:
    """Overwrite a row, which is no shorter than the vocabulary, with a mask."""
    for word in range(len(base)):
        row[word] = base[word]
    rest = row[len(base) :]
    for word in range(len(rest)):
        rest[word] = 0
    _set_listed(row, ids)
    _set_listed(row, own)


@Direct
def add_slices(row: Ints, slice_rows: Ints, lengths: bytes) -> None:
    for number in range(len(lengths)):
        for word in range(len(row) if lengths[number] else 0):
            row[word] |= slice_rows[number, lengths[number] - 1, word]
