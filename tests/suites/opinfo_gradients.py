"""PyTorch's f64 autograd on OpInfo's samples, against `opgold.backward` of the same call."""

import random

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

import opgold
from opgold._calls import bound_call
from opgold.oracle.backends.arrays import to_numpy
from opgold.oracle.judging.criteria import criteria_for
from opgold.oracle.judging.judge import judge
from opgold.oracle.programs.importers.aten.tracer import RefusalError
from opgold.spec.errors import OpError, UsageError

from . import opinfo
from .opinfo import PROFILES, SkipError, require_supported, unless
from .replay import AGREED, Outcome, Translated

NAME, TITLE = "Autograd", f"{opinfo.TITLE}, f64 autograd"
SAMPLES = 20  # Of each entry.
INTRODUCTION = f"""\
# Gradients on OpInfo's samples

The gradient rules against PyTorch's autograd in f64, on inputs that others chose: up to {SAMPLES} samples of each
OpInfo entry that has a gradient, drawn with a fixed seed. Each call goes through the ATen importer and
`opgold.backward`, with a random incoming gradient. PyTorch's gradients are then judged with opgold's intervals under
the `standard` profile, so at a kink any subgradient agrees. `make suites` writes this page, and fails on a difference
that is not listed here. A case is unjudged where rounding alone could decide the gradient, as when a quantile's rank is
a whole number.
"""


def _has_autograd(info):
    return info.supports_autograd and torch.float64 in info.supported_backward_dtypes("cpu")


def shared():
    return list(filter(_has_autograd, opinfo.shared()))


def unshared():
    return [info.full_name for info in opinfo.op_db if _has_autograd(info) and not opinfo.is_shared(info)]


def _is_float(x):
    return torch.is_tensor(x) and x.is_floating_point()


def _of_tracked(function, sample):
    """The tensors whose gradients the sample asks for, and the call as a function of those."""
    leaves, structure = tree_flatten(((sample.input, *sample.args), sample.kwargs))
    places = [place for place, x in enumerate(leaves) if _is_float(x) and x.requires_grad]

    def forward(*tracked):
        given = dict(zip(places, tracked, strict=True))
        own = [given.get(place, x.clone() if torch.is_tensor(x) else x) for place, x in enumerate(leaves)]
        args, kwargs = tree_unflatten(own, structure)
        return tree_leaves(function(*args, **kwargs))

    return [leaves[place].detach() for place in places], forward


def _by_autograd(forward, inputs):
    """The places of the results that autograd tracks, a random gradient for each, and the gradients of the inputs."""
    tracked = [x.clone().requires_grad_() for x in inputs]
    try:
        results = {place: y for place, y in enumerate(forward(*tracked)) if torch.is_tensor(y) and y.requires_grad}
        unless(not results, "autograd tracks none of its results")
        outputs = list(results.values())
        unless(any(y.is_complex() for y in outputs), "it gives complex numbers")
        grads = list(map(torch.randn_like, outputs))
        return list(results), grads, torch.autograd.grad(outputs, tracked, grads, materialize_grads=True)
    except RuntimeError as error:
        raise SkipError("PyTorch cannot take this gradient") from error


def _compared(function, sample):
    require_supported(sample, False)
    inputs, forward = _of_tracked(function, sample)
    unless(not inputs, "it asks for no gradient of a real tensor")
    places, grads, found = _by_autograd(forward, inputs)

    def the_call(*tracked):
        results = forward(*tracked)
        return [torch.as_tensor(results[place]) for place in places]  # Naming torch picks the ATen importer.

    try:
        call = bound_call(opgold.backward(the_call), (grads, *inputs), {})
        verdict = judge(criteria_for(call, PROFILES), [to_numpy(x.to_dense()) for x in found]).verdict
    except RefusalError as error:
        raise SkipError(f"`{error.call}`: {error.reason}") from None
    except OpError as error:
        return "refused", str(error).partition("\n")[0]
    except UsageError as error:
        raise SkipError(str(error).partition("\n")[0].replace("the_call_backward", "it")) from None
    return verdict.kind or verdict.status, f"{verdict.where} {verdict.detail}".strip()


def replayed(entry, case, function, sample):
    try:
        kind, detail = _compared(function, sample)
    except SkipError as skip:
        return Outcome(NAME, entry, case, "skipped", str(skip))
    return Outcome(NAME, entry, case, kind, detail, None if kind in AGREED else Translated(entry, opinfo.given(sample)))


def outcomes(only=(), most=SAMPLES):
    for info in shared():
        if only and info.name.rpartition(".")[2] not in only:
            continue
        torch.manual_seed(0)
        samples = list(enumerate(info.sample_inputs("cpu", torch.float64, requires_grad=True, set_seed=False)))
        for number, sample in random.Random(info.full_name).sample(samples, len(samples))[:most]:
            torch.manual_seed(number)
            yield replayed(info.name.removeprefix("nn.functional."), f"sample {number}", info.op, sample)
