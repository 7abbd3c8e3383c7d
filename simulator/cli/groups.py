"""Options that several commands share, declared once as the fields of a dataclass."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any, get_type_hints


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass among the command's parameters as that class's fields."""
    parameters = _parameters(command)
    groups: dict[str, Any] = {one.name: one.annotation for one in parameters if is_dataclass(one.annotation)}
    members = {name: _parameters(group) for name, group in groups.items()}

    @wraps(command, assigned=("__module__", "__name__", "__doc__"))
    def flat(*arguments: Any, **options: Any) -> None:
        for name, group in groups.items():
            options[name] = group(**{one.name: options.pop(one.name, one.default) for one in members[name]})
        command(*arguments, **options)

    shown = [each for one in parameters for each in members.get(one.name, [one])]
    flat.__signature__ = Signature(shown)  # type: ignore[attr-defined]
    flat.__annotations__ = {one.name: one.annotation for one in shown}
    return flat


def _parameters(owner: Any) -> list[Parameter]:
    hints = get_type_hints(owner, include_extras=True)
    return [
        one.replace(kind=Parameter.KEYWORD_ONLY, annotation=hints[name])
        for name, one in signature(owner).parameters.items()
    ]
