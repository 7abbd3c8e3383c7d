"""Verdicts and traces for the terminal. Users' and models' text goes in as `Text`, never as markup."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segments
from rich.text import Text

from simulator.errors import InputError

if TYPE_CHECKING:
    from simulator.masks.reasons import Verdict
    from simulator.sampling.trace import Step, Trace

_STYLES = {"free": "cyan", "forced": "dim", "overruled": "yellow underline", "value": "bold red underline"}
_NAMES = {"free": "free", "forced": "forced", "overruled": "overruled", "value": "overruled in a value"}
_SIGNS = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_BAR = 16
_WIDEST_COLUMN = 30
_MOST_CALL_OUTS = 5


def _visible(character: str) -> str:
    if character.isprintable():
        return character
    point = ord(character)
    return _SIGNS.get(character) or (f"<0x{point & 0xFF:02X}>" if 0xDC80 <= point <= 0xDCFF else f"<U+{point:04X}>")


def legible(text: str) -> str:
    """One line in which nothing is invisible or can steer the terminal."""
    return text if text.isprintable() else "".join(map(_visible, text))


def _token(text: str) -> str:
    return legible(text.replace(" ", "␣"))


def _padding(text: str, width: int) -> str:
    return " " * max(width - cell_len(text), 0)


def _width(texts: Sequence[str]) -> int:
    return min(max(map(cell_len, texts), default=0), _WIDEST_COLUMN)


def _percent(probability: float | None) -> str:
    if probability is None:
        return ""
    return "<0.1%" if 0 < probability < 0.001 else ">99.9%" if 0.999 < probability < 1 else f"{probability:.1%}"


def _print(lines: Sequence[Text]) -> None:
    console = Console(soft_wrap=True)
    for line in lines:
        line.rstrip()
    with console.capture() as capture:
        # Printing a Text would lay it out first, which takes most of the time and changes nothing here.
        console.print(Segments(segment for line in lines for segment in line.render(console, end="\n")))
    # In UTF-8 whatever the locale, as all results are.
    sys.stdout.buffer.write(capture.get().encode())
    sys.stdout.buffer.flush()


def print_verdicts(verdicts: Sequence[tuple[str, Verdict]]) -> None:
    width = _width([_token(candidate) for candidate, _ in verdicts])
    lines = []
    for candidate, verdict in verdicts:
        if verdict.offset is None:
            lines.append(Text.assemble(("allowed  ", "green"), _token(candidate)))
            continue
        good, bad = candidate[: verdict.offset], candidate[verdict.offset :]
        keyword = verdict.keyword if verdict.pointer is None else f"#{verdict.pointer}/{verdict.keyword}"
        lines.append(
            Text.assemble(
                ("masked   ", "red"),
                _token(good),
                (_token(bad), "red strike"),
                _padding(_token(candidate), width),
                (f"  at character {verdict.offset + 1}, {_token(bad[:1])}  ", "dim"),
                legible(verdict.reason or ""),
                (legible(f"  ({keyword})"), "dim"),
            )
        )
    _print(lines)


def _output(trace: Trace) -> list[Text]:
    heading = "Output" if trace.constraint.kind != "schema" else "Strict on" if trace.strict else "Strict off"
    tokens = Text("  ")
    for step, piece in zip(trace.steps, trace.pieces(), strict=True):
        tokens.append(legible(piece), _STYLES[step.kind])
    lines = [Text.styled(heading, "bold"), tokens]
    if trace.departure:
        reason = f"  Leaves the schema at step {trace.departure.step + 1}: {trace.departure.reason}"
        lines.append(Text.styled(legible(reason), "red"))
    if trace.closed_early:
        lines.append(Text.styled("  The token budget wrote the end", "red"))
    if trace.stop_reason != "complete":
        lines.append(Text.styled(legible(f"  Cut off ({trace.stop_reason})"), "red"))
    return [*lines, Text()]


def _table(trace: Trace) -> list[Text]:
    width = max(_width([_token(step.text) for step in trace.steps]), 5)
    lines = [
        Text.styled(f"step  {'token':{width}}  {'':9}  allowed  removed  the model's first choice, if masked", "bold")
    ]
    for number, step in enumerate(trace.steps, 1):
        token = _token(step.text)
        line = Text.assemble(f"{number:4}  ", (token, _STYLES[step.kind]), _padding(token, width))
        line.append(f"  {_NAMES[step.kind].split()[0]:9}  {step.allowed:7,}  {_percent(step.removed):>7}  ")
        for wanted in step.candidates[: step.overruled]:
            line.append(_token(wanted.text), "strike").append(legible(f"  {wanted.reason}"))
        lines.append(line)
    return lines


def _candidates(trace: Trace, step: Step, number: int) -> list[Text]:
    place = legible(f" in {step.path}") if step.path else ""
    allowed = f"{step.allowed:,} of {trace.vocabulary_size:,} tokens allowed"
    facts = f"  {_NAMES[step.kind]}, {allowed}, mask in {step.mask_us:.1f} µs"
    before = trace.text.encode(errors="replace")[: step.offset].decode(errors="ignore")
    lines = [Text.assemble((f"Step {number}{place}", "bold"), (facts, "dim"))]
    lines.append(Text(f"  after {'...' * (len(before) > 60)}{legible(before[-60:])}" if before else "  at the start"))
    width = _width([_token(candidate.text) for candidate in step.candidates])
    for candidate in step.candidates:
        token, colour = _token(candidate.text), "red" if candidate.reason else "green"
        line = Text.assemble("  ", (token, "strike" if candidate.reason else ""), _padding(token, width), "  ")
        if candidate.before is not None:
            line.append(f"{'█' * round(candidate.before * _BAR):{_BAR}}", colour).append(
                f"{_percent(candidate.before):>7}  "
            )
        if candidate.reason:
            line.append("masked: ", colour).append(legible(candidate.reason))
        else:
            line.append("allowed" if candidate.after is None else f"{_percent(candidate.after)} after the mask", colour)
            line.append(", chosen" * (candidate.token == step.token), "bold")
        lines.append(line)
    return lines


def print_trace(trace: Trace) -> None:
    lines = [line for one in (trace.strict_off, trace) if one for line in _output(one)]
    lines += _table(trace)
    call_outs = [(number, step) for number, step in enumerate(trace.steps, 1) if step.kind == "value"]
    if call_outs:
        count = f"{len(call_outs)} step{'s' * (len(call_outs) > 1)}"
        lines += [
            Text(),
            Text.styled(f"Overruled inside a value at {count}: the result is valid, but may be wrong.", "bold red"),
        ]
    for number, step in call_outs[:_MOST_CALL_OUTS]:
        lines += [Text(), *_candidates(trace, step, number)]
    if len(call_outs) > _MOST_CALL_OUTS:
        lines += [
            Text(),
            Text("See any other with --step: " + ", ".join(str(at) for at, _ in call_outs[_MOST_CALL_OUTS:])),
        ]
    _print(lines)


def print_step(trace: Trace, number: int) -> None:
    if number > len(trace.steps):
        raise InputError(f"there is no step {number}: the trace has {len(trace.steps)}")
    _print(_candidates(trace, trace.steps[number - 1], number))
