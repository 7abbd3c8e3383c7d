"""Makes the trace of an output by going over its tokens again, so the decoding loop knows nothing of traces.

The model's cache still holds the output, and the second pass costs little more than its last layer.
"""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from simulator.automaton.lark.part import Lark
from simulator.automaton.parts import Choice, Json, Part, Regex
from simulator.errors import SchemaError
from simulator.masks import Grammar, Matcher, Vocabulary, compile_schema
from simulator.masks.reasons import Cursor, Explainer, Verdict
from simulator.sampling.chat import Prompt, plain_text
from simulator.sampling.decoding import Chooser, Row
from simulator.sampling.trace import Candidate, Constraint, Departure, LarkOptions, Step, Trace
from simulator.schema.documents import as_json_schema

if TYPE_CHECKING:
    from simulator.sampling.model import Model

LIKELIEST = 8
LIKELIEST_ALLOWED = 4
_ALLOWED = Verdict(True)
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


def token_text(vocabulary: Vocabulary, token: int) -> str:
    data = vocabulary.tokens[token]
    if data is None:
        return vocabulary.markers.get(token) or ("<stop>" if token in vocabulary.stop_ids else f"<token {token}>")
    return _STRAY_BYTE.sub(lambda byte: f"<0x{ord(byte[0]) & 0xFF:02X}>", data.decode(errors="surrogateescape"))


def constraint_of(part: Part, schema: Any = None) -> Constraint:
    """How a trace records a grammar. With strict off, `schema` is the one that was not enforced."""
    if isinstance(part, Json):
        source = part.schema if schema is None else as_json_schema(schema)
        return Constraint("schema", source, part.whitespace, part.key_order)
    if isinstance(part, Regex):
        return Constraint("regex", part.pattern)
    if isinstance(part, Choice):
        return Constraint("choice", list(part.strings))
    if isinstance(part, Lark):
        options = LarkOptions(part.start, part.max_whitespace, part.resolve_conflicts, part.imports)
        return Constraint("lark", part.source, lark_options=options)
    return Constraint("other")


