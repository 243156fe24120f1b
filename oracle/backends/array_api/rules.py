"""Which calls the standard defines. Each function refuses the others."""

from typing import Any

import numpy as np

from opgold.spec.dtypes import DTYPES, Array, DType, Shape, dtype_of
from opgold.spec.promotion import promote

# The standard's categories of dtypes, as NumPy's letters for kinds.
BOOL, INTEGER, REAL_FLOAT, COMPLEX = "b", "iu", "f", "c"
FLOAT, REAL = REAL_FLOAT + COMPLEX, INTEGER + REAL_FLOAT
NUMERIC, ANY = REAL + COMPLEX, BOOL + REAL + COMPLEX
_KINDS_FOR_SCALAR = {bool: BOOL, int: NUMERIC, float: FLOAT, complex: COMPLEX}


def left_open(is_so: Any, what: str) -> None:
    if np.any(is_so):
        raise NotImplementedError(f"the standard does not define {what}")


def of_kind(kinds: str, x: Array) -> Array:
    left_open(x.dtype.kind not in kinds, f"this for {dtype_of(x.dtype)}")
    return x


def require_scalar_fits(value: Any, dtype: DType) -> None:
    left_open(dtype.dtype.kind not in _KINDS_FOR_SCALAR[type(value)], f"a Python {type(value).__name__} with {dtype}")
    if dtype.dtype.kind in INTEGER:
        left_open(not dtype.bounds[0] <= value <= dtype.bounds[1], "a scalar that its dtype cannot hold")


def common_dtype(kinds: str, *operands: Any) -> DType:
    """The standard promotes among integers and among floats, and takes no notice of rank."""
    dtypes = [of_kind(kinds, x).dtype for x in operands if isinstance(x, np.ndarray)]
    left_open(not dtypes, "this without an array")
    common = np.result_type(*dtypes)
    mixes = not any({each.kind for each in (*dtypes, common)} <= set(group) for group in (BOOL, INTEGER, FLOAT))
    left_open(mixes, "a mix of these dtypes")
    for scalar in (each for each in operands if not isinstance(each, np.ndarray)):
        require_scalar_fits(scalar, dtype_of(common))
    if promote(operands).dtype != common:
        raise NotImplementedError("the standard promotes these dtypes by other rules")
    return dtype_of(common)


def ordered(x: Array) -> Array:
    left_open(np.isnan(of_kind(REAL, x)), "the place of NaN in an order")
    return x


def with_axes(x: Array, least: int = 1) -> Array:
    left_open(x.ndim < least, f"this for an array of rank {x.ndim}")
    return x


def axes(x: Array, dims: Shape) -> Shape | int | None:
    return None if not (dims and x.ndim) else dims[0] if len(dims) == 1 else dims


def as_indices(y: Array, dtype: DType = DTYPES["i64"]) -> Array:
    """Each library chooses the integer type of its indices and counts."""
    return y.astype(dtype) if y.dtype.kind in INTEGER else y
