"""`requantize` against the kernels of LiteRT, which was TensorFlow Lite."""

import math

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import opgold

TYPES = {"int8": schema.TensorType.INT8, "int32": schema.TensorType.INT32}


def table(kind, **fields):
    made = getattr(schema, f"{kind}T")()
    vars(made).update(fields)
    return made


def run_layer(operator, options, tensors):
    """Each tensor is an array, its scales and a zero point: the input, the constants, and the output."""
    buffers = [table("Buffer"), *(table("Buffer", data=x.ravel().view("u1")) for x, _, _ in tensors[1:-1])]
    described = [
        table(
            "Tensor", shape=x.shape, type=TYPES[x.dtype.name], buffer=place % len(buffers),
            quantization=table("QuantizationParameters", scale=list(scales), zeroPoint=[zero] * len(scales)),
        )
        for place, (x, scales, zero) in enumerate(tensors)
    ]  # fmt: skip
    last, kind = len(tensors) - 1, getattr(schema.BuiltinOptions, type(options).__name__[:-1])
    node = table("Operator", inputs=list(range(last)), outputs=[last], builtinOptionsType=kind, builtinOptions=options)
    graph = table("SubGraph", tensors=described, inputs=[0], outputs=[last], operators=[node])
    code = table("OperatorCode", builtinCode=operator, deprecatedBuiltinCode=operator, version=3)
    builder = flatbuffers.Builder()
    model = table("Model", version=3, operatorCodes=[code], subgraphs=[graph], buffers=buffers)
    builder.Finish(model.Pack(builder), b"TFL3")
    interpreter = Interpreter(
        model_content=bytes(builder.Output()), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, tensors[0][0])
    interpreter.invoke()
    return interpreter.get_tensor(last)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_a_convolution_is_integer_sums_rounded_twice(backend):
    rng = np.random.default_rng(0)
    x, weight = rng.integers(-128, 128, (2, 9, 9, 2), "i1"), rng.integers(-4, 5, (16, 3, 3, 2), "i1")
    bias, scales = rng.integers(-99, 99, 16, "i4"), rng.uniform(0.02, 0.2, 16).astype("f4")
    options = table("Conv2DOptions", padding=schema.Padding.SAME, strideW=1, strideH=1)
    tensors = [(x, [0.5], -3), (weight, scales, 0), (bias, scales / 2, 0), (np.zeros((2, 9, 9, 16), "i1"), [1.0], 5)]
    theirs = run_layer(schema.BuiltinOperator.CONV_2D, options, tensors)

    first = (each.transpose(0, 3, 1, 2) for each in (x, weight))
    sums = opgold.evaluate("conv_integer", *first, -3, bias=bias, padding=1, backend=backend).transpose(0, 2, 3, 1)
    fractions, shifts = zip(*(math.frexp(scale / 2) for scale in scales.tolist()), strict=True)
    fixed = np.rint(np.array(fractions) * 2**31).astype("i4"), np.array(shifts)
    twice, once = (
        opgold.evaluate("requantize", sums, *fixed, 5, rule, backend=backend) for rule in ("double", "single")
    )
    np.testing.assert_array_equal(twice, theirs)
    assert (once != theirs).any()
