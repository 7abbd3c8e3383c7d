"""The token budget: a way to finish a row, in few tokens, that is kept at hand while the model writes."""

from collections.abc import Mapping
from functools import lru_cache
from weakref import WeakKeyDictionary

from simulator.automaton.finish import Finisher
from simulator.automaton.parts import marker_bytes
from simulator.masks import Matcher, Vocabulary

_tables: WeakKeyDictionary[Vocabulary, tuple[Mapping[bytes, int], int]] = WeakKeyDictionary()


class Closer:
    """Keeps what it has found, so use one for a whole run of the loop."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        if vocabulary not in _tables:
            ids = {text: token for token, text in enumerate(vocabulary.tokens) if text}
            ids |= {marker_bytes(text): token for token, text in vocabulary.markers.items()}
            _tables[vocabulary] = ids, max(map(len, ids))
        self._ids, self._longest = _tables[vocabulary]
        self._finisher = Finisher()
        self._tokenise = lru_cache(1024)(self._fewest_tokens)

    def closing(self, matcher: Matcher, room: int) -> tuple[int, ...] | None:
        """At most `room` tokens after which the matcher is complete, or None if the short way to finish needs more."""
        most_bytes = room * self._longest
        text = self._finisher.finish(matcher.position, most_bytes + 1)
        tokens = self._tokenise(text) if len(text) <= most_bytes else None
        return tokens if tokens is not None and len(tokens) <= room else None

    def _fewest_tokens(self, text: bytes) -> tuple[int, ...] | None:
        """The model never reads these tokens, so they need not be the tokenizer's own."""
        # For each offset that tokens can reach: how many it takes, and where the last one starts.
        best = {0: (0, 0)}
        for end in range(1, len(text) + 1):
            starts = range(max(end - self._longest, 0), end)
            if ways := [(best[at][0] + 1, at) for at in starts if at in best and text[at:end] in self._ids]:
                best[end] = min(ways)
        if len(text) not in best:
            return None
        tokens, end = [], len(text)
        while end:
            start = best[end][1]
            tokens.append(self._ids[text[start:end]])
            end = start
        return tuple(reversed(tokens))
