"""Vocabularies, grammars, matchers and the masks that they make. NumPy and Numba, never torch."""

from simulator.automaton.lark.part import Lark
from simulator.masks.grammar import (
    Grammar,
    compile_choice,
    compile_grammar,
    compile_lark,
    compile_regex,
    compile_schema,
)
from simulator.masks.matcher import Matcher, fill_bitmasks
from simulator.masks.rows import Mask
from simulator.masks.vocabulary import Vocabulary, byte_vocabulary

__all__ = [
    "Grammar",
    "Lark",
    "Mask",
    "Matcher",
    "Vocabulary",
    "byte_vocabulary",
    "compile_choice",
    "compile_grammar",
    "compile_lark",
    "compile_regex",
    "compile_schema",
    "fill_bitmasks",
]
