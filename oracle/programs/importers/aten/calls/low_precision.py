"""Products of fp8 and int8 matrices."""

from typing import Any

from opgold.oracle.programs.importers.aten.table import Graph, alike, translates, unless
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.dtypes import dtype_of

alike(matmul_integer="_int_mm")


@translates("_scaled_mm")
def scaled_mm(
    g: Graph,
    x: Symbol,
    other: Symbol,
    scale_x: Symbol,
    scale_other: Symbol,
    bias: Symbol | None,
    _scale_result: Symbol | None,  # Only an fp8 result takes it.
    out_dtype: Any,
    _use_fast_accum: bool,  # The profile says how short a sum may be.
) -> Symbol:
    unless(out_dtype is None or dtype_of(out_dtype).is_minifloat, "an fp8 result is not supported")
    is_per_row = scale_x.shape == (x.shape[0], 1) and scale_other.shape == (1, other.shape[1])
    is_per_tensor = all(n == 1 for n in scale_x.shape + scale_other.shape)
    unless(not (is_per_row or is_per_tensor), "only scales for a tensor or for its rows are supported")
    return g.scaled_mm(x, other, scale_x, scale_other, bias, out_dtype=dtype_of(out_dtype).name)
