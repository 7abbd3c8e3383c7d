"""From a model's name to its back end."""

import os

from simulator.defaults import DEFAULT_MODEL
from simulator.errors import InputError
from simulator.sampling.model import Model

_DTYPES = ("auto", "float32", "bfloat16", "float16")


def load_model(name: str | os.PathLike[str] = DEFAULT_MODEL, *, device: str = "auto", dtype: str = "auto") -> Model:
    """Load a Hugging Face causal language model by hub id or folder, or "random", which needs no weights.

    `device` is "auto" or a torch device. `dtype` is "auto", "float32", "bfloat16" or "float16".
    """
    if dtype not in _DTYPES:
        raise InputError(f"unknown dtype {dtype}: use {', '.join(_DTYPES)}")
    if name == "random":
        from simulator.sampling.random_model import RandomModel

        return RandomModel()

    from simulator.sampling.huggingface import HuggingFaceModel

    return HuggingFaceModel.load(os.fspath(name), device, dtype)
