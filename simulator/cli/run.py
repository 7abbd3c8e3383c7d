"""`simulator run`"""

from typing import Annotated

import typer

from simulator.cli.constraint import ConstraintOptions
from simulator.cli.generation import GenerationOptions
from simulator.cli.groups import with_groups
from simulator.cli.output import note, print_result


@with_groups
def run(
    prompt: Annotated[str, typer.Argument(metavar="PROMPT", help="The request, in plain language.")],
    constraint: ConstraintOptions,
    generation: GenerationOptions,
) -> None:
    """Print one output that fits a schema, a regex, a choice or a grammar."""
    part = constraint.load()
    result = generation.generate(generation.open_model(part), prompt, part)
    if result.stop_reason != "complete":
        note(f"Cut off after {len(result.token_ids)} tokens ({result.stop_reason}): {result.text}")
        raise typer.Exit(1)
    if result.closed_early:
        note(f"Closed early to fit {len(result.token_ids)} tokens: the output is valid, but the model had not finished")
    print_result(result.text)
