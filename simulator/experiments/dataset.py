"""Requests, from JSON Lines or from CSV."""

import csv
import io
import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from simulator.errors import InputError
from simulator.experiments.checking import about
from simulator.experiments.verdicts import schema_validator
from simulator.sampling.outline import outline
from simulator.sources import parse_json, read_text

_KEYS = ("id", "prompt", "group", "expected")
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


@dataclass(frozen=True)
class Request:
    id: str
    prompt: str
    expected: Any = None
    """The right value, or some of its fields. A field that is None is one that the prompt does not give."""
    group: str = ""


def read_requests(path: Path, schemas: Sequence[Any]) -> tuple[Request, ...]:
    """A CSV cell has no type, so it gets the one that the first of the `schemas` to take it asks for."""
    if path.suffix.lower() not in (".jsonl", ".ndjson", ".csv", ".tsv", ".txt"):
        raise InputError(f"{path} must be a .jsonl or a .csv file; from a spreadsheet, save it as CSV UTF-8")
    text = read_text(path)
    requests: list[Request] = []
    with about(path):
        for line, row in _json_rows(text, schemas) if "json" in path.suffix.lower() else _csv_rows(text, schemas):
            if not isinstance(row.get("prompt"), str) or not row["prompt"].strip():
                raise InputError(f'line {line}: "prompt" must be text, and not empty')
            if half := _SURROGATE.search(row["prompt"]):  # Left by a cut through an emoji. No tokenizer takes it.
                raise InputError(f'line {line}: "prompt" holds {half[0]!a}, which is half of a character')
            name, group = (_label(row, key, line) for key in ("id", "group"))
            requests.append(Request(name or str(len(requests) + 1), row["prompt"], row.get("expected"), group))
    return tuple(requests)


def _label(row: dict[str, Any], key: str, line: int) -> str:
    if isinstance(value := row.get(key), dict | list):
        raise InputError(f'line {line}: "{key}" must be text or a number')
    return "" if value is None else str(value)


def _validators_by_field(schemas: Sequence[Any]) -> dict[str, list[Any]]:
    """Of the schemas that have each field, in their order."""
    validators: dict[str, list[Any]] = {}
    for schema in schemas:
        validator = schema_validator(schema)
        for name in outline(schema).fields:
            validators.setdefault(name, []).append(validator)
    return validators


def _complaints(validator: Any, field: str | None, value: Any) -> list[str]:
    errors = validator.iter_errors(value if field is None else {field: value})
    return [error.message for error in errors if field is None or error.instance_path[:1] == [field]]


def _readings(text: str) -> list[Any]:
    """The text itself, and the JSON value that it spells, if any."""
    with suppress(ValueError, RecursionError):
        return [text, parse_json(text.lower() if text.lower() in ("true", "false") else text)]
    return [text]


def _json_rows(text: str, schemas: Sequence[Any]) -> Iterator[tuple[int, dict[str, Any]]]:
    fields = _validators_by_field(schemas)
    ignored: set[str] = set()
    unknown: set[str] = set()
    ruled_out: set[str] = set()
    for line, source in enumerate(text.split("\n"), 1):
        if not source.strip():
            continue
        try:
            row = parse_json(source)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", error)
            raise InputError(f"line {line} is not valid JSON ({reason}): each line must hold one object") from None
        if not isinstance(row, dict):
            raise InputError(f"line {line} is not a JSON object")
        ignored.update(row.keys() - _KEYS)
        # An expected value that the schema rules out may be the point of a study. A number in quotes is a slip.
        for name, value in row["expected"].items() if fields and isinstance(row.get("expected"), dict) else ():
            if name not in fields:
                unknown.add(name)
            elif isinstance(value, str | int | float) and all(_complaints(each, name, value) for each in fields[name]):
                if isinstance(value, str) and not _complaints(fields[name][0], name, _readings(value)[-1]):
                    raise InputError(f"line {line}: the expected {name} is in quotes, but the schema wants no text")
                ruled_out.add(name)
        yield line, row
    _warn("Not used in the data", sorted(ignored))
    _warn("Expected, but a field of no schema", sorted(unknown))
    _warn("Some expected values fit no schema, so no valid output has them", sorted(ruled_out))


