"""The masked and the conditional distribution over a small finite language, by enumeration.

An output's probability is a sum over all its tokenisations, which number millions for a short JSON object. Token
prefixes are therefore scored in the order of what is at stake in them, until all the rest could change little.
"""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from simulator.automaton.pushdown import Pushdown
from simulator.errors import InputError
from simulator.masks import Grammar
from simulator.sampling.chat import Prompt
from simulator.sampling.decoding import Row, extend
from simulator.sampling.model import Model
from simulator.sampling.next_tokens import DistributionArguments, NextTokens, first_row, log_sum

DEFAULT_TOLERANCE = 1e-4
_MOST_OUTPUTS = 1000
_MOST_BYTE_PREFIXES = 20_000
_MOST_SCORED = 20_000
_WAVE = 32
_LARGEST_LOG = 600.0


class Outcome(NamedTuple):
    """One output, or one value, under both distributions."""

    text: str
    conditional: float
    """Its probability under the unmasked model, given that the output is valid."""
    masked: float
    """Its probability when each token is drawn under the mask."""


@dataclass(frozen=True)
class Distribution:
    """What `exact_distribution` returns."""

    outcomes: tuple[Outcome, ...]
    """The likeliest under the conditional distribution first."""
    log_valid: float
    """The log of the probability that the unmasked model writes a valid output."""
    kl: float
    """KL(masked ‖ conditional), in nats."""
    error: float
    """The share of either distribution that lies in tokenisations which were left out, at most."""

    @property
    def total_variation(self) -> float:
        return sum(abs(outcome.masked - outcome.conditional) for outcome in self.outcomes) / 2

    def options(self, field: str | None = None) -> list[Outcome]:
        """The probabilities of each JSON value, or of each value of one field. A string is given without its quotes."""
        totals: dict[str, tuple[float, float]] = {}
        labels = {}
        for text, conditional, masked in self.outcomes:
            try:
                value = json.loads(text) if field is None else json.loads(text)[field]
            except (ValueError, LookupError, TypeError):
                wanted = "JSON" if field is None else f"a JSON object with the field {field!r}"
                raise InputError(f"the output {text!r} is not {wanted}") from None
            key = json.dumps(value, ensure_ascii=False, sort_keys=True)
            labels[key] = value if isinstance(value, str) else key
            earlier = totals.get(key, (0.0, 0.0))
            totals[key] = earlier[0] + conditional, earlier[1] + masked
        return _ranked(Outcome(labels[key], *pair) for key, pair in totals.items())


def exact_distribution(
    model: Model, prompt: Prompt, *, tolerance: float = DEFAULT_TOLERANCE, **arguments: Unpack[DistributionArguments]
) -> Distribution:
    """Both distributions over the outputs of a schema or grammar. With `tolerance=0` no tokenisation is left out.

    The other arguments are `schema`, `grammar` and `temperature` (1 by default).
    """
    if not 0 <= tolerance < 1:
        raise InputError(f"tolerance must be at least 0 and below 1, not {tolerance!r}")
    first, _ = first_row(model, prompt, max_tokens=model.context_length, **arguments)
    usual = [model.encode_text(text.decode(errors="replace")) for text in language(first.grammar)]
    search = _Search(first, usual)
    with model.predictor() as predict:
        next_tokens, scored = NextTokens(predict), 0
        while wave := search.next_wave(tolerance):
            if (scored := scored + len(wave)) > _MOST_SCORED:
                raise InputError(f"more than {_MOST_SCORED} token prefixes matter: raise the tolerance")
            search.expand(model, wave, next_tokens)
    return search.distribution()


def language(grammar: Grammar) -> list[bytes]:
    """Every output of a grammar that has few."""
    pushdown, texts = Pushdown(), []
    prefixes = [(b"", grammar.matcher().position)]
    for text, position in prefixes:
        if pushdown.is_complete(position):
            texts.append(text)
        for byte in sorted(pushdown.next_bytes(position)):
            if after := pushdown.feed(position, bytes([byte])):
                prefixes.append((text + bytes([byte]), after))
        if len(texts) > _MOST_OUTPUTS or len(prefixes) > _MOST_BYTE_PREFIXES:
            raise InputError(
                f"an exact distribution needs a finite language of at most {_MOST_OUTPUTS} outputs and "
                f"{_MOST_BYTE_PREFIXES} prefixes, and this one is larger: use enums, or sample with SMC or CARS"
            )
    return texts


