from opgold.fast.device import Device
from opgold.fast.tensor import Tensor
from opgold.spec.call import Call


def transpose(_: Device, x: Tensor, dim0: int, dim1: int) -> Tensor:
    return x.swapaxes(dim0, dim1)


def concat(device: Device, call: Call, tensors: list[Tensor], dim: int) -> Tensor:
    out, start = device.empty(call.outputs[0].shape, call.dtype), 0
    for x in tensors:
        device.assign(out.narrow(dim, start, x.shape[dim]), x)
        start += x.shape[dim]
    return out
