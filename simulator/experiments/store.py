"""The output folder. Results are only ever appended, a whole line at a time, so a killed run loses none."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from filelock import FileLock, Timeout

from simulator.errors import InputError

FORMAT = 1
Record: TypeAlias = dict[str, Any]
_MANIFEST = "experiment.json"
_ORIGIN = "model condition request seed environment"
_LOGS = {
    "results.jsonl": f"{_ORIGIN} text stop_reason closed_early faults removed tokens seconds fields attempts",
    "distributions.jsonl": f"{_ORIGIN} outcomes log_valid kl error",
    "retried.jsonl": f"{_ORIGIN} attempts",
}
"""Each file, with the keys of its records."""
_OUTPUTS = (*_LOGS, "summary.csv", "report.html", "traces")


@contextmanager
def open_store(folder: Path, configuration: Mapping[str, Any]) -> Iterator[Store]:
    """One run at a time may have a folder. The lock ends with its process, however that ends."""
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"another run is writing to {folder}") from None
    except OSError as error:
        raise InputError(f"cannot write to the folder {folder}: {error.strerror}") from None
    try:
        yield Store(folder, json.loads(json.dumps(configuration)))
    finally:
        lock.release()


class Store:
    def __init__(self, folder: Path, configuration: Record) -> None:
        self.folder = folder
        self.manifest: Record = {"format": FORMAT, "configuration": configuration, "models": {}, "environments": []}
        earlier = self._read_manifest()
        self.results, self.distributions, self.retried = logs = [Log(folder / name) for name in _LOGS]
        if earlier and any(log.records for log in logs):
            if change := _difference(earlier["configuration"], configuration, ""):
                raise InputError(f"{folder} holds results of another configuration ({change}): use a new folder")
            self.manifest = earlier
        else:
            self._write_manifest()

    def _read_manifest(self) -> Record | None:
        path = self.folder / _MANIFEST
        if not path.exists():
            for name in (name for name in _OUTPUTS if (self.folder / name).exists()):
                raise InputError(f"{self.folder} has {name} but no {_MANIFEST}: use a new folder")
            return None
        try:
            manifest = json.loads(path.read_bytes())
        except ValueError:
            manifest = None
        if not isinstance(manifest, dict) or manifest.keys() != self.manifest.keys() or manifest["format"] != FORMAT:
            raise InputError(f"{path} is not an experiment's record in format {FORMAT}: use a new folder")
        return manifest

    def _write_manifest(self) -> None:
        write_whole(self.folder / _MANIFEST, json.dumps(self.manifest, indent=2) + "\n")

    def register(self, model: str, identity: Record, environment: Record) -> int:
        """Note what made a result, and return the environment's index. Other weights than before are refused."""
        models, environments = self.manifest["models"], self.manifest["environments"]
        if change := _difference(models.get(model, identity), identity, ""):
            raise InputError(f"{self.folder} holds results of another {model} ({change}): use a new folder")
        if model not in models or environment not in environments:
            models[model] = identity
            if environment not in environments:
                environments.append(environment)
            self._write_manifest()
        return int(environments.index(environment))

    def trace_path(self, name: str) -> Path:
        return self.folder / "traces" / f"{name}.json"

    def keep_trace(self, name: str, trace: Record) -> None:
        if not (path := self.trace_path(name)).exists():
            path.parent.mkdir(exist_ok=True)
            write_whole(path, json.dumps(trace, separators=(",", ":")))


class Log:
    """A JSON Lines file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.records: list[Record] = []
        *lines, self._unended = (path.read_bytes() if path.exists() else b"").split(b"\n")
        for number, line in enumerate(lines, 1):
            record = _record(line)
            if record is not None:
                self._keep(record, number)
            elif line.strip():
                raise InputError(f"line {number} of {path} is not a result in format {FORMAT}: delete it to redo it")
        if (last := _record(self._unended)) is not None:
            self._keep(last, len(lines) + 1)

    def _keep(self, record: Record, number: int) -> None:
        if missing := [key for key in _LOGS[self._path.name].split() if key not in record]:
            raise InputError(f"line {number} of {self._path} has lost its {missing[0]!r}: delete the line to redo it")
        self.records.append(record)

    def append(self, record: Record) -> None:
        record = {"format": FORMAT, **record}
        with self._path.open("ab") as file:
            if _record(self._unended) is not None:
                file.write(b"\n")
            elif self._unended:  # The kill came in the middle of this line.
                file.truncate(file.tell() - len(self._unended))
            self._unended = b""
            file.write(json.dumps(record).encode() + b"\n")
        self.records.append(record)


def _record(line: bytes) -> Record | None:
    try:
        record = json.loads(line)
    except ValueError:
        return None
    return record if isinstance(record, dict) and record.get("format") == FORMAT else None


def write_whole(path: Path, text: str, encoding: str = "utf-8") -> None:
    """The file is never seen half written."""
    draft = path.with_name(f".{path.name}.part")
    try:
        draft.write_text(text, encoding, errors="backslashreplace", newline="")
        os.replace(draft, path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _difference(old: Any, new: Any, place: str) -> str:
    """The first one, in words. The order of a schema's keys counts, because outputs follow it."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            inner = f"{place}.{key}" if place else key
            if (key in old) != (key in new):
                return f"{inner} is {'gone' if key in old else 'new'}"
            if change := _difference(old[key], new[key], inner):
                return change
        return "" if list(old) == list(new) or place == "conditions" else f"{place} is in another order"
    before, after = json.dumps(old), json.dumps(new)
    if before == after:
        return ""
    return f"{place} was {before} and is now {after}" if len(before + after) < 120 else f"{place} has changed"