def _softmax(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    weights: NDArray[np.float32] = np.exp(logits - logits.max())
    return weights / np.float32(weights.sum(dtype=np.float64))


def _largest(values: NDArray[np.float32], count: int) -> NDArray[np.intp]:
    return np.argpartition(values, -count)[-count:] if len(values) > count else np.arange(len(values))


def _rounded(probability: float) -> float:
    return min(max(float(f"{probability:.6g}"), 0.0), 1.0)


class Tracer:
    """Traces the outputs of one grammar, whoever chose their tokens. Use it from one thread at a time."""

    def __init__(self, model: Model, grammar: Grammar, schema: Any = None, strict: bool = True) -> None:
        self._model, self._vocabulary, self._strict = model, model.vocabulary, strict
        # A grammar of its own, whose masks are not yet made when they are timed.
        self._grammar = Grammar(grammar.part, grammar.vocabulary)
        self._constraint = constraint_of(grammar.part, None if strict else schema)
        self._row = np.empty(model.vocabulary.words, np.int32)
        self.explainer = Explainer(grammar)

    @cached_property
    def _unenforced(self) -> Cursor | None:
        """With strict off, the start of the schema in any layout."""
        if self._strict:
            return None
        try:
            grammar = compile_schema(self._constraint.source, self._vocabulary, whitespace="any", key_order="any")
        except SchemaError:
            return None
        return Explainer(grammar).start

    def trace(self, row: Row, prompt: Prompt = "", first: int = 0, chooser: Chooser | None = None) -> Trace:
        """The trace of a row's tokens so far. The steps before `first` are left out.

        While the loop is still running, its `chooser` has the cache that holds the row.
        """
        asked = [prompt] if isinstance(prompt, str) else [one["content"] for one in prompt if one["role"] == "user"]
        steps = tuple(self._steps(row, first, chooser))
        return Trace(
            model=self._model.name,
            prompt=plain_text(asked[-1]) if asked else "",
            constraint=self._constraint,
            strict=self._strict,
            settings=asdict(replace(row.settings, seed=row.seed)),
            vocabulary_size=self._vocabulary.size,
            text=row.output.decode(errors="ignore"),
            stop_reason=row.stop_reason,
            steps=steps,
            closed_early=row.closed_early,
            departure=self._departure(row.tokens, first),
        )

    def _departure(self, tokens: Sequence[int], first: int) -> Departure | None:
        cursor = self._unenforced
        for index, token in enumerate(tokens):
            if cursor is None:
                break
            verdict = cursor.why_token(token)
            if verdict.reason:
                departure = Departure(index - first, verdict.reason, verdict.pointer, verdict.keyword)
                return departure if index >= first else None
            cursor = cursor.after(self._vocabulary.symbols[token])
        return None

    def _steps(self, row: Row, first: int, chooser: Chooser | None) -> Iterator[Step]:
        vocabulary, matcher, tokens = self._vocabulary, self._grammar.matcher(), row.tokens
        for token in tokens[:first]:
            matcher.advance(token)
        cursor = self.explainer.after(b"".join(vocabulary.symbols[token] for token in tokens[:first]))
        offset = len(vocabulary.decode(tokens[:first]))
        lengths = range(len(row.prompt) + first, len(row.prompt) + len(tokens) + row.matcher.is_stopped)
        logits_along = getattr(chooser, "logits_along", self._model.logits_along)
        with closing(logits_along(row.prompt + tokens, lengths)) as all_logits:
            for index, logits in enumerate(all_logits, first):
                if index == len(tokens):
                    stop = max(sorted(vocabulary.stop_ids), key=lambda one: 0 if logits is None else logits[one])
                    yield self._step(matcher, cursor, stop, offset, logits)
                    return
                yield self._step(matcher, cursor, tokens[index], offset, logits)
                matcher.advance(tokens[index])
                cursor = cursor.after(vocabulary.symbols[tokens[index]])
                offset += len(vocabulary.decode(tokens[index : index + 1]))

    def _step(
        self, matcher: Matcher, cursor: Cursor, token: int, offset: int, logits: NDArray[np.float32] | None
    ) -> Step:
        vocabulary = self._vocabulary
        started = time.perf_counter_ns()
        matcher.fill_bitmask(self._row)
        mask_us = (time.perf_counter_ns() - started) / 1000
        is_allowed = np.unpackbits(self._row.view(np.uint8), bitorder="little").view(np.bool_)
        allowed = np.flatnonzero(is_allowed)

        removed, verdicts = None, [_ALLOWED]
        if logits is None:
            candidates = [Candidate(one, token_text(vocabulary, one), None, None) for one in self._some(allowed, token)]
        else:
            scores = logits[: vocabulary.size]
            before, after = _softmax(scores), _softmax(scores[allowed])
            removed = _rounded(float(before.sum(where=~is_allowed[: len(before)], dtype=np.float64)))
            shown = {
                token,
                *_largest(scores, LIKELIEST).tolist(),
                *allowed[_largest(after, LIKELIEST_ALLOWED)].tolist(),
            }
            ranked = sorted(shown, key=lambda one: (-scores[one], one != token, one))
            verdicts = [_ALLOWED if is_allowed[one] else cursor.why_token(one) for one in ranked]
            candidates = [
                Candidate(
                    one,
                    token_text(vocabulary, one),
                    _rounded(before[one]),
                    _rounded(after[allowed.searchsorted(one)]) if verdict.allowed else 0.0,
                    verdict.reason,
                    verdict.pointer,
                    verdict.keyword,
                )
                for one, verdict in zip(ranked, verdicts, strict=True)
            ]
        path, pointers = cursor.place(self._unenforced)
        data = vocabulary.tokens[token]
        return Step(
            token=token,
            text=token_text(vocabulary, token),
            offset=offset,
            path=path,
            pointers=pointers,
            allowed=len(allowed),
            removed=removed,
            forced=len(allowed) == 1 or (data is not None and matcher.forced_bytes().startswith(data)),
            overruled=not verdicts[0].allowed,
            in_value=verdicts[0].in_value,
            mask_us=round(mask_us, 2),
            candidates=tuple(candidates),
        )

    def _some(self, allowed: NDArray[np.intp], chosen: int) -> list[int]:
        """With no probabilities to rank by: the chosen token, then some from all over the mask, readable first."""
        spread = allowed[:: max(len(allowed) // (2 * LIKELIEST), 1)].tolist()
        spread.sort(key=lambda token: not (self._vocabulary.tokens[token] or b"").isascii())
        return list(dict.fromkeys([chosen, *spread]))[:LIKELIEST]
