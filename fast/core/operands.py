"""Turn a call's arguments into tensors on a device."""

from typing import Any

import numpy as np

from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.spec.call import Call
from opgold.spec.composite import Value
from opgold.spec.schema import Param


def uploaded(device: Device, call: Call, param: Param, value: Any) -> Any:
    if isinstance(value, list):
        return [uploaded(device, call, param, item) for item in value]
    held = value.held if isinstance(value, Value) else value
    if not isinstance(held, np.ndarray | Tensor):
        return value
    tensor = held if isinstance(held, Tensor) else device.upload(held)
    return device.cast(tensor, call.dtype) if param.promoted else tensor
