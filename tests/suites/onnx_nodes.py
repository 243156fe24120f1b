"""ONNX's node tests, with their stored outputs."""

from functools import cache, partial

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

from .onnx_calls import CALLS
from .replay import replayed, translated, unless

TITLE = f"ONNX {onnx.__version__} node tests"


@cache
def _tests():
    """An expanded test repeats another's data on a graph of simpler nodes."""
    tests = load_model_tests(kind="node")
    return [test for test in tests if len(test.model.graph.node) == 1 and "expanded" not in test.name]


def _operator(test):
    return test.model.graph.node[0].op_type


def shared():
    return {_operator(test) for test in _tests()} & CALLS.keys()


def unshared():
    return {_operator(test) for test in _tests()} - CALLS.keys()


def _plain(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return value.decode() if isinstance(value, bytes) else np.asarray(value) if isinstance(value, np.generic) else value


def _translate(test, inputs):
    node = test.model.graph.node[0]
    named = {each.name: _plain(value) for each, value in zip(test.model.graph.input, inputs, strict=True)}
    attributes = {each.name: _plain(onnx.helper.get_attribute_value(each)) for each in node.attribute}
    unless(any(x.dtype == object for x in named.values()), "a dtype that opgold lacks")
    if node.op_type in ("Split", "Unique"):
        attributes.setdefault("num_outputs", len(node.output))
    return translated(CALLS[node.op_type], list(map(named.get, node.input)), attributes)


def outcomes(only=(), backend=None):
    for test in _tests():
        if (operator := _operator(test)) in CALLS and (not only or operator in only):
            for inputs, outputs in test.data_sets:
                translate, answer = partial(_translate, test, inputs), partial(list, map(_plain, outputs))
                yield replayed("ONNX", operator, test.name, translate, answer, backend)
