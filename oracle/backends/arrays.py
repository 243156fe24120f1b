"""Move tensors between NumPy and other libraries."""

import sys
from contextlib import suppress
from typing import Any

import numpy as np

from opgold.oracle.backends.capsules import host_array
from opgold.oracle.cases.data.layouts import View
from opgold.spec.dtypes import F4E2M1, Array, DType, dtype_of


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) or hasattr(value, "__dlpack__") or hasattr(value, "__array__")


def _exported(value: Any) -> Array:
    if hasattr(value, "__array__"):
        with suppress(TypeError):  # That is how an array on a GPU refuses, and one whose dtype NumPy lacks.
            return np.asarray(value)
    return host_array(value)


def unpacked(data: Array, dtype: DType) -> Array:
    """The elements of under 8 bits that bytes hold along their last axis, with the first in the lowest bits."""
    bits = np.unpackbits(data, axis=-1, bitorder="little")
    fields = bits.reshape(*data.shape[:-1], bits.shape[-1] // dtype.bits, dtype.bits)
    return np.packbits(fields, axis=-1, bitorder="little")[..., 0].view(dtype)


def _from_pairs(pairs: Array) -> Array:
    """PyTorch's pairs of fp4 lie along the axis that is dense in memory, which is the first of a transposed matrix."""
    axis = next((axis for axis in reversed(range(pairs.ndim)) if pairs.strides[axis] == 1), -1)
    return unpacked(pairs.swapaxes(axis, -1), F4E2M1).swapaxes(axis, -1)


def to_numpy(value: Any) -> Array:
    """A NumPy array in native byte order, from a torch tensor, a DLPack object or anything that NumPy takes."""
    if type(value) is np.ndarray and value.dtype.isnative:
        return value
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        tensor = value.detach().cpu().resolve_conj().resolve_neg()
        tensor = tensor.clone() if tensor._is_zerotensor() else tensor  # Autograd gives zeros that have no memory.
        if str(tensor.dtype) == "torch.float4_e2m1fn_x2":
            return _from_pairs(np.atleast_1d(tensor.view(torch.uint8).numpy()))
        if tensor.is_floating_point():  # torch will not hand bf16 or fp8 to NumPy.
            return tensor.view(getattr(torch, f"int{8 * tensor.itemsize}")).numpy().view(dtype_of(tensor.dtype))
        return tensor.numpy()
    array = _exported(value) if hasattr(value, "__dlpack__") else np.asarray(value)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def torch_dtype(dtype: DType) -> Any:
    import torch

    if dtype.bits < 8:
        raise NotImplementedError(f"PyTorch has no {dtype} tensors")
    return getattr(torch, dtype.dtype.name)


def _copied(view: View, library: str) -> Any:
    own = np.frombuffer(view.buffer, np.uint8).copy()
    if library == "numpy":
        return own
    import torch

    device = library.partition(":")[2] or "cpu"
    return torch.empty(len(own), dtype=torch.uint8, device=device).copy_(torch.from_numpy(own))


class Memory:
    """A writable copy of a view's buffer, in the array library that a backend asks for. Or a view of another's copy."""

    def __init__(self, view: View, library: str, shared: "Memory | None" = None) -> None:
        self.view, self._library = view, library
        self._bytes: Any = shared._bytes if shared else _copied(view, library)
        if library == "numpy":
            self.tensor = view.over(self._bytes)
        else:
            # Moving the view itself to a device would drop its strides and offset.
            self.tensor = self._bytes.view(torch_dtype(view.dtype)).as_strided(view.shape, view.strides, view.offset)

    def refill(self, view: View) -> None:
        """Other data, at the same address and in the same tensor object."""
        self.view = view
        self._bytes[...] = _copied(view, self._library)

    def contents(self) -> Array:
        return to_numpy(self._bytes)


def view_of(array: Array) -> View:
    """A copy of an array that keeps the order of its axes in memory."""
    dense = array.copy(order="K")
    strides = tuple(stride // dense.itemsize for stride in dense.strides)
    return View(dense.ravel(order="K").tobytes(), dtype_of(dense.dtype), dense.shape, strides, 0)
