"""What the `anthropic-version` and `anthropic-beta` headers switch on."""

import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple, get_args

from simulator.api.errors import ApiError

CURRENT_VERSION = "2026-10-21"
_OLD_VERSIONS = ("2023-01-01", "2023-06-01")
THREADS_BETA = "message-threads-2026-08-12"
OUTPUT_FORMAT_BETA = "structured-outputs-2025-11-13"

# The SDK stops listing a beta once its feature is general, but older clients and frameworks still send it.
_GRADUATED_BETAS = (
    "advanced-tool-use-2025-11-20",
    "code-execution-2025-08-25",
    "effort-2025-11-24",
    "extended-cache-ttl-2025-04-11",
    "files-api-2025-04-14",
    "fine-grained-tool-streaming-2025-05-14",
    "message-batches-2024-09-24",
    "pdfs-2024-09-25",
    "prompt-caching-2024-07-31",
    "skills-2025-10-02",
    "structured-outputs-2025-12-15",
    "token-counting-2024-11-01",
    "token-efficient-tools-2025-02-19",
    "tools-2024-04-04",
    "web-fetch-2025-09-10",
)


class Version(NamedTuple):
    """The dialect of one request."""

    is_current: bool = True
    betas: frozenset[str] = frozenset()


def read_version(headers: Mapping[str, str]) -> Version:
    date = headers.get("anthropic-version")
    if date is None:
        raise ApiError(400, "anthropic-version: header is required")
    is_current = bool(re.fullmatch(r"\d{4}-\d\d-\d\d", date)) and date >= CURRENT_VERSION
    if not is_current and date not in _OLD_VERSIONS:
        raise ApiError(400, f'anthropic-version: "{date}" is not a valid version')
    betas = frozenset(filter(None, map(str.strip, headers.get("anthropic-beta", "").split(","))))
    unknown = betas - {*_GRADUATED_BETAS, THREADS_BETA, OUTPUT_FORMAT_BETA}
    if unknown and (unknown := unknown - _sdk_betas()):
        raise ApiError(400, f"Unexpected value(s) `{'`, `'.join(sorted(unknown))}` for the `anthropic-beta` header.")
    return Version(is_current, betas)


@cache
def _sdk_betas() -> frozenset[str]:
    """Importing the SDK takes `simulator check` a second, so this is asked last."""
    from anthropic.types import AnthropicBetaParam

    return frozenset(beta for part in get_args(AnthropicBetaParam) for beta in get_args(part))
