"""`simulator experiment`"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simulator.cli.generation import DeviceOption, DtypeOption
from simulator.cli.output import note, print_result, printable
from simulator.defaults import EXPERIMENT_BATCH_SIZE
from simulator.errors import InputError

if TYPE_CHECKING:
    from simulator.experiments.tables import Table


def experiment(
    study: Annotated[
        str, typer.Argument(metavar="NAME_OR_TOML", help="meridian, required-fields, retry, distortion, or a file.")
    ],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the results here, or resume them.")] = None,
    model: Annotated[str | None, typer.Option(help="Use this model in place of the study's.")] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", help="Use only the first N requests.")] = None,
    batch_size: Annotated[int, typer.Option(help="How many outputs to sample at once.")] = EXPERIMENT_BATCH_SIZE,
    dask: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the cluster of this scheduler.")] = None,
    copy_to: Annotated[Path | None, typer.Option(metavar="DIR", help="Copy a bundled study, to vary it.")] = None,
    device: DeviceOption = "auto",
    dtype: DtypeOption = "auto",
) -> None:
    """Run a study, and print its table with error bars."""
    if (out is None) == (copy_to is None):
        raise InputError("give either --out DIR, to run the study, or --copy-to DIR, to copy its files")

    from simulator.experiments import run_experiment
    from simulator.experiments.study import copy_study
    from simulator.experiments.tables import NOTE, tables

    if copy_to is not None:
        print_result(str(copy_study(study, copy_to)))
    if out is None:
        return
    try:
        with _progress_bar() as progress:
            summary = run_experiment(
                study,
                out,
                model=model,
                limit=limit,
                batch_size=batch_size,
                device=device,
                dtype=dtype,
                dask=dask,
                progress=progress,
            )
    except KeyboardInterrupt:
        note("Stopped. The same command resumes the run.")
        raise typer.Exit(130) from None
    print_result("\n\n".join([summary.study.title, *map(_aligned, tables(summary)), NOTE]))
    note(f"Report: {out / 'report.html'}")


def _aligned(table: Table) -> str:
    from rich.cells import cell_len

    header = list(zip_longest(*(name.split("\n") for name in table.header), fillvalue=""))
    rows = [[printable(" ".join(cell.splitlines())) for cell in row] for row in [*header, *table.rows]]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    rows.insert(len(header), ["-" * width for width in widths])
    lines = [table.title]
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join([row[0] + gaps[0], *(gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))]))
    return "\n".join(lines)


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal. A log gets a line for each tenth."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=Console(stderr=True), disable=not sys.stderr.isatty(), speed_estimate_period=300)
    tenths = set()

    def show(done: int, total: int) -> None:
        if not bar.task_ids:
            bar.add_task("", total=total, completed=done)
        bar.update(bar.task_ids[0], completed=done)
        if bar.disable and done * 10 // total not in tenths:
            tenths.add(done * 10 // total)
            note(f"{done} of {total} results")

    with bar:
        yield show
