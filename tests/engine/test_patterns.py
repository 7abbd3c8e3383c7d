import json
import random
from itertools import product

import pytest
import regress
from mask_checks import assert_valid, awkward_vocabulary, random_walk, validator_of
from random_schemas import random_pattern

from simulator import SchemaError, compile_schema
from simulator.schema.patterns import pattern_language
from simulator.schema.regex.syntax import parse

TEXTS = ["".join(chars) for length in range(4) for chars in product('ab1é😀 \n"', repeat=length)]


def string(**keywords):
    return compile_schema({"type": "string", **keywords}, awkward_vocabulary())


def test_patterns_agree_with_an_ecma_262_engine():
    rng = random.Random(0)
    for _ in range(250):
        pattern = random_pattern(rng)
        oracle, least, most = regress.Regex(pattern, "u"), rng.choice([0, 0, 1, 2]), rng.choice([2, 3, 9])
        try:
            grammar = string(pattern=pattern, minLength=least, maxLength=most)
        except SchemaError as error:
            assert "no value satisfies" in error.reason
            grammar = None
        for text in rng.sample(TEXTS, 40):
            found = oracle.find(text) is not None
            assert pattern_language(pattern).matches(text) == found, (pattern, text)
            written = bool(grammar and grammar.accepts(json.dumps(text, ensure_ascii=rng.random() < 0.5)))
            assert written == (found and least <= len(text) <= most), (pattern, least, most, text)
        if grammar and (raw := random_walk(grammar, rng, steps=6, compare=rng.random() < 0.2)):
            assert oracle.find(json.loads(raw)), (pattern, raw)


