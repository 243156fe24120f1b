from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

from opgold.spec.call import Call
from opgold.spec.dtypes import I64, Shape
from opgold.spec.gradients.mapping import through_activation
from opgold.spec.gradients.rules.activation import sigmoid, silu
from opgold.spec.gradients.rules.elementwise import Gradients
from opgold.spec.gradients.rules.reduction import sums_from_the_end
from opgold.spec.gradients.signature import differentiable_params
from opgold.spec.gradients.table import rule
from opgold.spec.gradients.terms import Algebra, Term


class _Batch:
    """Which tokens count, and which slots of the state the sequences use."""

    def __init__(self, core: Algebra, get: Callable[[str], Any], of_new_state: Term, length: int) -> None:
        self.core, self.of_new_state, self.lengths = core, of_new_state, get("seq_lens")
        self.slots = None if get("slot_ids") is None else get("slot_ids").to(I64)
        self.of_final = self._own(of_new_state)
        self.start = self.of_final.zeros_like() if get("state") is None else self._own(get("state"))
        is_padded = self.lengths is not None
        self.counted = core.arange(0, length, dtype=I64) < self.lengths.to(I64).unsqueeze(1) if is_padded else None

    def _own(self, state: Term) -> Term:
        return state if self.slots is None else state.index_select(0, self.slots)

    def unpadded(self, x: Term, axis: int = 1) -> Term:
        """With zeros for the tokens of the padding, which lie along this axis."""
        if self.counted is None:
            return x
        shape = [n if own in (0, axis) else 1 for own, n in enumerate(x.shape)]
        return self.core.where(self.counted.shaped(shape), x, 0)

    def settled(self, gradient: Term) -> Term:
        """Chunks and masks take an infinity or a NaN to other places than a plain loop does."""
        return gradient.or_skipped()

    def of_state(self, of_start: Term) -> Term:
        """A slot that no sequence uses passes its gradient on."""
        of_start = self.settled(of_start).to(self.of_new_state.dtype)
        return of_start if self.slots is None else self.of_new_state.index_copy(0, self.slots, of_start)


def _of_no_tokens(call: Call, grads: list[Term]) -> Gradients:
    return dict.fromkeys(differentiable_params(call.op)) | {"state": grads[1]}


@rule()
def causal_conv_update(
    core: Algebra,
    grads: list[Term],
    call: Call,
    x: Term,
    weight: Term,
    activation: str | None,
    get: Callable[[str], Any],
) -> Gradients:
    """conv1d_backward over the state followed by x. The inputs that the new state keeps get its gradient too"""
    if not prod(x.shape):
        return _of_no_tokens(call, grads)
    (sequences, channels, length), held, taps = x.shape, grads[1].shape[2], weight.shape[-1]
    batch, filters = _Batch(core, get, grads[1], length), weight.shaped((channels, 1, taps))
    unread = held - (taps - 1)  # A state may keep more inputs than the filter reads.
    history = core.concat([batch.start.narrow(2, unread, taps - 1), batch.unpadded(x, 2)], 2)
    g = batch.unpadded(grads[0], 2)
    if activation:
        before = history.conv1d(filters, get("bias"), groups=channels)
        g = batch.unpadded(through_activation(activation, g, before), 2)
    of_history, of_filters = g.conv1d_backward(history, filters, groups=channels)
    of_history = of_history.constant_pad([unread, 0]) if unread else of_history
    if held:
        ends = core.full((sequences,), length, I64) if batch.lengths is None else batch.lengths.to(I64)
        latest = ends.shaped((sequences, 1, 1)) + core.arange(0, held, dtype=I64)
        of_history = of_history.scatter_add(2, latest.spread(batch.of_final.shape), batch.of_final)
    return {
        "x": lambda: batch.unpadded(batch.settled(of_history.narrow(2, held, length)), 2),
        "weight": lambda: batch.settled(of_filters.shaped(weight.shape)),
        "bias": lambda: g.wide().sum([0, 2]),
        "state": lambda: batch.of_state(of_history.narrow(2, 0, held)),
    }


class _Step(NamedTuple):
    """One token's gradients, as rows [batch, heads, 1, width]."""

    query: Term
    key: Term
    value: Term
    rate: Term
    log_decay: Term
    recalled_with: Term  # The part of the key's gradient that comes from reading the state.


