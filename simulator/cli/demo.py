"""`simulator demo`"""

from typing import Annotated

import typer

from simulator.cli.generation import (
    DeviceOption,
    DtypeOption,
    ModelOption,
    SeedOption,
    TemperatureOption,
    finish,
    open_model,
)
from simulator.cli.output import print_result
from simulator.defaults import DEFAULT_MODEL
from simulator.resources import data_folder
from simulator.sources import load_schema

REQUEST = "Please stamp the structural drawing set DS-4417, revision 3, under licence PE 46196. It is due 2027-03-15."


def demo(
    request: Annotated[str, typer.Argument(help="Your own stamp request.", show_default=False)] = REQUEST,
    model: ModelOption = DEFAULT_MODEL,
    seed: SeedOption = 0,
    temperature: TemperatureOption = 0.0,
    device: DeviceOption = "auto",
    dtype: DtypeOption = "auto",
) -> None:
    """Send one request to a bundled tool, with strict off and then on."""
    from simulator.api.values import validator_for

    schema = load_schema(str(data_folder("grammars") / "tools" / "queue_stamp_request.json"))
    validator = validator_for(schema)
    loaded = open_model(model, device, dtype)

    print_result(f"Tool:    queue_stamp_request\nRequest: {request}")
    for strict, heading in ((False, "Strict off (any JSON object)"), (True, "Strict on (the tool's schema)")):
        result = finish(loaded.stream(request, schema=schema, strict=strict, seed=seed, temperature=temperature))
        print_result(f"\n{heading}\n  {result.text}")
        if result.stop_reason == "complete":
            faults = [
                ": ".join([*map(str, error.instance_path), error.message])
                for error in validator.iter_errors(result.value)
            ]
        else:
            faults = [f"cut off after {len(result.token_ids)} tokens"]
        print_result("\n".join(f"  Rejected: {fault}" for fault in faults) or "  Valid")
    if faults:
        raise typer.Exit(1)
