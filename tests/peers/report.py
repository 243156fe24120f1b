"""The page of the faults on record. Each result on it comes from running its lines, here or on the CPU named."""

import re
from importlib.metadata import version
from signal import Signals
from subprocess import CalledProcessError
from textwrap import dedent

import mpmath

from .fault import result_of, truth_of
from .record import LIBRARIES, RECORDS

INTRODUCTION = """\
# Faults in other libraries

These are the kinds of failure that our cases find in [NumPy](conformance-numpy.md), [PyTorch](conformance-torch.md),
[JAX](conformance-jax.md) and [ONNX Runtime](conformance-onnxruntime.md), under the `standard` profile on x86 CPUs.
Each of those reports is a seeded sample: a quarter of the cases at standard depth, in nine dtypes. JAX compiles every
shape, so its report has each op's main dtype and a twentieth of the cases. One example of each kind is settled with
mpmath, and the other failures are matched to it by op, dtype and input. The causes are likely ones. Other runs may find
more kinds, above all in JAX.

A name that ends in `_backward` stands for PyTorch's autograd through that op. Those failures come from every quick case
and a seeded quarter of the standard ones in f32, and from a few ops in bf16. The conformance reports leave them out.

[MLX](conformance-mlx.md) on the CPU, and two libraries written in Rust, [candle](conformance-candle.md) and
[RSTSR](conformance-rstsr.md), are checked through [adapters](../examples/backends), in f32 only. They get every case
at quick depth, and a seeded tenth of those at standard depth, which their reports show.

`make reports` runs each example, and writes this page from `tests/peers/`. `make libraries` does so for the last three.
An example that names a CPU's widest vectors has the result that was recorded on such a CPU.
"""


def _outcome(fault, result):
    if fault.only_with and fault.truth is None:
        return "With {}, raises {.__name__}, where opgold gives a result".format(*fault.only_with)
    if isinstance(result, CalledProcessError):
        return f"Dies of {Signals(-result.returncode).name}"
    if isinstance(result, BaseException):
        return f"Raises {type(result).__name__}, where opgold gives a result"
    if fault.truth is None:
        return "Gives a result, where opgold refuses the call"
    true = truth_of(fault)
    true = true if isinstance(true, int | float) else mpmath.nstr(true, 17)
    gives = "With {}, gives {!r}".format(*fault.only_with) if fault.only_with else f"Gives {result.item()!r}"
    return f"{gives}, where {'opgold gives' if fault.convention else 'the true value is'} {true}"


def _entry(record, fault):
    outcome = f"# {_outcome(fault, result_of(record.PRELUDE, fault))}."
    ops = [f"`{name}`" for name in fault.ops.split()]
    named = ", ".join(ops[:8]) + (f" and {len(ops) - 8} more" if len(ops) > 8 else "")
    label = " A difference of convention." if fault.convention else ""
    return [f"{named}: {fault.cause}.{label}", "", "```python", dedent(fault.code).strip(), outcome, "```", ""]


def _section(record):
    lines = [f"## {record.TITLE} {version(record.PACKAGE)}", "", "```python", record.PRELUDE + "```", ""]
    return "\n".join(lines + [line for fault in record.FAULTS for line in _entry(record, fault)])


def page(peers, old):
    """The sections of other peers, which need not be installed, are taken from the `old` page."""
    kept = {text.partition("\n")[0].rpartition(" ")[0]: text.strip() + "\n" for text in re.split("(?m)^(?=## )", old)}
    records = (RECORDS | LIBRARIES).items()
    sections = (_section(record) if peer in peers else kept.get(f"## {record.TITLE}") for peer, record in records)
    return "\n".join([INTRODUCTION, *filter(None, sections)])
