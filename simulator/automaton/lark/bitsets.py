"""Sets of small numbers, as the bits of an integer."""

from collections.abc import Iterator


def bits(members: int) -> Iterator[int]:
    while members:
        lowest = members & -members
        yield lowest.bit_length() - 1
        members ^= lowest
