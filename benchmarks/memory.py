"""Judge a large softmax, and report the process's peak memory beyond the input and the output.

Usage: python benchmarks/memory.py
"""

import resource
import sys

import numpy as np

import opgold

ROWS, LENGTH = 4096, 32768
BUDGET = 10**9


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def softmax(x):
    """In its output, so that the kernel adds nothing to the peak."""
    y = x - x.max(-1, keepdims=True)
    np.exp(y, out=y)
    y /= y.sum(-1, keepdims=True)
    return y


def main():
    x = np.random.default_rng(0).standard_normal((ROWS, LENGTH), np.float32)
    y = softmax(x)
    before, tensors = peak_bytes(), x.nbytes + y.nbytes
    opgold.assert_conforms("softmax", y, x, dim=-1)
    beyond = peak_bytes() - tensors
    print(f"softmax f32[{ROWS}, {LENGTH}] passed; its input and output take {tensors / 1e6:,.0f} MB")
    print(f"peak beyond them: {beyond / 1e6:,.0f} MB, of which judging added {(peak_bytes() - before) / 1e6:,.0f} MB")
    return int(beyond >= BUDGET)


if __name__ == "__main__":
    sys.exit(main())