def _warn(problem: str, names: Sequence[str]) -> None:
    if names:
        logging.getLogger(__name__).warning("%s: %s", problem, ", ".join(map(repr, names)))


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _csv_rows(text: str, schemas: Sequence[Any]) -> Iterator[tuple[int, dict[str, Any]]]:
    delimiter, rows = _table(text)
    header = [name.strip() for name in next(rows)[1]]
    fields = _validators_by_field(schemas)
    columns = [_column(name, list(fields)) for name in header]
    for index, column in enumerate(columns):
        if column and column in columns[:index]:
            raise InputError(f"the header has the column {header[index]!r} twice")
    if ("expected",) in columns and any(len(column) == 2 for column in columns):
        raise InputError("give either the column 'expected' or a column for each field, not both")
    _warn("Not used in the data", [name for name, column in zip(header, columns, strict=True) if name and not column])
    whole = list(map(schema_validator, schemas))
    width = max(index for index, name in enumerate(header) if name) + 1

    for line, cells in rows:
        cells = [cell.strip() for cell in cells]
        if not any(cells) or cells == header:
            continue
        if len(cells) < width or any(cells[len(header) :]):
            raise InputError(
                f"line {line} has {len(cells)} cells and the header has {width}: "
                f"a cell that holds {delimiter!r} or a line break needs double quotes around it"
            )
        row: dict[str, Any] = {}
        for column, name, cell in zip(columns, header, cells, strict=False):
            with about(f"line {line}, column {name!r}"):
                if len(column) == 2:
                    row.setdefault("expected", {})[column[1]] = _value(cell, column[1], fields[column[1]], delimiter)
                elif column == ("expected",) and whole:
                    row["expected"] = _value(cell, None, whole, delimiter)
                elif column:
                    row[column[0]] = cell or None
        yield line, row


def _table(text: str) -> tuple[str, Iterator[tuple[int, list[str]]]]:
    """The delimiter, and the rows from the header on. The header is the first line that has a "prompt" cell."""
    lines = text.split("\n")
    for start, line in enumerate(lines):
        for delimiter in ",;\t|":
            if "prompt" in (_plain(cell.strip().strip('"')) for cell in line.split(delimiter)):
                return delimiter, _numbered("\n".join(lines[start:]), start, delimiter)
    raise InputError('no header row has a column named "prompt"')


def _numbered(text: str, offset: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = offset + 1
    try:
        for cells in reader:
            yield line, cells
            line = offset + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line} is not valid CSV ({error}): check its double quotes") from None


def _column(name: str, fields: Sequence[str]) -> tuple[str, ...]:
    """One of the keys, or "expected" and a field, or nothing."""
    if _plain(name) in _KEYS:
        return (_plain(name),)
    wanted = name[len("expected.") :] if name.lower().startswith("expected.") else name
    found = [field for field in fields if field == wanted] or [
        each for each in fields if _plain(each) == _plain(wanted)
    ]
    if not found and wanted != name:
        raise InputError(f"the column {name!r} names a field that no schema of the study has")
    return ("expected", found[0]) if found else ()


def _value(cell: str, field: str | None, validators: list[Any], delimiter: str) -> Any:
    """The cell as text if the schema takes that, and otherwise as JSON."""
    if cell.lower() in ("", "null"):
        return None
    # Some systems save an accent apart from its letter.
    for validator, value in product(validators, [*_readings(cell), *_readings(unicodedata.normalize("NFC", cell))]):
        complaints = _complaints(validator, field, value)
        if not complaints:
            if delimiter == ";" and value != cell and _MAYBE_THOUSANDS.fullmatch(cell):
                raise InputError(f"{cell!r} could be {cell.replace('.', '')} or {cell}0: write one of those")
            return value
    raise InputError(
        f"{cell!r} does not fit the schema ({complaints[0]}). If a spreadsheet rewrote it, format the column as text; "
        "write dates as 2027-03-15 and numbers as 1234.5, and leave the cell empty for no value"
    )
