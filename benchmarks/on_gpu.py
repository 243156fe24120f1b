"""Time the `cuda` backend beside PyTorch and a device copy.

Usage: python benchmarks/on_gpu.py REPORT.md
"""

import platform
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib.metadata import version
from math import prod
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

import opgold
from opgold.fast.core.tensor import Tensor
from opgold.fast.cuda.foreign_tensors import borrowed
from opgold.fast.run import open_device, results_on
from opgold.oracle.backends.arrays import to_numpy
from opgold.spec.binding import bind

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
ROWS = (32768, 4096)  # Several times any GPU's cache.
ROUNDS, BURST = 5, 6
HEAD_START = 20_000_000  # Cycles for which the GPU waits, while the host queues a burst.


def last_rows(_: str, x: Any) -> Any:
    return x[-3:] if x.ndim > 1 else x


class Workload(NamedTuple):
    op: str
    shapes: dict[str, tuple[int, ...]]
    in_torch: Callable[..., Any]
    attributes: dict[str, Any] = {}  # noqa: RUF012
    # The part of each input, and of the output "y", that the oracle judges. Without one it judges a smaller run.
    part: Callable[[str, Any], Any] | None = last_rows
    flops: int = 0

    @property
    def label(self) -> str:
        words = [self.op, *(f"{name}={value}" for name, value in self.attributes.items() if name != "eps")]
        shapes = dict.fromkeys(self.shapes.values()) if self.flops else [self.shapes["x"]]
        return f"{' '.join(words)} | {', '.join('×'.join(map(str, shape)) for shape in shapes)}"


def memory_bound() -> Iterator[Workload]:
    x, vector = {"x": ROWS}, ROWS[1:]

    def of_rows(name: str, x: Any) -> Any:
        return x[-3:] if name in ("x", "y") else x

    for op in ("add", "mul"):
        yield Workload(op, {**x, "other": ROWS}, getattr(torch, op))
    for op in ("exp", "tanh", "sigmoid"):
        yield Workload(op, x, getattr(torch, op))
    for op in ("gelu", "silu"):
        yield Workload(op, x, getattr(functional, op))
    yield Workload("sum", x, torch.sum, part=None)
    yield Workload("sum", x, lambda x: x.sum(0), {"dims": [0]}, lambda _, x: x[..., -8:])
    for op in ("sum", "mean", "var"):
        yield Workload(op, x, lambda x, op=op: getattr(x, op)(1), {"dims": [1]}, of_rows)
    yield Workload("var", x, lambda x: x.var(0), {"dims": [0]}, lambda _, x: x[..., -8:])
    swapped = {"dim0": 0, "dim1": 1}
    yield Workload(
        "transpose", x, lambda x: x.T.contiguous(), swapped, lambda name, x: x[-3:] if name == "x" else x[:, -3:]
    )
    for shape in (ROWS, (1 << 20, 128), (4096, 32000), (2048, 50257), (1024, 131072), (256, 1 << 19)):
        yield Workload("softmax", {"x": shape}, lambda x: x.softmax(-1))
    yield Workload("log_softmax", x, lambda x: x.log_softmax(-1))
    for shape in (ROWS, (2048, 65536)):
        shapes = {"x": shape, "weight": shape[1:], "bias": shape[1:]}
        yield Workload("layer_norm", shapes, lambda x, w, b: functional.layer_norm(x, w.shape, w, b))
    yield Workload(
        "rms_norm", {**x, "weight": vector}, lambda x, w: functional.rms_norm(x, vector, w, 1e-5), {"eps": 1e-5}
    )


def product(m: int, k: int, n: int) -> Workload:
    shapes = {"x": (m, k), "other": (k, n)}
    corners = {"x": np.s_[-2:], "other": np.s_[:, -64:], "y": np.s_[-2:, -64:]}
    return Workload("matmul", shapes, torch.matmul, {}, lambda name, x: x[corners[name]], 2 * m * k * n)


def attention(shape: tuple[int, ...], causal: bool) -> Workload:
    def part(name: str, x: Any) -> Any:
        return x[-1:, -1:, :300] if causal or name in ("x", "y") else x[-1:, -1:]

    return Workload(
        "scaled_dot_product_attention",
        dict.fromkeys(("x", "key", "value"), shape),
        lambda *qkv: functional.scaled_dot_product_attention(*qkv, is_causal=causal),
        {"is_causal": causal},
        part,
        (2 if causal else 4) * prod(shape) * shape[2],
    )


def convolution(batch: int, channels: int, side: int) -> Workload:
    return Workload(
        "conv2d",
        {"x": (batch, channels, side, side), "weight": (channels, channels, 3, 3)},
        lambda x, weight: functional.conv2d(x, weight, padding=1),
        {"padding": 1},
        lambda name, x: {"x": x[-1:], "weight": x[-2:], "y": x[-1:, -2:]}[name],
        2 * batch * (3 * channels * side) ** 2,
    )