@dataclass
class _Recurrence:
    """S = exp(log_decay) * S; S = S + rate * key^T (value − key S); y = query S. Only the delta rule recalls `key S`.

    Tensors are [batch, length, heads, width], and a state is [batch, heads, key width, value width]. It is carried in
    f32, but a kernel that works in chunks rounds it, and what it writes, before each product.
    """

    batch: _Batch
    query: Term
    key: Term
    value: Term
    rate: Term
    log_decay: Term
    grad: Term
    start: Term
    of_final: Term
    recalls: bool

    def __post_init__(self) -> None:
        tensors = (self.query, self.key, self.value, self.rate, self.log_decay.wide().exp(), self.grad)
        self.tokens = list(zip(*(x.wide().transpose(1, 2).split_by_size(1, 2) for x in tensors), strict=True))

    @cached_property
    def states(self) -> list[tuple[Term, Term, Term]]:
        """For each token: the state after its decay, what it writes before the rate, and the state after that."""
        found, state = [], self.start.wide()
        for _, key, value, rate, decay, _ in self.tokens:
            decayed = state * decay.transpose(2, 3)
            written = _rounded(value - key @ _rounded(decayed)) if self.recalls else value
            state = self._stored(decayed + key.transpose(2, 3) * _rounded(written * rate))
            found.append((decayed, written, state))
        return found

    def _stored(self, state: Term) -> Term:
        """A kernel may keep the state in its own dtype between tokens."""
        return state.to(self.start.dtype).wide()

    @cached_property
    def results(self) -> Term:
        rows = [token[0] @ _rounded(state) for token, (*_, state) in zip(self.tokens, self.states, strict=True)]
        return self._joined(rows)

    def _joined(self, rows: list[Term]) -> Term:
        return self.grad.core.concat(rows, 2).transpose(1, 2)

    def back(self) -> tuple[_Step, Term]:
        """The gradients of all tokens, and that of the first state."""
        steps, carried = [], self.of_final.wide()
        for (query, key, _, rate, decay, grad), (decayed, written, state) in reversed(
            list(zip(self.tokens, self.states, strict=True))
        ):
            carried = carried + query.transpose(2, 3) * grad
            held = _rounded(carried)
            of_written, of_key = _rounded(key @ held), _rounded(written * rate).matmul(held, transpose_b=True)
            of_value = recalled_with = _rounded(of_written * rate)
            if self.recalls:
                recalled_with = -of_value.matmul(_rounded(decayed), transpose_b=True)
                carried = carried - key.transpose(2, 3) * of_value
            of_decay = (carried * decayed).total([3]).transpose(2, 3)
            of_query, of_rate = grad.matmul(_rounded(state), transpose_b=True), (of_written * written).total([3])
            steps.append(_Step(of_query, of_key, of_value, of_rate, of_decay, recalled_with))
            carried = self._stored(carried * decay.transpose(2, 3))
        found = _Step(*(self._joined(list(rows[::-1])) for rows in zip(*steps, strict=True)))
        of_key = _rounded(found.key) + _rounded(found.recalled_with) if self.recalls else found.key
        return found._replace(key=of_key, log_decay=self._of_log_decay(found)), carried

    def _of_log_decay(self, found: _Step) -> Term:
        """A kernel that works in chunks adds up what the later tokens read, less what they wrote. That cancels."""
        gradient = found.log_decay.summed_to(self.log_decay.shape)
        if gradient.core.on_device:
            return gradient
        balance = _rounded(found.query) * self.query - _rounded(found.key) * self.key
        balance = balance + _rounded(found.recalled_with) * self.key if self.recalls else balance
        at_the_end = (_rounded(self.of_final) * _rounded(self.states[-1][2])).sum([3]).unsqueeze(1)
        shape = gradient.shape
        by_sums = sums_from_the_end(balance.summed_to(shape), 1) + at_the_end.summed_to((shape[0], 1, *shape[2:]))
        return gradient.or_formula(by_sums)


def _rounded(x: Term) -> Term:
    return x.narrowed().wide()


