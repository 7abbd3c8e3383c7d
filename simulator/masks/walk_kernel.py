"""The kernels that run a scanner over many tokens.

A table lists texts so that neighbours share long prefixes. That makes it a trie in depth-first order: a walk
resumes from the prefix that an entry shares with the one before, and jumps over all that share a dead one.
"""

import numpy as np
from numpy.typing import NDArray

from simulator.automaton.jit import direct_without_gil, helper, kernel, wide
from simulator.automaton.scan_kernel import (
    CLOSED,
    DEAD,
    LABEL,
    MARK,
    MODE,
    QUOTED,
    QUOTED_AND_CAPTURED,
    STAMP,
    TOTAL,
    Ints,
    class_of,
    enter,
    may_end_before,
    move,
    step,
)
from simulator.schema.strings import UNBOUNDED

Bytes = NDArray[np.uint8]

# The columns of a table. SHARED counts the bytes in common with the entry before; SKIP is the next that has fewer.
START, LENGTH, SHARED, SKIP, TOKEN = range(5)
COLUMNS = 5
# The columns of the path: what holds after each byte of the current entry.
_STATE, _PARTIAL, _COUNT, _LAST_END = range(4)
PATH_COLUMNS = 4
LONGEST = 24
"""Tokens with more characters belong to no slice."""
FRONTIER = 48
_MIXED = -1


@kernel
def link(table: Ints, text: Bytes, bounds: Ints) -> None:
    """Fill in SHARED and SKIP. Nothing is shared across one of `bounds`."""
    for part in range(len(bounds) - 1):
        first, stop = bounds[part], bounds[part + 1]
        for i in range(first + 1, stop):
            shared, limit = 0, min(table[i - 1, LENGTH], table[i, LENGTH])
            while shared < limit and text[table[i - 1, START] + shared] == text[table[i, START] + shared]:
                shared += 1
            table[i, SHARED] = shared
        for i in range(stop - 1, first - 1, -1):
            skip = i + 1
            while skip < stop and table[skip, SHARED] >= table[i, SHARED]:
                skip = table[skip, SKIP]
            table[i, SKIP] = skip


@helper
def _slice_depth(
    program: Ints, scratch: Ints, start: int, least: int, most: int, ranges: Ints, number: int, frontier: Ints
) -> int:
    """The length up to which all texts of a slice can be read, if no longer one can. Otherwise `_MIXED`."""
    if scratch[start + TOTAL] and most == UNBOUNDED:
        return LONGEST
    frontier[0], size, here = start, 1, 0
    for depth in range(LONGEST):
        chars = 2 * number + (depth > 0)
        there, found, dead = FRONTIER - here, 0, False
        scratch[STAMP] += 1
        for at in range(ranges[chars], ranges[chars + 1], 2):
            for char_class in range(class_of(program, wide(ranges[at])), class_of(program, ranges[at + 1] - 1) + 1):
                for i in range(size):
                    source = wide(frontier[here + i])
                    state = move(program, scratch, source, char_class, least - depth - 1, most - depth - 1)
                    if state == DEAD:
                        dead = True
                    elif scratch[state + MARK] != scratch[STAMP]:
                        if found == FRONTIER:
                            return _MIXED
                        scratch[state + MARK], frontier[there + found] = scratch[STAMP], state
                        found += 1
                    if dead and found:
                        return _MIXED
        if dead:
            return depth
        is_steady = depth > 0 and found == size and most == UNBOUNDED and least <= 0
        for i in range(size):
            is_steady &= scratch[frontier[here + i] + MARK] == scratch[STAMP]
        if is_steady:
            break
        size, here = found, there
    return LONGEST


@helper
def _walk_entries(
    program: Ints,
    scratch: Ints,
    least: int,
    most: int,
    table: Ints,
    text: Bytes,
    first: int,
    stop: int,
    path: NDArray[np.int64],
    inside: Ints,
    inside_count: int,
    ends: Ints,
    end_count: int,
) -> tuple[int, int]:
    i, known = first, 0
    while i < stop:
        start, length = table[i, START], table[i, LENGTH]
        depth = min(table[i, SHARED], known)
        state, partial, count = path[depth, _STATE], path[depth, _PARTIAL], path[depth, _COUNT]
        last_end = path[depth, _LAST_END]
        while depth < length and state != DEAD:
            byte = wide(text[start + depth])
            if depth and may_end_before(program, scratch, state, partial, least - count, byte):
                last_end = depth
            if state < 0:
                state = DEAD
            else:
                state, partial = step(program, scratch, state, partial, byte, least - count, most - count)
                count += partial == 0
            depth += 1
            path[depth, _STATE], path[depth, _PARTIAL], path[depth, _COUNT] = state, partial, count
            path[depth, _LAST_END] = last_end
        known = depth
        if state >= 0 or (state != DEAD and program[MODE] == QUOTED):
            inside[inside_count] = table[i, TOKEN]
            inside_count += 1
        can_skip = state == DEAD and last_end == 0
        if state < DEAD and program[MODE] == QUOTED_AND_CAPTURED:
            last_end = depth
        while last_end:
            if end_count < len(ends):
                ended = path[last_end, _STATE]
                ends[end_count, 0], ends[end_count, 1] = i, last_end
                ends[end_count, 2] = CLOSED - ended if ended < 0 else scratch[ended + LABEL]
            end_count += 1
            last_end = path[last_end, _LAST_END]
        i += 1
        while can_skip and i < stop and table[i, SHARED] >= depth:
            i = table[i, SKIP]
    return inside_count, end_count


@direct_without_gil
def walk(
    program: Ints,
    scratch: Ints,
    members: Ints,
    partial: int,
    least: int,
    most: int,
    table: Ints,
    text: Bytes,
    bounds: Ints,
    usable: int,
    ranges: Ints,
    frontier: Ints,
    path: NDArray[np.int64],
    taken: Bytes,
    inside: Ints,
    ends: Ints,
) -> tuple[int, int]:
    """Divide a table's entries. `bounds` delimits its slices, and `usable` says as bits which may be taken whole.

    `taken` gets the length up to which each slice was taken whole. Return how many other tokens stay inside the
    lexeme, listed in `inside`, and how many (index, offset, label) at which it ends, listed in `ends` if there is room.
    """
    state = enter(program, scratch, members)
    path[0, _STATE], path[0, _PARTIAL], path[0, _COUNT], path[0, _LAST_END] = state, partial, 0, 0
    inside_count = end_count = wide(0)
    for part in range(len(taken)):
        taken[part] = 0
    for part in range(len(bounds) - 1 if state >= 0 else 0):
        depth = _MIXED
        if usable >> part & 1 and partial == 0:
            depth = _slice_depth(program, scratch, state, least, most, ranges, part, frontier)
        if depth == _MIXED:
            first, stop = int(bounds[part]), int(bounds[part + 1])
            inside_count, end_count = _walk_entries(
                program, scratch, least, most, table, text, first, stop, path, inside, inside_count, ends, end_count
            )
        else:
            taken[part] = depth
    return inside_count, end_count
