"""A study: requests, a validator, and the models, seeds and conditions to cross them with."""

import hashlib
import json
import shutil
import tomllib
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, InstanceOf, StrictBool, StrictInt
from pydantic.dataclasses import dataclass

from simulator.defaults import DEFAULT_MODEL
from simulator.errors import InputError
from simulator.experiments.checking import about, with_input_errors
from simulator.experiments.conditions import CONSTRAINTS, Condition
from simulator.experiments.dataset import Request, read_requests
from simulator.experiments.verdicts import fingerprint, schema_validator
from simulator.masks import byte_vocabulary, compile_grammar
from simulator.parts import Lark
from simulator.sampling.exact import language
from simulator.schema.documents import as_json_schema
from simulator.sources import load_schema, read_text

BUNDLED = Path(__file__).parent / "studies"


@with_input_errors
@dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class Study:
    """docs/experiments.md describes the fields. Vary a study with `dataclasses.replace`."""

    title: str
    requests: tuple[InstanceOf[Request], ...]
    conditions: tuple[InstanceOf[Condition], ...]
    validator: Any = None
    description: str = ""
    models: tuple[str, ...] = (DEFAULT_MODEL,)
    seeds: tuple[Annotated[StrictInt, Field(ge=0)], ...] = (0,)
    compare: tuple[tuple[str, str], ...] | None = None
    by_group: tuple[str, ...] = ("rejected", "field accuracy", "invented values")
    traces: StrictBool = True
    exact: StrictBool = False

    def __post_init__(self) -> None:
        names = [condition.name for condition in self.conditions]
        _check_distinct("request", [request.id for request in self.requests])
        _check_distinct("condition", names)
        _check_distinct("model", self.models)
        _check_distinct("seed", self.seeds)
        for name in (name for pair in self.pairs for name in pair if name not in names):
            raise InputError(f"compare names {name!r}, which is not a condition")
        if self.validator is not None and not isinstance(self.validator, type):
            with about("validator"):
                schema_validator(as_json_schema(self.validator))
        try:
            json.dumps(self.configuration())
        except (TypeError, ValueError) as error:
            raise InputError(f"schemas and expected values must be JSON, with dates as text: {error}") from None
        for condition in self.conditions:
            with about(f"condition {condition.name!r}"):
                grammar = compile_grammar(condition.masks(), byte_vocabulary())
                if self.exact and condition.strict:
                    if not condition.is_plain_sampling:
                        raise InputError("exact needs a temperature above 0, and no top_k, top_p, min_p or close_early")
                    language(grammar)

    @property
    def pairs(self) -> tuple[tuple[str, str], ...]:
        """Each is a baseline, then the condition that is compared with it."""
        first, *rest = (condition.name for condition in self.conditions)
        return tuple((first, name) for name in rest) if self.compare is None else self.compare

    @property
    def targets(self) -> dict[str, list[Condition]]:
        """The conditions that share exact distributions, under the name of the first of them."""
        alike: dict[str, list[Condition]] = {}
        for condition in self.conditions:
            if self.exact and condition.strict:
                alike.setdefault(condition.target, []).append(condition)
        return {conditions[0].name: conditions for conditions in alike.values()}

    def configuration(self) -> dict[str, Any]:
        """Everything that results depend on, and nothing that only changes how they are shown."""
        data = json.dumps([asdict(request) for request in self.requests])
        return {
            "data": {"requests": len(self.requests), "sha256": hashlib.sha256(data.encode()).hexdigest()},
            "validator": fingerprint(self.validator),
            "models": self.models,
            "seeds": self.seeds,
            "conditions": {condition.name: condition.record() for condition in self.conditions},
            "traces": self.traces,
            "exact": self.exact,
        }


def _check_distinct(kind: str, values: Iterable[object]) -> None:
    counts = Counter(values).most_common(1)
    if not counts:
        raise InputError(f"a study needs at least one {kind}")
    if counts[0][1] > 1:
        raise InputError(f"the {kind} {counts[0][0]!r} appears more than once")


def bundled_studies() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED.glob("*/study.toml"))


def find_study(name: str | Path) -> Path:
    if Path(name).is_file():
        return Path(name)
    if name in bundled_studies():
        return BUNDLED / name / "study.toml"
    raise InputError(f"{name} is neither a TOML file nor a bundled study ({', '.join(bundled_studies())})")


def copy_study(name: str, folder: Path) -> Path:
    """Copy a bundled study into a new folder, and return its TOML file there."""
    if name not in bundled_studies():
        raise InputError(f"{name} is not a bundled study ({', '.join(bundled_studies())})")
    try:
        shutil.copytree(BUNDLED / name, folder, ignore=shutil.ignore_patterns("__pycache__"))
    except OSError as error:
        cause = "it is already there; name a new folder" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"cannot copy to {folder}: {cause}") from None
    return folder / "study.toml"


def load_study(name: str | Path) -> Study:
    """A bundled study by its name, or a TOML file. Paths in the file start from its folder."""
    path = find_study(name)
    text = read_text(path)
    with about(path):
        table = tomllib.loads(text)
        data, defaults, listed = table.pop("data", None), table.pop("defaults", {}), table.pop("conditions", {})
        if not isinstance(data, str):
            raise InputError('data must name the file of requests, as in data = "requests.csv"')
        if not (isinstance(listed, dict) and all(isinstance(each, dict) for each in [defaults, *listed.values()])):
            raise InputError("write each condition as a [conditions.NAME] table, and what they share as [defaults]")
        with about("validator"):
            validator = _schema(table.pop("validator", None), path.parent)
        conditions = [_condition(key, defaults, values, validator, path.parent) for key, values in listed.items()]
        if type(table.get("seeds")) is int:
            table["seeds"] = range(table["seeds"])
    schemas = [validator, *(condition.schema for condition in conditions)]
    requests = read_requests(path.parent / data, [as_json_schema(each) for each in schemas if each is not None])
    with about(path):
        table = {"title": path.stem, "requests": requests, "conditions": conditions, "validator": validator, **table}
        return Study(**table)


def _schema(source: Any, folder: Path) -> Any:
    schema = load_schema(source, folder) if isinstance(source, str) else source
    if schema is not None:
        schema_validator(as_json_schema(schema))  # Reading the data needs it, and would blame the data.
    return schema


def _condition(name: str, defaults: dict[str, Any], own: dict[str, Any], validator: Any, folder: Path) -> Condition:
    with about(f"condition {name!r}"):
        replaced = CONSTRAINTS if own.keys() & CONSTRAINTS else ()
        values = {key: value for key, value in defaults.items() if key not in replaced} | own
        values["schema"] = _schema(values.get("schema"), folder) if values.keys() & CONSTRAINTS else validator
        if isinstance(grammar := values.get("grammar"), str):
            source = folder / grammar if (folder / grammar).exists() else grammar
            part = Lark.from_file(source, resolve_conflicts=bool(values.get("resolve_conflicts")))
            values |= {"grammar": part.source, "imports": dict(part.imports) or None}
        values["name"] = name
        return Condition(**values)
