"""The kernels that follow fixed texts among many tokens.

A tree is a table's trie in breadth-first order, so the children of a node are neighbours, sorted by byte. A token's
rank is its place when all are sorted by text.
"""

from simulator.automaton.jit import Direct, inlined, kernel
from simulator.automaton.literals import PAST_ALL
from simulator.automaton.scan_kernel import Ints
from simulator.masks.walk_kernel import LENGTH, START, Bytes

# The columns of a tree. The ranks from FIRST to PAST end at the node, and those from PAST to STOP go on.
BYTE, CHILDREN, FIRST, PAST, STOP, HEIGHT = range(6)
COLUMNS = 6
_SEPARATOR = PAST_ALL[0]


@kernel
def grow(table: Ints, text: Bytes, tree: Ints) -> int:
    """Fill a tree from a sorted table. Return the rows used: the nodes, and one that ends the last one's children."""
    tree[0, FIRST], tree[0, STOP] = 0, len(table)
    node, count, depth, next_level = 0, 1, 0, 1
    while node < count:
        if node == next_level:
            depth, next_level = depth + 1, count
        rank, stop, height = tree[node, FIRST], tree[node, STOP], 0
        while rank < stop and table[rank, LENGTH] == depth:
            rank += 1
        tree[node, PAST], tree[node, CHILDREN] = rank, count
        while rank < stop:
            byte = text[table[rank, START] + depth]
            tree[count, BYTE], tree[count, FIRST] = byte, rank
            while rank < stop and text[table[rank, START] + depth] == byte:
                height = max(height, table[rank, LENGTH] - depth)
                rank += 1
            tree[count, STOP] = rank
            count += 1
        tree[node, HEIGHT] = height
        node += 1
    tree[count, CHILDREN] = count
    return count + 1


@inlined
def _child(tree: Ints, node: int, byte: int) -> int:
    low, high = int(tree[node, CHILDREN]), int(tree[node + 1, CHILDREN])
    while high - low > 1:
        middle = (low + high) >> 1
        if tree[middle, BYTE] <= byte:
            low = middle
        else:
            high = middle
    return low if low < high and tree[low, BYTE] == byte else -1


@inlined
def _list(ranked: Ints, first: int, past: int, inside: Ints, count: int) -> int:
    for rank in range(first, past):
        inside[count] = ranked[rank]
        count += 1
    return count


@Direct
def follow_options(tree: Ints, ranked: Ints, options: bytes, depth: int, inside: Ints, ends: Ints) -> tuple[int, int]:
    """Divide tokens by what sorted options have after `depth` bytes. `PAST_ALL` separates the options.

    Return how many tokens stay inside an option, listed in `inside`, and how many options some tokens run past,
    listed in `ends` as (option, node).
    """
    inside_count, end_count = _list(ranked, 0, tree[0, PAST], inside, 0), 0
    start, before, reach, option = depth, -1, 0, 0
    while start < len(options):
        stop = start
        while stop < len(options) and options[stop] != _SEPARATOR:
            stop += 1
        shared = 0  # with the option before, whose tokens are listed already
        while before >= 0 and start + shared < stop and options[before + shared] == options[start + shared]:
            shared += 1
        if shared <= reach:
            node = reach = 0
            while start + reach < stop:
                node = _child(tree, node, int(options[start + reach]))
                if node < 0:
                    break
                reach += 1
                if reach > shared:
                    inside_count = _list(ranked, tree[node, FIRST], tree[node, PAST], inside, inside_count)
            if node > 0 and tree[node, HEIGHT]:
                ends[end_count, 0], ends[end_count, 1] = option, node
                end_count += 1
        start, before, option = stop + 1 + depth, start, option + 1
    return inside_count, end_count
