"""Making a grammar's masks and transitions ahead of use."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from simulator.automaton.capture import Capture
from simulator.automaton.json_objects import OpenKey
from simulator.automaton.literals import Literals
from simulator.automaton.pushdown import Position, Thread
from simulator.automaton.scanner import Scanner
from simulator.masks.matcher import Matcher
from simulator.masks.states import States

_FEW_TOKENS = 200
_BACKSLASH = ord("\\")


def _identity(thread: Thread, horizon: int) -> Hashable:
    """The same for threads that differ at most in a length that is far from its limit."""
    lexeme, rule, stack = thread
    if isinstance(lexeme, Literals):
        return lexeme.options[0] if lexeme.options else None, lexeme.depth, rule, stack
    if isinstance(lexeme, Capture):
        return lexeme.raw, rule, stack
    return lexeme.as_seen_within(horizon) if isinstance(lexeme, Scanner) else lexeme, rule, stack


def _texts_worth_trying(states: States, position: Position) -> Iterator[bytes]:
    """Escapes are rare, and an undeclared key cannot be foreseen, so both are left out."""
    for lexeme, rule, _ in states.pushdown.closure(position):
        if isinstance(lexeme, Capture):
            if isinstance(rule, OpenKey):
                keys = rule.before.layout.spellings(rule.before.places, rule.before.loose)
                yield from (key[len(lexeme.raw) :] for key in keys if key.startswith(lexeme.raw))
        else:
            yield from (bytes((byte,)) for byte in lexeme.next_bytes() if byte < 0x80 and byte != _BACKSLASH)


def _successors(states: States, position: Position) -> Iterator[Position]:
    """By every token where there are few, and otherwise by single bytes and by declared keys."""
    tokens = Matcher(states, position).allowed_token_ids()
    if len(tokens) <= _FEW_TOKENS:
        return (states.step(position, token) for token in tokens.tolist())
    return (states.pushdown.feed(position, text) for text in _texts_worth_trying(states, position))


def precompute(states: States, max_states: int) -> int:
    """Visit positions breadth first, and return how many."""
    horizon = states.vocabulary.cache.longest
    queue, seen = [states.start], set[Hashable]()
    for position in queue:
        for following in dict.fromkeys(filter(None, _successors(states, position))):
            if len(queue) >= max_states:
                break
            identity = frozenset(_identity(thread, horizon) for thread in following)
            if identity not in seen:
                seen.add(identity)
                queue.append(following)
            else:
                states.masks.of(following)
    return len(queue)
