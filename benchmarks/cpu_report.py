"""The pages that on_cpu.py writes."""

import os
import platform
from importlib.metadata import version
from operator import methodcaller
from statistics import geometric_mean, median
from typing import NamedTuple

from llvmlite import binding

FLOOR, WORST_SHOWN = 0.8, 10
# The heading and the format of each contender's ratios.
COLUMNS = {"torch": ("× PyTorch", ".2f"), "onnx": ("× ONNX Runtime", ".2f"), "copy": ("Of a copy", ".0%")}

METHOD = """
## Method

Contenders take turns in one process, on the same inputs and with equal threads. On Linux, the calling thread keeps
a core to itself. A time is the median of a run's calls, and includes allocating the output. Each run has a process
of its own, and every contender counts with its best run. A ratio above 1 means that `cpu` is faster. *Of a copy* is
the share of the bandwidth of a copy that moves as many bytes.

`cpu` is called through `opgold.evaluate`. In the first run the oracle passed each of its results, and each peer's
result was checked to have the same norm, except for random draws and factors whose signs are free.

| Group | Holds |
|---|---|
| large | The common ops on tensors of megabytes, four of them far beyond the cache |
| cache-sized | The same on 100 KB to 2 MB |
| small | The same on up to 64 KB |
| less-common | `sin`, remainders, norms, flips, short broadcast rows, searches, FFTs, draws, factorizations |
| drawn | The common ops on shapes that were drawn from `--seed {seed}`. Without that flag, every report has new ones |

These are not like for like:

- Every call repeats, so `cpu` runs from a plan. Its first two calls of a shape are slower, and may have to compile.
  ONNX Runtime's session is also made beforehand, and it packs weights then, which `cpu` and PyTorch do in every call.
- PyTorch runs eagerly, in inference mode. It takes several ops for rotary embeddings and for a mixture of experts, and
  its 4-bit product takes and gives bf16, on weights that it has repacked beforehand. On some CPUs it has no tuned
  16-bit products, which lifts the geometric mean.
- ONNX Runtime has no time where it lacks a single operator, nor in bf16. It runs most f16 operators by way of f32. Its
  Python binding adds some microseconds to a call, and its `TopK` stands in for a sort.
- The three draw random numbers from different generators.
"""


class Result(NamedTuple):
    """One workload's times, over all the runs."""

    op: str
    dtype: str
    shape: str
    runs: list[dict[str, float]]
    group: str = ""

    @property
    def label(self):
        return f"{self.op} {self.dtype} {self.shape}"

    @property
    def seconds(self):
        return {name: min(run[name] for run in self.runs) for name in self.runs[0]}

    def over(self, *peers):
        """The speed of `cpu` over the fastest of these."""
        return min(self.seconds[name] for name in peers if name in self.seconds) / self.seconds["cpu"]

    @property
    def in_best_run(self):
        return max(run["torch"] / run["cpu"] for run in self.runs)


def on(threads):
    return f"{threads} thread{'s' * (threads > 1)}"


def _table(headings, rows, words=1):
    yield f"| {' | '.join(headings)} |"
    yield "|---" * words + "|--:" * (len(headings) - words) + "|"
    yield from (f"| {' | '.join(map(str, row))} |" for row in rows)


def _median(results, *peers):
    return median(result.over(*peers) for result in results)


def _under_the_floor(results):
    return sum(result.in_best_run < FLOOR for result in results)


def summary(sets):
    headings = "Workloads", "Count", "Median × the faster peer", "Median × PyTorch", "Geometric mean × PyTorch"

    def row(name, results):
        ratios = [result.over("torch") for result in results]
        figures = _median(results, "torch", "onnx"), median(ratios), geometric_mean(ratios), min(ratios)
        return name, len(results), *(f"{figure:.2f}" for figure in figures), _under_the_floor(results)

    headings += "Lowest × PyTorch", f"Under {FLOOR}× PyTorch in every run"
    return _table(headings, (row(*each) for each in sets.items()))


def by_group(results):
    groups = dict.fromkeys(result.group for result in results if result.group)
    return {group: [result for result in results if result.group == group] for group in groups}


def kernel_table(results):
    peers = [name for name in COLUMNS if any(name in result.seconds for result in results)]

    def row(result):
        ratios = (format(result.over(name), COLUMNS[name][1]) if name in result.seconds else "" for name in peers)
        return result.op, result.dtype, result.shape, f"{result.seconds['cpu'] * 1e6:,.1f}", *ratios

    return _table(["Op", "dtype", "Shape", "`cpu` µs", *(COLUMNS[name][0] for name in peers)], map(row, results), 3)


