"""Logits for token sequences, from a Hugging Face model. A scorer knows nothing of grammars."""

import inspect
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from simulator.sampling.fast_layers import GROUPED_ATTENTION, PackedLinear, can_pack, pack_projections
from simulator.sampling.kv_tree import KVTree, Query

_IDLE_TREES = 4
_IDLE_BYTES = 1 << 30


@dataclass(frozen=True)
class Speedups:
    """None changes the distribution of outputs. They can be switched off, to measure each one's share."""

    reuse_prefix: bool = True
    """Keep the KV cache of a prompt for later calls."""
    sparse_logits: bool = True
    """Score only the allowed tokens, where they are few."""
    look_ahead: bool = True
    """Score a guess at the next few tokens in the same pass."""
    pack_weights: bool = True


class Scorer(Protocol):
    """Owns a KV cache. One run of the decoding loop uses one scorer."""

    can_look_ahead: bool

    def logits(self, queries: Sequence[Query], needed: NDArray[np.int64] | None = None) -> torch.Tensor:
        """One row for each length of each query. Given `needed`, the other columns may hold anything."""

    def close(self) -> None: ...


class Network:
    """A model that has been made ready for scoring, and the caches that it keeps between calls."""

    def __init__(self, module: Any, speedups: Speedups) -> None:
        self.module = module.eval()
        self.speedups = speedups
        self.config = module.config.get_text_config()
        self.head = self.dense_head = module.get_output_embeddings()
        self.lock = threading.RLock()  # The collector may close an abandoned stream during a pass.
        """One pass at a time: a pass uses the whole device, and some layers change their own state."""
        self._idle: deque[KVTree] = deque(maxlen=_IDLE_TREES)
        self._windows = _attention_windows(module, self.config)
        self.uses_tree = bool(self._windows) and self._tree_is_exact()
        if self.uses_tree and self.config._attn_implementation == "sdpa":
            self.config._attn_implementation = GROUPED_ATTENTION
        if self.uses_tree and speedups.pack_weights and can_pack(self.head.weight):
            pack_projections(module.get_decoder())
            self.dense_head = PackedLinear(self.head)

    def scorer(self) -> Scorer:
        return TreeScorer(self) if self.uses_tree else PlainScorer(self)

    @contextmanager
    def passing(self) -> Iterator[None]:
        """For a pass of the model. cuDNN's attention is off: it makes a slow plan for each new length."""
        with self.lock:
            had_cudnn = torch.backends.cuda.cudnn_sdp_enabled()
            torch.backends.cuda.enable_cudnn_sdp(False)
            try:
                yield
            finally:
                if had_cudnn:
                    torch.backends.cuda.enable_cudnn_sdp(True)

    def take_tree(self, tokens: Sequence[int]) -> KVTree:
        """The idle cache with the longest prefix of the tokens, unless that would throw away more than it saves."""
        best = max(tuple(self._idle), key=lambda tree: len(tree.path(tokens)), default=None)
        if best is None or len(best.path(tokens)) * 8 < min(len(best), len(tokens)):
            return KVTree(self.module.get_decoder(), self._windows)
        self._idle.remove(best)
        return best

    def keep_tree(self, tree: KVTree) -> None:
        if self.speedups.reuse_prefix and tree.is_consistent and tree.nbytes <= _IDLE_BYTES:
            self._idle.append(tree)
            while sum(idle.nbytes for idle in self._idle) > _IDLE_BYTES:
                self._idle.popleft()

    @torch.inference_mode()
    def _tree_is_exact(self) -> bool:
        """Architectures are too many to list, so try the tree on a branch and compare with the model's own answer."""
        trunk, branch = [11, 12, 13, 14, 15, 16, 17, 18], [11, 12, 19, 20]
        expected = self.module(input_ids=torch.tensor([branch], device=self.module.device)).logits[0, -1].float()
        scorer = TreeScorer(self)
        try:
            scorer.logits([Query(trunk, [8]), Query(branch[:3], [3])])
            actual = scorer.logits([Query(trunk, [8]), Query(branch, [4])])[1].float()
            error = float((actual - expected).norm() / expected.norm())
        except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError):
            return False
        return error < max(1e-4, 8 * torch.finfo(self.module.dtype).eps)


