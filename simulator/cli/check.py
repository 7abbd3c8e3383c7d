"""`simulator check`"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simulator.cli.output import note, print_result
from simulator.errors import InputError
from simulator.schema.documents import as_json_schema
from simulator.sources import load_source

if TYPE_CHECKING:
    from simulator.api.check import Verdict
    from simulator.api.drift import Drift


def check(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A schema, tool, tool list or request, or module:PydanticClass.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    fix: Annotated[bool, typer.Option("--fix", help="Print a version that passes. FILE is not changed.")] = False,
    against: Annotated[
        str | None, typer.Option(metavar="MODULE:CLASS", help="Show allowed inputs that this Pydantic class rejects.")
    ] = None,
    tool: Annotated[str | None, typer.Option(help="With --against: which tool, if FILE has several.")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Treat every custom tool as strict.")] = False,
    beta: Annotated[list[str] | None, typer.Option(help="A beta that the request is sent with. Repeatable.")] = None,
    api_version: Annotated[str | None, typer.Option(help="The anthropic-version header, if not the newest.")] = None,
) -> None:
    """List everything for which Claude's API would refuse a schema, tool list or request."""
    from simulator.api import check as checker
    from simulator.api.errors import ApiError
    from simulator.api.versions import CURRENT_VERSION, read_version

    if tool is not None and against is None:
        raise InputError("--tool goes with --against")
    headers = {"anthropic-version": api_version or CURRENT_VERSION, "anthropic-beta": ",".join(beta or ())}
    try:
        version = read_version(headers)
    except ApiError as error:
        raise InputError(error.message) from None
    document = load_source(file)
    if isinstance(document, type):
        document = as_json_schema(document)
    if fix:
        document, notes = checker.fix(document, strict)
        print_result(json.dumps(document, indent=2, ensure_ascii=False))
        for line in notes:
            note(line)
    verdict = checker.check(document, version, strict)
    drift = _find_drift(checker.schemas_in(document), tool, against) if against else None

    if as_json:
        report = verdict.as_json() | ({} if drift is None else {"rejected": [entry._asdict() for entry in drift]})
        text = json.dumps(report, indent=2, ensure_ascii=False, default=str)
    else:
        text = "\n".join(_lines(verdict, drift))
    if not fix:
        print_result(text)
    elif verdict.problems or drift or as_json:
        note(text)
    if verdict.problems or drift:
        raise typer.Exit(1)


def _find_drift(schemas: dict[str, Any], tool: str | None, against: str) -> list[Drift]:
    from simulator.api.drift import find_drift

    validator = load_source(against)
    if not isinstance(validator, type):
        raise InputError(f"--against takes module:PydanticClass, not {against}")
    if tool is None and len(schemas) == 1:
        tool = next(iter(schemas))
    if tool is None or tool not in schemas:
        raise InputError(f"choose a schema with --tool: {', '.join(map(repr, schemas)) or 'the file has none'}")
    return find_drift(schemas[tool], validator)


def _lines(verdict: Verdict, drift: list[Drift] | None) -> Iterator[str]:
    count = len(verdict.problems)
    yield f"Refused: {count} problem{'s' * (count > 1)}" if count else "Accepted"
    for problem in verdict.problems:
        yield f"  #{problem.pointer}\n      {verdict.message(problem)}"
    used = (f"{name.replace('_', ' ')} {used}/{limit}" for name, (used, limit) in verdict.budgets.items())
    yield "\nBudgets: " + ", ".join(used)

    places: dict[str, list[str]] = {}
    for advice in verdict.advice:
        places.setdefault(advice.message, []).append(advice.pointer)
    if places:
        yield "\nAdvice"
    for message, pointers in places.items():
        yield from (f"  #{pointer}" for pointer in pointers)
        yield f"      {message}"

    if drift is not None:
        yield "\nAllowed by the schema, rejected by the validator" if drift else "\nThe validator accepted every sample"
        for entry in drift:
            shown = json.dumps(entry.value, ensure_ascii=False, default=str)
            yield f"  {entry.pointer or '(whole input)'} = {shown[:100]}{'...' * (len(shown) > 100)}"
            yield f"      {entry.message}"
