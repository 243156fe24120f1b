"""Time the `cpu` backend beside PyTorch and ONNX Runtime, and the judge beside `assert_allclose`.

Usage: python benchmarks/on_cpu.py [--backward] REPORT.md [OP...]
The chart goes beside the report, as an SVG file of the same name.
With --backward, it times only the backward ops, beside PyTorch's autograd, and draws no chart.
"""

import json
import os
import platform
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean, median

from chart import chart

# The default allocator returns large blocks to the system, which makes a contender's time depend on page faults.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 32)}
THREAD_SETTINGS = ("OPGOLD_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# The heading and the format of each contender's ratios.
COLUMNS = {"torch": ("× PyTorch", ".2f"), "onnx": ("× ONNX Runtime", ".2f"), "copy": ("Of a copy", ".0%")}


def in_fresh_process(threads, *task):
    """Libraries read their thread and allocator settings as they load."""
    settings = {**os.environ, **ALLOCATOR, **dict.fromkeys(THREAD_SETTINGS, str(threads))}
    command = [sys.executable, Path(__file__).with_name("cpu_timing.py"), *task]
    return json.loads(subprocess.run(command, env=settings, check=True, stdout=subprocess.PIPE).stdout)


def warm_seconds(*words):
    # PyTorch's bytecode was cached when it was installed. A checkout's must be too.
    settings, times = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}, []
    for _ in range(2):
        start = time.perf_counter()
        subprocess.run([sys.executable, *words], env=settings, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def on(threads):
    return f"{threads} thread{'s' * (threads > 1)}"


def summary(runs):
    yield "| Threads | Workloads | × PyTorch | Median | × the faster peer | Under 0.8× PyTorch |"
    yield "|--:" * 6 + "|"
    for threads, rows in runs.items():
        ratios = [row["torch"] / row["cpu"] for row in rows]
        best = geometric_mean(min(row["torch"], row.get("onnx", row["torch"])) / row["cpu"] for row in rows)
        slow = sum(ratio < 0.8 for ratio in ratios)
        means = f"**{geometric_mean(ratios):.2f}** | {median(ratios):.2f} | **{best:.2f}**"
        yield f"| {threads} | {len(rows)} | {means} | {slow} |"


def kernel_table(threads, rows, peers=tuple(COLUMNS)):
    yield f"\n## On {on(threads)}\n"
    yield f"| Op | dtype | Shape | `cpu` ms | {' | '.join(COLUMNS[name][0] for name in peers)} |"
    yield "|---|---|---|--:|" + "--:|" * len(peers)
    for row in rows:
        ratios = (format(row[name] / row["cpu"], COLUMNS[name][1]) if name in row else "" for name in peers)
        yield f"| {row['op']} | {row['dtype']} | {row['shape']} | {row['cpu'] * 1000:.2f} | {' | '.join(ratios)} |"


def overheads():
    start_up = {
        "ours": warm_seconds("-m", "opgold", "check", "op", "softmax"),
        "peer": warm_seconds("-c", "import torch.testing._internal.common_methods_invocations"),
    }
    small, judging = in_fresh_process(1, "overheads")
    yield "\n## Small calls, and the oracle\n"
    yield "| Task | ms | Beside | ms | Share of its time |\n|---|--:|---|--:|--:|"
    for task, peer, times in (
        ("Evaluating a 4×16 f32 softmax", "the formula in NumPy", small),
        ("Judging a 4096×1024 f32 softmax", "a float64 formula and `assert_allclose`", judging),
        ("`opgold check op softmax`, warm", "importing PyTorch's OpInfo", start_up),
    ):
        ours, theirs = times["ours"] * 1000, times["peer"] * 1000
        yield f"| {task} | {ours:.4g} | {peer} | {theirs:.4g} | {ours / theirs:.2f} |"


def processor():
    from llvmlite import binding

    return f"{os.cpu_count()} cores of {binding.get_host_cpu_name()} ({platform.machine()})"


def origin(*peers):
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", *peers))
    return f"Written by `make benchmark` on {processor()}, with Python {platform.python_version()}, {libraries}."


def report(runs, picture):
    yield "# CPU benchmark\n"
    yield origin("torch", "onnxruntime")
    yield "Contenders take turns in one process, on the same inputs and with equal threads. Each time is a median that"
    yield "includes allocating the output. `cpu` is called through `opgold.evaluate`, and the oracle passed each of its"
    yield "results first. PyTorch runs eagerly, and has no single op for rotary embeddings or a mixture of experts."
    yield "Its 4-bit product runs in bf16, and some of its f16 ops have no tuned kernel, which lifts the mean."
    yield "A ratio above 1 means that `cpu` is faster; those in bold are geometric means. *Of a copy* is the"
    yield "share of the bandwidth of a copy that moves as many bytes.\n"
    yield from summary(runs)
    yield f"\n![Each workload's speed beside PyTorch and ONNX Runtime]({picture.name})"
    for threads, rows in runs.items():
        yield from kernel_table(threads, rows)
    yield from overheads()


def backward_report(runs):
    yield "# CPU benchmark of backward ops\n"
    yield origin("torch")
    yield "The method is that of [the forward benchmark](benchmark-cpu.md), and the oracle passed each of `cpu`'s"
    yield "results first. No forward pass is timed: `cpu` is given the op's saved tensors, and PyTorch runs"
    yield "`autograd.grad` on a graph that it keeps. Both give every gradient. They save the same tensors, except in"
    yield "two workloads. For cross-entropy, PyTorch saves the whole log-softmax and `cpu` one number a row. For"
    yield "RMSNorm, PyTorch has no single backward kernel on the CPU and goes back through the steps, which lifts the"
    yield "mean.\n"
    yield "| Threads | Workloads | × PyTorch, geometric mean | Median | Lowest |\n" + "|--:" * 5 + "|"
    for threads, rows in runs.items():
        ratios = [row["torch"] / row["cpu"] for row in rows]
        means = f"**{geometric_mean(ratios):.2f}** | {median(ratios):.2f}"
        yield f"| {threads} | {len(rows)} | {means} | {min(ratios):.2f} |"
    for threads, rows in runs.items():
        yield from kernel_table(threads, rows, ["torch"])


def timed(*task):
    return {threads: in_fresh_process(threads, *task) for threads in sorted({1, os.cpu_count()})}


def write(path, lines):
    text = "\n".join(lines) + "\n"
    Path(path).write_text(text, encoding="utf-8")
    return text


def backward(path, *ops):
    print(write(path, backward_report(timed("backward", *ops))))


def forward(path, *ops):
    runs = timed("kernels", *ops)
    picture, most = Path(path).with_suffix(".svg"), max(runs)
    title = f"The speed of cpu over PyTorch (bars) and ONNX Runtime (dots), on {on(most)}"
    write(picture, chart(title, runs[most]))
    print(write(path, report(runs, picture)))


if __name__ == "__main__":
    words = [word for word in sys.argv[1:] if word != "--backward"]
    (backward if "--backward" in sys.argv else forward)(*words) if words else sys.exit(__doc__)
