"""tenferro's DimExpr: an extent in terms of the shapes of an instruction's inputs."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opgold.spec.dtypes import Shape

MAX_DEPTH = 32
_BINARY: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "floordiv": operator.floordiv,
    "min": min,
    "max": max,
}


def _is_count(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool) and 0 <= int(value) < 2**63


def extent(expression: Any, shapes: Sequence[Shape], depth: int = 0) -> int:
    """A ValueError says what a bad expression has."""
    if _is_count(expression):
        return int(expression)
    if depth > MAX_DEPTH:
        raise ValueError(f"an expression deeper than {MAX_DEPTH} levels")
    is_variant = isinstance(expression, dict) and len(expression) == 1
    name, operands = next(iter(expression.items())) if is_variant else ("", expression)
    name = str(name).lower()
    if name == "const" and _is_count(operands):
        return int(operands)
    if name == "inputdim" and isinstance(operands, dict) and set(operands) == {"input_idx", "axis"}:
        operands = operands["input_idx"], operands["axis"]
    if name not in ("inputdim", *_BINARY) or not isinstance(operands, list | tuple) or len(operands) != 2:
        raise ValueError(f"{expression!r:.60}, which is neither a whole number from 0 nor a DimExpr")
    if name == "inputdim":
        index, axis = operands
        if not (_is_count(index) and _is_count(axis) and index < len(shapes) and axis < len(shapes[index])):
            raise ValueError(f"axis {axis!r:.20} of input {index!r:.20}, which does not exist")
        return shapes[index][axis]
    a, b = (extent(operand, shapes, depth + 1) for operand in operands)
    if name == "floordiv" and not b:
        raise ValueError("a division by zero")
    if not _is_count(result := _BINARY[name](a, b)):
        raise ValueError(f"a negative difference, {a} - {b}" if result < 0 else "an extent over 64 bits")
    return result
