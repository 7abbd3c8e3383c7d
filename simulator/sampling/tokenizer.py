"""Prompts as tokens, through a Hugging Face tokenizer and its chat template."""

import json
import re
import secrets
import threading
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from jinja2 import TemplateError

from simulator.errors import InputError
from simulator.masks import Vocabulary
from simulator.sampling.chat import Markup, Message, pieces
from simulator.sampling.profiles import Profile

_TODAY = re.compile(r"""strftime_now\((["'])(.*?)\1\)""")
_BASE_MODEL_TEMPLATE = (
    "{% if messages | length == 1 %}{{ messages[0].content }}{% else %}"
    "{% for message in messages %}{{ message.role | capitalize }}: {{ message.content }}\n\n{% endfor %}"
    "{% if add_generation_prompt %}Assistant: {% endif %}{% endif %}"
)


class PromptEncoder:
    """A control token's text in a message is cut in two and the halves are encoded apart, so it stays text."""

    def __init__(self, tokenizer: Any, vocabulary: Vocabulary, profile: Profile) -> None:
        self._tokenizer = tokenizer
        self._profile = profile
        self._lock = threading.Lock()  # A fast tokenizer raises "Already borrowed" when threads share it.
        self._template = _TODAY.sub(
            lambda call: json.dumps(profile.prompt["today"].strftime(call[2])),
            tokenizer.get_chat_template() if tokenizer.chat_template else _BASE_MODEL_TEMPLATE,
        )
        self._cut = secrets.token_hex(16)
        controls = [
            re.escape(token.content[0]) + f"(?={re.escape(token.content[1:])})"
            for token_id, token in tokenizer.added_tokens_decoder.items()
            if token_id in vocabulary.markers or token_id in vocabulary.stop_ids
        ]
        self._control_start = re.compile("|".join(controls) or "(?!)")

    def text(self, text: str, *, add_special_tokens: bool = False) -> list[int]:
        with self._lock:
            return list(self._tokenizer.encode(text, add_special_tokens=add_special_tokens, verbose=False))

    def chat(self, messages: Sequence[Message], template_arguments: Mapping[str, Any]) -> list[int]:
        defused = [{**self._defuse_all(message), "content": self._defuse(message["content"])} for message in messages]
        rendered = self._render(defused, template_arguments)
        if surrogate := re.search("[\ud800-\udfff]", rendered):
            raise InputError(f"the prompt is not valid Unicode: it holds the lone surrogate {surrogate[0]!a}")
        first, *rest = rendered.split(self._cut)
        tokens = self.text(first, add_special_tokens=not self._tokenizer.chat_template)
        for text in rest:
            tokens += self._continuation(text)
        if not tokens:
            raise InputError("the prompt is empty")
        return tokens

    def _defuse(self, content: str | Sequence[str]) -> str:
        runs = groupby(pieces(content), key=lambda piece: isinstance(piece, Markup))
        return "".join(
            "".join(run) if trusted else self._control_start.sub(rf"\g<0>{self._cut}", "".join(run))
            for trusted, run in runs
        )

    def _defuse_all(self, value: Any) -> Any:
        """Templates also print a message's other fields, such as `tool_calls`."""
        if isinstance(value, Mapping):
            return {self._defuse_all(key): self._defuse_all(child) for key, child in value.items()}
        if isinstance(value, list | tuple):
            return [self._defuse_all(child) for child in value]
        return self._defuse(value) if isinstance(value, str) else value

    def _continuation(self, text: str) -> list[int]:
        """SentencePiece puts a space before a text, so give it a line break to put the space before."""
        lead, tokens = self.text("\n"), self.text("\n" + text)
        return tokens[len(lead) :] if tokens[: len(lead)] == lead else self.text(text)

    def _render(self, messages: list[dict[str, Any]], template_arguments: Mapping[str, Any]) -> str:
        continued = messages[-1]["role"] == "assistant"
        try:
            return str(
                self._tokenizer.apply_chat_template(
                    messages,
                    chat_template=self._template,
                    tokenize=False,
                    add_generation_prompt=not continued,
                    continue_final_message=continued,
                    **{**self._profile.template_arguments, **template_arguments},
                )
            )
        except (TemplateError, ValueError) as error:
            if [message["role"] for message in messages[:2]] != ["system", "user"]:
                raise InputError(f"the model's chat template refuses these messages: {error}") from None
        # Some templates have no system role.
        system, user, *rest = messages
        return self._render(
            [user | {"content": f"{system['content']}\n\n{user['content']}"}, *rest], template_arguments
        )
