"""Bind arguments to an op's parameters, check them, and infer the outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from math import prod
from typing import Any, NamedTuple

import numpy as np

from opgold.spec import rules
from opgold.spec.arguments import checked
from opgold.spec.caching import once_for_each
from opgold.spec.call import Call, Meta, describe, is_tensor, map_tensors, meta_of
from opgold.spec.composite import Value, expand
from opgold.spec.dtypes import DType, Kind, Shape, dtype_of
from opgold.spec.errors import ArgumentError, DataError, DTypeError, OpError, ShapeError, unknown
from opgold.spec.gradients.checking import check_backward, check_saved
from opgold.spec.gradients.mapping import SAVING
from opgold.spec.gradients.signature import GRAD, SAVED, SUFFIX, forward_arguments, saved_names, wanted_inputs
from opgold.spec.memory import require_memory
from opgold.spec.quantization import unbundled
from opgold.spec.registry import find_op
from opgold.spec.schema import Op, Param
from opgold.spec.spellings import own_name, respelled

MAX_OUTPUT_ELEMENTS = 2**34
MAX_RANK = 32
MOST_REMEMBERED = 4096
_BOUND: dict[tuple[Any, ...], Call] = {}
_TENSORS = (Meta, Value, np.ndarray)
_HOLDERS = (*_TENSORS, list)


class _Signature(NamedTuple):
    """What binding knows of an op before it sees a call. The lists have the names of parameters."""

    defaults: dict[str, Any]  # None for a required parameter.
    # Each parameter with its name, whether it is required, and the dtypes of the lone tensors that it takes.
    checks: list[tuple[str, Param, bool, frozenset[np.dtype[Any]]]]
    always_chosen: list[str]
    derived: list[str]
    axes: list[str]
    scalar_operands: list[str]
    has_indices: bool


def _is_scalar_operand(param: Param) -> bool:
    is_count = not param.promoted and param.dtypes and not any(dtype_of(name).inexact for name in param.dtypes)
    return param.type in ("scalar", "scalar_or_tensor") and not is_count


def _tensor_dtypes(param: Param) -> frozenset[np.dtype[Any]]:
    names = param.dtypes if param.type in ("tensor", "scalar_or_tensor") else []
    return frozenset(dtype_of(name).dtype for name in names)


@once_for_each
def _signature(op: Op) -> _Signature:
    params = op.params.items()
    defaults = {key: None if param.required else checked(op.name, key, param, None) for key, param in params}
    return _Signature(
        defaults,
        checks=[(key, param, param.required, _tensor_dtypes(param)) for key, param in params],
        always_chosen=[key for key, param in params if param.required or isinstance(defaults[key], _HOLDERS)],
        derived=[key for key, param in params if param.derive and not op.forward],
        axes=[key for key, param in params if param.of],
        scalar_operands=[key for key, param in params if _is_scalar_operand(param)],
        has_indices=any(param.indexes for _, param in params),
    )


def by_name(name: str, positional: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments under the op's own names, however the caller spelled them."""
    op = find_op(name)
    params = op.params
    if len(positional) > len(params):
        raise ArgumentError(name, f"argument {len(params) + 1}", f"is one too many: it takes {', '.join(params)}")
    given = dict(zip(params, positional, strict=False))
    if keywords.keys() <= params.keys() and given.keys().isdisjoint(keywords):
        return unbundled(name, op, {**given, **keywords})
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
    if not isinstance(value, tuple):
        call.args[name] = value % span
        return
    counted = [axis % span for axis in axes]
    if len(set(counted)) < len(counted):
        raise ShapeError(call.name, name, f"must not repeat an axis, but is {list(axes)}")
    call.args[name] = tuple(counted[:rank] if param.as_listed else sorted(counted)[:rank] or range(rank))


@lru_cache(1024)
def _rounded_scalar(dtype: DType, value: Any, _text: str) -> Any:
    """A Python scalar is weakly typed: it is rounded once to the compute type, or wraps to the integer type.

    Its text keeps 0.0 and -0.0 apart in the cache.
    """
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


def _check_size(call: Call, name: str, output: Meta) -> None:
    if len(output.shape) > MAX_RANK:
        raise ShapeError(call.name, name, f"would have rank {len(output.shape)}, which is over {MAX_RANK}")
    if abs(prod(output.shape) or prod(filter(None, output.shape))) > MAX_OUTPUT_ELEMENTS:
        raise ShapeError(call.name, name, f"would be {describe(output)}, which is over 2^34 elements")


def _add_output(call: Call, name: str, output: Meta) -> None:
    _check_size(call, name, output)
    call.outputs.append(output)
    call.output_names.append(name)


@lru_cache(32)  # Counts are rounded up to a power of two.
def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}[{position}]" for position in range(count)]


def _add_list(call: Call, name: str, shapes: list[Shape], dtype: DType) -> None:
    """A split may have very many parts, but they come in runs of one shape."""
    names = _numbered(name, 1 << (len(shapes) - 1).bit_length())[: len(shapes)]
    first = len(call.outputs)
    for shape, run in groupby(shapes):
        _check_size(call, names[len(call.outputs) - first], output := Meta(shape, dtype.dtype))
        call.outputs += [output] * len(list(run))
    call.output_names += names


