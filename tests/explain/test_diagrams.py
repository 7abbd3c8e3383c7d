import itertools
import random
import re

import interegular
import pytest
from random_schemas import random_pattern

from simulator import load_model
from simulator.automaton.pushdown import start_of
from simulator.errors import InputError, SchemaError
from simulator.explain.dfa import minimal_dfa
from simulator.explain.diagrams import Diagrams
from simulator.explain.view import view_of
from simulator.masks import byte_vocabulary, compile_regex
from simulator.parts import Lark, Regex
from simulator.sampling.trace import Constraint, Trace

LINE = {"type": "object", "properties": {"price": {"type": "integer"}}, "required": ["price"]}
ORDER = {
    "$defs": {"line": LINE},
    "properties": {"lines": {"anyOf": [{"items": {"$ref": "#/$defs/line"}}, {"type": "null"}]}},
}


def dfa_of(pattern):
    return minimal_dfa(start_of(Regex(pattern).rule(byte_vocabulary().alphabet, b"")))


def edges_of(diagram):
    return [(edge.source, edge.label, edge.target) for edge in diagram.edges]


def test_the_automaton_takes_what_the_masks_take():
    rng = random.Random(0)
    texts = ["".join(text) for length in range(4) for text in itertools.product('ab1é😀\n"', repeat=length)]
    drawn = 0
    while drawn < 40:
        pattern = random_pattern(rng)
        try:
            grammar = compile_regex(pattern, byte_vocabulary())
        except SchemaError:
            continue
        dfa, drawn = dfa_of(pattern), drawn + 1
        for text in rng.sample(texts, 60):
            state = 0
            for character in text:
                state = state if state is None else dfa.next(state, character)
            assert (state is not None and dfa.accepting[state]) == grammar.accepts(text), (pattern, text)


@pytest.mark.parametrize("pattern", ["(a|b)*abb", "ab|cb|a(b)", "(aa|aaa)*", "[0-9]+(x[0-9]{2})?", "(a|ab)(c|bc)*"])
def test_it_is_as_small_as_another_library_makes_it(pattern):
    reduced = interegular.parse_pattern(pattern).to_fsm().reduce()
    assert len(dfa_of(pattern).edges) == sum(map(reduced.islive, reduced.states))


def test_a_field_and_the_place_in_it():
    diagram = Diagrams(Constraint("schema", ORDER)).of_field("lines[0].price")
    assert edges_of(diagram) == [(0, "-", 1), (0, "0", 2), (0, "[1-9]", 3), (1, "[1-9]", 3), (3, "[0-9]", 3)]
    assert diagram.accepting == [False, False, True, True]
    assert "beyond 8 digits" in diagram.note
    assert diagram.marks("-12x") == [(0, 0), (1, 0), (3, 0), (3, 0)]
    assert edges_of(Diagrams(Constraint("schema", ORDER)).of_field("/$defs/line/properties/price")) == edges_of(diagram)


def test_a_number_is_drawn_without_exponents():
    diagram = Diagrams(Constraint("schema", {"type": "number"})).whole()
    assert {edge.label for edge in diagram.edges} == {"-", "0", "[1-9]", ".", "[0-9]"}
    assert len(diagram.accepting) == 6
    assert "exponents" in diagram.note


def test_fixed_text_is_one_edge():
    schema = {"properties": {"ok": {"type": "string"}}, "required": ["ok"], "additionalProperties": False}
    diagram = Diagrams(Constraint("schema", {"type": "object", **schema})).whole()
    assert edges_of(diagram) == [(0, '{"ok":␣"', 1), (1, "any other", 1), (1, '"}', 2)]
    marks = diagram.marks('{"ok": "a\\"b"}')
    assert (marks[3], marks[-3], marks[-1]) == ((0, 3), (1, 0), (2, 0))


def test_labels_stay_text_in_dot_and_mermaid():
    diagram = Diagrams(Constraint("choice", ['"];\\N<b>&lt;|`'])).whole()
    assert r'0 -> 1 [label="\"];\\N<b>&amp;lt;|`"];' in diagram.to_dot()
    (label,) = re.findall(r'\|"(.*)"\|', diagram.to_mermaid())
    assert re.fullmatch(r"(\w|#\d+;)+", label)
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == diagram.edges[0].label


@pytest.mark.parametrize(
    ("schema", "field", "words"),
    [
        ({"type": "string", "maxLength": 100}, None, "too large to draw: it has more than 60 states"),
        ({"type": "array", "items": {"$ref": "#"}}, None, "no end of them"),
        (LINE, None, "free keys"),
        ({"type": "integer", "multipleOf": 99991}, None, "too large to draw"),
        (ORDER, "lines[0].cost", "no field lines"),
        (ORDER, "/nothing", "no subschema at /nothing"),
        (ORDER, "/type", "no subschema at /type"),
    ],
)
def test_what_cannot_be_drawn(schema, field, words):
    diagrams = Diagrams(Constraint("schema", schema))
    with pytest.raises(InputError, match=words):
        diagrams.of_field(field) if field else diagrams.whole()


def test_fields_that_differ_only_in_words_share_a_picture():
    fields = {name: {"title": name, "const": value} for name, value in {"a": 1, "b": 1, "c": True}.items()}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    view = view_of(load_model("random").generate("", schema=schema, trace=True, seed=0).trace)
    shown = {step["path"]: step["diagram"] for step in view["traces"][0]["steps"]}
    assert shown["a"] == shown["b"]
    assert ["".join(view["diagrams"][shown[name]]["edges"][0].pieces) for name in "ac"] == ["1", "true"]


def test_a_lark_grammar_is_drawn_with_its_options():
    part = Lark('start: "a"\nother: "b" | "b" X | "b" Y\nX: /c+/\nY: /c+d?/', start="other", resolve_conflicts=True)
    trace = load_model("random").generate("", grammar=part, trace=True, seed=0).trace
    (diagram,) = view_of(Trace.from_json(trace.to_json()))["diagrams"]
    assert diagram["edges"][0][2] == ("b",)
