"""Read DLPack capsules through NumPy, which manages their lifetimes.

NumPy knows neither GPUs nor the narrow floats. So it is shown unsigned words on the host, and the true device and type
are exchanged for those in the capsule.
"""

import ctypes
from typing import Any

import numpy as np

from opgold.spec.dtypes import DTYPES, Array, DType

HOST, GPU, PINNED_HOST = 1, 2, 3
NARROW_CODES = {"bf16": 4, "f8e4m3": 10, "f8e4m3fnuz": 11, "f8e5m2": 12, "f8e5m2fnuz": 13, "f8e8m0": 14}
_UNSIGNED = 1
_IS_COPIED = 2
_VERSIONED = b"dltensor_versioned"

_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))


class Head(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


def head_of(capsule: Any) -> Head:
    name = _name_of(capsule)
    if name not in (b"dltensor", _VERSIONED):
        raise BufferError("this is not a DLPack capsule, or it has been used already")
    # A version, a context, a deleter and flags come first in the newer form.
    return Head.from_address(_pointer_of(capsule, name) + 32 * (name == _VERSIONED))


def mark_as_copied(capsule: Any) -> None:
    """The older form has no flags."""
    if _name_of(capsule) == _VERSIONED:
        ctypes.c_uint64.from_address(_pointer_of(capsule, _VERSIONED) + 24).value |= _IS_COPIED


class _Disguised:
    """A producer whose tensor NumPy will take."""

    narrow: DType | None = None

    def __init__(self, producer: Any, request: dict[str, Any]) -> None:
        self._producer, self._request = producer, request

    def __dlpack__(self, **asked: Any) -> Any:
        versioned = {"max_version": asked["max_version"]} if asked.get("max_version") else {}
        head = head_of(capsule := self._producer.__dlpack__(**self._request, **versioned))
        if "dl_device" in self._request and head.device_type not in (HOST, PINNED_HOST):
            raise BufferError("it was asked for a copy on the host, and gave none")
        self.narrow = next((DTYPES[name] for name, code in NARROW_CODES.items() if code == head.code), None)
        head.device_type, head.code = HOST, _UNSIGNED if self.narrow else head.code
        return capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return HOST, 0


def array_over(producer: Any, **request: Any) -> Array:
    """It has the address of the producer's tensor, which cannot be read here if that lies on a GPU."""
    disguised = _Disguised(producer, request)
    try:
        words = np.from_dlpack(disguised)
    except RuntimeError as error:
        raise BufferError(str(error)) from None
    return words.view(disguised.narrow.dtype) if disguised.narrow else words


def host_array(producer: Any) -> Array:
    """A producer whose tensor lies on another device is asked for a copy."""
    device = producer.__dlpack_device__()[0] if hasattr(producer, "__dlpack_device__") else HOST
    if device in (HOST, PINNED_HOST):
        return array_over(producer)
    try:
        return array_over(producer, dl_device=(HOST, 0))
    except TypeError:
        raise BufferError(f"it lies on the DLPack device {int(device)}, and offers no copy on the host") from None
