"""The playground at the root of `simulator serve`. The page holds the output so far, and the server holds nothing."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import lru_cache
from typing import Annotated, Any, Literal

import anyio
import anyio.to_thread
from pydantic import BaseModel, Field, ValidationError
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from simulator.api.errors import ApiError
from simulator.api.server import read_body
from simulator.errors import InputError
from simulator.explain.page import document, web_file
from simulator.explain.view import view_of
from simulator.masks import Grammar
from simulator.masks.reasons import Explainer
from simulator.parts import Choice, Json, Lark, Part, Regex
from simulator.resources import data_folder
from simulator.sampling import Model, Settings
from simulator.sampling.decoding import Row, check_row, decode, extend, settle
from simulator.sampling.tracer import Tracer
from simulator.sources import parse_json, schema_in

MAX_TOKENS = 512


class _Ask(BaseModel):
    kind: Literal["schema", "regex", "choice", "lark"]
    source: str
    prompt: str = ""
    strict: bool = True
    temperature: float = 0.0
    seed: int = 0
    tokens: Annotated[list[int], Field(max_length=MAX_TOKENS + 1)] = []
    """The output so far."""
    token: int | None = None
    """A token to write next, in place of the model's choice."""
    text: Annotated[str, Field(max_length=4096)] = ""
    """A text to write next, or to give a verdict on."""


@lru_cache(maxsize=16)
def _part(kind: str, source: str) -> Part:
    if kind == "regex":
        return Regex(source.rstrip("\r\n"))
    if kind == "choice":
        return Choice([line for line in source.splitlines() if line])
    if kind == "lark":
        return Lark(source, imports={})
    try:
        value = parse_json(source)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the schema is not valid JSON: {error}") from None
    return Json(schema_in(value, "the schema"))


def _examples() -> list[dict[str, str]]:
    examples: list[dict[str, str]] = tomllib.loads(web_file("examples.toml"))["examples"]
    for example in examples:
        if name := example.pop("file", ""):
            example["source"] = (data_folder("grammars") / name).read_text(encoding="utf-8")
    return examples


class Playground:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._worker = anyio.CapacityLimiter(1)

    def routes(self) -> list[Route]:
        return [
            Route("/", self._page),
            Route("/playground/step", self._endpoint(self._step), methods=["POST"]),
            Route("/playground/why", self._endpoint(self._why), methods=["POST"]),
        ]

    async def _page(self, request: Request) -> Response:
        data = {"model": self._model.name, "examples": _examples()}
        page = document("Strict Simulator playground", "playground", data, "playground.js")
        return HTMLResponse(page, headers={"content-security-policy": "frame-ancestors 'none'"})

    def _endpoint(self, answer: Callable[[_Ask], Any]) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            try:
                body = await read_body(request, 2**20, "the schema and the prompt may take 1 MB together")
                ask = _Ask.model_validate_json(body)
                result, status = await anyio.to_thread.run_sync(answer, ask, limiter=self._worker), 200
            except ValidationError as error:
                first = error.errors()[0]
                result, status = {"error": ": ".join([*map(str, first["loc"]), first["msg"]])}, 400
            except ApiError as error:
                result, status = {"error": error.message}, error.status
            except InputError as error:
                result, status = {"error": str(error)}, 400
            return Response(json.dumps(result), status, media_type="application/json")

        return endpoint

    def _row(self, ask: _Ask) -> tuple[Row, Any]:
        """The row that has written the tokens so far, and the schema if there is one."""
        model, part = self._model, _part(ask.kind, ask.source)
        schema = part.schema if isinstance(part, Json) else None
        settings = Settings(max_tokens=MAX_TOKENS, temperature=ask.temperature, seed=ask.seed, skip_forced=False)
        (row,), _ = model.prepare([ask.prompt], schema, Grammar(part, model.vocabulary), ask.strict, [settings])
        check_row(model, row)
        settle(model, row)
        self._write(row, ask.tokens)
        return row, schema

    def _write(self, row: Row, tokens: list[int]) -> None:
        for token in tokens:
            if row.stop_reason:
                raise InputError(f"the output has ended ({row.stop_reason})")
            if not extend(self._model, row, token):
                raise InputError(f"token {token} is masked here")

    def _step(self, ask: _Ask) -> dict[str, Any]:
        """The view of what comes after the tokens: the given token or text, or else the model's own next token."""
        model = self._model
        row, schema = self._row(ask)
        first = len(row.tokens)
        if ask.token is not None or ask.text:
            self._write(row, model.encode_text(ask.text) if ask.token is None else [ask.token])
        elif row.stop_reason is None:
            for _ in range(first):  # One draw for each token, so that a seed gives what it gives in `generate`.
                row.rng.random()
            with closing(decode(model, [row])) as steps:
                while len(row.tokens) == first and row.stop_reason is None:
                    next(steps)
        return view_of(Tracer(model, row.grammar, schema, ask.strict).trace(row, ask.prompt, first))

    def _why(self, ask: _Ask) -> dict[str, Any]:
        row, _ = self._row(ask)
        symbols = self._model.vocabulary.symbols
        return Explainer(row.grammar).after(b"".join(symbols[token] for token in row.tokens)).why(ask.text)._asdict()