class _Prefix(NamedTuple):
    parent: Row
    token: int | None
    """None for the empty output."""
    text: bytes
    log_model: float
    log_masked: float
    is_usual: bool
    """It starts the tokenizer's own spelling of an output. These go first, so that every output is found."""


class _Search:
    def __init__(self, first: Row, usual: Iterable[list[int]]) -> None:
        self._usual = {tuple(tokens[:end]) for tokens in usual for end in range(len(tokens) + 1)}
        self._open = [_Prefix(first, None, b"", 0.0, 0.0, True)]
        self._found: dict[bytes, tuple[float, float]] = {}

    def next_wave(self, tolerance: float) -> list[_Prefix]:
        stakes = self._stakes()
        if not len(stakes) or (tolerance and stakes.sum() <= tolerance):
            return []
        order = np.argsort(-stakes, kind="stable")
        # Leave out the prefixes that the tolerance will cover in any case.
        needed = int((stakes[order][::-1].cumsum() >= tolerance / 2).sum())
        prefixes, count = [self._open[index] for index in order], min(needed, _WAVE)
        self._open = prefixes[count:]
        return prefixes[:count]

    def expand(self, model: Model, wave: list[_Prefix], next_tokens: NextTokens) -> None:
        rows = [prefix.parent.fork() for prefix in wave]
        for prefix, row in zip(wave, rows, strict=True):
            if prefix.token is not None:
                extend(model, row, prefix.token)
            if row.stop_reason:
                raise InputError("the prompt leaves too little of the model's context for these outputs")
        for prefix, row, step in zip(wave, rows, next_tokens(rows), strict=True):
            for token, log in zip(step.tokens.tolist(), step.log_probabilities.tolist(), strict=True):
                logs = prefix.log_model + log, prefix.log_masked + log - step.log_allowed
                if log == -math.inf:
                    continue
                if token in model.vocabulary.stop_ids:
                    earlier = self._found.get(prefix.text, (-math.inf, -math.inf))
                    self._found[prefix.text] = tuple(np.logaddexp(earlier, logs).tolist())
                else:
                    text = prefix.text + model.vocabulary.decode((token,))
                    self._open.append(_Prefix(row, token, text, *logs, (*row.tokens, token) in self._usual))

    def _log_valid(self) -> float:
        return log_sum(np.array([log_model for log_model, _ in self._found.values()]))

    def _stakes(self) -> NDArray[np.float64]:
        """What each open prefix could add to the two distributions.

        That counts for more where one distribution makes an output likely and the other does not, because the
        divergence then depends on the relative error of the small probability.
        """
        if not self._found or any(prefix.is_usual for prefix in self._open):
            return np.array([math.inf if prefix.is_usual or not self._found else 0.0 for prefix in self._open])
        log_valid = self._log_valid()
        ratios: dict[bytes, list[float]] = defaultdict(lambda: [1.0, 1.0])
        for text, (log_model, log_masked) in self._found.items():
            gap = log_masked - log_model + log_valid
            for end in range(len(text) + 1):
                ratios[text[:end]][0] += _exp(gap)
                ratios[text[:end]][1] += _exp(-gap)
        return np.array(
            [
                _exp(prefix.log_model - log_valid) * ratios[prefix.text][0]
                + _exp(prefix.log_masked) * ratios[prefix.text][1]
                for prefix in self._open
            ]
        )

    def distribution(self) -> Distribution:
        log_valid = self._log_valid()
        log_total = log_sum(np.array([log_masked for _, log_masked in self._found.values()]))
        logs = {text: (pair[0] - log_valid, pair[1] - log_total) for text, pair in self._found.items()}
        left_out = (
            sum(_exp(prefix.log_model - log_valid) for prefix in self._open),
            sum(_exp(prefix.log_masked) for prefix in self._open),
        )
        return Distribution(
            tuple(_ranked(Outcome(text.decode(), *map(math.exp, pair)) for text, pair in logs.items())),
            log_valid,
            kl=max(sum(math.exp(masked) * (masked - conditional) for conditional, masked in logs.values()), 0.0),
            error=max(left_out),
        )


def _exp(log: float) -> float:
    return math.exp(min(log, _LARGEST_LOG))


def _ranked(outcomes: Iterable[Outcome]) -> list[Outcome]:
    return sorted(outcomes, key=lambda outcome: (-outcome.conditional, outcome.text))
