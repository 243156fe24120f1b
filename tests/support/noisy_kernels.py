"""Right kernels, and kernels with faults so slight that on some data only the noise test finds them."""

from typing import Any, NamedTuple

import numpy as np
from ml_dtypes import bfloat16, float8_e4m3fn


class Subject(NamedTuple):
    op: Any
    dtype: str
    shapes: list | dict
    kernels: dict  # One is called `right`.
    slab_elements: int | None = None


def product(change=lambda y: y, operands=None):
    def matmul(x, other):
        wide = np.complex128 if x.dtype.kind == "c" else np.float64
        left, right = (each.astype(operands or wide).astype(wide) for each in (x, other))
        return change(left @ right).astype(x.dtype)

    return matmul


def scaled(error):
    return lambda y: y * (1 + error)


def last_is(change):
    def changed(y):
        y.flat[-1] = change(y.flat[-1])
        return y

    return changed


def layers(x, w, v):
    for _ in range(6):
        x = ((x @ w).rms_norm() @ v).rms_norm()
    return x


def layered(change=lambda y: y, dtype=np.float32):
    def normed(y):
        return y / np.sqrt((y * y).mean(-1, keepdims=True) + np.finfo(np.float32).eps)

    def kernel(x, w, v):
        y = x.astype(float)
        for _ in range(6):
            y = normed(normed(y @ w.astype(float)) @ v.astype(float))
        return change(y).astype(dtype)

    return kernel


def layers_to_fp8(x, w, v):
    return layers(x, w, v).cast("f8e4m3")


def two_outputs(x, w):
    return x.abs(), x @ w


def second(change=lambda y: y):
    return lambda x, w: (np.abs(x), product(change)(x, w))


def rms_gradients(of_weight=lambda y: y):
    def rms_norm_backward(grad, x, weight, saved_rstd, **_):
        g, w, rstd = (each.astype(float) for each in (grad, weight, saved_rstd))
        normed = x * rstd
        dx = rstd * (g * w - normed * (g * w * normed).mean(-1, keepdims=True))
        return dx.astype(x.dtype), of_weight((g * normed).sum(0)).astype(weight.dtype)

    return rms_norm_backward


def products(dtype, rows, terms, slab_elements=None, **faults):
    return Subject("matmul", dtype, [[rows, terms], [terms, rows]], {"right": product(), **faults}, slab_elements)


LAYERS = [[4, 64], [64, 64], [64, 64]]
SUBJECTS = {
    "f32": products(
        "f32",
        6,
        8192,
        scale=product(scaled(1e-3)),
        bf16=product(operands=bfloat16),
        few=product(last_is(scaled(1e-3))),
    ),
    "f64": products("f64", 4, 1024, scale=product(scaled(1e-13))),
    "f16": products("f16", 4, 8192, few=product(last_is(scaled(2e-2)))),
    "bf16": products("bf16", 12, 8192, slope=product(scaled(8e-3))),
    "complex tiles": products("complex64", 12, 512, 64, few=product(last_is(lambda y: y + 1e-4j * abs(y)))),
    "tiles": products("f32", 24, 1024, 128, scale=product(scaled(1e-4)), few=product(last_is(scaled(1e-4)))),
    "two outputs": Subject(
        two_outputs, "f32", [[8, 2048], [2048, 8]], {"right": second(), "scale": second(scaled(1e-4))}
    ),
    # Each gradient has slabs of its own, in which the other's region is empty.
    "gradients": Subject(
        "rms_norm_backward",
        "f32",
        {"x": [768, 12], "weight": [12]},
        {"right": rms_gradients(), "scale": rms_gradients(of_weight=scaled(5e-5))},
        2048,
    ),
    "fp8": Subject(
        layers_to_fp8,
        "f32",
        LAYERS,
        {"right": layered(dtype=float8_e4m3fn), "scale": layered(scaled(0.05), float8_e4m3fn)},
    ),
    "unbounded": Subject(
        layers,
        "f32",
        LAYERS,
        {
            "right": layered(),
            "scale": layered(scaled(1e-2)),
            "nan": layered(last_is(lambda _: np.nan)),
            "inf": layered(last_is(lambda _: np.inf)),
        },
    ),
}
