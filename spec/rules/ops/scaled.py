"""Rules of the scaled and grouped products, and of their quantizer."""

from math import lcm, prod

import numpy as np

from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import F8E4M3, F8E8M0, F32, DType, Shape, dtype_of
from opgold.spec.errors import ArgumentError, DataError, DTypeError, ShapeError
from opgold.spec.regions import ALL, Region, bounded, broadcast_from, volume
from opgold.spec.rules import constraints, defaults, mixing, shapes, types
from opgold.spec.rules.mixing import Mixing, Part
from opgold.spec.rules.ops.product import product_along
from opgold.spec.rules.ops.reduction import of_rank
from opgold.spec.scaling import (
    TILE,
    TILE_ROWS,
    Groups,
    block_counts,
    block_lengths,
    element_type,
    factor_shape,
    per_byte,
    split_axis,
    split_length,
    tile_counts,
)

_GROUP_WORK = 500


@types.rule
def factor_type(call: Call, x: str) -> DType:
    dtype = dtype_of(call[x].dtype)
    return dtype if dtype.is_half else F32


@types.rule
def scale_type(call: Call, rule: str) -> DType:
    return {"amax": F32, "nvfp4": F8E4M3}.get(call[rule], F8E8M0)


def largest_code(call: Call) -> float:
    dtype = element_type(call["out_dtype"])
    return dtype.largest if dtype.inexact else dtype.bounds[1]


@defaults.rule
def usual_min_scale(call: Call) -> float:
    return {"amax": 1e-10 / largest_code(call), "nvfp4": F8E4M3.smallest_normal}.get(call["scale_rule"], 0.0)


@constraints.rule
def wide_factors_match(call: Call, x: str, other: str) -> None:
    if max(call[x].dtype.itemsize, call[other].dtype.itemsize) > 1:
        constraints.same_dtype(call, x, other)


@constraints.rule
def own_or_compute_type(call: Call, name: str) -> None:
    if call[name] not in (None, call.dtype, call.dtype.compute):
        raise DTypeError(call.name, name, f"cannot be {call[name]} when the op works in {call.dtype}")


@constraints.rule
def groups_are_in_order(call: Call, offs: str) -> None:
    edges, length = np.concatenate([[0], call[offs]]), split_length(call)
    if len(wrong := np.flatnonzero((np.diff(edges) < 0) | (edges[1:] > length))):
        before, found = edges[wrong[0] : wrong[0] + 2]
        raise DataError(call.name, offs, f"must rise from 0 to at most {length}, but has {found} after {before}")


def _block(call: Call, name: str, along_k: int) -> Shape:
    block = call[name]
    if block is not None and len(block) != 2:
        raise ArgumentError(call.name, name, f"must have two lengths, of rows and columns, but is {list(block)}")
    if call.args.get("scale_layout") == "swizzled" and (block is None or block[1 - along_k] != 1 or not block[along_k]):
        wanted, found = "(1, n)" if along_k else "(n, 1)", "is left out" if block is None else f"is {list(block)}"
        raise ArgumentError(call.name, name, f"must be {wanted} for swizzled scales, but {found}")
    return block


def _check_scale(call: Call, name: str, along_k: int) -> None:
    scale, shape, block = f"scale_{name}", factor_shape(call, name), _block(call, f"block_{name}", along_k)
    if block is None:
        shapes.require_broadcast_to(call, scale, shape)
        return
    own, counts = call.shape(scale), block_counts(shape[-2:], block)
    reason = f"for blocks of {list(block)} in {name}, {list(shape)}, but has shape {list(own)}"
    if call.args.get("scale_layout") == "swizzled":
        if prod(own) != (size := TILE * prod(tile_counts(counts if along_k else counts[::-1]))):
            raise ShapeError(call.name, scale, f"must have {size} elements when swizzled, {reason}")
    elif own != (wanted := (*shape[:-2], *counts)):
        raise ShapeError(call.name, scale, f"must have shape {list(wanted)} {reason}")


