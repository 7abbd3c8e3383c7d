"""How the keys and constants of a schema are written."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache
from json.encoder import encode_basestring, encode_basestring_ascii

from simulator.schema.regex import charset
from simulator.schema.regex.charset import CharSet


def text_spellings(text: str, writable: CharSet) -> tuple[bytes, ...]:
    """A string without its opening quote, as `json.dumps` writes it with and without `ensure_ascii`."""
    escaped = encode_basestring_ascii(text)[1:].encode()
    if len(escaped) == len(text) + 1:
        return (escaped,)
    plain = encode_basestring(text)[1:]
    if plain.encode() == escaped or not all(charset.contains(writable, ord(char)) for char in plain):
        return (escaped,)
    return plain.encode(), escaped


def spelled_texts(texts: Collection[str], writable: CharSet) -> dict[bytes, str]:
    """Each spelling with its text, in the order of the texts."""
    joined = "".join(texts)
    if len(encode_basestring_ascii(joined)) == len(joined) + 2:  # nothing to escape
        return dict(zip(('"\n'.join(texts) + '"').encode().split(b"\n"), texts, strict=False))
    return {spelling: text for text in texts for spelling in text_spellings(text, writable)}


@lru_cache(maxsize=256)
def spelled_amounts(amounts: frozenset[int | float], as_integers: bool) -> dict[bytes, int | float]:
    spellings: dict[bytes, int | float] = {}
    for amount in amounts:
        is_whole = amount == int(amount)
        if is_whole:
            spellings[b"%d" % int(amount)] = amount
        if not (is_whole and as_integers) and float(amount) == amount:
            spellings[repr(float(amount) + 0.0).encode()] = amount
    return spellings
