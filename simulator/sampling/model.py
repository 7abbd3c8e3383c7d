"""What every back end offers: generate, generate_batch and stream."""

import codecs
import json
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeAlias, Unpack

import numpy as np
from numpy.typing import NDArray

from simulator.automaton.parts import Part, Text
from simulator.errors import InputError
from simulator.masks import Grammar, Vocabulary, compile_grammar, compile_schema
from simulator.sampling.chat import Message, Prompt, check_messages
from simulator.sampling.decoding import DEFAULT_BATCH_SIZE, Chooser, Row, decode
from simulator.sampling.forced import ForcedText
from simulator.sampling.profiles import Profile
from simulator.sampling.recipe import instructions
from simulator.sampling.result import Result
from simulator.sampling.settings import Settings, SettingsArguments

Predictor: TypeAlias = Callable[[Sequence[Sequence[int]]], NDArray[np.float32]]
"""Gives the logits of the token after each sequence."""


class GenerateArguments(SettingsArguments, total=False):
    """The keyword arguments of `Model.generate`, other than the seed."""

    schema: Any
    grammar: Grammar | Part | None
    strict: bool


class Stream:
    """Iterate for the text as it comes, in whole characters. `result` finishes the output and returns it."""

    def __init__(self, steps: Generator[Row, None, None], row: Row, parse: Callable[[str], Any]) -> None:
        self._steps, self._row, self._parse = steps, row, parse
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._sent = 0

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        for row in self._steps:
            piece = self._decoder.decode(bytes(row.output[self._sent :]))
            self._sent = len(row.output)
            if piece:
                return piece
        raise StopIteration

    def close(self) -> None:
        """Stop generating."""
        self._steps.close()

    @cached_property
    def result(self) -> Result:
        for _ in self._steps:
            pass
        return result_of(self._row, self._parse)


