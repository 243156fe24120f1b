"""The rows within which an op that picks elements may move a gradient from one tied element to another."""

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.gradients.table import Ties, rule_of
from opgold.spec.regions import ALL, Region
from opgold.spec.rules.mixing import Part, mixing_of


def ties_of(call: Call) -> Ties | None:
    return rule.ties if call.op.forward and (rule := rule_of(call.op.forward)) else None


def row_axes(call: Call) -> tuple[Shape, int]:
    """The axes that tell one row from another, counted from the end, and the rank of the tensors that compete."""
    ties, forward = ties_of(call), call.forward
    assert ties and forward
    shapes = [x.shape for name, x in forward.tensors() if name in ties.among]
    rank, mixing = max(map(len, shapes)), mixing_of(forward)
    if ties.axes is None and not mixing.separable:
        return (), rank
    mixed = ties.axes(forward) if ties.axes else mixing.axes.get(ties.among[0], ())
    shared = range(-min(map(len, shapes)), 0)
    return tuple(axis for axis in shared if axis + rank not in mixed and len({s[axis] for s in shapes}) == 1), rank


def own_row_axes(call: Call, shape: Shape, *, is_result: bool) -> Shape:
    """In one tensor. A result of a lower rank has lost all its other axes."""
    axes, rank = row_axes(call)
    return tuple(range(-len(axes), 0)) if is_result and len(shape) != rank else axes


def whole_rows(call: Call, wanted: Region) -> Part:
    """A slab must have whole rows, or it could not tell whether a split adds up."""
    ties, axes = ties_of(call), row_axes(call)[0]
    assert ties

    def region(shape: Shape, *, is_result: bool = False) -> Region:
        cuts = dict(zip(own_row_axes(call, shape, is_result=is_result), (wanted[axis] for axis in axes), strict=True))
        return tuple(cuts.get(axis, ALL) for axis in range(-len(shape), 0))

    reads: dict[str, Region | list[Region]] = {x: region(call.shape(x)) for x in ties.among if call.shape(x)}
    grads = [region(grad.shape, is_result=True) for grad in call.operands("grad")]
    reads["grad"] = grads if isinstance(call["grad"], list) else grads[0]
    return Part([region(y.shape) for y in call.outputs], reads)
