"""Products, norms, losses and Fourier transforms."""

from functools import partial
from typing import Any

import numpy as np

from opgold.oracle.programs.importers.onnx.builder import Ops, Translation, refuse
from opgold.oracle.programs.importers.onnx.files import dtype_of_code
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.dtypes import dtype_of


def gemm(
    g: Ops, a: Symbol, b: Symbol, c: Symbol | None = None, *, alpha: float = 1.0, beta: float = 1.0, transA: int = 0,
    transB: int = 0, broadcast: int = 1,  # noqa: ARG001 - without it, the shapes are equal anyway.
) -> Symbol:  # fmt: skip
    bias, transposes = (
        g.times(c, beta) if c and beta else None,
        {"transpose_a": bool(transA), "transpose_b": bool(transB)},
    )
    if alpha == 1:
        return g.matmul(a, b, bias, **transposes)
    return g.plus(g.mul(g.matmul(a, b, **transposes), alpha), bias)


def statistics(g: Ops, x: Symbol, axis: int, epsilon: float, *, centred: bool) -> tuple[Symbol, Symbol]:
    """The mean and the reciprocal deviation that a norm may also give."""
    axes, wide = list(range(axis % x.ndim, x.ndim)), g.as_type(x, np.float32)
    squares = g.var(wide, axes, 0, True) if centred else g.mean(g.square(wide), axes, True)
    return g.mean(wide, axes, True), g.rsqrt(g.add(squares, epsilon))


def normalized(op: str, g: Ops, x: Symbol, weight: Symbol, bias: Symbol | None, axis: int, epsilon: float) -> Symbol:
    shape = x.shape[axis:]
    if all(each is None or (each.shape, each.dtype) == (shape, x.dtype) for each in (weight, bias)):
        return g.call(op, x, shape, weight, bias, epsilon)
    return g.plus(g.mul(g.as_type(g.call(op, x, shape, eps=epsilon), weight.dtype), weight), bias)


def _layer_norm(
    g: Ops, x: Symbol, weight: Symbol, bias: Symbol | None = None, *, axis: int = -1, epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Any:  # fmt: skip
    y = normalized("layer_norm", g, x, weight, bias, axis, epsilon)
    if not g.wants(1, 2):
        return y
    return y, *(g.as_type(each, dtype_of_code(stash_type)) for each in statistics(g, x, axis, epsilon, centred=True))


def rms_norm(g: Ops, x: Symbol, weight: Symbol, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1) -> Any:
    y = normalized("rms_norm", g, x, weight, None, axis, epsilon)
    if not g.wants(1):
        return y
    return y, g.as_type(statistics(g, x, axis, epsilon, centred=False)[1], dtype_of_code(stash_type))


def _batch_norm(
    g: Ops, x: Symbol, weight: Symbol, bias: Symbol, mean: Symbol, var: Symbol, *, epsilon: float = 1e-5,
    momentum: float = 0.9, training_mode: int = 0, spatial: int = 1, is_test: int = 1,
) -> Any:  # fmt: skip
    refuse(not (spatial and is_test) or (g.wants(1) and not training_mode), "this form from before opset 14")
    if not training_mode:
        return g.batch_norm(x, weight, bias, mean, var, epsilon)
    axes = [0, *range(2, x.ndim)]
    pairs = (mean, g.mean(x, axes)), (var, g.var(x, axes, 0))
    running = (g.add(g.mul(old, momentum), g.as_type(new, old.dtype), 1 - momentum) for old, new in pairs)
    return g.batch_norm(x, weight, bias, eps=epsilon), *running


def _group_norm(
    g: Ops, x: Symbol, weight: Symbol, bias: Symbol, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Symbol:
    """Before opset 21, a group's channels share their weight and bias."""
    refuse(stash_type != 1, "another stash_type")
    if g.opset < 21:
        weight, bias = (g.repeat_interleave(each, x.shape[1] // num_groups) for each in (weight, bias))
    return g.group_norm(x, num_groups, weight, bias, eps=epsilon)


def _lp_norm(g: Ops, x: Symbol, *, axis: int = -1, p: int = 2) -> Symbol:
    return g.normalize(x, p, axis, dtype_of(x.dtype).compute.smallest_normal)


def _local_response(
    g: Ops, x: Symbol, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Symbol:
    wide = g.as_type(x, dtype_of(x.dtype).compute)
    squares = g.pad(g.reshape(g.square(wide), [x.shape[0], 1, x.shape[1], -1]), [0, 0, (size - 1) // 2, size // 2])
    means = g.reshape(g.avg_pool(squares, [size, 1], [1, 1]), x.shape)
    return g.as_type(g.div(wide, g.pow(g.add(g.mul(means, alpha), bias), beta)), x.dtype)


def _loss(
    op: str, g: Ops, x: Symbol, target: Symbol, weight: Symbol | None = None, *, ignore_index: int | None = None,
    reduction: str = "mean",
) -> Any:  # fmt: skip
    g.indexes(target, x.shape[1])
    return g.call(op, x, target, weight, ignore_index, reduction), g.log_softmax(x, 1) if g.wants(1) else None


def _as_pairs(g: Ops, spectrum: Symbol, dtype: Any) -> Symbol:
    return g.as_type(g.stack([g.real(spectrum), g.imag(spectrum)], -1), dtype)


def _stft(g: Ops, x: Symbol, step: Symbol, window: Any = None, length: Any = None, *, onesided: int = 1) -> Symbol:
    refuse(x.ndim == 3 and x.shape[-1] != 1, "a complex signal")
    size, signal = window.shape[0] if length is None else g.number(length, "frame length"), g.shaped(x, x.shape[:2])
    spectrum = g.stft(signal, size, g.number(step, "frame step"), window=window, center=False, onesided=bool(onesided))
    return _as_pairs(g, g.transpose(spectrum, 1, 2), x.dtype)


def _dft(g: Ops, x: Symbol, length: Any = None, axis: Any = None, *, onesided: int = 0, inverse: int = 0) -> Symbol:
    refuse(inverse or not onesided or x.shape[-1] != 1, "anything but the one-sided forward transform of a real signal")
    axis = (g.number(axis, "axis") if axis is not None else 1 if g.opset < 20 else -2) % x.ndim
    spectrum = g.rfft(g.transpose(g.select(x, -1, 0), axis, -1), g.number(length, "length"))
    return _as_pairs(g, g.transpose(spectrum, axis, -1), x.dtype)


NODES: dict[str, Translation] = {
    "MatMul": lambda g, a, b: g.matmul(a, b),
    "Gemm": gemm,
    "Einsum": lambda g, *tensors, equation: g.einsum(equation, list(tensors)),
    "LayerNormalization": _layer_norm,
    "RMSNormalization": rms_norm,
    "BatchNormalization": _batch_norm,
    "InstanceNormalization": lambda g, x, weight, bias, *, epsilon=1e-5: g.instance_norm(x, weight, bias, eps=epsilon),
    "GroupNormalization": _group_norm,
    "LpNormalization": _lp_norm,
    "LRN": _local_response,
    "NegativeLogLikelihoodLoss": partial(_loss, "nll_loss"),
    "SoftmaxCrossEntropyLoss": partial(_loss, "cross_entropy"),
    "STFT": _stft,
    "DFT": _dft,
}
