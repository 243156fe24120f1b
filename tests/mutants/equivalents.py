"""Mutants that no input can tell from the right kernel. Every other mutant counts, caught or not."""

import re
from typing import NamedTuple

from opgold.spec.registry import find_op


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
_NEVER_SPECIAL = r"(zeros|ones)(_like)?|zero_|eye|rand_like|randint_like|random_|uniform_|bernoulli|imag"
_AS_ANOTHER = r"\w+_as|cast_like|exec\.PadToMatch"
_TRUTH = r"logical_\w+|any|all|count_nonzero|nonzero|burn\.int_(any|all)(_dim)?"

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
        r"floor|ceil|trunc|round|sign|sgn|frexp|(zeros|ones)(_like)?|zero_|eye|bernoulli|frac|cast(_like)?",
    ),
    Equivalence(
        "Each result is 0, 1 or -1", "stores through .*",
        r"(zeros|ones)(_like)?|eye|sign|sgn|\w+\.(int_)?([Ss]ign|ones)|bernoulli"
    ),
    Equivalence("No result is infinite", "stores the largest .*", f"{_BOUNDED}|{_NEVER_SPECIAL}"),
    Equivalence("No result is NaN", "stores 0 for NaN", f"{_NEVER_SPECIAL}|exponential_"),
    Equivalence("The op may give 0 for NaN", "stores 0 for NaN|reads NaN .*", "sign|sgn"),
    Equivalence("NaN and 0 give the same result", "reads NaN in x as 0", "acosh|nansum|isinf|isposinf|isneginf"),
    Equivalence("NaN and 0 give the same result", "reads NaN in other as 0", "fmod|remainder|mod"),
    Equivalence("Only 0 becomes 0, and the op asks no more", "i(32|64): reads .* through f(32|64)", _TRUTH),
    Equivalence("No integer is NaN or infinite", "i(32|64): reads .* through .*", "is(nan|inf|finite|posinf|neginf)"),
    Equivalence("Only a subnormal becomes 0, as the profile allows", "reads .* through TF32", _TRUTH),
    Equivalence("The default is this dtype", "f32: ignores dtype", "zeros|ones|eye"),
    Equivalence(
        "The result has one element", "stores (only|one too few) .*",
        r"burn\.int_(sum|prod|mean|max|min|any|all)|shape_dim|ndim|numel",
    ),
    Equivalence("That axis has at most 3 elements", "reads grid .*(blocks? of).* last axis", "grid_sample"),
]  # fmt: skip


def why_equivalent(mutant):
    names = mutant.op, f"{mutant.op}[{find_op(mutant.op).family}]"
    text = f"{mutant.dtype}: {mutant.fault}"
    if mutant.fault == "reads NaN in x as 0" and {"is_finite_matrix": "x"} in find_op(mutant.op).data_constraints:
        return "No valid call holds a NaN"
    for reason, fault, ops in EQUIVALENCES:
        if re.fullmatch(rf"(\w+: )?({fault})", text) and any(re.fullmatch(ops, name) for name in names):
            return reason
    return None
