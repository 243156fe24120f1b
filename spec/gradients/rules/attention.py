from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from math import inf, prod
from typing import Any

from opgold.spec.call import Call
from opgold.spec.dtypes import BOOL, I64
from opgold.spec.gradients.rules.elementwise import LN2, Gradients, Operand
from opgold.spec.gradients.table import no_gradient, rule
from opgold.spec.gradients.terms import Algebra, Term
from opgold.spec.rules.ops.attention import first_query

no_gradient(
    "it decodes from a cache of keys and values, which training does not use. `attention` has a gradient",
    *("group_query_attention", "group_query_attention_varlen", "attention_over_cache", "mla_attention"),
)

_SCALES = ("q_scale", "k_scale", "v_scale")
_INPUTS = ("x", "key", "value", "attn_mask", "head_sink", *_SCALES)


def _visible(core: Algebra, call: Call, queries: int, keys: int) -> Term | None:
    """What the causal limit and the window leave."""
    window = call.args.get("sliding_window")
    if not call["is_causal"] and window is None:
        return None
    first = first_query(call, queries, keys)
    place, key = core.arange(first, first + queries, dtype=I64).unsqueeze(1), core.arange(0, keys, dtype=I64)
    if window is None:
        return key <= place
    is_near = key > place - min(window + (not call["window_counts_query"]), queries + keys)
    return is_near & (key <= place) if call["is_causal"] else is_near


