"""Rules for merging the states of attention. A state is a result with its lse."""

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape, dtype_of
from opgold.spec.errors import DTypeError
from opgold.spec.regions import ALL, Region, bounded, volume
from opgold.spec.rules import constraints, mixing, shapes
from opgold.spec.rules.mixing import Mixing, Part, cut_by
from opgold.spec.rules.named_axes import require_axes


@constraints.rule
def states_fit(call: Call) -> None:
    shape = shapes.require_rank(call, "x", 1 + ("dim" in call.args))
    if "other" in call.args:
        require_axes(call, "other", shape)
    for name in filter(call.args.__contains__, ("lse", "other_lse")):
        require_axes(call, name, shape[:-1])
        if (found := dtype_of(call[name].dtype)) is not call.dtype.compute:
            raise DTypeError(call.name, name, f"must be {call.dtype.compute} beside {call.dtype}, but is {found}")


@shapes.rule
def without_states(call: Call, name: str) -> Shape:
    return tuple(n for axis, n in enumerate(call.shape(name)) if axis != call["dim"])


def _some_rows(call: Call, wanted: Region) -> Part:
    rows = read = wanted[:-1]
    if "dim" in call.args:
        read = (*rows[: call["dim"]], ALL, *rows[call["dim"] :])
    reads = {"x": (*read, ALL), "other": (*read, ALL), "lse": read, "other_lse": read}
    return Part([(*rows, ALL), rows], reads, volume(bounded(reads["x"], call.shape("x"))))


@mixing.rule
def partial_states(call: Call) -> Mixing:
    return cut_by(_some_rows, call, axes={"x": (call["dim"],)} if "dim" in call.args else None)
