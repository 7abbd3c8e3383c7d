"""The `simulator` command. Results go to standard output, and everything else to standard error."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from simulator.cli.output import note, print_result
from simulator.errors import InputError
from simulator.sources import users_modules

COMMANDS = [
    "check",
    "demo",
    "experiment",
    "explain",
    "run",
    "serve",
    "why",
]
"""Each is a function in the module of the same name, which imports what is slow only when the command runs."""


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print_result(f"strict-simulator {version('strict-simulator')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """The options that come before a command."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="simulator",
        help="Grammar-constrained sampling for local models, and an offline simulator of strict tool use.",
        callback=_options,
        context_settings={"help_option_names": ["-h", "--help"]},
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in COMMANDS:
        module = import_module(f"simulator.cli.{name}")
        app.command(name, context_settings=getattr(module, "CONTEXT_SETTINGS", None))(getattr(module, name))
    return app


def _skip_last_collection() -> None:
    """It takes a tenth of a short command. A user's module may need it, and Triton warns of leaks without it."""
    if not users_modules and "torch" not in sys.modules:
        gc.freeze()


def main() -> None:
    # Most objects belong to Numba and torch, and never die. By default, going over them takes up to a third of a run.
    gc.set_threshold(20_000)
    atexit.register(_skip_last_collection)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller, as with `2>&-`
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    try:
        build_app()(prog_name="simulator")
    except (InputError, OSError) as error:
        note("error: " + " ".join(str(error).splitlines()))
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    except SystemExit as stop:
        # Typer and Rich answer a closed pipe with 1, which here is a verdict.
        if isinstance(stop.__context__, BrokenPipeError):
            sys.exit(141)
        raise
