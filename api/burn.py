"""The methods of burn's backend traits as functions over `opgold.Tensor`.

Arrays and nested lists go wherever a tensor does. A struct of options is given by its fields, or as a dict of them.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opgold._tensor.functions import call_op, function_of
from opgold._tensor.tensor import Tensor
from opgold.spec.dtypes import Array, Kind, dtype_of
from opgold.spec.errors import ArgumentError, DTypeError
from opgold.spec.registry import names_in


def _storage_functions(prefix: str, kind: Kind, contents: str, usual: str) -> dict[str, Callable[..., Any]]:
    """The methods that compute nothing, for one kind of tensor."""

    def checked(name: str, value: Any) -> Tensor:
        tensor = value if isinstance(value, Tensor) else Tensor(value)
        if dtype_of(tensor.dtype).kind is not kind:
            raise DTypeError(f"burn.{prefix}_{name}", "tensor", f"must hold {contents}, but is {tensor.dtype}")
        return tensor

    def from_data(data: Any, device: Any = None) -> Tensor:
        """A copy of an array or nested lists."""
        is_empty_list = isinstance(data, list | tuple) and not Tensor(data).numel
        return checked("from_data", Tensor(data, usual if is_empty_list else None, device or "cpu"))

    def into_data(tensor: Any) -> Array:
        """A copy of the elements, as a row-major array."""
        return checked("into_data", tensor).numpy().copy()

    def shape(tensor: Any) -> tuple[int, ...]:
        """The length of each axis."""
        return checked("shape", tensor).shape

    def device(tensor: Any) -> str:
        """`cpu` or `cuda`."""
        return checked("device", tensor).device

    def to_device(tensor: Any, device: Any) -> Tensor:
        """The tensor on a device."""
        return checked("to_device", tensor).copy(device)

    functions: list[Callable[..., Any]] = [from_data, into_data, shape, device, to_device]
    for function in functions:
        function.__name__ = function.__qualname__ = f"{prefix}_{function.__name__}"
    return {function.__name__: function for function in functions}


def _with_pairs(name: str, value: Any) -> Any:
    """Python's `range(2, 5)` is Rust's `2..5`."""
    if isinstance(value, range) and value.step != 1:
        raise ArgumentError(name, "range", f"must have a step of 1, but is {value}")
    if type(value) in (list, tuple) and any(isinstance(item, range) for item in value):
        return [_with_pairs(name, item) for item in value]
    return [value.start, value.stop] if isinstance(value, range) else value


def _call(name: str, positional: Sequence[Any], keywords: dict[str, Any]) -> Any:
    if positional and isinstance(positional[-1], Mapping):
        positional, keywords = positional[:-1], {**positional[-1], **keywords}
    keywords = {**keywords.pop("options", {}), **keywords}
    named = {key: _with_pairs(name, value) for key, value in keywords.items()}
    return call_op(Tensor, name, [_with_pairs(name, value) for value in positional], named)


_FUNCTIONS = {
    **{name.removeprefix("burn."): function_of(name, _call) for name in names_in("burn")},
    **_storage_functions("int", Kind.INTEGER, "integers", "i64"),
    **_storage_functions("float", Kind.FLOAT, "floats", "f32"),
    **_storage_functions("bool", Kind.BOOL, "bools", "bool"),
}
globals().update(_FUNCTIONS)
__all__ = sorted(_FUNCTIONS)