def _outputs_by_rule(call: Call) -> None:
    op, dtypes, in_place = call.op, {}, call.in_place
    for key, output in op.outputs.items():
        dtypes[key] = rules.DTYPES.apply(output.dtype, call)
    call.dtype = rules.DTYPES.apply(op.works_in, call) if op.works_in else next(iter(dtypes.values()))
    _constrain(call)
    for key, output in op.outputs.items():
        shape = rules.SHAPES.apply(output.shape, call)
        if isinstance(shape, list):
            _add_list(call, key, shape, dtypes[key])
        elif shape is not None:
            _add_output(call, key, Meta(shape, dtypes[key].dtype))
            own = in_place and (output.in_place or (len(call.outputs) == 1 and call.receiver))
            if (target := output.into or own) and call[target] is not None:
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
    outline = map_tensors(call, meta_of)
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


def _forward_outline(call: Call, given: Mapping[str, Any]) -> Call:
    """On the arguments as they were given, so that it is remembered as one with the forward op's own call."""
    assert call.op.forward
    params, outline = call.op.forward.params, map_tensors(call, meta_of)
    own = {key: outline[key] if params[key].takes_tensors else given[key] for key in given if key in params}
    try:
        return infer(call.name.removesuffix(SUFFIX), own)
    except OpError as error:
        raise type(error)(call.name, error.argument, error.rule) from None


def _outputs_by_forward(call: Call, given: Mapping[str, Any]) -> None:
    forward = call.forward = _forward_outline(call, given)
    call.dtype = forward.dtype
    for key in forward.args.keys() - dict(forward.tensors()).keys():
        call.args[key], call.written[key] = forward.args[key], forward.written[key]
    check_backward(call, forward, inputs := wanted_inputs(call))
    for each in inputs:
        _add_output(call, each.label, meta_of(each.tensor))
    handed = [name for name in saved_names(call.op) if call[name] is not None]
    call.saved = {name.removeprefix(SAVED): saving_call(call, name).outputs[0] for name in handed}
    for name, wanted in call.saved.items():
        check_saved(call, name, wanted)


def _constrain(call: Call) -> None:
    for constraint in call.op.constraints:
        rules.CONSTRAINTS.apply(constraint, call)
    for name in call.chosen if call.in_place else ():
        if call.op.params[name].type == "dtype" and call[name] is not (own := dtype_of(call[call.receiver].dtype)):
            raise ArgumentError(call.name, name, f"must be {own} in place, as {call.receiver} is, but is {call[name]}")


def _round_scalars(call: Call) -> None:
    for key in _signature(call.op).scalar_operands:
        if (value := call.args[key]) is not None and not is_tensor(value):
            call.resolve(key, _rounded_scalar(call.dtype.compute, value, repr(value)))


def with_defaults(name: str, given: Mapping[str, Any]) -> Call:
    """Check each argument on its own. They may not yet fit together, as those of an invalid case do not."""
    op = find_op(name)
    signature = _signature(op)
    args, chosen = signature.defaults.copy(), signature.always_chosen.copy()
    for key, param, is_required, dtypes in signature.checks:
        if (value := given.get(key)) is None and not is_required:
            continue
        if not (isinstance(value, _TENSORS) and value.dtype in dtypes):
            value = checked(name, key, param, value)
        if isinstance(value, _HOLDERS) or value != args[key]:
            chosen.append(key)
        args[key] = value
    call = Call(op, name, args, args.copy(), frozenset(chosen))
    for key in signature.derived:
        if args[key] is None and (rule := op.params[key].derive):
            call.resolve(key, rules.DEFAULTS.apply(rule, call))
    return call


def _infer(name: str, given: Mapping[str, Any]) -> Call:
    call = with_defaults(name, given)
    op = call.op
    if op.forward:
        _outputs_by_forward(call, given)
        return call
    for key in _signature(op).axes:
        if call.args[key] is not None:
            _count_axes_from_front(call, key, op.params[key])
    (_outputs_by_mapping if op.is_composite else _outputs_by_rule)(call)
    return call


def _outline(value: Any) -> Any:
    """All that binding looks at."""
    if isinstance(value, _TENSORS):
        return value.shape, value.dtype
    return tuple(map(_outline, value)) if isinstance(value, list) else repr(value)


def infer(name: str, given: Mapping[str, Any], *, read_only: bool = False) -> Call:
    """Bind a call from its tensors' shapes and dtypes alone. Calls repeat, so the outcome is remembered.

    `read_only` spares a copy, where the tensors have no data and the caller will not change the call.
    """
    op, tensors = find_op(name), {}
    params, seen = op.params, [name, id(op), *given]  # Ops that are made at run time may share a name.
    for word, value in given.items():
        param = params[word]
        if param.type in ("tensors", "index"):
            value = _as_list(name, word, param, value)
        if isinstance(value, _HOLDERS) and param.takes_tensors:
            tensors[word] = value
            seen.append(value if type(value) is Meta else _outline(value))
        else:
            seen.append(repr(value))  # Equal numbers may still differ, as 1 and True or 0.0 and -0.0 do.
    if known := _BOUND.get(key := tuple(seen)):
        call = known.on(tensors)
    else:
        call = _infer(name, {**given, **tensors})
        if len(_BOUND) > MOST_REMEMBERED:
            _BOUND.clear()
        _BOUND[key] = call if read_only else call.on(dict.fromkeys(tensors))  # It must not keep tensors alive.
    return _with_lone_grad(call) if call.forward else call


def _with_lone_grad(call: Call) -> Call:
    """Where further results are optional, as attention's lse is, a call without them has a tensor as its `grad`."""
    assert call.forward
    if call.forward.returns_list or not isinstance(call[GRAD], list) or len(call[GRAD]) > 1:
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
    if not (call.op.data_constraints or _signature(call.op).has_indices):
        return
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
