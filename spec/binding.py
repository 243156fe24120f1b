"""Bind arguments to an op's parameters, check them, and infer the outputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opgold.spec import rules
from opgold.spec.arguments import checked
from opgold.spec.call import Call, Meta, describe, is_tensor
from opgold.spec.dtypes import Kind, dtype_of
from opgold.spec.errors import ArgumentError, DataError, DTypeError, ShapeError, unknown
from opgold.spec.registry import find_op

MAX_OUTPUT_ELEMENTS = 2**34
MOST_REMEMBERED = 4096
_BOUND: dict[tuple[Any, ...], Call] = {}


def by_name(name: str, positional: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    params = list(find_op(name).params)
    if len(positional) > len(params):
        raise ArgumentError(name, f"argument {len(params) + 1}", f"is one too many: it takes {', '.join(params)}")
    given = dict(zip(params, positional, strict=False))
    for key in keywords:
        if key not in params:
            raise ArgumentError(name, key, f"is an {unknown('parameter', key, params)}")
        if key in given:
            raise ArgumentError(name, key, "is given twice")
    return {**given, **keywords}


def _count_axes_from_front(call: Call, name: str, of: str) -> None:
    rank, value = len(call.shape(of)), call[name]
    span = max(rank, 1)  # As in PyTorch, a rank-0 tensor has the axes 0 and -1.
    axes = value if isinstance(value, tuple) else (value,)
    for axis in axes:
        if not -span <= axis < span:
            raise ShapeError(
                call.name, name, f"must be in [{-span}, {span - 1}] for {of} of rank {rank}, but is {axis}"
            )
    counted = sorted(axis % span for axis in axes)
    if len(set(counted)) < len(counted):
        raise ShapeError(call.name, name, f"must not repeat an axis, but is {list(axes)}")
    call.args[name] = tuple(counted[:rank] or range(rank)) if isinstance(value, tuple) else counted[0]


def _rounded_scalar(call: Call, value: Any) -> Any:
    """A Python scalar is weakly typed: it is rounded once to the compute type, or wraps to the integer type."""
    dtype = call.dtype.compute
    if dtype.kind is Kind.COMPLEX and not isinstance(value, complex):
        dtype = dtype.real
    with np.errstate(over="ignore"):
        return np.asarray(value).astype(dtype).item()


def _check_in_place(call: Call) -> None:
    x, (result,) = call[call.receiver], call.outputs
    for name in call.chosen:
        if call.op.params[name].type == "dtype":
            raise ArgumentError(call.name, name, "cannot be given to an in-place op")
    if result.shape != x.shape:
        raise ShapeError(call.name, call.receiver, f"is {describe(x)} and cannot hold the result, {describe(result)}")
    if dtype_of(result.dtype).kind > dtype_of(x.dtype).kind:
        raise DTypeError(call.name, call.receiver, f"is {describe(x)} and cannot hold the result, {describe(result)}")
    call.outputs = [Meta(x.shape, x.dtype)]


def with_defaults(name: str, given: Mapping[str, Any]) -> Call:
    """Check each argument on its own. They may not yet fit together, as those of an invalid case do not."""
    op = find_op(name)
    args = {key: checked(name, key, param, given.get(key)) for key, param in op.params.items()}
    chosen = frozenset(
        key
        for key, param in op.params.items()
        if param.required or is_tensor(args[key]) or args[key] != checked(name, key, param, None)
    )
    call = Call(op, name, written=args, args=dict(args), chosen=chosen)
    for key, param in op.params.items():
        if param.derive and args[key] is None:
            call.args[key] = call.written[key] = rules.DEFAULTS.apply(param.derive, call)
    return call


def _infer(name: str, given: Mapping[str, Any]) -> Call:
    call = with_defaults(name, given)
    op, args = call.op, call.args
    for key, param in op.params.items():
        if param.of and args[key] is not None:
            _count_axes_from_front(call, key, param.of)
    dtypes = [rules.DTYPES.apply(output.dtype, call) for output in op.outputs.values()]
    call.dtype = rules.DTYPES.apply(op.works_in, call) if op.works_in else dtypes[0]
    for constraint in op.constraints:
        rules.CONSTRAINTS.apply(constraint, call)
    for (key, output), dtype in zip(op.outputs.items(), dtypes, strict=True):
        call.outputs.append(Meta(rules.SHAPES.apply(output.shape, call), dtype.dtype))
        if call.outputs[-1].size > MAX_OUTPUT_ELEMENTS:
            raise ShapeError(name, key, f"would be {describe(call.outputs[-1])}, which is over 2^34 elements")
    for key, param in op.params.items():
        if param.type in ("scalar", "scalar_or_tensor") and args[key] is not None and not is_tensor(args[key]):
            call.args[key] = call.written[key] = _rounded_scalar(call, args[key])
    if call.in_place:
        _check_in_place(call)
    return call


def _holds_tensors(value: Any) -> bool:
    return isinstance(value, np.ndarray | Meta | list)


def _outline(value: Any) -> Any:
    """All that binding looks at."""
    if isinstance(value, np.ndarray | Meta):
        return value.shape, value.dtype
    return tuple(map(_outline, value)) if isinstance(value, list) else repr(value)


def infer(name: str, given: Mapping[str, Any]) -> Call:
    """Bind a call from its tensors' shapes and dtypes alone. Calls repeat, so the outcome is remembered."""
    params = find_op(name).params
    tensors = {key: value for key, value in given.items() if params[key].takes_tensors and _holds_tensors(value)}
    # Equal numbers may still differ, as 1 and True or 0.0 and -0.0 do.
    key = name, *((key, _outline(value) if key in tensors else repr(value)) for key, value in given.items())
    if (known := _BOUND.get(key)) is None:
        call = _infer(name, given)
        if len(_BOUND) > MOST_REMEMBERED:
            _BOUND.clear()
        _BOUND[key] = call.on(dict.fromkeys(tensors))  # Without the tensors, which it must not keep alive.
        return call
    return known.on(tensors)


def index_limit(call: Call, name: str) -> int:
    """The length of the axis that an index tensor points into."""
    param = call.op.params[name]
    assert param.indexes
    return (call.shape(param.indexes) or (1,))[call[param.along] if param.along else 0]


def bind(name: str, given: Mapping[str, Any]) -> Call:
    """Bind a call on NumPy arrays, and check their values too."""
    call = infer(name, given)
    for key, index in call.tensors():
        if call.op.params[key].indexes and index.size:
            limit = index_limit(call, key)
            for extreme in (index.min(), index.max()):
                if not 0 <= extreme < limit:
                    raise DataError(name, key, f"must be in [0, {limit}), but holds {extreme}")
    for constraint in call.op.data_constraints:
        rules.CONSTRAINTS.apply(constraint, call)
    return call
