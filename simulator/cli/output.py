"""What the commands write: results to standard output, and notes to standard error."""

import re
import sys

import typer

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text that cannot steer a terminal. JSON stays JSON, with the same value."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_result(text: str) -> None:
    """Write a line to standard output, in UTF-8 whatever the locale."""
    typer.echo(printable(text).encode())
