"""A Lark grammar as a part."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from simulator.automaton.lark.analysis import Analysis
from simulator.automaton.lark.loading import load
from simulator.automaton.lark.rules import Parser
from simulator.automaton.lark.tables import tables_of
from simulator.automaton.parts import Alphabet, Part, united
from simulator.automaton.pushdown import Rule
from simulator.errors import InputError, SchemaError
from simulator.resources import data_folder
from simulator.schema.regex import charset
from simulator.sources import read_text

BUNDLED = ("arithmetic", "calls", "sql")
MAX_WHITESPACE = 40
_MAX_LENGTH = 200_000


class Lark(Part):
    """A text that `lark.Lark(text, parser="lalr")` parses.

    Args:
        start: the rule that the whole text is.
        max_whitespace: the most whitespace characters in a row in ignored text, or None for no limit.
        resolve_conflicts: settle shift/reduce conflicts and colliding terminals as Lark does, rather than refuse them.
        path: the file that relative `%import`s are found beside.
        imports: the text of each relative `%import`, as in `{"sub/words.lark": ...}`. No file is then read.

    Raises:
        SchemaError: the grammar is malformed, cannot be enforced exactly, or has no sentence.
    """

    def __init__(
        self,
        text: str,
        *,
        start: str = "start",
        max_whitespace: int | None = MAX_WHITESPACE,
        resolve_conflicts: bool = False,
        path: str | os.PathLike[str] | None = None,
        imports: Mapping[str, str] | None = None,
    ) -> None:
        if not isinstance(text, str):
            raise InputError(f"a grammar is a string, not {type(text).__name__}; for a file, use Lark.from_file")
        if max_whitespace is not None and not (isinstance(max_whitespace, int) and 0 <= max_whitespace <= 1000):
            raise InputError(f"max_whitespace must be None or a whole number from 0 to 1000, not {max_whitespace!r}")
        self.source = text
        self._name = "grammar" if path is None else os.fspath(path)
        self.start, self.max_whitespace, self.resolve_conflicts = start, max_whitespace, resolve_conflicts
        self._analysis = lru_cache(maxsize=4)(self._analyse)
        self._parser = lru_cache(maxsize=16)(Parser)
        with self._refusals():
            if len(text) > _MAX_LENGTH:
                raise SchemaError(f"it is longer than the limit of {_MAX_LENGTH:,} characters")
            loaded = load(text, start, None if path is None else self._name, imports)
            self._tables = tables_of(loaded, text, start, resolve_conflicts)
        self.imports = loaded.imports
        """The text of each file that a relative `%import` read, by its path from the grammar's folder."""
        self._analysis(charset.ALL)

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        *,
        start: str = "start",
        max_whitespace: int | None = MAX_WHITESPACE,
        resolve_conflicts: bool = False,
    ) -> Lark:
        """Read a file or, if there is none of that name, a bundled grammar: "arithmetic", "calls" or "sql"."""
        if path in BUNDLED and not os.path.isfile(path):
            path = data_folder("grammars") / f"{path}.lark"
        text = read_text(Path(path))
        return cls(text, start=start, max_whitespace=max_whitespace, resolve_conflicts=resolve_conflicts, path=path)

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        try:
            yield
        except SchemaError as error:
            raise SchemaError(f"{self._name}: {error.reason}") from None
        except RecursionError:
            raise SchemaError(f"{self._name}: its rules or groups are nested too deeply") from None

    def _analyse(self, writable: charset.CharSet) -> Analysis:
        with self._refusals():
            return Analysis(self._tables, writable, self.max_whitespace, self.resolve_conflicts)

    def rule(self, alphabet: Alphabet, follow: bytes) -> Rule:
        return self._parser(self._analysis(alphabet.characters), follow).first_rule()

    def first_bytes(self, follow: bytes) -> bytes:
        analysis = self._analysis(charset.ALL)
        can_be_empty = analysis.first_tokens & 1
        return united(analysis.lexemes.first_bytes({analysis.start}), follow if can_be_empty else b"")
