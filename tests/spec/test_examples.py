"""Every worked example in the spec, on each backend of our own."""

import re

import numpy as np
import pytest

import opgold
from opgold.spec.dtypes import dtype_of
from opgold.spec.registry import all_names

EXAMPLES = [
    pytest.param(op, example, id=f"{name}-{place}")
    for name, op in all_names().items()
    if name == op.name
    for place, example in enumerate(op.examples)
]


def tensor(value, dtype):
    if isinstance(value, dict):
        ((dtype, value),) = value.items()
    elements = np.array(value, object)
    numbers = [complex(item) if isinstance(item, str) else item for item in elements.flat]
    return np.array(numbers, dtype_of(dtype)).reshape(elements.shape)


def arguments(op, example):
    given = {}
    for name, param in op.params.items():
        if name in example:
            value, dtype = example[name], "i64" if param.indexes else example.get("as", "f32")
            if param.type == "tensors":
                value = [tensor(item, dtype) for item in value]
            elif param.type == "tensor" or (param.takes_tensors and isinstance(value, list | dict)):
                value = tensor(value, dtype)
            given[name] = value
    return given


@pytest.mark.parametrize(("op", "example"), EXAMPLES)
@pytest.mark.parametrize("backend", ["exact", "reference", "cpu"])
def test_example(op, example, backend):
    given = arguments(op, example)
    if "raises" in example:
        with pytest.raises(opgold.OpError, match=f"^{op.name}: {re.escape(example['raises'])}"):
            opgold.evaluate(op.name, backend=backend, **given)
        return
    result = opgold.evaluate(op.name, backend=backend, **given)
    if backend == "cpu":  # It may use what the profile allows, and an example may show where that is not judged.
        try:
            opgold.assert_conforms(op.name, result, **given)
        except opgold.UnjudgedError as error:
            pytest.skip(str(error))
        return
    results = result if isinstance(result, tuple) else (result,)
    for (name, output), got in zip(op.outputs.items(), results, strict=True):
        wanted = tensor(example[name], output.dtype.get("fixed") or example.get("as", "f32"))
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if dtype_of(got.dtype).inexact:
            # Decimal inputs such as -781.1664 are themselves rounded, which may move the last bit.
            slack = 2 * dtype_of(got.dtype).real.unit if got.itemsize >= 4 else 0
            np.testing.assert_allclose(got.astype(complex), wanted.astype(complex), rtol=slack)
            zeros = (wanted.real == 0) & ("-0.0" in str(example))  # Only these examples are about the sign of zero.
            np.testing.assert_array_equal(np.signbit(got.real[zeros]), np.signbit(wanted.real[zeros]))
        else:
            np.testing.assert_array_equal(got, wanted)
