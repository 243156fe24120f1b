"""Judge cuBLAS, cuDNN and PyTorch's fused attention at the sizes of real models, under each built-in profile.

Usage: python benchmarks/vendor_kernels.py REPORT.md
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

import opgold

INTRODUCTION = """\
# NVIDIA's kernels at real sizes

Written by `benchmarks/vendor_kernels.py` from a run on one {card}, with {versions}.
Each cell names the first of `standard`, `nvidia` and `relaxed` under which a part of the result passes. The data is
N(0, 1), its absolute value, its nearest integer over 3, or 10⁻⁶ times it in the first argument and 100 times it in the
others. An fp8 product has an f32 result. Attention is causal, over 1,024 keys of width 128. All are forward passes.
"""
HALVES = {"f16": torch.float16, "bf16": torch.bfloat16}
PROFILES = "standard", "nvidia", "relaxed"
# Each makes the tensor at a position among the arguments.
DATA: dict[str, Callable[[Any, int], Any]] = {
    "normal": lambda x, _: x,
    "positive": lambda x, _: x.abs(),
    "few values": lambda x, _: x.round() / 3,
    "tiny by large": lambda x, position: x * (100 if position else 1e-6),
}


class Sample(NamedTuple):
    """The part of a call that is judged."""

    op: Any
    got: Any
    arguments: tuple[Any, ...]
    attributes: dict[str, Any] = {}  # noqa: RUF012


Draw = Callable[..., list[Any]]


def matmul(
    sizes: tuple[int, int, int], dtype: Any, draw: Draw, *, tf32: bool = False, narrow_sums: bool = True
) -> Sample:
    settings, (m, k, n) = torch.backends.cuda.matmul, sizes
    settings.fp32_precision = "tf32" if tf32 else "ieee"
    settings.allow_fp16_reduced_precision_reduction = settings.allow_bf16_reduced_precision_reduction = narrow_sums
    a, b = draw(dtype, (m, k), (k, n))
    return Sample("matmul", (a @ b)[-64:, -256:], (a[-64:], b[:, -256:]))


def fp8_matmul(depth: int, draw: Draw, *, fast: bool) -> Sample:
    a, b = draw(torch.float8_e4m3fn, (256, depth), (256, depth))
    one = torch.ones((), device="cuda")
    got = torch._scaled_mm(a, b.T, one, one, out_dtype=torch.float32, use_fast_accum=fast)
    return Sample(lambda x, y: x.cast("f32") @ y.cast("f32"), got[-64:], (a[-64:], b.T))


def convolution(dtype: Any, draw: Draw, *, tf32: bool = False) -> Sample:
    torch.backends.cudnn.conv.fp32_precision = "tf32" if tf32 else "ieee"
    x, weight = draw(dtype, (16, 128, 28, 28), (128, 128, 3, 3))
    return Sample("conv2d", functional.conv2d(x, weight, padding=1)[-1:, -16:], (x[-1:], weight[-16:]), {"padding": 1})


def attention(backend: SDPBackend, dtype: Any, draw: Draw) -> Sample:
    q, k, v = draw(dtype, *[(2, 8, 1024, 128)] * 3)
    with sdpa_kernel(backend):
        got = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    last = tuple(x[-1:, -1:] for x in (q, k, v))
    return Sample("scaled_dot_product_attention", got[-1:, -1:], last, {"is_causal": True})


def kernels() -> Iterator[tuple[str, str, Callable[[Draw], Sample]]]:
    for sizes in ((4096, 4096, 4096), (256, 16, 256), (16, 16384, 256)):
        label = "cuBLAS, M×K×N = {}×{}×{}".format(*sizes)
        yield label, "f32", partial(matmul, sizes, torch.float32)
        yield label, "TF32", partial(matmul, sizes, torch.float32, tf32=True)
        for name, dtype in HALVES.items():
            yield label, name, partial(matmul, sizes, dtype)
            if sizes[1] > 4096:
                yield f"{label}, partial sums in f32", name, partial(matmul, sizes, dtype, narrow_sums=False)
    for depth in (128, 4096):
        for fast in (False, True):
            yield f"cuBLAS, K = {depth}{', fast accumulation' * fast}", "fp8", partial(fp8_matmul, depth, fast=fast)
    yield "cuDNN, 3×3 on 128 channels", "TF32", partial(convolution, torch.float32, tf32=True)
    for name, dtype in {"f32": torch.float32, **HALVES}.items():
        yield "cuDNN, 3×3 on 128 channels", name, partial(convolution, dtype)
    fused = {
        "FlashAttention": SDPBackend.FLASH_ATTENTION,
        "cuDNN attention": SDPBackend.CUDNN_ATTENTION,
        "Memory-efficient attention": SDPBackend.EFFICIENT_ATTENTION,
    }
    for label, backend in fused.items():
        for name, dtype in HALVES.items():
            yield label, name, partial(attention, backend, dtype)
    yield "Memory-efficient attention", "f32", partial(attention, SDPBackend.EFFICIENT_ATTENTION, torch.float32)


def drawn(data: str, dtype: Any, *shapes: tuple[int, ...]) -> list[Any]:
    return [DATA[data](torch.randn(shape, device="cuda"), place).to(dtype) for place, shape in enumerate(shapes)]


def verdict(sample: Sample) -> str:
    for profile in PROFILES:
        try:
            opgold.assert_conforms(sample.op, sample.got, *sample.arguments, profile=profile, **sample.attributes)
        except opgold.UnjudgedError:
            return "unjudged"
        except opgold.ConformanceError as error:
            print(error, file=sys.stderr)
        else:
            return f"`{profile}`"
    return "**fails**"


def report() -> Iterator[str]:
    torch.manual_seed(0)
    versions = f"PyTorch {torch.__version__} and cuDNN {torch.backends.cudnn.version()}"
    yield INTRODUCTION.format(card=torch.cuda.get_device_name(), versions=versions)
    yield f"| Kernel | Type | {' | '.join(DATA)} |"
    yield "|---|---|" + "---|" * len(DATA)
    for label, name, run in kernels():
        print(label, name, file=sys.stderr)
        yield f"| {label} | {name} | {' | '.join(verdict(run(partial(drawn, data))) for data in DATA)} |"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    Path(sys.argv[1]).write_text("".join(f"{line}\n" for line in report()), encoding="utf-8")
