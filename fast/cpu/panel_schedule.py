"""How a product is laid out for `panels.py`: which factor is packed, and how the work is cut."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from opgold.fast.core.tensor import collapse
from opgold.fast.cpu.descriptors import offsets
from opgold.fast.cpu.vectors import PANEL_BYTES, ROWS, VECTOR_BYTES, VECTORS
from opgold.spec.dtypes import Array, Shape

DEEPEST = 1152  # A packed panel of this depth stays in the second cache.
# With few rows, the time goes into reading a large right factor. Groups of shallow panels read it along its own rows.
SHALLOW, GROUP_BYTES, FEW_ROWS, LARGE_BYTES = 96, 4096, 64, 1 << 21
FEWEST_ITEMS, LOWEST, TALLEST = 16, 96, 768  # Rows are cut into chunks, so that threads have enough items.
BY_LINES, BY_SQUARES, BY_LANES = range(3)  # How a panel is packed.


class Axes(NamedTuple):
    shape: Shape
    strides: Shape

    def merged(self, axes: Sequence[int]) -> "Axes":
        extents, (steps,) = collapse(tuple(self.shape[i] for i in axes), [tuple(self.strides[i] for i in axes)])
        return Axes(tuple(extents), tuple(steps))


class _Factor(NamedTuple):
    batch: Axes
    free: Axes  # The rows of a left factor, or the columns of a right one. The last axis is a run.
    depth: Axes

    @property
    def packing(self) -> int:
        if self.free.strides == (1,):
            return BY_LINES
        return BY_SQUARES if len(self.free.shape) == 1 and self.depth.strides == (1,) else BY_LANES

    @property
    def tables(self) -> tuple[Array, ...]:
        return offsets(*self.batch), offsets(self.free.shape[:-1], self.free.strides[:-1]), offsets(*self.depth)


class Cuts(NamedTuple):
    rows: int
    columns: int
    height: int  # Of a chunk of rows.
    chunks: int
    together: int  # The panels in a group.
    groups: int
    block: int  # A panel's depth.
    packing: int
    windows: int  # Unless it is 0, the factors have swapped places, and this many rows make one image.


class Walk(NamedTuple):
    """Along a factor's rows or columns."""

    run: int
    step: int
    ahead: int  # See `multiply_rows` and `pack_lines`.


class Schedule(NamedTuple):
    cuts: Cuts
    walks: tuple[Walk, Walk]
    shared: int  # 1 if the first batch axis has joined the rows.
    tables: tuple[Array, ...]  # Each factor's offsets of batches, runs and depth. Then the first column of each panel.


def _cycles(left: _Factor, right: _Factor, lanes: int) -> float:
    """Roughly, for one step of depth."""
    rows, columns, run, step = prod(left.free.shape), prod(right.free.shape), *(own[-1] for own in right.free)
    vectors = -(-columns // lanes)
    pieces = vectors + (columns // run if run % lanes else 0)
    packing = (2.5 * vectors, 5 * vectors, (2 + step) * pieces if step in (1, 2) else 1.5 * columns)[right.packing]
    # Where each step of depth has its own cache line, they soon crowd each other out of the cache.
    gap = abs(left.depth.strides[-1])
    scatter = 1 if gap < 16 else 1.05 if min(left.depth.shape[-1], DEEPEST) * gap <= 1 << 18 and gap % 256 else 1.5
    # Two multiply-adds start in a cycle, but a tile of one vector waits for its loads.
    return prod(left.batch.shape) * (max(rows + rows % 2, 4) * max(vectors, 1.5) / 2 * scatter + packing)


def _cuts(left: _Factor, right: _Factor, lanes: int, panels: int, windows: int) -> Cuts:
    (batches, rows, depth), columns = (prod(axes.shape) for axes in left), prod(right.free.shape)
    is_large = right.packing == BY_LINES and columns >= 256 and columns * depth * VECTOR_BYTES // lanes >= LARGE_BYTES
    together, deepest = (GROUP_BYTES // PANEL_BYTES, SHALLOW) if is_large and rows <= FEW_ROWS else (1, DEEPEST)
    groups, blocks = -(-panels // together), -(-depth // deepest)
    chunks = max(min(-(-FEWEST_ITEMS // (batches * groups)), rows // LOWEST), -(-rows // TALLEST))
    height = -(-rows // (chunks * ROWS)) * ROWS
    return Cuts(
        rows, columns, height, -(-rows // height), together, groups, -(-depth // blocks), right.packing, windows
    )


@lru_cache(32)
def schedule(first: Axes, second: Axes, column_axes: int, lanes: int, may_swap: bool) -> Schedule:
    """The factors swap places where that costs less. The images that share the first one then go together."""
    batch, axes = range(len(first.shape) - 2), range(len(second.shape))
    depth, columns, shared = axes[len(batch) : -column_axes], axes[-column_axes:], int(first.strides[:-2][:1] == (0,))
    left, right = (
        _Factor(*map(first.merged, (batch, [-2], [-1]))),
        _Factor(*map(second.merged, (batch, columns, depth))),
    )
    swapped = (
        _Factor(*map(second.merged, (batch[shared:], [*batch[:shared], *columns], depth))),
        left._replace(batch=first.merged(batch[shared:])),
    )
    windows = prod(right.free.shape)
    transposing = 7 * prod(right.batch.shape) * windows * -(-first.shape[-2] // lanes) / first.shape[-1]
    if may_swap and _cycles(*swapped, lanes) + transposing < _cycles(left, right, lanes):
        left, right = swapped
    else:
        shared = windows = 0
    vectors = -(-prod(right.free.shape) // lanes)
    panels = -(-vectors // VECTORS)
    cuts = _cuts(left, right, lanes, panels, windows)
    edges = np.minimum(np.arange(panels + 1) * vectors // panels * lanes, cuts.columns)
    walks = (
        Walk(left.free.shape[-1], left.free.strides[-1], ROWS * (left.depth.strides == (1,))),
        Walk(right.free.shape[-1], right.free.strides[-1], 2 * VECTORS * lanes * (cuts.together > 1)),
    )
    return Schedule(cuts, walks, shared, (*left.tables, *right.tables, edges))
