"""Judge results at model sizes, and report the time and the memory that this adds, beside a float64 formula.

Usage: python benchmarks/memory.py [REPORT.md]

It fails if `assert_conforms` adds more than the budget. It needs 8 GB of memory.
"""

import multiprocessing
import resource
import sys
import time
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np

import opgold

BUDGET_MB = 300
# With the tolerance that `assert_allclose` gets, as a share of the largest value.
DTYPES = {"f32": (np.float32, 1e-5), "bf16": (ml_dtypes.bfloat16, 1e-2)}


def attention(x, key, value):
    """One head at a time, or the scores alone would take 4 GB."""
    y = np.empty_like(x)
    for head in range(len(x)):
        scores = x[head] @ key[head].T * x.shape[-1] ** -0.5
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        y[head] = weights @ value[head] / weights.sum(-1, keepdims=True)
    return y


def swiglu(gate, up):
    return gate / (1 + np.exp(-gate)) * up


def fused_swiglu(gate, up):
    return gate.silu() * up


# What opgold is given, the same as a NumPy formula, and the shapes of the inputs.
WORKLOADS = {
    "[1, 4096] × [4096, 128256] product": ("matmul", np.matmul, [(1, 4096), (4096, 128256)]),
    "Attention, 32 × 4,096 × 128": ("scaled_dot_product_attention", attention, [(32, 4096, 128)] * 3),
    "Fused SwiGLU, 8192 × 8192": (fused_swiglu, swiglu, [(8192, 8192)] * 2),
}


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def measured(task):
    """The CPU seconds and the added peak memory of a task. A forked process starts with a peak of its own."""
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()

    def run():
        before, start = peak_mb(), time.process_time()
        task()
        results.put((time.process_time() - start, peak_mb() - before))

    process = context.Process(target=run)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit("a right result did not pass, or the process ran out of memory")
    return results.get()


def by_formula(formula, got, inputs, tolerance):
    true = formula(*(x.astype(np.float64) for x in inputs))
    np.testing.assert_allclose(got.astype(np.float64), true, rtol=0, atol=tolerance * np.abs(true).max())


def figures(op, formula, shapes, dtype, tolerance):
    generator = np.random.default_rng(0)
    inputs = [generator.standard_normal(shape, np.float32).astype(dtype, copy=False) for shape in shapes]
    got = formula(*(x.astype(np.float32, copy=False) for x in inputs)).astype(dtype, copy=False)
    own = measured(partial(opgold.assert_conforms, op, got, *inputs))
    return *own, *measured(partial(by_formula, formula, got, inputs, tolerance))


def report(rows):
    yield "# Judging: time and memory\n\n`python benchmarks/memory.py` makes this page.\n"
    yield "Each result comes from NumPy in f32, on N(0,1) data. It is judged by `opgold.assert_conforms`, and by"
    yield "`assert_allclose` against the same formula in float64. Time is CPU time. Memory is what the process's peak"
    yield "gains beyond the inputs and the result. The formula for attention takes one head at a time.\n"
    yield "| Result | Dtype | opgold, s | opgold, MB | float64, s | float64, MB |\n|---|---|---:|---:|---:|---:|"
    for (name, dtype), (seconds, mb, plain_seconds, plain_mb) in rows.items():
        yield f"| {name} | {dtype} | {seconds:.1f} | {mb:,.0f} | {plain_seconds:.1f} | {plain_mb:,.0f} |"


def main():
    rows = {(name, dtype): figures(*WORKLOADS[name], *DTYPES[dtype]) for name in WORKLOADS for dtype in DTYPES}
    text = "\n".join(report(rows)) + "\n"
    print(text)
    if sys.argv[1:]:
        Path(sys.argv[1]).write_text(text, encoding="utf-8")
    return int(any(mb >= BUDGET_MB for _, mb, _, _ in rows.values()))


if __name__ == "__main__":
    sys.exit(main())
