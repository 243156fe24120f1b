"""Give lengths to the symbols in a template. A length is a number, a symbol, or a sum of products such as `2*H+1`."""

import re
from math import prod
from typing import Any

from opgold.oracle.cases.recipe import Slot
from opgold.spec.schema import Op, Template

_SYMBOLIC = ("tensor", "tensors", "scalar_or_tensor", "shape", "int")


def symbols(op: Op, template: Template) -> list[str]:
    text = " ".join(str(value) for name, value in template.items() if op.params[name].type in _SYMBOLIC)
    return list(dict.fromkeys(re.findall(r"\b[A-Z]\b", text)))


def _evaluated(value: Any, extents: dict[str, int]) -> Any:
    if isinstance(value, list):
        return tuple(_evaluated(item, extents) for item in value)
    if not isinstance(value, str):
        return value
    terms = (term.split("*") for term in value.replace(" ", "").split("+"))
    return sum(prod(extents[factor] if factor in extents else int(factor) for factor in term) for term in terms)


def instantiate(op: Op, template: Template, extents: dict[str, int]) -> tuple[tuple[Slot, ...], dict[str, Any]]:
    slots, attrs = [], {}
    for name, param in op.params.items():
        if name not in template:
            continue
        value = _evaluated(template[name], extents) if param.type in (*_SYMBOLIC, "axes") else template[name]
        if param.takes_tensors and isinstance(value, tuple):
            slots += [Slot(name, shape) for shape in (value if param.type == "tensors" else [value])]
        else:
            attrs[name] = value
    return tuple(slots), attrs
