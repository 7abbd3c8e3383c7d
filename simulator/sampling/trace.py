"""The record of one generation, step by step, and its JSON form."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from simulator.errors import InputError
from simulator.sources import read_json

FORMAT = "strict-simulator-trace"
VERSION = 1
_SOURCE_TYPES: dict[str, Any] = {"schema": dict | bool, "regex": str, "choice": list, "lark": str, "other": object}

Probability = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0)]


@dataclass(frozen=True, slots=True)
class Candidate:
    """A token that a step could have had, or that its mask ruled out."""

    token: int
    text: str
    """A byte that is not a whole character reads as `<0xE2>`, and a control token as its name."""
    before: Probability | None
    """The model's probability, at temperature 1. None if the model has none."""
    after: Probability | None
    """The same once the mask has taken the others away."""
    reason: str | None = None
    """Why the token is masked. None if it is allowed."""
    pointer: str | None = None
    keyword: str | None = None


@dataclass(frozen=True, slots=True)
class Step:
    """One token of the output, with the mask that it was drawn under."""

    token: int
    text: str
    offset: Count
    """How many bytes of output came before."""
    path: str
    """The value that is being written, such as `lines[0].price`. Empty at the top level."""
    pointers: tuple[str, ...]
    """The subschemas that speak of that value."""
    allowed: Count
    removed: Probability | None
    """The probability of all masked tokens together."""
    forced: bool
    """The grammar left no other text: at most the tokenisation was open."""
    overruled: bool
    """The model's likeliest token was masked."""
    in_value: bool
    """It was masked for what a value would have been, and not for a key, punctuation or layout."""
    mask_us: float
    candidates: tuple[Candidate, ...]
    """The likeliest tokens, the likeliest allowed ones and the chosen one, likeliest first."""

    def __post_init__(self) -> None:
        if not any(candidate.token == self.token for candidate in self.candidates):
            raise ValueError("the chosen token is not among the candidates")
        if self.overruled != bool(self.candidates[0].reason):
            raise ValueError("a step is overruled exactly when its first candidate has a reason")

    @property
    def kind(self) -> Literal["free", "forced", "overruled", "value"]:
        """How views colour the step. "value" is overruled inside a value."""
        if self.overruled:
            return "value" if self.in_value else "overruled"
        return "forced" if self.forced else "free"


@dataclass(frozen=True, slots=True)
class Departure:
    """The first token of an output with strict off that the schema rules out, in any layout."""

    step: Count
    reason: str
    pointer: str | None
    keyword: str | None


@dataclass(frozen=True, slots=True)
class LarkOptions:
    """What a Lark grammar's language depends on, beside its text."""

    start: str
    max_whitespace: int | None
    resolve_conflicts: bool
    imports: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Constraint:
    """A grammar as plain data."""

    kind: Literal["schema", "regex", "choice", "lark", "other"]
    source: Any = None
    """The schema, the pattern, the strings or the grammar's text."""
    whitespace: Literal["spaced", "compact", "any"] = "spaced"
    key_order: Literal["schema", "required-first", "any"] = "schema"
    lark_options: LarkOptions | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.source, _SOURCE_TYPES[self.kind]):
            raise ValueError(f"this is not the source of a {self.kind}")


@dataclass(frozen=True, slots=True)
class Trace:
    """One generation, step by step. `generate(..., trace=True)` makes it, and `simulator.explain.Page` shows it."""

    model: str
    prompt: str
    """The last message from the user."""
    constraint: Constraint
    strict: bool
    settings: dict[str, Any]
    vocabulary_size: Count
    text: str
    stop_reason: str | None
    """None while the output is still being written."""
    steps: tuple[Step, ...] = field(repr=False)
    closed_early: bool = False
    """The token budget wrote the last steps, and not the model."""
    departure: Departure | None = None
    strict_off: Trace | None = field(default=None, repr=False)
    """The same request with strict off, to show beside this one."""

    def __post_init__(self) -> None:
        if self.departure and self.departure.step >= len(self.steps):
            raise ValueError("the departure is past the last step")

    def pieces(self) -> list[str]:
        """The text of each step in whole characters. One that is split between tokens goes to the last of them."""
        if not self.steps:
            return []
        data, pieces = self.text.encode(errors="replace"), []
        start = len(data[: self.steps[0].offset].decode(errors="ignore").encode())
        for end in [*(step.offset for step in self.steps[1:]), len(data)]:
            pieces.append(data[start:end].decode(errors="ignore"))
            start += len(pieces[-1].encode())
        return pieces

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": VERSION, **_adapter().dump_python(self)}

    @staticmethod
    def from_json(data: Any) -> Trace:
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise InputError(f'this is not a trace: it has no "format": "{FORMAT}"')
        if data.get("version") != VERSION:
            raise InputError(f"the trace has version {data.get('version')!r:.20}, and this release reads {VERSION}")
        try:
            return _adapter().validate_python(data)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"the trace is damaged at /{'/'.join(map(str, first['loc']))}: {first['msg']}") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(json.dumps(self.to_json(), separators=(",", ":")) + "\n", encoding="ascii")

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Trace:
        data = read_json(Path(path))
        try:
            return Trace.from_json(data)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


@cache
def _adapter() -> TypeAdapter[Trace]:
    return TypeAdapter(Trace)
