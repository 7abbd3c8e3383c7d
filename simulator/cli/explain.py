"""`simulator explain`"""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from simulator.cli.constraint import ConstraintOptions
from simulator.cli.generation import GenerationOptions
from simulator.cli.groups import with_groups
from simulator.cli.output import note, print_result
from simulator.errors import InputError

if TYPE_CHECKING:
    from simulator.parts import Part
    from simulator.sampling.trace import Constraint, Trace


@with_groups
def explain(
    prompt: Annotated[
        str | None,
        typer.Argument(metavar="[PROMPT | TRACE]", help="The request; or, with no constraint, a saved trace."),
    ] = None,
    *,
    constraint: ConstraintOptions,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one self-contained page.")] = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the trace as JSON.")] = None,
    step: Annotated[int | None, typer.Option(min=1, help="Show the candidates of this step only.")] = None,
    automaton: Annotated[
        Literal["dot", "mermaid"] | None, typer.Option(help="Print the minimised automaton, and sample nothing.")
    ] = None,
    field: Annotated[
        str | None, typer.Option(help="With --automaton: one field, such as lines[0].price, or a JSON Pointer.")
    ] = None,
    compare: Annotated[bool, typer.Option(help="Under a schema, also sample with strict off.")] = True,
    generation: GenerationOptions,
) -> None:
    """Show an output token by token: what the model wanted, what was masked, and why."""
    if field is not None and not automaton:
        raise InputError("--field goes with --automaton")
    if automaton and (html or save or step):
        raise InputError("--automaton samples nothing, so it takes no --html, --save or --step")
    if prompt is not None and not constraint.given:
        if not os.path.exists(prompt):
            raise InputError("give a saved trace, or a prompt with one of --schema, --regex, --choice and --grammar")
        _check_outputs([html, save], [prompt])

        from simulator.sampling.trace import Trace

        trace = Trace.load(prompt)
        return _print_automaton(trace.constraint, automaton, field) if automaton else _show(trace, html, save, step)

    _check_outputs([html, save], [constraint.schema, constraint.grammar])
    part = constraint.load()
    if automaton:
        from simulator.sampling.tracer import constraint_of

        return _print_automaton(constraint_of(part), automaton, field)
    if prompt is None:
        raise InputError("give a prompt, or --automaton")
    trace = _sample(prompt, part, generation, compare and generation.strict and constraint.schema is not None)
    _show(trace, html, save, step)
    if trace.stop_reason != "complete":
        raise typer.Exit(1)


def _sample(prompt: str, part: Part, generation: GenerationOptions, with_strict_off: bool) -> Trace:
    model = generation.open_model(part)
    result = generation.generate(model, prompt, part, trace=True)
    assert result.trace is not None
    if not with_strict_off:
        return result.trace
    strict_off = replace(generation, strict=False, seed=result.settings.seed)
    return replace(result.trace, strict_off=strict_off.generate(model, prompt, part, trace=True).trace)


def _show(trace: Trace, html: Path | None, save: Path | None, step: int | None) -> None:
    from simulator.explain import Page
    from simulator.explain.terminal import print_step, print_trace

    _write(save, trace.save)
    _write(html, lambda path: Page(trace).save(path))
    for path in filter(None, (save, html)):  # Only now, since a closed pipe ends the command.
        note(f"Wrote {path}")
    if step is None:
        print_trace(trace)
    else:
        print_step(trace, step)


def _print_automaton(constraint: Constraint, language: str, field: str | None) -> None:
    from simulator.explain.diagrams import Diagrams

    diagrams = Diagrams(constraint)
    diagram = diagrams.whole() if field is None else diagrams.of_field(field)
    print_result(diagram.to_dot() if language == "dot" else diagram.to_mermaid())


def _check_outputs(outputs: list[Path | None], inputs: list[str | None]) -> None:
    """Refuse before the model runs, and never write over an input."""
    taken = [os.path.realpath(name) for name in inputs if name and os.path.exists(name)]
    for path in filter(None, outputs):
        if os.path.isdir(path) or not os.path.isdir(path.parent):
            raise InputError(f"cannot write {path}: {'it is a folder' if os.path.isdir(path) else 'no such folder'}")
        if os.path.realpath(path) in taken:
            raise InputError(f"cannot write {path}: this command already uses that file")
        taken.append(os.path.realpath(path))


def _write(path: Path | None, save: Callable[[Path], None]) -> None:
    if path is None:
        return
    try:
        save(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
