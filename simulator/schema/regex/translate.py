"""From a pattern's tree to its language.

The tree first becomes a graph with empty moves and assertions. Each assertion about what follows is then an
obligation, a state of another automaton that runs alongside; each about what precedes takes one character of memory.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from simulator.errors import SchemaError
from simulator.schema.regex import charset
from simulator.schema.regex.charset import CharSet
from simulator.schema.regex.language import REJECT, Language, Work, complement, explore, of_words
from simulator.schema.regex.syntax import Anchor, Backreference, Chars, Choice, Concat, Look, Repeat, Tree

Obligations = frozenset[tuple[Language, int]]
Before = frozenset[CharSet] | None
"""Which of the sets that assertions look back at hold the previous character. None at the start of the text."""
State = tuple[int, Before, Obligations]

_FREE: Obligations = frozenset()
_IN_NO_SET: Before = frozenset()
_NOTHING_FOLLOWS = of_words([""])
_WORD_FOLLOWS = Language([[(charset.WORD, 1)], [(charset.ALL, 1)]], [REJECT, 0])
_NO_WORD_FOLLOWS = complement(_WORD_FOLLOWS)
_ACCEPT, _ACCEPT_ANY_TAIL = 0, 1
_MATCHED: State = (_ACCEPT_ANY_TAIL, None, _FREE)


@dataclass(slots=True)
class _Step:
    test: Chars | Anchor | Look | None
    targets: list[int]


class _Graph:
    def __init__(self, work: Work) -> None:
        self.work = work
        self.steps = [_Step(None, []), _Step(Chars(charset.ALL), [_ACCEPT_ANY_TAIL])]
        self.looked_back_at: dict[CharSet, None] = {}
        self.look_starts: dict[int, int] = {}
        self.look_languages: dict[tuple[int, Before], Language] = {}

    def add(self, test: Chars | Anchor | Look | None, targets: list[int]) -> int:
        self.work.spend(1)
        self.steps.append(_Step(test, targets))
        return len(self.steps) - 1

    def emit(self, tree: Tree, then: int) -> int:
        """Add the steps that match `tree` and go on to `then`. Return the first."""
        match tree:
            case Chars():
                pass
            case Concat(parts):
                self.work.spend(1)
                for part in reversed(parts):
                    then = self.emit(part, then)
                return then
            case Choice(options):
                return self.add(None, [self.emit(option, then) for option in options])
            case Repeat():
                return self.emit_repeat(tree, then)
            case Backreference(text):
                raise SchemaError(f"the back-reference {text} is beyond a finite automaton; spell the cases out")
            case Look(body, ahead=True) if id(tree) not in self.look_starts:
                self.look_starts[id(tree)] = self.emit(body, _ACCEPT_ANY_TAIL)
            case Look(Chars(chars), ahead=False):
                self.looked_back_at[chars] = None
            case Look(ahead=False):
                raise SchemaError("a lookbehind can be enforced only if it is a single character or class")
            case Anchor("boundary" | "non-boundary"):
                self.looked_back_at[charset.WORD] = None
        return self.add(tree, [then])

    def emit_repeat(self, tree: Repeat, then: int) -> int:
        if tree.most is None:
            first = self.add(None, [then])
            body = self.emit(tree.body, first)
            self.steps[first].targets.append(body)
            first, copies = (body, tree.least - 1) if tree.least else (first, 0)
        else:
            first, copies = then, tree.least
            for _ in range(tree.most - tree.least):
                first = self.add(None, [then, self.emit(tree.body, first)])
        for _ in range(copies):
            self.work.spend(1)
            first = self.emit(tree.body, first)
        return first

    def demand(self, test: Anchor | Look, before: Before) -> Language | bool:
        """Whether an assertion holds, or the language that the rest of the text must be in for it to hold."""
        if isinstance(test, Anchor):
            if test.kind in ("start", "end"):
                return before is None if test.kind == "start" else _NOTHING_FOLLOWS
            after_word = charset.WORD in (before or ())
            return _NO_WORD_FOLLOWS if after_word == (test.kind == "boundary") else _WORD_FOLLOWS
        if not test.ahead:
            assert isinstance(test.body, Chars)
            return (test.body.chars in (before or ())) != test.negated
        key = (self.look_starts[id(test)], before)
        if key not in self.look_languages:
            language = self.language(*key)
            self.look_languages[key] = complement(language) if test.negated else language
        return self.look_languages[key]

    def closure(self, start: int, before: Before, obligations: Obligations) -> Iterator[tuple[int, Obligations]]:
        """The steps that read a character or accept, as far as `start` reaches them without reading."""
        pending = [(start, obligations)]
        seen = set(pending)
        while pending:
            number, obligations = pending.pop()
            step = self.steps[number]
            if number == _ACCEPT or isinstance(step.test, Chars):
                yield number, obligations
                continue
            if step.test is not None:
                demand = self.demand(step.test, before)
                if not demand:
                    continue
                if isinstance(demand, Language):
                    obligations |= {(demand, 0)}
            for target in step.targets:
                if (target, obligations) not in seen:
                    seen.add((target, obligations))
                    pending.append((target, obligations))
        self.work.spend(len(seen) // 2)

    def moves(self, chars: CharSet, target: int, obligations: Obligations) -> Iterator[tuple[CharSet, State]]:
        if not (obligations or self.looked_back_at):
            yield chars, (target, None if target == _ACCEPT_ANY_TAIL else _IN_NO_SET, _FREE)
            return
        branches = [(chars, _FREE)]
        for language, state in obligations:
            self.work.spend(len(branches) * len(language.edges[state]))
            branches = [
                (common, rest if language.takes_anything(to) else rest | {(language, to)})
                for allowed, rest in branches
                for edge, to in language.edges[state]
                if (common := charset.intersect(allowed, edge))
            ]
        sets = tuple(self.looked_back_at)
        for allowed, rest in branches:
            if target == _ACCEPT_ANY_TAIL:
                yield allowed, (target, None, rest)
            elif not sets:
                yield allowed, (target, _IN_NO_SET, rest)
            else:
                for piece, holders in charset.divide(sets):
                    yield charset.intersect(allowed, piece), (target, frozenset(sets[i] for i in holders), rest)

    def expand(self, state: State) -> tuple[int, list[tuple[CharSet, State]]]:
        number, _, obligations = state
        step = self.steps[number]
        if number > _ACCEPT_ANY_TAIL and isinstance(step.test, Chars):
            return REJECT, list(self.moves(step.test.chars, step.targets[0], obligations))
        label = REJECT
        edges: list[tuple[CharSet, State]] = []
        for number, obligations in self.closure(*state):
            if number == _ACCEPT_ANY_TAIL and not obligations:
                return 0, [(charset.ALL, _MATCHED)]
            if number <= _ACCEPT_ANY_TAIL and all(language.labels[at] != REJECT for language, at in obligations):
                label = 0
            step = self.steps[number]
            if isinstance(step.test, Chars):
                edges += self.moves(step.test.chars, step.targets[0], obligations)
        return label, edges

    def language(self, start: int, before: Before) -> Language:
        first: State = (start, before, _FREE)
        if self.expand(first) == self.expand(_MATCHED):
            first = _MATCHED
        return explore(first, self.expand, self.work)


def language_of(tree: Tree, search: bool) -> Language:
    """The texts that match as a whole or, with `search`, that have a match somewhere."""
    graph = _Graph(Work())
    try:
        start = graph.emit(tree, _ACCEPT_ANY_TAIL if search else _ACCEPT)
        if search and not (isinstance(tree, Concat) and tree.parts[:1] == (Anchor("start"),)):
            start = graph.emit(Repeat(Chars(charset.ALL), 0, None), start)
        return graph.language(start, None)
    except RecursionError:
        raise SchemaError("the pattern's groups are nested too deeply") from None
