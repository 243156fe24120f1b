"""The correct kernels and the faulty ones. Each applies to the problems that have all the parts that it names."""

import numpy as np

from .kernels import Kernel
from .orders import (
    HalfAccumulators,
    Pairwise,
    Sequential,
    TensorCore,
    backwards,
    every_ninth,
    four_lanes,
    split_in_three,
)

# Each fault is this style with one change.
BASE = "NumPy"

STYLES = {
    BASE: (Kernel(), ""),
    "sequential": (Kernel(Sequential(fused=False)), ""),
    "pairwise, unrounded": (Kernel(Pairwise(), rounds=False), ""),
    "FMA": (Kernel(Sequential()), "multiply-add"),
    "FMA, unrounded": (Kernel(Sequential(), rounds=False), "state"),
    "reversed": (Kernel(Sequential(backwards)), "sum"),
    "split-K": (Kernel(Sequential(split_in_three)), "sum"),
    "4 lanes, unrounded": (Kernel(Sequential(four_lanes), rounds=False), "sum"),
    "stride 9": (Kernel(Sequential(every_ninth)), "sum"),
    "tensor core of 4, 23 bits": (Kernel(TensorCore(4, 23)), "product"),
    "tensor core of 8, 24 bits, unrounded": (Kernel(TensorCore(8, 24), rounds=False), "product"),
    "tensor core of 8, 43 bits": (Kernel(TensorCore(8, 43)), "product"),
    "tensor core of 16, 25 bits, split-K": (Kernel(TensorCore(16, 25, splits=2)), "product"),
    "online softmax": (Kernel(Sequential(), online=True), "softmax"),
    "flash attention": (Kernel(online=True), "attention"),
    "flash attention on tensor cores": (Kernel(TensorCore(16, 25), online=True), "attention"),
    "Welford": (Kernel(Sequential(), welford=True), "variance"),
}

FAULTS = {
    "TF32 operands": (Kernel(operand_bits=11), "multiply-add f32"),
    "bf16 operands": (Kernel(operand_bits=8), "multiply-add wider-than-bf16"),
    "f16 accumulators": (Kernel(HalfAccumulators()), "accumulator"),
    "dropped term": (Kernel(drops_term=True), ""),
    "dropped block of keys": (Kernel(drops_keys=True), "attention"),
    "scale off by 0.1%": (Kernel(scale=1.001), ""),
    "scale off by 1%": (Kernel(scale=1.01), ""),
    "scale off by 5%": (Kernel(scale=1.05), ""),
    "eps of 1e-6": (Kernel(eps=1e-6), "eps"),
    "eps of 1e-3": (Kernel(eps=1e-3), "eps"),
    "n and n − 1 confused": (Kernel(wrong_count=True), "variance"),
    "gelu by tanh": (Kernel(tanh_gelu=True), "gelu"),
}


def applying(table, parts):
    return {name: kernel for name, (kernel, needed) in table.items() if set(needed.split()) <= parts}


def _stale_tail(flat, _rng):
    count = min(8, len(flat) // 2)
    return np.concatenate([flat[: len(flat) - count], flat[len(flat) - 2 * count : len(flat) - count]])


def _few_elements(flat, rng):
    return np.where(np.isin(np.arange(len(flat)), rng.integers(len(flat), size=3)), flat * 1.02, flat)


def _bias(flat, _rng):
    return flat + np.float32(0.002 * np.sqrt(np.mean(np.square(flat, dtype=np.float64))))


# Faults in an output, before its last rounding. They fit every problem, so each trial draws only one.
DAMAGES = {
    "last 8 elements stale": _stale_tail,
    "3 elements off by 2%": _few_elements,
    "bias of 0.2% of the rms": _bias,
}