@dataclass
class _Attention:
    """The backward pass of FlashAttention, on tensors [..., heads, length, width]."""

    call: Call
    grad: Term
    grad_lse: Term | None  # This and a saved lse are [..., heads, length, 1].
    saved_y: Term | None  # Only a device has these two.
    saved_lse: Term | None
    x: Term
    key: Term
    value: Term
    attn_mask: Term | None
    head_sink: Term | None
    q_scale: Operand
    k_scale: Operand | None
    v_scale: Operand | None

    def _for_each_query_head(self, x: Term, scale: Operand | None) -> Term:
        x = x if scale is None else (x * scale).narrowed()
        is_grouped = x.ndim > 2 and x.shape[-3] != self.x.shape[-3]
        return x.repeat_interleave(self.x.shape[-3] // x.shape[-3], -3) if is_grouped else x

    def _over_query_heads(self, gradient: Term) -> Term:
        if gradient.ndim < 3 or gradient.shape[-3] == self.key.shape[-3]:
            return gradient
        return gradient.unflatten(-3, [self.key.shape[-3], -1]).sum([-3])

    @cached_property
    def keys(self) -> Term:
        return self._for_each_query_head(self.key, self.k_scale)

    @cached_property
    def values(self) -> Term:
        return self._for_each_query_head(self.value, self.v_scale)

    @cached_property
    def products(self) -> Term:
        """The scaled products of queries and keys, or with a cap their tanh. They are never rounded to 16 bits."""
        queries = self.x.wide() * self.q_scale
        if not self.x.core.on_device:  # A kernel may work in base two, or split the scale over both factors.
            queries = queries * (1 / LN2) * LN2
        products = queries.matmul(self.keys.wide(), transpose_b=True)
        return (products / cap).tanh() if (cap := self.call.args.get("softcap")) else products

    @cached_property
    def keep(self) -> Term | None:
        keep, mask = _visible(self.x.core, self.call, self.x.shape[-2], self.key.shape[-2]), self.attn_mask
        if mask is None:
            return keep
        own = mask if mask.dtype is BOOL else ~(mask <= -inf)
        return own if keep is None else keep & own

    @cached_property
    def scores(self) -> Term:
        scores = self.products * cap if (cap := self.call.args.get("softcap")) else self.products
        if self.attn_mask is not None and self.attn_mask.dtype is not BOOL:
            scores = scores + self.attn_mask.wide()
        if self.keep is None:
            return scores
        # A kernel that masks by adding −inf turns a masked NaN or +inf into NaN.
        return self.x.core.where(self.keep, scores, -inf).or_nan(~(self.products < inf))

    @cached_property
    def sink(self) -> Term | None:
        if self.head_sink is not None:
            return self.head_sink.wide().shaped((-1, 1, 1)[-min(self.x.ndim, 3) :])
        return self.x.core.zeros((1, 1), self.x.dtype.compute) if self.call.args.get("smooth_softmax") else None

    @cached_property
    def lse(self) -> Term:
        """It is 0 for a query with no key, all of whose weights are then 0."""
        core, scores = self.x.core, self.scores
        if self.saved_lse is not None:
            lse = self.saved_lse * LN2 if self.call["lse_base"] == "two" else self.saved_lse
            return core.where(lse <= -inf, 0, lse)
        if self.sink is not None:
            scores = core.concat([scores, self.sink.spread((*scores.shape[:-1], 1))], -1)
        lse = scores.logsumexp([-1], True).from_another_kernel()
        # Where the data makes every score −inf, a kernel may take the row for an empty one.
        lse = core.where(lse <= -inf, 0, lse).or_nan(lse <= -inf)
        if self.keep is None:
            return lse
        is_empty = ~self.keep.atleast_1d().any([-1], True)
        is_empty = is_empty if self.sink is None else is_empty & (self.sink <= -inf)
        return core.where(is_empty, 0, lse).or_masked_row(is_empty)

    @cached_property
    def weights(self) -> Term:
        weights = (self.scores - self.lse).exp()
        if self.x.core.on_device:
            return weights if self.keep is None else weights.only(self.keep)
        return weights.or_nan(~self.lse.isfinite()).narrowed()

    @cached_property
    def delta(self) -> Term:
        """D = Σ dO·O with a rounded O. That has the errors of D = Σ P·dP too, and more."""
        y = self.weights @ self.values if self.saved_y is None else self.saved_y
        delta = (self.grad.wide() * y.wide()).total([-1]).from_another_kernel()
        if self.grad_lse is None:
            return delta
        return delta - (self.grad_lse / LN2 if self.call["lse_base"] == "two" else self.grad_lse)

    @cached_property
    def of_scores(self) -> Term:
        """dP and D cancel, so neither is rounded to 16 bits."""
        of_weights = self.grad.wide().matmul(self.values.wide(), transpose_b=True)
        gradient = self.weights * (of_weights - self.delta).narrowed()
        return gradient if self.keep is None else gradient.only(self.keep)

    @cached_property
    def before_the_cap(self) -> Term:
        if not self.call.args.get("softcap"):
            return self.of_scores
        return self.of_scores * (1 - self.products * self.products).narrowed()

    @cached_property
    def of_products(self) -> Term:
        return (self.before_the_cap * self.q_scale).narrowed()

    @cached_property
    def of_keys(self) -> Term:
        return self._over_query_heads(self.of_products.matmul(self.x, transpose_a=True))

    @cached_property
    def of_values(self) -> Term:
        return self._over_query_heads(self.weights.matmul(self.grad, transpose_a=True))

    def gradient(self, name: str) -> Term:
        """It is still to be summed over the axes that its tensor broadcasts along."""
        formulas: dict[str, Callable[[], Term]] = {
            "x": lambda: self.of_products @ self.keys,
            "key": lambda: self.of_keys if self.k_scale is None else self.of_keys * self.k_scale,
            "value": lambda: self.of_values if self.v_scale is None else self.of_values * self.v_scale,
            "attn_mask": lambda: self.of_scores,
            "head_sink": self._of_sink,
            "q_scale": lambda: (self.before_the_cap @ self.keys * self.x).wide(),
            "k_scale": lambda: (self.of_keys * self.key).wide(),
            "v_scale": lambda: (self.of_values * self.value).wide(),
        }
        gradient = formulas[name]()
        return gradient.or_any_nonfinite() if self.keep is None else gradient.or_skipped()

    def _of_sink(self) -> Term:
        assert self.sink is not None
        terms = -((self.sink - self.lse).exp().narrowed() * self.delta.narrowed()).wide()
        return terms.summed_to(self.sink.shape).flatten()


def _lse(core: Algebra, call: Call, get: Callable[[str], Any]) -> Term:
    tensors = {name: get(name) for name, _ in call.tensors()}
    return core.apply(call.op.name, **{**call.written, **tensors, "return_lse": True})[1]


def _arguments(call: Call, grads: list[Term], get: Callable[[str], Any]) -> dict[str, Any]:
    """The fields of `_Attention`, as they are laid out in the call."""
    saved_y, saved_lse = (get("y"), get("lse").unsqueeze(-1)) if grads[0].core.on_device else (None, None)
    own = {"grad": grads[0], "grad_lse": grads[1].unsqueeze(-1) if grads[1:] else None}
    given = {name: get(name) if name in call.args else None for name in _INPUTS}
    return own | given | {"saved_y": saved_y, "saved_lse": saved_lse}


@rule("scaled_dot_product_attention", "attention", saves={"y": None, "lse": _lse}, makers={"attn_mask": "usable_mask"})
def attention(grads: list[Term], call: Call, get: Callable[[str], Any]) -> Gradients:
    """With P = exp(scores - lse), D = sum(grad * y) - grad_lse and dS = P * (grad @ value^T - D): grad_value = P^T @
    grad; grad_attn_mask = dS; grad_head_sink = -sum(exp(head_sink - lse) * D); and with dS times q_scale and the slope
    of any cap, grad_x = dS @ key; grad_key = dS^T @ x. Query heads that share a key head add up"""
    if not (prod(call.outputs[0].shape[:-1]) and call.shape("key")[-2]):
        return dict.fromkeys(_INPUTS)
    backward = _Attention(call, **_arguments(call, grads, get))
    return {name: partial(backward.gradient, name) for name in _INPUTS}


def _spans(core: Algebra, offsets: Term, tokens: int) -> list[tuple[int, int]]:
    found = core.read(offsets)
    return list(pairwise([0, tokens] if found is None else found.tolist()))


def _of_sequence(name: str, whole: Any, queries: tuple[int, int], keys: tuple[int, int]) -> Any:
    """One sequence's share of a field of `_Attention`, with its heads first."""
    if not isinstance(whole, Term) or name == "head_sink":
        return whole
    if name in _SCALES:
        return whole.shaped((-1, 1, 1))
    if name != "attn_mask":
        return whole.slice_dim(0, *(keys if name in ("key", "value") else queries)).transpose(0, 1)
    mask = whole.shaped((1, 1, 1, *whole.shape)[-3:])
    for axis, span in ((1, queries), (2, keys)):
        mask = mask if mask.shape[axis] == 1 else mask.slice_dim(axis, *span)
    return mask


@rule(
    *("scaled_dot_product_attention_varlen", "attention_varlen"),
    saves={"y": None, "lse": _lse},
    makers={"attn_mask": "usable_mask"},
)
def attention_varlen(core: Algebra, grads: list[Term], call: Call, get: Callable[[str], Any]) -> Gradients:
    """As attention_backward on each sequence. The gradients of head_sink and of the scales add up over the sequences"""
    if not (prod(call.shape("x")[:2]) and call.shape("key")[0]):
        return dict.fromkeys(_INPUTS)
    whole = _arguments(call, grads, get)
    spans = [_spans(core, get(f"cu_seqlens_{own}"), call.shape(name)[0]) for own, name in (("q", "x"), ("k", "key"))]
    sequences = {
        (q, k): _Attention(call, **{name: _of_sequence(name, own, q, k) for name, own in whole.items()})
        for q, k in zip(*spans, strict=True)
        if q[0] < q[1] and k[0] < k[1]
    }

    def by_token(name: str) -> Term:
        def pieces() -> Iterator[Term]:
            for q, k in zip(*spans, strict=True):
                if (q, k) in sequences:
                    yield sequences[q, k].gradient(name).transpose(0, 1).narrowed()
                elif count := len(range(*(q if name == "x" else k))):
                    yield core.zeros((count, *call.shape(name)[1:]), core.dtype)

        return core.concat(list(pieces()), 0)

    def shared(name: str) -> Term | None:
        def placed(q: tuple[int, int], k: tuple[int, int], own: _Attention) -> Term:
            gradient, shape = own.gradient(name).summed_to(getattr(own, name).shape), call.shape(name)
            if name == "attn_mask":
                rows, columns = (1, 1, *shape)[-2:]
                sides = [(start, n - stop) if n > 1 else (0, 0) for (start, stop), n in ((k, columns), (q, rows))]
                gradient = gradient.constant_pad([*sides[0], *sides[1]])
            return gradient.shaped(shape).wide()

        return core.stack([placed(*key, own) for key, own in sequences.items()], 0).sum([0]) if sequences else None

    return {name: partial(by_token if name in ("x", "key", "value") else shared, name) for name in _INPUTS}


@rule()
def ms_deform_attention(core: Algebra, grad: Term, x: Term, get: Callable[[str], Term]) -> Gradients:
    """On each level, grid_sample_backward of grad * attention_weights; grad_attention_weights = sum(grad * sample)"""
    locations, weights = get("sampling_locations"), get("attention_weights")
    (batch, pixels, heads, width), (_, queries, _, _, points) = x.shape, weights.shape
    shapes, starts = core.read(get("spatial_shapes")), core.read(get("level_start_index"))
    if shapes is None or starts is None or not prod(weights.shape) * width:
        return dict.fromkeys(("x", "sampling_locations", "attention_weights"))
    images = batch * heads
    g = grad.shaped((batch, queries, heads, width)).permute((0, 2, 3, 1)).shaped((images, width, queries, 1))
    of_x, of_locations, of_weights = [], [], []

    def by_query(gradient: Term) -> Term:
        return gradient.unflatten(0, [batch, heads]).transpose(1, 2)

    for level, ((rows, columns), start) in enumerate(zip(shapes.tolist(), starts.tolist(), strict=True)):
        image = x.narrow(1, start, rows * columns).permute((0, 2, 3, 1)).shaped((images, width, rows, columns))
        grid = locations.select(3, level).transpose(1, 2).shaped((images, queries, points, 2)).wide() * 2 - 1
        shares = weights.select(3, level).transpose(1, 2).shaped((images, 1, queries, points))
        sampling = (g * shares).narrowed().flatten(2), image, grid, "bilinear", "zeros", False, True
        of_image = core.spread_from_points(*sampling).shaped((batch, heads, width, -1)).permute((0, 3, 1, 2))
        of_x.append(of_image.constant_pad([0, 0, 0, 0, start, pixels - start - rows * columns]))
        of_locations.append(by_query(core.slopes_at_points(*sampling) * 2))
        of_weights.append(by_query((g * image.wide().grid_sample(grid).narrowed()).sum([1]).or_any_nonfinite()))
    return {
        "x": lambda: core.stack(of_x, 0).sum([0]),
        "sampling_locations": lambda: core.stack(of_locations, 3),
        "attention_weights": lambda: core.stack(of_weights, 3),
    }
