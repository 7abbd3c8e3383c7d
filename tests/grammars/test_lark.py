"""Lark grammars, with Lark's own parser as the reference."""

import random
import re
import sqlite3
from contextlib import closing
from itertools import islice
from pathlib import Path

import lark
import pytest
from lark_checks import (
    assert_agrees,
    assert_same_language,
    code_vocabulary,
    parses,
    random_grammar,
    reference,
    sentences,
    takes,
    walk,
)

from simulator import Lark, SchemaError, Vocabulary, compile_grammar, compile_lark
from simulator.automaton.finish import Finisher
from simulator.automaton.lark.part import BUNDLED
from simulator.masks.reasons import Explainer

LARKS_OWN = Path(lark.__file__).parent / "grammars"


def compiled(text, **options):
    return compile_lark(text, code_vocabulary(), **options)


def bundled(name):
    return compile_grammar(Lark.from_file(name), code_vocabulary())


@pytest.mark.parametrize("name", BUNDLED)
def test_walks_parse_and_sentences_pass_in_any_tokenisation(name):
    grammar = bundled(name)
    assert assert_agrees(grammar, reference(grammar.part.source), random.Random(0), 40) >= 10


@pytest.mark.parametrize("seed", range(4))
def test_random_grammars_have_just_the_language_that_lark_parses(seed):
    rng, checked = random.Random(seed), 0
    while checked < 15:
        text = random_grammar(rng)
        try:
            grammar = compiled(text, resolve_conflicts=True)
        except SchemaError as error:
            assert re.search("not LALR|no text can be parsed|can match the empty text", error.reason), text
            continue
        assert_same_language(grammar, reference(text), "ab (", 4)
        assert parses(reference(text), walk(grammar, rng, steps=8, compare=True)), text
        checked += 1


@pytest.mark.parametrize(
    ("text", "good", "bad"),
    [
        ("start: /a|ab/", ["a"], ["ab"]),
        ('start: /a|ab/ "b"', ["ab"], ["abb"]),
        ('start: /a+?/ "a" "b"', ["aab"], ["aaab"]),
        ("start: /(|a)*b/ | /(?:a??)+c/", ["aab", "ac"], ["a"]),
        ('start: INT INT\n%import common.INT\n%ignore " "', ["1 2", " 12  3 "], ["12"]),
        ('start: NUMBER "." "x" | NUMBER "e"\n%import common.NUMBER', ["1..x", "1.5.x", "1e", "1e5e"], ["1.x"]),
        ('start: "if" NAME | NAME "=" NAME\nNAME: /[a-z]+/\n%ignore " "', ["if x", "ifx=if"], ["ifx", "if=x"]),
        ('start: "select"i NAME | NAME\nNAME: /[a-zA-Z]+/\n%ignore " "', ["SeLeCt a", "selects"], ["SELECT"]),
        ('start: "k"i', ["k", "K", "\u212a"], ["kk"]),
        ("start: /[^k]/i", ["j"], ["K", "\u212a"]),
        ('start: A "!" | B "?"\nA.2: /[ab]+/\nB: /[a-c]+/', ["ab!", "ca?"], ["ab?", "ac?"]),
        ('start: a | b\na.2: "x"\nb: "x"', ["x"], [""]),
        ("start: S+\n%import common.ESCAPED_STRING -> S", [r'"a\"b"', r'"\\""é"'], [r'"a\"', '"a"b"', '"\n"']),
        ('start: "a"+\n%import common.C_COMMENT\n%ignore C_COMMENT', ["a/* a\n*/a/***/"], ["a/* */ */"]),
        ('start: "1" ("-" "-"? "1")*\n%ignore /--.*/\n%ignore " "', ["1- -1", "1--x"], ["1- --1"]),
        (r'start: /\bto\b/ | "x" /\bto\b/ | "-" /\bto\b/', ["to", "-to"], ["xto"]),
        (r"start: /\d\s\w/", ["٣\u2003é", "1\x1c_"], ["1 -"]),
        (r"start: /(?a:\d)./s", ["1\n"], ["٣a"]),
        (r'start: /a$/ /\n/? "b"?', ["a", "a\n"], ["ab", "a\nb"]),
        ('start: pair{"a"}~2..3\npair{x}: x x', ["aaaa", "aaaaaa"], ["aa", "aaaaa"]),
        ('start: "a"*\n%import unicode.WS\n%ignore WS', ["", " ", "a\xa0a"], ["b"]),
    ],
)
def test_terminals_mean_what_they_mean_to_lark(text, good, bad):
    grammar, parser, rng = compiled(text), reference(text), random.Random(0)
    for sample in good + bad:
        assert takes(grammar, sample.encode(), rng) == parses(parser, sample) == (sample in good), sample
    assert_agrees(grammar, parser, rng, 5)


