"""Where jobs run: in this process, or on a Dask cluster.

A pool takes jobs from the left of a queue until it is empty. The caller may add retries while it reads the outputs.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

from simulator.errors import InputError
from simulator.experiments.worker import Job, Output, Worker
from simulator.sampling import Model, load_model

_BATCHES_AT_ONCE = 8
"""Rows take each other's places in the loop, so it runs half empty only at the end of this many batches."""
_CONNECT_SECONDS = 10
_worker_lock = threading.Lock()


@dataclass(frozen=True)
class ModelChoice:
    name: str
    device: str
    dtype: str

    def load(self) -> Model:
        return load_model(self.name, device=self.device, dtype=self.dtype)


Pool: TypeAlias = Callable[[ModelChoice, deque[Job]], Generator[Output, None, None]]


def _take(queue: deque[Job], count: int) -> list[Job]:
    return [queue.popleft() for _ in range(min(count, len(queue)))]


def local_pool(batch_size: int, loaded: Model | None) -> Pool:
    def outputs(choice: ModelChoice, queue: deque[Job]) -> Generator[Output, None, None]:
        worker = Worker(loaded or choice.load())
        while queue:
            yield from worker.run(_take(queue, batch_size * _BATCHES_AT_ONCE), batch_size)

    return outputs


@contextmanager
def dask_pool(batch_size: int, address: str) -> Iterator[Pool]:
    """Workers need this package and the model, and none of the study's files: the client validates and writes."""
    try:
        import distributed
    except ImportError:
        raise InputError("a cluster needs Dask: pip install distributed") from None
    dask: Any = distributed
    try:
        dask.comm.get_address_host(address)  # A client that fails on the scheme takes 20 s to close.
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None

    def outputs(choice: ModelChoice, queue: deque[Job]) -> Generator[Output, None, None]:
        running = dask.as_completed(loop=client.loop)
        while queue or not running.is_empty():
            # Two batches for each worker, so that one waits while the other runs and retries are not left to the end.
            for _ in range(2 * max(len(client.nthreads()), 1) - running.count()):
                if jobs := _take(queue, batch_size):
                    running.add(client.submit(_Batch(choice, jobs, batch_size).run, pure=False))
            try:
                # If a worker dies, the scheduler gives its batches to another.
                yield from next(running).result()
            except dask.KilledWorker:
                raise InputError("one batch has killed several workers: do they have memory for the model?") from None

    with client:
        if not client.nthreads():
            logging.getLogger(__name__).warning("The cluster has no workers yet: waiting for one")
        yield outputs


@dataclass(frozen=True)
class _Batch:
    """Dask would look into a list of jobs for tasks to run."""

    choice: ModelChoice
    jobs: list[Job]
    batch_size: int

    def run(self) -> list[Output]:
        with _worker_lock:  # A pass of the model uses the whole device, however many threads the worker has.
            return list(_resident_worker(self.choice).run(self.jobs, self.batch_size))


@lru_cache(maxsize=1)
def _resident_worker(choice: ModelChoice) -> Worker:
    """One model's jobs end before the next one's start, so each process loads each model once."""
    return Worker(choice.load())
