"""The options that say what the output must be: --schema, --regex, --choice or --grammar."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simulator.errors import InputError
from simulator.sources import load_schema

if TYPE_CHECKING:
    from simulator.parts import Part


@dataclass(frozen=True)
class ConstraintOptions:
    schema: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A JSON Schema, a tool definition (Anthropic or OpenAI shape), or module:PydanticClass.",
        ),
    ] = None
    regex: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="An ECMA-262 pattern that the whole output matches.")
    ] = None
    choice: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="One allowed output. Repeat it for each.")
    ] = None
    grammar: Annotated[
        str | None, typer.Option(metavar="FILE", help="A Lark grammar, or a bundled one: arithmetic, calls or sql.")
    ] = None
    resolve_conflicts: Annotated[
        bool, typer.Option("--resolve-conflicts", help="Settle the conflicts and collisions of --grammar as Lark does.")
    ] = False

    @property
    def given(self) -> list[str]:
        values = {"--schema": self.schema, "--regex": self.regex, "--choice": self.choice, "--grammar": self.grammar}
        return [name for name, value in values.items() if value not in (None, [])]

    def load(self, **layout: Any) -> Part:
        """Read and check the one option that was given. `layout` is for a schema, as in `compile_schema`."""
        if len(self.given) != 1:
            fault = f", not {' and '.join(self.given)}" if self.given else ""
            raise InputError(f"give one of --schema, --regex, --choice and --grammar{fault}")
        if self.resolve_conflicts and self.grammar is None:
            raise InputError("--resolve-conflicts goes with --grammar")
        schema = None if self.schema is None else load_schema(self.schema)

        from simulator import parts

        if self.regex is not None:
            return parts.Regex(self.regex)
        if self.choice:
            return parts.Choice(self.choice)
        if self.grammar is not None:
            return parts.Lark.from_file(self.grammar, resolve_conflicts=self.resolve_conflicts)
        return parts.Json(schema, **layout)
