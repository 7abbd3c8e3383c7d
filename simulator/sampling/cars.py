"""Constrained adaptive rejection sampling, after Parys et al. (arXiv 2510.01902).

A trial draws from the unmasked model, less the prefixes known to be invalid, and is rejected if it leaves the grammar.
A trie holds the prefixes that trials have visited, each with the probability of getting from it to an end without
meeting a known invalid prefix. Within a trial, every valid output then keeps its probability times one common factor,
so an accepted one is exact. The trie changes only between rounds of trials.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from simulator.errors import InputError
from simulator.sampling.chat import Prompt
from simulator.sampling.decoding import DEFAULT_BATCH_SIZE, Row, decode
from simulator.sampling.model import Model, result_of
from simulator.sampling.next_tokens import NextToken, NextTokens, SamplerArguments, first_row, log_sum, pick
from simulator.sampling.result import Result
from simulator.sampling.settings import check_count

DEFAULT_MAX_REJECTIONS = 1000


@dataclass(frozen=True)
class Draws:
    """What `cars` returns."""

    results: tuple[Result, ...]
    """Independent of each other, and all complete."""
    rejections: int


class TooManyRejections(InputError):
    """`draws` holds what was accepted until then. Those are exact too."""

    def __init__(self, reason: str, draws: Draws) -> None:
        super().__init__(reason, draws)
        self.draws = draws

    def __str__(self) -> str:
        return str(self.args[0])


def cars(
    model: Model,
    prompt: Prompt,
    *,
    samples: int = 1,
    max_rejections: int = DEFAULT_MAX_REJECTIONS,
    **arguments: Unpack[SamplerArguments],
) -> Draws:
    """Draw exactly from the model's distribution given that its output is valid and ends within `max_tokens`.

    The other arguments are `schema`, `grammar`, `temperature` (1 by default), `max_tokens` and `seed`.

    Raises:
        TooManyRejections: `max_rejections` trials in a row were rejected, or no valid output fits.
    """
    check_count("samples", samples)
    check_count("max_rejections", max_rejections)
    row, parse = first_row(model, prompt, **arguments)
    with model.predictor() as predict:
        return run_trials(model, row, NextTokens(predict), samples, max_rejections, parse)


class _Prefix:
    __slots__ = ("children", "log_survival")

    def __init__(self) -> None:
        self.children: dict[int, _Prefix] = {}
        """By index among the allowed tokens."""
        self.log_survival = 0.0

    def log_weights(self, step: NextToken) -> NDArray[np.float64]:
        weights = step.log_probabilities.copy()
        weights[list(self.children)] += [child.log_survival for child in self.children.values()]
        return weights


def run_trials(
    model: Model, first: Row, next_tokens: NextTokens, samples: int, max_rejections: int, parse: Callable[[str], Any]
) -> Draws:
    """As `cars`, from a `first_row`. Runs with other seeds may share `next_tokens`."""
    root = _Prefix()
    results: list[Result] = []
    rejections = in_a_row = 0
    while len(results) < samples:
        if in_a_row >= max_rejections or root.log_survival == -math.inf:
            reason = f"{in_a_row} trials in a row were rejected: allow more with max_rejections, or use SMC"
            if root.log_survival == -math.inf:
                reason = f"no valid output fits in {first.settings.max_tokens} tokens and the model's context"
            raise TooManyRejections(reason, Draws(tuple(results), rejections))
        rows = [first.fork() for _ in range(min(samples - len(results), DEFAULT_BATCH_SIZE))]
        _run_round(model, rows, next_tokens, root)
        # In the order in which they started: the order in which they finish favours short outputs.
        for row in rows:
            if row.stop_reason == "complete":
                results.append(result_of(row, parse))
                in_a_row = 0
            else:
                rejections, in_a_row = rejections + 1, in_a_row + 1
    return Draws(tuple(results), rejections)


def _run_round(model: Model, rows: Sequence[Row], next_tokens: NextTokens, root: _Prefix) -> None:
    places = dict.fromkeys(rows, root)
    visited: dict[_Prefix, NextToken] = {}

    def move(row: Row, step: NextToken) -> int | None:
        prefix = places[row]
        visited[prefix] = step
        weights = prefix.log_weights(step)
        # On a first visit the survival is still 1, so this draws from the unmasked model. Later it cannot reject.
        if row.rng.random() >= math.exp(log_sum(weights) - prefix.log_survival):
            row.is_dropped = True
            return None
        index = pick(weights, row.rng.random())
        places[row] = prefix.children.setdefault(index, _Prefix())
        return int(step.tokens[index])

    def choose(live: Sequence[Row]) -> list[int | None]:
        return [move(row, step) for row, step in zip(live, next_tokens(live), strict=True)]

    for _ in decode(model, rows, len(rows), choose):
        pass
    for row, prefix in places.items():
        if row.stop_reason not in (None, "complete"):
            prefix.log_survival = -math.inf
    for prefix, step in reversed(visited.items()):  # Children first.
        prefix.log_survival = log_sum(prefix.log_weights(step))
