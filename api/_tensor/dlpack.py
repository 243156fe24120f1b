"""DLPack in both directions.

NumPy makes and takes the capsules, and so manages their lifetimes. It knows neither GPUs nor the narrow floats, so what
it sees is unsigned words on the host, and the true device and type are exchanged for those in the capsule.
"""

import ctypes
from typing import Any

import numpy as np

from opgold._tensor.places import CPU, CUDA, device_at
from opgold._tensor.storage import Status, Storage, View
from opgold.fast.core.tensor import Tensor as Strided
from opgold.spec.dtypes import DTYPES, DType, dtype_of

DEVICE_CODES = {CPU: 1, CUDA: 2}
_PINNED_HOST = 3
_UNSIGNED = 1
_NARROW_CODES = {"bf16": 4, "f8e4m3": 10, "f8e5m2": 12}
_LEGACY_STREAM = 1

_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))


class _Head(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


def _head_of(capsule: Any) -> _Head:
    name = _name_of(capsule)
    if name not in (b"dltensor", b"dltensor_versioned"):
        raise BufferError("this is not a DLPack capsule, or it has been used already")
    # A version, a context, a deleter and flags come first in the newer form.
    return _Head.from_address(_pointer_of(capsule, name) + 32 * (name == b"dltensor_versioned"))


class _Words:
    """Shows NumPy an address, which it does not read."""

    def __init__(self, x: Strided, carrier: np.dtype[Any], read_only: bool) -> None:
        self.owner = x.owner
        self.__array_interface__ = {
            "version": 3,
            "data": (x.address, read_only),
            "typestr": carrier.str,
            "shape": x.shape,
            "strides": tuple(stride * x.itemsize for stride in x.strides),
        }


def exported(view: View, max_version: tuple[int, int] | None) -> Any:
    x, place = view.strided(), view.storage.place
    is_narrow = x.dtype.name in _NARROW_CODES
    if not is_narrow and x.dtype.dtype.isbuiltin != 1:
        raise BufferError(f"DLPack cannot describe {x.dtype} with one element in each byte")
    if place == CUDA:
        device_at(CUDA).runtime.wait()  # The consumer's stream need not wait for ours.
    carrier = np.dtype(f"u{x.itemsize}") if is_narrow else x.dtype.dtype
    capsule = np.asarray(_Words(x, carrier, bool(view.storage.why_read_only))).__dlpack__(max_version=max_version)
    head = _head_of(capsule)
    head.device_type, head.code = DEVICE_CODES[place], _NARROW_CODES.get(x.dtype.name, head.code)
    return capsule


class _Disguised:
    """A producer whose tensor NumPy will take."""

    narrow: DType | None = None

    def __init__(self, producer: Any) -> None:
        kind, number = producer.__dlpack_device__()
        if kind not in (*DEVICE_CODES.values(), _PINNED_HOST) or number:
            raise BufferError(f"only the host and the first GPU can be shared, not the DLPack device {kind}:{number}")
        self.producer, self.pinned = producer, kind == _PINNED_HOST
        self.place = CUDA if kind == DEVICE_CODES[CUDA] else CPU

    def __dlpack__(self, **asked: Any) -> Any:
        stream = {"stream": _LEGACY_STREAM} if self.place == CUDA else {}
        versioned = {"max_version": asked["max_version"]} if asked.get("max_version") else {}
        capsule = self.producer.__dlpack__(**stream, **versioned)
        head = _head_of(capsule)
        self.narrow = next((DTYPES[name] for name, code in _NARROW_CODES.items() if code == head.code), None)
        head.device_type, head.code = DEVICE_CODES[CPU], _UNSIGNED if self.narrow else head.code
        return capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return DEVICE_CODES[CPU], 0


def imported(producer: Any) -> View:
    disguised = _Disguised(producer)
    device_at(disguised.place)
    words = np.from_dlpack(disguised)
    if not words.flags.aligned:
        raise BufferError("the tensor is not aligned to its element size")
    strides = tuple(stride // words.itemsize for stride in words.strides)
    memory = Strided(words, words.ctypes.data, disguised.narrow or dtype_of(words.dtype), words.shape, strides)
    storage = Storage.over(disguised.place, memory, Status.AVAILABLE)
    storage.pinned = disguised.pinned
    return View(storage)
