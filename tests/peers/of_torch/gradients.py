"""Autograd through elementwise ops, scans, indexing and products. A forward fault that it shares lists both names."""

import numpy as np

from opgold.spec.dtypes import dtype_of
from peers.fault import Example, Fault, backward

NUMERIC = ("value", "inf", "nan")


def f32(*values):
    return np.float32(values)


def has_a_narrower_operand(call):
    floats = (dtype_of(x.dtype) for name, x in call.tensors() if name in call.op.forward.params)
    return any(each.inexact and each.dtype.itemsize < call.dtype.dtype.itemsize for each in floats)


def is_under_equal_bounds(call):
    low, high = call["min"], call["max"]
    return low is not None and high is not None and np.any((low == high) & (call["x"] < low))


def product_leaves_the_range(call):
    sizes = (np.abs(call["grad"].astype(float) * np.asarray(call[name], float)) for name in ("x", "other"))
    return any(((size > call.dtype.largest) | (size > 0) & (size < call.dtype.smallest_normal)).any() for size in sizes)


def is_shorter_than_eps(call):
    vectors = np.broadcast_arrays(call["x"].astype(float), call["x2"].astype(float))
    return any((np.linalg.norm(np.atleast_1d(x), axis=call["dim"]) <= call["eps"]).any() for x in vectors)


FAULTS = [
    Fault(
        backward("scatter scatter_add scatter_reduce"),
        lambda call, v: v.kind == "error" and call.shape("src") != call.shape("index"),
        "The source may be larger than the index, but its gradient must have the shape of the index",
        "ones(2).scatter_add(0, tensor([0]), ones(2, requires_grad=True)).sum().backward()",
    ),
    Fault(
        backward("index_fill"),
        lambda call, v: v.kind == "error" and (call["indices"] < 0).any(),
        "The gradient of the value goes through `index_select`, which takes no negative index",
        "ones(2).index_fill(0, tensor([-1]), ones((), requires_grad=True)).sum().backward()",
    ),
    Fault(
        backward("cumsum cumprod"),
        lambda call, v: v.kind in NUMERIC and call["x"].itemsize < call["grad"].itemsize,
        "The incoming gradient is rounded to the dtype of x first, so the wider `dtype` is not used",
        """
        x = ones(2, requires_grad=True)
        x.cumsum(0, dtype=torch.double).backward(tensor([1 + 2**-30, -1], dtype=torch.double))
        x.grad[0]
        """,
        "(1 + mpf(2) ** -30) - 1",
        example=Example("cumsum_backward", [np.float64([1 + 2**-30, -1]), f32(1, 1), 0], 0, {"dtype": "f64"}),
    ),
    Fault(
        backward("pow xlog1py atan2"),
        lambda call, v: v.kind in NUMERIC and has_a_narrower_operand(call),
        "A step on one operand alone, such as 1 + other, is taken in that operand's narrower dtype",
        """
        x = tensor([1024.0], requires_grad=True)
        x.pow(tensor([2**-12]).half()).backward()
        x.grad[0]
        """,
        "2**-12 * mpf(1024) ** (2**-12 - 1)",
        example=Example("pow_backward", [f32(1), f32(1024), np.float16([2**-12])], 2**-22),
    ),
    Fault(
        backward("clamp"),
        lambda call, v: v.kind in NUMERIC and is_under_equal_bounds(call),
        "Where x is below two equal bounds, neither of them gets the gradient",
        """
        bound = ones((), requires_grad=True)
        tensor(0.0).clamp(bound, bound).backward()
        bound.grad
        """,
        "diff(lambda bound: min(max(0, bound), bound), 1)",
    ),
    Fault(
        backward("clamp"),
        lambda _, v: "doesn't match the broadcast shape" in v.detail,
        "The gradient of a bound fails where the other bound has more elements than both it and x",
        "ones(1).clamp(ones(1, requires_grad=True), ones(2)).sum().backward()",
    ),
    Fault(
        backward("var std"),
        lambda call, v: v.kind in NUMERIC and call["correction"] * call["grad"].size > call["x"].size,
        "It divides by n - correction even where that is negative, though the forward pass divides by 0",
        """
        x = tensor([[1.0, 0]], requires_grad=True)
        x.var(1, correction=3).backward()
        x.grad[0, 0]
        """,
        "inf", convention=True,
    ),
    Fault(
        backward("copysign"),
        lambda call, v: v.kind == "nan" and np.isinf(call["x"]).any(),
        "It takes the sign as y / x, which is NaN for an infinity",
        """
        x = tensor(inf, requires_grad=True)
        x.copysign(-1).backward()
        x.grad
        """,
        "-1", example=Example("copysign_backward", [f32(1), f32(np.inf), -1], np.nan),
    ),
    Fault(
        backward("pdist"),
        lambda call, v: v.kind == "nan" and call["p"] == np.inf and np.isinf(call["x"]).any(),
        "Under the maximum norm, the element that makes a distance infinite gets NaN, and not its sign",
        """
        x = tensor([[0, -inf], [1, 2]], requires_grad=True)
        torch.pdist(x, inf).backward(ones(1))
        x.grad[0, 1]
        """,
        "-1",
    ),
    Fault(
        backward("hypot"),
        lambda call, v: v.kind in NUMERIC and product_leaves_the_range(call),
        "It multiplies by x before it divides by y, and that product may overflow or underflow",
        """
        x = tensor(2.0**127, requires_grad=True)
        x.hypot(ones(())).backward(tensor(2.0))
        x.grad
        """,
        "2 * 2**127 / hypot(2**127, 1)", example=Example("hypot_backward", [f32(2), f32(2**127), f32(1)], np.inf),
    ),
    Fault(
        backward("norm"),
        lambda call, v: v.kind == "nan" and call["p"] < 0 and (call["x"] == 0).any(),
        "Beside a zero, a norm of negative order is 0. A tiny element's power then overflows, and is multiplied by 0",
        """
        x = tensor([0, 2.0**-100], requires_grad=True)
        torch.linalg.vector_norm(x, -1).backward()
        x.grad[1]
        """,
        "0",
    ),
    Fault(
        backward("cosine_similarity"),
        lambda call, v: v.kind in NUMERIC and is_shorter_than_eps(call),
        "A length is raised to eps out of autograd's sight, so the gradient still goes through the length",
        """
        x = ones(1, requires_grad=True)
        F.cosine_similarity(x, tensor([8.0]), 0, eps=2).backward()
        x.grad[0]
        """,
        "diff(lambda x: x * 8 / (max(x, 2) * 8), 1)",
        example=Example("cosine_similarity_backward", [np.float32(1), f32(1), f32(8), 0, 2], 0.25),
    ),
]  # fmt: skip