def compute_bound() -> Iterator[Workload]:
    for sizes in ((4096,) * 3, (8192,) * 3, (1024,) * 3, (8192, 768, 3072), (3000, 5000, 1000), (16, 8192, 8192)):
        yield product(*sizes)
    for shape in ((4, 16, 2048, 64), (2, 32, 4096, 128)):
        yield from (attention(shape, causal) for causal in (True, False))
    yield from (convolution(*sizes) for sizes in ((32, 128, 56), (64, 256, 28)))


def ours(workload: Workload, inputs: dict[str, Any]) -> Callable[[], Tensor]:
    """The op on PyTorch's own tensors. Arguments are bound once."""
    call, device = bind(workload.op, borrowed(workload.op, {**inputs, **workload.attributes})), open_device("cuda")
    return lambda: device.contiguous(results_on(device, call)[0])


def judge(workload: Workload, inputs: dict[str, Any]) -> None:
    part = workload.part or (lambda _, x: x)
    if not workload.part:
        inputs = {name: x[:256] for name, x in inputs.items()}
    got = open_device("cuda").download(ours(workload, inputs)())
    parts = {name: to_numpy(part(name, x)) for name, x in inputs.items()}
    opgold.assert_conforms(workload.op, part("y", got), **parts, **workload.attributes)


def race(**contenders: Callable[[], Any]) -> dict[str, float]:
    """Median seconds on the device. Both libraries launch on the default stream, and take turns."""
    times = defaultdict(list)
    for _ in range(ROUNDS):
        for name, run in contenders.items():
            run()
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            torch.cuda._sleep(HEAD_START)
            start.record()
            for _ in range(BURST):
                run()
            end.record()
            end.synchronize()
            times[name].append(start.elapsed_time(end) / 1000 / BURST)
    return {name: median(own) for name, own in times.items()}


def measure(workload: Workload, dtype: Any) -> tuple[float, float, int]:
    """Our seconds, PyTorch's, and the bytes of the inputs and the output."""
    inputs = {name: torch.randn(shape, device="cuda", dtype=dtype) for name, shape in workload.shapes.items()}
    if workload.op == "sum":  # A long sum of real numbers has too wide an interval; that of small integers has none.
        inputs["x"].round_()
    judge(workload, inputs)
    times = race(ours=ours(workload, inputs), torch=lambda: workload.in_torch(*inputs.values()))
    return times["ours"], times["torch"], sum(x.nbytes for x in (*inputs.values(), workload.in_torch(*inputs.values())))


def copy_bandwidth() -> float:
    x = torch.randn(ROWS, device="cuda")
    y = torch.empty_like(x)
    return 2 * x.nbytes / race(copy=lambda: y.copy_(x))["copy"]


def host() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "numba-cuda", "numpy", "torch"))
    software = f"Python {platform.python_version()}, {libraries}"
    return f"Written by `benchmarks/on_gpu.py` from a run on one {torch.cuda.get_device_name()},\nwith {software}."


def benchmark() -> Iterator[str]:
    torch.manual_seed(0)
    torch.backends.cudnn.conv.fp32_precision = "ieee"
    bandwidth = copy_bandwidth()
    yield "# CUDA benchmark\n"
    yield host()
    yield "Times are medians between device events, with tensors on the device, outputs from each library's pool, and"
    yield "launches queued ahead, so they leave out the host's time. The oracle first passed a part of each result, or"
    yield "for the whole sum a smaller one. A ratio above 1 means that `cuda` is faster.\n"
    yield f"## Memory-bound ops\n\nA device copy moves {bandwidth / 1e9:.0f} GB/s, counting reads and writes.\n"
    yield "| Op | Shape | " + " | ".join(f"{name} µs | of copy | × PyTorch" for name in DTYPES) + " |"
    yield "|---|---|" + "--:|" * 3 * len(DTYPES)
    for workload in memory_bound():
        results = (measure(workload, dtype) for dtype in DTYPES.values())
        cells = (f"{own * 1e6:.0f} | {size / own / bandwidth:.0%} | {peer / own:.2f}" for own, peer, size in results)
        yield f"| {workload.label} | {' | '.join(cells)} |"
    yield "\n## Products\n\nPyTorch chooses its own kernels, and does not use TF32.\n"
    yield "| Op | Shape | " + " | ".join(f"{name} µs | TFLOP/s | × PyTorch" for name in DTYPES) + " |"
    yield "|---|---|" + "--:|" * 3 * len(DTYPES)
    for workload in compute_bound():
        results = (measure(workload, dtype) for dtype in DTYPES.values())
        cells = (f"{own * 1e6:.0f} | {workload.flops / own / 1e12:.1f} | {peer / own:.2f}" for own, peer, _ in results)
        yield f"| {workload.label} | {' | '.join(cells)} |"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    lines = []
    for line in benchmark():
        print(line, flush=True)
        lines.append(line + "\n")
    Path(sys.argv[1]).write_text("".join(lines), encoding="utf-8")
