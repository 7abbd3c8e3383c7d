"""The options that choose a model and how it samples, and the wait for its output."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simulator.cli.output import note, printable
from simulator.defaults import DEFAULT_MODEL
from simulator.errors import InputError

if TYPE_CHECKING:
    from simulator.parts import Part
    from simulator.sampling import Model, Result, Stream

MODEL_HELP = 'A Hugging Face hub id, a folder, or "random".'
ModelOption = Annotated[str, typer.Option(help=MODEL_HELP)]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]
DtypeOption = Annotated[str, typer.Option(help="auto, float32, bfloat16 or float16.")]
SeedOption = Annotated[int | None, typer.Option(help="Makes a sampled output repeatable.")]
TemperatureOption = Annotated[float, typer.Option(help="0 takes the likeliest allowed token.")]


@dataclass(frozen=True)
class SamplingOptions:
    temperature: TemperatureOption = 0.0
    top_k: Annotated[int, typer.Option(help="Sample among this many allowed tokens; 0 is no limit.")] = 0
    top_p: Annotated[float, typer.Option(help="Sample among the likeliest tokens that add up to this.")] = 1.0
    min_p: Annotated[float, typer.Option(help="Drop tokens less likely than this share of the best.")] = 0.0


@dataclass(frozen=True)
class GenerationOptions(SamplingOptions):
    seed: SeedOption = None
    max_tokens: Annotated[int, typer.Option(help="Cut the output off after this many tokens.")] = 256
    close_early: Annotated[bool, typer.Option(help="Finish validly within --max-tokens; do not cut off.")] = False
    skip_forced: Annotated[
        bool, typer.Option(help="Write forced text without asking the model. A trace always asks.")
    ] = True
    strict: Annotated[bool, typer.Option(help="Without it, the output is any JSON object.")] = True
    model: ModelOption = DEFAULT_MODEL
    device: DeviceOption = "auto"
    dtype: DtypeOption = "auto"

    def open_model(self, part: Part) -> Model:
        """Bad input is refused first, since the model may have to be downloaded."""
        from simulator.masks import byte_vocabulary, compile_grammar
        from simulator.parts import Json
        from simulator.sampling import Settings

        if not self.strict and not isinstance(part, Json):
            raise InputError("--no-strict goes with --schema")
        Settings(**self._settings())
        compile_grammar(part, byte_vocabulary())
        return open_model(self.model, self.device, self.dtype)

    def generate(self, model: Model, prompt: str, part: Part, trace: bool = False) -> Result:
        from simulator.parts import Json

        constraint: dict[str, Any] = {"schema": part.schema} if isinstance(part, Json) else {"grammar": part}
        result = finish(model.stream(prompt, **constraint, strict=self.strict, trace=trace, **self._settings()))
        if self.temperature and self.seed is None:
            note(f"Sampled with --seed {result.settings.seed}")
        return result

    def _settings(self) -> dict[str, Any]:
        return {
            name: value for name, value in asdict(self).items() if name not in ("strict", "model", "device", "dtype")
        }


def open_model(name: str, device: str, dtype: str) -> Model:
    from simulator.sampling import load_model

    if name != "random":
        note(f"Loading {name}")
    return load_model(name, device=device, dtype=dtype)


def finish(stream: Stream) -> Result:
    """Run a stream to its end. A terminal shows the latest text beside a spinner."""
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Generating") as status:
        text = ""
        for piece in stream:
            text = (text + piece)[-60:]
            status.update(Text(printable(f"Generating {text}")))
    return stream.result
