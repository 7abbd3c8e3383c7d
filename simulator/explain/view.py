"""Traces as the data that the page's components draw."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property, lru_cache
from typing import Any

from pydantic import TypeAdapter

from simulator.errors import InputError
from simulator.explain.diagrams import Diagram, Diagrams, Mark
from simulator.masks.reasons.reader import Spot, name_of
from simulator.sampling.trace import Constraint, Step, Trace
from simulator.schema.forms import pointer_of
from simulator.schema.normalise import normalise

_CONSTRAINT = TypeAdapter(Constraint)
_WIDTH = 64
_STATES_OF_A_WHOLE = 14
"""A larger schema is easier to read one field at a time."""
_TITLES = {"schema": "Schema", "regex": "Pattern", "choice": "Choice", "lark": "Grammar", "other": "Grammar"}


def _schema_lines(value: Any, pointer: str, lead: str, tail: str) -> Iterator[tuple[str, str]]:
    """Indented JSON, each line with the pointer of its value. What holds no subschema stays on one line if short."""
    text = json.dumps(value, ensure_ascii=False)
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    items = list(members)
    if not items or (len(lead + text) <= _WIDTH and not any(isinstance(item, dict) for _, item in items)):
        yield lead + text + tail, pointer
        return
    if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        yield lead + text + tail, pointer
        return
    indent = " " * (len(lead) - len(lead.lstrip()))
    yield lead + text[0], pointer
    for index, (key, item) in enumerate(items):
        name = json.dumps(key, ensure_ascii=False) + ": " if isinstance(value, dict) else ""
        inner = pointer + pointer_of(((), key))
        yield from _schema_lines(item, inner, f"{indent}  {name}", "," * (index < len(items) - 1))
    yield indent + text[-1] + tail, pointer


class _Drawing:
    """What is shown of a constraint, whichever trace it is shown with."""

    def __init__(self, constraint: Constraint) -> None:
        self._source, self._diagrams = constraint.source, Diagrams(constraint)
        self._by_pointer: dict[str, Diagram | str] = {}
        if constraint.kind in ("schema", "choice"):
            self.lines = list(_schema_lines(constraint.source, "", "", ""))
        else:
            self.lines = [(line, "") for line in str(constraint.source or "A composition of parts.").splitlines()]
        whole = self.diagram("")
        is_small = isinstance(whole, Diagram) and len(whole.accepting) <= _STATES_OF_A_WHOLE
        self.by_field = constraint.kind == "schema" and not is_small

    def diagram(self, pointer: str) -> Diagram | str:
        """The diagram of a subschema, or of the whole for an empty pointer; or why there is none."""
        if pointer not in self._by_pointer:
            try:
                self._by_pointer[pointer] = self._diagrams.of_field(pointer) if pointer else self._diagrams.whole()
            except InputError as error:
                cause = str(error).partition("; ")[0]
                self._by_pointer[pointer] = f"{cause[:1].upper()}{cause[1:]}."
        return self._by_pointer[pointer]

    @cached_property
    def is_enforceable(self) -> bool:
        """With strict off the schema may be one that the engine refuses. No departure from it then means nothing."""
        try:
            normalise(self._source)
        except InputError:
            return False
        return True


@lru_cache(maxsize=16)
def _drawing(constraint_json: str) -> _Drawing:
    """Reports and the playground show one constraint again and again."""
    return _Drawing(_CONSTRAINT.validate_python(json.loads(constraint_json)))


class _Pictures:
    """Chooses a diagram for each step, and the place in it."""

    def __init__(self, drawing: _Drawing) -> None:
        self._drawing = drawing
        self.numbers: dict[tuple[Diagram | str, bool], int] = {}
        """Of each diagram that was chosen, with whether it is of one field."""

    def along(self, trace: Trace) -> Iterator[tuple[int, Mark | None]]:
        data, spot = trace.text.encode(errors="replace"), Spot()
        known: dict[tuple[str, int], list[Mark]] = {}
        for step in trace.steps:
            pointer, start = "", 0
            if self._drawing.by_field and step.pointers:
                spot = spot.read(data[: step.offset])
                pointer, start = step.pointers[0], _value_start(spot, step, data)
            diagram = self._drawing.diagram(pointer)
            if (pointer, start) not in known:
                text = data[start:].decode(errors="ignore")
                known[pointer, start] = diagram.marks(text) if isinstance(diagram, Diagram) else []
            marks, read = known[pointer, start], len(data[start : step.offset].decode(errors="ignore"))
            number = self.numbers.setdefault((diagram, bool(pointer)), len(self.numbers))
            yield number, marks[read] if read < len(marks) else None


def _diagram_view(diagram: Diagram | str, is_field: bool) -> dict[str, Any]:
    if isinstance(diagram, str):
        return {"is_field": is_field, "note": diagram}
    return {"is_field": is_field, "note": diagram.note, "accepting": diagram.accepting, "edges": diagram.edges}


def _value_start(spot: Spot, step: Step, data: bytes) -> int:
    """Where the value that the step speaks of starts: the step's own offset if it has not begun."""
    for level in spot.levels(spot.stage == "value"):
        if name_of(level.path) == step.path:
            return level.start
    return 0 if spot.container is None else len(data)


def _rounded(probability: float | None) -> float | None:
    """Fewer digits, except where they tell "nearly certain" from certain."""
    return probability if probability is None or probability > 0.999 else float(f"{probability:.4g}")


def view_of(*traces: Trace) -> dict[str, Any]:
    """The data for `StrictSimulator.show`. The traces share a constraint, and are shown side by side."""
    if not traces:
        raise InputError("give at least one trace")
    shown = sorted((one for trace in traces for one in (trace.strict_off, trace) if one), key=lambda one: one.strict)
    constraint = shown[-1].constraint
    drawing = _drawing(json.dumps(_CONSTRAINT.dump_python(constraint)))
    pictures = _Pictures(drawing)
    reasons: dict[tuple[str, str | None, str | None], int] = {}

    def step_view(step: Step, piece: str, picture: tuple[int, Mark | None]) -> dict[str, Any]:
        candidates = [
            [
                one.token,
                one.text,
                _rounded(one.before),
                _rounded(one.after),
                one.reason and reasons.setdefault((one.reason, one.pointer, one.keyword), len(reasons)),
            ]
            for one in step.candidates
        ]
        return {
            "token": step.token,
            "text": step.text,
            "path": step.path,
            "pointers": step.pointers,
            "allowed": step.allowed,
            "removed": step.removed,
            "mask_us": step.mask_us,
            "kind": step.kind,
            "candidates": candidates,
            "diagram": picture[0],
            "mark": picture[1],
        } | ({} if piece == step.text else {"piece": piece})

    views = [
        {
            name: getattr(trace, name)
            for name in ("model", "prompt", "strict", "settings", "vocabulary_size", "stop_reason")
        }
        | {
            "is_checked": trace.strict or drawing.is_enforceable,
            "closed_early": trace.closed_early,
            "departure": trace.departure and asdict(trace.departure),
            "steps": list(map(step_view, trace.steps, trace.pieces(), pictures.along(trace))),
        }
        for trace in shown
    ]
    return {
        "kind": constraint.kind,
        "title": _TITLES[constraint.kind],
        "lines": drawing.lines,
        "traces": views,
        "reasons": list(reasons),
        "diagrams": [_diagram_view(*chosen) for chosen in pictures.numbers],
    }