@pytest.mark.parametrize(
    ("text", "prefix"),
    [
        ('start: "(" NAME NAME ")" | "x"\nNAME: /[a-w]+/', "("),
        ('start: "<" item "b" | "[" item "]"\nitem: "(" item | /a+b*/', "<"),
        ('start: "x" | "(" endless\nendless: "(" endless ")"', "("),
        ('start: "(" start ")" | "x"', "x)"),
    ],
)
def test_a_way_that_cannot_be_finished_is_never_entered(text, prefix):
    matcher = compiled(text).matcher()
    assert all(matcher.advance(byte) for byte in prefix[:-1].encode())
    assert ord(prefix[-1]) not in matcher.allowed_token_ids()


def test_a_branch_that_the_vocabulary_cannot_write_is_never_entered():
    vocabulary = Vocabulary([*(bytes([byte]) for byte in range(128)), None], [128])
    assert compile_lark('start: "a" | "(" "b" "é"', vocabulary).matcher().allowed_token_ids().tolist() == [ord("a")]
    with pytest.raises(SchemaError, match="cannot write"):
        compile_lark('start: "(" "é"', vocabulary)


DANGLING_ELSE = 'start: "i" start | "i" start "e" start | "x"'
COLLIDING = 'start: WORD "!" | HEX "?"\nWORD: /[a-z]+/\nHEX: /[0-9a-f]+/'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DANGLING_ELSE, 'shift/reduce conflict: before "e".*<start : I start>'),
        ('start: a | b\na: "x"\nb: "x"', "not LALR.*<[ab] : X>"),
        (COLLIDING, "HEX and WORD collide: both match 'a'"),
        (r"start: TWICE" "\n" r"TWICE: /(a)\1/", "terminal TWICE: a back-reference"),
        ("start: /a/ /(?<=ba)c/", r"terminal /\(\?<=ba\)c/: a lookbehind"),
        ("start: /a++/", "possessive"),
        ("start: A\nA: /a*/", "terminal A: it can match the empty text"),
        ("start: A\nA: /a(/", "terminal A: not a Python regular expression"),
        ('start: A\nA: /a(/ | "b"', r"missing \)"),
        ("start: " + " ".join(f'"{number}"?' for number in range(30)), "rule start has too many optional parts"),
        ("start: /a/ | /(?i)b/", "global flags"),
        ("start: _INDENT\n%declare _INDENT", "_INDENT in rule start has no pattern"),
        ('start: "a"\n%declare GAP\n%ignore GAP', "GAP in %ignore has no pattern"),
        ("start: A | B\nA: /(?P<x>a)/\nB: /(?P<x>b)/", "cannot join the terminals A, B"),
        ("start: pair\npair{x}: x x", "a template needs its arguments"),
        ("start: NAME NAME\nNAME: /[a-z]+/", "NAME can never follow NAME"),
        ('start: list\nlist: "(" list ")"', "the rule list never ends"),
        ("start: missing", "missing"),
        ('begin: "a"', "no rule named start"),
        ("", "start"),
        ('start: "a" |\n(', "line 2"),
        ("start: A\n%import nowhere.A", "cannot find nowhere.lark"),
        ("start: A\nA: /a{1,99999999}/", "terminal A: .*too large"),
        ("start: " + "(" * 3000 + '"a"' + ")" * 3000, "nested too deeply"),
    ],
)
def test_refusals_name_the_fault(text, message):
    with pytest.raises(SchemaError, match=message):
        Lark(text)


@pytest.mark.parametrize(("text", "alphabet"), [(DANGLING_ELSE, "iex"), (COLLIDING, "az0!?")])
def test_conflicts_are_settled_as_lark_does_on_request(text, alphabet):
    assert_same_language(compiled(text, resolve_conflicts=True), reference(text), alphabet, 4)


@pytest.mark.parametrize("ignored", ['" "', r"/\s+/", '" "\n%ignore "\\n"'])
def test_ignored_whitespace_is_bounded(ignored):
    text = f'start: "a" "b"\n%ignore {ignored}'
    for spaced in ("{}ab", "a{}b", "ab{}"):
        assert compiled(text).accepts(spaced.format(" " * 40))
        assert not compiled(text).accepts(spaced.format(" " * 41))
    assert compiled(text, max_whitespace=None).accepts("a" + " " * 500 + "b")
    assert compiled(text, max_whitespace=1).accepts("a b")
    assert not compiled(text, max_whitespace=1).accepts("a  b")
    assert compiled(text, max_whitespace=0).matcher().forced_bytes() == b"ab"


