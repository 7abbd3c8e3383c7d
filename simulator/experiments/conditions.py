"""One way of sampling, as plain data that can be stored and sent to a worker."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, StrictBool, StrictFloat, StrictInt
from pydantic.dataclasses import dataclass

from simulator import parts
from simulator.automaton.punctuation import Whitespace
from simulator.errors import InputError
from simulator.experiments.checking import with_input_errors
from simulator.sampling import Settings
from simulator.sampling.cars import DEFAULT_MAX_REJECTIONS
from simulator.sampling.smc import DEFAULT_PARTICLES
from simulator.schema.documents import as_json_schema

CONSTRAINTS = ("schema", "regex", "choice", "grammar")
GRAMMAR_OPTIONS = ("resolve_conflicts", "imports")
_FEEDBACK = (
    "The validator rejected that:\n{errors}\nAnswer again, with those errors corrected. The message was:\n{prompt}"
)


@with_input_errors
@dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class Condition:
    """docs/experiments.md describes the fields."""

    name: Annotated[str, Field(min_length=1)]
    schema: Any = None
    regex: str | None = None
    choice: tuple[str, ...] | None = None
    grammar: str | None = None
    """The text of a Lark grammar."""
    strict: StrictBool = True
    whitespace: Whitespace = "spaced"
    key_order: Literal["schema", "any"] = "schema"
    dialect: Literal["full", "claude"] = "full"
    system: str | None = None
    sampler: Literal["masked", "smc", "cars"] = "masked"
    particles: Annotated[StrictInt, Field(ge=1)] = DEFAULT_PARTICLES
    max_rejections: Annotated[StrictInt, Field(ge=1)] = DEFAULT_MAX_REJECTIONS
    temperature: StrictFloat = 0.0
    top_k: StrictInt = 0
    top_p: StrictFloat = 1.0
    min_p: StrictFloat = 0.0
    max_tokens: StrictInt = 256
    skip_forced: StrictBool = True
    close_early: StrictBool = False
    retries: Annotated[StrictInt, Field(ge=0)] = 0
    feedback: str = _FEEDBACK
    resolve_conflicts: StrictBool = False
    imports: dict[str, str] | None = None
    """The text of each file that the grammar imports, as in `Lark.imports`."""

    def __post_init__(self) -> None:
        if sum(getattr(self, key) is not None for key in CONSTRAINTS) != 1:
            raise InputError(f"give exactly one of {', '.join(CONSTRAINTS)}")
        if self.schema is not None:
            object.__setattr__(self, "schema", as_json_schema(self.schema))
        self.settings(0)
        if self.sampler != "masked" and not self.is_plain_sampling:
            raise InputError(
                f"the sampler {self.sampler} needs a temperature above 0, and no top_k, top_p, min_p or close_early"
            )

    @property
    def is_plain_sampling(self) -> bool:
        return self.temperature > 0 and self.top_p == 1 and not (self.top_k or self.min_p or self.close_early)

    @property
    def target(self) -> str:
        """Equal for conditions that have the same exact distributions."""
        keys = (*CONSTRAINTS, *GRAMMAR_OPTIONS, "strict", "whitespace", "key_order", "dialect", "system", "temperature")
        return json.dumps([getattr(self, key) for key in keys])

    def record(self) -> dict[str, Any]:
        """As the output folder keeps it. A grammar's options appear only where they are used."""
        return {key: value for key, value in asdict(self).items() if value or key not in GRAMMAR_OPTIONS}

    def settings(self, seed: int) -> Settings:
        keys = ("temperature", "top_k", "top_p", "min_p", "max_tokens", "skip_forced", "close_early")
        return Settings(seed=seed, **{key: getattr(self, key) for key in keys})

    def feedback_on(self, prompt: str, errors: Iterable[str]) -> str:
        values = {"{prompt}": prompt, "{errors}": "\n".join(f"- {error}" for error in errors)}
        return re.sub(r"\{prompt}|\{errors}", lambda match: values[match[0]], self.feedback)

    def constraint(self) -> parts.Part:
        if self.regex is not None:
            return parts.Regex(self.regex)
        if self.choice is not None:
            return parts.Choice(self.choice)
        if self.grammar is not None:
            return _lark(self.grammar, tuple((self.imports or {}).items()), self.resolve_conflicts)
        return parts.Json(self.schema, whitespace=self.whitespace, dialect=self.dialect, key_order=self.key_order)

    def masks(self) -> parts.Part:
        """What outputs are sampled under."""
        if self.strict:
            return self.constraint()
        return parts.Text() if self.schema is None else parts.Json({"type": "object"}, whitespace=self.whitespace)


@lru_cache(maxsize=8)
def _lark(text: str, imports: tuple[tuple[str, str], ...], resolve_conflicts: bool) -> parts.Lark:
    """Checking, sampling and grading each ask for it, and a large grammar is slow to analyse."""
    return parts.Lark(text, imports=dict(imports), resolve_conflicts=resolve_conflicts)
