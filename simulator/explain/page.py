"""Traces as one HTML page that needs no network and no other file."""

from __future__ import annotations

import html
import json
import os
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simulator.sampling.trace import Trace

_COMPONENTS = ("elements.js", "automaton.js", "output.js", "step.js", "viewer.js")
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'"
_DOCUMENT = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>{title}</title>
<body style="margin: 0">
<main id="app"><noscript>This page needs JavaScript.</noscript></main>
<script type="application/json" id="data">{data}</script>
{components}
<script>
StrictSimulator.{entry}(document.getElementById("app"), JSON.parse(document.getElementById("data").textContent));
</script>
</html>
"""


def web_file(name: str) -> str:
    return (files("simulator.explain") / "web" / name).read_text(encoding="utf-8")


def _script_json(value: Any) -> str:
    """JSON that cannot end the script element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


@cache
def components(*more: str) -> str:
    """The script element that defines `StrictSimulator.show(element, view)`. A page needs it once."""
    code = "\n".join(map(web_file, (*_COMPONENTS, *more)))
    return (
        f'<script>(() => {{\n"use strict";\nconst STYLE = {_script_json(web_file("style.css"))};\n{code}}})();</script>'
    )


def document(title: str, entry: str, data: Any, *more: str) -> str:
    """A page that calls one of `StrictSimulator`'s functions with the data."""
    return _DOCUMENT.format(
        policy=_POLICY, title=html.escape(title), data=_script_json(data), components=components(*more), entry=entry
    )


class Page:
    """One trace, or the same request with strict off and on. As the last value of a notebook cell it shows itself."""

    def __init__(self, *traces: Trace) -> None:
        from simulator.explain.view import view_of  # Slow to import, and `why` loads this package.

        self.html = document("Strict Simulator: a trace", "showPage", view_of(*traces))

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 900px; border: 0; resize: vertical"
        return (
            f'<iframe title="Trace" sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'
        )
