"""Runs a language's automaton over bytes: UTF-8, or the inside of a JSON string with its escapes.

`program` is the flattened automaton (see `scanner.Program`). `scratch` caches its deterministic states, which are
built as they are met. A state's number is its offset in `scratch`; nothing outside one call may keep it.
"""

import numpy as np
from numpy.typing import NDArray

from simulator.automaton.jit import Direct, helper, inlined, kernel, wide

Ints = NDArray[np.int32]

# The header of a program.
IDENTITY, CLASSES, STATES, MODE, CUTS_AT, STATES_AT, ROWS_AT, ROWS, SETTLED_STATE, UNHINTED = range(10)
ASCII_AT = 16
FOLLOW_AT = ASCII_AT + 128
HEADER_SIZE = FOLLOW_AT + 256
RAW, QUOTED, QUOTED_AND_CAPTURED = range(3)
# A state of the program: where its edges start, its label, and whether any text may follow it.
STATE_SIZE = 3

# The header of the scratch space, which hash buckets follow.
OWNER, TOP, OVERFLOWED, STAMP = range(4)
BUCKETS = 512
HEAP_AT = 8 + BUCKETS
# A deterministic state, followed by its transitions and then its members.
SIZE, LABEL, SHORTEST, TOTAL, CHAIN, MARK, NEXT = range(7)

DEAD = -1
CLOSED = -2
"""After the closing quote the state is `CLOSED - label`."""

# A character that is partly read is one integer: its stage, the digits or bytes still due, and its value so far.
UTF8_2, UTF8_3, UTF8_4, BACKSLASH, HEX, PAIR_BACKSLASH, PAIR_U, PAIR_HEX = range(1, 9)


@helper
def _intern(program: Ints, scratch: Ints, size: int) -> int:
    """Find or add the state whose members were just written past the top of the heap."""
    top, classes = scratch[TOP], program[CLASSES]
    members = top + NEXT + classes
    digest = 0
    for i in range(size):
        digest = (digest * 31 + scratch[members + i]) & 0xFFFFFF
    bucket = 8 + digest % BUCKETS
    state = scratch[bucket]
    while state:
        same = scratch[state + SIZE] == size
        i = 0
        while same and i < size:
            same = scratch[state + NEXT + classes + i] == scratch[members + i]
            i += 1
        if same:
            return int(state)
        state = scratch[state + CHAIN]
    for i in range(NEXT + classes):
        scratch[top + i] = 0
    label, shortest, total = -1, 1 << 30, 0
    for i in range(size):
        member = scratch[members + i]
        at = program[STATES_AT] + STATE_SIZE * member
        label = max(label, program[at + 1])
        shortest = min(shortest, program[program[ROWS_AT] + member])
        total |= program[at + 2]
    scratch[top + SIZE], scratch[top + LABEL], scratch[top + SHORTEST] = size, label, shortest
    scratch[top + TOTAL], scratch[top + CHAIN] = total, scratch[bucket]
    scratch[bucket], scratch[TOP] = top, members + size
    return int(top)


@helper
def _has_room(program: Ints, scratch: Ints) -> bool:
    if scratch[TOP] + NEXT + program[CLASSES] + program[STATES] > len(scratch):
        scratch[OVERFLOWED] = 1
    return bool(scratch[OVERFLOWED] == 0)


@helper
def enter(program: Ints, scratch: Ints, members: Ints) -> int:
    """Begin a call: claim the scratch space for this program, and return the state with these members."""
    if scratch[OWNER] != program[IDENTITY] or 2 * scratch[TOP] > len(scratch) or scratch[STAMP] > 1 << 30:
        for i in range(HEAP_AT):
            scratch[i] = 0
        scratch[OWNER], scratch[TOP] = program[IDENTITY], HEAP_AT
    if not _has_room(program, scratch):
        return DEAD
    for i in range(len(members)):
        scratch[scratch[TOP] + NEXT + program[CLASSES] + i] = members[i]
    return _intern(program, scratch, len(members))


