"""burn's `IntTensorOps` as functions over `opgold.Tensor`. Arrays and nested lists go wherever a tensor does."""

from collections.abc import Sequence
from typing import Any

from opgold._tensor.functions import call_op, function_of
from opgold._tensor.tensor import Tensor
from opgold.spec.dtypes import Array, Kind, dtype_of
from opgold.spec.errors import ArgumentError, DTypeError
from opgold.spec.registry import names_in


def _tensor(name: str, value: Any) -> Tensor:
    tensor = value if isinstance(value, Tensor) else Tensor(value)
    if dtype_of(tensor.dtype).kind is not Kind.INTEGER:
        raise DTypeError(f"burn.{name}", "tensor", f"must hold integers, but is {tensor.dtype}")
    return tensor


def int_from_data(data: Any, device: Any = None) -> Tensor:
    """A copy of an array or nested lists of integers."""
    is_empty_list = isinstance(data, list | tuple) and not Tensor(data).numel
    return _tensor("int_from_data", Tensor(data, "i64" if is_empty_list else None, device or "cpu"))


def int_into_data(tensor: Any) -> Array:
    """A copy of the elements, as a row-major array."""
    return _tensor("int_into_data", tensor).numpy().copy()


def int_shape(tensor: Any) -> tuple[int, ...]:
    """The length of each axis."""
    return _tensor("int_shape", tensor).shape


def int_device(tensor: Any) -> str:
    """`cpu` or `cuda`."""
    return _tensor("int_device", tensor).device


def int_to_device(tensor: Any, device: Any) -> Tensor:
    """The tensor on a device."""
    return _tensor("int_to_device", tensor).copy(device)


def _with_pairs(name: str, value: Any) -> Any:
    """Python's `range(2, 5)` is Rust's `2..5`."""
    if isinstance(value, range) and value.step != 1:
        raise ArgumentError(name, "range", f"must have a step of 1, but is {value}")
    if type(value) in (list, tuple) and any(isinstance(item, range) for item in value):
        return [_with_pairs(name, item) for item in value]
    return [value.start, value.stop] if isinstance(value, range) else value


def _call(name: str, positional: Sequence[Any], keywords: dict[str, Any]) -> Any:
    named = {key: _with_pairs(name, value) for key, value in keywords.items()}
    return call_op(Tensor, name, [_with_pairs(name, value) for value in positional], named)


globals().update({name.removeprefix("burn."): function_of(name, _call) for name in names_in("burn")})
__all__ = sorted(name for name in globals() if name.startswith("int_"))