def _require_groups(call: Call, count: int) -> None:
    if call.shape("offs") != (count,):
        found = f"[{count}], with an end for each group, but has {list(call.shape('offs'))}"
        raise ShapeError(call.name, "offs", f"must have shape {found}")


@shapes.rule
def scaled_product(call: Call, x: str, other: str) -> Shape:
    of_rank(call, 2, x)
    of_rank(call, 2 + ("offs" in call.args), other)
    shape = shapes.product_shape(call, x, factor_shape(call, x), other, factor_shape(call, other))[-2:]
    _check_scale(call, x, 1)
    _check_scale(call, other, 0)
    if "offs" in call.args:
        _require_groups(call, call.shape(other)[0])
    else:
        shapes.require_broadcast_to(call, "bias", shape)
    return shape


@shapes.rule
def grouped_product(call: Call, x: str, other: str) -> Shape:
    a, b = call.shape(x), call.shape(other)
    if (len(a), len(b)) not in ((2, 3), (2, 2), (3, 2)):
        found = f"but have ranks {len(a)} and {len(b)}"
        raise ShapeError(call.name, x, f"and {other} must be matrices, or one of them a stack of matrices, {found}")
    *stack, rows, columns = shapes.product_shape(call, x, a, other, b)
    of_rank(call, 1, "offs")
    _require_groups(call, *stack or call.shape("offs"))
    return (rows, columns) if stack else (*call.shape("offs"), rows, columns)


@shapes.rule
def widened_product(call: Call, x: str, other: str, bias: str) -> Shape:
    shape = shapes.product_shape(call, x, shapes.require_rank(call, x, 1), other, shapes.require_rank(call, other, 1))
    shapes.require_broadcast_to(call, bias, shape)
    return shape


@shapes.rule
def block_codes(call: Call, x: str) -> Shape:
    of_rank(call, 2, x)
    (rows, columns), packing = call.shape(x), per_byte(call["out_dtype"])
    if columns % packing:
        raise ShapeError(call.name, x, f"must have an even number of columns for pairs of fp4, but has {columns}")
    if call["out_dtype"] == "i8" and call["scale_rule"] != "amax":
        raise ArgumentError(call.name, "scale_rule", f"must be amax for i8 codes, but is {call['scale_rule']}")
    return rows, columns // packing


@shapes.rule
def block_scales(call: Call, x: str) -> Shape:
    counts = block_counts(call.shape(x), _block(call, "block", 1))
    return (TILE * prod(tile_counts(counts)),) if call["scale_layout"] == "swizzled" else counts


