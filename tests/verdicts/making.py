"""Makes the correct and the faulty results of one trial."""

from dataclasses import replace
from zlib import crc32

import ml_dtypes
import numpy as np

from . import libraries
from .data import Source
from .problems import BY_NAME
from .styles import BASE, DAMAGES, FAULTS, STYLES, applying

# Each dtype's NumPy type, and the parts that it adds to a problem's.
DTYPES = {
    "f32": (np.float32, {"f32", "wider-than-bf16"}),
    "f16": (np.float16, {"wider-than-bf16"}),
    "bf16": (ml_dtypes.bfloat16, set()),
}


def _cast(arrays, dtype):
    return tuple(x if x.dtype.kind == "i" else x.astype(dtype, order="C") for x in map(np.asarray, arrays))


def _bytes(outputs):
    return b"".join(y.tobytes() for y in outputs)


def _emulated(table, problem, inputs, dtype):
    numpy_type, parts = DTYPES[dtype]
    for name, kernel in applying(table, parts | set(problem.parts.split())).items():
        outputs = getattr(replace(kernel, dtype=numpy_type), problem.name)(*inputs)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        assert all(y.dtype == np.float32 for y in outputs), f"{name} left f32"
        yield name, outputs


def _correct(problem, inputs, dtype, plain):
    results = dict(_emulated(STYLES, problem, inputs, dtype))
    # Plain attention rounds its scores to the data's type, which the op does not allow.
    if problem.name != "attention":
        results["PyTorch"] = plain
    if function := libraries.WITH_ATTENTION_OP.get(problem.name):
        results["PyTorch, attention op"] = libraries.in_torch(function, inputs, dtype)
    if problem.name in libraries.GRAPHS:
        results["ONNX Runtime"] = libraries.in_onnx_runtime(problem.name, inputs)
    return results


def _faulty(problem, inputs, dtype, base, rng):
    name, (first, *others) = list(DAMAGES)[rng.integers(len(DAMAGES))], base
    damaged = DAMAGES[name](first.ravel(), rng).reshape(first.shape)
    return dict(_emulated(FAULTS, problem, inputs, dtype)) | {name: (damaged, *others)}


@np.errstate(all="ignore")
def made(label, seed):
    """The fields of a `Trial`. It has no results if the truth or plain PyTorch overflows the dtype."""
    problem, numpy_type = BY_NAME[label.problem], DTYPES[label.dtype][0]
    rng = np.random.default_rng([seed, crc32(str(label).encode())])
    inputs = _cast(problem.draw(Source(label.data, rng), label.length), numpy_type)
    widened = _cast(inputs, np.float32)
    truth, plain = (libraries.in_torch(libraries.PLAIN[problem.name], widened, each) for each in ("f64", label.dtype))
    rounded_truth = _cast(truth, numpy_type)
    if not all(np.isfinite(y).all() for y in (*rounded_truth, *plain)):
        return {"inputs": (), "truth": (), "outputs": {}, "faulty": frozenset(), "close": {}, "within_twice": {}}

    correct = _correct(problem, widened, label.dtype, plain)
    faulty = _faulty(problem, widened, label.dtype, correct[BASE], rng)
    # Equal results become one object, which is stored and judged once.
    distinct, outputs = {}, {}
    for name, result in (correct | faulty).items():
        rounded = _cast(result, numpy_type)
        rounded = distinct.setdefault(_bytes(rounded), rounded)
        if name in correct or not all(map(np.array_equal, rounded, outputs[BASE])):
            outputs[name] = rounded
    return {
        "inputs": inputs,
        "truth": truth,
        "outputs": outputs,
        "faulty": frozenset(outputs.keys() - correct.keys()),
        "close": {name: libraries.is_close(each, rounded_truth, label.dtype) for name, each in outputs.items()},
        "within_twice": {name: libraries.is_within_twice(each, plain, truth) for name, each in outputs.items()},
    }
