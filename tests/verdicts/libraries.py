"""The problems in PyTorch and ONNX Runtime, and the two rules that opgold is compared with."""

from functools import cache

import numpy as np
import onnx.parser
import onnxruntime
import torch
from torch.nn import functional

from .problems import block_of, fused_attention, unrolled_recurrence

TORCH_DTYPES = {"f64": torch.float64, "f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def _layer_norm(x, gain, bias):
    return functional.layer_norm(x, gain.shape, gain, bias)


def _attention(query, key, value):
    return functional.scaled_dot_product_attention(query[None], key[None], value[None])[0]


def _mlp(x, up, down):
    return functional.gelu(x @ up) @ down


def _gated_delta(*tensors):
    dtype = tensors[0].dtype
    query, key, value, beta, gate = (x[0, :, 0].to(torch.promote_types(dtype, torch.float32)) for x in tensors)
    state, rows = key.new_zeros(key.shape[1], value.shape[1]), []
    for t in range(len(key)):
        state = gate[t].exp() * state
        state = state + beta[t] * torch.outer(key[t], value[t] - key[t] @ state)
        rows.append(key.shape[1] ** -0.5 * query[t] @ state)
    return torch.stack(rows)[None, :, None].to(dtype), state[None, None].to(dtype)


# In float64 these give the truth.
PLAIN = {
    "matmul": torch.matmul,
    "conv2d": functional.conv2d,
    "sum": lambda x: x.sum(-1),
    "mean": lambda x: x.mean(-1),
    "var": lambda x: x.var(-1),
    "cumsum": lambda x: x.cumsum(-1),
    "softmax": lambda x: x.softmax(-1),
    "layer_norm": _layer_norm,
    "rms_norm": lambda x, gain: functional.rms_norm(x, gain.shape, gain, 1e-5),
    "attention": fused_attention,
    "fused_attention": fused_attention,
    "cross_entropy": functional.cross_entropy,
    "mse_loss": functional.mse_loss,
    "gated_delta": _gated_delta,
    "unrolled_recurrence": unrolled_recurrence,
    "mlp": _mlp,
    "block": block_of(_layer_norm, fused_attention, _mlp),
}
WITH_ATTENTION_OP = {
    "attention": _attention,
    "fused_attention": _attention,
    "block": block_of(_layer_norm, _attention, _mlp),
}

_LAST_AXIS = "axis = Constant<value = int64[1] {-1}>()"
_ATTENTION = """keys = Transpose<perm = [0, 2, 1]>(b) scores = MatMul(a, keys) scale = Constant<value_float = 0.125>()
    scaled = Mul(scores, scale) weights = Softmax(scaled) y = MatMul(weights, c)"""
GRAPHS = {
    "matmul": "y = MatMul(a, b)",
    "conv2d": "y = Conv(a, b)",
    "sum": f"{_LAST_AXIS} y = ReduceSum<keepdims = 0>(a, axis)",
    "mean": f"{_LAST_AXIS} y = ReduceMean<keepdims = 0>(a, axis)",
    "cumsum": f"{_LAST_AXIS} y = CumSum(a, axis)",
    "softmax": "y = Softmax(a)",
    "layer_norm": "y = LayerNormalization(a, b, c)",
    "rms_norm": "y = RMSNormalization(a, b)",
    "attention": _ATTENTION,
    "fused_attention": _ATTENTION,
    "cross_entropy": "y = SoftmaxCrossEntropyLoss(a, b)",
    "mlp": "hidden = MatMul(a, b) active = Gelu(hidden) y = MatMul(active, c)",
}


def _tensor(x, dtype):
    return torch.from_numpy(x) if x.dtype.kind == "i" else torch.tensor(x.astype(np.float64)).to(TORCH_DTYPES[dtype])


def in_torch(function, inputs, dtype):
    """The outputs, widened to float64."""
    outputs = function(*(_tensor(x, dtype) for x in inputs))
    return tuple(y.double().numpy() for y in (outputs if isinstance(outputs, tuple) else [outputs]))


@cache
def _onnx_runner(name, signature):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    text = f'<ir_version: 10, opset_import: ["": 23]> graph ({signature}) => (float[] y) {{ {GRAPHS[name]} }}'
    return onnxruntime.InferenceSession(onnx.parser.parse_model(text).SerializeToString(), options)


def in_onnx_runtime(name, inputs):
    feed = dict(zip("abc", inputs, strict=False))
    signature = ", ".join(f"{'int64' if x.dtype.kind == 'i' else 'float'}{list(x.shape)} {n}" for n, x in feed.items())
    return tuple(_onnx_runner(name, signature).run(None, feed))


def is_close(outputs, rounded_truth, dtype):
    try:
        torch.testing.assert_close(*([_tensor(y, dtype) for y in each] for each in (outputs, rounded_truth)))
    except AssertionError:
        return False
    return True


def is_within_twice(outputs, plain, truth):
    return all(
        np.abs(got.astype(np.float64) - true).max() <= 2 * np.abs(baseline - true).max()
        for got, baseline, true in zip(outputs, plain, truth, strict=True)
    )
