"""How a quantized tensor is laid out. To an op it is its codes, with a scale, a zero point and three attributes."""

from math import prod
from typing import Any, NamedTuple

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ArgumentError, ShapeError
from opgold.spec.schema import Op


class Scheme(NamedTuple):
    """A block of elements, and its bytes. In those that can be written, the scales of its groups come first."""

    size: int
    nbytes: int
    header: int = 0
    groups: int = 1

    @property
    def group_size(self) -> int:
        return self.size // self.groups


SCHEMES = {
    "q4_0": Scheme(32, 18, 2),
    "q8_0": Scheme(32, 34, 2),
    "mxfp4": Scheme(32, 17, 1),
    "nvfp4": Scheme(64, 36, 4, 4),
    **{name: Scheme(32, n) for name, n in {"q4_1": 20, "q5_0": 22, "q5_1": 24, "iq4_nl": 18}.items()},
    **{name: Scheme(256, n) for name, n in {"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210}.items()},
    **{name: Scheme(256, n) for name, n in {"iq4_xs": 136, "tq1_0": 54, "tq2_0": 66}.items()},
}
# How many activations share a scale, in each `compute_mode` that quantizes them to 8 bits.
ACTIVATION_BLOCKS = {"int8": 32, "q8_k": 256}


class Spread(NamedTuple):
    """Scales take this shape. Once each is repeated along the axis, they broadcast to the tensor."""

    shape: Shape
    axis: int = 0
    repeats: int = 1


def quantized_params(op: Op) -> list[str]:
    return [name for constraint in op.constraints for name in constraint.get("hold_codes", ())]


def part_name(name: str, part: str) -> str:
    """The parameter that holds the `scale` or `zero_point` of a quantized parameter."""
    return name.removesuffix("experts") + part if name.endswith("_experts") else part


def _blocks(call: Call, name: str, length: int, what: str) -> int:
    shape = call.shape(name)
    if not shape or shape[-1] % length:
        wanted = f"whole blocks of {length} {what} along its last axis for {call['scheme']}"
        raise ShapeError(call.name, name, f"must have {wanted}, but has shape {list(shape)}")
    return shape[-1] // length


def packed_shape(call: Call, name: str) -> Shape:
    """That of the codes which stand for a float tensor."""
    if (scheme := SCHEMES.get(call.args.get("scheme", ""))) is None:
        return call.shape(name)
    return (*call.shape(name)[:-1], _blocks(call, name, scheme.size, "elements") * scheme.nbytes)


def unpacked_shape(call: Call, name: str) -> Shape:
    """That of the float tensor which codes stand for."""
    if (scheme := SCHEMES.get(call.args.get("scheme", ""))) is None:
        return call.shape(name)
    return (*call.shape(name)[:-1], _blocks(call, name, scheme.nbytes, "bytes") * scheme.size)


def spread_of(call: Call, name: str, part: str) -> Spread:
    """How the scales or zero points in the parameter `part` meet the elements of `name`."""
    own, shape, block = call.shape(part), call.shape(name), call.args.get("block_size", 0)
    if prod(own) == 1 and (not block or not own):
        return Spread(())
    if not shape or call.args.get("scheme"):
        raise ShapeError(call.name, part, f"must have one element, but has shape {list(own)}")
    axis = call["quant_axis"]
    if not block and own == (shape[axis],):
        return Spread(own + (1,) * (len(shape) - 1 - axis))
    wanted = tuple(-(-n // block) if block and i == axis else n for i, n in enumerate(shape))
    if len(own) == len(wanted) and all(m in (1, n) for m, n in zip(own, wanted, strict=True)):
        return Spread(own, axis, block if block and own[axis] > 1 else 1)
    forms = f"shape {list(wanted)}" if block else f"one element, or shape [{shape[axis]}] or {list(wanted)}"
    raise ShapeError(call.name, part, f"must have {forms} to match {name}, but has shape {list(own)}")


class Bundle(NamedTuple):
    """What a QTensor holds."""

    codes: Any
    scale: Any
    zero_point: Any
    quant_axis: int | None  # None where no scale depends on it.
    block_size: int
    scheme: str | None

    def arguments(self, name: str) -> dict[str, Any]:
        """As the parameter `name`, and those that go with it."""
        parts = {part_name(name, "scale"): self.scale, part_name(name, "zero_point"): self.zero_point}
        axis = {} if self.quant_axis is None else {"quant_axis": self.quant_axis}
        return {name: self.codes, **parts, **axis, "block_size": self.block_size, "scheme": self.scheme}


def unbundled(name: str, op: Op, given: dict[str, Any]) -> dict[str, Any]:
    """With plain tensors and attributes in place of each QTensor."""
    spread: dict[str, Any] = {}
    for key, value in given.items():
        for item in value if op.params[key].type == "tensors" and isinstance(value, list | tuple) else [value]:
            if not isinstance(bundle := getattr(item, "_scheme", None), Bundle):
                continue
            if key not in quantized_params(op):
                raise ArgumentError(name, key, "cannot be a quantized tensor; dequantize it, or take its codes")
            for part, own in bundle.arguments(key).items():
                if part != key and given.get(part) is not None:
                    raise ArgumentError(name, part, f"is given twice, since {key} is a QTensor")
                if spread.setdefault(part, own) is not own and spread[part] != own:
                    raise ArgumentError(name, key, f"must have the {part} of the others, {spread[part]}, but has {own}")
    return given | spread
