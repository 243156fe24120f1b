"""The workloads of the common ops, for any shape."""

from functools import partial
from math import prod

import numpy as np
import torch
from torch.nn import functional

from workloads.workload import Node, Workload, mask, places, positive, whole, written

_AFFINE = "x", "weight", "bias"
_REDUCERS = {"sum": "ReduceSum", "mean": "ReduceMean", "amax": "ReduceMax", "norm": "ReduceL2"}


def unary(op, shape):
    in_torch = getattr(torch, op, None) or getattr(functional, op)
    node = Node("Swish") if op == "silu" else Node(op.capitalize())
    return Workload(op, {"x": positive(*shape) if op in ("log", "sqrt") else shape}, in_torch, node)


def binary(op, shape, other=None):
    kinds = {"add": "Add", "sub": "Sub", "mul": "Mul", "div": "Div", "maximum": "Max", "fmod": "Mod"}
    node = Node(kinds[op], ("x", "other"), {"fmod": 1} if op == "fmod" else {}) if op in kinds else None
    divides = op in ("div", "fmod", "remainder", "floor_divide")
    tensors = {"x": shape, "other": positive(*other or shape) if divides else other or shape}
    return Workload(op, tensors, getattr(torch, op), node, note=f"with {written(other)}" if other else "")


def cast(shape):
    node = Node("Cast", attributes={"to": 10})
    return Workload("cast", {"x": shape}, torch.Tensor.half, node, {"target": "f16"}, "to f16")


def where(shape):
    tensors = {"x": mask(*shape), "input": shape, "other": shape}
    return Workload("where", tensors, torch.where, Node("Where", tuple(tensors)))


def reduction(op, shape, axis=None):
    in_torch = torch.linalg.vector_norm if op == "norm" else getattr(torch, op)
    is_long = (prod(shape) if axis is None else shape[axis]) > 1 << 14 and op in ("sum", "mean", "norm")
    tensors = {"x": whole(*shape) if is_long else shape}
    if axis is None:
        return Workload(op, tensors, in_torch, Node(_REDUCERS[op], attributes={"keepdims": 0}))
    node = Node(_REDUCERS[op], ("x", np.array([axis])), {"keepdims": 0}) if op in _REDUCERS else None
    if op == "argmax":
        node = Node("ArgMax", attributes={"axis": axis, "keepdims": 0})
    return Workload(op, tensors, lambda x: in_torch(x, dim=axis), node, {"dims": [axis]}, f"axis {axis}")


def cumsum(shape, axis):
    node = Node("CumSum", ("x", np.array(axis)))
    return Workload("cumsum", {"x": shape}, lambda x: x.cumsum(axis), node, {"dim": axis}, f"axis {axis}")


def topk(shape, k):
    node = Node("TopK", ("x", np.array([k])), outputs=2)
    return Workload("topk", {"x": shape}, lambda x: x.topk(k), node, {"k": k}, f"k {k}")


def sort(shape):
    return Workload("sort", {"x": shape}, torch.sort, Node("TopK", ("x", np.array(shape[-1:])), {"largest": 0}, 2))


def softmax(shape, axis=-1, op="softmax"):
    node, in_torch = Node(op.title().replace("_", ""), attributes={"axis": axis}), getattr(torch, op)
    return Workload(op, {"x": shape}, lambda x: in_torch(x, axis), node, {"dim": axis}, f"axis {axis}" * (axis >= 0))


def layer_norm(shape):
    row = shape[-1:]
    tensors, node = {"x": shape, "weight": row, "bias": row}, Node("LayerNormalization", _AFFINE)
    return Workload("layer_norm", tensors, lambda x, w, b: torch.layer_norm(x, row, w, b), node)


def rms_norm(shape):
    row, node = shape[-1:], Node("RMSNormalization", _AFFINE[:2])
    tensors = {"x": shape, "weight": row}
    return Workload("rms_norm", tensors, lambda x, w: torch.rms_norm(x, row, w, 1e-5), node, {"eps": 1e-5})


def group_norm(shape, groups):
    tensors, settings = {"x": shape, "weight": shape[1:2], "bias": shape[1:2]}, {"num_groups": groups}
    node = Node("GroupNormalization", _AFFINE, settings)
    return Workload("group_norm", tensors, lambda x, w, b: torch.group_norm(x, groups, w, b), node, settings)


def matmul(x, other):
    node = Node("MatMul", ("x", "other"))
    return Workload("matmul", {"x": x, "other": other}, torch.matmul, node, note=f"to {other[-1]}")


def linear(rows, inputs, outputs):
    node, tensors = Node("Gemm", ("x", "weight"), {"transB": 1}), {"x": (rows, inputs), "weight": (outputs, inputs)}
    return Workload("linear", tensors, functional.linear, node, note=f"to {outputs}", constants=("weight",))


def conv(x, weight, stride=1):
    rank, padding, groups = len(x) - 2, weight[-1] // 2, x[1] // weight[1]
    in_torch = getattr(torch, f"conv{rank}d")
    return Workload(
        f"conv{rank}d",
        {"x": x, "weight": weight, "bias": weight[:1]},
        lambda *tensors: in_torch(*tensors, stride, padding, 1, groups),
        Node("Conv", _AFFINE, {"strides": [stride] * rank, "pads": [padding] * 2 * rank, "group": groups}),
        {"stride": stride, "padding": padding, "groups": groups},
        f"weight {written(weight)}" + f", stride {stride}" * (stride > 1),
        constants=("weight", "bias"),
    )


def pool(op, shape, size, stride, padding=0):
    window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [padding] * 4}
    node = Node("MaxPool", attributes=window, outputs=1 + op.endswith("indices"))
    if op == "avg_pool2d":
        node = Node("AveragePool", attributes=window | {"count_include_pad": 1})
    settings, in_torch = {"kernel_size": size, "stride": stride, "padding": padding}, getattr(functional, op)
    note = f"{size}×{size}, stride {stride}"
    return Workload(op, {"x": shape}, lambda x: in_torch(x, size, stride, padding), node, settings, note)


def attention(queries, keys=None, causal=False):
    return Workload(
        "scaled_dot_product_attention",
        {"x": queries, "key": keys or queries, "value": keys or queries},
        partial(functional.scaled_dot_product_attention, is_causal=causal, enable_gqa=keys is not None),
        Node("Attention", ("x", "key", "value"), {"is_causal": int(causal)}),
        {"is_causal": causal},
        f"over {written(keys[1:3])} keys" if keys else "causal" * causal,
    )


def embedding(count, table):
    tensors, node = {"x": places(table[0], count), "weight": table}, Node("Gather", ("weight", "x"))
    return Workload("embedding", tensors, lambda x, w: torch.embedding(w, x), node, note=f"rows of {table[1]}")


def gather(shape):
    tensors = {"x": shape, "index": places(shape[1], *shape)}
    node = Node("GatherElements", tuple(tensors), {"axis": 1})
    return Workload("gather", tensors, lambda x, index: x.gather(1, index), node, {"dim": 1})


def concat(shape, axis):
    tensors = {"first": shape, "second": shape}
    node, settings = Node("Concat", tuple(tensors), {"axis": axis}), {"dim": axis}
    note = f"twice, axis {axis}"
    return Workload("concat", tensors, lambda *xs: torch.cat(xs, axis), node, settings, note, listed_as="tensors")
