"""Replay the suites, and fail on a difference that is not listed."""

import argparse
import sys
import warnings
from itertools import chain
from pathlib import Path

from torch.backends.cpu import get_cpu_capability

from . import onnx_nodes, opinfo, opinfo_gradients
from .differences import DIFFERENCES
from .report import INTRODUCTION, Record

DTYPES = ["f32", "bf16", "i64", "bool", "complex64"]

parser = argparse.ArgumentParser("suites", description=__doc__)
parser.add_argument("page", nargs="?", type=Path, help="Write the report here.")
parser.add_argument("--entry", action="append", default=[], help="Only this entry, by the suite's name. Repeatable.")
parser.add_argument("--dtype", action="append", help="Draw OpInfo's samples in this dtype. Repeatable.")
parser.add_argument("--backend", help="Judge this backend on the suites' inputs, in place of their results.")
parser.add_argument("--gradients", action="store_true", help="Replay OpInfo's samples through autograd instead.")
options = parser.parse_args()
if options.gradients and (options.dtype or options.backend):
    parser.error("the gradients are PyTorch's own, in f64")
if options.page and (options.entry or options.dtype or options.backend):
    parser.error("the report is of a whole run")

warnings.simplefilter("ignore")
if options.gradients:
    suites, introduction = {opinfo_gradients.NAME: opinfo_gradients}, opinfo_gradients.INTRODUCTION
    outcomes = opinfo_gradients.outcomes(options.entry)
else:
    suites = {"OpInfo": opinfo, "ONNX": onnx_nodes}
    introduction = INTRODUCTION.format(dtypes=", ".join(DTYPES), vectors=get_cpu_capability())
    outcomes = chain(
        opinfo.outcomes(options.dtype or DTYPES, options.entry, backend=options.backend),
        onnx_nodes.outcomes(options.entry, options.backend),
    )
record = Record()
for outcome in outcomes:
    record.add(outcome)
faults = record.unlisted
if options.page:
    unmet = (each for each in DIFFERENCES if each.suite in suites and each not in record.causes)
    faults += [f"listed, but never met: {each.cause}" for each in unmet]
    if not faults:
        options.page.write_text(record.page(suites, introduction), encoding="utf-8")
for suite, kinds in record.kinds.items():
    print(f"{suite}: " + ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common()))
sys.exit("\n".join(faults) if faults else None if record.kinds else "no entry has that name")
