"""A huge case is a small one, its tile, whose tensors repeat along their leading axis. This says what follows."""

from dataclasses import replace
from typing import NamedTuple

from opgold.oracle.cases.recipe import Recipe
from opgold.spec.binding import index_limit
from opgold.spec.call import UNKNOWN, Call
from opgold.spec.dtypes import Shape
from opgold.spec.rules.mixing import mixing_of
from opgold.spec.rules.table import parts
from opgold.spec.schema import Op

# The rules of `mixes` under which a slice along any other axis gives a slice of the outputs.
_INDEPENDENT = ("nothing", "along", "loss_terms", "contraction", "inner_axes", "paired_axes")


class Tiling(NamedTuple):
    tile: Call
    whole: Call
    repeats: int
    axis: int | None  # Along which the outputs repeat. None if only a table does, so that they are the tile's.
    periods: dict[str, int]  # For the index tensors that point into a repeated axis, its length in the tile.


def may_repeat(op: Op) -> bool:
    """Maps, rows, reductions, products, and ops with an index tensor."""
    if op.forward:
        return False
    rule = parts(op.mixes)[0] if op.mixes else None
    is_product = op.family == "product" and rule not in (None, "by_equation", "every_pair")
    return rule in _INDEPENDENT or is_product or any(param.indexes for param in op.params.values())


def tile_of(recipe: Recipe) -> Recipe:
    return replace(recipe, slots=tuple(slot.replace(repeats=1) for slot in recipe.slots))


def expanded(recipe: Recipe) -> Recipe:
    """With the shapes that the backend gets. It is too large to build."""
    return replace(recipe, slots=tuple(slot.replace(shape=slot.whole_shape, repeats=1) for slot in recipe.slots))


def _grown_axes(tile: Shape, whole: Shape, repeats: int) -> tuple[int, ...] | None:
    """None if an axis changes in any other way than by repeating."""
    if (
        len(tile) != len(whole)
        or UNKNOWN in tile
        or any(n not in (m, m * repeats) for m, n in zip(tile, whole, strict=True))
    ):
        return None
    return tuple(axis for axis, length in enumerate(tile) if length != whole[axis])


def tiling_of(recipe: Recipe) -> Tiling | None:
    """None unless the outputs of the whole are those of the tile, or those repeated along one axis."""
    repeated = [slot for slot in recipe.slots if slot.repeats > 1]
    counts = {slot.repeats for slot in repeated}
    if len(counts) != 1 or not may_repeat(recipe.op) or any(slot.layout == "broadcast" for slot in repeated):
        return None
    tile, whole, (repeats,) = recipe.outline(), expanded(recipe).outline(), counts
    if not tile or not whole or len(tile.outputs) != len(whole.outputs):
        return None
    grown = {_grown_axes(a.shape, b.shape, repeats) for a, b in zip(tile.outputs, whole.outputs, strict=True)}
    if len(grown) != 1 or (axes := grown.pop()) is None or len(axes) > 1:
        return None
    limits = {name: index_limit(tile, name) for name, _ in tile.tensors() if tile.op.params[name].indexes}
    if periods := {name: limit for name, limit in limits.items() if limit != index_limit(whole, name)}:
        tables = {tile.op.params[name].indexes for name in periods}
        is_gather = not axes and all(slot.param in tables for slot in repeated)
        return Tiling(tile, whole, repeats, None, periods) if is_gather else None
    mixed = mixing_of(tile).axes
    if not axes or any(0 in mixed.get(slot.param, ()) for slot in repeated):
        return None
    return Tiling(tile, whole, repeats, axes[0], {})
