"""Replies that a test dictates. Each is checked, so that a test cannot rely on what strict mode rules out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

from pydantic_core import from_json

from simulator.api.reply import Outcome, Piece, Pieces, dump_json
from simulator.api.request import Request
from simulator.api.values import order_keys, violation
from simulator.errors import InputError

ScriptedBlock: TypeAlias = str | Mapping[str, Any]
ScriptedReply: TypeAlias = ScriptedBlock | Sequence[ScriptedBlock]
"""Text, a content block as the API returns it (text, thinking or tool_use), or a list of those."""


def tool_call(name: str, input: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A scripted call of the tool `name`."""
    return {"type": "tool_use", "name": name, "input": dict(input or {})}


def read_reply(reply: ScriptedReply) -> list[Piece]:
    """One piece for each text, and two for each call. Raises `InputError` if this is no reply at all."""
    pieces = []
    for block in reply if isinstance(reply, list | tuple) else [reply]:
        match block:
            case str(text) | {"type": "text", "text": str(text)} if text.strip():
                pieces.append(Piece("text", text))
            case {"type": "thinking", "thinking": str(text)}:
                pieces.append(Piece("thinking", text))
            case {"type": "tool_use", "name": str(name), "input": dict(value)}:
                try:
                    text = dump_json(value)
                    from_json(text.encode(), allow_inf_nan=False)
                except (TypeError, ValueError) as error:
                    raise InputError(f"the scripted input of {name} is not JSON: {error}") from None
                pieces += [Piece("call", name), Piece("input", text)]
            case _:
                raise InputError(
                    "a scripted reply holds non-blank text, tool_call(name, input), or text, thinking and tool_use "
                    f"blocks, not {block!r:.200}"
                )
    return pieces


def check_reply(pieces: list[Piece], request: Request) -> list[Piece]:
    """Raise `InputError` if the real API could not give this reply. Strict JSON comes back in the API's key order."""
    calls = sum(piece.kind == "call" for piece in pieces)
    texts = sum(piece.kind == "text" for piece in pieces)
    if request.must_call and (texts or not calls):
        raise InputError("tool_choice forces a call, with no text before it")
    if calls > 1 and not request.parallel:
        raise InputError(f"it has {calls} calls, and disable_parallel_tool_use allows one")
    if request.output_schema is not None and (texts > 1 or not (texts or calls)):
        raise InputError("output_config.format needs one text, which is JSON")

    tools = {tool.name: tool for tool in request.callable_tools}
    checked = []
    for before, piece in pairwise([Piece("text", ""), *pieces]):
        if piece.kind == "call" and piece.text not in tools:
            raise InputError(f"it calls {piece.text}, and the request allows {', '.join(tools) or 'no call'}")
        if piece.kind == "input" and tools[before.text].strict:
            piece = _conform(piece, tools[before.text].schema, f"the strict schema of {before.text}")
        elif piece.kind == "text" and request.output_schema is not None:
            piece = _conform(piece, request.output_schema, "output_config.format")
        checked.append(piece)
    return checked


def _conform(piece: Piece, schema: dict[str, Any], label: str) -> Piece:
    try:
        value = from_json(piece.text, allow_inf_nan=False)
    except ValueError as error:
        raise InputError(f"{label} needs JSON: {error}") from None
    if fault := violation(value, schema):
        raise InputError(f"it breaks {label}: {fault}")
    order_keys(value, schema)
    return piece._replace(text=dump_json(value))


def play(pieces: Iterable[Piece], encode: Callable[[str], list[int]], max_tokens: int, outcome: Outcome) -> Pieces:
    """Give whole texts out a token's worth at a time, as a model would, and stop at `max_tokens`."""
    for kind, text in pieces:
        count = 1 if kind == "call" else max(1, min(len(encode(text)), len(text)))
        for index in range(count):
            if outcome.output_tokens >= max_tokens:
                outcome.stop_reason = outcome.stop_reason or "max_tokens"
                return
            outcome.output_tokens += 1
            yield Piece(kind, text[index * len(text) // count : (index + 1) * len(text) // count])
