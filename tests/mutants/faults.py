"""Each kind of fault lists the mutants that it can make of an op. It reads the op's signature, and never its cases."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from opgold.spec.call import is_tensor
from opgold.spec.dtypes import DTYPES, Kind, dtype_of
from opgold.spec.errors import OpError
from opgold.spec.gradients.signature import GRAD, SUFFIX, extras, inputs_of
from small_cases import main_dtype

from .sketches import small_sketches
from .wrapping import DormantError, only_for, reading, rebound, setting, writing

BLOCKS = (4, 8, 16, 32, 64, 128)
ENDS = {-1: "last", 0: "first"}
# Ops that add up multiples of their first tensor's elements, so that parts of it can be summed apart.
SUMS = """sum mean nansum trace cumsum matmul mm bmm mv dot inner tensordot linear conv conv1d conv2d conv3d
    conv_transpose conv_transpose1d conv_transpose2d conv_transpose3d avg_pool avg_pool1d avg_pool2d avg_pool3d
    adaptive_avg_pool adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d qlinear_woq qmatmul_woq qconv_woq
    qconv1d_woq qconv2d_woq qconv3d_woq""".split()  # noqa: SIM905
# Every backward op adds up multiples of its incoming gradient, and these do so over many elements.
SUMS += [name + SUFFIX for name in SUMS if name.startswith(("conv", "cumsum", "matmul", "mm", "bmm", "mv", "linear"))]


class Mutant(NamedTuple):
    op: str
    dtype: str
    kind: str
    fault: str
    kernel: Callable  # Given a right kernel and a call.

    def __str__(self):
        return f"{self.op} {self.dtype}: {self.fault}"


class Subject:
    """What an op takes and gives in one dtype."""

    def __init__(self, op, dtype):
        self.op, self.dtype = op, DTYPES[dtype]
        calls = [sketch.outline for sketch in small_sketches(op, dtype)]
        given = [(name, x) for call in calls for name, x in call.tensors()]
        self.inputs = sorted({name for name, x in given if x.shape})
        self.matrices = sorted({name for name, x in given if len(x.shape) > 1})
        own = {name for name, x in given if x.dtype == self.dtype.dtype}
        self.data = sorted(name for name in own if op.params[name].promoted or name == GRAD)
        self.gradients = sorted({each.param for call in calls for each in inputs_of(call)}) if op.forward else []
        outputs = [y for call in calls for y in call.outputs]
        self.has_axes = any(y.shape for y in outputs)
        self.keeps_dtype = any(y.dtype == self.dtype.dtype for y in outputs)


def _along(axis, change):
    """`change` edits a copy that has this axis first."""

    def changed(x):
        if not x.ndim:
            return x
        copy = np.array(x)
        change(np.moveaxis(copy, axis, 0))
        return copy

    return changed


def _flat(change):
    return lambda x: _along(0, change)(x.reshape(-1)).reshape(x.shape)


def _drop_tail(block, x):
    if len(x) > block:
        x[len(x) // block * block :] = 0


def lost_tails(subject):
    for block, (axis, end) in product(BLOCKS, ENDS.items()):
        lose = _along(axis, partial(_drop_tail, block))
        if subject.has_axes:
            yield f"stores only whole blocks of {block} on the {end} axis", writing(lose)
        for name in subject.inputs:
            yield f"reads {name} only in whole blocks of {block} on the {end} axis", reading(name, lose)


def _drop(position, x):
    if len(x) > abs(position):
        x[position] = 0


def _repeat_at_seam(block, x):
    x[block::block] = x[block - 1 : -1 : block]


def off_by_one(subject):
    for axis, end in ENDS.items():
        if subject.has_axes:
            yield f"stores one too few on the {end} axis", writing(_along(axis, partial(_drop, -1)))
        for name in subject.inputs:
            yield f"reads {name} one short on the {end} axis", reading(name, _along(axis, partial(_drop, -1)))
            yield f"reads {name} from 1 on the {end} axis", reading(name, _along(axis, partial(_drop, 0)))
            seam = _along(axis, partial(_repeat_at_seam, 32))
            yield f"reads {name} one early where a block of 32 starts on the {end} axis", reading(name, seam)
    for name, param in subject.op.params.items():
        if param.type == "int" and not param.inert:
            yield f"adds 1 to {name}", setting(name, lambda value: value + 1)


def _read_with(strides_of, x):
    """What other strides find in the memory that x spans. Beyond it they find zeros."""
    low, high = byte_bounds(x)
    if min(x.strides, default=-1) < 0:
        return x
    span = as_strided(x.view(f"V{x.itemsize}"), ((high - low) // x.itemsize,), (x.itemsize,))
    memory = np.append(span.view(x.dtype), np.zeros(1, x.dtype))
    places = sum(at * stride for at, stride in zip(np.indices(x.shape, sparse=True), strides_of(x), strict=True))
    return memory[np.minimum(places // x.itemsize, len(memory) - 1)]


def _dense(x):
    return np.empty(x.shape, x.dtype).strides


def ignored_strides(subject):
    for name in subject.inputs:
        yield f"reads {name} as if it were contiguous", reading(name, partial(_read_with, _dense))
        unit = partial(_read_with, lambda x: (*x.strides[:-1], x.itemsize))
        yield f"takes 1 for the last stride of {name}", reading(name, unit)
    for name in subject.matrices:
        packed = partial(_read_with, lambda x: (*_dense(x)[:-1], x.strides[-1]))
        yield f"heeds only the last stride of {name}", reading(name, packed)


def ignored_parameters(subject):
    for name, param in subject.op.params.items():
        if not param.required and not param.inert and name not in extras(subject.op):
            yield f"ignores {name}", setting(name, lambda _: None)


def _through(narrow, dtype, x):
    return x.astype(narrow).astype(x.dtype) if x.dtype == dtype else x


def _with_eleven_bits(x):
    if x.dtype != np.float32:
        return x
    return np.where(x != x, x, ((x.view(np.uint32) + np.uint32(1 << 12)) >> 13 << 13).view(x.dtype))


def _widened(call, dtype):
    """The same call, with f32 for each tensor and setting of a 16-bit dtype."""

    def wide(value):
        if isinstance(value, list):
            return list(map(wide, value))
        if is_tensor(value):
            return value.astype(np.float32) if value.dtype == dtype.dtype else value
        return "f32" if value is dtype else value

    try:
        return rebound(call, {name: wide(call.written[name]) for name in call.chosen})
    except OpError:
        raise DormantError from None


def _summing_in(dtype, parts, run, call):
    if call.dtype != dtype or call.outputs[0].dtype != dtype.dtype or call.args.get("activation"):
        raise DormantError
    wide = _widened(call, dtype)
    x = wide[wide.receiver]
    part_of = sum(np.indices(x.shape, sparse=True)) % parts

    def share(part):
        return run(rebound(wide, {wide.receiver: np.where(part_of == part, x, np.zeros_like(x))}))

    def added(right, start, *shares):
        total = start
        for each in shares:
            total = (total + (each - start)).astype(right.dtype).astype(np.float32)
        # Where the data is not finite, the parts would not add up even in f32.
        return np.where(np.isfinite(start), total.astype(right.dtype), right)

    return list(map(added, run(call), *map(share, range(-1, parts))))


def narrow_arithmetic(subject):
    dtype = subject.dtype
    if dtype.is_half:
        for parts in (4, 16) if subject.op.name in SUMS else ():
            yield f"adds {parts} partial sums in 16 bits", partial(_summing_in, dtype, parts)
        return
    narrower = {"f64": ["f32"], "i64": ["i32", "f64"], "i32": ["f32", "i16"]}.get(dtype.name, [])
    changes = {name: partial(_through, DTYPES[name].dtype, dtype.dtype) for name in narrower}
    for narrow, change in ({"TF32": _with_eleven_bits} if dtype == "f32" else changes).items():
        yield from ((f"reads {name} through {narrow}", reading(name, change)) for name in subject.data)
        if subject.keeps_dtype:
            yield f"stores through {narrow}", writing(change)


def _truncated(exact, nearest):
    too_far = np.abs(nearest.astype(np.float32)) > np.abs(exact)
    return (nearest.view(np.uint16) - too_far.astype(np.uint16)).view(nearest.dtype)


def _rounded_away(exact, nearest):
    too_near = np.abs(nearest.astype(np.float32)) < np.abs(exact)
    return (nearest.view(np.uint16) + too_near.astype(np.uint16)).view(nearest.dtype)


def _rounding(dtype, rounded, run, call):
    right = run(call)
    wrong = [
        np.asarray(rounded(exact, exact.astype(y.dtype))) if y.dtype == dtype.dtype and exact.shape == y.shape else y
        for exact, y in zip(run(_widened(call, dtype)), right, strict=True)
    ]
    if all(x.tobytes() == y.tobytes() for x, y in zip(right, wrong, strict=True)):
        raise DormantError
    return wrong


def wrong_rounding(subject):
    if subject.dtype.is_half and subject.keeps_dtype:
        yield "rounds towards zero", partial(_rounding, subject.dtype, _truncated)
        yield "rounds away from zero", partial(_rounding, subject.dtype, _rounded_away)


def _without_nan(x):
    return np.where(x != x, np.zeros_like(x), x)


def _saturated(x):
    if (dtype := dtype_of(x.dtype)).kind is not Kind.FLOAT:
        return x
    return np.where(np.isinf(x), np.copysign(dtype.largest, x.astype(np.float64)).astype(x.dtype), x)


def lost_nans(subject):
    if subject.dtype.inexact:
        yield from ((f"reads NaN in {name} as 0", reading(name, _without_nan)) for name in subject.data)
        if subject.keeps_dtype:
            yield "stores 0 for NaN", writing(_without_nan)
            yield "stores the largest number for infinity", writing(_saturated)


def _stop_at(limit, x):
    x[limit:] = 0


def _wrap_at(limit, x):
    x[limit:] = x[np.arange(limit, len(x)) % limit]


def past_a_size(subject):
    for limit in (1 << 10, 1 << 12, 1 << 16):
        if subject.has_axes:
            yield f"stores only the first {limit} elements", writing(_flat(partial(_stop_at, limit)))
        for name in subject.inputs:
            yield f"wraps the offset into {name} at {limit}", reading(name, _flat(partial(_wrap_at, limit)))


def _scaled(factor, y):
    return (y * factor).astype(y.dtype)


def _uncleared(y):
    return np.where(y == 0, y.dtype.type(1e-3), y)


def _as_the_first(x):
    x[1:] = x[0]


def wrong_chain_rule(subject):
    for name in subject.gradients:
        yield f"makes grad_{name} 0.1% too large", only_for(name, writing(partial(_scaled, 1.001)))
        yield f"leaves old contents in grad_{name} where it is 0", only_for(name, writing(_uncleared))
        if GRAD in subject.matrices:
            first_row = reading(GRAD, _along(0, _as_the_first))
            yield f"takes grad as broadcast on the first axis, for grad_{name}", only_for(name, first_row)


def one_gradient(subject):
    """Of an op with several. Where that gradient is a sum over the batch, these drop a few of its terms."""
    if len(subject.gradients) < 2 or GRAD not in subject.inputs:
        return
    losses = {f"only in whole blocks of {block}": partial(_drop_tail, block) for block in (8, 32, 128)}
    losses |= {f"only up to {limit}": partial(_stop_at, limit) for limit in (256, 1024, 4096)}
    for name, (loss, lose), (axis, end) in product(subject.gradients, losses.items(), ENDS.items()):
        yield f"reads grad {loss} on the {end} axis, for grad_{name}", only_for(name, reading(GRAD, _along(axis, lose)))


# Each kind, with the dtypes that it is made in. None is the op's main one.
KINDS = {
    "lost tail": (lost_tails, [None]),
    "off by one": (off_by_one, [None]),
    "ignored stride": (ignored_strides, [None]),
    "ignored parameter": (ignored_parameters, [None]),
    "narrow arithmetic": (narrow_arithmetic, ["f32", "f64", "bf16", "i32", "i64"]),
    "wrong rounding": (wrong_rounding, ["bf16", "f16"]),
    "lost NaN or infinity": (lost_nans, [None]),
    "past a size": (past_a_size, [None]),
}
BACKWARD_KINDS = KINDS | {"wrong chain rule": (wrong_chain_rule, [None]), "one gradient": (one_gradient, [None])}


def kinds_of(op):
    return BACKWARD_KINDS if op.forward else KINDS


def mutants_of(op):
    subjects = {}
    for kind, (faults, dtypes) in kinds_of(op).items():
        for dtype in (dtype or main_dtype(op.name) for dtype in dtypes):
            if dtype in op.cases.dtypes:
                subject = subjects[dtype] = subjects.get(dtype) or Subject(op, dtype)
                yield from (Mutant(op.name, dtype, kind, fault, kernel) for fault, kernel in faults(subject))
