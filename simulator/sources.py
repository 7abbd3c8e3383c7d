"""Read the schemas, tool definitions and Pydantic classes that users name."""

import json
import os
import re
import sys
import zlib
from importlib import import_module
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from simulator.errors import InputError

_CLASS_NAME = re.compile(r"([\w.]+|.+\.py):([^\W\d]\w*)")
users_modules: set[str] = set()
"""Those that were imported for a class."""


def read_json(path: str | Path) -> Any:
    text = read_text(path)
    try:
        return parse_json(text)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply") from None
    except json.JSONDecodeError as error:
        found = (
            repr(error.doc[error.pos :][:20].splitlines()[0]) if error.pos < len(error.doc) else "the end of the file"
        )
        place = f"line {error.lineno} column {error.colno}"
        hint = " (JSON has no comments or trailing commas)" if re.match(r"'[/#\]}]", found) else ""
        raise InputError(f"{path} is not valid JSON at {place}: {error.msg}, found {found}{hint}") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def read_text(path: str | Path) -> str:
    """A file in UTF-8, 16 or 32, with or without a byte order mark. Every line end becomes "\\n"."""
    try:
        data = Path(path).read_bytes()
        return re.sub("\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 or UTF-16 text (byte {error.start}): save it as UTF-8") from None


def parse_json(text: str | bytes) -> Any:
    """Raises ValueError also for a repeated key, NaN and Infinity."""
    return json.loads(text, object_pairs_hook=_without_repeats, parse_constant=_not_a_number)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The parser would keep the last of two equal keys, and silently drop a constraint."""
    result = dict(pairs)
    if len(result) < len(pairs):
        for key, value in pairs:
            if result[key] != value:
                raise ValueError(f"the key {json.dumps(key)} appears twice in one object, with different values")
    return result


def _not_a_number(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


def load_source(source: str, folder: Path | None = None) -> Any:
    """The JSON in a file, or the Pydantic class that `module:Class` or `path/file.py:Class` names.

    `folder` replaces the working folder.
    """
    path = source if folder is None else folder / source
    named = _CLASS_NAME.fullmatch(source)
    if source.endswith(".py"):
        raise InputError(f"name a Pydantic class in {source}, as in {source}:MyModel")
    if source.lstrip().startswith(("{", "[")) and not os.path.exists(path):
        raise InputError("expected the name of a file, not JSON: save it to one, or pipe it to /dev/stdin")
    if not named or os.path.exists(path):
        return read_json(path)

    from pydantic import BaseModel

    parent, module_name = os.path.split(named[1].removesuffix(".py"))
    class_name = named[2]
    home = os.path.abspath(folder or os.getcwd())
    if parent:
        folder = Path(home, parent)
        if not (folder / f"{module_name}.py").is_file():
            raise InputError(f"cannot read {named[1]}: no such file")
    # The file's own folder first, as for a script, and then the one that its package starts from.
    search = [os.path.join(home, parent), home] if parent else [home]
    sys.path[:0] = search
    users_modules.add(module_name)
    try:
        module = import_module(module_name) if folder is None else _import_from(Path(search[0]), module_name)
    except Exception as error:
        raise InputError(f"cannot import {module_name}: {type(error).__name__}: {error}") from None
    finally:
        for entry in search:
            sys.path.remove(entry)
    found = getattr(module, class_name, None)
    if not (isinstance(found, type) and issubclass(found, BaseModel)):
        raise InputError(f"{module_name} has no Pydantic model named {class_name}")
    return found


def _import_from(folder: Path, name: str) -> ModuleType:
    """A file in the folder gets a name of its own, since other folders may have a models.py too."""
    path = folder / f"{name}.py"
    if not path.is_file():
        return import_module(name)
    loader = SourceFileLoader(f"{name}_{zlib.crc32(bytes(path)):x}", str(path))
    module = sys.modules[loader.name] = ModuleType(loader.name)
    module.__file__ = loader.path
    # Not through the bytecode cache, which misses an edit made within a second of the last.
    exec(loader.source_to_code(path.read_bytes(), loader.path), vars(module))
    return module


def load_schema(source: str, folder: Path | None = None) -> Any:
    """As `load_source`, taking the schema out of a tool definition."""
    return schema_in(load_source(source, folder), source)


def schema_in(value: Any, source: str) -> Any:
    """The schema in a tool definition, or the value itself. `source` names it in errors.

    A wrapper read as a schema would be all unknown keywords and allow anything, so every known shape is looked for.
    """
    if isinstance(value, dict) and isinstance(value.get("tools"), list) and "properties" not in value:
        value = value["tools"]
    if isinstance(value, list):
        if len(value) != 1:
            raise InputError(f"{source} holds a list of {len(value)} items: give one schema or one tool")
        value = value[0]
    if not isinstance(value, dict) or "properties" in value or "$schema" in value:
        return value
    if value.get("type") in ("function", "json_schema") and isinstance(value.get(value["type"]), dict):
        value = value[value["type"]]
    is_tool = "name" in value and value.get("type", "custom") in ("custom", "function")
    for key in ("input_schema", "inputSchema", "parameters", "schema"):
        if key in value and (is_tool or value.get("type", "json_schema") == "json_schema"):
            schema = value[key]
            if isinstance(schema, dict) and isinstance(value.get("description"), str):
                return {"description": value["description"], **schema}
            return schema
    if is_tool and not value.keys() & {"$ref", "allOf", "anyOf", "oneOf", "enum", "const"}:
        raise InputError(f'{source} looks like a tool definition, but has no "input_schema" or "parameters"')
    return value
