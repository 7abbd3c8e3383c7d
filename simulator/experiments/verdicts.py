"""Grade an output: would the validator take it, and is it what the request said?"""

import hashlib
import inspect
import json
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict

import jsonschema_rs
from pydantic import ValidationError

from simulator.api.values import validator_for
from simulator.errors import InputError
from simulator.experiments.conditions import Condition
from simulator.masks import byte_vocabulary, compile_grammar
from simulator.schema.documents import as_json_schema

FieldVerdict: TypeAlias = Literal["right", "wrong", "right null", "invented", "false null", "no output"]
WHOLE_VALUE = "value"


class Fault(TypedDict):
    cause: str
    """The field and the rule, without the value, so that faults of one kind can be counted together."""
    message: str


def schema_validator(schema: Any) -> jsonschema_rs.Validator:
    try:
        return validator_for(schema)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise InputError(f"not a valid schema: {str(error).splitlines()[0]}") from None


def fingerprint(validator: Any) -> Any:
    """What a validator is recorded as. A class's own checks are code, so its source file counts."""
    if not isinstance(validator, type):
        return validator
    try:
        source = hashlib.sha256(Path(inspect.getfile(validator)).read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    except (OSError, TypeError):  # It was typed into a notebook or a prompt.
        source = None
    return {"class": validator.__name__, "schema": as_json_schema(validator), "source_sha256": source}


class Grader:
    """For the outputs of one condition. With no validator, the condition's own constraint is the test."""

    def __init__(self, validator: Any, condition: Condition) -> None:
        self._validator = condition.schema if validator is None else validator
        self._check: Callable[[str], Iterator[Fault]]
        if self._validator is None:
            self._grammar = compile_grammar(condition.constraint(), byte_vocabulary())
            self._check = self._against_grammar
        elif isinstance(self._validator, type):
            self._check = self._against_class
        else:
            self._compiled = schema_validator(self._validator)
            self._check = self._against_schema

    def faults(self, text: str, stop_reason: str) -> list[Fault]:
        if stop_reason != "complete":
            cause = "sampler gave up" if stop_reason == "gave_up" else "cut off"
            return [Fault(cause=cause, message="the answer did not end within its limit")]
        try:
            self._parse(text)
        except ValueError:
            return [Fault(cause="not JSON", message="the answer is not JSON")]
        return list(self._check(text))

    def fields(self, text: str, stop_reason: str, expected: Any) -> dict[str, FieldVerdict]:
        if expected is None:
            return {}
        try:
            if stop_reason == "complete":
                return dict(_compare(self._parse(text), expected, ()))
        except ValueError:
            pass
        return {name: "no output" for name, _ in _compare(None, expected, ())}

    def _parse(self, text: str) -> Any:
        return text if self._validator is None else json.loads(text)

    def _against_grammar(self, text: str) -> Iterator[Fault]:
        if not self._grammar.accepts(text):
            yield Fault(cause="outside the grammar", message="the answer is not in the required form")

    def _against_schema(self, text: str) -> Iterator[Fault]:
        for error in self._compiled.iter_errors(json.loads(text)):
            kind = error.kind
            missing = [kind.property] if isinstance(kind, jsonschema_rs.ValidationErrorKind.Required) else []
            yield _fault([*error.instance_path, *missing], kind.name, error.message)

    def _against_class(self, text: str) -> Iterator[Fault]:
        try:
            self._validator.model_validate_json(text)
        except ValidationError as failure:
            for error in failure.errors():
                yield _fault(error["loc"], error["type"], error["msg"])
        except Exception as error:
            raise InputError(f"the validator raised {type(error).__name__}: {error}, on the output {text}") from error


def _fault(path: Sequence[str | int], rule: str, message: str) -> Fault:
    # Indices and made-up keys would split one cause into many.
    place = "" if rule == "extra_forbidden" else ".".join(step for step in path if isinstance(step, str))
    return Fault(
        cause=f"{place} ({rule})" if place else rule,
        message=f"{'.'.join(map(str, path))}: {message}" if path else message,
    )


def _compare(actual: Any, expected: Any, path: tuple[str, ...]) -> Iterator[tuple[str, FieldVerdict]]:
    """A field that is left out counts as null."""
    name = ".".join(path) or WHOLE_VALUE
    if isinstance(expected, dict) and (expected or not path):
        for key, value in expected.items():
            yield from _compare(actual.get(key) if isinstance(actual, dict) else None, value, (*path, key))
    elif expected is None:
        yield name, "right null" if actual is None else "invented"
    elif actual is None:
        yield name, "false null"
    else:
        yield name, "right" if _equal(actual, expected) else "wrong"


def _equal(actual: Any, expected: Any) -> bool:
    """As JSON values: 3 is 3.0, and is neither "3" nor, as 1 would be in Python, true."""
    if isinstance(actual, list) and isinstance(expected, list):
        return len(actual) == len(expected) and all(map(_equal, actual, expected))
    if isinstance(actual, dict) and isinstance(expected, dict):
        return actual.keys() == expected.keys() and all(_equal(actual[key], expected[key]) for key in actual)
    if isinstance(actual, str) and isinstance(expected, str):
        return unicodedata.normalize("NFC", actual) == unicodedata.normalize("NFC", expected)
    return isinstance(actual, bool) == isinstance(expected, bool) and bool(actual == expected)
