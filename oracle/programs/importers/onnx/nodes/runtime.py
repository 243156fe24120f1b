"""The operators into which ONNX Runtime fuses a graph of floats. Its attention is in attention.py."""

from collections.abc import Sequence
from typing import Any

from opgold.oracle.programs.importers.onnx.builder import Ops, Translation, refuse
from opgold.oracle.programs.importers.onnx.nodes import elementwise, layers, windows
from opgold.oracle.programs.tracing import Symbol

_ACTIVATION_SETTINGS = {"Clip": ("min", "max"), "Selu": ("alpha", "gamma")}


def _activated(g: Ops, y: Symbol, activation: str | None, settings: Sequence[float]) -> Symbol:
    if not activation:
        return y
    refuse(activation not in elementwise.NODES, f"the activation {activation}")
    names = _ACTIVATION_SETTINGS.get(activation, ("alpha", "beta"))
    return elementwise.NODES[activation](g, y, **dict(zip(names, settings, strict=False)))


def _fused_conv(
    g: Ops, x: Symbol, weight: Symbol, bias: Symbol | None = None, residual: Symbol | None = None, *,
    activation: str | None = None, activation_params: Sequence[float] = (), **options: Any,
) -> Symbol:  # fmt: skip
    return _activated(g, g.plus(windows.conv(g, x, weight, bias, **options), residual), activation, activation_params)


def _fused_gemm(g: Ops, *inputs: Symbol, activation: str | None = None, **options: Any) -> Symbol:
    keys = [key for name in ("alpha", "beta", "gamma") if (key := f"activation_{name}") in options]
    settings = [options.pop(key) for key in keys]
    return _activated(g, layers.gemm(g, *inputs, **options), activation, settings)


def _fused_matmul(
    g: Ops, a: Symbol, b: Symbol, *, alpha: float = 1.0, transA: int = 0, transB: int = 0, transBatchA: int = 0,
    transBatchB: int = 0,
) -> Symbol:  # fmt: skip
    def batches_first(x: Symbol, wanted: int) -> Symbol:
        return g.permute(x, [*range(1, x.ndim - 1), 0, x.ndim - 1]) if wanted else x

    transposes = {"transpose_a": bool(transA) and a.ndim > 1, "transpose_b": bool(transB) and b.ndim > 1}
    return g.times(g.matmul(batches_first(a, transBatchA), batches_first(b, transBatchB), **transposes), alpha)


def _skip_norm(
    op: str, g: Ops, x: Symbol, skip: Symbol, weight: Symbol, bias: Any, skip_bias: Any, epsilon: float
) -> Any:
    total = g.plus(g.add(x, skip), skip_bias)
    statistics = layers.statistics(g, total, -1, epsilon, centred=op == "layer_norm") if g.wants(1, 2) else (None, None)
    return layers.normalized(op, g, total, weight, bias, -1, epsilon), *statistics, total


def _embed_norm(
    g: Ops, ids: Symbol, segments: Symbol | None, words: Symbol, places: Symbol, kinds: Symbol | None, weight: Symbol,
    bias: Symbol, mask: Symbol | None = None, positions: Symbol | None = None, *, epsilon: float = 1e-12,
    mask_index_type: int = 1,  # noqa: ARG001 - it only says whether the lengths are wanted.
) -> tuple[Symbol, ...]:  # fmt: skip
    def rows(index: Symbol, table: Symbol) -> Symbol:
        g.indexes(index, table.shape[0])
        return g.embedding(index, table)

    total = g.add(rows(ids, words), rows(positions, places) if positions else g.narrow(places, 0, 0, ids.shape[1]))
    total = g.add(total, rows(segments, kinds)) if segments and kinds else total
    lengths = g.sum(g.eq(mask, 1), [1], dtype="i32") if mask else g.zeros(ids.shape[:1], "i32")
    return layers.normalized("layer_norm", g, total, weight, bias, -1, epsilon), lengths, total


_OWN: dict[str, Translation] = {
    "Gelu": lambda g, x: g.gelu(x),
    "BiasGelu": lambda g, x, bias: g.gelu(g.add(x, bias)),
    "FastGelu": lambda g, x, bias=None: g.gelu(g.plus(x, bias), "tanh"),
    "QuickGelu": lambda g, x, *, alpha=1.702: elementwise.swish(g, x, alpha=alpha),
    "FusedConv": _fused_conv,
    "FusedGemm": _fused_gemm,
    "FusedMatMul": _fused_matmul,
    "SkipLayerNormalization": lambda g, x, skip, weight, bias=None, skip_bias=None, *, epsilon=1e-12: _skip_norm(
        "layer_norm", g, x, skip, weight, bias, skip_bias, epsilon
    ),
    "SkipSimplifiedLayerNormalization": lambda g, x, skip, weight, skip_bias=None, *, epsilon=1e-12: _skip_norm(
        "rms_norm", g, x, skip, weight, None, skip_bias, epsilon
    ),
    "EmbedLayerNormalization": _embed_norm,
}
NODES: dict[str, Translation] = {
    "SimplifiedLayerNormalization": layers.rms_norm,  # ONNX Runtime puts it in the standard's domain.
    **{f"com.microsoft.{kind}": translation for kind, translation in _OWN.items()},
}
