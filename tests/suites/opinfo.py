"""PyTorch's OpInfo, through the ATen importer: its samples, each also in place if it can be, and its error inputs."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

import opgold
from opgold.oracle.backends.arrays import torch_dtype
from opgold.oracle.backends.invoking import outputs_of
from opgold.oracle.judging.criteria import criteria_for
from opgold.oracle.judging.judge import judge
from opgold.oracle.judging.profiles import load_profile
from opgold.oracle.programs.importers.aten.observed import Observed
from opgold.oracle.programs.importers.aten.tracer import RefusalError
from opgold.spec.call import map_tensors
from opgold.spec.dtypes import DTYPES
from opgold.spec.errors import OpError
from opgold.spec.registry import all_names

from .opinfo_entries import ENTRIES
from .replay import AGREED, Outcome, Translated

TITLE = f"PyTorch {torch.__version__.partition('+')[0]} OpInfo"
MOST_ELEMENTS = 1 << 17
PROFILES = load_profile("standard")
_SAME_AGAIN = ("decomposed", "without_cudnn", "triton_optimized", "tensor_overload")


class SkipError(Exception):
    """The case is not replayed."""


class Refusal(NamedTuple):
    """The suite's answer to an invalid call."""

    message: str


def unless(condition, reason):
    if condition:
        raise SkipError(reason)


def is_shared(info):
    names = {name.removeprefix("nn.functional.") for name in (info.full_name, info.name)}
    return info.variant_test_name not in _SAME_AGAIN and not names.isdisjoint(ENTRIES)


def shared():
    return list(filter(is_shared, op_db))


def unshared():
    return [info.full_name for info in op_db if not is_shared(info)]


def require_supported(sample, in_place):
    unless("out" in sample.kwargs, "it checks a tensor given as `out`")
    leaves = tree_leaves([sample.input, sample.args, sample.kwargs])
    tensors = list(filter(torch.is_tensor, leaves))
    unless(any(x.layout != torch.strided or x.device.type != "cpu" for x in tensors), "a sparse or meta tensor")
    unless(any(each is torch.complex32 for each in [*leaves, *(x.dtype for x in tensors)]), "no dtype complex32")
    unless(any(x.numel() > MOST_ELEMENTS for x in tensors), f"over {MOST_ELEMENTS:,} elements, to save time")
    unless(any(x.ndim > 64 for x in tensors), "more axes than NumPy has")
    unless(in_place and not torch.is_tensor(sample.input), "a number has no in-place method")


def _widened(value):
    if torch.is_tensor(value):
        return value.to(_widened(value.dtype), copy=True)
    return torch.complex128 if value.is_complex else torch.float64 if value.is_floating_point else value


def _arguments(sample, kinds=torch.Tensor, copy=torch.clone):
    return tree_map_only(kinds, copy, ((sample.input, *sample.args), sample.kwargs))


def _answer(function, args, kwargs, entry):
    try:
        result = function(*args, **kwargs)
    except Exception as error:
        unless("not implemented for" in str(error), "PyTorch has no kernel for the dtype")
        return Refusal(str(error).partition("\n")[0])
    unless(result is NotImplemented, "a number has no such method")
    return result.zero_() if "empty" in entry else result  # Its contents are open, and the importer takes zeros.


def _judgement(parts):
    """Of the part that fares worst."""
    judged = [(judge(criteria_for(call, PROFILES), got), call) for call, got in parts]
    return min(judged, key=lambda pair: ("fail", "unjudged", "pass").index(pair[0].verdict.status))


def _on_backend(part, backend):
    unless(part.call.op.is_composite, "it is more than one op")
    copies = map_tensors(part.call, np.array).written
    return part.call, outputs_of(opgold.evaluate(part.call.name, **copies, backend=backend))


def _passes_in_64_bits(entry, function, sample, observed, answer, arguments):
    """The wider results, rounded, take the place of the answer and of what the call left in its arguments."""
    wide = _arguments(sample, (torch.Tensor, torch.dtype), _widened)
    if isinstance(finer := _answer(function, *wide, entry), Refusal):
        return False
    for own, y in zip(tree_leaves((answer, arguments)), tree_leaves((finer, wide)), strict=True):
        if torch.is_tensor(own):
            own.data = y.to(own.dtype)
    return _judgement(observed.parts(entry, answer))[0].verdict.status == "pass"


