"""What every command shares: how it names its input, and how it ends."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from tiny_models import SCHEMA, byte_level_tokenizer, tiny_module

from simulator.cli import COMMANDS
from simulator.errors import InputError
from simulator.sources import load_schema

COMMAND = [sys.executable, "-m", "simulator"]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX pipes and signals")


@pytest.fixture
def schema(tmp_path):
    (tmp_path / "schema.json").write_text(json.dumps(SCHEMA))
    return tmp_path / "schema.json"


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_the_manual_lists_every_command():
    manual = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^\| \[`(\w+)`\]", manual, re.MULTILINE)) == COMMANDS


def test_version():
    assert re.fullmatch(r"strict-simulator \d\S+\n", subprocess.check_output([*COMMAND, "--version"], text=True))


@posix
@pytest.mark.parametrize("arguments", [["check"], ["why", "{", "--schema"]])
def test_a_closed_pipe_is_quiet_and_no_verdict(schema, closed_pipe, arguments):
    done = subprocess.run([*COMMAND, *arguments, schema], stdout=closed_pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


@posix
def test_a_closed_pipe_loses_no_file(schema, closed_pipe, tmp_path):
    files = ["--save", tmp_path / "trace.json", "--html", tmp_path / "trace.html"]
    command = [*COMMAND, "explain", "--model", "random", "--schema", schema, *files, "Ada"]
    subprocess.run(command, stdout=closed_pipe, stderr=closed_pipe)
    assert json.loads((tmp_path / "trace.json").read_bytes())["stop_reason"] == "complete"
    assert (tmp_path / "trace.html").stat().st_size


@posix
def test_a_closed_stream_drops_what_is_meant_for_it(schema, tmp_path):
    explain = [*COMMAND, "explain", "--model", "random", "--schema", schema, "Ada"]
    done = subprocess.run(explain, stderr=subprocess.PIPE, preexec_fn=partial(os.close, 1))
    assert (done.returncode, b"Traceback" in done.stderr) == (0, False)
    check = [*COMMAND, "check", tmp_path / "missing.json"]
    done = subprocess.run(check, stdout=subprocess.PIPE, preexec_fn=partial(os.close, 2))
    assert (done.returncode, done.stdout) == (2, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_gets_one_line(schema):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, "check", schema], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode != 0
    assert done.stderr.startswith("error: [Errno 28] No space left on device\n")
    assert "Traceback" not in done.stderr


@posix
def test_ctrl_c_is_quiet(tmp_path):
    os.mkfifo(tmp_path / "slow.json")
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background job inherits "ignore".
    with (
        subprocess.Popen(
            [*COMMAND, "check", tmp_path / "slow.json"], stderr=subprocess.PIPE, preexec_fn=heed
        ) as process,
        open(tmp_path / "slow.json", "w"),  # Returns once the command is reading.
    ):
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60)[1].strip(), process.returncode) == (b"", 130)


@pytest.mark.parametrize("command", [["check"], ["why", "--schema"]])
def test_a_users_objects_are_collected_at_exit(tmp_path, command):
    lines = [
        "import os, pydantic",
        "class Flag(pydantic.BaseModel, extra='forbid'): done: bool",
        "class Witness:",
        "    def __del__(self, write=os.write): write(2, b'collected')",
        "witness = Witness()",
        "witness.itself = witness",
    ]
    (tmp_path / "models.py").write_text("\n".join(lines))
    done = subprocess.run([*COMMAND, *command, "models:Flag"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0
    assert done.stderr.endswith(b"collected")


def test_a_class_in_a_file_in_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mes modèles").mkdir()
    (tmp_path / "mes modèles" / "models.py").write_text(
        "from pydantic import BaseModel\nclass Flag(BaseModel):\n    done: bool\n"
    )
    before = list(sys.path)
    for source in ("mes modèles/models.py:Flag", f"{tmp_path}/mes modèles/models.py:Flag"):
        assert load_schema(source).model_fields.keys() == {"done"}
    assert sys.path == before


@pytest.mark.parametrize(
    ("source", "message"),
    [("models.py", "as in models.py:MyModel"), ('{"type": "integer"}', "not JSON"), ("no/json.py:A", "no such file")],
)
def test_a_near_miss_for_a_schema_says_what_to_give(source, message):
    with pytest.raises(InputError, match=message):
        load_schema(source)


def test_a_downloaded_model_loads_with_no_network(tmp_path, schema):
    repository, commit = tmp_path / "models--someone--tiny", "0" * 40
    tokenizer = byte_level_tokenizer()
    tokenizer.save_pretrained(repository / "snapshots" / commit)
    tiny_module(tokenizer).save_pretrained(repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path)}
        hub["HF_HUB_ETAG_TIMEOUT"] = "1500000000"  # As set for a mirror that is slow to answer.
        environment = os.environ | hub | {"no_proxy": "127.0.0.1", "HF_HUB_OFFLINE": "0", "HF_TOKEN": ""}
        command = [*COMMAND, "run", "--model", "someone/tiny", "--choice", "yes", "Ada"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout == "yes\n"
    assert "Retry" not in done.stderr
    assert "leaked" not in done.stderr  # what Triton says if its objects are not collected at exit
