"""Bind arguments to an op's parameters, check them, and infer the outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from opgold.spec import rules
from opgold.spec.arguments import checked
from opgold.spec.call import Call, Meta, describe, is_tensor, map_tensors
from opgold.spec.composite import Value, expand
from opgold.spec.dtypes import Kind, dtype_of
from opgold.spec.errors import ArgumentError, DataError, DTypeError, OpError, ShapeError, unknown
from opgold.spec.gradients.checking import check_backward, check_saved
from opgold.spec.gradients.mapping import SAVING
from opgold.spec.gradients.signature import GRAD, SAVED, SUFFIX, forward_arguments, saved_names, wanted_inputs
from opgold.spec.memory import require_memory
from opgold.spec.quantization import unbundled
from opgold.spec.registry import find_op
from opgold.spec.schema import Param
from opgold.spec.spellings import own_name, respelled

MAX_OUTPUT_ELEMENTS = 2**34
MAX_RANK = 32
MOST_REMEMBERED = 4096
_BOUND: dict[tuple[Any, ...], Call] = {}


def by_name(name: str, positional: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments under the op's own names, however the caller spelled them."""
    op = find_op(name)
    params = list(op.params)
    if len(positional) > len(params):
        raise ArgumentError(name, f"argument {len(params) + 1}", f"is one too many: it takes {', '.join(params)}")
    given = dict(zip(params, positional, strict=False))
    for key in keywords:
        if (own := own_name(op, key)) not in params:
            raise ArgumentError(name, key, f"is an {unknown('parameter', key, params)}")
        if own in given:
            raise ArgumentError(name, key, "is given twice")
    return unbundled(name, op, given | respelled(op, keywords))


def _count_axes_from_front(call: Call, name: str, param: Param) -> None:
    assert param.of
    rank, value = len(call.shape(param.of)) + param.new_axes, call[name]
    span = max(rank, 1)  # As in PyTorch, a rank-0 tensor has the axes 0 and -1.
    axes = value if isinstance(value, tuple) else (value,)
    for axis in axes:
        if not -span <= axis < span:
            found = f"{param.of} of rank {rank - param.new_axes}, but is {axis}"
            raise ShapeError(call.name, name, f"must be in [{-span}, {span - 1}] for {found}")
    counted = [axis % span for axis in axes]
    if len(set(counted)) < len(counted):
        raise ShapeError(call.name, name, f"must not repeat an axis, but is {list(axes)}")
    if not isinstance(value, tuple):
        call.args[name] = counted[0]
    else:
        call.args[name] = tuple(counted[:rank] if param.as_listed else sorted(counted)[:rank] or range(rank))


def _rounded_scalar(call: Call, value: Any) -> Any:
    """A Python scalar is weakly typed: it is rounded once to the compute type, or wraps to the integer type."""
    dtype = call.dtype.compute
    if dtype.kind is Kind.COMPLEX and not isinstance(value, complex):
        dtype = dtype.real
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(value).astype(dtype).item()


def _aim_output(call: Call, name: str) -> None:
    """The latest output is written into this parameter's tensor."""
    x, result = call[name], call.outputs[-1]
    if result.shape != x.shape:
        raise ShapeError(call.name, name, f"is {describe(x)} and cannot hold the result, {describe(result)}")
    if dtype_of(result.dtype).kind > dtype_of(x.dtype).kind:
        raise DTypeError(call.name, name, f"is {describe(x)} and cannot hold the result, {describe(result)}")
    call.outputs[-1] = Meta(x.shape, x.dtype)
    call.targets[len(call.outputs) - 1] = name


def _add_output(call: Call, name: str, output: Meta) -> None:
    if len(output.shape) > MAX_RANK:
        raise ShapeError(call.name, name, f"would have rank {len(output.shape)}, which is over {MAX_RANK}")
    if abs(prod(n or 1 for n in output.shape)) > MAX_OUTPUT_ELEMENTS:
        raise ShapeError(call.name, name, f"would be {describe(output)}, which is over 2^34 elements")
    call.outputs.append(output)
    call.output_names.append(name)