def _covering(cut: slice, length: int) -> slice:
    """The blocks that a cut meets."""
    return slice(cut.start // length, -(-cut.stop // length))


def _scales_read(call: Call, name: str, region: Region) -> tuple[Region, int]:
    """For a region of a factor: that of its scales, and the rows or columns that those cover before it."""
    own, block, outer = call.shape(f"scale_{name}"), call[f"block_{name}"], -2 if name == "x" else -1
    if block is None:
        return broadcast_from(own, region), 0
    cut = region[outer]
    if call.args.get("scale_layout") != "swizzled":
        blocks = _covering(cut, block[outer])
        return (*region[:-2], *((blocks, ALL) if name == "x" else (ALL, blocks))), cut.start % block[outer]
    share, rest = divmod(own[0], -(-call.shape(name)[outer] // TILE_ROWS))
    if rest:
        return (ALL,) * len(own), cut.start
    tiles = _covering(cut, TILE_ROWS)
    return (slice(tiles.start * share, tiles.stop * share), *[ALL] * (len(own) - 1)), cut.start % TILE_ROWS


def _ends(call: Call) -> np.ndarray | None:
    """While a fused function is planned, they are not known."""
    return call["offs"] if isinstance(call["offs"], np.ndarray) else None


def _groups_meeting(call: Call, cut: slice) -> Groups:
    if (ends := _ends(call)) is None:
        return Groups(ALL, cut.start)
    first, last = np.minimum(np.searchsorted(ends, [cut.start, cut.stop - 1], "right"), len(ends) - 1).tolist()
    return Groups(slice(first, last + 1), cut.start)


def _scaled_part(call: Call, x: str, other: str, wanted: Region) -> Part:
    rows, columns = wanted
    placement: dict[str, object] = {}
    reads: dict[str, Region] = {x: (rows, ALL), other: (ALL, columns)}
    if "offs" in call.args:
        placement["groups"] = groups = _groups_meeting(call, rows)
        reads[other] = (groups.chosen, *reads[other])
    else:
        reads |= mixing.reading(call, bias=wanted)
    for name in (x, other):
        reads[f"scale_{name}"], placement[name] = _scales_read(call, name, reads[name])
    # Each factor is held a second time, with its scales applied.
    copied = {name: volume(bounded(reads[name], call.shape(name))) * per_byte(call[name].dtype) for name in (x, other)}
    return Part([wanted], reads, copied=copied, placement=placement)


def _inner_axes(call: Call, x: str, other: str) -> dict[str, Shape]:
    return {x: (len(call.shape(x)) - 1,), other: (max(len(call.shape(other)) - 2, 0),)}


@mixing.rule
def scaled_rows_and_columns(call: Call, x: str, other: str) -> Mixing:
    return mixing.cut_by(_scaled_part, call, x, other, axes=_inner_axes(call, x, other))


def _grouped_part(call: Call, x: str, other: str, wanted: Region) -> Part:
    *stack, rows, columns = wanted
    axis, depth, ends = split_axis(call), ALL, _ends(call)
    if axis != "K":
        groups = _groups_meeting(call, rows if axis == "M" else columns)
    else:
        if ends is not None:
            depth = slice(int(ends[stack[0].start - 1]) if stack[0].start else 0, int(ends[stack[0].stop - 1]))
        groups = Groups(stack[0], depth.start or 0)
    reads = {
        x: (groups.chosen,) * (axis == "N") + (rows, depth),
        other: (groups.chosen,) * (axis == "M") + (depth, columns),
    }
    return Part([wanted], reads, placement={"groups": groups})


@mixing.rule
def in_groups(call: Call, x: str, other: str) -> Mixing:
    return mixing.cut_by(_grouped_part, call, x, other, axes=_inner_axes(call, x, other))


@mixing.rule
def last_by_next_to_last(call: Call, x: str, other: str) -> Mixing:
    (inner_x,), (inner_other,) = _inner_axes(call, x, other).values()
    return product_along(call, x, other, (inner_x, inner_other))


def _some_blocks(call: Call, x: str, wanted: Region) -> Part:
    shape, is_swizzled = call.shape(x), call["scale_layout"] == "swizzled"
    height = block_lengths(shape, call["block"])[0]
    step = lcm(height, TILE_ROWS) if is_swizzled else height
    blocks = _covering(wanted[0], step)
    rows = slice(blocks.start * step, min(blocks.stop * step, shape[0]))
    scales: Region = blocks, ALL
    if is_swizzled:
        across = TILE * tile_counts(block_counts(shape, call["block"]))[1]
        scales = (slice(blocks.start * across, blocks.stop * across),)
    size = (rows.stop - rows.start) * shape[1]
    return Part([(rows, ALL), scales], {x: (rows, ALL)}, size, placement={"first_row": rows.start})


@mixing.rule
def whole_blocks_of_rows(call: Call, x: str) -> Mixing:
    return mixing.cut_by(_some_blocks, call, x, axes={x: (1,)})


@mixing.work
def grouped_terms(call: Call, x: str, offs: str) -> int:
    """However small a group is, its product has a cost of its own."""
    return prod(call.shape(x)[-2:]) * max(first_output(call)[-1], 8) // 8 + _GROUP_WORK * call.shape(offs)[0]
