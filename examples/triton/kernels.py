"""Three Triton kernels, with one program for each row. The file is also a backend for `opgold check`."""

import torch
import triton
import triton.language as tl

ON_GPU = torch.cuda.is_available() and not triton.knobs.runtime.interpret
ARRAYS = "torch:cuda" if ON_GPU else "torch"
# A row must fit in one block. Triton's interpreter truncates to bf16, so only a GPU is asked for that.
ROWS = {
    "dtypes": ["f16", "f32", "bf16"] if ON_GPU else ["f16", "f32"],
    "layouts": ["contiguous"],
    "rank": [2],
    "last_axis": {"max": 8192},
}
SUPPORTS = {
    "softmax": {**ROWS, "attrs": {"dim": [-1]}},
    "rms_norm": {**ROWS, "attrs": {"weight": "tensor", "bias": None, "eps": [1e-6, 1e-5]}},
}


@triton.jit
def _softmax(out, x, length, block: tl.constexpr):
    columns = tl.arange(0, block)
    places, inside = tl.program_id(0) * length + columns, columns < length
    row = tl.load(x + places, inside, other=-float("inf")).to(tl.float32)
    e = tl.exp(row - tl.max(row))
    tl.store(out + places, e / tl.sum(e), inside)


@triton.jit
def _rms_norm(out, x, weight, eps, length, block: tl.constexpr):
    columns = tl.arange(0, block)
    places, inside = tl.program_id(0) * length + columns, columns < length
    row = tl.load(x + places, inside, other=0).to(tl.float32)
    gain = tl.load(weight + columns, inside).to(tl.float32)
    tl.store(out + places, row * tl.rsqrt(tl.sum(row * row) / length + eps) * gain, inside)


@triton.jit
def _silu_mul(out, gate, up, length, block: tl.constexpr):
    columns = tl.arange(0, block)
    places, inside = tl.program_id(0) * length + columns, columns < length
    g, u = tl.load(gate + places, inside).to(tl.float32), tl.load(up + places, inside).to(tl.float32)
    tl.store(out + places, g / (1 + tl.exp(-g)) * u, inside)


def by_rows(kernel: triton.KernelInterface, x: torch.Tensor, *others: torch.Tensor | float) -> torch.Tensor:
    out, (rows, length) = torch.empty_like(x), x.shape
    kernel[(rows,)](out, x, *others, length, block=triton.next_power_of_2(length))
    return out


def softmax(x: torch.Tensor, dim: int) -> torch.Tensor:
    if dim != -1:
        raise NotImplementedError("only the last axis")
    return by_rows(_softmax, x)


def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    return by_rows(_rms_norm, x, weight, eps)


def silu_mul(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return by_rows(_silu_mul, gate, up)