@helper
def _rank(values: Ints, start: int, stop: int, point: int) -> int:
    """How many of the sorted `values[start:stop]` are at most `point`."""
    low = start
    while low < stop:
        middle = (low + stop) >> 1
        if values[middle] <= point:
            low = middle + 1
        else:
            stop = middle
    return low - start


@inlined
def class_of(program: Ints, point: int) -> int:
    if point < 128:
        return int(program[ASCII_AT + point])
    return _rank(program, wide(program[CUTS_AT]), program[CUTS_AT] + program[CLASSES], point) - 1


@helper
def _determinise(program: Ints, scratch: Ints, state: int, char_class: int) -> int:
    if not _has_room(program, scratch):
        return DEAD
    point = wide(program[program[CUTS_AT] + char_class])
    members, targets = state + NEXT + program[CLASSES], scratch[TOP] + NEXT + program[CLASSES]
    size, settled = 0, False
    for i in range(scratch[state + SIZE]):
        at = program[STATES_AT] + STATE_SIZE * scratch[members + i]
        for edge in range(program[at], program[at + STATE_SIZE], 3):
            if _rank(program, wide(program[edge]), wide(program[edge + 1]), point) & 1:
                target = wide(program[edge + 2])
                settled |= target == program[SETTLED_STATE]
                place = _rank(scratch, targets, targets + size, target)
                if place == 0 or scratch[targets + place - 1] != target:
                    for j in range(size, place, -1):
                        scratch[targets + j] = scratch[targets + j - 1]
                    scratch[targets + place] = target
                    size += 1
    if settled:
        size, scratch[targets] = 1, program[SETTLED_STATE]
    following = _intern(program, scratch, size) if size else DEAD
    scratch[state + NEXT + char_class] = following
    return following


@helper
def _fits_lengths(program: Ints, scratch: Ints, state: int, least: int, most: int) -> bool:
    row = program[ROWS_AT] + min(least, program[ROWS] - 1) * program[STATES]
    members = state + NEXT + program[CLASSES]
    fits = False
    for i in range(scratch[state + SIZE]):
        fits |= least + program[row + scratch[members + i]] <= most
    return fits


@inlined
def move(program: Ints, scratch: Ints, state: int, char_class: int, least: int, most: int) -> int:
    """The state after one character, or `DEAD` unless it can accept within `least` to `most` more."""
    following = int(scratch[state + NEXT + char_class])
    if following == 0:
        following = _determinise(program, scratch, state, char_class)
    if following < 0 or scratch[following + SHORTEST] > most:
        return DEAD
    return following if least <= 0 or _fits_lengths(program, scratch, following, least, most) else DEAD


@helper
def _can_read(program: Ints, scratch: Ints, state: int, first: int, last: int, least: int, most: int) -> bool:
    """Whether some code point from `first` to `last` may come next."""
    if first > min(last, 0x10FFFF):
        return False
    for char_class in range(class_of(program, first), class_of(program, min(last, 0x10FFFF)) + 1):
        if move(program, scratch, state, char_class, least, most) != DEAD:
            return True
    return False


@helper
def _decode(partial: int, byte: int) -> tuple[int, int]:
    """Add a byte other than plain ASCII to a character. Return what is still partial, and the code point if done."""
    stage, due, value = partial & 15, partial >> 4 & 15, partial >> 8
    if stage == 0:
        if byte == 0x5C:
            return BACKSLASH, -1
        if not 0xC2 <= byte <= 0xF4:
            return DEAD, -1
        due = 1 + (byte >= 0xE0) + (byte >= 0xF0)
        return due | due << 4 | (byte & 0x3F >> due) << 8, -1
    if stage <= UTF8_4:
        if byte >> 6 != 2:
            return DEAD, -1
        value = value << 6 | byte & 0x3F
    elif stage == BACKSLASH:
        if byte == 0x75:
            return HEX | 4 << 4, -1
        for letter, point in ((34, 34), (92, 92), (47, 47), (98, 8), (102, 12), (110, 10), (114, 13), (116, 9)):
            if byte == letter:
                return 0, point
        return DEAD, -1
    elif stage in (PAIR_BACKSLASH, PAIR_U):
        return (partial + 1 if byte == (0x5C if stage == PAIR_BACKSLASH else 0x75) else DEAD), -1
    elif 0x30 <= byte <= 0x39 or 0x61 <= byte | 0x20 <= 0x66:
        value = value << 4 | (byte & 15) + 9 * (byte >> 6)
    else:
        return DEAD, -1
    if due > 1:
        return stage | (due - 1) << 4 | value << 8, -1
    if stage == HEX and 0xD800 <= value < 0xDC00:
        return PAIR_BACKSLASH | 4 << 4 | value << 8, -1
    return 0, 0x10000 + ((value >> 16 & 0x3FF) << 10 | value & 0x3FF) if stage == PAIR_HEX else value


