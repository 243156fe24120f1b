"""Run a call on a device."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from numba.core import event

from opgold.fast.core.device import Device
from opgold.fast.core.lasting import lasting
from opgold.fast.core.operands import uploaded
from opgold.fast.core.tensor import Tensor
from opgold.spec.call import UNKNOWN, Call, Meta
from opgold.spec.composite import Value
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.gradients.mapping import ON_DEVICE
from opgold.spec.gradients.signature import wanted_among
from opgold.spec.interpreter import interpret
from opgold.spec.schema import Op


@lasting
def open_device(target: str) -> Device:
    return import_module(f"opgold.fast.{target}.device").open_device()


def when_compiling(callback: Callable[[], None]) -> None:
    """Call back whenever numba starts on a kernel that is not in its cache."""

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            callback()

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Listener())


@cache
def _kernel(family: str, name: str) -> tuple[Callable[..., Any], list[str]] | None:
    module = f"opgold.fast.ops.{family}"
    function = getattr(import_module(module), name, None) if find_spec(module) else None
    return function and (function, list(inspect.signature(function).parameters)[1:])


def kernel_for(op: Op) -> tuple[Callable[..., Any], list[str]] | None:
    return _kernel(f"backward.{op.family}" if op.forward else op.family, op.name)


def _shaped(device: Device, y: Tensor, output: Meta) -> Tensor:
    y = device.cast(y, dtype_of(output.dtype))
    return y if y.shape == output.shape or UNKNOWN in output.shape else device.reshape(y, output.shape)


def results_on(device: Device, call: Call) -> list[Tensor]:
    """The outputs, still on the device. The call's tensors may be values that hold an earlier call's."""

    def step(inner: Call) -> list[Value]:
        return [Value(y.shape, y.dtype.dtype, y) for y in results_on(device, inner)]

    def read(value: Value) -> Array:
        return device.download(value.held) if value.data is None else value.data

    def by_mapping(composite: Call) -> list[Tensor]:
        return [y.held if y.data is None else device.upload(y.data) for y in interpret(composite, step, read)]

    if call.op.forward:
        tuned = _by_kernel(device, call) if kernel_for(call.op) else None
        return by_mapping(replace(call, placement={ON_DEVICE: True})) if tuned is None else tuned
    return by_mapping(call) if call.op.is_composite else _by_kernel(device, call) or []


def _by_kernel(device: Device, call: Call) -> list[Tensor] | None:
    """A backward op's kernel may return NotImplemented, and so leave a call to the op's rule."""
    kernel = kernel_for(call.op)
    if kernel is None:
        raise NotImplementedError(f"{call.op.name} has no kernel")
    function, names = kernel
    params = call.op.params
    results = function(device, *(call if n == "call" else uploaded(device, call, params[n], call[n]) for n in names))
    if results is NotImplemented:
        return None
    results = wanted_among(call, results) if call.op.forward else results
    tensors = [y for y in results if y is not None] if isinstance(results, list) else [results]
    return [_shaped(device, y, output) for y, output in zip(tensors, call.outputs, strict=True)]


def run(device: Device, call: Call) -> tuple[Array, ...]:
    outputs = [device.download(y) for y in results_on(device, call)]
    call.deliver(outputs)
    return tuple(outputs)
