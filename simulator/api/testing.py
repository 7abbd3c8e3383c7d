"""A simulated API for one test: its clients, its script, its faults and the requests that it was sent."""

import json
import os
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import Any, Unpack

import anthropic

from simulator.api.client import connect, connect_async
from simulator.api.service import HttpRequest, HttpResponse, Options, Service
from simulator.defaults import DEFAULT_MAX_REQUESTS
from simulator.sampling import Model


class SimulatedAPI(Service):
    """Takes the arguments of `simulator.client`. Its clients and its server share one script and one fault queue."""

    def __init__(self, model: str | os.PathLike[str] | Model | None = None, **options: Unpack[Options]) -> None:
        super().__init__(model, **options)
        self.requests: list[Any] = []
        """The body of each request to /v1/messages, as it was sent."""

    @cached_property
    def client(self) -> anthropic.Anthropic:
        return connect(self)

    @cached_property
    def async_client(self) -> anthropic.AsyncAnthropic:
        return connect_async(self)

    def serve(self, max_requests: int = DEFAULT_MAX_REQUESTS) -> AbstractContextManager[str]:
        """Listen on a free loopback port, and give the base URL."""
        from simulator.api.server import create_app, in_background

        return in_background(create_app(self, max_requests=max_requests))

    def handle(self, http: HttpRequest) -> HttpResponse:
        if http.path == "/v1/messages":
            with suppress(ValueError, RecursionError):  # The service gives the verdict on a broken body.
                self.requests.append(json.loads(http.body))
        return super().handle(http)