def _outputs_by_rule(call: Call) -> None:
    op = call.op
    dtypes = [rules.DTYPES.apply(output.dtype, call) for output in op.outputs.values()]
    call.dtype = rules.DTYPES.apply(op.works_in, call) if op.works_in else dtypes[0]
    _constrain(call)
    for (key, output), dtype in zip(op.outputs.items(), dtypes, strict=True):
        shape = rules.SHAPES.apply(output.shape, call)
        if isinstance(shape, list):
            for position, each in enumerate(shape):
                _add_output(call, f"{key}[{position}]", Meta(each, dtype.dtype))
        elif shape is not None:
            _add_output(call, key, Meta(shape, dtype.dtype))
            own = output.in_place or (call.receiver if call.in_place and len(call.outputs) == 1 else None)
            if (target := output.into or (call.in_place and own)) and call[target] is not None:
                _aim_output(call, target)
    _round_scalars(call)


def infer_within(outer: Call, name: str, positional: Sequence[Any], keywords: Mapping[str, Any]) -> Call:
    """Bind a core op that a composite calls. An error names the composite, and its own argument if that is to blame."""
    given = by_name(name, positional, keywords)
    try:
        return infer(name, given)
    except OpError as error:
        culprit = given.get(error.argument)
        own = (key for key, value in outer.args.items() if value is culprit and value is not None)
        raise type(error)(outer.name, next(own, error.argument), error.rule) from None


def traced_outputs(call: Call) -> list[Meta]:
    outline = map_tensors(call, lambda tensor: Meta(tensor.shape, tensor.dtype))
    values = expand(outline, infer_within, lambda inner: [Value(*output) for output in inner.outputs], lambda _: None)
    return [Meta(value.shape, value.dtype) for value in values]


def _outputs_by_mapping(call: Call) -> None:
    op = call.op
    call.dtype = rules.DTYPES.apply(op.works_in or {"first_of": call.receiver}, call)
    _constrain(call)
    _round_scalars(call)
    outputs = traced_outputs(call)
    several = op.returns[0].endswith("[]")
    names = [f"{op.returns[0][:-2]}[{position}]" for position in range(len(outputs))] if several else op.returns
    for name, output in zip(names, outputs, strict=True):
        _add_output(call, name, output)


def forward_call(call: Call) -> Call:
    """Of a backward call, on the same tensors."""
    return infer_within(call, call.name.removesuffix(SUFFIX), (), forward_arguments(call))


def saving_call(call: Call, name: str) -> Call:
    """The call that gives one of a backward call's saved tensors, such as `saved_y`."""
    own = replace(call, placement={SAVING: name.removeprefix(SAVED)}, output_names=[name])
    return replace(own, outputs=traced_outputs(own))


def _outputs_by_forward(call: Call) -> None:
    forward = call.forward = forward_call(map_tensors(call, lambda tensor: Meta(tensor.shape, tensor.dtype)))
    call.dtype = forward.dtype
    for key in forward.args.keys() - dict(forward.tensors()).keys():
        call.args[key], call.written[key] = forward.args[key], forward.written[key]
    check_backward(call, forward)
    for each in wanted_inputs(call):
        _add_output(call, each.label, Meta(each.tensor.shape, each.tensor.dtype))
    given = (name for name in saved_names(call.op) if call[name] is not None)
    call.saved = {name.removeprefix(SAVED): saving_call(call, name).outputs[0] for name in given}
    for name, wanted in call.saved.items():
        check_saved(call, name, wanted)


def _constrain(call: Call) -> None:
    for constraint in call.op.constraints:
        rules.CONSTRAINTS.apply(constraint, call)
    for name in call.chosen if call.in_place else ():
        if call.op.params[name].type == "dtype" and call[name] is not (own := dtype_of(call[call.receiver].dtype)):
            raise ArgumentError(call.name, name, f"must be {own} in place, as {call.receiver} is, but is {call[name]}")


def _round_scalars(call: Call) -> None:
    for key, param in call.op.params.items():
        if not param.promoted and param.dtypes and not any(dtype_of(name).inexact for name in param.dtypes):
            continue  # A count or position, which is no operand.
        if param.type in ("scalar", "scalar_or_tensor") and call[key] is not None and not is_tensor(call[key]):
            call.resolve(key, _rounded_scalar(call, call[key]))


