import json
import re
from pathlib import Path

import pytest
from markup_cases import ESCAPES, MARKUP, SCHEMA

from simulator.resources import data_folder
from simulator.sampling.trace import Trace

STAMP = str(data_folder("grammars") / "tools" / "queue_stamp_request.json")
REVISION = ["why", "--schema", STAMP, "--prefix", '{"drawing_set_id": "DS-1", "revision": ']


@pytest.fixture(autouse=True)
def setting(command, monkeypatch, tiny):
    monkeypatch.setattr("simulator.cli.generation.open_model", lambda *_: tiny)
    Path("schema.json").write_text(json.dumps(SCHEMA))


def test_the_five_verdicts(command):
    code, output, _ = command(*REVISION, "--json", "3", '"3"', "three", "3.0", "null")
    rows = json.loads(output)
    assert code == 1
    assert [row["allowed"] for row in rows] == [True, False, False, False, False]
    assert rows[0] == {"candidate": "3", "allowed": True, "reason": None, "pointer": None, "keyword": None}
    assert rows[4] == {
        "candidate": "null",
        "allowed": False,
        "reason": "revision must be an integer",
        "pointer": "/properties/revision",
        "keyword": "type",
    }
    assert command(*REVISION, "3", "-3")[:2] == (0, "allowed  3\nallowed  -3\n")
    assert "at character 2, ." in command(*REVISION, "3.0")[1]


def test_why_with_no_candidate_and_with_other_grammars(command):
    assert command(*REVISION)[:2] == (0, "Rule:   revision must be an integer\nNext:   a digit or '-'\n")
    assert json.loads(command("why", "--choice", "yes", "--choice", "yet", "--json")[1])["forced"] == "ye"
    assert "expected a digit" in command("why", "--regex", r"a\d", "ab")[1]
    assert "NUMBER" in command("why", "--grammar", "arithmetic", "--prefix", "1 + ", ")")[1]
    assert command("why", "--schema", STAMP, "--key-order", "any", "--whitespace", "any", '{ "revision"')[0] == 0


def test_explain_saves_and_shows_again(command):
    arguments = ["--schema", "schema.json", "--save", "t.json", "--html", "t.html", "--max-tokens", "150"]
    code, output, _ = command("explain", "Ada", *arguments)
    trace = Trace.load("t.json")
    assert code == 0
    assert (trace.strict, trace.strict_off.strict) == (True, False)
    assert output.index("Strict off") < output.index("Strict on") < output.index("Overruled inside a value")
    assert command("explain", "t.json", "--html", "again.html")[:2] == (0, output)
    assert Path("again.html").read_text("utf-8") == Path("t.html").read_text("utf-8")
    assert command("explain", "t.json", "--step", "2")[1].startswith("Step 2")
    assert command("explain", "t.json", "--automaton", "dot", "--field", "n")[1].startswith("digraph")


def test_explain_takes_every_kind_of_grammar(command):
    for constraint in (["--regex", "[ab]{3}"], ["--choice", "yes", "--choice", "no"], ["--grammar", "arithmetic"]):
        code, output, _ = command("explain", "Ada", *constraint, "--max-tokens", "6", "--html", "t.html")
        assert (code, output.split()[0]) == (int("Cut off" in output), "Output")


def test_explain_says_when_the_budget_closed_the_output(command):
    code, output, _ = command("explain", "Ada", "--regex", "[ab]{1,50}!", "--max-tokens", "2", "--close-early")
    assert (code, "The token budget wrote the end" in output) == (0, True)


def test_explain_gives_the_seed_that_repeats_it(command):
    arguments = ["explain", "Ada", "--schema", "schema.json", "--temperature", "1", "--max-tokens", "20"]
    _, output, errors = command(*arguments)
    (seed,) = re.findall(r"--seed (\d+)", errors)
    assert command(*arguments, "--seed", seed)[1].partition("Overruled")[0] == output.partition("Overruled")[0]


def test_text_cannot_steer_the_terminal(command, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    shown = command("explain", ESCAPES, "--schema", "schema.json", "--max-tokens", "150")[1]
    verdict = command("why", "--schema", "schema.json", "--prefix", '{"<b>[/]": ', ESCAPES + MARKUP)[1]
    for output in (shown, verdict):
        plain = re.sub(r"\x1b\[[\d;]*m", "", output)
        assert plain != output
        assert plain.replace("\n", "").isprintable()
        assert "[bold red]" in plain.replace("␣", " ")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["why", "--schema", STAMP, "--prefix", '"revision": ', "3"], "no output starts with the prefix"),
        (["why", "--regex", "a*", "--prefx", "a", "a"], "did you mean --prefix"),
        (["why", "3"], "give one of --schema"),
        (["explain", "schema.json"], "not a trace"),
        (["explain", "Stamp it"], "give a saved trace, or a prompt"),
        (["explain", "x", "--schema", "schema.json", "--save", "schema.json"], "already uses that file"),
        (["explain", "x", "--schema", "schema.json", "--html", "no/page.html"], "no such folder"),
        (["explain", "x", "--regex", "a", "--no-strict"], "goes with --schema"),
        (["explain", "--grammar", "arithmetic", "--automaton", "dot"], "too large to draw"),
        (["explain", "--regex", "a", "--automaton", "dot", "--html", "t.html"], "takes no --html"),
    ],
)
def test_bad_input(command, arguments, words):
    code, output, errors = command(*arguments)
    assert (code, output) == (2, "")
    assert words in errors
