"""Run what a folder lacks of a study, and summarise it."""

import hashlib
import json
import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from itertools import product
from operator import itemgetter
from pathlib import Path

from simulator.defaults import EXPERIMENT_BATCH_SIZE
from simulator.errors import InputError
from simulator.experiments.conditions import Condition
from simulator.experiments.dataset import Request
from simulator.experiments.pools import ModelChoice, dask_pool, local_pool
from simulator.experiments.report import write_report
from simulator.experiments.store import Record, Store, open_store
from simulator.experiments.study import Study, load_study
from simulator.experiments.summary import Summary
from simulator.experiments.verdicts import Grader
from simulator.experiments.worker import Job, Output
from simulator.sampling import Model
from simulator.sampling.chat import Message
from simulator.sampling.settings import check_count


@dataclass
class _Task:
    """A result in the making."""

    number: int
    model: str
    condition: Condition
    request: Request
    seed: int | None
    """None for the exact distributions."""
    attempts: list[Record] = field(default_factory=list)

    @property
    def key(self) -> Record:
        return {"model": self.model, "condition": self.condition.name, "request": self.request.id, "seed": self.seed}

    def job(self, wants_trace: bool) -> Job:
        turns: list[Message] = [{"role": "user", "content": self.request.prompt}]
        for attempt in self.attempts:
            errors = [fault["message"] for fault in attempt["faults"]]
            turns.append({"role": "assistant", "content": attempt["text"]})
            turns.append({"role": "user", "content": self.condition.feedback_on(self.request.prompt, errors)})
        # The same in every condition, which pairs them, and unrelated between requests.
        digest = hashlib.sha256(json.dumps([self.seed, self.request.id, len(self.attempts)]).encode()).digest()
        seed = None if self.seed is None else int.from_bytes(digest[:4])
        return Job(self.number, self.condition, tuple(turns), seed, wants_trace)


def run_experiment(
    study: Study | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    model: str | os.PathLike[str] | Model | None = None,
    limit: int | None = None,
    batch_size: int = EXPERIMENT_BATCH_SIZE,
    device: str = "auto",
    dtype: str = "auto",
    dask: str | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Summary:
    """Run a study into a folder, or resume it there, and write summary.csv and report.html.

    Args:
        study: a `Study`, a TOML file, or the name of a bundled study.
        model: a name, a folder or a loaded model, in place of the study's models.
        limit: use only this many requests, from the first on. A later run may raise it.
        dask: the address of a Dask scheduler.
        progress: called at the start and after each result, with the numbers done and wanted.
    """
    check_count("batch_size", batch_size)
    if limit is not None:
        check_count("limit", limit)
    loaded = model if isinstance(model, Model) else None
    if loaded and dask:
        raise InputError("workers load the model themselves: with dask, give its name")
    if not isinstance(study, Study):
        study = load_study(os.fspath(study))
    if model is not None:
        study = replace(study, models=(model.name if isinstance(model, Model) else os.fspath(model),))
    if "random" in study.models and (study.exact or any(each.sampler != "masked" for each in study.conditions)):
        raise InputError('"random" has no token probabilities, which exact, smc and cars need: use a real model')
    requests = study.requests[:limit]

    with open_store(Path(out), study.configuration() | {"dtype": dtype}) as store:
        tasks = list(_tasks(study, requests))
        waiting = _unfinished(tasks, store)
        done = len(tasks) - len(waiting)
        progress(done, len(tasks))
        graders = {condition.name: Grader(study.validator, condition) for condition in study.conditions}

        with dask_pool(batch_size, dask) if dask and waiting else nullcontext(local_pool(batch_size, loaded)) as pool:
            for name in dict.fromkeys(task.model for task in waiting):
                queue = deque(task.job(study.traces) for task in waiting if task.model == name)
                with closing(pool(ModelChoice(name, device, dtype), queue)) as outputs:
                    for output in outputs:
                        task = tasks[output.number]
                        if _record(task, output, graders[task.condition.name], store):
                            progress(done := done + 1, len(tasks))
                        else:
                            queue.appendleft(task.job(study.traces))

        summary = Summary(study, requests, store.results.records, store.distributions.records)
        summary.write_csv(store.folder / "summary.csv")
        write_report(summary, store)
        return summary


def _tasks(study: Study, requests: tuple[Request, ...]) -> Iterator[_Task]:
    """Request by request, so that a run which stops early still has whole pairs."""
    each: list[tuple[Condition, int | None]] = [(alike[0], None) for alike in study.targets.values()]
    each += product(study.conditions, study.seeds)
    for number, (model, request, (condition, seed)) in enumerate(product(study.models, requests, each)):
        yield _Task(number, model, condition, request, seed)


def _unfinished(tasks: list[_Task], store: Store) -> list[_Task]:
    """Each with the attempts that an earlier run made at it."""
    key_of = itemgetter(*tasks[0].key)
    waiting = {key_of(task.key): task for task in tasks}
    for record in store.results.records + store.distributions.records:
        waiting.pop(key_of(record), None)
    for record in store.retried.records:
        if task := waiting.get(key_of(record)):
            task.attempts = list(record["attempts"])
    return list(waiting.values())


def _record(task: _Task, output: Output, grader: Grader, store: Store) -> bool:
    """Whether the task is finished, and on disk."""
    values, request = output.values, task.request
    origin = task.key | {"environment": store.register(task.model, output.identity, output.environment)}
    if task.seed is None:
        store.distributions.append(origin | values)
        return True
    if output.trace:
        store.keep_trace(values["trace"], output.trace)
    last: Record = values | {"faults": grader.faults(values["text"], values["stop_reason"])}
    task.attempts.append(last)
    can_retry = len(task.attempts) <= task.condition.retries and last["stop_reason"] != "context_length"
    if last["faults"] and can_retry:
        store.retried.append(origin | {"attempts": task.attempts})
        return False
    store.results.append(
        origin
        | {key: last[key] for key in ("text", "stop_reason", "closed_early", "faults", "removed")}
        | {key: sum(attempt[key] for attempt in task.attempts) for key in ("tokens", "seconds")}
        | {"fields": grader.fields(last["text"], last["stop_reason"], request.expected), "attempts": task.attempts}
    )
    return True
