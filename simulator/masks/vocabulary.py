"""A model's tokens as bytes, with the caches that all of its grammars share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from simulator.automaton.parts import Alphabet, marker_bytes
from simulator.errors import InputError
from simulator.masks.splits import SplitCache
from simulator.masks.table import Table, Walker
from simulator.masks.tokenizers import read_tokenizer
from simulator.schema.regex import charset

_PRINTABLE = frozenset(range(0x20, 0x7F))
_CONTINUATIONS = frozenset(range(0x80, 0xC0))
_NEVER_IN_UTF8 = bytes((0xC0, 0xC1, *range(0xF5, 0x100)))


def _writable_characters(single_bytes: set[int]) -> charset.CharSet:
    """The characters that can be written a byte at a time."""
    ranges = [(byte, byte + 1) for byte in single_bytes if byte < 0x80]
    if single_bytes >= _CONTINUATIONS:
        for first, stop, bits, least in ((0xC2, 0xE0, 6, 0x80), (0xE0, 0xF0, 12, 0x800), (0xF0, 0xF5, 18, 0x10000)):
            for byte in single_bytes.intersection(range(first, stop)):
                lead = byte & (0x7F >> (bits // 6 + 1))
                ranges.append((max(lead << bits, least), min((lead + 1) << bits, charset.END)))
    return charset.of_ranges(ranges)


def _is_text(token: bytes) -> bool:
    return token.decode(errors="ignore").encode() == token


class Vocabulary:
    """The tokens of one model. Build it once, and share it between grammars and threads.

    Args:
        tokens: the bytes of each id, or None for an id that is never text.
        stop_ids: the tokens that end the output. They are allowed exactly when it is complete.
        size: the width of the model's logits, if that is more than the number of tokens.
        markers: the names of control tokens. One is allowed only where a grammar has a `Tag` with its name.
        cache_bytes: roughly how much memory the shared masks may take before they are dropped and made anew.
        warm_up: load the kernels and make the commonest masks now, so that the first output does not stall.
    """

    def __init__(
        self,
        tokens: Sequence[bytes | None],
        stop_ids: Iterable[int],
        *,
        size: int | None = None,
        markers: Mapping[int, str] | None = None,
        cache_bytes: int = 128 * 2**20,
        warm_up: bool = True,
    ) -> None:
        self.size = len(tokens) if size is None else size
        self.words = (self.size + 31) // 32
        """The length of a bitmask."""
        self.stop_ids = frozenset(stop_ids)
        if not all(0 <= token < self.size for token in self.stop_ids):
            raise InputError(f"the stop ids {sorted(self.stop_ids)} are not all among the {self.size} tokens")
        self.markers = {token: text for token, text in (markers or {}).items() if token < self.size}
        texts = [*tokens[: self.size], *[None] * (self.size - len(tokens))]
        for token in (*self.stop_ids, *self.markers):
            texts[token] = None
        self.tokens = tuple(texts)

        single_bytes = {text[0] for text in self.tokens if text and len(text) == 1}
        if missing := bytes(sorted(_PRINTABLE - single_bytes)):
            raise InputError(f"this vocabulary has no token for {missing.decode()!r:.60}, so it cannot write all JSON")
        tags = {token: text for token, text in self.markers.items() if token not in self.stop_ids}
        self.alphabet = Alphabet(_writable_characters(single_bytes), frozenset(tags.values()))
        symbols = self._symbols(tags, can_finish_characters=single_bytes >= _CONTINUATIONS)
        self.symbols = tuple([symbols.get(token, b"") for token in range(self.size)])
        """What the automaton reads for each token, or nothing if it never allows it."""

        self._table = Table.of_vocabulary(symbols, self.words)
        self._longest = max(map(len, symbols.values()))
        self._walker = Walker(len(symbols), self._longest)
        self.cache_bytes = cache_bytes
        self.new_cache()
        if warm_up:
            self.cache.warm_up()

    @classmethod
    def from_tokenizer(cls, tokenizer: Any, *, stop_ids: Iterable[int] = (), size: int | None = None) -> Vocabulary:
        """Read a fast Hugging Face tokenizer. `stop_ids` are added to its own end-of-sequence token."""
        tokens, markers = read_tokenizer(tokenizer)
        own_stop = () if tokenizer.eos_token_id is None else (tokenizer.eos_token_id,)
        return cls(tokens, (*own_stop, *stop_ids), size=size, markers=markers)

    def _symbols(self, tags: Mapping[int, str], can_finish_characters: bool) -> dict[int, bytes]:
        symbols = {token: text for token, text in enumerate(self.tokens) if text}
        for token, text in [item for item in symbols.items() if not item[1].isascii()]:
            if text.translate(None, _NEVER_IN_UTF8) != text or not (can_finish_characters or _is_text(text)):
                del symbols[token]
        return symbols | {token: marker_bytes(text) for token, text in tags.items()}

    def is_full(self) -> bool:
        return self.cache.rows.size > self.cache_bytes

    def new_cache(self) -> SplitCache:
        """Start an empty cache. Whoever still uses the old one keeps it alive."""
        self.cache = SplitCache(self._table, self._walker, self._longest, self.stop_ids)
        return self.cache

    def decode(self, ids: Iterable[int]) -> bytes:
        """The bytes of some tokens. A control token gives its name, and a stop token nothing."""
        return b"".join(
            [self.tokens[token] or self.markers.get(token, "").encode() for token in ids if token not in self.stop_ids]
        )


@cache
def byte_vocabulary() -> Vocabulary:
    """A token for each byte, for compiling a schema with no model."""
    return Vocabulary([*(bytes([byte]) for byte in range(256)), None], [256], warm_up=False)
