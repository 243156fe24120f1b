"""ONNX Runtime as a backend, on the CPU. Each function runs one operator; what ours fuse, it runs as a second."""

import ctypes
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from opgold.oracle.backends.peers import Library
from opgold.spec.dtypes import Array, Kind, dtype_of
from opgold.spec.promotion import promote

VALIDATES = False
OPSET, IR_VERSION = 23, 11
helper, runtime = Library("onnx.helper"), Library("onnxruntime")
_errors = Library("onnxruntime.capi.onnxruntime_pybind11_state")
_ACTIVATIONS = {"relu": "Relu", "gelu": "Gelu", "sigmoid": "Sigmoid", "tanh": "Tanh"}


def type_code(dtype: Any) -> int:
    if (own := dtype_of(dtype)).kind is Kind.COMPLEX or own.bits < 8:
        raise NotImplementedError(f"ONNX Runtime takes no plain array of {own}")
    return int(helper.np_dtype_to_tensor_dtype(own.dtype))


@lru_cache(256)
def _session(serialized: bytes, types: tuple[int | None, ...]) -> Any:
    proto = Library("onnx").NodeProto.FromString(serialized)
    given = [
        helper.make_tensor_value_info(name, code, None) for name, code in zip(proto.input, types, strict=True) if name
    ]
    graph = helper.make_graph([proto], "case", given, list(map(helper.make_empty_tensor_value_info, proto.output)))
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()
    try:
        return runtime.InferenceSession(model, options, ["CPUExecutionProvider"])
    except (_errors.NotImplemented, _errors.InvalidGraph, _errors.Fail) as error:
        if isinstance(error, _errors.NotImplemented) or "Type " in str(error):
            raise NotImplementedError(f"ONNX Runtime has no {proto.op_type} for these dtypes") from None
        raise


def array_of(value: Any) -> Array:
    """Its own conversion does not know bf16, fp8 or the packed types."""
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    tensor = Library("onnx").TensorProto(dims=value.shape(), data_type=value.element_type(), raw_data=data)
    return np.array(Library("onnx.numpy_helper").to_array(tensor))


def value_of(x: Array) -> Any:
    """It shares the memory of x, which is row-major."""
    return runtime.OrtValue.ortvalue_from_numpy_with_onnx_type(x.view(f"u{x.itemsize}"), type_code(x.dtype))


def node(kind: str, /, *inputs: Array | None, outputs: int = 1, **attributes: Any) -> Any:
    """None stands for an absent input or attribute. Several outputs are a tuple."""
    (domain, _, name), names = kind.rpartition("."), [f"x{i}" * (x is not None) for i, x in enumerate(inputs)]
    proto = helper.make_node(name, names, [f"y{i}" for i in range(outputs)], domain=domain, **attributes)
    session = _session(proto.SerializeToString(), tuple(None if x is None else type_code(x.dtype) for x in inputs))
    dense = {name: np.array(x, order="C") for name, x in zip(names, inputs, strict=True) if x is not None}
    feed = {name: value_of(x) for name, x in dense.items()}
    try:
        results = tuple(map(array_of, session.run_with_ort_values(None, feed)))
    except Exception as error:
        if "data type is not supported" in str(error):
            raise NotImplementedError(f"ONNX Runtime has no such {name} for these dtypes") from None
        raise
    return results if outputs > 1 else results[0]


def ints(values: Any) -> Array:
    return np.array(values, np.int64)


def of_one_dtype(*operands: Any) -> list[Any]:
    """ONNX promotes nothing, and holds a Python number in the tensors' dtype."""
    dtype = promote([operand for operand in operands if operand is not None])
    arrays = [x if x is None or isinstance(x, np.ndarray) else np.array(x).astype(dtype) for x in operands]
    for operand, x in zip(operands, arrays, strict=True):
        if x is not None and (x.dtype != dtype.dtype or (dtype.is_half and x is not operand and x.item() != operand)):
            raise NotImplementedError("ONNX takes operands of one dtype")
    return arrays


def require_float(x: Array) -> Array:
    if not dtype_of(x.dtype).inexact:
        raise NotImplementedError("ONNX converts no integers to floats")
    return x


def require_axis(x: Array) -> Array:
    if not x.ndim:
        raise NotImplementedError("ONNX has no axis on a tensor of rank 0")
    return x


def require_batch(x: Array, spatial: int) -> Array:
    if x.ndim != spatial + 2:
        raise NotImplementedError("ONNX needs a batch axis and a channel axis")
    return x


def plain(kind: str, **attributes: Any) -> Callable[..., Array]:
    """For an op that takes only operands."""
    return lambda *operands: node(kind, *of_one_dtype(*operands), **attributes)


def of_floats(kind: str, **attributes: Any) -> Callable[..., Array]:
    return lambda x, *others: plain(kind, **attributes)(require_float(x), *others)


def activated(y: Array, activation: str | None) -> Array:
    if activation == "gelu_tanh":
        return node("Gelu", y, approximate="tanh")
    if activation == "silu":
        return node("com.microsoft.QuickGelu", y, alpha=1.0)
    if activation and activation not in _ACTIVATIONS:
        raise NotImplementedError(f"ONNX Runtime has no {activation}")
    return node(_ACTIVATIONS[activation], require_float(y)) if activation else y


def held_as_f32(x: Array, value: float) -> float:
    """ONNX's attributes have 32 bits, which would spoil an f64 result."""
    if x.dtype == np.float64 and float(np.float32(value)) != value:
        raise NotImplementedError("ONNX holds this setting in f32")
    return float(value)
