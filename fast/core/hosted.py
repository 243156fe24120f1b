"""Kernels that are a call to a library of the host's, such as LAPACK. No other device has them."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor


class Hosted:
    """Wraps a function from NumPy arrays to a list of them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        own = inspect.signature(function).parameters.values()
        self.__signature__ = inspect.Signature([inspect.Parameter("device", inspect.Parameter.POSITIONAL_ONLY), *own])

    def __call__(self, device: Device, *arguments: Any) -> list[Tensor]:
        if not device.is_host:
            raise NotImplementedError(f"{self._function.__name__} has no kernel for this device")
        results = self._function(*(device.download(x) if isinstance(x, Tensor) else x for x in arguments))
        return [device.upload(np.asarray(result)) for result in results]
