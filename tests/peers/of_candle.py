from .fault import Fault, has_nan, when

TITLE, PACKAGE = "candle", "candle-nn"
BACKEND = "examples/backends/candle_backend.py"
PRELUDE = """\
import candle.functional as F
from candle import Tensor, ones
from math import nan
"""


def _says(words):
    return lambda _, verdict: verdict.kind == "error" and words in verdict.detail


FAULTS = [
    Fault(
        "amax amin max_pool2d", when("nan", also=has_nan), "A NaN is passed over unless it comes first",
        "Tensor([1.0, nan]).max_keepdim(0).values()[0]", "nan",
    ),
    Fault(
        "argmax argmin", when("value", also=has_nan), "Here too, a NaN is passed over unless it comes first",
        "Tensor([1.0, nan]).argmax_keepdim(0).values()[0]", "1", convention=True,
    ),
    Fault("relu", when("nan", also=has_nan), "NaN becomes zero", "F.relu(Tensor([nan])).values()[0]", "nan"),
    Fault(
        "add sub mul div", when("zero-sign", also=lambda call: not hasattr(call["other"], "shape")),
        "With a Python number it computes x·a + b, and adding a zero b turns −0 into +0",
        "(Tensor([0.0]) * -1.0).values()[0]", "-0.0",
    ),
    Fault(
        "gather index_select", _says("RequiresContiguous"), "It refuses a tensor that is not contiguous",
        "ones((2, 3)).t().index_select(Tensor([0]), 0)", convention=True,
    ),
    Fault(
        "matmul", _says("MatMulUnexpectedStriding"), "It refuses batch axes that one stride cannot step through",
        "ones((2, 3, 2, 2)).transpose(0, 1).matmul(ones((3, 2, 2, 2)))", convention=True,
    ),
    Fault(
        "narrow", when("error", also=lambda call: call["length"] == 0),
        "The bindings refuse a run of no elements that starts at the end",
        "ones((1,)).narrow(0, 1, 0)", convention=True,
    ),
]  # fmt: skip