@pytest.mark.parametrize(
    ("pattern", "matches", "others"),
    [
        ("^ab|yz$", ["abc", "xyz"], ["cab", "yza"]),
        ("^a.b$", ["a\tb", "a😀b"], ["a\nb", "a\rb", "a\u2028b"]),
        (r"^\d\w\s$", ["1_\ufeff"], ["٣a ", "1é "]),
        ("^a$", ["a"], ["a\n"]),
        (r"^[\w-.]+$", ["a-.b"], ["a,b"]),
        (r"^\_\-\/{x}]$", ["_-/{x}]"], ["_-/x"]),
        (r"^\ud83d\ude00\u{1F600}\x41\cJ[\b]\0$", ["😀😀A\n\b\0"], [""]),
        (r"^\p{Lu}\P{L}\p{Script=Greek}$", ["É1α"], ["é1α", "ÉÉα", "É1a"]),
        (r"^(?=.*\d)(?!.*\s)(?<name>.{3,})$", ["ab1"], ["abc", "a 1", "a1"]),
        ("^[^]$|^[]x", ["\n"], ["xx"]),
        ("^[a-z]{2,100000000}$", ["ab", "a" * 300], ["a"]),
        ("(a|b)*a(a|b){30}$", ["b" + "a" * 31], ["a" * 30, "b" * 40]),
    ],
)
def test_pattern_meaning(pattern, matches, others):
    grammar = string(pattern=pattern)
    assert [text for text in matches + others if grammar.accepts(json.dumps(text))] == matches


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("(a", "left open"),
        ("a**", "offset 2"),
        (r"(a)\1", "back-reference"),
        ("(?<=ab)c", "lookbehind"),
        ("(?i)a", "ECMA-262"),
        (r"\Aa\Z", "ECMA-262"),
        ("a{,3}", "ECMA-262"),
        ("[[:alpha:]]", "ECMA-262"),
        ("[z-a]", "out of order"),
        ("a{3,2}", "out of order"),
        (r"\p{Nonsense}", "not a Unicode property"),
        (r"\u{110000}", "not a code point"),
        ("((a{1000}){1000}){1000}", "too large"),
        ("((){99999}){99999}b(){999999999}", "too large"),
        ("(" * 5000 + "a" + ")*" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_patterns_that_are_refused(pattern, cause):
    with pytest.raises(SchemaError, match=cause) as refusal:
        compile_schema({"properties": {"p": {"pattern": pattern}}}, awkward_vocabulary())
    assert (refusal.value.keyword, refusal.value.pointer) == ("pattern", "/properties/p")


def test_a_length_that_a_pattern_skips_is_never_started():
    grammar = string(pattern="^(aaa|bb)+$|^(cccc)+$", minLength=5, maxLength=5)
    matcher = grammar.matcher()
    assert matcher.advance(ord('"'))
    assert not matcher.advance(ord("c"))
    assert grammar.accepts('"aaabb"')


FORMATS = {
    "date": (["2024-02-29", "2000-02-29"], ["2023-02-29", "1900-02-29", "2024-04-31", "2024-13-01"]),
    "time": (["23:59:59.5+01:00", "00:00:00z"], ["24:00:00Z", "12:00:00", "12:00:60Z"]),
    "date-time": (["2024-02-29T23:59:59Z"], ["2024-02-30T00:00:00Z", "2024-02-29 23:59:59Z"]),
    "duration": (["P1Y2M3DT4H5M6S", "P2W"], ["P", "PT", "P1Y2W", "P1D2H"]),
    "email": (["a.b+c@x.org", '"a b"@[10.0.0.1]'], ["a..b@x.org", "a@x-.org", "a" * 65 + "@x.org"]),
    "idn-email": (["a@x.org"], ["a"]),
    "hostname": (["a-b.example.com", "a" * 63], ["-a.com", "a" * 64, ".".join(["a" * 60] * 5), "xn--a.com"]),
    "idn-hostname": (["example.com"], ["a b"]),
    "ipv4": (["255.0.10.1"], ["256.0.0.1", "01.0.0.1", "1.2.3"]),
    "ipv6": (["::", "1::2:1.2.3.4"], [":::", "1::2::3", "12345::"]),
    "uuid": (["123e4567-e89b-12d3-A456-426614174000"], ["123e4567e89b12d3a456426614174000"]),
    "uri": (["https://u@[::1]:80/a%20b?q#f", "urn:a:b"], ["/a", "http://a b", "http://é", "a:%zz"]),
    "uri-reference": (["/a", "", "a/b:c"], ["\\a", "1:b"]),
    "iri": (["http://é/ü"], ["é"]),
    "iri-reference": (["é"], ["a b"]),
    "uri-template": (["/a/{b,c*}{?d:3}"], ["{a", "{}"]),
    "json-pointer": (["", "/a~1b"], ["a", "/~2"]),
    "relative-json-pointer": (["0#", "10/a"], ["01", "/a"]),
    "regex": (["^(a|[0-9_]+)\\.$"], ["(a", "a**"]),
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats(name):
    grammar, (valid, invalid) = string(format=name), FORMATS[name]
    assert [text for text in valid + invalid if grammar.accepts(json.dumps(text))] == valid
    rng, validator = random.Random(0), validator_of({"format": name})
    texts = [text for _ in range(25) if (text := random_walk(grammar, rng, steps=200))]
    assert texts
    for text in texts:
        assert_valid(validator, text)


@pytest.mark.parametrize(("name", "text"), [("time", "23:59:60Z"), ("hostname", "xn--ll-0ea"), ("regex", "(?<n>a)")])
def test_what_a_format_leaves_out_is_not_offered_as_its_opposite(name, text):
    assert not string(format=name).accepts(json.dumps(text))
    either = compile_schema({"not": {"type": "string", "format": name}}, awkward_vocabulary())
    assert not either.accepts(json.dumps(text))
    assert either.accepts("1")


@pytest.mark.parametrize(
    ("quick", "spelled_out"),
    [
        ("abc+d", r"\x61\x62\x63+\x64"),
        ("ab}{2}", r"\x61\x62\}{2}"),
        (r"[^a-c\]\t]{2}", r"[^a-c\]\cI]{2}"),
        (r"[\n-\r]", r"[\cJ-\cM]"),
    ],
)
def test_the_shortcuts_of_the_pattern_grammar_change_no_tree(quick, spelled_out):
    assert parse(quick) == parse(spelled_out)
