from opgold.oracle.backends.onnxruntime_ops import activated, node, of_one_dtype, plain
from opgold.spec.dtypes import Array

dot = plain("MatMul")


def matmul(x: Array, other: Array, activation: str | None) -> Array:
    return activated(dot(x, other), activation)


bmm = mv = matmul


def mm(x: Array, other: Array, bias: Array | None, activation: str | None) -> Array:
    return activated(plain("Gemm")(x, other, bias), activation)


def linear(x: Array, weight: Array, bias: Array | None, activation: str | None) -> Array:
    if x.ndim != 2 or weight.ndim != 2:
        raise NotImplementedError("ONNX's Gemm takes two matrices")
    return activated(plain("Gemm", transB=1)(x, weight, bias), activation)


def einsum(equation: str, tensors: list[Array]) -> Array:
    return node("Einsum", *of_one_dtype(*tensors), equation=equation)
