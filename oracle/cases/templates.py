"""Give lengths to the letters in a template. A length is a number, or arithmetic on letters such as `(N-1)*s+k`."""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from opgold.oracle.cases.recipe import INDEX_WORDS, Place, Slot
from opgold.spec.schema import Op, Param, Template

_SYMBOLIC = ("tensor", "tensors", "scalar_or_tensor", "index", "shape", "int", "ints", "value")
_OPERATORS: dict[type, Callable[..., int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.USub: operator.neg,
}
_ARITHMETIC = re.compile(r"(\b[A-Za-z]\b|[-+*/()\d ])+")


def symbols(op: Op, template: Template, letters: str = "A-Z") -> list[str]:
    text = " ".join(str(value) for name, value in template.items() if op.params[name].type in _SYMBOLIC)
    return list(dict.fromkeys(re.findall(rf"\b[{letters}]\b", text)))


def shape_in(op: Op, template: Template, name: str) -> list[Any] | None:
    """A tensor's shape, still in letters. For a list of tensors, it is the first one's."""
    value, kind = template.get(name), op.params[name].type
    value = value[0] if kind == "tensors" and value else value
    value = value["shape"] if kind != "value" and isinstance(value, dict) else value
    return value if kind in ("tensor", "tensors", "scalar_or_tensor") and isinstance(value, list) else None


def letters_in(lengths: list[Any]) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\b[A-Za-z]\b", " ".join(map(str, lengths)))))


def last_letter(op: Op, template: Template, name: str) -> str | None:
    """The letter that sets the length of a tensor's last axis."""
    letters = re.findall(r"\b[A-Z]\b", str((shape_in(op, template, name) or [""])[-1]))
    return "N" if "N" in letters else next(iter(letters), None)


@cache
def _parsed(text: str) -> ast.expr:
    return ast.parse(text.strip(), mode="eval").body


def _number(node: Any, extents: dict[str, int]) -> int:
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_number(node.left, extents), _number(node.right, extents))
    if isinstance(node, ast.UnaryOp):
        return _OPERATORS[type(node.op)](_number(node.operand, extents))
    return extents[node.id] if isinstance(node, ast.Name) else node.value


def _evaluated(value: Any, extents: dict[str, int], sequence: type = tuple) -> Any:
    if isinstance(value, list):
        return sequence(_evaluated(item, extents, sequence) for item in value)
    if isinstance(value, dict):
        return {key: _evaluated(item, extents, sequence) for key, item in value.items()}
    return _number(_parsed(value), extents) if isinstance(value, str) and _ARITHMETIC.fullmatch(value) else value


def _slot(name: str, tensor: Any) -> Slot:
    """From a shape, or from a shape with a dtype or data of its own."""
    fields = tensor if isinstance(tensor, dict) else {"shape": tensor}
    return Slot(name, **{**fields, "shape": tuple(max(n, 0) for n in fields["shape"])})


def _entries(entries: tuple[Any, ...], extents: dict[str, int]) -> Iterator[Any]:
    for entry in entries:
        if isinstance(entry, tuple | dict):
            yield Place.TENSOR
        elif isinstance(entry, str) and ":" in entry:
            yield slice(*(_evaluated(end, extents) if end else None for end in entry.split(":")))
        else:
            yield INDEX_WORDS[entry] if isinstance(entry, str) else entry


def attribute(param: Param, value: Any) -> Any:
    """A value from the spec, in the form that a recipe holds."""
    return tuple(value) if isinstance(value, list) and param.type != "value" else value


def instantiate(op: Op, template: Template, extents: dict[str, int]) -> tuple[tuple[Slot, ...], dict[str, Any]]:
    slots: list[Slot] = []
    attrs = {}
    for name, param in op.params.items():
        if name not in template:
            continue
        value = template[name]
        if param.type in _SYMBOLIC:
            value = _evaluated(value, extents, list if param.type == "value" else tuple)
        if param.type == "index":
            slots += [_slot(name, entry) for entry in value if isinstance(entry, tuple | dict)]
            attrs[name] = tuple(_entries(value, extents))
        elif param.takes_tensors and isinstance(value, tuple | dict):
            slots += [_slot(name, tensor) for tensor in (value if param.type == "tensors" else [value])]
        else:
            attrs[name] = attribute(param, value)
    return tuple(slots), attrs
