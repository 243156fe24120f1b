"""Element types."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np

from opgold.spec.errors import UsageError, unknown

Array = np.ndarray[Any, np.dtype[Any]]
Shape = tuple[int, ...]


class Kind(IntEnum):
    """Families of dtypes, in the order of promotion."""

    BOOL = 0
    INTEGER = 1
    FLOAT = 2
    COMPLEX = 3


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    """An element type. It equals its name, and NumPy takes it as a dtype.

    A bare name would not do for NumPy, where "i8" means 64 bits and "f16" means 128.
    """

    name: str
    dtype: np.dtype[Any]
    kind: Kind

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, str) and self.name == other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return dtype_of, (self.name,)

    @cached_property
    def inexact(self) -> bool:
        return self.kind >= Kind.FLOAT

    @cached_property
    def is_half(self) -> bool:
        return self in (F16, BF16)

    @cached_property
    def real(self) -> "DType":
        """The type of one component."""
        return {COMPLEX64: F32, COMPLEX128: F64}.get(self, self)

    @cached_property
    def compute(self) -> "DType":
        """The type in which kernels do arithmetic on data of this type."""
        return F32 if self.kind is Kind.FLOAT and self is not F64 else self

    @cached_property
    def bounds(self) -> tuple[int, int]:
        """The least and greatest value of an integer type or bool."""
        if self.kind is Kind.BOOL:
            return 0, 1
        info = ml_dtypes.iinfo(self.dtype)
        return int(info.min), int(info.max)

    @cached_property
    def precision(self) -> int:
        """Significant bits, the hidden one included."""
        return int(ml_dtypes.finfo(self.dtype).nmant) + 1

    @cached_property
    def unit(self) -> float:
        """The unit roundoff: the largest relative error of one rounding."""
        return 2.0**-self.precision

    @cached_property
    def largest(self) -> float:
        return float(ml_dtypes.finfo(self.dtype).max)

    @cached_property
    def smallest_normal(self) -> float:
        return float(ml_dtypes.finfo(self.dtype).smallest_normal)

    @cached_property
    def smallest(self) -> float:
        """The smallest subnormal, which is also the spacing of the subnormals."""
        return float(ml_dtypes.finfo(self.dtype).smallest_subnormal)

    @cached_property
    def has_infinity(self) -> bool:
        return not self.is_minifloat or self == "f8e5m2"

    @cached_property
    def bits(self) -> int:
        """A type of under 8 takes a whole byte all the same, of which these are the low bits."""
        return {"i4": 4, "u4": 4, "f4e2m1": 4, "f6e2m3": 6, "f6e3m2": 6}.get(self.name, 8 * self.dtype.itemsize)

    @cached_property
    def is_minifloat(self) -> bool:
        return self.kind is Kind.FLOAT and self.bits <= 8

    @cached_property
    def has_nan(self) -> bool:
        return self.inexact and self.bits >= 8

    @cached_property
    def has_negative_zero(self) -> bool:
        """The fnuz types give its code to NaN, and f8e8m0 has neither a sign nor a zero."""
        return self.inexact and not self.name.endswith("fnuz") and self is not F8E8M0


def _define(kind: Kind, **types: Any) -> dict[str, DType]:
    return {name: DType(name, np.dtype(scalar), kind) for name, scalar in types.items()}


DTYPES = {
    **_define(Kind.BOOL, bool=np.bool_),
    **_define(Kind.INTEGER, i8=np.int8, i16=np.int16, i32=np.int32, i64=np.int64),
    **_define(Kind.INTEGER, u8=np.uint8, u16=np.uint16, u32=np.uint32, u64=np.uint64),
    **_define(Kind.FLOAT, f16=np.float16, bf16=ml_dtypes.bfloat16, f32=np.float32, f64=np.float64),
    **_define(Kind.COMPLEX, complex64=np.complex64, complex128=np.complex128),
    **_define(Kind.FLOAT, f8e4m3=ml_dtypes.float8_e4m3fn, f8e5m2=ml_dtypes.float8_e5m2, f4e2m1=ml_dtypes.float4_e2m1fn),
    **_define(Kind.INTEGER, i4=ml_dtypes.int4, u4=ml_dtypes.uint4),
    **_define(Kind.FLOAT, f8e4m3fnuz=ml_dtypes.float8_e4m3fnuz, f8e5m2fnuz=ml_dtypes.float8_e5m2fnuz),
    **_define(Kind.FLOAT, f6e2m3=ml_dtypes.float6_e2m3fn, f6e3m2=ml_dtypes.float6_e3m2fn),
    **_define(Kind.FLOAT, f8e8m0=ml_dtypes.float8_e8m0fnu),
}
BOOL, I64, F16, BF16, F32, F64 = (DTYPES[name] for name in ("bool", "i64", "f16", "bf16", "f32", "f64"))
COMPLEX64, COMPLEX128, F8E4M3, F4E2M1 = (DTYPES[name] for name in ("complex64", "complex128", "f8e4m3", "f4e2m1"))
U8, F8E8M0 = DTYPES["u8"], DTYPES["f8e8m0"]

_BY_NUMPY = {dtype.dtype: dtype for dtype in DTYPES.values()}
_BY_NAME = {
    **DTYPES,
    **{dtype.dtype.name: dtype for dtype in DTYPES.values()},
    # The small floats also go by their fields alone, as e8m0 or e4m3fn.
    **{name[2:]: dtype for name, dtype in DTYPES.items() if dtype.is_minifloat},
    **{dtype.dtype.name.partition("_")[2]: dtype for dtype in DTYPES.values() if dtype.is_minifloat},
    "float4_e2m1fn_x2": F4E2M1,
    **{"half": F16, "single": F32, "double": F64, "csingle": COMPLEX64, "cdouble": COMPLEX128},
}
_AS_SPELLED: dict[Any, DType] = {**_BY_NUMPY, **_BY_NAME}


def dtype_of(spelling: Any) -> DType:
    """The dtype with this name, in our spelling, NumPy's or PyTorch's and in any case, or this NumPy type."""
    if type(spelling) is DType:
        return spelling
    try:
        return _AS_SPELLED[spelling]
    except (KeyError, TypeError):
        pass
    if isinstance(spelling, np.dtype | type):
        found = _BY_NUMPY.get(np.dtype(spelling))
    else:
        found = _BY_NAME.get(str(spelling).strip().lower().removeprefix("torch."))
    if found is None:
        raise UsageError(unknown("dtype", str(spelling), DTYPES))
    return found