def _for_each_head(x: Term, heads: int) -> Term:
    return x if x.shape[2] == heads else x.repeat_interleave(heads // x.shape[2], 2)


def _over_heads(gradient: Term, shape: Shape) -> Term:
    return gradient if gradient.shape == shape else _rounded(gradient).unflatten(2, [shape[2], -1]).sum([3])


def _softplus(x: Term) -> Term:
    """A kernel may return x itself past 20, where the two differ by less than 3e-9."""
    return (-(-x).log_sigmoid().loose_tail()).or_formula(x.softplus())


def _gate(call: Call, gate: Term, get: Callable[[str], Any]) -> tuple[Term, Callable[[Term], Gradients]]:
    """The logarithm of the decay, and the way back from it. `gate` is [batch, length, heads, width or 1]."""
    bias, scale, bound = get("gate_bias"), get("gate_scale"), call["gate_bound"]
    if bias is None and scale is None and bound is None:
        return gate, lambda gradient: {"gate": gradient}
    bias, scale = (None if own is None else own.wide().shaped((own.shape[0], -1)) for own in (bias, scale))
    raw, growth = gate if bias is None else gate + bias, 1 if scale is None else scale.exp()
    share = (raw if bound is None else raw * growth).sigmoid().loose_tail()
    log_decay = -(_softplus(raw) * growth) if bound is None else share * bound

    def back(gradient: Term) -> Gradients:
        of_raw = (-(gradient * share) if bound is None else sigmoid(gradient * bound, share)) * growth
        found = {"gate": of_raw}
        if bias is not None:
            found["gate_bias"] = _rounded(of_raw).summed_to(bias.shape)
        if scale is not None:
            found["gate_scale"] = _rounded(gradient * log_decay if bound is None else of_raw * raw).summed_to(
                scale.shape
            )
        return found

    return log_decay, back


def _fitted(call: Call, batch: _Batch, found: Gradients, by_token: tuple[str, ...]) -> Gradients:
    own = {name: batch.settled(gradient).shaped(call.shape(name)) for name, gradient in found.items()}
    return own | {name: batch.unpadded(own[name]) for name in by_token if name in own}


@rule()
def gated_delta_update(
    core: Algebra, grads: list[Term], call: Call, scale: float, get: Callable[[str], Any]
) -> Gradients:
    """From the last token to the first, with dS the gradient of the state and u = value - S^T key before the write:
    dS += scale * x grad^T; grad_x = scale * S grad; du = beta * dS^T key; grad_value = du; grad_beta = u . dS^T key;
    grad_key = beta * dS u - S du; dS -= key du^T; grad_g = sum(dS * S); dS *= exp(g)"""
    if not prod(call.shape("value")) * call.shape("x")[3]:
        return _of_no_tokens(call, grads)
    _, length, heads, _ = call.shape("value")
    batch, by_token = _Batch(core, get, grads[1], length), ("x", "key", "value", "beta", "gate")
    x, key, value, beta, gate = (batch.unpadded(get(name)) for name in by_token)
    log_decay, through_gate = _gate(call, gate.wide().shaped((*beta.shape, -1)), get)
    query, keys = _for_each_head(x * scale, heads), _for_each_head(key, heads)
    tokens = query, keys, value, beta.unsqueeze(3), batch.unpadded(log_decay), batch.unpadded(grads[0])
    found, of_start = _Recurrence(batch, *tokens, batch.start, batch.of_final, recalls=True).back()
    gradients = {"x": _over_heads(found.query * scale, x.shape), "key": _over_heads(found.key, key.shape)}
    gradients |= {"value": found.value, "beta": found.rate, **through_gate(batch.unpadded(found.log_decay))}
    return _fitted(call, batch, gradients, by_token) | {"state": lambda: batch.of_state(of_start)}


@rule()
def ssd_update(core: Algebra, grads: list[Term], call: Call, dt_softplus: bool, get: Callable[[str], Any]) -> Gradients:
    """From the last token to the first, with dS the gradient of the state and g = grad * silu(gate): dS += g c_mat^T;
    grad_c_mat = S^T g; grad_b_mat = d * dS^T x; grad_x = d * dS b_mat + d_skip * g; with e = sum(dS * S) before the
    write, grad_d = x . dS b_mat + e * a_rate and grad_a_rate = sum(e * d); dS *= exp(d * a_rate)"""
    if not prod(call.shape("x")):
        return _of_no_tokens(call, grads)
    (_, length, heads, _), by_token = call.shape("x"), ("x", "dt", "b_mat", "c_mat", "gate")
    batch = _Batch(core, get, grads[1], length)
    x, dt, writes, reads, gate = (None if call[name] is None else batch.unpadded(get(name)) for name in by_token)
    assert x is not None and dt is not None and writes is not None and reads is not None
    rate, skip, bias = (
        None if call[n] is None else get(n).wide().unsqueeze(1) for n in ("a_rate", "d_skip", "dt_bias")
    )
    raw = dt.wide().unsqueeze(3) if bias is None else dt.wide().unsqueeze(3) + bias
    step, grad = batch.unpadded(_softplus(raw) if dt_softplus else raw), batch.unpadded(grads[0])
    g = grad if gate is None else grad * (gate * gate.sigmoid().loose_tail())
    tokens = _for_each_head(reads, heads), _for_each_head(writes, heads), x, step, step * rate, g
    recurrence = _Recurrence(batch, *tokens, batch.start.transpose(2, 3), batch.of_final.transpose(2, 3), recalls=False)
    found, of_start = recurrence.back()
    of_step = batch.unpadded(found.rate + found.log_decay * rate)
    of_raw = of_step * raw.sigmoid().loose_tail() if dt_softplus else of_step
    gradients = {
        "x": found.value if skip is None else found.value + _rounded(g * skip),
        "dt": of_raw,
        "a_rate": batch.unpadded(found.log_decay * step).sum([0, 1, 3]),
        "b_mat": _over_heads(found.key, writes.shape),
        "c_mat": _over_heads(found.query, reads.shape),
    }
    if skip is not None:
        gradients["d_skip"] = (g * x).wide().sum([0, 1, 3])
    if bias is not None:
        gradients["dt_bias"] = _rounded(of_raw).sum([0, 1, 3])
    if gate is not None:
        y = _rounded(recurrence.results)
        gradients["gate"] = silu(grad * (y if skip is None else y + _rounded(x * skip)).narrowed(), gate)
    return _fitted(call, batch, gradients, by_token) | {"state": lambda: batch.of_state(of_start.transpose(2, 3))}
