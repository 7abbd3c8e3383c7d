"""How one output is sampled."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypedDict

from simulator.errors import InputError


@dataclass(frozen=True, slots=True)
class Settings:
    """The mask comes first, then temperature, top-k, top-p and min-p, in that order."""

    max_tokens: int = 256
    temperature: float = 0.0
    """0 takes the likeliest allowed token."""
    top_k: int = 0
    """0 is no limit."""
    top_p: float = 1.0
    min_p: float = 0.0
    seed: int | None = None
    """None draws a fresh seed, which the result records."""
    skip_forced: bool = True
    """Write text that the grammar forces without asking the model."""
    close_early: bool = False
    """Finish the output in a short valid way when its tokens are about to run out, in place of cutting it off."""
    trace: bool = False
    """Record every step in `result.trace`. The model is then asked at every step: this turns `skip_forced` off."""

    def __post_init__(self) -> None:
        if self.trace:
            object.__setattr__(self, "skip_forced", False)
        self._check("max_tokens", int, "an integer, 0 or more", lambda value: value >= 0)
        self._check("temperature", float, "a number, 0 or more", lambda value: 0 <= value < math.inf)
        self._check("top_k", int, "an integer, 0 or more", lambda value: value >= 0)
        self._check("top_p", float, "above 0 and at most 1", lambda value: 0 < value <= 1)
        self._check("min_p", float, "between 0 and 1", lambda value: 0 <= value <= 1)
        if self.seed is not None:
            self._check("seed", int, "an integer, 0 or more", lambda value: value >= 0)

    def _check(self, name: str, kind: type, expected: str, in_range: Callable[[Any], bool]) -> None:
        """Refuse a bad value, and store a NumPy scalar as the plain number."""
        value = getattr(self, name)
        if isinstance(value, bool) or not isinstance(value, Integral if kind is int else Real) or not in_range(value):
            raise InputError(f"{name} must be {expected}, not {value!r}")
        object.__setattr__(self, name, kind(value))


def check_count(name: str, value: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise InputError(f"{name} must be an integer, 1 or more, not {value!r}")


class SettingsArguments(TypedDict, total=False):
    """The fields of `Settings` other than the seed, as keyword arguments."""

    max_tokens: int
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    skip_forced: bool
    close_early: bool
    trace: bool