def test_the_bound_leaves_whitespace_in_terminals_alone():
    assert compiled('start: /"[^"]*"/\n%ignore " "').accepts('"' + " " * 100 + '"')


def test_relative_imports_are_read_as_people_save_them_and_can_be_given_as_text(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "main.lark").write_text("start: item INT\n%import .sub.items.item\n%import common.INT")
    (tmp_path / "sub" / "items.lark").write_text('item: WORD "é"\r\n%import .words.WORD', encoding="utf-16")
    (tmp_path / "sub" / "words.lark").write_text('WORD: "w"', encoding="utf-8-sig")
    read = Lark.from_file(tmp_path / "main.lark")
    assert read.imports == {"sub/items.lark": 'item: WORD "é"\n%import .words.WORD', "sub/words.lark": 'WORD: "w"'}
    given = Lark(read.source, imports=read.imports)
    assert given.imports == read.imports
    assert all(compile_grammar(part, code_vocabulary()).accepts("wé12") for part in (read, given))
    with pytest.raises(SchemaError, match=r"cannot find sub/items\.lark"):
        Lark(read.source, path=tmp_path / "main.lark", imports={})


def test_larks_grammar_of_grammars():
    grammar = compile_grammar(Lark.from_file(LARKS_OWN / "lark.lark"), code_vocabulary())
    for path in LARKS_OWN.glob("*.lark"):
        assert grammar.accepts(path.read_text(encoding="utf-8")), path.name
    assert assert_agrees(grammar, reference(grammar.part.source), random.Random(0), 15)


def test_larks_python_grammar_needs_an_indenter_but_lends_its_terminals():
    with pytest.raises(SchemaError, match=r"python\.lark: terminal _INDENT .* only declared"):
        Lark.from_file(LARKS_OWN / "python.lark", start="file_input")
    text = 'start: (number | string | NAME)+\n%import python (number, string, NAME)\n%ignore " "'
    assert assert_agrees(compiled(text), reference(text), random.Random(0), 15)


@pytest.mark.parametrize("name", re.findall(r"(?m)^([A-Z_]+) ?:", (LARKS_OWN / "common.lark").read_text()))
def test_each_common_terminal(name):
    text = f'start: ITEM ("," ITEM)*\nITEM: "<" {name}\n%import common.{name}'
    assert_agrees(compiled(text), reference(text), random.Random(0), 3)


def test_deep_nesting():
    grammar, text = bundled("arithmetic"), "(-" * 1500 + "1"
    matcher = grammar.matcher()
    assert all(matcher.advance(byte) for byte in text.encode())
    assert takes(grammar, b")" * 1500, random.Random(0), matcher.fork())
    matcher.rollback(len(text) - 120)
    assert matcher.advance(ord("1"))
    assert Finisher().finish(matcher.position) == b")" * 60


def test_a_full_cache_changes_no_mask():
    usual = code_vocabulary()
    small = Vocabulary(usual.tokens, usual.stop_ids, cache_bytes=20_000)
    grammar = compile_grammar(Lark.from_file("calls"), small)
    for seed in range(5):
        assert parses(reference(grammar.part.source), walk(grammar, random.Random(seed), compare=True))


def test_the_sql_example_is_sql():
    grammar = bundled("sql")
    assert grammar.accepts("select u.name, COUNT(*) AS n FROM users AS u WHERE age>=18 GROUP BY u.name LIMIT 5;")
    assert not grammar.accepts("SELECT a FROMusers")
    assert not grammar.accepts("ſELECT a FROM t")
    assert not grammar.accepts("SELECT a FROM t ORDERBY a")
    texts = islice(filter(grammar.accepts, sentences(reference(grammar.part.source), random.Random(0))), 25)
    with closing(sqlite3.connect(":memory:")) as database:
        for text in texts:
            try:
                database.execute(text)
            except sqlite3.OperationalError as error:
                assert "no such" in str(error), text


def test_reasons_name_the_terminals():
    explainer = Explainer(compiled('start: NAME (NAME | "(" INT)\nNAME: /[a-z]\\w*/\n%import common.INT\n%ignore " "'))
    assert re.search(r"expected INT$", explainer.after("f(").why("x").reason)
    reason = explainer.after("f").why(")").reason
    assert '"("' in reason and "a space" in reason
