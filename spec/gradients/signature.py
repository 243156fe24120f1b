"""The parameters that a backward op adds to those of its forward op, and the tensors that get a gradient."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from opgold.spec.caching import once_for_each
from opgold.spec.call import Call, Meta, is_tensor
from opgold.spec.gradients.table import is_real_float, rule_of
from opgold.spec.schema import Op

SUFFIX = "_backward"
GRAD = "grad"
SAVED = "saved_"
# The parameter that names the tensors whose gradients are wanted, as in "x,weight".
GRADIENTS = "gradients"


class Input(NamedTuple):
    """A tensor that gets a gradient."""

    param: str
    label: str  # Of its gradient, among the outputs.
    tensor: Any
    position: int  # In its parameter's list, where tensors without a gradient count too.


@once_for_each
def extras(op: Op) -> list[str]:
    """The optional parameters of a backward op that a kernel need not take."""
    return [name for name in op.params if name != GRAD and name not in op.forward.params] if op.forward else []


@once_for_each
def saved_names(op: Op) -> list[str]:
    return [name for name in extras(op) if name != GRADIENTS]


@once_for_each
def differentiable_params(forward: Op) -> list[str]:
    constants = own.constants if (own := rule_of(forward)) else ()
    tensors = (name for name, param in forward.params.items() if any(map(is_real_float, param.dtypes)))
    return [name for name in tensors if name not in constants and not name.startswith("running_")]


def inputs_of(call: Call) -> Iterator[Input]:
    """Of a backward call, whether or not their gradients are wanted."""
    assert call.op.forward
    for name in differentiable_params(call.op.forward):
        for position, x in enumerate(call.operands(name)):
            if is_tensor(x) and is_real_float(x.dtype):
                yield Input(name, f"grad_{name}" + f"[{position}]" * isinstance(call[name], list), x, position)


def names_in(listing: str) -> list[str]:
    return listing.replace(",", " ").split()


def is_wanted(call: Call, name: str) -> bool:
    return call[GRADIENTS] is None or name in names_in(call[GRADIENTS])


def wanted_inputs(call: Call) -> list[Input]:
    """One for each output of a backward call."""
    return [each for each in inputs_of(call) if is_wanted(call, each.param)]


def wanted_names(call: Call) -> list[str]:
    return [each.param for each in wanted_inputs(call)]


def float_outputs(forward: Call) -> list[Meta]:
    """Those that have an incoming gradient."""
    return [y for y in forward.outputs if is_real_float(y.dtype)]


def forward_arguments(call: Call) -> dict[str, Any]:
    """The call's own tensors, which in a slab are only regions, and its other arguments as they were written."""
    assert call.op.forward
    params = call.op.forward.params
    return {name: (call.args if param.takes_tensors else call.written)[name] for name, param in params.items()}


def for_a_kernel(call: Call) -> dict[str, Any]:
    """The arguments as they were written. `grad` is a list only for several results, or for an op that gives a list."""
    forward, grads = call.forward, call.written.get(GRAD)
    is_lone = forward and isinstance(grads, list) and len(grads) == 1 and not forward.returns_list
    return {**call.written, GRAD: call.written[GRAD][0]} if is_lone else dict(call.written)


def _items(value: Any) -> Sequence[Any]:
    return value if isinstance(value, tuple | list) and not is_tensor(value) else [value]


def wanted_among(call: Call, result: Any) -> list[Any]:
    """A kernel's gradients as a flat list. It may have None for a tensor that is absent or not wanted."""
    flat, inputs = [each for item in _items(result) for each in _items(item)], list(inputs_of(call))
    for found in (flat, [each for each in flat if each is not None]):
        if len(found) == len(inputs):
            picked = [y for y, x in zip(found, inputs, strict=True) if is_wanted(call, x.param)]
            if all(y is not None for y in picked) or len(flat) == len(inputs):
                return picked
    return found
