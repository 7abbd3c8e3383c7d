"""`simulator why`"""

from __future__ import annotations

import gc
import json
from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from simulator.cli.constraint import ConstraintOptions
from simulator.cli.groups import with_groups
from simulator.cli.output import print_result
from simulator.errors import InputError

if TYPE_CHECKING:
    from simulator.masks.reasons import Outlook

CONTEXT_SETTINGS = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
"""So that -3 and -h are candidates."""
_OBJECTS_PER_COLLECTION = 500_000
"""More than a usual run makes. Nearly all of them live until it ends."""


@with_groups
def why(
    context: typer.Context,
    candidates: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CANDIDATE]...", help="Texts to try after the prefix, of one token or several."),
    ] = None,
    *,
    constraint: ConstraintOptions,
    prefix: Annotated[str, typer.Option(metavar="TEXT", help="The whole output so far.")] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    whitespace: Annotated[Literal["spaced", "compact", "any"], typer.Option(help="As in compile_schema.")] = "spaced",
    key_order: Annotated[Literal["schema", "any"], typer.Option(help="As in compile_schema.")] = "schema",
    dialect: Annotated[Literal["full", "claude"], typer.Option(help="As in compile_schema.")] = "full",
) -> None:
    """Say whether the masks allow each candidate, and why not. With none, say what may come next.

    Needs no model. Exits with 1 if any candidate is masked.
    """
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    _refuse_mistyped_options(candidates or [], context)
    part = constraint.load(whitespace=whitespace, dialect=dialect, key_order=key_order)
    if constraint.schema is None and (whitespace, key_order, dialect) != ("spaced", "schema", "full"):
        raise InputError("--whitespace, --key-order and --dialect go with --schema")

    from simulator.masks import byte_vocabulary, compile_grammar
    from simulator.masks.reasons import Explainer

    cursor = Explainer(compile_grammar(part, byte_vocabulary())).after(prefix)
    if not candidates:
        outlook = cursor.outlook()
        print_result(json.dumps(outlook._asdict(), ensure_ascii=False, indent=2) if as_json else _described(outlook))
        return

    verdicts = [(candidate, cursor.why(candidate)) for candidate in candidates]
    if as_json:
        fields = ("allowed", "reason", "pointer", "keyword")
        rows = [{"candidate": text} | {name: getattr(verdict, name) for name in fields} for text, verdict in verdicts]
        print_result(json.dumps(rows, ensure_ascii=False, indent=2))
    else:
        from simulator.explain.terminal import print_verdicts

        print_verdicts(verdicts)
    if not all(verdict.allowed for _, verdict in verdicts):
        raise typer.Exit(1)


def _refuse_mistyped_options(candidates: list[str], context: typer.Context) -> None:
    """They arrive as candidates, and the verdicts would then be about another prefix or grammar than was meant."""
    options = [name for parameter in context.command.params for name in parameter.opts]
    for name in (candidate.partition("=")[0] for candidate in candidates if candidate.startswith("--")):
        if name not in options and (close := get_close_matches(name, options, 1, cutoff=0.8)):
            raise InputError(f"there is no option {name}; did you mean {close[0]}?")


def _described(outlook: Outlook) -> str:
    following = [outlook.characters] * bool(outlook.characters) + ["the end of the output"] * outlook.may_stop
    lines = {
        "Rule:": outlook.rule.replace("\n", "\\n"),
        "Next:": ", or ".join(following),
        "Forced:": outlook.forced and repr(outlook.forced),
    }
    return "\n".join(f"{label:8}{text}" for label, text in lines.items() if text)
