"""A summary as tables of text, for the terminal and the report."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from simulator.experiments.summary import Measurement, Summary

NOTE = "In brackets: 95% intervals over requests. Differences in shares are in percentage points."


class Table(NamedTuple):
    title: str
    header: list[str]
    """A heading may have two lines."""
    rows: list[list[str]]


def tables(summary: Summary) -> Iterator[Table]:
    for model in summary.study.models:
        yield from (table for table in _tables_of(summary, model) if table.rows)


def _tables_of(summary: Summary, model: str) -> Iterator[Table]:
    study = summary.study
    names = [condition.name for condition in study.conditions]
    conditions = [("", name) for name in names]

    def row(label: str, metric: str, columns: list[tuple[str, str]], group: str = "") -> list[list[str]]:
        found = [summary.get(metric, name, baseline=baseline, group=group, model=model) for baseline, name in columns]
        return [[label, *(_cell(summary, each) for each in found)]] if any(found) else []

    rows = []
    for metric in summary.metrics:
        rows += row(f"  {metric.partition(': ')[2]}" if ": " in metric else metric, metric, conditions)
    seeds = f" × {len(study.seeds)} seeds" if len(study.seeds) > 1 else ""
    yield Table(f"{model}, {len(summary.requests)} requests{seeds}", ["", *names], rows)

    rows = []
    for metric in study.by_group:
        for group in summary.groups:
            rows += row(f"{metric}, {group}", metric, conditions, group)
    yield Table("By group", ["", *names], rows)

    rows = []
    for metric in summary.metrics:
        rows += row(metric, metric, list(study.pairs)) if ": " not in metric or metric in study.by_group else []
    yield Table("Paired differences", ["", *(f"{name}\n− {baseline}" for baseline, name in study.pairs)], rows)

    for alike in study.targets.values():
        drawn = [condition.name for condition in alike]
        rows = [
            [
                each.request.id,
                f"{math.exp(each.exact.log_valid):.2g}",
                *(f"{number:.2f}" for number in (each.exact.kl, each.exact.total_variation)),
                *(f"{number:.2f}" for number in (*map(each.distance, drawn), each.noise)),
            ]
            for each in summary.distortions
            if each.model == model and list(each.drawn) == drawn
        ]
        header = ["request", "P(valid)", "KL, nats", "exact masking", *drawn, "noise"]
        yield Table("Distance from the conditional distribution (total variation)", header, rows)


def _cell(summary: Summary, measurement: Measurement | None) -> str:
    if measurement is None:
        return "–"
    kind = summary.metrics[measurement.metric].kind
    scale, sign = 1 if kind == "mean" else 100, "+" if measurement.baseline else ""
    digits = 2 if kind == "mean" and measurement.metric != "tokens" else 0
    value, low, high = (
        f"{number * scale:{sign}.{digits}f}" if round(number * scale, digits) else f"{0:.{digits}f}"
        for number in (measurement.value, measurement.low, measurement.high)
    )
    unit = "%" if scale == 100 and not sign else ""
    # A rare event must not round to nothing, nor a common one to all.
    if unit and 0 < measurement.value < 1 and kind == "share":
        value = {"0": "<1", "100": ">99"}.get(value, value)
    return f"{value}{unit}" + ("" if math.isnan(measurement.low) else f" ({low}{' to ' if sign else '–'}{high})")