class Model(ABC):
    """A model that samples under a grammar. It may be shared between threads."""

    def __init__(self, name: str, vocabulary: Vocabulary, profile: Profile, context_length: int) -> None:
        self.name = name
        self.vocabulary = vocabulary
        self.profile = profile
        self.context_length = context_length
        self.forced_text = ForcedText(vocabulary, self.encode_text)

    @abstractmethod
    def encode_chat(self, messages: Sequence[Message], template_arguments: Mapping[str, Any] = {}) -> list[int]:
        """The prompt for the assistant's next turn. A last message from the assistant is continued.

        `template_arguments` override the profile's.
        """

    @abstractmethod
    def encode_text(self, text: str) -> list[int]:
        """Tokens for a piece of output, with no chat template."""

    @abstractmethod
    def chooser(self) -> AbstractContextManager[Chooser]:
        """What picks the tokens for one run of the decoding loop."""

    def predictor(self) -> AbstractContextManager[Predictor]:
        """What gives unmasked logits, for samplers that weigh tokens themselves."""
        raise InputError(f"the model {self.name} has no token probabilities, which this needs: use a real model")

    def logits_along(self, tokens: Sequence[int], lengths: range) -> Generator[NDArray[np.float32] | None, None, None]:
        """The unmasked logits after `tokens[:length]` for each length, or None each time if the model has none."""
        try:
            predictor = self.predictor()
        except InputError:
            yield from [None] * len(lengths)
            return
        with predictor as predict:
            for length in lengths:
                yield predict([tokens[:length]])[0]

    def generate(
        self,
        prompt: Prompt,
        *,
        schema: Any = None,
        grammar: Grammar | Part | None = None,
        strict: bool = True,
        seed: int | None = None,
        **settings: Unpack[SettingsArguments],
    ) -> Result:
        """Sample one output under a JSON Schema (dict, bool or Pydantic class), a grammar, or neither.

        A string prompt gets the profile's recipe for the schema; chat messages are used as given. With `strict=False`
        the prompt is the same, and the output is any JSON object. A grammar from `compile_schema` brings its schema
        along. A part from `simulator.parts`, such as `Regex` or `Lark`, is compiled for this call.
        The other arguments are the fields of `Settings`.
        """
        return self.stream(prompt, schema=schema, grammar=grammar, strict=strict, seed=seed, **settings).result

    def stream(self, prompt: Prompt, *, seed: int | None = None, **arguments: Unpack[GenerateArguments]) -> Stream:
        """As `generate`, with the same arguments, giving the text as it comes."""
        rows, parse = self._prepare_seeded([prompt], [seed], **arguments)
        return Stream(decode(self, rows), rows[0], parse)

    def generate_batch(
        self,
        prompts: Iterable[Prompt],
        *,
        seed: int | Sequence[int] | None = None,
        batch_size: int = DEFAULT_BATCH_SIZE,
        **arguments: Unpack[GenerateArguments],
    ) -> list[Result]:
        """As `generate` for each prompt, `batch_size` at a time. `seed` is one for the batch, or one per prompt."""
        if isinstance(prompts, str):
            raise InputError("generate_batch takes a list of prompts; use generate for one")
        prompts = list(prompts)
        rows, parse = self._prepare_seeded(prompts, _seeds(seed, len(prompts)), **arguments)
        for _ in decode(self, rows, batch_size):
            pass
        return [result_of(row, parse) for row in rows]

    def _prepare_seeded(
        self,
        prompts: Sequence[Prompt],
        seeds: Sequence[int | None],
        schema: Any = None,
        grammar: Grammar | Part | None = None,
        strict: bool = True,
        **settings: Unpack[SettingsArguments],
    ) -> tuple[list[Row], Callable[[str], Any]]:
        return self.prepare(prompts, schema, grammar, strict, [Settings(seed=seed, **settings) for seed in seeds])

    def prepare(
        self,
        prompts: Sequence[Prompt],
        schema: Any,
        grammar: Grammar | Part | None,
        strict: bool,
        each: Sequence[Settings],
    ) -> tuple[list[Row], Callable[[str], Any]]:
        """A row for each prompt, ready for `decode`, and what turns a complete output into its value."""
        if grammar is not None and not isinstance(grammar, Grammar):
            grammar = compile_grammar(grammar, self.vocabulary)
        if schema is None and grammar is not None:
            schema = grammar.schema
        if not strict and schema is None:
            raise InputError("strict=False needs a schema")
        if schema is None:
            grammar = grammar or compile_grammar(Text(until=()), self.vocabulary)
        elif not strict:
            grammar = compile_schema({"type": "object"}, self.vocabulary)
        else:
            grammar = grammar or compile_schema(schema, self.vocabulary)

        uses_recipe = schema is not None and any(isinstance(prompt, str) for prompt in prompts)
        opening = instructions(schema, self.profile) if uses_recipe else []
        rows = []
        for prompt, settings in zip(prompts, each, strict=True):
            messages = [*opening, {"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
            check_messages(messages)
            rows.append(Row(self.encode_chat(messages), grammar, settings))
        if any(settings.trace for settings in each):
            from simulator.sampling.tracer import Tracer

            tracer = Tracer(self, grammar, schema, strict)
            for row, prompt in zip(rows, prompts, strict=True):
                row.tracer = partial(tracer.trace, prompt=prompt) if row.settings.trace else None

        if strict and isinstance(schema, type):
            return rows, getattr(schema, "model_validate_json")  # noqa: B009
        return rows, str if schema is None else json.loads


def _seeds(seed: int | Sequence[int] | None, count: int) -> Sequence[int | None]:
    if isinstance(seed, Sequence):
        if len(seed) != count:
            raise InputError(f"there are {count} prompts and {len(seed)} seeds")
        return seed
    first = Settings(seed=seed).seed
    # Not seed + row: batches with neighbouring seeds would then share all but one of their samples.
    source = random.Random(None if first is None else f"batch {first}")
    return [first if row == 0 else source.getrandbits(32) for row in range(count)]


def result_of(row: Row, parse: Callable[[str], Any]) -> Result:
    """The result of a finished row. `parse` is the one that `Model.prepare` gave."""
    if row.stop_reason is None:
        raise InputError("the stream was closed before its end, so it has no result")
    return Result(
        text=row.output.decode(errors="ignore"),  # A cut can fall inside the last character.
        stop_reason=row.stop_reason,
        token_ids=tuple(row.tokens),
        prompt_tokens=len(row.prompt),
        skipped_tokens=row.skipped,
        settings=replace(row.settings, seed=row.seed),
        closed_early=row.closed_early,
        trace=row.tracer(row) if row.tracer else None,
        _parse=parse,
    )
