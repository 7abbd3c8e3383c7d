import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import jsonschema_rs
import pytest
from tiny_models import SCHEMA, byte_level_tokenizer, tiny_module

from simulator.cli.output import printable
from simulator.errors import InputError
from simulator.sources import load_schema


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("tiny model")
    tokenizer = byte_level_tokenizer()
    tokenizer.save_pretrained(path)
    tiny_module(tokenizer).save_pretrained(path)
    return str(path)


@pytest.fixture(autouse=True)
def schema_file(tmp_path):
    (tmp_path / "schema.json").write_text(json.dumps(SCHEMA))


def test_run_prints_the_json_and_nothing_else(command, folder):
    arguments = ["run", "--schema", "schema.json", "--model", folder, "--temperature", "2", "--seed"]
    code, output, _ = command(*arguments, "1", "Ada")
    assert code == 0
    jsonschema_rs.validate(SCHEMA, json.loads(output))
    assert command(*arguments, "1", "Ada")[1] == output != command(*arguments, "2", "Ada")[1]


def test_a_cut_off_output_is_not_printed_as_a_result(command, folder):
    code, output, errors = command("run", "--schema", "schema.json", "--model", folder, "--max-tokens", "3", "Ada")
    assert (code, output) == (1, "")
    assert "max_tokens" in errors


def test_a_pydantic_class_in_the_working_folder(command, folder, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "models", raising=False)
    (tmp_path / "models.py").write_text(
        "from pydantic import BaseModel\nclass Flag(BaseModel, extra='forbid'):\n    done: bool\n"
    )
    assert json.loads(command("run", "--schema", "models:Flag", "--model", folder, "x")[1]).keys() == {"done"}
    assert "no Pydantic model named Other" in command("run", "--schema", "models:Other", "x")[2]
    del sys.modules["models"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b'{"type": "object",}', [], "line 1 column"),
        (b"// note\n{}", [], "found '// note' (JSON has no comments"),
        (b"", [], "found the end of the file"),
        (b'{"const": "caf\xe9"}', [], "save it as UTF-8"),
        (b'{"type": "string", "type": "null"}', [], '"type" appears twice'),
        (b'{"const": NaN}', [], "NaN"),
        (b"[" * 100_000, [], "nested too deeply"),
        (b"[{}, {}]", [], "list of 2"),
        (b'{"name": "tool", "description": "x"}', [], "input_schema"),
        (b'{"properties": {"a": {"$ref": "other.json"}}}', [], "$ref at #/properties/a"),
        (b"{}", ["--schema", "missing.json"], "cannot read missing.json"),
        (b"{}", ["--schema", "missing:Class"], "cannot import missing"),
        (b"{}", ["--model", "./no/such/folder"], "no such folder"),
        (b"{}", ["--model", "."], "no config.json"),
        (b"{}", ["--device", "abacus"], "unknown device"),
        (b"{}", ["--device", "cuda:99"], "not available"),
        (b"{}", ["--dtype", "int4"], "unknown dtype"),
        (b"{}", ["--top-p", "7"], "top_p"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line(command, folder, tmp_path, content, options, message):
    (tmp_path / "schema.json").write_bytes(content)
    code, output, errors = command("run", "--schema", "schema.json", "--model", folder, *options, "x")
    assert (code, output) == (2, "")
    (line,) = [line for line in errors.splitlines() if not line.startswith("Loading")]
    assert message in line


def test_a_prompt_longer_than_the_context(command, folder):
    code, _, errors = command("run", "--schema", "schema.json", "--model", folder, "word " * 2000)
    assert code == 2
    assert "the prompt is too long" in errors.splitlines()[-1]


def test_an_unknown_model_and_no_network(tmp_path):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            if "unknown" in self.path:
                self.send_response(404)
                self.send_header("X-Error-Code", "RepoNotFound")
                self.end_headers()

        do_GET = do_HEAD

    # The hub's address is read on import, hence the new process.
    script = """
from simulator.errors import InputError
from simulator.sampling import load_model
for name in ("someone/unknown", "someone/dropped"):
    try:
        load_model(name)
    except InputError as error:
        print(error)
"""
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path), "HF_TOKEN": ""}
        environment = os.environ | settings | {"no_proxy": "127.0.0.1", "HF_HUB_OFFLINE": "0"}
        done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
        hub.shutdown()
    unknown, dropped = done.stdout.splitlines()
    assert "no such public model" in unknown
    assert "cannot be reached" in dropped
    assert done.stderr == ""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "mön schéma.json"
    path.write_text(json.dumps(SCHEMA, indent=2, ensure_ascii=False), encoding, newline="\r\n")
    assert load_schema(str(path)) == SCHEMA


