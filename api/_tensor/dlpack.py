"""DLPack in both directions. NumPy makes and takes the capsules."""

from typing import Any

import numpy as np

from opgold._tensor.places import CPU, CUDA, device_at
from opgold._tensor.storage import Status, Storage, View
from opgold.fast.core.tensor import Tensor as Strided
from opgold.oracle.backends import capsules
from opgold.spec.dtypes import dtype_of

DEVICE_CODES = {CPU: capsules.HOST, CUDA: capsules.GPU}
_LEGACY_STREAM = 1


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


def exported(view: View, max_version: tuple[int, int] | None, *, is_copy: bool) -> Any:
    x, place = view.strided(), view.storage.place
    is_narrow = x.dtype.name in capsules.NARROW_CODES
    if not is_narrow and x.dtype.dtype.isbuiltin != 1:
        raise BufferError(f"DLPack cannot describe {x.dtype} with one element in each byte")
    if place == CUDA:
        device_at(CUDA).runtime.wait()  # The consumer's stream need not wait for ours.
    carrier = np.dtype(f"u{x.itemsize}") if is_narrow else x.dtype.dtype
    capsule = np.asarray(_Words(x, carrier, bool(view.storage.why_read_only))).__dlpack__(max_version=max_version)
    head = capsules.head_of(capsule)
    head.device_type, head.code = DEVICE_CODES[place], capsules.NARROW_CODES.get(x.dtype.name, head.code)
    if is_copy:
        capsules.mark_as_copied(capsule)
    return capsule


def imported(producer: Any) -> View:
    kind, number = producer.__dlpack_device__()
    if kind not in (*DEVICE_CODES.values(), capsules.PINNED_HOST) or number:
        raise BufferError(f"only the host and the first GPU can be shared, not the DLPack device {kind}:{number}")
    device_at(place := CUDA if kind == capsules.GPU else CPU)
    words = capsules.array_over(producer, **({"stream": _LEGACY_STREAM} if place == CUDA else {}))
    if not words.flags.aligned:
        raise BufferError("the tensor is not aligned to its element size")
    strides = tuple(stride // words.itemsize for stride in words.strides)
    memory = Strided(words, words.ctypes.data, dtype_of(words.dtype), words.shape, strides)
    storage = Storage.over(place, memory, Status.AVAILABLE)
    storage.pinned = kind == capsules.PINNED_HOST
    return View(storage)
