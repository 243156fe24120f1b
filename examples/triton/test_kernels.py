import pytest
from kernels import ARRAYS, ROWS, SUPPORTS, rms_norm, silu_mul, softmax

import opgold

SETTINGS = {"arrays": ARRAYS, "depth": "quick"}


@pytest.mark.parametrize("case", opgold.cases("softmax", supports=SUPPORTS, **SETTINGS))
def test_softmax(case):
    case.assert_conforms(softmax(*case.args, **case.kwargs))


@pytest.mark.parametrize("case", opgold.cases("rms_norm", supports=SUPPORTS, **SETTINGS))
def test_rms_norm(case):
    case.assert_conforms(rms_norm(*case.args, **case.kwargs))


def gated(gate, up):
    return gate.silu() * up


@pytest.mark.parametrize("case", opgold.cases(gated, shapes=[["A", "N"], ["A", "N"]], supports=ROWS, **SETTINGS))
def test_silu_mul(case):
    case.assert_conforms(silu_mul(*case.args))
