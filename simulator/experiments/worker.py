"""The part of an experiment that needs the model. Jobs and outputs are plain data, so it can run anywhere."""

from __future__ import annotations

import hashlib
import json
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from simulator.experiments.conditions import Condition
from simulator.experiments.provenance import environment_of, identity_of
from simulator.masks import compile_grammar
from simulator.sampling import Model, Result
from simulator.sampling.cars import TooManyRejections, run_trials
from simulator.sampling.chat import Message
from simulator.sampling.decoding import Chooser, Row, decode, extend
from simulator.sampling.exact import exact_distribution
from simulator.sampling.next_tokens import NextTokens, first_row
from simulator.sampling.recipe import instructions
from simulator.sampling.smc import run_particles
from simulator.sampling.tracer import Tracer


@dataclass(frozen=True)
class Job:
    number: int
    condition: Condition
    turns: tuple[Message, ...]
    """The request, and after a rejection each earlier answer with its feedback."""
    seed: int | None
    """None asks for the exact distributions in place of a sample."""
    wants_trace: bool = False


@dataclass(frozen=True)
class Output:
    number: int
    values: dict[str, Any]
    identity: dict[str, Any]
    environment: dict[str, Any]
    trace: dict[str, Any] | None = field(default=None, repr=False)


class _Setup:
    """What the jobs of one condition share."""

    def __init__(self, model: Model, condition: Condition) -> None:
        self.grammar = compile_grammar(condition.masks(), model.vocabulary)
        self.tracer = Tracer(model, self.grammar, condition.schema, condition.strict or condition.schema is None)
        self.opening: list[Message] = []
        if condition.system is not None:
            self.opening = [{"role": "system", "content": condition.system}] if condition.system else []
        elif condition.schema is not None:
            self.opening = instructions(condition.schema, model.profile)


class Worker:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._identity, self._environment = identity_of(model), environment_of(model)
        self._setups: dict[str, _Setup] = {}

    def run(self, jobs: Sequence[Job], batch_size: int) -> Iterator[Output]:
        """An output for each job, as it finishes."""
        traces: dict[str, tuple[dict[str, Any], float | None]] = {}
        masked: dict[Row, Job] = {}
        weighed: dict[tuple[str, tuple[int, ...]], list[Job]] = defaultdict(list)

        def output(
            job: Job, row: Row, seconds: float, stop_reason: str | None, chooser: Chooser | None = None
        ) -> Output:
            values = {
                "text": row.output.decode(errors="ignore"),
                "stop_reason": stop_reason,
                "closed_early": row.closed_early,
                "tokens": len(row.tokens),
                "seconds": round(seconds, 6),
                "sampling_seed": job.seed,
                "removed": None,
                "trace": None,
            }
            trace = None
            if job.wants_trace and row.stop_reason:
                # Seeds that give the same tokens share one trace.
                key = json.dumps([self._model.name, job.condition.name, row.prompt, row.tokens, row.closed_early])
                name = values["trace"] = hashlib.sha256(key.encode()).hexdigest()[:24]
                if name not in traces:
                    traces[name] = self._trace(job, row, chooser)
                trace, values["removed"] = traces[name]
            return Output(job.number, values, self._identity, self._environment, trace)

        for job in jobs:
            if job.seed is None:
                yield self._exact(job)
                continue
            row = self._row(job, job.seed)
            if len(row.prompt) >= self._model.context_length:
                yield output(job, row, 0, "context_length")
            elif job.condition.sampler == "masked":
                masked[row] = job
            else:
                weighed[job.condition.name, tuple(row.prompt)].append(job)
        if masked:
            with self._model.chooser() as chooser:
                for row, seconds in self._decode(list(masked), batch_size, chooser):
                    yield output(masked[row], row, seconds, row.stop_reason, chooser)
        for alike in weighed.values():
            for job, row, seconds in self._weigh(alike):
                yield output(job, row, seconds, row.stop_reason or "gave_up")

    def _setup(self, condition: Condition) -> _Setup:
        key = repr(condition)  # A cluster's worker outlives the run, so the name is not enough.
        if key not in self._setups:
            self._setups[key] = _Setup(self._model, condition)
        return self._setups[key]

    def _messages(self, job: Job) -> list[Message]:
        return [*self._setup(job.condition).opening, *job.turns]

    def _row(self, job: Job, seed: int) -> Row:
        prompt = self._model.encode_chat(self._messages(job))
        return Row(prompt, self._setup(job.condition).grammar, job.condition.settings(seed))

    def _decode(self, rows: list[Row], batch_size: int, choose: Chooser) -> Iterator[tuple[Row, float]]:
        """Each finished row, with its share of the steps that it took part in."""
        seconds = dict.fromkeys(rows, 0.0)

        def timed(live: Sequence[Row]) -> Sequence[int | None]:
            started = time.perf_counter()
            tokens = choose(live)
            share = (time.perf_counter() - started) / len(live)
            for row in live:
                seconds[row] += share
            return tokens

        # Side by side, rows compute their common prefix once: strict off and on share all until they differ.
        for row in decode(self._model, sorted(rows, key=lambda row: row.prompt), batch_size, timed):
            if row.stop_reason:
                yield row, seconds[row]

    def _weigh(self, jobs: list[Job]) -> Iterator[tuple[Job, Row, float]]:
        """Jobs that differ in their seeds alone share what the model said, and nothing that would change a draw."""
        model, condition = self._model, jobs[0].condition
        grammar, messages = self._setup(condition).grammar, self._messages(jobs[0])
        limits: dict[str, Any] = {"temperature": condition.temperature, "max_tokens": condition.max_tokens}
        with model.predictor() as predict:
            next_tokens = NextTokens(predict)
            for job in jobs:
                started = time.perf_counter()
                row, parse = first_row(model, messages, None, grammar, seed=job.seed, **limits)
                result: Result | None
                if condition.sampler == "smc":
                    result = run_particles(model, row, next_tokens, condition.particles, parse).sample
                else:
                    try:
                        (result,) = run_trials(model, row, next_tokens, 1, condition.max_rejections, parse).results
                    except TooManyRejections:
                        result = None
                if result:
                    stop = [min(model.vocabulary.stop_ids)] * (result.stop_reason == "complete")
                    for token in [*result.token_ids, *stop]:
                        extend(model, row, token)
                    row.stop_reason = result.stop_reason
                yield job, row, time.perf_counter() - started

    def _trace(self, job: Job, row: Row, chooser: Chooser | None) -> tuple[dict[str, Any], float | None]:
        """With the probability that the unmasked model would have left the grammar somewhere along this output."""
        trace = self._setup(job.condition).tracer.trace(row, job.turns, chooser=chooser)
        kept = [1 - step.removed for step in trace.steps if step.removed is not None]
        return trace.to_json(), round(1 - math.prod(kept), 6) if kept else None

    def _exact(self, job: Job) -> Output:
        grammar, temperature = self._setup(job.condition).grammar, job.condition.temperature
        found = exact_distribution(self._model, self._messages(job), grammar=grammar, temperature=temperature)
        return Output(job.number, asdict(found), self._identity, self._environment)