def with_defaults(name: str, given: Mapping[str, Any]) -> Call:
    """Check each argument on its own. They may not yet fit together, as those of an invalid case do not."""
    op = find_op(name)
    args = {key: checked(name, key, param, given.get(key)) for key, param in op.params.items()}
    chosen = frozenset(
        key
        for key, param in op.params.items()
        if param.required or _holds_tensors(args[key]) or args[key] != checked(name, key, param, None)
    )
    call = Call(op, name, written=args, args=dict(args), chosen=chosen)
    for key, param in op.params.items():
        if param.derive and args[key] is None and not op.forward:
            call.args[key] = call.written[key] = rules.DEFAULTS.apply(param.derive, call)
    return call


def _infer(name: str, given: Mapping[str, Any]) -> Call:
    call = with_defaults(name, given)
    if call.op.forward:
        _outputs_by_forward(call)
        return call
    for key, param in call.op.params.items():
        if param.of and call[key] is not None:
            _count_axes_from_front(call, key, param)
    (_outputs_by_mapping if call.op.is_composite else _outputs_by_rule)(call)
    return call


def _holds_tensors(value: Any) -> bool:
    return isinstance(value, np.ndarray | Meta | Value | list)


def _outline(value: Any) -> Any:
    """All that binding looks at."""
    if isinstance(value, np.ndarray | Meta | Value):
        return value.shape, value.dtype
    return tuple(map(_outline, value)) if isinstance(value, list) else repr(value)


def infer(name: str, given: Mapping[str, Any]) -> Call:
    """Bind a call from its tensors' shapes and dtypes alone. Calls repeat, so the outcome is remembered."""
    op = find_op(name)
    params = op.params
    given = {key: _as_list(name, key, params[key], value) for key, value in given.items()}
    tensors = {key: value for key, value in given.items() if params[key].takes_tensors and _holds_tensors(value)}
    # Equal numbers may still differ, as 1 and True or 0.0 and -0.0 do. Ops that are made at run time may share a name.
    key = name, id(op), *((key, _outline(value) if key in tensors else repr(value)) for key, value in given.items())
    if (known := _BOUND.get(key)) is None:
        call = _infer(name, given)
        if len(_BOUND) > MOST_REMEMBERED:
            _BOUND.clear()
        _BOUND[key] = call.on(dict.fromkeys(tensors))  # Without the tensors, which it must not keep alive.
        return _with_lone_grad(call)
    return _with_lone_grad(known.on(tensors))


def _with_lone_grad(call: Call) -> Call:
    """Where further results are optional, as attention's lse is, a call without them has a tensor as its `grad`."""
    if not call.forward or call.forward.returns_list or not isinstance(call[GRAD], list) or len(call[GRAD]) > 1:
        return call
    return call.on({GRAD: call[GRAD][0]})


def _as_list(op: str, name: str, param: Param, value: Any) -> Any:
    """Tensors in a tuple would be remembered by their text."""
    if param.type == "index":
        return checked(op, name, param, value)
    if name == GRAD and param.type == "tensors" and is_tensor(value):
        return [value]
    return list(value) if param.type == "tensors" and type(value) is tuple else value


def index_limit(call: Call, name: str) -> int:
    """The length of the axis that an index tensor points into."""
    param = call.op.params[name]
    assert param.indexes
    shape = call.shape(param.indexes)
    axis = call[param.along] if param.along else 0
    return prod(shape) if param.flat or axis is None else (shape or (1,))[axis]


def index_range(call: Call, name: str) -> tuple[int, int]:
    limit = index_limit(call, name)
    return -limit if call.op.params[name].wraps else 0, limit


def bind(name: str, given: Mapping[str, Any]) -> Call:
    """Bind a call on NumPy arrays, and check their values too."""
    call = infer(name, given)
    for name_of_output, output in zip(call.output_names, call.outputs, strict=True):
        require_memory(call, output.size, name_of_output, output.dtype.itemsize)
    check_data(call)
    return call


def check_data(call: Call) -> None:
    call = forward_call(call) if call.op.forward else call
    for key, index in call.tensors():
        if call.op.params[key].indexes and index.size:
            least, limit = index_range(call, key)
            # Read as unsigned, a negative index is beyond any limit, so one pass clears most tensors.
            if index.itemsize == 8 and index.view(np.uint64).max() < limit:
                continue
            for extreme in (int(index.min()), int(index.max())):
                if not least <= extreme < limit:
                    raise DataError(call.name, key, f"must be in [{least}, {limit}), but holds {extreme}")
    for constraint in call.op.data_constraints:
        rules.CONSTRAINTS.apply(constraint, call)
