"""Kernels that call a library of the host's, such as LAPACK. No other device has them."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor


class Workspace(NamedTuple):
    """For `Device.lapack`: room for so many elements of the matrix's dtype, or of any narrower one."""

    elements: int


class HostOnly:
    """Wraps a kernel."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.__signature__ = function, inspect.signature(function)

    def __call__(self, device: Device, *arguments: Any) -> Any:
        if not device.is_host:
            raise NotImplementedError(f"{self._function.__name__} has no kernel for this device")
        return self._run(device, *arguments)

    def _run(self, device: Device, *arguments: Any) -> Any:
        return self._function(device, *arguments)


class Hosted(HostOnly):
    """Wraps a function from NumPy arrays to a list of them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        own = self.__signature__.parameters.values()
        self.__signature__ = inspect.Signature([inspect.Parameter("device", inspect.Parameter.POSITIONAL_ONLY), *own])

    def _run(self, device: Device, *arguments: Any) -> list[Tensor]:
        results = self._function(*(device.download(x) if isinstance(x, Tensor) else x for x in arguments))
        return [device.upload(np.asarray(result)) for result in results]
