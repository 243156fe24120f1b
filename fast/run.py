"""Run a call on a device."""

import inspect
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numba.core import event

from opgold.fast.device import Device
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.schema import Op, Param


@cache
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
    return _kernel(op.family, op.name)


def _uploaded(device: Device, call: Call, param: Param, value: Any) -> Any:
    if isinstance(value, list):
        return [_uploaded(device, call, param, item) for item in value]
    if not isinstance(value, np.ndarray):
        return value
    tensor = device.upload(value)
    return device.cast(tensor, call.dtype) if param.promoted else tensor


def run(device: Device, call: Call) -> tuple[Array, ...]:
    kernel = kernel_for(call.op)
    if kernel is None:
        raise NotImplementedError(f"{call.op.name} has no kernel")
    function, names = kernel
    params = call.op.params
    results = function(device, *(call if n == "call" else _uploaded(device, call, params[n], call[n]) for n in names))
    pairs = zip(results if isinstance(results, list) else [results], call.outputs, strict=True)
    outputs = tuple(device.download(device.cast(y, dtype_of(meta.dtype))).reshape(meta.shape) for y, meta in pairs)
    if call.in_place:
        call[call.receiver][...] = outputs[0]
    return outputs
