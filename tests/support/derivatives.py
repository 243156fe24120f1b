"""Two checks of a gradient rule that share nothing with it: differences of the forward reference, and PyTorch."""

from functools import cache

import numpy as np

from opgold.oracle.backends.invoking import in_library, invoke
from opgold.oracle.backends.loading import load_backend
from opgold.oracle.backends.torch_ops import SUPPORTS
from opgold.oracle.cases.case import build
from opgold.oracle.cases.plan.planner import plan
from opgold.oracle.cases.recipe import work
from opgold.oracle.judging.expectation import true_values
from opgold.reference.arithmetic.multiprecision import Multiprecision
from opgold.reference.run import balls_of
from opgold.spec.binding import forward_call, infer
from opgold.spec.call import Call, map_tensors
from opgold.spec.gradients.signature import wanted_inputs
from opgold.spec.gradients.table import is_real_float
from peers.fault import is_nearest
from peers.of_torch.image import drops_its_factor

STEP = 2.0**-32
# Ways to bring ordinary data inside an op's domain. The first takes sampling points off their lattice.
DOMAINS = (lambda x: 0.997 * x + 0.001, np.tanh, lambda x: np.abs(np.tanh(x)), lambda x: 1 + np.abs(x))


@cache
def small_calls(name, patterns, most_work):
    """The quick f64 cases of a backward op whose layouts are plain. They have every form and option."""
    calls = []
    for recipe in plan(name, "f64", "quick", 0):
        is_plain = all(s.layout == "contiguous" and s.data in (None, *patterns) for s in recipe.slots)
        is_narrow = any(recipe.dtype_in(s) in ("f16", "bf16", "f32") for s in recipe.slots)
        if is_plain and not is_narrow and recipe.data in patterns and (outline := recipe.outline()):
            call = build(recipe).bound() if 0 < work(outline) <= most_work else None
            calls += [call] if isinstance(call, Call) else []
    return calls


def _results(call):
    """Of the forward call, in mpmath."""
    forward = forward_call(call)
    balls = zip(balls_of(forward, None, Multiprecision(128)), forward.outputs, strict=True)
    return [ball.value for ball, y in balls if is_real_float(y.dtype)]


def _with(call, old, new):
    return map_tensors(call, lambda x: new if x is old else x)


def _in_domain(call):
    inputs = [each.tensor for each in wanted_inputs(call)]
    for into in DOMAINS:
        own = map_tensors(call, lambda x, into=into: np.array(into(x)) if any(x is y for y in inputs) else x)
        if all(np.isfinite(y).all() for y in true_values(forward_call(own), exact=False)):
            return own
    return None


@np.errstate(all="ignore")
def slopes(call, along=None):
    """For each input: the slope of <grad, y> along a random direction, by the rule and by differences, and its scale.

    `along` may restrict the direction. An input is left out if the step crosses a kink, where the two one-sided
    slopes differ.
    """
    if not (call := _in_domain(call)):
        return
    grads, middle, random = call.operands("grad"), _results(call), np.random.default_rng(0)

    def change(moved):
        pairs = zip(grads, _results(moved), middle, strict=True)
        return float(sum(np.sum(grad.astype(object) * (y - y0)) for grad, y, y0 in pairs)) / STEP

    for each, gradient in zip(wanted_inputs(call), true_values(call, exact=False), strict=True):
        x, step = each.tensor, STEP * random.uniform(-1, 1, each.tensor.shape)
        step = along(call, each, step) if along else step
        above, below = np.array(x + step), np.array(x - step)
        up, down = change(_with(call, x, above)), change(_with(call, x, below))
        terms = gradient * (above - below) / STEP
        scale = np.abs(terms).sum() + abs(up) + 1e-3
        if abs(up + down) <= 1e-4 * scale:
            yield each.label, terms.sum(), up - down, scale


@cache
def _torch():
    return load_backend("torch")


@np.errstate(all="ignore")
def beside_pytorch(call):
    """Each gradient from the rule and from autograd. There are none if PyTorch lacks the call or refuses it."""
    if is_nearest(call) and call.args.get("scale_factors") and drops_its_factor(call.forward):
        return []
    if claim := SUPPORTS.get(call.name):
        call = infer(call.name, call.written | {"gradients": ",".join(claim["gradients"])})
    try:
        theirs = invoke(_torch(), in_library(call, "torch"))
    except (RuntimeError, IndexError):  # tests/peers has a record of what it wrongly refuses.
        return []
    return list(zip(call.output_names, true_values(call, exact=False), theirs, strict=True))
