"""Small ONNX models, written as exporters write them, and ONNX Runtime's intermediates for them."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import helper, numpy_helper

from opgold.oracle.programs.importers.onnx.runtime import runtimes_tensors


class Graph:
    """Calling it adds a node. An array among the inputs becomes a weight, and a list becomes one of integers."""

    def __init__(self, opset=17):
        self.opset, self.nodes, self.inputs, self.weights, self.functions = opset, [], [], [], []
        self.scope, self._random = "", np.random.default_rng(0)

    def input(self, name, shape, dtype=np.float32):
        self.inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape))
        return name

    def normal(self, *shape, scale=1.0):
        return np.asarray(self._random.standard_normal(shape) * scale, np.float32)

    def codes(self, *shape, dtype=np.uint8, most=127):
        return self._random.integers(max(np.iinfo(dtype).min, -most), most + 1, shape, dtype)

    def _name(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        array = np.asarray(value, np.float32) if isinstance(value, float) else np.asarray(value)
        self.weights.append(numpy_helper.from_array(array, f"onnx::weight_{len(self.weights)}"))
        return self.weights[-1].name

    def __call__(self, kind, *inputs, outputs=1, **attributes):
        domain, _, operator = kind.rpartition(".")
        name = f"{self.scope}/{operator}_{len(self.nodes)}"
        wanted = [True] * outputs if isinstance(outputs, int) else outputs
        results = [f"{name}_output_{position}" * flag for position, flag in enumerate(wanted)]
        names = list(map(self._name, inputs))
        self.nodes.append(helper.make_node(operator, names, results, name, domain=domain, **attributes))
        return results[0] if outputs == 1 else list(filter(None, results))

    def model(self, *outputs):
        results = list(map(helper.make_empty_tensor_value_info, outputs or filter(None, self.nodes[-1].output)))
        opsets = [helper.make_opsetid(*each) for each in {"": self.opset, "com.microsoft": 1, "local": 1}.items()]
        graph = helper.make_graph(self.nodes, "graph", self.inputs, results, self.weights)
        return helper.make_model(graph, opset_imports=opsets, ir_version=10, functions=self.functions)

    def save(self, path, *outputs, **options):
        onnx.save_model(self.model(*outputs), path, "protobuf", **options)
        return Path(path)


def encoder(width=32, heads=4, quantized=False):
    """One layer of BERT in opset 11, which has no node for a norm or for GELU."""
    g = Graph(11)
    ids, mask = (g.input(name, ["batch", "tokens"], np.int64) for name in ("input_ids", "attention_mask"))

    def linear(x, rows, columns):
        if not quantized:
            return g("Add", g.normal(columns), g("MatMul", x, g.normal(rows, columns, scale=rows**-0.5)))
        codes, scale, zero_point = g("DynamicQuantizeLinear", x, outputs=3)
        sums = g("MatMulInteger", codes, g.codes(rows, columns, dtype=np.int8, most=63), zero_point, np.int8(0))
        return g("Add", g.normal(columns), g("Mul", g("Cast", sums, to=1), g("Mul", scale, rows**-0.5 / 36)))

    def norm(x):
        g.scope = "/norm"
        centred = g("Sub", x, g("ReduceMean", x, axes=[-1]))
        deviation = g("Sqrt", g("Add", g("ReduceMean", g("Pow", centred, 2.0), axes=[-1]), 1e-12))
        return g("Add", g("Mul", g("Div", centred, deviation), g.normal(width)), g.normal(width))

    def reshaped(x, like, *rest):
        leading = (g("Unsqueeze", g("Gather", g("Shape", like), np.int64(axis)), axes=[0]) for axis in (0, 1))
        return g("Reshape", x, g("Concat", *leading, *([n] for n in rest), axis=0))

    x = norm(g("Gather", g.normal(50, width), ids))
    g.scope = "/mask"
    kept = g("Cast", g("Unsqueeze", mask, axes=[1, 2]), to=1)
    bias = g("Mul", g("Sub", 1.0, kept), float(np.finfo(np.float32).min))
    g.scope = "/attention"
    query, key, value = (
        g("Transpose", reshaped(linear(x, width, width), x, heads, width // heads), perm=order)
        for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    scores = g("Add", g("Div", g("MatMul", query, key), (width // heads) ** 0.5), bias)
    mixed = reshaped(g("Transpose", g("MatMul", g("Softmax", scores, axis=3), value), perm=[0, 2, 1, 3]), x, width)
    g.scope = "/output"
    x = norm(g("Add", linear(mixed, width, width), x))
    g.scope = "/up"
    up = linear(x, width, 4 * width)
    g.scope = "/gelu"
    activated = g("Mul", g("Mul", up, g("Add", g("Erf", g("Div", up, 2**0.5)), 1.0)), 0.5)
    g.scope = "/down"
    norm(g("Add", linear(activated, 4 * width, width), x))
    return g


def slots_of(program):
    return [slot for instruction in program._code.instructions for slot in instruction.outputs]


def shown_by_runtime(program, inputs, optimize=False):
    """As the backend `onnxruntime` gets it, but in this process."""
    with TemporaryDirectory() as folder:
        return runtimes_tensors(program._source.model.path, Path(folder), inputs, set(slots_of(program)), optimize)


def runtimes_dump(program, inputs, optimize=False):
    return inputs | shown_by_runtime(program, inputs, optimize).tensors
