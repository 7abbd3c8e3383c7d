"""The back end for Hugging Face causal language models."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import httpx2
import huggingface_hub as hub
import numpy as np
import torch
from huggingface_hub.errors import (
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    OfflineModeIsEnabled,
    RepositoryNotFoundError,
)
from numpy.typing import NDArray
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.utils.logging import set_tqdm_hook

from simulator.errors import InputError
from simulator.masks import Vocabulary
from simulator.sampling.chat import Message
from simulator.sampling.chooser import LogitsChooser
from simulator.sampling.decoding import Chooser
from simulator.sampling.kv_tree import Query
from simulator.sampling.model import Model, Predictor
from simulator.sampling.profiles import Profile, find_profile
from simulator.sampling.scoring import Network, Speedups
from simulator.sampling.tokenizer import PromptEncoder

_ALL_SPEEDUPS = Speedups()


class HuggingFaceModel(Model):
    """A causal language model with its tokenizer. `load_model` makes one from a hub id or a folder."""

    def __init__(self, module: Any, tokenizer: Any, *, name: str = "", speedups: Speedups = _ALL_SPEEDUPS) -> None:
        """Take over a loaded model. On a CPU its weights are repacked, so it can no longer be trained or saved."""
        name = name or module.name_or_path
        config = module.config.get_text_config()
        profile = find_profile(name, str(tokenizer.chat_template or ""))
        stop_ids = _stop_ids(module, tokenizer, profile)
        vocabulary = Vocabulary.from_tokenizer(tokenizer, stop_ids=stop_ids, size=config.vocab_size)
        super().__init__(name, vocabulary, profile, getattr(config, "max_position_embeddings", None) or sys.maxsize)
        self.tokenizer = tokenizer
        self.network = Network(module, speedups)
        self._encoder = PromptEncoder(tokenizer, vocabulary, profile)

    @classmethod
    def load(cls, name: str, device: str = "auto", dtype: str = "auto") -> HuggingFaceModel:
        place = _device(device)
        # Half precision is slow on most CPUs. Elsewhere the checkpoint's own is best.
        precision = "float32" if dtype == "auto" and place.type == "cpu" else dtype
        source = os.path.expanduser(name)
        try:
            options: dict[str, Any] = {"trust_remote_code": False, "local_files_only": _must_load_offline(source)}
            config = AutoConfig.from_pretrained(source, **options)
            if config.is_encoder_decoder:
                raise ValueError("it is an encoder-decoder model, and a causal language model is needed")
            tokenizer = AutoTokenizer.from_pretrained(source, **options)
            with _bars_only_on_a_terminal():
                loaded: Any = AutoModelForCausalLM.from_pretrained(
                    source, dtype=precision, output_loading_info=True, **options
                )
            module, report = loaded
            if report["missing_keys"]:
                raise ValueError(f"it has no weights for {min(report['missing_keys'])}")
        except (OSError, ValueError, ImportError, RuntimeError, SafetensorError) as error:
            cause = (str(error).strip() or type(error).__name__).splitlines()[0]
            raise InputError(f"cannot load the model {name}: {cause}") from error
        return cls(module.to(place), tokenizer, name=name)

    def encode_chat(self, messages: Sequence[Message], template_arguments: Mapping[str, Any] = {}) -> list[int]:
        return self._encoder.chat(messages, template_arguments)

    def encode_text(self, text: str) -> list[int]:
        return self._encoder.text(text)

    @contextmanager
    def chooser(self) -> Iterator[Chooser]:
        with closing(self.network.scorer()) as scorer:
            yield LogitsChooser(self, scorer, self.network.speedups)

    @contextmanager
    def predictor(self) -> Iterator[Predictor]:
        with closing(self.network.scorer()) as scorer:
            yield lambda batch: scorer.logits([Query(tokens, [len(tokens)]) for tokens in batch]).float().cpu().numpy()

    def logits_along(self, tokens: Sequence[int], lengths: range) -> Generator[NDArray[np.float32], None, None]:
        with closing(self.network.scorer()) as scorer:
            yield from LogitsChooser(self, scorer, self.network.speedups).logits_along(tokens, lengths)


@contextmanager
def _bars_only_on_a_terminal() -> Iterator[None]:
    def hook(make: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        options = {"disable": None, **options}
        return earlier(make, arguments, options) if earlier else make(*arguments, **options)

    earlier = set_tqdm_hook(hook)
    try:
        yield
    finally:
        set_tqdm_hook(earlier)


def _stop_ids(module: Any, tokenizer: Any, profile: Profile) -> set[int]:
    """Every id that anyone names: the tokenizer, the configuration and the generation settings often disagree."""
    added = tokenizer.get_added_vocab()
    stop_ids = {added[text] for text in profile.stop_tokens if text in added}
    for source in (tokenizer, module.config, module.config.get_text_config(), module.generation_config):
        named = getattr(source, "eos_token_id", None)
        stop_ids.update([named] if isinstance(named, int) else named or ())
    return stop_ids


def _device(name: str) -> torch.device:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return accelerator or torch.device("cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise InputError(f"unknown device {name}: use auto, cpu, cuda, cuda:N or mps") from None
    is_here = accelerator and device.type == accelerator.type and (device.index or 0) < torch.accelerator.device_count()
    if device.type != "cpu" and not is_here:
        raise InputError(f"the device {name} is not available on this machine")
    return device


def _must_load_offline(source: str) -> bool:
    """Ask the hub once. With no answer, transformers would retry for minutes, even for a model that it has."""
    if os.path.isdir(source):
        if not os.path.exists(os.path.join(source, "config.json")):
            raise OSError("the folder has no config.json")
        return True
    try:
        _check_hub(source)
    except OSError:
        with suppress(HFValidationError):
            if isinstance(hub.try_to_load_from_cache(source, "config.json"), str):
                return True
        raise
    return False


def _check_hub(source: str) -> None:
    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(source, "config.json"))
    except GatedRepoError:
        raise OSError("it is gated: accept its terms on Hugging Face, and run `hf auth login`") from None
    except (RepositoryNotFoundError, HFValidationError):
        raise OSError("there is no such folder, and no such public model on Hugging Face") from None
    except HfHubHTTPError as error:
        status = error.response.status_code
        raise OSError(f"it is not a folder, and Hugging Face answers {status} for its config.json") from None
    except OfflineModeIsEnabled:
        raise OSError("it has not been downloaded, and HF_HUB_OFFLINE is set") from None
    except httpx2.TransportError as error:
        raise OSError(f"it has not been downloaded, and Hugging Face cannot be reached ({error})") from None
