"""ONNX's node tests. Each model goes through the importer, and its stored outputs are judged as a runtime's dump."""

from functools import cache
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

from opgold import Program, ProgramError
from opgold.oracle.programs.code import MisfitError
from opgold.oracle.programs.importers.onnx.graph import check_operators
from opgold.oracle.programs.importers.onnx.model import Model

from .replay import Outcome, Translated

TITLE = f"ONNX {onnx.__version__} node tests"


@cache
def _tests():
    """An expanded test repeats another's data on a graph of simpler nodes."""
    tests = load_model_tests(kind="node")
    return [test for test in tests if len(test.model.graph.node) == 1 and "expanded" not in test.name]


def _operator(test):
    return test.model.graph.node[0].op_type


def _is_shared(test):
    try:
        check_operators(test.model)
    except ProgramError:
        return False
    return True


def shared():
    return {_operator(test) for test in _tests() if _is_shared(test)}


def unshared():
    return set(map(_operator, _tests())) - shared()


def _is_tensor(value):
    return isinstance(value, onnx.TensorProto | np.ndarray | np.generic)


def _array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def _imported(test, inputs):
    """The inputs become weights, since the tests give shapes and axes as inputs too."""
    model = onnx.ModelProto.FromString(test.model.SerializeToString())
    for declared, value in zip(model.graph.input, inputs, strict=True):
        model.graph.initializer.append(onnx.numpy_helper.from_array(_array(value), declared.name))
    return Program(Model(model, Path(test.name)).usual_code())


def _judged(program, outputs, backend):
    outputs = program.run(backend=backend) if backend else outputs
    for slot, folded in program._code.constants.items():
        if (y := outputs.get(slot)) is not None and (y.dtype, y.shape, y.tobytes()) != (
            folded.dtype,
            folded.shape,
            folded.tobytes(),
        ):
            return "value", f"{slot} is folded to {folded}"
    found = program.diverge(dump=outputs)
    if not found.culprit:
        return "unjudged" if found.unjudged else "pass", ""
    verdict, looser = found.verdicts[-1], found.culprit.accepted_by.profile
    return verdict.kind, f"{verdict.where} {verdict.detail}".strip() + f"; the {looser} profile accepts it" * bool(
        looser
    )


def _replayed(test, inputs, outputs, backend):
    if not all(map(_is_tensor, (*inputs, *outputs))):
        return "skipped", "an input or output is no tensor"
    try:
        named = {each.name: _array(value) for each, value in zip(test.model.graph.output, outputs, strict=True)}
        return _judged(_imported(test, inputs), named, backend)
    except MisfitError as error:
        return "refused", str(error)
    except ProgramError as error:
        return "skipped", "a dtype that opgold lacks" if "lacks the dtype" in str(error) else str(error).partition(
            "): "
        )[2]
    except Exception as error:
        return "traceback", repr(error)


def outcomes(only=(), backend=None):
    for test in _tests():
        if (not only or _operator(test) in only) and _is_shared(test):
            for inputs, outputs in test.data_sets:
                pairs = zip(test.model.graph.input, inputs, strict=True)
                node = Translated(_operator(test), {each.name: _array(x) for each, x in pairs if _is_tensor(x)})
                yield Outcome("ONNX", node.op, test.name, *_replayed(test, inputs, outputs, backend), node)
