"""`simulator check`"""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from simulator.cli import build_app
from simulator.errors import InputError

SCHEMA = {
    "type": "object",
    "properties": {"revision": {"type": "integer", "minimum": 1}, "licence": {"type": ["string", "null"]}},
    "required": ["revision"],
}
TOOL = {"name": "stamp", "strict": True, "input_schema": SCHEMA}
REQUEST = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}], "tools": [TOOL]}
FORMS = [
    (SCHEMA, ""),
    ({"type": "json_schema", "schema": SCHEMA}, "/schema"),
    (TOOL, "/input_schema"),
    ([TOOL], "/0/input_schema"),
    ({"tools": [TOOL]}, "/tools/0/input_schema"),
    (REQUEST, "/tools/0/input_schema"),
]
VALIDATOR = r"""
from pydantic import BaseModel, Field

class Stamp(BaseModel):
    revision: int = Field(ge=1)
    licence: str | None = Field(None, pattern=r"^PE-\d{5}$")
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stamp_validator.py").write_text(VALIDATOR)

    def run(document, *options):
        if not isinstance(document, str):
            (tmp_path / "input.json").write_text(json.dumps(document), encoding="utf-16")
        source = document if isinstance(document, str) else "input.json"
        return CliRunner().invoke(build_app(), ["check", source, *options], catch_exceptions=False)

    return run


def test_betas_are_read_as_the_api_reads_them(run):
    request = {"output_format": {"type": "json_schema", "schema": {"type": "integer"}}}
    assert run(request).exit_code == 1
    assert run(request, "--beta", "pdfs-2024-09-25, structured-outputs-2025-11-13").exit_code == 0
    with pytest.raises(InputError, match="structured-output-2025"):
        run(request, "--beta", "structured-output-2025-11-13")


def test_an_option_that_would_do_nothing_is_refused(run):
    with pytest.raises(InputError, match="goes with --against"):
        run(TOOL, "--tool", "stamp")


@pytest.mark.parametrize(("document", "base"), FORMS)
def test_every_problem_points_into_the_file(run, document, base):
    result = run(document, "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == 1 and not report["accepted"]
    assert [problem["pointer"] for problem in report["problems"]] == [base, f"{base}/properties/revision"]
    assert report["budgets"]["optional_parameters"] == {"used": 1, "limit": 24}
    assert report["budgets"]["union_parameters"] == {"used": 1, "limit": 16}


@pytest.mark.parametrize(("document", "base"), FORMS)
def test_fix_prints_the_same_kind_of_document_and_it_passes(run, document, base):
    result = run(document, "--fix")
    fixed = json.loads(result.stdout)
    assert result.exit_code == 0 and "minimum" in result.stderr
    assert type(fixed) is type(document) and (not isinstance(fixed, dict) or fixed.keys() >= document.keys())
    checked = run(fixed)
    assert checked.exit_code == 0 and checked.stdout.startswith("Accepted") and "must invent" in checked.stdout


def test_fix_says_what_it_cannot_fix(run):
    result = run({"type": "array", "items": {"$ref": "#"}}, "--fix")
    assert result.exit_code == 1 and "Circular reference" in result.stderr


def test_a_bad_name_does_not_hide_the_schema(run):
    report = json.loads(run([TOOL | {"name": "a.b"}], "--json").stdout)
    assert len(report["problems"]) == 3 and report["problems"][0]["pointer"] == "/0/name"


def test_a_tool_that_is_not_strict_passes_with_advice(run):
    tool = {"name": "stamp", "input_schema": SCHEMA}
    result = run(tool)
    assert result.exit_code == 0 and "2 problem(s)" in result.stdout
    assert run(tool, "--strict").exit_code == 1


def test_fix_adopts_an_openai_tool(run):
    tool = {"type": "function", "function": {"name": "stamp", "strict": True, "parameters": SCHEMA}}
    assert run(tool).exit_code == 1
    assert json.loads(run(tool, "--fix").stdout).keys() == {"name", "strict", "input_schema"}


def test_a_pydantic_class_keeps_its_pattern(run):
    assert run("stamp_validator:Stamp").exit_code == 1
    assert r"^PE-\\d{5}$" in run("stamp_validator:Stamp", "--fix").stdout


def test_a_pattern_that_nothing_matches_is_refused(run):
    result = run({"type": "string", "format": "date", "pattern": "^x"})
    assert result.exit_code == 1


def test_against_shows_near_misses(run):
    tool = json.loads(run(TOOL, "--fix").stdout)
    tool["input_schema"]["properties"]["revision"] = {"type": "integer"}
    result = run(tool, "--against", "stamp_validator:Stamp", "--json")
    rejected = {entry["pointer"]: entry["value"] for entry in json.loads(result.stdout)["rejected"]}
    assert result.exit_code == 1
    assert rejected["/revision"] == 0 and rejected["/licence"].startswith("PE ")


def test_against_looks_past_a_field_that_is_always_wrong(run):
    schema = {"type": "object", "properties": {"revision": {"const": "x"}, "licence": {"type": "string"}}}
    report = json.loads(run(schema | {"required": ["revision"]}, "--against", "stamp_validator:Stamp", "--json").stdout)
    assert {entry["pointer"] for entry in report["rejected"]} == {"/revision", "/licence"}


def test_against_is_quiet_when_they_agree(run):
    licence = {"type": "string", "pattern": r"^PE-\d{5}$"}
    schema = SCHEMA | {"properties": {"revision": {"enum": [1, 2]}, "licence": licence}, "additionalProperties": False}
    result = run(schema, "--against", "stamp_validator:Stamp")
    assert result.exit_code == 0 and "accepted every sample" in result.stdout


def test_against_asks_which_tool(run):
    with pytest.raises(InputError, match="--tool"):
        run([TOOL, TOOL | {"name": "other"}], "--against", "stamp_validator:Stamp")


def test_text_from_the_file_cannot_steer_the_terminal(run):
    assert "\x1b" not in run({"type": "string", "format": "\x1b[2J"}).stdout


def test_check_imports_nothing_heavy():
    code = (
        "import sys; from simulator.api.check import check; check({'type': 'string', 'pattern': 'a'});"
        "assert not {'numpy', 'numba', 'torch', 'anthropic', 'pydantic'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