def _attention_windows(module: Any, config: Any) -> dict[str, int | None]:
    """The sliding window of each type of layer. Empty where a short trial could miss that the tree does not fit."""
    window = getattr(config, "sliding_window", None)
    kinds = set(getattr(config, "layer_types", None) or ["sliding_attention" if window else "full_attention"])
    rope = str(getattr(config, "rope_parameters", ""))
    if (
        not module._supports_attention_backend
        or type(module.get_output_embeddings()) is not torch.nn.Linear
        or not kinds <= {"full_attention", "sliding_attention"}
        or "dynamic" in rope
        or "longrope" in rope
    ):
        return {}
    return {kind: window if kind == "sliding_attention" else None for kind in kinds}


class TreeScorer:
    """Scores all sequences in one pass over a shared KV tree."""

    can_look_ahead = True

    def __init__(self, network: Network) -> None:
        self._network = network
        self._tree: KVTree | None = None

    @torch.inference_mode()
    def logits(self, queries: Sequence[Query], needed: NDArray[np.int64] | None = None) -> torch.Tensor:
        network, head = self._network, self._network.head
        with network.passing():
            if self._tree is None:
                self._tree = network.take_tree(queries[0].tokens)
            hidden = self._tree.hidden_states(queries)
            if needed is None:
                logits: torch.Tensor = network.dense_head(hidden)
            else:
                ids = torch.from_numpy(needed).to(hidden.device)
                bias = None if head.bias is None else head.bias[ids]
                logits = hidden.new_zeros((len(hidden), head.out_features))
                logits[:, ids] = torch.nn.functional.linear(hidden, head.weight[ids], bias)
        if cap := getattr(network.config, "final_logit_softcapping", None):
            logits = (logits / cap).tanh() * cap
        return logits

    def close(self) -> None:
        if self._tree is not None:
            with self._network.lock:
                self._network.keep_tree(self._tree)
            self._tree = None


class PlainScorer:
    """For any other architecture: one sequence at a time, each with the model's own kind of cache."""

    can_look_ahead = False

    def __init__(self, network: Network) -> None:
        self._network = network
        self._caches: list[tuple[Sequence[int], Any]] = []
        parameters = inspect.signature(network.module.forward).parameters
        self._cache_name = next((name for name in ("cache", "cache_params") if name in parameters), None)
        self._arguments = {"logits_to_keep": 1} if "logits_to_keep" in parameters else {}

    @torch.inference_mode()
    def logits(self, queries: Sequence[Query], needed: NDArray[np.int64] | None = None) -> torch.Tensor:
        earlier, self._caches = self._caches, []
        with self._network.passing():
            rows = [self._last(query.tokens[:length], earlier) for query in queries for length in query.lengths]
        return torch.stack(rows)

    def close(self) -> None:
        self._caches = []

    def _last(self, tokens: Sequence[int], earlier: list[tuple[Sequence[int], Any]]) -> torch.Tensor:
        steps, cache = [tokens], None
        for position, (known, _) in enumerate(earlier):
            if len(known) < len(tokens) and tokens[: len(known)] == known:
                # A recurrent layer that has a cache takes one token at a time.
                steps, cache = [[token] for token in tokens[len(known) :]], earlier.pop(position)[1]
                break
        module = self._network.module
        for step in steps:
            arguments = {self._cache_name: cache, "use_cache": True} if self._cache_name else {}
            output = module(input_ids=torch.tensor([step], device=module.device), **arguments, **self._arguments)
            cache = output.get(self._cache_name)
        if cache is not None:
            self._caches.append((tokens, cache))
        logits: torch.Tensor = output.logits[0, -1]
        return logits
