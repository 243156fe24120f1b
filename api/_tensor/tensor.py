"""The handle, with the spec's ops as methods, Python's operators, and the overloads that C++ has.

QTensor is here too: it is a Tensor, and some of Tensor's methods return one.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import prod
from operator import index
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from opgold._tensor.answers import Count, Extents
from opgold._tensor.dispatch import TRACING, moved, overwrite, require_writable
from opgold._tensor.exchange import Exchanging
from opgold._tensor.functions import call_op, function_of
from opgold._tensor.handle import outline_view
from opgold._tensor.places import place_of
from opgold._tensor.storage import Status, View
from opgold.spec.binding import by_name, infer
from opgold.spec.dtypes import BOOL, dtype_of
from opgold.spec.errors import ArgumentError
from opgold.spec.quantization import Bundle, spread_of, unbundled
from opgold.spec.registry import families, find_op, names_in

_ARITHMETIC = {
    "add": "add", "sub": "sub", "mul": "mul", "truediv": "div", "floordiv": "floor_divide", "mod": "remainder",
    "pow": "pow", "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor", "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift", "matmul": "matmul",
}  # fmt: skip
_COMMUTING = ("add", "mul", "bitwise_and", "bitwise_or", "bitwise_xor")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
# These read only a shape, so they answer at once and on the host, for traced and fake tensors too.
_OF_METADATA = ("ndim", "numel", "shape_host_all", "shape_dim", "shape_range")
# These give a QTensor, where the op gives only its codes.
_QUANTIZING = ("quantize", "quantize_to_scheme", "quantize_inplace_to_quantized")
_NUMBER = bool | int | float | complex | np.generic


def _given(name: str, /, **keywords: Any) -> dict[str, Any]:
    """A method's arguments that are not None, under the op's own names."""
    return by_name(name, (), {word: value for word, value in keywords.items() if value is not None})


class Tensor(Exchanging):
    """A handle on a tensor. Every op is a method, and one without a first tensor is a static method."""

    Status = Status
    __array_ufunc__ = None  # An array on the left of an operator defers to the tensor.
    __hash__ = object.__hash__

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def _op(self, name: str, /, *positional: Any, **keywords: Any) -> Any:
        return call_op(Tensor, name, (self, *positional), keywords)

    @classmethod
    def empty_reserved(cls, shape: Sequence[int], dtype: Any = None, where: Any = None) -> "Tensor":
        """As `empty`. Every tensor has a block of memory to itself, which is never split or joined."""
        return call_op(Tensor, "empty", (shape, dtype), {"device": where})

    @classmethod
    def full_i64_impl(
        cls, shape: Sequence[int], value: int, dtype: Any = "i64", where: Any = None, pinned_for: Any = None
    ) -> "Tensor":
        """As `full`, for an integer, which keeps all its bits."""
        return call_op(Tensor, "full", (shape, index(value), dtype), {"device": where, "pinned_for": pinned_for})

    def _extreme(self, name: str, **keywords: Any) -> Any:
        given = _given(f"a{name}", **keywords)
        axes = given.pop("dims", None)
        is_one = axes is not None and keywords.get("dims") is None and not isinstance(axes, list | tuple)
        return self._op(name if is_one else f"a{name}", axes, **given)

    def max(self, dim: Any = None, keepdim: bool | None = None, *, dims: Any = None, **spelled: Any) -> Any:
        """Along one axis, the values and their indices. Over a list of axes, or over all, only the values."""
        return self._extreme("max", dim=dim, keepdim=keepdim, dims=dims, **spelled)

    def min(self, dim: Any = None, keepdim: bool | None = None, *, dims: Any = None, **spelled: Any) -> Any:
        """Along one axis, the values and their indices. Over a list of axes, or over all, only the values."""
        return self._extreme("min", dim=dim, keepdim=keepdim, dims=dims, **spelled)

    def where(self, input: Any = None, other: Any = None) -> Any:
        """`input` where this is true, and else `other`. With neither, the positions of the true elements, by axis."""
        if input is not None or other is not None:
            return self._op("where", input, other)
        positions = self._op("nonzero")
        return [positions.select(1, axis) for axis in range(self.ndim)]

    def cast(self, target: Any = None, force_copy: bool = False, **spelled: Any) -> "Tensor":
        """Convert the elements to a dtype. If they have it, this is the tensor itself, unless a copy is forced."""
        target = _given("cast", target=target, **spelled).get("target")
        is_kept = target is not None and self.dtype == target and not force_copy
        return self.shallow_clone() if is_kept else self._op("cast", target)

    def _becomes(self, name: str, **keywords: Any) -> Self:
        view = self._op(name, **_given(name, **keywords))._view
        if view.storage is not self._view.storage:
            raise ArgumentError(f"{name}_", "x", "has a shape that depends on the data, so it cannot change in a trace")
        self._view.reshape(view.layout, view.steps)
        return self

    def squeeze_(self, dim: Any = None, **spelled: Any) -> Self:
        """Drop axes of length 1 from this tensor's own shape. No element moves."""
        return self._becomes("squeeze", dim=dim, **spelled)

    def unsqueeze_(self, dim: int | None = None, **spelled: Any) -> Self:
        """Insert an axis of length 1 into this tensor's own shape. No element moves."""
        return self._becomes("unsqueeze", dim=dim, **spelled)

    def copy_(self, src: Any, target: Any = None) -> Self:
        """Overwrite the elements with those of `src`, which is converted, broadcast and moved here as needed."""
        require_writable("copy_", "x", self._view)
        if place_of(target, self.device) != self.device:
            raise ArgumentError("copy_", "target", f"must be the device of the tensor that it writes, {self.device}")
        source = (src if isinstance(src, Tensor) else Tensor(src)).cast(self.dtype).broadcast_to(self.shape)
        overwrite(self._view, moved(source._view, self.device))
        return self

    copy_into = copy_

    def __getitem__(self, key: Any) -> "Tensor":
        return self._op("index", key if isinstance(key, tuple) else [key])

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(value, list | tuple | np.ndarray | Tensor):
            value = (value if isinstance(value, Tensor) else Tensor(value)).to(self.device, self.dtype)
        self._op("index_put_", key if isinstance(key, tuple) else [key], value)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a tensor without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return (self.select(0, position) for position in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool(self._op("eq", value).any())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.ndim or dtype_of(self.dtype).inexact:
            raise TypeError("only an integer tensor without axes can be an index")
        return int(self)

    def __pos__(self) -> Self:
        return self.shallow_clone()

    def __neg__(self) -> "Tensor":
        return self._op("neg")

    def __abs__(self) -> "Tensor":
        return self._op("abs")

    def __invert__(self) -> "Tensor":
        return self._op("logical_not" if self.dtype == BOOL else "bitwise_not")

    def _reflected(self, name: str, other: Any) -> "Tensor":
        if name in _COMMUTING:
            return self._op(name, other)
        if not isinstance(other, _NUMBER):
            return call_op(Tensor, name, (other, self), {})
        # The number is weakly typed on this side too, and is held in the compute type.
        number = other.item() if isinstance(other, np.generic) else other
        dtype = infer(name, dict(zip(_first_two(name), (self._view.meta, number), strict=True))).dtype
        left = call_op(Tensor, "full", ((), number, dtype.compute), {})
        return call_op(Tensor, name, (left, self.cast(dtype.compute)), {}).cast(dtype)


def _first_two(name: str) -> list[str]:
    return list(_NAMES[name].params)[:2]


def _operator(method: Callable[..., Any], name: str) -> Callable[[Tensor, Any], Any]:
    def operate(self: Tensor, other: Any) -> Any:
        is_operand = isinstance(other, _NUMBER | list | tuple | Tensor) or hasattr(other, "__array__")
        return method(self, name, other) if is_operand else NotImplemented

    return operate


def _from_metadata(name: str, positional: Sequence[Any], keywords: dict[str, Any]) -> Any:
    x, *rest = positional
    outline = Tensor._of(outline_view(x))
    token = TRACING.set(outline.is_same(x) and TRACING.get())
    try:
        return call_op(Tensor, name, (outline, *rest), keywords)
    finally:
        TRACING.reset(token)


def _quantization_part(value: Any) -> Any:
    """A number stays one, and so is weakly typed. An undefined tensor stands for none."""
    if value is None or type(value) in (int, float):
        return value
    tensor = Tensor(value)
    return tensor if tensor.defined() else None


class QTensor(Tensor):
    """Codes, with all that `dequantize` needs to read them. It goes wherever an op takes a quantized tensor.

    Its shape is that of the numbers that it stands for. Its dtype and its memory are those of its codes.
    """

    _scheme: Bundle

    def __init__(
        self,
        codes: Any,
        scale: Any = None,
        zero_point: Any = None,
        quant_axis: int | None = None,
        block_size: int | None = None,
        scheme: str | None = None,
    ) -> None:
        given = {"x": codes, "scale": scale, "zero_point": zero_point}
        given |= {"quant_axis": quant_axis, "block_size": block_size, "scheme": scheme}
        given = unbundled("QTensor", find_op("dequantize"), given)
        parts = {name: _quantization_part(given[name]) for name in ("x", "scale", "zero_point")}
        metas = {name: part._view.meta if isinstance(part, Tensor) else part for name, part in parts.items()}
        call = infer("dequantize", given | metas)
        varies = any(call[name] is not None and spread_of(call, "x", name).shape for name in ("scale", "zero_point"))
        super().__init__(parts["x"])
        self._extents = call.outputs[0].shape
        axis = call["quant_axis"] if varies else None
        self._scheme = Bundle(parts["x"], parts["scale"], parts["zero_point"], axis, call["block_size"], call["scheme"])

    codes = property(lambda self: self._scheme.codes, doc="The codes, or a scheme's bytes, as a plain tensor.")
    scale = property(lambda self: self._scheme.scale, doc="A tensor, a number, or None.")
    zero_point = property(lambda self: self._scheme.zero_point, doc="A tensor, or None.")
    quant_axis = property(lambda self: self._scheme.quant_axis, doc="None if one scale serves the whole tensor.")
    block_size = property(lambda self: self._scheme.block_size, doc="0 if the scales are not in blocks.")
    scheme = property(lambda self: self._scheme.scheme, doc="The name of its block scheme, or None.")
    shape = sizes = property(lambda self: Extents(self._extents), doc="The shape of its dequantized form.")
    numel = property(lambda self: Count(prod(self._extents)), doc="How many numbers it stands for.")

    @classmethod
    def _of(cls, view: View) -> Any:
        return Tensor._of(view)

    def copy(self, target: Any = None, force_copy: bool = False) -> Self:
        """This tensor on a device, together with its scales and zero points."""
        place = place_of(target, self.device)
        parts: list[Any] = [x.copy(place, force_copy) if isinstance(x, Tensor) else x for x in self._scheme]
        return type(self)(*parts)

    def to_string(self) -> str:
        fields = {name: value for name, value in self._scheme._asdict().items() if value is not None}
        return f"QTensor({list(self._extents)}, {', '.join(f'{name}={value}' for name, value in fields.items())})"

    __repr__ = to_string


def _quantized(name: str, positional: Sequence[Any], keywords: dict[str, Any]) -> QTensor:
    """Run a quantizing op, and bundle its codes with the parameters that made them."""
    given = by_name(name, positional, keywords)
    codes = call_op(Tensor, name, (), given)
    scale = given.get("scale")
    scale = scale.item() if isinstance(scale, np.generic) else scale
    return QTensor(codes, scale, *map(given.get, Bundle._fields[2:]))


def _add_methods() -> None:
    own = {**dict.fromkeys(_OF_METADATA, _from_metadata), **dict.fromkeys(_QUANTIZING, _quantized)}
    for name, op in _NAMES.items():
        if not hasattr(Tensor, name):
            function = function_of(name, own.get(op.name, partial(call_op, Tensor)))
            function.__qualname__ = f"Tensor.{name}"
            has_receiver = next(iter(op.params.values())).type in ("tensor", "scalar_or_tensor")
            setattr(Tensor, name, function if has_receiver else staticmethod(function))
    for word, name in {**_ARITHMETIC, **dict(zip(_COMPARISONS, _COMPARISONS, strict=True))}.items():
        setattr(Tensor, f"__{word}__", _operator(Tensor._op, name))
        if word in _ARITHMETIC:
            setattr(Tensor, f"__r{word}__", _operator(Tensor._reflected, name))
        if word in _ARITHMETIC and f"{name}_" in _NAMES:
            setattr(Tensor, f"__i{word}__", _operator(Tensor._op, f"{name}_"))


_NAMES = {name: op for family in families() for name, op in names_in(family).items()}
_add_methods()
