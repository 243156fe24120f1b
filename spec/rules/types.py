"""Rules that give a dtype."""

from opgold.spec import promotion
from opgold.spec.call import Call
from opgold.spec.dtypes import F32, I64, DType, dtype_of
from opgold.spec.errors import DTypeError
from opgold.spec.rules.table import Rules

rule = Rules()


@rule
def fixed(_: Call, name: str) -> DType:
    return dtype_of(name)


@rule
def first_of(call: Call, *names: str) -> DType:
    """The dtype of the first parameter that is given."""
    return dtype_of(call.operands(*names)[0].dtype)


@rule
def promote(call: Call, *names: str) -> DType:
    try:
        return promotion.promote(call.operands(*names))
    except promotion.PromotionError as error:
        raise DTypeError(call.name, names[-1], f"cannot be promoted: {error}") from None


@rule
def inexact(call: Call, *names: str) -> DType:
    """As `promote`, but integers and bool become f32."""
    dtype = promote(call, *names)
    return dtype if dtype.inexact else F32


@rule
def inexact_unless(call: Call, switch: str, *names: str) -> DType:
    return promote(call, *names) if call[switch] else inexact(call, *names)


@rule
def accumulated(call: Call, dtype: str, x: str) -> DType:
    """The dtype asked for, or else that of `x`, with integers and bool widened to i64."""
    found = first_of(call, dtype, x)
    return found if found.inexact or call[dtype] else I64


@rule
def real_of(call: Call, x: str) -> DType:
    return first_of(call, x).real