@pytest.mark.parametrize(
    "wrapped",
    [
        {"name": "t", "strict": True, "input_schema": SCHEMA},
        {"type": "custom", "name": "t", "input_schema": SCHEMA},
        {"name": "t", "inputSchema": SCHEMA},
        {"name": "t", "parameters": SCHEMA},
        {"type": "function", "name": "t", "parameters": SCHEMA},
        {"type": "function", "function": {"name": "t", "parameters": SCHEMA}},
        {"type": "json_schema", "schema": SCHEMA},
        {"type": "json_schema", "json_schema": {"name": "t", "schema": SCHEMA}},
        [{"name": "t", "input_schema": SCHEMA}],
        {"model": "m", "tools": [{"name": "t", "input_schema": SCHEMA}]},
    ],
)
def test_a_tool_definition_gives_its_schema(tmp_path, wrapped):
    (tmp_path / "tool.json").write_text(json.dumps(wrapped))
    assert load_schema(str(tmp_path / "tool.json")) == SCHEMA


def test_a_tool_with_a_misspelt_schema_key_is_refused(tmp_path):
    (tmp_path / "tool.json").write_text(json.dumps({"name": "t", "input-schema": SCHEMA}))
    with pytest.raises(InputError, match="input_schema"):
        load_schema(str(tmp_path / "tool.json"))


def test_output_cannot_steer_a_terminal_and_keeps_its_value():
    value = "\x1b[2J\x9b2J\u202e\x7f [red]é"
    shown = printable(json.dumps(value, ensure_ascii=False))
    assert shown.isprintable()
    assert json.loads(shown) == value


def test_demo_shows_a_valid_call_from_a_real_model(command, smollm2, monkeypatch):
    monkeypatch.setattr("simulator.cli.demo.open_model", lambda *_: smollm2)
    code, output, _ = command("demo")
    _, off, on = output.strip().split("\n\n")
    heading, call, verdict = on.splitlines()
    assert (code, verdict.strip()) == (0, "Valid")
    assert off.startswith("Strict off") and heading.startswith("Strict on")
    assert json.loads(call)["drawing_set_id"] == "DS-4417"


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "simulator", "--help"], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "demo" in done.stdout
    assert "typer" in imported
    assert not imported & {"anthropic", "numba", "numpy", "pydantic", "torch"}


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        (["--regex", "[A-C]{3}-[0-9]"], "[A-C]{3}-[0-9]"),
        (["--choice", "yes", "--choice", "no, never"], "yes|no, never"),
        (["--grammar", "pair.lark"], r"\([xy],[xy]\)"),
        (["--grammar", "dangling.lark", "--resolve-conflicts"], "x!?!?"),
    ],
)
def test_run_takes_a_regex_a_choice_or_a_grammar(command, folder, tmp_path, options, pattern):
    (tmp_path / "letters.lark").write_text('LETTER: "x" | "y"\n')
    pair = '// café\r\nstart: "(" LETTER "," LETTER ")"\r\n%import .letters.LETTER'
    (tmp_path / "pair.lark").write_bytes(pair.encode("utf-8-sig"))
    (tmp_path / "dangling.lark").write_text('start: item "!"?\nitem: "x" "!"?')
    for model in (folder, "random"):
        code, out, _ = command("run", *options, "--model", model, "Write something.")
        assert code == 0 and re.fullmatch(pattern, out.removesuffix("\n"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "give one of --schema"),
        (["--regex", "a", "--choice", "b"], "not --regex and --choice"),
        (["--regex", "(a"], "left open"),
        (["--regex", "a", "--no-strict"], "goes with --schema"),
        (["--regex", "a", "--resolve-conflicts"], "goes with --grammar"),
        (["--grammar", "absent.lark"], "cannot read absent.lark"),
        (["--grammar", "schema.json"], "schema.json: "),
        (["--grammar", "legacy.lark"], "save it as UTF-8"),
    ],
)
def test_run_refuses_a_bad_constraint_before_loading_a_model(command, tmp_path, options, message):
    (tmp_path / "legacy.lark").write_text('start: "é"', encoding="cp1252")
    code, out, error = command("run", *options, "--model", "no/such-model", "Write something.")
    assert (code, out) == (2, "") and message in error and "Loading" not in error


@pytest.mark.parametrize(
    ("options", "message"), [(["--top-p", "7"], "top_p must be"), (["--script", "s.json"], "s.json, reply 2: ")]
)
def test_serve_refuses_bad_input_before_loading_a_model(command, tmp_path, options, message):
    (tmp_path / "s.json").write_text('["Hello.", 7]')
    code, _, error = command("serve", "--port", "0", "--model", "no/such-model", *options)
    assert code == 2 and message in error and "Loading" not in error
