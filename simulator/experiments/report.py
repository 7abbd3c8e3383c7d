"""One self-contained page: plots, tables, and every output with its trace."""

import base64
import gzip
import json
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from simulator.errors import InputError
from simulator.experiments.metrics import is_right
from simulator.experiments.plots import distribution_plot, metrics_plot
from simulator.experiments.store import Record, Store, write_whole
from simulator.experiments.summary import Summary
from simulator.experiments.tables import NOTE, tables
from simulator.explain.page import components
from simulator.explain.view import view_of
from simulator.sampling.trace import Trace

_COMPRESSION = 4
"""The default level takes up to seven times as long, to save a seventh of the size."""
_PLOTS = (
    ("rejected", "accepted and right", "accepted but wrong", "cut off"),
    ("field accuracy", "invented values", "false nulls", "probability removed"),
)


def write_report(summary: Summary, store: Store) -> None:
    study = summary.study
    names = {attempt["trace"] for result in summary.results for attempt in result["attempts"] if attempt["trace"]}
    requests = {request.id: request for request in summary.requests}
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["json"] = lambda value, indent=None: json.dumps(value, ensure_ascii=False, indent=indent)
    page = environment.get_template("report.html").render(
        study=study,
        plots={
            model: list(filter(None, (metrics_plot(summary, model, metrics) for metrics in _PLOTS)))
            for model in study.models
        },
        tables=list(tables(summary)),
        note=NOTE,
        distortions=[(each, distribution_plot(each)) for each in summary.distortions],
        requests=[
            (requests[name], _distinct(list(results)))
            for name, results in groupby(summary.results, key=lambda result: result["request"])
        ],
        views={name: view for name in sorted(names) if (view := _packed_view(store.trace_path(name)))},
        components=components() if names else "",
        manifest=store.manifest,
    )
    write_whole(store.folder / "report.html", page)


def _distinct(results: list[Record]) -> list[Record]:
    """Seeds with the same outputs are shown once."""
    shown: dict[object, Record] = {}
    for result in results:
        key = result["model"], result["condition"], *((each["text"], each["trace"]) for each in result["attempts"])
        verdict = "rejected" if result["faults"] else "accepted" if is_right(result) else "wrong"
        shown.setdefault(key, result | {"verdict": verdict, "seeds": []})["seeds"].append(result["seed"])
    return list(shown.values())


def _packed_view(path: Path) -> str | None:
    """Compressed, so that the page opens quickly and unpacks only the trace that is asked for."""
    try:
        view = view_of(Trace.load(path))
    except InputError:  # Deleting traces to save space must not lock the results away.
        return None
    return base64.b64encode(gzip.compress(json.dumps(view).encode(), _COMPRESSION, mtime=0)).decode()
