"""Every worked example in the spec, on each backend of our own."""

import re
from contextlib import suppress

import numpy as np
import pytest

import opgold
from opgold.spec.binding import bind
from opgold.spec.dtypes import dtype_of


def tensor(value, dtype):
    if isinstance(value, dict):
        ((dtype, value),) = value.items()
    elements = np.array(value, object)
    numbers = [complex(item) if isinstance(item, str) else item for item in elements.flat]
    return np.array(numbers, dtype_of(dtype)).reshape(elements.shape)


def entry(item):
    """Of an index."""
    if isinstance(item, str):
        return ... if item == "..." else slice(*(int(end) if end else None for end in item.split(":")))
    return tensor(item, "i64") if isinstance(item, list | dict) else item


def argument(param, value, dtype):
    dtype = (
        dtype if dtype in param.dtypes or (param.promoted and not param.indexes) else next(iter(param.dtypes), dtype)
    )
    if param.type in ("tensors", "index"):
        return [tensor(item, dtype) if param.type == "tensors" else entry(item) for item in value]
    is_tensor = param.type == "tensor" or (param.takes_tensors and isinstance(value, list | dict))
    return tensor(value, "i64" if param.indexes else dtype) if is_tensor else value


def arguments(op, example):
    dtype = example.get("as", "f32" if "f32" in op.cases.dtypes else op.cases.dtypes[0])
    return dtype, {name: argument(param, example[name], dtype) for name, param in op.params.items() if name in example}


def written_outputs(op, example, call, dtype):
    for name in call.output_names:
        key, _, position = name.rstrip("]").partition("[")
        fixed = None if op.is_composite else op.outputs[key].dtype.get("fixed")
        yield tensor(example[key][int(position)] if position else example[key], fixed or dtype)


def assert_equal(got, wanted, about_zeros):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape) or got.size == wanted.size == 0
    if not got.size:
        return
    if not dtype_of(got.dtype).inexact:
        np.testing.assert_array_equal(got, wanted)
        return
    # Decimal inputs such as -781.1664 are themselves rounded, which may move the last bit.
    slack = 2 * dtype_of(got.dtype).real.unit if got.itemsize >= 4 else 0
    np.testing.assert_allclose(got.astype(complex), wanted.astype(complex), rtol=slack)
    zeros = (wanted.real == 0) & about_zeros
    np.testing.assert_array_equal(np.signbit(got.real[zeros]), np.signbit(wanted.real[zeros]))


@pytest.mark.parametrize("backend", ["exact", "reference", "cpu"])
def test_examples(op, backend):
    for example in op.examples:
        dtype, given = arguments(op, example)
        if "raises" in example:
            with pytest.raises(opgold.OpError, match=f"^{op.name}: {re.escape(example['raises'])}"):
                opgold.evaluate(op.name, backend=backend, **given)
            continue
        expectation = opgold.expect(op.name, **given)
        wanted = tuple(written_outputs(op, example, bind(op.name, given), dtype))
        result = opgold.evaluate(op.name, backend=backend, **given)
        # A kernel may use what the profile allows, and an example may show where that is not judged.
        if backend == "cpu" or op.judge:
            with suppress(opgold.UnjudgedError):
                expectation.assert_conforms(result)
            with suppress(opgold.UnjudgedError):
                expectation.assert_conforms(wanted)
            continue
        for got, written in zip(result if isinstance(result, tuple) else (result,), wanted, strict=True):
            assert_equal(got, written, about_zeros="-0.0" in str(example))
