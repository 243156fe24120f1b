from opgold.fast.device import Device, register_type
from opgold.fast.rows import around
from opgold.fast.tensor import Tensor
from opgold.spec.dtypes import I64, DType, Shape


def _corner(x: Tensor, shape: Shape, whole_axis: int | None = None) -> Tensor:
    """The part of x that an index of this shape reaches."""
    extents = [own if axis == whole_axis else n for axis, (own, n) in enumerate(zip(x.shape, shape, strict=False))]
    return x.restrided(extents or x.shape, x.strides)


def _packed(device: Device, x: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    return device.reshape(device.contiguous(x, dtype), around(x.shape, dim, dim))


def gather(device: Device, x: Tensor, dim: int, index: Tensor) -> Tensor:
    positions = _packed(device, index, dim, I64)
    source = _packed(device, _corner(x, index.shape, dim), dim)
    return device.produce(positions.shape, x.dtype, device.gather_into, source, positions)


def scatter_add(device: Device, x: Tensor, dim: int, index: Tensor, src: Tensor, deterministic: bool) -> Tensor:
    wide = register_type(x.dtype)
    out = device.copy(x, wide)
    if index.size:
        reached = _corner(out, index.shape, dim)
        totals, updates = _packed(device, reached, dim), _packed(device, _corner(src, index.shape or (1,)), dim, wide)
        device.scatter_add_into(totals, _packed(device, index, dim, I64), updates, deterministic)
        if not reached.is_contiguous:
            device.assign(reached, device.reshape(totals, reached.shape))
    return out
