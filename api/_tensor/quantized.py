"""`opgold.QTensor`."""

from collections.abc import Sequence
from math import prod
from typing import Any, Self

import numpy as np

from opgold._tensor.answers import Count, Extents
from opgold._tensor.functions import call_op
from opgold._tensor.places import place_of
from opgold._tensor.storage import View
from opgold._tensor.tensor import Tensor
from opgold.spec.binding import by_name, infer
from opgold.spec.quantization import Bundle, spread_of, unbundled
from opgold.spec.registry import find_op


def _part(value: Any) -> Any:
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
        parts = {name: _part(given[name]) for name in ("x", "scale", "zero_point")}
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


def quantized(name: str, positional: Sequence[Any], keywords: dict[str, Any]) -> QTensor:
    """Run a quantizing op, and bundle its codes with the parameters that made them."""
    given = by_name(name, positional, keywords)
    codes = call_op(Tensor, name, (), given)
    scale = given.get("scale")
    scale = scale.item() if isinstance(scale, np.generic) else scale
    return QTensor(codes, scale, *map(given.get, Bundle._fields[2:]))
