"""Run mutants on opgold's standard cases, and on OpInfo's samples with `assert_close`."""

import random
from collections import defaultdict
from contextlib import suppress
from functools import cache, lru_cache, partial

import numpy as np

from opgold.oracle.backends.arrays import Memory, torch_dtype, view_of
from opgold.oracle.backends.own import FastBackend, ReferenceBackend
from opgold.oracle.cases.plan.planner import plan
from opgold.oracle.judging.verdict import misfit
from opgold.oracle.running.answer import call_on, memories_of
from opgold.spec.dtypes import DTYPES
from opgold.spec.errors import OpError
from opgold.spec.registry import find_op
from small_cases import trial_of

from .wrapping import DormantError, outputs_on

SMALL = 1 << 12


@cache
def right_kernel(op):
    """A backward op on `cpu` is many kernels, which take longer to compile than its mutants take to judge."""
    return partial(outputs_on, ReferenceBackend(exact=False) if find_op(op).forward else FastBackend("cpu", None))


def _remembering(run, call):
    """The mutants of an op share its right outputs for a call."""
    outputs = cache(partial(run, call))
    return lambda own: outputs() if own is call else run(own)


def awake(mutant, run, call):
    """Its outputs, its refusal of a valid call, or None where it acts as the right kernel does."""
    try:
        with np.errstate(all="ignore"):
            return mutant.kernel(run, call)
    except DormantError:
        return None
    except OpError as refusal:
        return refusal


def failures_on_cases(mutants, seed):
    """How each mutant of one op and dtype fails, if it does. A wrong result is sought even after a refusal."""
    left, failures = list(mutants), {}
    recipes = plan(op := left[0].op, left[0].dtype, "standard", seed)
    # The order changes no score. The small cases come first, and shuffling soon reaches one of each kind.
    random.Random(seed).shuffle(recipes)
    for recipe in sorted(recipes, key=lambda recipe: recipe.elements > SMALL):
        if not left or not (trial := trial_of(recipe)).call:
            continue
        call = call_on(trial.case, trial.call, memories_of(trial.case, "numpy"))
        run = _remembering(right_kernel(op), call)
        for mutant in list(left):
            if isinstance(wrong := awake(mutant, run, call), OpError):
                failures[mutant] = "refusal"
            elif wrong and (misfit(call, wrong) or trial.verdict(wrong)).status == "fail":
                assert trial.verdict(run(call)).status != "fail", f"the right kernel fails {trial.case.id}"
                failures[mutant] = "result"
                left.remove(mutant)
    return failures


def _calls(info, samples):
    from suites.opinfo import calls_of

    return (call for sample in samples for call in calls_of(info, sample))


@cache
def _entries():
    import torch
    from suites.opinfo import shared

    entries = defaultdict(list)
    for info in shared():
        dtypes = [dtype for dtype in (torch.float32, torch.int64) if dtype in info.supported_dtypes("cpu")]
        samples = info.sample_inputs("cpu", dtypes[0], set_seed=False) if dtypes else ()
        for name in {call.op.name for call in _calls(info, samples)}:
            entries[name].append(info)
    return entries


def _with_strides(samples):
    """PyTorch's tests also run each sample on a copy that is not contiguous."""
    for sample in samples:
        yield sample
        with suppress(RuntimeError):
            yield sample.noncontiguous()


@lru_cache(1)
def opinfo_calls(op, dtype):
    """Two runs of a random op are never close, so those have none."""
    import torch

    torch.manual_seed(0)
    own = torch_dtype(DTYPES[dtype])
    infos = [info for info in _entries()[op] if own in info.supported_dtypes("cpu") and find_op(op).family != "random"]
    calls = (_calls(info, _with_strides(info.reference_inputs("cpu", own, set_seed=False))) for info in infos)
    return [call for each in calls for call in each if call.op.name == op]


def _are_close(got, expected):
    import torch

    got, expected = ([Memory(view_of(y), "torch").tensor for y in outputs] for outputs in (got, expected))
    with suppress(AssertionError):
        torch.testing.assert_close(got, expected, equal_nan=True)
        return True
    return False


def caught_by_opinfo(mutant):
    run = right_kernel(mutant.op)
    answers = ((call, awake(mutant, run, call)) for call in opinfo_calls(mutant.op, mutant.dtype))
    return any(isinstance(y, OpError) or (y and not _are_close(y, run(call))) for call, y in answers)
