"""The forms of the `type` keyword, which all schemas share."""

from functools import lru_cache

from simulator.errors import SchemaError
from simulator.schema.forms import EVERYTHING, Form, Node
from simulator.schema.numbers import ANY_INTEGER, ANY_NUMBER

_TYPES = ("null", "boolean", "string", "integer", "number", "array", "object")


@lru_cache(maxsize=256)
def form_of_types(names: tuple[str, ...]) -> Form:
    for name in names:
        if name not in _TYPES:
            raise SchemaError(f"{name!r:.40} is not a type; use one of {', '.join(_TYPES)}")
    return Form(
        atoms=frozenset(atom for atom in EVERYTHING.atoms if ("null" if atom is None else "boolean") in names),
        strings=EVERYTHING.strings if "string" in names else (),
        numbers=(ANY_NUMBER,) if "number" in names else (ANY_INTEGER,) if "integer" in names else (),
        arrays=EVERYTHING.arrays if "array" in names else (),
        objects=EVERYTHING.objects if "object" in names else (),
    )


SINGLE_TYPES = {name: form_of_types((name,)) for name in _TYPES}
SINGLE_TYPE_NODES = {name: Node(form, True) for name, form in SINGLE_TYPES.items()}
