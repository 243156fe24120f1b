"""Whether a caller's result lies in the memory of an input, wherever the two are. No element is read."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from opgold.oracle.backends.arrays import is_array, to_numpy
from opgold.spec.aliasing import only_written, viewed_params
from opgold.spec.call import Call
from opgold.spec.dtypes import Array

# The exact answer can take exponential time. Slices of one buffer need a few steps.
MOST_STEPS: Any = 10**6


class _Footprint(NamedTuple):
    elements: Array  # Only its addresses mean anything.
    space: int = 0  # The host and CUDA share their addresses. On another device, each buffer has its own.

    def meets(self, other: "_Footprint") -> bool:
        try:
            return self.space == other.space and np.shares_memory(self.elements, other.elements, max_work=MOST_STEPS)
        except np.exceptions.TooHardError:
            return True


def _elements(address: int, shape: Iterable[int], strides: Iterable[int], size: int) -> Array:
    layout = {"shape": tuple(shape), "strides": tuple(stride * size for stride in strides), "typestr": f"|V{size}"}
    # NumPy takes no null address, which an empty tensor may have.
    return np.asarray(SimpleNamespace(__array_interface__={"version": 3, "data": (address or 1, True), **layout}))


def _footprint(x: Any) -> _Footprint:
    torch, handles = sys.modules.get("torch"), sys.modules.get("opgold._tensor.handle")
    if torch and isinstance(x, torch.Tensor):
        size = x.element_size()
        if x.device.type in ("cpu", "cuda"):
            return _Footprint(_elements(x.data_ptr(), x.shape, x.stride(), size))
        elements = _elements((1 + x.storage_offset()) * size, x.shape, x.stride(), size)
        return _Footprint(elements, id(x.untyped_storage()))
    if handles and isinstance(x, handles.Handle):
        memory = x._view.strided()
        return _Footprint(_elements(memory.address, memory.shape, memory.strides, memory.itemsize))
    return _Footprint(x if isinstance(x, np.ndarray) else to_numpy(x))


def _footprints(value: Any) -> list[_Footprint]:
    if isinstance(value, list | tuple):
        return [found for item in value if not isinstance(item, float | int) for found in _footprints(item)]
    return [_footprint(value)] if is_array(value) else []


def overlaps(one: Any, other: Any) -> bool:
    return any(x.meets(y) for x in _footprints(one) for y in _footprints(other))


def overlapped_input(call: Call, given: Mapping[str, Any], results: Sequence[Any]) -> str | None:
    """An input that a result may have replaced. `given` and `results` are the caller's own objects."""
    read = dict(call.tensors()).keys() - only_written(call)
    inputs = {name: _footprints(value) for name, value in given.items() if name in read}
    for position, result in enumerate(results[: len(call.outputs)]):
        own = _footprints(result)
        met = [name for name, others in inputs.items() if any(y.meets(x) for y in own for x in others)]
        if met and viewed_params(call)[position].isdisjoint(met):
            return met[0]
    return None
