"""What is counted in a result."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from simulator.experiments.store import Record


class Metric(NamedTuple):
    name: str
    """A part of another metric is named "whole: part"."""
    kind: Literal["share", "probability", "mean"]
    tally: Callable[[Record], tuple[float, float]]
    """A numerator and a denominator. With a denominator of 0 the result does not count."""


_RIGHT = ("right", "right null")
_BY_FIELD = {
    "field accuracy": (_RIGHT, ("wrong", "invented", "false null", "no output")),
    "invented values": (("invented",), ("right null",)),
    "false nulls": (("false null",), ("right", "wrong")),
}
"""The verdicts that count for a metric, and those that count against it."""


def metrics_for(results: Sequence[Record]) -> Iterator[Metric]:
    """Those that have something to say about these results, in the order in which they are shown."""
    yield _share("rejected", lambda result: bool(result["faults"]))
    for cause, _ in sorted(Counter(cause for result in results for cause in _causes(result)).items(), key=_commonest):
        yield _rejected_for(cause)
    if any(len(result["attempts"]) > 1 for result in results):
        yield _share("rejected at first", lambda result: bool(result["attempts"][0]["faults"]))
        yield Metric("attempts", "mean", lambda result: (len(result["attempts"]), 1))
    yield Metric("accepted and right", "share", lambda result: _accepted(result, True))
    yield Metric("accepted but wrong", "share", lambda result: _accepted(result, False))

    verdicts = dict.fromkeys(pair for result in results for pair in result["fields"].items())
    fields = dict.fromkeys(field for field, _ in verdicts)
    for name, (counted, _) in _BY_FIELD.items():
        yield _of_fields(name, None)
        for field in fields if len(fields) > 1 else ():
            if name == "field accuracy" or (field, counted[0]) in verdicts:
                yield _of_fields(name, field)

    yield _share("cut off", lambda result: result["stop_reason"] in ("max_tokens", "context_length"))
    if any(result["closed_early"] for result in results):
        yield _share("closed early", lambda result: bool(result["closed_early"]))
    yield Metric("probability removed", "probability", lambda each: (each["removed"] or 0, each["removed"] is not None))
    yield Metric("tokens", "mean", lambda result: (result["tokens"], 1))
    yield Metric("seconds", "mean", lambda result: (result["seconds"], 1))


def is_right(result: Record) -> bool:
    return all(verdict in _RIGHT for verdict in result["fields"].values())


def _share(name: str, holds: Callable[[Record], bool]) -> Metric:
    return Metric(name, "share", lambda result: (holds(result), 1))


def _causes(result: Record) -> set[str]:
    return {fault["cause"] for fault in result["faults"]}


def _commonest(counted: tuple[str, int]) -> tuple[int, str]:
    return -counted[1], counted[0]


def _rejected_for(cause: str) -> Metric:
    return _share(f"rejected: {cause}", lambda result: cause in _causes(result))


def _accepted(result: Record, right: bool) -> tuple[float, float]:
    return (not result["faults"] and is_right(result) == right, 1) if result["fields"] else (0, 0)


def _of_fields(name: str, only: str | None) -> Metric:
    counted, others = _BY_FIELD[name]

    def tally(result: Record) -> tuple[float, float]:
        verdicts = result["fields"].values() if only is None else [result["fields"].get(only)]
        hits = sum(verdict in counted for verdict in verdicts)
        return hits, hits + sum(verdict in others for verdict in verdicts)

    return Metric(name if only is None else f"{name}: {only}", "share", tally)
