"""A softmax with a planted fault: the lanes past a row's end are loaded as 0, where they need minus infinity."""

import torch
import triton
import triton.language as tl
from kernels import ARRAYS, ROWS, by_rows

__all__ = ["ARRAYS", "SUPPORTS", "softmax"]

SUPPORTS = {"softmax": {**ROWS, "attrs": {"dim": [-1]}}}


@triton.jit
def _softmax(out, x, length, block: tl.constexpr):
    columns = tl.arange(0, block)
    places, inside = tl.program_id(0) * length + columns, columns < length
    row = tl.load(x + places, inside, other=0).to(tl.float32)
    e = tl.exp(row - tl.max(row))
    tl.store(out + places, e / tl.sum(e), inside)


def softmax(x: torch.Tensor) -> torch.Tensor:
    return by_rows(_softmax, x)
