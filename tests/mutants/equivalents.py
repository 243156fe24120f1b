"""Mutants that no input can tell from the right kernel. Every other mutant counts, caught or not."""

import re
from typing import NamedTuple

from opgold.spec.registry import find_op
from opgold.spec.rules.table import parts


class Equivalence(NamedTuple):
    reason: str
    fault: str  # A pattern for the mutant's fault, which may start with its dtype.
    ops: str  # A pattern for the op's name, or for that with its family in brackets.


_FILLED = "(zeros|ones|empty|full|rand|randn|randint)_like|fill|zero_|uniform_|normal_|exponential_|random_"
_SHAPES = r"ndim|numel|shape_(host_all|dim|range)|exec\.ShapeOf"
# Without those that take a Python number, which they must round.
_MOVING = (
    r"(?!constant_pad|pad)\w+\[shape\]|gather|take|take_along_dim|index|index_(select|copy)|masked_(select|scatter)"
    r"|pixel_\w+|unfold|upsample_nearest\dd|real|imag|conj|neg|abs"
)
_PICKING = (
    r"(adaptive_)?max_pool\w*|a?m(ax|in)|aminmax|cumm(ax|in)|topk|sort|kthvalue|(nan)?median|unique\w*|relu6?"
    r"|hardshrink"
)
_BOUNDED = (
    r"(\w+\.)?([Ss]in|[Cc]os|[Tt]anh|[Ss]ign)|asin|acos|atan2?|sinc|sgn|erfc?|(hard)?sigmoid|softm(ax|in)|softsign"
    r"|relu6|frac|nan_to_num|fmod"
)
_NEVER_SPECIAL = r"(zeros|ones)(_like)?|zero_|eye|rand(n|int)?_like|random_|uniform_|bernoulli|imag|exec\.Compare"
_AS_ANOTHER = r"\w+_as|cast_like|exec\.PadToMatch"
_TRUTH = r"logical_\w+|any|all|count_nonzero|nonzero|burn\.int_(any|all)(_dim)?"
_COUNTING = r"(burn\.int_)?arg(max|min|sort)|nonzero|count_nonzero|searchsorted|bucketize|ndim"
_SCALED = "attention|scaled_dot_product_attention"
_THRESHOLDED = r"nms|exec\.DynamicTruncate"
_PAST_32 = r"(stores|reads parent) .*blocks? of (32|64|128) .*|stores only the first .*|wraps .* parent .*"
_SHORT = "That axis has at most 4 elements"

EQUIVALENCES = [
    Equivalence("Any contents are right", ".*", r"empty(_like)?|burn\.int_empty"),
    Equivalence("The op reads only this tensor's shape or dtype", r".* x\b.*", f"{_FILLED}|{_SHAPES}"),
    Equivalence("The op reads only this tensor's shape or dtype", r".* (other|reference)\b.*", _AS_ANOTHER),
    Equivalence("The op reads only this tensor's shape or dtype", r".* shape_inputs\b.*", r"exec\.\w+"),
    Equivalence("The op only writes this tensor", r".* out\b.*", r"\w+\[quant\]"),
    Equivalence("What is not stored reads as 0, which is right", "stores .*", r"zeros(_like)?|zero_|\w+\.int_zeros"),
    Equivalence("The op moves or picks elements, so nothing is rounded", "rounds .*", f"{_MOVING}|{_PICKING}"),
    Equivalence(
        "Each result is exact in the dtype", "rounds .*",
        r"floor|ceil|trunc|round|sign|sgn|frexp|(zeros|ones)(_like)?|zero_|eye|bernoulli|frac|cast(_like)?"
        r"|randint_like",
    ),
    Equivalence(
        "Each result is 0, 1 or -1", "stores through .*",
        r"(zeros|ones)(_like)?|eye|sign|sgn|\w+\.(int_)?([Ss]ign|ones)|bernoulli|exec\.Compare",
    ),
    Equivalence("No result is infinite", "stores the largest .*", f"{_BOUNDED}|{_NEVER_SPECIAL}"),
    Equivalence("No result is NaN", "stores 0 for NaN", f"{_NEVER_SPECIAL}|exponential_|poisson"),
    Equivalence("The op may give 0 for NaN", "stores 0 for NaN|reads NaN .*", "sign|sgn"),
    Equivalence("NaN and 0 give the same result", "reads NaN in x as 0", "acosh|nansum|isinf|isposinf|isneginf"),
    Equivalence("NaN and 0 give the same result", "reads NaN in other as 0", "fmod|remainder|mod"),
    Equivalence("Only 0 becomes 0, and the op asks no more", "i(32|64): reads .* through f(32|64)", _TRUTH),
    Equivalence("No integer is NaN or infinite", "i(32|64): reads .* through .*", "is(nan|inf|finite|posinf|neginf)"),
    Equivalence("Only a NaN is read as one", "reads x through (TF32|f32)", "isnan"),
    Equivalence(
        "Only a subnormal becomes 0, as the profile allows", "reads .* through TF32", rf"{_TRUTH}|(\w+\.)?[Ss]i?gn"
    ),
    Equivalence("The default is this dtype", "f32: ignores dtype", "zeros|ones|eye|linspace"),
    Equivalence("The default is the only valid value", "ignores rotary_dim", r"mrope_\w+"),
    Equivalence("No tensor has 2^53 elements", "i64: stores through f64", _COUNTING),
    Equivalence("Each result is from 0 to 6", "i(32|64): stores through .*", "relu6"),
    Equivalence("The op converts integers to f32", "i32: reads x through f32", "cosh?|sinc|asin|acos|atanh|erfinv"),
    Equivalence("The first offset must be 0", r"reads cu_seqlens\w* from 1 .*", ".*"),
    Equivalence(
        "The result has one element", "stores (only|one too few) .*",
        r"burn\.int_(sum|prod|mean|max|min|any|all)|shape_dim|ndim|numel",
    ),
    Equivalence(_SHORT, "reads grid .*blocks? of.* last axis", "grid_sample"),
    Equivalence(_SHORT, "reads (sampling_locations|spatial_shapes) .*blocks? of.* last axis", "ms_deform_attention"),
    Equivalence(_SHORT, "(reads x|stores) .*blocks? of.* last axis", "nms"),
    Equivalence(_SHORT, "reads range .*blocks? of.*|wraps the offset into range .*", "histogram"),
    Equivalence(_SHORT, r"reads \w_scale (one short|.*blocks? of).* last axis", _SCALED),
    Equivalence(_SHORT, r"takes 1 for the last stride of \w_scale", _SCALED),
    Equivalence(_SHORT, r"(?!.*( from 1 | through |NaN|ignores)).* (iou_threshold|size)\b.*", _THRESHOLDED),
    Equivalence("A digest has 16 or 32 bytes", _PAST_32, "hash_(128|256|chain)"),
]  # fmt: skip


def _never_nan(op):
    refusing = ("is_finite_matrix", "is_finite_triangle", "is_positive_definite", "parameter_in_range")
    return [arguments[0] for rule, arguments in map(parts, op.data_constraints) if rule in refusing]


def why_equivalent(mutant):
    names = mutant.op, f"{mutant.op}[{find_op(mutant.op).family}]"
    text = f"{mutant.dtype}: {mutant.fault}"
    if any(mutant.fault == f"reads NaN in {name} as 0" for name in _never_nan(find_op(mutant.op))):
        return "No valid call reads a NaN"
    for reason, fault, ops in EQUIVALENCES:
        if re.fullmatch(rf"(\w+: )?({fault})", text) and any(re.fullmatch(ops, name) for name in names):
            return reason
    return None
