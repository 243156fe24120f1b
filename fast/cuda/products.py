"""The matmul skeleton: a block for each tile of the result."""

from functools import cache
from math import prod
from typing import Any

from opgold.fast.core.tensor import Tensor
from opgold.fast.cuda import tiles
from opgold.fast.cuda.access import CODES, Access, first_of
from opgold.fast.cuda.machine import BLOCK, SIDE, block_count, block_index, divided
from opgold.fast.cuda.runtime import Kernel, Runtime, kernel
from opgold.fast.cuda.strided_offsets import collapsed, locate, walk_of
from opgold.spec.dtypes import F32

# Bound by `specialise`.
PRODUCT: Any = None
WRITE: Any = None
TILE: Any = None


def _matmul(items: int, sizes: Any, batches: Any, out: Any, a: Any, b: Any) -> None:
    m, n, k = sizes
    item = block_index()
    while item < items:
        rest, column = divided(item, (n + TILE - 1) // TILE)
        batch, row = divided(rest, (m + TILE - 1) // TILE)
        row, column = row * TILE, column * TILE
        (out_start,), (a_start,), (b_start,) = locate((batch,), batches)
        left = a_start + row * a[1], a[0], a[1], a[2], m - row
        right = b_start + column * b[2], b[0], b[2], b[1], n - column
        target = out_start + row * out[1] + column * out[2]
        WRITE(PRODUCT(left, right, k, 0), target, out[0], out[1], out[2], m - row, n - column)
        item += block_count()


@cache
def _kernel(out: Access, operands: Access, span: int) -> tuple[Kernel, int]:
    left = tiles.Panel(operands, span, 0)
    right = left._replace(offset=left.end)
    product, write = tiles.product(left, right, first_of), tiles.patch_writer(left, right, out)
    return kernel(_matmul, BLOCK, PRODUCT=product, WRITE=write, TILE=left.lines), right.end


def run_matmul(runtime: Runtime, out: Tensor, a: Tensor, b: Tensor) -> None:
    (m, n), k, operands = out.shape[-2:], a.shape[-1], tiles.operand_access(a.dtype)
    # Large patches load less for each product, where the registers allow them and the tiles still fill the GPU.
    large = operands.register is F32 and min(m, n) > 4 * SIDE and out.size >= runtime.processors * (8 * SIDE) ** 2
    span = 8 if large else 4
    compiled, shared = _kernel(tiles.operand_access(out.dtype), operands, span)
    matrices = [(CODES[x.dtype], x.strides[-2] * x.itemsize, x.strides[-1] * x.itemsize) for x in (out, a, b)]
    for tensors in collapsed([out, a, b], kept=2):
        items = prod(tensors[0].shape[:-2]) * -(-m // (span * SIDE)) * -(-n // (span * SIDE))
        runtime.launch(compiled, items, BLOCK, shared, items, (m, n, k), walk_of(tensors, kept=2), *matrices)
