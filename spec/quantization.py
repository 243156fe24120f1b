"""How a quantized tensor is laid out. To an op it is its codes, with a scale, a zero point and three attributes."""

from math import prod
from typing import NamedTuple

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ShapeError
from opgold.spec.schema import Op


class Scheme(NamedTuple):
    """A block of bytes holds the scales of its groups, and then their codes."""

    groups: int
    group_size: int
    scale_bytes: int
    code_bits: int

    @property
    def size(self) -> int:
        return self.groups * self.group_size

    @property
    def header(self) -> int:
        return self.groups * self.scale_bytes

    @property
    def nbytes(self) -> int:
        return self.header + self.size * self.code_bits // 8


SCHEMES = {
    "q4_0": Scheme(1, 32, 2, 4),
    "q8_0": Scheme(1, 32, 2, 8),
    "mxfp4": Scheme(1, 32, 1, 4),
    "nvfp4": Scheme(4, 16, 1, 4),
}
# How many activations share a scale when they are quantized to 8 bits.
ACTIVATION_BLOCK = SCHEMES["q8_0"].size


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
