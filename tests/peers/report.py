"""The page of the faults on record. Each result on it comes from running its lines."""

from importlib.metadata import version
from textwrap import dedent

import mpmath

from .fault import result_of, truth_of
from .record import RECORDS

INTRODUCTION = """\
# Faults in NumPy, JAX and ONNX Runtime

These are the kinds of failure in the conformance reports of [NumPy](conformance-numpy.md), [JAX](conformance-jax.md)
and [ONNX Runtime](conformance-onnxruntime.md), under the `standard` profile on an x86 CPU with AVX-512. PyTorch has
[its own page](torch-faults.md). One example of each kind is settled with mpmath, and the other failures are matched to
it by op, dtype and input. Deeper runs may find more kinds. `make reports` runs each example, and writes this page.
"""


def _entry(record, fault):
    result = result_of(record.PRELUDE, fault)
    ops = [f"`{name}`" for name in fault.ops.split()]
    named = ", ".join(ops[:8]) + (f" and {len(ops) - 8} more" if len(ops) > 8 else "")
    outcome = f"# Raises {type(result).__name__}."
    if fault.truth:
        true = truth_of(fault)
        true = true if isinstance(true, int | float) else mpmath.nstr(true, 17)
        outcome = (
            f"# Gives {result.item()!r}, where {'opgold gives' if fault.convention else 'the true value is'} {true}."
        )
    label = " A difference of convention." if fault.convention else ""
    return [f"{named}: {fault.cause}.{label}", "", "```python", dedent(fault.code).strip(), outcome, "```", ""]


def page():
    lines = [INTRODUCTION]
    for record in RECORDS.values():
        lines += [f"## {record.TITLE} {version(record.PACKAGE)}", "", "```python", record.PRELUDE + "```", ""]
        lines += [line for fault in record.FAULTS for line in _entry(record, fault)]
    return "\n".join(lines)
