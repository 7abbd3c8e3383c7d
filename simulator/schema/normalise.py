"""From a schema to its normal form, with all that cannot be satisfied marked.

This is the only eager pass of a compilation, so every refusal happens here.
"""

from __future__ import annotations

from typing import NamedTuple

from simulator.errors import SchemaError
from simulator.schema.algebra import Algebra
from simulator.schema.applicators import subschema_form
from simulator.schema.forms import ANY_ARRAY, ANY_OBJECT, ArrayShape, Node, ObjectShape, form_of, pointer_of
from simulator.schema.plans import ArrayPlan, ObjectPlan, has_scalars
from simulator.schema.source import Context, Reading, Source

Shape = ArrayShape | ObjectShape
Plan = ArrayPlan | ObjectPlan

UNCONSTRAINED: dict[Shape, Plan] = {
    ANY_ARRAY: ArrayPlan(ANY_ARRAY, Algebra()),
    ANY_OBJECT: ObjectPlan(ANY_OBJECT, Algebra()),
}


class NormalForm(NamedTuple):
    root: Node
    plans: dict[Shape, Plan]
    """A plan for each reachable shape that some value has, and for no other."""


def _explore(root: Node, algebra: Algebra) -> tuple[dict[Shape, Plan], dict[Shape, list[Node]]]:
    """Work out every reachable node. Return the shapes' plans, and for each the nodes that may have no other member."""
    plans = UNCONSTRAINED.copy()
    owners: dict[Shape, list[Node]] = {}
    pending = [root]
    for node in pending:
        if node.inhabited is None:
            form = node.form or algebra.resolve(node)
            node.inhabited = has_scalars(form) or ANY_OBJECT in form.objects or ANY_ARRAY in form.arrays
            for shape in form.arrays + form.objects:
                if not node.inhabited:
                    owners.setdefault(shape, []).append(node)
                if shape not in plans:
                    algebra.site = shape.site
                    plan = plans[shape] = (
                        ArrayPlan(shape, algebra) if isinstance(shape, ArrayShape) else ObjectPlan(shape, algebra)
                    )
                    pending += plan.nodes()
    return plans, owners


def _settle(plans: dict[Shape, Plan], owners: dict[Shape, list[Node]], algebra: Algebra) -> dict[Shape, Plan]:
    """Find the least set of nodes with a finite member, and return the plans that are possible with it."""
    possible = UNCONSTRAINED.copy()
    waiting: dict[Node, list[Shape]] = {}
    watched = set()
    pending = list(plans)[: len(possible) - 1 : -1]  # backwards, so that members mostly come before their containers
    for shape in pending:
        plan = plans[shape]
        algebra.site = shape.site
        if shape in possible or plan.is_possible():
            possible[shape] = plan
            for node in owners.pop(shape, ()):
                node.inhabited = True
                if node in waiting:
                    pending += waiting.pop(node)
        elif shape not in watched:
            watched.add(shape)
            for node in plan.nodes():
                if not node.inhabited:
                    waiting.setdefault(node, []).append(shape)
    return possible


def possible_plans(root: Node, algebra: Algebra) -> dict[Shape, Plan]:
    """Work out all that the root reaches, and mark which nodes have members."""
    plans = _settle(*_explore(root, algebra), algebra)
    for shape, plan in plans.items():
        if plan.may_be_unenforceable:
            algebra.site = shape.site
            plan.check_enforceable(plans)
    return plans


def _why_unsatisfiable(root: Node) -> SchemaError:
    """Follow what is required down to the subschema that has no member."""
    node, seen = root, {root}
    while True:
        form = form_of(node)
        needed = [value for shape in form.objects for name, value in shape.properties.items() if name in shape.required]
        needed += [shape.item(0) for shape in form.arrays if shape.least]
        cause = next(
            (value for value in needed if not value.inhabited and isinstance(value.origins()[0], Source)), None
        )
        if cause is None or cause in seen:
            break
        node = cause
        seen.add(node)
    source = node.origins()[0]
    if not isinstance(source, Source):
        return SchemaError("no value satisfies this schema", "schema")
    keywords = [keyword for keyword in source.schema if keyword in source.keywords()]
    if cause:
        reason = "no value satisfies the schema: it requires itself without end"
    elif all(numbers.is_empty() for numbers in form.numbers):
        reason = f"no value satisfies the schema: nothing meets {', '.join(keywords)} here"
    else:
        reason = f"the numbers that meet {', '.join(keywords)} are too large or too precise to be exact as doubles"
    return SchemaError(reason, keywords[-1] if keywords else "schema", pointer_of(source.path))


def normalise(schema: object) -> NormalForm:
    """Read a schema, or raise `SchemaError` with the keyword and place at fault."""
    algebra = Algebra()
    try:
        reading = Reading(schema, algebra, subschema_form)
        root = reading.shared_node(schema, Context(reading, reading.document.root), (), 0)
        plans = possible_plans(root, algebra)
    except (SchemaError, RecursionError) as error:
        if isinstance(error, SchemaError) and error.keyword:
            raise
        reason = error.reason if isinstance(error, SchemaError) else "the schema is nested too deeply"
        raise SchemaError(reason, algebra.site[0] or "schema", pointer_of(algebra.site[1])) from None
    reading.forget()
    if not root.inhabited:
        raise _why_unsatisfiable(root)
    return NormalForm(root, plans)
