"""Our LALR table and lexer contexts are those that Lark builds."""

import random
from pathlib import Path

import lark
import pytest
from lark_checks import reference

from simulator import Lark, SchemaError
from simulator.automaton.lark.lalr import END
from simulator.automaton.lark.loading import load
from simulator.automaton.lark.part import BUNDLED
from simulator.automaton.lark.tables import tables_of


def random_rules(rng):
    """With empty alternatives, recursion of all kinds, priorities, and keywords that a regex absorbs."""
    rules = ["start", "p", "q", "r"][: rng.randint(2, 4)]
    symbols = [*rules, *rules, '"a"', '"b"', '"ab"i', '"("', '")"', '","', "/[a-c]+/", "/[ab]b/i"]

    def alternatives():
        options = {" ".join(rng.choices(symbols, k=rng.choice([0, 1, 2, 2, 3, 4]))) for _ in range(rng.randint(1, 3))}
        return " | ".join(sorted(options))

    return "\n".join(f"{rule}{rng.choice(['', '.2', '.3'])}: {alternatives()}" for rule in rules)


def assert_same_tables(text):
    try:
        parser = reference(text).parser
    except lark.GrammarError:
        with pytest.raises(SchemaError):
            tables_of(load(text, "start", None, None), text, "start", True)
        return False
    rows = tables_of(load(text, "start", None, None), text, "start", True).rows
    table = parser.parser._parse_table
    theirs = {0: table.start_states["start"]}
    for number, row in enumerate(rows):
        actions = table.states[theirs[number]]
        shifts = {symbol: target for symbol, (action, target) in actions.items() if action.name == "Shift"}
        reductions = {s: (r.origin.name, len(r.expansion)) for s, (_, r) in actions.items() if s not in shifts}
        if theirs[number] == table.end_states["start"]:
            reductions[END] = ("$root", 2)
        assert {each: found for found, causes in row.reductions.items() for each in causes} == reductions, text
        assert {s: theirs.setdefault(to, shifts[s]) for s, to in (row.shifts | row.gotos).items()} == shifts, text
        lexer = parser.lexer.lexers[theirs[number]]
        assert list(row.context.terminals) == [each.name for each in lexer.scanner.terminals], text
        keywords = [(name, word.name) for name, unless in lexer.callback.items() for word in unless.scanner.terminals]
        assert list(row.context.keywords) == keywords, text
    assert len(rows) == len(table.states)
    return True


@pytest.mark.parametrize("name", [*BUNDLED, Path(lark.__file__).parent / "grammars" / "lark.lark"])
def test_real_grammars(name):
    assert assert_same_tables(Lark.from_file(name).source)


def test_random_grammars():
    rng = random.Random(0)
    assert sum(assert_same_tables(random_rules(rng)) for _ in range(200)) > 80
