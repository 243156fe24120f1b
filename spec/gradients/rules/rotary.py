from collections.abc import Callable
from functools import cache, reduce
from math import ceil, log2, prod
from typing import Any

import numpy as np

from opgold.spec.call import Call
from opgold.spec.dtypes import I64
from opgold.spec.gradients.rules.elementwise import Gradients
from opgold.spec.gradients.table import rule
from opgold.spec.gradients.terms import Algebra, Term
from opgold.spec.rules.ops.rotary import token_axis

_OPS = (
    *("rotary_embedding", "rotary_embedding_qk", "rotary_embedding_varlen", "rotary_embedding_qk_varlen"),
    *("mrope_rotary_embedding", "mrope_rotary_embedding_varlen", "mrope_rotary_embedding_qk_varlen"),
)
_FREQUENCIES = (
    *("rotary_dim", "theta", "scaling", "scale", "low_freq_factor", "high_freq_factor", "original_max_pos"),
    *("beta_fast", "beta_slow"),
)


def _members(call: Call) -> tuple[slice, slice]:
    """The features that come first in their pairs, and those that come second."""
    width = call["rotary_dim"]
    if call["mode"] == "interleaved":
        return slice(0, width, 2), slice(1, width, 2)
    return slice(0, width // 2, 1), slice(width // 2, width, 1)


def _swapped(call: Call, x: Term) -> Term:
    (first, second), features = _members(call), np.arange(x.shape[-1])
    features[first], features[second] = features[second].copy(), features[first].copy()
    return x.index_select(-1, x.core.table(features))


def _pairs(call: Call, x: Term) -> list[Term]:
    return [x.slice_dim(-1, own.start, own.stop, own.step) for own in _members(call)]


def _positions(core: Algebra, call: Call, get: Callable[[str], Any]) -> Term:
    """As [batch or 1, length]."""
    if call["position_ids"] is not None:
        return get("position_ids").to(I64).atleast_2d()
    tokens = core.arange(0, call.shape("x")[token_axis(call)], dtype=I64)
    if "cu_seqlens" not in call.args:
        return tokens.unsqueeze(0)
    offsets = get("cu_seqlens").to(I64)
    sequence = offsets.searchsorted(tokens, right=True) - 1
    within = tokens - offsets.take(sequence)
    return (within if call["seqlens"] is None else within + get("seqlens").to(I64).take(sequence)).unsqueeze(0)


def _frequencies(core: Algebra, call: Call) -> Term:
    """Before `freq_factors`. They are the angles at position 1, here slowed so that none is over a radian."""
    pairs, dtype = call["rotary_dim"] // 2, core.dtype.compute
    slowing = 2.0 ** ceil(-log2(min(call["scale"], 1) * min(call["theta"], 1)))
    unit, factors = core.table(np.repeat([[1, 0]], pairs, 1).astype(dtype.dtype)), core.full((pairs,), slowing, dtype)
    settings = {name: call[name] for name in _FREQUENCIES}
    cos, sin = unit.rotary_embedding(core.table(np.ones(1, np.int64)), freq_factors=factors, **settings).chunk(2, 1)
    return sin.atan2(cos) * slowing


@rule(*_OPS)
def rotation(core: Algebra, grads: list[Term], call: Call, get: Callable[[str], Any]) -> Gradients:
    """Each pair (g, h) of grad is turned back, to (g cos t + h sin t, h cos t - g sin t). For the pair (a, b) of x:
    grad_cos = sum(g*a + h*b); grad_sin = sum(h*a - g*b); and freq_factors gets its gradient through t"""
    turned = dict(zip(("x", "key"), grads, strict=False))
    tensors = {name: get(name) for name, _ in call.tensors()}

    @cache
    def turned_back() -> dict[str, Term]:
        """Swapping the members of each pair, before a rotation and after it, reverses the rotation."""
        swapped = {name: _swapped(call, grad) for name, grad in turned.items()}
        found = core.apply(call.op.name, **{**call.written, **tensors, **swapped})
        return dict(zip(turned, found if isinstance(found, list) else [found], strict=True))

    def over_heads(terms: Callable[..., tuple[Term, Term]], operands: list[Term], batch: int) -> Term:
        """As [batch or 1, length, pairs]. `terms` gives two products of a pair of grad with one of the operand."""
        axis, found = token_axis(call), []
        for grad, x in zip(grads, operands, strict=True):
            others = [own for own in range(x.ndim - 1) if own != axis and (own or batch == 1)]
            # A kernel may sum each product over the heads before it adds the two.
            first, second = (
                own.wide().total(others).narrowed() for own in terms(*_pairs(call, grad), *_pairs(call, x))
            )
            total = (first + second).wide()
            found.append(total.shaped((batch, x.shape[axis], call["rotary_dim"] // 2)))
        return reduce(lambda a, b: (a.narrowed() + b.narrowed()).wide(), found)

    def of_table(terms: Callable[..., tuple[Term, Term]]) -> Term | None:
        shape, operands = call.shape("cos"), [tensors[name] for name in turned]
        if len(shape) == 3 or not prod(shape):
            return over_heads(terms, operands, shape[0]) if prod(shape) else None
        positions = _positions(core, call, get)
        rows = over_heads(terms, operands, positions.shape[0]).flatten(0, 1).to(tensors["cos"].dtype)
        return core.zeros(shape, rows.dtype).index_add(0, positions.flatten(), rows).or_any_nonfinite()

    def across(g: Term, h: Term, a: Term, b: Term) -> tuple[Term, Term]:
        return h * a, -(g * b)

    def of_factors() -> Term | None:
        if not call["rotary_dim"]:
            return None
        positions, factors = _positions(core, call, get), tensors["freq_factors"].wide()
        of_angles = over_heads(across, get("outputs"), positions.shape[0])
        weighed = (of_angles * positions.to(of_angles.dtype).unsqueeze(-1)).sum([0, 1])
        return (-weighed * (_frequencies(core, call).flatten() / factors / factors)).or_any_nonfinite()

    return {
        "x": lambda: _swapped(call, turned_back()["x"]),
        "key": lambda: _swapped(call, turned_back()["key"]),
        "cos": lambda: of_table(lambda g, h, a, b: (g * a, h * b)),
        "sin": lambda: of_table(across),
        "freq_factors": of_factors,
    }
