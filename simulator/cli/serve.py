"""`simulator serve`"""

import gc
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.generation import MODEL_HELP, DeviceOption, DtypeOption, SamplingOptions, SeedOption, open_model
from simulator.cli.groups import with_groups
from simulator.cli.output import note
from simulator.defaults import DEFAULT_MAX_REQUESTS, DEFAULT_MODEL
from simulator.errors import InputError
from simulator.sources import read_json


@with_groups
def serve(
    *,
    model: Annotated[str | None, typer.Option(help=f"{MODEL_HELP} Without --script: {DEFAULT_MODEL}.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8765,
    host: Annotated[
        str, typer.Option(help="The address to listen on. The server has no authentication.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(help="A name that clients may use in the Host header. Repeatable.")
    ] = None,
    script: Annotated[Path | None, typer.Option(help="A JSON list of replies to give, one for each request.")] = None,
    seed: SeedOption = 0,
    sampling: SamplingOptions,
    device: DeviceOption = "auto",
    dtype: DtypeOption = "auto",
    max_requests: Annotated[
        int, typer.Option(min=1, help="Requests running or waiting. One more gets 529.")
    ] = DEFAULT_MAX_REQUESTS,
) -> None:
    """Serve the Messages API, with strict tool use, from a local model or none."""
    from simulator.api.script import read_reply
    from simulator.api.server import create_app, create_server, listen
    from simulator.api.service import Service
    from simulator.explain.playground import Playground
    from simulator.sampling import Settings

    replies = read_json(script) if script else []
    if not isinstance(replies, list) or (script and not replies):
        raise InputError(f"{script} must hold a list of replies")
    # A bad reply or setting, or a port that is taken, should not show only after the model has loaded.
    for number, reply in enumerate(replies, 1):
        try:
            read_reply(reply)
        except InputError as error:
            raise InputError(f"{script}, reply {number}: {error}") from None
    Settings(seed=seed, **asdict(sampling))
    listener, url = listen(host, port)
    with listener:
        loaded = None if script and model is None else open_model(model or DEFAULT_MODEL, device, dtype)
        service = Service(loaded, script=replies, seed=seed, **asdict(sampling))
        app = create_app(service, [host, *(allow_host or ())], max_requests)
        app.router.routes += Playground(service.model).routes()
        gc.freeze()  # Else a request now and then waits while the collector goes over every loaded library.
        note(f"Listening on {url}\nSet ANTHROPIC_BASE_URL={url} and any ANTHROPIC_API_KEY. Ctrl-C stops.")
        note(f"The playground is at {url}/")
        with suppress(KeyboardInterrupt):
            create_server(app).run([listener])
