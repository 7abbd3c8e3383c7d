"""Compiling functions with Numba, cached on disk."""

import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from simulator.schema.strings import UNBOUNDED

Function = TypeVar("Function", bound=Callable[..., Any])
wide = cast(Callable[[Any], int], np.int64)
"""For an array's item that is passed to a helper, which would be compiled again for each narrower type."""

# Numba checks a cached function against its own file alone, and would keep old copies of what it calls.
_KERNEL_FILES = sorted(Path(__file__).parents[1].glob("*/*_kernel.py"))
_VERSION = zlib.crc32(b"".join(map(Path.read_bytes, _KERNEL_FILES)), UNBOUNDED)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause when a kernel of this package is not in the cache."""

    was_given = False
    ending = "It is done only once."

    def on_start(self, started: Any) -> None:
        if not self.was_given and started.data["dispatcher"].__module__.startswith("simulator."):
            self.was_given = True
            logging.getLogger("simulator").warning("Compiling kernels. This takes some seconds. %s", self.ending)

    def on_end(self, ended: Any) -> None:
        pass


_NOTICE = _CompileNotice()
event.register("numba:compile", _NOTICE)


def compiled(function: Function, nogil: bool = True, **options: Any) -> Function:
    """Compile a function on its first call, and cache it wherever Numba can write."""
    try:
        return cast(Function, numba.njit(cache=True, nogil=nogil, **options)(function))
    except RuntimeError:  # Neither the package nor the home folder can be written to, as in many containers.
        _NOTICE.ending = "Set NUMBA_CACHE_DIR to a writable folder to have it done only once."
        return cast(Function, numba.njit(nogil=nogil, **options)(function))


def kernel(function: Function, nogil: bool = True) -> Function:
    """Compile a function that allocates nothing, which spares it reference counting."""
    function.__qualname__ += f"_{_VERSION:x}"
    return compiled(function, nogil, _nrt=False, no_cfunc_wrapper=True)


def helper(function: Function, **options: Any) -> Function:
    """A function for kernels to call, and never Python. It is compiled and cached as a part of them."""
    return cast(Function, numba.njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function))


def inlined(function: Function) -> Function:
    """A helper that a walk calls at every byte."""
    return helper(function, forceinline=True)


class Direct(Generic[Function]):
    """A kernel that is called without Numba's dispatch, which can cost more than the work, and that keeps the GIL.

    `run` is compiled for the arguments of its first call. It does not check that later ones have the same types.
    """

    __slots__ = ("run",)
    run: Function

    def __init__(self, function: Function, nogil: bool = False) -> None:
        dispatcher: Any = kernel(function, nogil=nogil)

        def first_run(*arguments: Any) -> Any:
            self.run = dispatcher.compile(tuple(map(numba.typeof, arguments)))
            return self.run(*arguments)

        self.run = cast(Function, first_run)


def direct_without_gil(function: Function) -> Direct[Function]:
    """For a kernel that may run long enough for other threads to gain from the pause."""
    return Direct(function, nogil=True)
