"""The API's verdict on a schema, a tool, a tool list or a whole request, without sending it."""

import copy
from dataclasses import dataclass
from typing import Any, Literal

from simulator.api.errors import Problem
from simulator.api.review import FORMAT_POINTER, review_request
from simulator.api.shape import tool_family
from simulator.api.versions import Version
from simulator.errors import InputError
from simulator.schema.claude import MAX_OPTIONAL, MAX_STRICT_TOOLS, MAX_UNIONS, inspect_schema
from simulator.schema.claude_advice import Advice, advise
from simulator.schema.claude_fix import fix_schema

Kind = Literal["schema", "format", "tool", "tools", "request"]

_SCHEMA_KEYS = ("input_schema", "inputSchema", "parameters")
_PLACES = {"schema": FORMAT_POINTER, "format": "/output_config/format", "tool": "/tools/0", "tools": "/tools"}
_FILLER = {"model": "any", "max_tokens": 2**20, "messages": [{"role": "user", "content": "Hello."}]}


@dataclass(frozen=True)
class Verdict:
    """Pointers are into the document that was checked."""

    kind: Kind
    problems: list[Problem]
    advice: list[Advice]
    budgets: dict[str, tuple[int, int]]
    """Used and limit."""

    def as_json(self) -> dict[str, Any]:
        return {
            "accepted": not self.problems,
            "kind": self.kind,
            "problems": [
                {"pointer": problem.pointer, "keyword": problem.keyword, "message": self.message(problem)}
                for problem in self.problems
            ],
            "budgets": {name: {"used": used, "limit": limit} for name, (used, limit) in self.budgets.items()},
            "advice": [advice._asdict() for advice in self.advice],
        }

    def message(self, problem: Problem) -> str:
        """A bare schema was checked inside a request of our making, whose paths would only confuse."""
        return problem.reason if self.kind == "schema" else str(problem._replace(pointer=""))


def check(document: Any, version: Version = Version(), strict: bool = False) -> Verdict:  # noqa: B008
    """With `strict`, every custom tool is checked as if it had `strict: true`."""
    kind, request = _as_request(document, strict)
    review = review_request(request, version)
    advice = [
        entry._replace(pointer=pointer + entry.pointer)
        for pointer, report in review.reports.items()
        for entry in advise(report)
    ]
    for index, tool in _custom_tools(request):
        if tool.get("strict") is not True and "input_schema" in tool:
            count = len(inspect_schema(tool["input_schema"]).problems)
            outlook = f"With it, the schema has {count} problem(s): see --strict." if count else "The schema is ready."
            message = f"Without `strict: true`, nothing holds this tool's input to its schema. {outlook}"
            advice.append(Advice("not-strict", f"/tools/{index}", message))
    if kind == "schema" and not review.problems:
        as_tool = _FILLER | {"tools": [{"name": "tool", "input_schema": document}]}
        for problem in review_request(as_tool, version).problems[:1]:
            fault = f"{problem.path.split('.', 3)[3]}: {problem.reason}"
            pointer = FORMAT_POINTER + problem.pointer.removeprefix("/tools/0/input_schema")
            advice.append(Advice("not-a-tool", pointer, f"Good for output_config.format, but not for a tool: {fault}"))

    base = _PLACES.get(kind, "")
    return Verdict(
        kind,
        [problem._replace(pointer=problem.pointer.removeprefix(base)) for problem in review.problems],
        [entry._replace(pointer=entry.pointer.removeprefix(base)) for entry in advice],
        {
            "strict_tools": (review.strict_tools, MAX_STRICT_TOOLS),
            "optional_parameters": (sum(len(report.optional) for report in review.reports.values()), MAX_OPTIONAL),
            "union_parameters": (sum(len(report.unions) for report in review.reports.values()), MAX_UNIONS),
        },
    )


def fix(document: Any, strict: bool = False) -> tuple[Any, list[str]]:
    """The same kind of document with its strict schemas rewritten, and notes on what changed in meaning."""
    kind, request = _as_request(document, strict=False)
    notes: list[str] = []
    for _, tool in _custom_tools(request, foreign=True):
        _adopt(tool)
        if strict:
            tool["strict"] = True
        if tool.get("strict") is True and "input_schema" in tool:
            tool["input_schema"], found = fix_schema(tool["input_schema"], is_tool=True)
            notes += (f"{tool.get('name')}: {note}" for note in found)
    if output_format := _output_format(request):
        output_format["schema"], found = fix_schema(output_format["schema"], is_tool=False)
        notes += found
    if kind == "request":
        return {key: value for key, value in request.items() if key in document}, notes
    for step in _PLACES[kind].split("/")[1:]:
        request = request[int(step) if step.isdigit() else step]
    return request, notes


def schemas_in(document: Any) -> dict[str, Any]:
    """Each tool's schema by the tool's name, and the output schema by the empty name."""
    _, request = _as_request(document, strict=False)
    schemas = {}
    for _, tool in _custom_tools(request, foreign=True):
        _adopt(tool)
        if "input_schema" in tool:
            schemas[str(tool.get("name"))] = tool["input_schema"]
    if output_format := _output_format(request):
        schemas[""] = output_format["schema"]
    return schemas


def _output_format(request: Any) -> Any:
    """The object that holds the output schema, if there is one. The request may have any shape."""
    match request:
        case {"output_config": {"format": {"schema": _} as found}} | {"output_format": {"schema": _} as found}:
            return found
    return None


def _as_request(document: Any, strict: bool) -> tuple[Kind, Any]:
    """The document's kind, and a request that holds a copy of it."""
    try:
        document = copy.deepcopy(document)
    except RecursionError:
        raise InputError("the document is nested too deeply") from None
    kind = _kind_of(document)
    if kind == "request":
        # A file may hold only the part of a request that has schemas. One with messages is taken as whole.
        request = document if "messages" in document else _FILLER | document
    elif kind in ("tool", "tools"):
        request = _FILLER | {"tools": document if kind == "tools" else [document]}
    else:
        holder = document if kind == "format" else {"type": "json_schema", "schema": document}
        request = _FILLER | {"output_config": {"format": holder}}
    if strict:
        for _, tool in _custom_tools(request):
            tool["strict"] = True
    return kind, request


def _kind_of(document: Any) -> Kind:
    if isinstance(document, list):
        return "tools"
    if not isinstance(document, dict) or "properties" in document or "$schema" in document:
        return "schema"
    if document.keys() & {"messages", "model", "tools", "output_config", "output_format"}:
        return "request"
    if document.get("type") == "json_schema":
        return "format"
    is_tool = document.keys() & {*_SCHEMA_KEYS, "name"} or tool_family(document).endswith(("function", "toolset"))
    return "tool" if is_tool else "schema"


def _custom_tools(request: Any, foreign: bool = False) -> list[tuple[int, dict[str, Any]]]:
    tools = request.get("tools")
    families = ("custom", "function") if foreign else ("custom",)
    entries = enumerate(tools if isinstance(tools, list) else ())
    return [(index, tool) for index, tool in entries if isinstance(tool, dict) and tool_family(tool) in families]


def _adopt(tool: dict[str, Any]) -> None:
    """Turn an OpenAI or MCP tool into Anthropic's shape, in place."""
    if tool.get("type") == "function":
        del tool["type"]
        if isinstance(tool.get("function"), dict):
            tool |= tool.pop("function")
    if "inputSchema" in tool:
        for key in tool.keys() - {"name", "description", "inputSchema", "strict"}:
            del tool[key]
    for key in _SCHEMA_KEYS:
        if key in tool and "input_schema" not in tool:
            tool["input_schema"] = tool.pop(key)
