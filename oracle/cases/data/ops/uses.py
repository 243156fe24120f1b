"""Follow an input to the core ops that use it, and find the integers that they accept there."""

from typing import NamedTuple

from opgold.oracle.cases.data.ops.index import indexed_extent
from opgold.spec.binding import index_range
from opgold.spec.call import Call, is_tensor
from opgold.spec.composite import Value
from opgold.spec.dtypes import Shape
from opgold.spec.interpreter import interpret
from opgold.spec.rules.ops.loss import class_axis

_CASTS = ("cast", "cast_like")
_SIGNS = {"add": 1, "sub": -1}


class _Origin(NamedTuple):
    """A tensor that holds elements of the followed input, plus a number."""

    shift: int


class Use(NamedTuple):
    call: Call
    name: str
    shape: Shape
    shift: int

    @property
    def data(self) -> str | None:
        return self.call.op.params[self.name].data

    @property
    def valid_range(self) -> tuple[int, int] | None:
        """The least and the greatest index, class or position."""
        call = self.call
        if call.op.params[self.name].indexes:
            least, limit = index_range(call, self.name)
        elif self.data == "index_entries":
            least, limit = -(extent := indexed_extent(call, self.name, self.shape)), extent
        elif self.data == "class_targets":
            least, limit = 0, call.shape("x")[class_axis(call.shape("x"))]
        elif self.data == "class_numbers" and call["num_classes"] > 0:
            least, limit = 0, call["num_classes"]
        elif self.name == "position_ids" and len(table := _table_shape(call)) == 2:
            least, limit = 0, table[0]
        else:
            return None
        least, limit = min(least, 0), max(limit, 1)  # A length that depends on the data is unknown here.
        return least - self.shift, limit - 1 - self.shift

    @property
    def divides(self) -> bool:
        return {"no_integer_zero": self.name} in self.call.op.data_constraints


def _table_shape(call: Call) -> Shape:
    return next((call.shape(name) for name in ("cos", "rope_cos") if name in call.args), ())


def _passed_on(use: Use) -> _Origin | None:
    """If the op only moves, picks, converts or shifts the elements."""
    call, op = use.call, use.call.op
    if use.name != call.receiver:
        return None
    if op.name in _SIGNS and isinstance(call["other"], int) and isinstance(call["alpha"], int):
        return _Origin(use.shift + _SIGNS[op.name] * call["alpha"] * call["other"])
    picks = any(param.indexes == use.name or param.type == "index" for param in op.params.values())
    return _Origin(use.shift) if op.view or op.family == "shape" or op.name in _CASTS or picks else None


def uses_of(call: Call, name: str) -> list[Use]:
    """The arguments of core ops that an input becomes."""
    if not call.op.is_composite:
        return [Use(call, name, x.shape, 0) for key, x in call.tensors() if key == name]
    found: list[Use] = []

    def step(inner: Call) -> list[Value]:
        if inner.op.is_composite:
            return interpret(inner, step, lambda _: None)
        # Where an extent depends on the data, the call has only outlines of its tensors.
        held = ((key, x.shape, getattr(x, "held", None)) for key, x in inner.tensors())
        own = [Use(inner, key, shape, origin.shift) for key, shape, origin in held if isinstance(origin, _Origin)]
        origins = list(map(_passed_on, own))
        found.extend(use for use, origin in zip(own, origins, strict=True) if origin is None)
        origin = next((each for each in origins if each is not None), None)
        return [Value(*output, origin) for output in inner.outputs]

    if is_tensor(followed := call[name]):
        interpret(call.on({name: Value(followed.shape, followed.dtype, _Origin(0))}), step, lambda _: None)
    return found


def narrowest_range(uses: list[Use]) -> tuple[int, int] | None:
    ranges = [each for use in uses if (each := use.valid_range)]
    return (max(least for least, _ in ranges), min(most for _, most in ranges)) if ranges else None
