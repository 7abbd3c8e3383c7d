"""What Lark makes of a grammar's text: terminals and plain productions, with imports and templates filled in."""

from __future__ import annotations

import os
from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from simulator.automaton.lark.lalr import Production
from simulator.errors import InputError, SchemaError
from simulator.sources import read_text

_SPARE_ALTERNATIVES = 1024
_UNROLLED_REPEATS = 50
"""From this count on, Lark builds a repeat from helper rules."""


class Loaded(NamedTuple):
    terminals: list[Any]
    """Lark's definitions."""
    ignored: list[str]
    productions: list[Production]
    imports: dict[str, str]


class _Neighbours:
    """Gives Lark the text of each relative import, from the disk unless the texts are given."""

    def __init__(self, given: Mapping[str, str] | None) -> None:
        self._given = given
        self._folder: str | None = None
        self.texts: dict[str, str] = {}

    def __call__(self, folder: object, name: str) -> tuple[str, str]:
        if not isinstance(folder, str):
            raise FileNotFoundError  # Lark goes on to its own library.
        if self._folder is None:  # The first to import is the grammar itself.
            self._folder = folder
        path = Path(folder, name)
        key = path.relative_to(self._folder).as_posix()
        if not (os.path.exists(path) if self._given is None else key in self._given):
            raise SchemaError(f"cannot find {key}, which the grammar imports")
        self.texts[key] = read_text(path) if self._given is None else self._given[key]
        return str(path), self.texts[key]


def _alternatives(tree: Any) -> tuple[int, int]:
    """About how many productions Lark makes of a rule, one for each choice of its optional parts, and its size."""
    if not hasattr(tree, "children"):
        return 1, 0
    children = [_alternatives(child) for child in tree.children]
    counts, size = [count for count, _ in children], 1 + sum(size for _, size in children)
    match tree.data:
        case "expansions":
            return sum(counts), size
        case "maybe":
            return counts[0] + 1, size
        case "expr" if tree.children[1] == "~":
            least, most = int(tree.children[2]), int(tree.children[-1])
            return sum(counts[0] ** times for times in range(least, most + 1)) if most < _UNROLLED_REPEATS else 1, size
        case "expr":
            return {"?": counts[0] + 1, "*": 2}.get(tree.children[1], 1), size
    return prod(counts), size


def load(text: str, start: str, path: str | None, imports: Mapping[str, str] | None) -> Loaded:
    from lark.load_grammar import load_grammar

    neighbours = _Neighbours(imports)
    try:
        grammar, _ = load_grammar(text, path or "<string>", [neighbours], False)  # type: ignore[no-untyped-call]
        for name, _, tree, _ in grammar.rule_defs:
            count, size = _alternatives(tree)
            if count > _SPARE_ALTERNATIVES + size:
                raise SchemaError(
                    f"rule {name} has too many optional parts in a row; move some into rules of their own"
                )
        terminals, rules, ignored = grammar.compile([start], set())
    except (InputError, RecursionError):
        raise
    except FileNotFoundError as error:
        raise SchemaError(f"cannot find {error.filename}, which the grammar imports") from None
    except Exception as error:  # For a bad grammar, Lark also lets through its own assertions and regex's errors.
        raise SchemaError(str(error).strip() or f"Lark cannot load it ({type(error).__name__})") from None

    productions = [
        Production(str(rule.origin.name), tuple(str(each.name) for each in rule.expansion), rule.options.priority or 0)
        for rule in rules
    ]
    defined = {production.rule for production in productions}
    if start not in defined:
        raise SchemaError(f"it has no rule named {start}, to say what the whole text is")
    for symbol in (symbol for rule in rules for symbol in rule.expansion):
        if not symbol.is_term and symbol.name not in defined:
            raise SchemaError(f"rule {symbol.name} is used but has no alternatives; a template needs its arguments")
    return Loaded(terminals, [str(name) for name in ignored], productions, neighbours.texts)