def tiny_table(calls):
    def row(name, times):
        ours, theirs = times["ours"] * 1e6, times["peer"] * 1e6
        return name, f"{ours:.1f}", f"{theirs:.1f}", f"{ours - theirs:+.1f}"

    return _table(["Call", "`cpu` µs", "NumPy µs", "Difference"], (row(*each) for each in calls.items()))


def _oracle_table(judging, start_up):
    def row(task, peer, times):
        return (
            task,
            peer,
            f"{times['ours'] * 1000:,.0f}",
            f"{times['peer'] * 1000:,.0f}",
            f"{times['ours'] / times['peer']:.2f}",
        )

    rows = [
        row("Judging a 4096×1024 f32 softmax", "a float64 formula and `assert_allclose`", judging),
        row("`opgold check op softmax`, warm", "importing PyTorch's OpInfo", start_up),
    ]
    return _table(["Task", "Beside", "ms", "The other's ms", "Share of its time"], rows, 2)


def origin(*peers):
    processor = f"{os.cpu_count()} cores of {binding.get_host_cpu_name()} ({platform.machine()})"
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", *peers))
    return f"Written by `make benchmark` on {processor}, with Python {platform.python_version()}, {libraries}."


def _worst(results):
    for title, peers in (("PyTorch", ["torch"]), ("the faster peer", ["torch", "onnx"])):
        yield f"\n## The worst beside {title}\n"
        yield from kernel_table(sorted(results, key=methodcaller("over", *peers))[:WORST_SHOWN])


def forward_report(by_threads, seed, picture, tiny_calls, judging, start_up):
    threads = max(by_threads)
    results = by_threads[threads]
    worst = min(results, key=lambda result: result.over("torch"))
    yield "# CPU benchmark\n"
    yield f"Over {len(results)} workloads on {on(threads)}, the median speed of `cpu` is"
    yield f"**{_median(results, 'torch', 'onnx'):.2f}× the faster of PyTorch and ONNX Runtime**."
    yield f"The worst beside PyTorch is {worst.label}, at {worst.over('torch'):.2f}×."
    yield f"In the best of {len(worst.runs)} runs, {_under_the_floor(results)} are under {FLOOR}× PyTorch.\n"
    yield origin("torch", "onnxruntime") + "\n"
    alone = {"All, in one run on 1 thread": by_threads[1]} if threads > 1 and 1 in by_threads else {}
    yield from summary({"**All**": results} | by_group(results) | alone)
    yield from _worst(results)
    yield "\n## Tiny calls\n\nA repeated call on 4×16 f32 tensors, beside NumPy's own. Its softmax is five calls.\n"
    yield from tiny_table(tiny_calls)
    yield "\n## The oracle\n"
    yield from _oracle_table(judging, start_up)
    yield METHOD.format(seed=seed)
    yield f"![Each workload's speed beside PyTorch and ONNX Runtime]({picture.name})"
    for threads, results in by_threads.items():
        for group, members in by_group(results).items():
            yield f"\n## {group.capitalize()}, on {on(threads)}\n"
            yield from kernel_table(members)


def backward_report(by_threads):
    yield "# CPU benchmark of backward ops\n"
    yield origin("torch")
    yield "The method is that of [the forward benchmark](benchmark-cpu.md), and the oracle passed each of `cpu`'s"
    yield "results first. No forward pass is timed: `cpu` is given the op's saved tensors, and PyTorch runs"
    yield "`autograd.grad` on a graph that it keeps. Both give every gradient. They save the same tensors, except in"
    yield "two workloads. For cross-entropy, PyTorch saves the whole log-softmax and `cpu` one number a row. For"
    yield "RMSNorm, PyTorch has no single backward kernel on the CPU and goes back through the steps, which lifts the"
    yield "mean.\n"

    def row(threads, results):
        ratios = [result.over("torch") for result in results]
        return threads, len(results), *(f"{figure(ratios):.2f}" for figure in (median, geometric_mean, min))

    headings = "Threads", "Workloads", "Median × PyTorch", "Geometric mean", "Lowest"
    yield from _table(headings, (row(*each) for each in by_threads.items()), 0)
    for threads, results in by_threads.items():
        yield f"\n## On {on(threads)}\n"
        yield from kernel_table(results)
