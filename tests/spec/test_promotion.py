from itertools import product

import numpy as np
import pytest
import torch

from opgold.oracle.backends.arrays import torch_dtype
from opgold.spec.dtypes import DTYPES, dtype_of
from opgold.spec.promotion import PromotionError, promote
from opgold.spec.vocabulary import expand

OPERANDS = [(name, shape) for name in expand(["all"]) for shape in ((2,), ())]


def in_both(operand):
    if not isinstance(operand, tuple):
        return operand, operand
    dtype, shape = DTYPES[operand[0]], operand[1]
    return np.ones(shape, dtype), torch.ones(shape, dtype=torch_dtype(dtype))


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_promotion_is_that_of_torch():
    compared = 0
    for a, b in product(OPERANDS, [*OPERANDS, True, 2, 2.5, 2j]):
        ours, theirs = zip(in_both(a), in_both(b), strict=True)
        try:
            wanted = str(torch.result_type(*theirs))
        except RuntimeError:
            continue
        wanted = "complex64" if "complex32" in wanted else wanted  # We have no 16-bit complex type.
        assert promote(ours) is dtype_of(wanted), (a, b)
        compared += 1
    assert compared > 850


@pytest.mark.parametrize("pair", [("u16", "i8"), ("u64", "i64"), ("u32", "u8"), ("u16", "bool")])
def test_wide_unsigned_types_do_not_mix_with_other_integers(pair):
    with pytest.raises(PromotionError):
        promote([np.ones(2, DTYPES[name]) for name in pair])
