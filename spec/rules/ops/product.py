"""Rules of the products."""

from itertools import zip_longest
from math import comb, prod
from typing import cast

from opgold.spec import equations
from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import Shape, dtype_of
from opgold.spec.errors import ArgumentError, DTypeError, ShapeError
from opgold.spec.memory import require_memory
from opgold.spec.quantization import part_name, unpacked_shape
from opgold.spec.regions import ALL, Region, bounded, broadcast_from, volume, with_cut
from opgold.spec.rules import mixing, shapes
from opgold.spec.rules.mixing import Mixing, Part
from opgold.spec.rules.ops.reduction import of_rank, require_real_order


def _require_length(call: Call, name: str, found: int, wanted: int, what: str) -> None:
    if found != wanted:
        raise ShapeError(call.name, name, f"must have {wanted} {what} to match {call.receiver}, but has {found}")


@shapes.rule
def plain_product(call: Call, x: str, other: str, bias: str) -> Shape:
    """A matrix product whose batch axes do not broadcast."""
    a, b = call.shape(x), call.shape(other)
    if a[:-2] != b[:-2]:
        raise ShapeError(call.name, other, f"must have the batch of {x}, {list(a[:-2])}, but has {list(b[:-2])}")
    _require_length(call, other, b[-2:][0], a[-1], "rows")
    shape = (*a[:-1], *b[1:][-1:])
    shapes.require_broadcast_to(call, bias, shape)
    return shape