@helper
def _can_complete(program: Ints, scratch: Ints, state: int, partial: int, least: int, most: int) -> bool:
    """Whether a partly read character can become one that may come next."""
    stage, due, value = partial & 15, partial >> 4 & 15, partial >> 8
    bits = due * (6 if stage <= UTF8_4 else 4)
    first, last = value << bits, ((value + 1) << bits) - 1
    if stage <= UTF8_4:
        first = max(first, 0x80 if stage == UTF8_2 else 0x800 if stage == UTF8_3 else 0x10000)
    elif stage == BACKSLASH:
        last = 0x10FFFF
    elif stage == HEX:
        low, high = max(first, 0xD800) - 0xD800, min(last, 0xDBFF) - 0xD800
        if low <= high and _can_read(
            program, scratch, state, 0x10000 + (low << 10), 0x103FF + (high << 10), least, most
        ):
            return True
    else:
        base = 0x10000 + ((first >> 16 & 0x3FF) << 10) - 0xDC00
        first, last = base + max(first & 0xFFFF, 0xDC00), base + min(last & 0xFFFF, 0xDFFF)
    return _can_read(program, scratch, state, first, last, least, most)


@inlined
def step(program: Ints, scratch: Ints, state: int, partial: int, byte: int, least: int, most: int) -> tuple[int, int]:
    """Read a byte, with `least` to `most` characters to go. A character was completed if nothing is left partial."""
    point = byte
    if partial == 0 and program[MODE] != RAW and (byte < 0x20 or byte == 0x22):
        may_close = byte == 0x22 and least <= 0 and scratch[state + LABEL] >= 0
        return (CLOSED - int(scratch[state + LABEL]) if may_close else DEAD), 0
    if partial or byte >= 0x80 or (byte == 0x5C and program[MODE] != RAW):
        partial, point = _decode(partial, byte)
        if partial:
            alive = partial != DEAD and _can_complete(program, scratch, state, partial, least - 1, most - 1)
            return (state if alive else DEAD), partial
    return move(program, scratch, state, class_of(program, point), least - 1, most - 1), 0


@inlined
def may_end_before(program: Ints, scratch: Ints, state: int, partial: int, least: int, byte: int) -> bool:
    if state < 0:
        return state != DEAD
    if program[MODE] != RAW or partial or least > 0 or scratch[state + LABEL] < 0:
        return False
    return bool(scratch[state + LABEL] & program[UNHINTED] or program[FOLLOW_AT + byte])


@Direct
def scan(
    program: Ints, scratch: Ints, members: Ints, partial: int, least: int, most: int, data: bytes, at: int
) -> tuple[int, int, int, int]:
    """Read `data` from `at`, to its end or to the next place where the lexeme may end.

    Return the state, the partial character, the number of characters read, and the offset reached.
    """
    state, count = enter(program, scratch, members), 0
    while state >= 0:
        state, partial = step(program, scratch, state, partial, wide(data[at]), least - count, most - count)
        count += partial == 0
        at += 1
        if at == len(data) or may_end_before(program, scratch, state, partial, least - count, wide(data[at])):
            break
    return state, partial, count, at


@kernel
def readable_bytes(
    program: Ints, scratch: Ints, members: Ints, partial: int, least: int, most: int, found: NDArray[np.uint8]
) -> int:
    state, count = enter(program, scratch, members), 0
    for byte in range(256 if state >= 0 else 0):
        if step(program, scratch, state, partial, byte, least, most)[0] != DEAD:
            found[count] = byte
            count += 1
    return count
