"""Sequential Monte Carlo, after Loula et al. (arXiv 2504.13139).

Particles draw under the mask. At each step a particle's weight is multiplied by the probability that the mask let
through, which is what masking divided by. When the weights grow uneven, the particles are resampled.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from simulator.sampling.chat import Prompt
from simulator.sampling.decoding import Row, decode
from simulator.sampling.model import Model, result_of
from simulator.sampling.next_tokens import NextToken, NextTokens, SamplerArguments, first_row, log_sum, pick
from simulator.sampling.result import Result
from simulator.sampling.settings import check_count

DEFAULT_PARTICLES = 16
_RESAMPLE_BELOW = 0.5
"""The effective share of the live particles."""


@dataclass(frozen=True)
class Particles:
    """What `smc` returns."""

    results: tuple[Result, ...]
    weights: tuple[float, ...]
    """They add up to 1. A particle that was cut off has weight 0."""
    sample: Result
    """One result, drawn by weight. It is cut off only if all are, and then all the weights are 0."""
    log_valid: float
    """The log of an unbiased estimate of the probability that the unmasked model writes a valid output."""


def smc(
    model: Model,
    prompt: Prompt,
    *,
    particles: int = DEFAULT_PARTICLES,
    **arguments: Unpack[SamplerArguments],
) -> Particles:
    """Approximate the model's distribution given that its output is valid and ends within `max_tokens`.

    With one particle, `sample` follows the masked distribution. With more, it tends to the conditional one.
    The other arguments are `schema`, `grammar`, `temperature` (1 by default), `max_tokens` and `seed`.
    """
    check_count("particles", particles)
    row, parse = first_row(model, prompt, **arguments)
    with model.predictor() as predict:
        return run_particles(model, row, NextTokens(predict), particles, parse)


def run_particles(
    model: Model, first: Row, next_tokens: NextTokens, count: int, parse: Callable[[str], Any]
) -> Particles:
    """As `smc`, from a `first_row`. Runs with other seeds may share `next_tokens`."""
    rows, rng = [first.fork() for _ in range(count)], first.rng
    log_weights = dict.fromkeys(rows, 0.0)

    def resample(live: Sequence[Row], ahead: list[NextToken]) -> list[NextToken]:
        """Only among the live rows, which keep their total weight: to copy a finished one would add nothing."""
        logs = np.array([log_weights[row] for row in live])
        total = log_sum(logs)
        if 1 / np.exp(2 * (logs - total)).sum() >= _RESAMPLE_BELOW * len(live):
            return ahead
        parents = [pick(logs, (stratum + rng.random()) / len(live)) for stratum in range(len(live))]
        for row, parent in zip(live, [live[index].fork() for index in parents], strict=True):
            row.become(parent)
            log_weights[row] = total - math.log(len(live))
        return [ahead[index] for index in parents]

    def choose(live: Sequence[Row]) -> list[int]:
        ahead = next_tokens(live)
        for row, step in zip(live, ahead, strict=True):
            log_weights[row] += step.log_allowed
        # The weights do not depend on this step's tokens, so resample first, and let copies draw apart.
        return [int(step.tokens[pick(step.log_probabilities, rng.random())]) for step in resample(live, ahead)]

    for _ in decode(model, rows, count, choose):
        pass
    results = tuple(result_of(row, parse) for row in rows)
    logs = np.array([log_weights[row] if row.stop_reason == "complete" else -math.inf for row in rows])
    total = log_sum(logs)
    if total == -math.inf:
        return Particles(results, (0.0,) * count, results[0], total)
    weights = tuple(np.exp(logs - total).tolist())
    return Particles(results, weights, results[pick(logs, rng.random())], total - math.log(count))