@shapes.rule
def fully_connected(call: Call, x: str, weight: str, bias: str, activation: str) -> Shape:
    a, b = shapes.require_rank(call, x, 1), shapes.require_rank(call, weight, 1)
    if len(b) > 1:
        of_rank(call, 2, weight)
    _require_length(call, weight, b[-1], a[-1], "columns")
    shape = (*a[:-1], *b[:-1])
    shapes.require_broadcast_to(call, bias, shape)
    if call[activation] != "situ":
        return shape
    if len(b) < 2 or b[0] % 2:
        raise ShapeError(call.name, activation, f"situ needs an even number of outputs, but {weight} is {list(b)}")
    return (*shape[:-1], shape[-1] // 2)


@shapes.rule
def inner_product(call: Call, x: str, other: str) -> Shape:
    a, b = call.shape(x), call.shape(other)
    if not (a and b):
        return a + b
    _require_length(call, other, b[-1], a[-1], "elements in each row")
    return a[:-1] + b[:-1]


@shapes.rule
def paired_product(call: Call, x: str, other: str, x_axes: str, other_axes: str) -> Shape:
    if len(call[x_axes]) != len(call[other_axes]):
        found = f"{len(call[x_axes])}, but has {len(call[other_axes])}"
        raise ArgumentError(call.name, other_axes, f"must have as many axes as {x_axes}, {found}")
    a, b = call.shape(x), call.shape(other)
    for i, j in zip(call[x_axes], call[other_axes], strict=True):
        if 1 not in (a[i], b[j]):
            _require_length(call, other, b[j], a[i], f"elements along axis {j}")
    return equations.paired(a, b, call[x_axes], call[other_axes]).shape


def _contraction(call: Call, equation: str, tensors: str) -> equations.Contraction:
    try:
        return equations.parsed(call[equation], tuple(x.shape for x in call[tensors]))
    except equations.EquationError as error:
        raise ShapeError(call.name, equation, str(error)) from None


@shapes.rule
def einstein_sum(call: Call, equation: str, tensors: str) -> Shape:
    for tensor in call[tensors]:
        if (found := dtype_of(tensor.dtype)) is not call.dtype:
            raise DTypeError(call.name, tensors, f"must have one dtype, but have {call.dtype} and {found}")
    plan = _contraction(call, equation, tensors)
    require_memory(call, max((plan.size(step.labels) for step in plan.steps[:-1]), default=0), equation)
    return plan.shape


@mixing.work
def einstein_terms(call: Call, equation: str, tensors: str) -> int:
    plan = _contraction(call, equation, tensors)
    return sum(plan.size(step.labels) * max(plan.size(step.inner), 8) // 8 for step in plan.steps)


@shapes.rule
def side_by_side(call: Call, x: str, other: str) -> Shape:
    return call.shape(x) + call.shape(other)


@shapes.rule
def blocks_of(call: Call, x: str, other: str) -> Shape:
    return tuple(m * n for m, n in zip_longest(call.shape(x)[::-1], call.shape(other)[::-1], fillvalue=1))[::-1]


@shapes.rule
def crossed(call: Call, x: str, other: str, dim: str) -> Shape:
    shape = call.shape(x)
    if 3 not in shape:
        raise ShapeError(call.name, x, f"must have an axis of length 3, but has shape {list(shape)}")
    if call[dim] is None:
        call.resolve(dim, shape.index(3))
    of_rank(call, len(shape), other)
    for name in (x, other):
        if call.shape(name)[call[dim]] != 3:
            found = f"but has shape {list(call.shape(name))}"
            raise ShapeError(call.name, name, f"must have length 3 along axis {call[dim]}, {found}")
    return shapes.broadcast(call, x, other)


@shapes.rule
def compared_along(call: Call, x: str, other: str, dim: str) -> Shape:
    """The shape that two tensors broadcast to, without one of its axes."""
    shape = shapes.broadcast(call, x, other)
    span = max(len(shape), 1)
    if not -span <= call[dim] < span:
        raise ShapeError(
            call.name, dim, f"must be in [{-span}, {span - 1}] for shape {list(shape)}, but is {call[dim]}"
        )
    require_memory(call, prod(shape), other)
    return tuple(n for axis, n in enumerate(shape) if axis != call[dim] % span)


@shapes.rule
def pairs_of_rows(call: Call, x: str, p: str) -> Shape:
    of_rank(call, 2, x)
    require_real_order(call, p)
    if call[p] < 0:
        raise ArgumentError(call.name, p, f"must be at least 0, but is {call[p]}")
    return (comb(call.shape(x)[0], 2),)


@mixing.work
def pair_elements(call: Call, x: str) -> int:
    return 4 * call.outputs[0].size * call.shape(x)[1]


def _with_scales(call: Call, weight: str, part: Part) -> Part:
    """For quantized weights. Their scales and zero points are cut with them."""
    region, reads = cast(Region, part.reads[weight]), dict(part.reads)
    for name in (part_name(weight, "scale"), part_name(weight, "zero_point")):
        own = call.shape(name)
        reads[name] = broadcast_from(own, (region[call["quant_axis"]],) if len(own) == 1 < own[0] else region)
    reads |= dict.fromkeys(call.targets.values(), part.regions[0])
    return part._replace(reads=reads, computed=volume(bounded(region, unpacked_shape(call, weight))))


def _some_rows_and_columns(call: Call, x: str, other: str, inner: tuple[int, int], wanted: Region) -> Part:
    """`inner` has the axis of each factor that is added up."""
    ranks = len(call.shape(x)), len(call.shape(other))
    has_rows, has_columns = (rank > 1 for rank in ranks)
    # The axis of the output that each of the second factor's goes to.
    places = [len(wanted) - has_rows - 1 - back for back in range(ranks[1] - 2, 0, -1)] + [-1] * has_columns
    places.insert(inner[1], len(wanted))
    is_paired = call.args.get("activation") == "situ"
    blocked = ranks[1] - 1 if call.args.get("scheme") else call["quant_axis"] if call.args.get("block_size") else None
    for place in [-1] * is_paired + ([] if blocked in (None, inner[1]) else [places[blocked]]):
        wanted = with_cut(wanted, place, ALL)
    batch = wanted[: len(wanted) - has_rows - has_columns]
    rows = wanted[len(batch)] if has_rows else ALL
    left = (*batch, *((ALL, rows) if inner[0] < ranks[0] - 1 else (rows, ALL)))
    right = tuple((*wanted, ALL)[place] if place >= 0 else wanted[-1] for place in places)
    reads = mixing.reading(call, **{x: left, other: right}, **{"bias": wanted} if "bias" in call.args else {})
    part = Part([wanted], reads, volume(bounded(wanted, first_output(call))) * (1 + is_paired))
    return _with_scales(call, other, part) if "scheme" in call.args else part


def product_along(call: Call, x: str, other: str, inner: tuple[int, int]) -> Mixing:
    return mixing.cut_by(_some_rows_and_columns, call, x, other, inner, axes={x: inner[:1], other: inner[1:]})


@mixing.rule
def contraction(call: Call, x: str, other: str, x_flag: str, other_flag: str) -> Mixing:
    inner = len(call.shape(x)) - 1 - call[x_flag], max(len(call.shape(other)) - 2 + call[other_flag], 0)
    return product_along(call, x, other, inner)


@mixing.rule
def inner_axes(call: Call, x: str, other: str) -> Mixing:
    return product_along(call, x, other, (len(call.shape(x)) - 1, len(call.shape(other)) - 2))


@mixing.rule
def rows_by_rows(call: Call, x: str, other: str) -> Mixing:
    """Each row of `x` meets each row of `other`, a matrix or a vector."""
    return product_along(call, x, other, (len(call.shape(x)) - 1, len(call.shape(other)) - 1))


@mixing.rule
def rows_by_codes(call: Call, x: str, weight: str) -> Mixing:
    """As `rows_by_rows`. The codes have data of their own."""
    return rows_by_rows(call, x, weight)._replace(axes=mixing.last_axes(call, x).axes)


def _free_axes(call: Call, summed: dict[str, Shape], wanted: Region) -> Part:
    """The output has the axes that are not summed, of one tensor after the other."""
    cuts = iter(wanted)
    reads = {}
    for x, axes in summed.items():
        reads[x] = tuple(ALL if axis in axes else next(cuts) for axis in range(len(call.shape(x))))
    return Part([wanted], reads)


@mixing.rule
def paired_axes(call: Call, x: str, other: str, x_axes: str, other_axes: str) -> Mixing:
    summed = {x: call[x_axes], other: call[other_axes]}
    return mixing.cut_by(_free_axes, call, summed, axes=summed)


@mixing.rule
def paired_last_axes(call: Call, x: str, other: str) -> Mixing:
    """Nothing is summed if one of the two has rank 0."""
    axes = mixing.last_axes(call, x, other).axes
    return mixing.cut_by(_free_axes, call, axes if all(axes.values()) else dict.fromkeys(axes, ()), axes=axes)


@mixing.rule
def every_pair(call: Call, x: str, other: str) -> Mixing:
    return mixing.cut_by(_free_axes, call, {x: (), other: ()})


def _labelled_axes(call: Call, equation: str, tensors: str, wanted: Region) -> Part:
    shapes = tuple(x.shape for x in call[tensors])
    operands, output = equations.labelled(call[equation], shapes)
    cuts = dict(zip(output, wanted, strict=True))
    regions = (tuple(cuts.get(label, ALL) for label in labels) for labels in operands)
    return Part([wanted], {tensors: list(map(broadcast_from, shapes, regions))})


@mixing.rule
def by_equation(call: Call, equation: str, tensors: str) -> Mixing:
    """With more than two tensors, a part might be contracted in another order than the whole."""
    return mixing.cut_by(_labelled_axes, call, equation, tensors) if len(call[tensors]) < 3 else Mixing({}, False)


@mixing.rule
def compared_axes(call: Call, x: str, other: str, dim: str) -> Mixing:
    rank = len(shapes.broadcast(call, x, other))
    from_the_end = call[dim] % max(rank, 1) - max(rank, 1)
    axes = {name: len(call.shape(name)) + from_the_end for name in (x, other)}
    return Mixing({name: (axis,) for name, axis in axes.items() if axis >= 0}, separable=False)
