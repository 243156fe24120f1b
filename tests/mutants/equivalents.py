"""Mutants that no input can tell from the right kernel. Every other mutant counts, caught or not."""

import re
from typing import NamedTuple

from opgold.spec.gradients.signature import GRAD, SUFFIX
from opgold.spec.registry import all_names, find_op
from opgold.spec.rules.table import parts

from .probes import ever_differs, fails_at_a_nan, is_read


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
    r"|burn\.float_(gather_nd|select|slice|slice_assign|swap_dims|repeat_dim|cat|mask_where)"
)
_PICKING = (
    r"(adaptive_)?max_pool\w*|a?m(ax|in)|aminmax|cumm(ax|in)|topk|sort|kthvalue|(nan)?median|unique\w*|relu6?"
    r"|hardshrink"
)
_BOUNDED = (
    r"(\w+\.)?([Ss]in|[Cc]os|[Tt]anh|[Ss]ign)|asin|acos|atan2?|sinc|sgn|erfc?|(hard)?sigmoid|softm(ax|in)|softsign"
    r"|relu6|frac|fmod|tenferro\.rem|tan|softcap_logits|cosine_similarity|poisson|cholesky|exec\.Cholesky"
)
_NEVER_SPECIAL = r"(zeros|ones)(_like)?|zero_|eye|rand(n|int)?_like|random_|uniform_|bernoulli|imag|exec\.Compare"
_FACTORING = r"cholesky|qr|lu|svd|eigh?|exec\.(Cholesky|Qr|Lu|Svd|Eigh?)"
_NEVER_NAN = f"{_NEVER_SPECIAL}|{_FACTORING}|exponential_|poisson|normal_|arange|linspace"
_CREATING = r"burn\.(int|float|bool)_(zeros|ones|full|random|arange(_step)?|cartesian_grid)"
_AS_ANOTHER = r"\w+_as|cast_like|exec\.PadToMatch"
_TRUTH = r"logical_\w+|any|all|count_nonzero|nonzero|burn\.(int|float|bool)_(any|all)(_dim)?"
_COUNTING = (
    r"(burn\.int_)?arg(max|min|sort)|nonzero|count_nonzero|searchsorted|bucketize|ndim|numel|bincount|\w+\.int_cart\w+"
)
_SCALED = "attention|scaled_dot_product_attention"
_THRESHOLDED = r"nms|exec\.DynamicTruncate"
_PAST_32 = r"(stores|reads parent) .*blocks? of (32|64|128) .*|stores only the first .*|wraps .* parent .*"
_OPEN = "The op's definition leaves this result open"
# Each constraint, and which of its arguments it holds to that.
_REFUSING_NAN = {
    "is_finite_matrix": 0, "is_finite_triangle": 0, "is_positive_definite": 0, "parameter_in_range": 0,
    "holds_probabilities": 0, "histogram_range": 1,
}  # fmt: skip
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
        r"(zeros|ones)(_like)?|eye|sign|sgn|\w+\.(int_)?([Ss]ign|ones)|bernoulli|one_hot|exec\.Compare",
    ),
    Equivalence("No result is infinite", "stores the largest .*", f"{_BOUNDED}|{_NEVER_SPECIAL}"),
    Equivalence("No result is NaN", "stores 0 for NaN", _NEVER_NAN),
    Equivalence("The op may give 0 for NaN", "stores 0 for NaN|reads NaN .*", "sign|sgn"),
    Equivalence("NaN and 0 give the same result", "reads NaN in x as 0", "acosh|nansum|isinf|isposinf|isneginf"),
    Equivalence("NaN and 0 give the same result", "reads NaN in other as 0", "fmod|remainder|mod"),
    Equivalence("NaN and 0 give the same result", "reads NaN in rhs as 0", r"tenferro\.rem"),
    Equivalence(_OPEN, "reads NaN in (offset|grid) as 0", "q?deform_conv(_woq)?|grid_sample"),
    Equivalence(_OPEN, "reads NaN in other as 0", "copysign"),
    Equivalence(_OPEN, "reads NaN in x as 0", "quantize_to_scheme|quantize_inplace_to_quantized"),
    Equivalence(_OPEN, ".*(NaN|infinity).*", "dynamic_quantize"),
    Equivalence("The op reads only this tensor's sign", "reads other through (TF32|f32)", "copysign"),
    Equivalence("Each result has the magnitude of an operand", "rounds .*", "(max|min)imum|fm(ax|in)|copysign"),
    Equivalence("Truncation is how a draw is kept below its upper end", "rounds towards zero", "rand_like|uniform_"),
    Equivalence("A count that changes shifts every bit out", "reads other through f(32|64)", r"bitwise_\w+_shift"),
    Equivalence("The op converts its weights to f64", "i64: reads weights through f64", "bincount"),
    Equivalence("A tensor has at most 64 axes", "i64: stores through i32", "ndim"),
    Equivalence("A tensor has at most 64 axes", r"stores only the first \d+ elements", "shape_(host_all|range)"),
    Equivalence("A tensor has at most 64 axes", r"wraps the offset into starts .*", r"exec\.DynamicSlice"),
    Equivalence("Past 2^53 every result is infinite or NaN", "i64: reads x through f64", "cosh|asin|acos|atanh|erfinv"),
    Equivalence("Only 0 becomes 0, and the op asks no more", "i(32|64): reads .* through f(32|64)", _TRUTH),
    Equivalence("No integer is NaN or infinite", "i(32|64): reads .* through .*", "is(nan|inf|finite|posinf|neginf)"),
    Equivalence("Only a NaN is read as one", "reads x through (TF32|f32)", "isnan"),
    Equivalence(
        "Only a subnormal becomes 0, as the profile allows", "reads .* through TF32", rf"{_TRUTH}|(\w+\.)?[Ss]i?gn"
    ),
    Equivalence("Only a subnormal becomes 0, as the profile allows", "reads pred through TF32", r"exec\.Select"),
    Equivalence("The default is this dtype", "f32: ignores dtype", "zeros|ones|full|eye|linspace"),
    Equivalence("The default is this dtype", "i64: ignores dtype", _CREATING),
    Equivalence("The default is the only valid value", "ignores rotary_dim", r"mrope_\w+"),
    Equivalence("No tensor has 2^53 elements", "i64: stores through f64", _COUNTING),
    Equivalence("Each result is from 0 to 6", "i(32|64): stores through .*", "relu6"),
    Equivalence("The op converts integers to f32", "i32: reads x through f32", "cosh?|sinc|asin|acos|atanh|erfinv"),
    Equivalence("The op converts integers to f32", "i32: reads x through f32", "logsumexp"),
    Equivalence("The first offset must be 0", r"reads cu_seqlens\w* from 1 .*", ".*"),
    Equivalence("No valid call reads a NaN", "reads NaN in x as 0", "filter_logits"),
    Equivalence(_SHORT, r"reads global_scale_\w+ .*blocks? of.*|wraps .* global_scale_.*", r"\w+\[scaled\]"),
    Equivalence(
        "The result has one element", "stores (only|one too few) .*",
        r"burn\.(int|float|bool)_(sum|prod|mean|max|min|any|all)|shape_dim|ndim|numel",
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

_BY_SIGN = "relu|leaky_relu|abs|copysign"
# These name the forward op.
BACKWARD_EQUIVALENCES = [
    Equivalence("Only the sign is read, and a subnormal may count as 0", "reads (x|other) through TF32", _BY_SIGN),
    Equivalence("Only whether it is NaN is read", "reads x through (TF32|f32)", "nansum|nanmean"),
    Equivalence(_SHORT, "reads grid .*blocks? of.* last axis", "grid_sample"),
    Equivalence("The first offset must be 0", r"reads cu_seqlens\w* from 1 .*", ".*"),
]


def _never_nan(op):
    rules = map(parts, op.data_constraints)
    return [arguments[_REFUSING_NAN[rule]] for rule, arguments in rules if rule in _REFUSING_NAN]


def _tensor_read(mutant):
    found = re.search(r"(?:reads(?: NaN in)?|stride of|offset into) (\w+)", mutant.fault)
    return found and found[1]


def _by_probing(mutant):
    """Of a backward op."""
    if not is_read(mutant.op, mutant.dtype, GRAD):
        return "The gradient is 0 everywhere"
    read = _tensor_read(mutant)
    if read and not is_read(mutant.op, mutant.dtype, read):
        return "No gradient depends on this tensor's values"
    if read and "NaN" in mutant.fault and not fails_at_a_nan(mutant, read):
        return "The rule leaves the gradient open at this NaN, or gives the same as for 0"
    if mutant.kind == "wrong rounding" and not ever_differs(mutant):
        return "The op moves or picks elements, so nothing is rounded"
    return None


def why_equivalent(mutant):
    is_backward = find_op(mutant.op).forward  # Some of burn's forward ops have such a name too.
    name = mutant.op.removesuffix(SUFFIX) if is_backward else mutant.op
    # The ops of burn that have a core op's name after their prefix have its meaning.
    namesakes = {name, re.sub(r"^burn\.(float_)?", "", name)} & all_names().keys()
    names = [word for own in namesakes for word in (own, f"{own}[{find_op(own).family}]")]
    text = f"{mutant.dtype}: {mutant.fault}"
    if any(mutant.fault == f"reads NaN in {name} as 0" for name in _never_nan(find_op(mutant.op))):
        return "No valid call reads a NaN"
    read = find_op(mutant.op).params.get(_tensor_read(mutant))
    if read and read.inert and not is_backward:
        return "The op reads only this tensor's shape or dtype"
    for reason, fault, ops in BACKWARD_EQUIVALENCES if is_backward else EQUIVALENCES:
        if re.fullmatch(rf"(\w+: )?({fault})", text) and any(re.fullmatch(ops, name) for name in names):
            return reason
    return _by_probing(mutant) if is_backward else None
