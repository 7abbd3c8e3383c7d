"""What a model and a grammar say about the next token, for the tools that tell masking from conditioning.

They all mean the same thing by the model's distribution: a softmax over the whole vocabulary at the given temperature,
token by token, the stop token included. Forced text is never skipped, since its probability is part of an output's.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from simulator.automaton.parts import Part
from simulator.errors import InputError
from simulator.masks import Grammar
from simulator.sampling.chat import Prompt
from simulator.sampling.decoding import Row, check_row
from simulator.sampling.model import Model, Predictor
from simulator.sampling.settings import Settings

_CACHE_BYTES = 1 << 28
_ENTRY_BYTES = 512


class NextToken(NamedTuple):
    """What the model and the mask say at one step."""

    tokens: NDArray[np.intp]
    """The allowed ones."""
    log_probabilities: NDArray[np.float64]
    """Of those tokens, before masking."""
    log_allowed: float
    """Of all of them together."""


class NextTokens:
    """The `NextToken` at each point of the outputs for one prompt, grammar and temperature. Recent ones are kept."""

    def __init__(self, predict: Predictor) -> None:
        self._predict = predict
        self._known: OrderedDict[tuple[int, ...], NextToken] = OrderedDict()
        self._bytes = 0

    def __call__(self, rows: Sequence[Row]) -> list[NextToken]:
        """At most one pass of the model."""
        keys = [tuple(row.tokens) for row in rows]
        found = {key: self._known[key] for key in keys if key in self._known}
        for key in found:
            self._known.move_to_end(key)
        if new := {key: row for key, row in zip(keys, rows, strict=True) if key not in found}:
            batch = self._predict([row.prompt + row.tokens for row in new.values()])
            for (key, row), logits in zip(new.items(), batch, strict=True):
                found[key] = self._known[key] = _next_token(row, logits)
                self._bytes += _size(found[key])
            while self._bytes > _CACHE_BYTES:
                self._bytes -= _size(self._known.popitem(last=False)[1])
        return [found[key] for key in keys]


def _size(next_token: NextToken) -> int:
    return next_token.tokens.nbytes + next_token.log_probabilities.nbytes + _ENTRY_BYTES


def _next_token(row: Row, logits: NDArray[np.float32]) -> NextToken:
    scaled = logits.astype(np.float64) / row.settings.temperature
    tokens = row.matcher.allowed_token_ids()
    log_probabilities = scaled[tokens] - log_sum(scaled)
    log_allowed = log_sum(log_probabilities)
    if not np.isfinite(log_allowed):
        raise InputError("the model gave no finite score to the allowed tokens")
    return NextToken(tokens, log_probabilities, log_allowed)


def log_sum(logs: NDArray[np.float64]) -> float:
    top = float(logs.max(initial=-np.inf))
    return top if not np.isfinite(top) else top + float(np.log(np.exp(logs - top).sum()))


def pick(log_weights: NDArray[np.float64], uniform: float) -> int:
    """The index on which a number from [0, 1) falls. Never one of weight 0."""
    running = np.exp(log_weights - log_weights.max()).cumsum()
    return int(np.searchsorted(running / running[-1], uniform, side="right"))


class DistributionArguments(TypedDict, total=False):
    """As for `Model.generate`, but the temperature is 1 by default and must be above 0."""

    schema: Any
    grammar: Grammar | Part | None
    temperature: float


class SamplerArguments(DistributionArguments, total=False):
    max_tokens: int
    seed: int | None


def first_row(
    model: Model,
    prompt: Prompt,
    schema: Any = None,
    grammar: Grammar | Part | None = None,
    *,
    temperature: float = 1.0,
    max_tokens: int = Settings().max_tokens,
    seed: int | None = None,
) -> tuple[Row, Callable[[str], Any]]:
    """The empty output, from which all others fork, and what gives a complete one its value."""
    settings = Settings(max_tokens=max_tokens, temperature=temperature, seed=seed, skip_forced=False)
    if not settings.temperature:
        raise InputError("temperature must be above 0: at 0 there is no distribution to condition")
    (row,), parse = model.prepare([prompt], schema, grammar, True, [settings])
    row.asks_to_stop = True
    check_row(model, row)
    return row, parse
