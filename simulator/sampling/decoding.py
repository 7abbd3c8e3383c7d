"""The decoding loop, which every back end and every interface goes through.

A back end only chooses tokens. Each token then passes the row's matcher here, so no back end can leave the grammar.
"""

from __future__ import annotations

import copy
import random
import secrets
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from simulator.errors import InputError
from simulator.sampling.budget import Closer
from simulator.sampling.settings import Settings, check_count

if TYPE_CHECKING:
    from simulator.masks import Grammar
    from simulator.sampling.model import Model
    from simulator.sampling.result import StopReason
    from simulator.sampling.trace import Trace

DEFAULT_BATCH_SIZE = 8


class PromptTooLong(InputError):
    def __init__(self, prompt_tokens: int, context_length: int) -> None:
        super().__init__(prompt_tokens, context_length)
        self.prompt_tokens = prompt_tokens
        self.context_length = context_length

    def __str__(self) -> str:
        return (
            f"the prompt is too long: it has {self.prompt_tokens} tokens, "
            f"and the model's context holds {self.context_length}, output included"
        )


class Row:
    """One output in the making."""

    def __init__(self, prompt: Sequence[int], grammar: Grammar, settings: Settings) -> None:
        self.prompt = list(prompt)
        self.grammar = grammar
        self.settings = settings
        self.seed = secrets.randbits(32) if settings.seed is None else settings.seed
        self.rng = random.Random(self.seed)
        self.matcher = grammar.matcher()
        self.tokens: list[int] = []
        """The output so far, without the stop token."""
        self.output = bytearray()
        self.skipped = 0
        self.held_back: Sequence[int] = ()
        """Forced text that was not skipped, in the tokens that the model is likely to choose for it."""
        self.stop_reason: StopReason | None = None
        self.data: Any = None
        """The back end's own state for this row."""
        self.asks_to_stop = False
        """Go to the chooser even when only stop tokens remain, for a sampler that needs their probability."""
        self.is_dropped = False
        """Set by a chooser to take the row out of the loop unfinished."""
        self.closing: Sequence[int] | None = None
        """Under `close_early`, tokens that finish the output within its limit."""
        self.closed_early = False
        self.tracer: Callable[[Row], Trace] | None = None
        """Makes the trace of the finished row, if its settings ask for one."""

    def fork(self) -> Row:
        """A row that goes its own way from here. It shares `rng` and `data`."""
        twin = copy.copy(self)
        twin.matcher, twin.tokens, twin.output = self.matcher.fork(), self.tokens.copy(), self.output.copy()
        return twin

    def become(self, other: Row) -> None:
        """Go on from where another row stands."""
        vars(self).update(vars(other.fork()))


Chooser: TypeAlias = Callable[[Sequence[Row]], Sequence[int | None]]
"""Gives an allowed token for each row. With None a row sits the step out; at least one must go on or drop out."""


def check_row(model: Model, row: Row) -> None:
    """Refuse a row that the model cannot start on."""
    if row.grammar.vocabulary is not model.vocabulary:
        raise InputError("the grammar was compiled for another vocabulary: compile it with model.vocabulary")
    if len(row.prompt) >= model.context_length:
        raise PromptTooLong(len(row.prompt), model.context_length)


def token_limit(model: Model, row: Row) -> int:
    """The most tokens that the row's output may have."""
    return min(row.settings.max_tokens, model.context_length - len(row.prompt))


def decode(
    model: Model, rows: Sequence[Row], batch_size: int = DEFAULT_BATCH_SIZE, chooser: Chooser | None = None
) -> Generator[Row, None, None]:
    """Run the rows to their ends, and yield a row each time that it has grown or finished.

    A finished row leaves the batch at once, and a waiting row takes its place. Closing the generator stops the work.
    A `chooser` replaces the model's own.
    """
    check_count("batch_size", batch_size)
    closer = None
    for row in rows:
        check_row(model, row)
        if row.settings.close_early:
            closer = closer or Closer(model.vocabulary)
            row.closing = closer.closing(row.matcher, _room(model, row))
            if row.closing is None:
                raise InputError(f"close_early found no output that fits in {_room(model, row)} tokens")
    return _run(model, deque(rows), batch_size, chooser, closer)


def _run(
    model: Model, waiting: deque[Row], batch_size: int, chooser: Chooser | None, closer: Closer | None
) -> Generator[Row, None, None]:
    live: list[Row] = []
    with nullcontext(chooser) if chooser else model.chooser() as choose:
        while waiting or live:
            if waiting and len(live) < batch_size:
                row = waiting.popleft()
                before = row.fork() if row.closing is not None else None
                settle(model, row)
                if closer and before:
                    _keep_budget(model, row, before, closer)
                if row.stop_reason is None:
                    live.append(row)
                if row.tokens or row.stop_reason:
                    yield row
                continue
            for row, token in zip(live, choose(live), strict=True):
                if token is not None:
                    before = row.fork() if row.closing is not None else None
                    if not extend(model, row, token):
                        raise RuntimeError(f"{model.name} chose token {token}, which the grammar does not allow")
                    if closer and before:
                        _keep_budget(model, row, before, closer)
                    yield row
            live = [row for row in live if row.stop_reason is None and not row.is_dropped]


def extend(model: Model, row: Row, token: int) -> bool:
    """Add a token and whatever it forces. False, with the row unchanged, if the grammar does not allow the token."""
    if not row.matcher.advance(token):
        return False
    if token in model.vocabulary.stop_ids:
        row.stop_reason = "complete"
    else:
        row.tokens.append(token)
        row.output += model.vocabulary.decode((token,))
        settle(model, row)
    return True


def settle(model: Model, row: Row) -> None:
    """Bring the row to its next real choice, or to its end."""
    limit = token_limit(model, row)
    if row.settings.skip_forced:
        skipped, row.held_back = model.forced_text.skip(row.matcher, row.tokens, limit - len(row.tokens))
        if skipped:
            row.tokens += skipped
            row.output += model.vocabulary.decode(skipped)
            row.skipped += len(skipped)
    if row.matcher.is_complete and _can_only_stop(row):
        row.stop_reason = None if row.asks_to_stop else "complete"
    elif len(row.tokens) >= limit:
        row.stop_reason = "max_tokens" if limit == row.settings.max_tokens else "context_length"


def _room(model: Model, row: Row) -> int:
    return token_limit(model, row) - len(row.tokens)


def _keep_budget(model: Model, row: Row, before: Row, closer: Closer) -> None:
    """Take back a step that leaves no room to finish, and finish from where the row stood before it."""
    if row.stop_reason == "complete":
        return
    row.closing = closer.closing(row.matcher, _room(model, row))
    if row.closing is None:
        row.become(before)
    elif row.stop_reason is None:
        return
    closing = row.closing or ()
    if not (all(map(row.matcher.advance, closing)) and row.matcher.is_complete):
        raise RuntimeError("the grammar does not allow the tokens that were to close the output")
    row.tokens += closing
    row.output += model.vocabulary.decode(closing)
    row.stop_reason, row.closed_early = "complete", True


def _can_only_stop(row: Row) -> bool:
    stop_ids = row.grammar.vocabulary.stop_ids
    # The count spares free text, which is complete at every step, from listing the whole vocabulary.
    if np.count_nonzero(row.matcher.mask.row) > len(stop_ids):
        return False
    return stop_ids.issuperset(row.matcher.allowed_token_ids().tolist())
