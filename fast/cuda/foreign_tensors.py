"""Take PyTorch's CUDA tensors, and arrays with `__cuda_array_interface__` such as CuPy's, where they lie."""

import sys
from typing import Any

import numpy as np

from opgold.fast.core.tensor import Tensor, dense_strides
from opgold.fast.run import open_device
from opgold.spec.composite import Value
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import ArgumentError
from opgold.spec.registry import find_op


def _tensor_of(value: Any) -> Tensor | None:
    if isinstance(value, Tensor):
        return value
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):  # Its own interface has no word for bf16 or fp8.
        if not value.is_cuda or value.layout != torch.strided:
            return None
        value = value.detach().resolve_conj().resolve_neg()
        return Tensor(value, value.data_ptr(), dtype_of(value.dtype), tuple(value.shape), value.stride())
    if (interface := getattr(value, "__cuda_array_interface__", None)) is None:
        return None
    dtype, shape, address = dtype_of(np.dtype(interface["typestr"])), tuple(interface["shape"]), interface["data"][0]
    size = dtype.dtype.itemsize
    strides = interface.get("strides") or [size * stride for stride in dense_strides(shape)]
    if interface.get("mask") is not None or any(number % size for number in (address, *strides)):
        raise ValueError("must be aligned to its element size, and have no mask")
    return Tensor(value, address, dtype, shape, tuple(stride // size for stride in strides))


def borrowed(name: str, given: dict[str, Any]) -> dict[str, Any]:
    """The arguments, with CUDA arrays as values on the device, or on the host where binding reads their elements."""
    op = find_op(name)
    tensors = [key for key, param in op.params.items() if param.takes_tensors]
    written = {output.into for output in op.outputs.values()}
    if name == op.in_place:
        written |= {output.in_place for output in op.outputs.values() if output.in_place} or {tensors[0]}
    device: Any = open_device("cuda")

    def taken(key: str, value: Any) -> Any:
        if type(value) in (list, tuple) and op.params[key].type == "tensors":
            return [taken(key, item) for item in value]
        try:
            x = _tensor_of(value)
            if x and x.size:
                device.runtime.await_foreign(x.address)
        except ValueError as error:
            raise ArgumentError(name, key, str(error)) from None
        if x is None:
            return value
        if key in written:
            raise ArgumentError(name, key, "is written in place, so it must be a writable array in host memory")
        is_read = op.params[key].indexes or op.data_constraints or op.is_composite or name == op.in_place
        return device.download(x) if is_read or op.params[key].type == "tensors" else Value(x.shape, x.dtype.dtype, x)

    return {key: taken(key, value) if key in tensors else value for key, value in given.items()}