def _compared(entry, function, sample, refusal, backend):
    """The outcome's kind and detail, and the call if there is one."""
    args, kwargs = _arguments(sample)
    observed = Observed(list(filter(torch.is_tensor, tree_leaves((args, kwargs)))))
    stand_ins = tree_map_only(torch.Tensor, observed.stand_in, (args, kwargs))
    answer = refusal or _answer(function, args, kwargs, entry)
    try:
        observed.trace(function, *stand_ins)
        parts = observed.check_data() if isinstance(answer, Refusal) else list(observed.parts(entry, answer))
    except RefusalError as error:
        if isinstance(answer, Refusal):
            return "both refuse", "", None
        raise SkipError(f"`{error.call}`: {error.reason}") from None
    except Exception as error:
        if isinstance(answer, Refusal):
            return "both refuse", "", None
        return "refused" if isinstance(error, OpError) else "traceback", str(error).partition("\n")[0], None
    if isinstance(answer, Refusal):
        return "accepted", answer.message, None
    unless(not parts, "it returns no tensor")
    judgement, call = _judgement([_on_backend(part, backend) for part in parts] if backend else parts)
    verdict = judgement.verdict
    detail = f"{verdict.where} {verdict.detail}".strip()
    if verdict.where and not backend and _passes_in_64_bits(entry, function, sample, observed, answer, (args, kwargs)):
        detail += "; its 64-bit result passes"
    return verdict.kind or verdict.status, detail, call


def given(sample):
    return {"x": sample.input, **{f"arg{i}": each for i, each in enumerate(sample.args, 1)}, **sample.kwargs}


def replayed(entry, case, function, sample, refusal=None, backend=None):
    """With a backend, that one's outputs are judged in place of PyTorch's."""
    try:
        require_supported(sample, case.endswith("in place"))
        kind, detail, call = _compared(entry, function, sample, refusal, backend)
    except SkipError as skip:
        return Outcome("OpInfo", entry, case, "skipped", str(skip))
    translated = None if kind in AGREED else Translated(call.name if call else entry, given(sample))
    return Outcome("OpInfo", entry, case, kind, detail, translated)


def calls_of(info, sample):
    """The core calls that a sample is imported as, if they are no chain."""
    args, observed = (sample.input, *sample.args), Observed([])
    with suppress(RefusalError, OpError, RuntimeError):
        observed.trace(info.op, args, sample.kwargs)
        return observed.core_calls()
    return []


def _has_in_place(info):
    op = all_names().get(info.name.rpartition(".")[2])
    return bool(info.inplace_variant and op and op.in_place)


def _samples(info, dtype):
    """The reference inputs hold the samples, and add special values, mixed dtypes and layouts."""
    torch.manual_seed(0)
    return info.reference_inputs("cpu", dtype, set_seed=False)


def _thinned(samples, most):
    numbered = list(enumerate(samples))
    return numbered[:: -(-len(numbered) // most) or 1] if most else numbered


def outcomes(dtypes, only=(), most=None, backend=None):
    """`most` thins the samples of each entry and dtype."""
    for info in shared():
        if only and info.name.rpartition(".")[2] not in only:
            continue
        replay = partial(replayed, info.name.removeprefix("nn.functional."), backend=backend)
        variants = {"": info.op} | ({" in place": info.inplace_variant} if _has_in_place(info) else {})
        for name in dtypes:
            if (dtype := torch_dtype(DTYPES[name])) not in info.supported_dtypes("cpu"):
                continue
            for number, sample in _thinned(_samples(info, dtype), most):
                for words, function in variants.items():
                    torch.manual_seed(number)
                    yield replay(f"{name} sample {number}{words}", function, sample)
        for number, error in enumerate(info.error_inputs("cpu", set_seed=False) if info.error_inputs_func else ()):
            yield replay(f"error input {number}", info.op, error.sample_input, Refusal(str(error.error_regex)))
