"""The CTC loss and its gradient, by the forward and backward recursions over targets with blanks between them."""

from math import inf
from typing import NamedTuple

from opgold.spec.composite import Core, Value
from opgold.spec.dialects.burn.layers import widened
from opgold.spec.dialects.exec.structure import counting


class _Lattice(NamedTuple):
    labels: Value  # [time, batch, states]. State 2s + 1 is target s, and the others are blanks.
    scores: Value  # The log-probability of each state's label.
    no_skip: Value  # [batch, states]: whether a path may not arrive from two states back.
    is_final: Value  # [batch, states]
    lengths: Value  # [batch, 1]


def _shifted(core: Core, x: Value, by: int, fill: float) -> Value:
    """Each state gets the value from `by` states before it."""
    padded = core.constant_pad(x, [max(by, 0), max(-by, 0)], fill)
    return core.narrow(padded, -1, max(-by, 0), x.shape[-1])


def _lattice(core: Core) -> _Lattice:
    log_probs, targets, blank = (core.call[name] for name in ("log_probs", "targets", "blank"))
    time, (batch, longest) = log_probs.shape[0], targets.shape
    count = core.unsqueeze(core.cast(core.call["target_lengths"], "i64"), 1)
    used = core.masked_fill(core.cast(targets, "i64"), core.ge(counting(core, longest, 1, 2), count), blank)
    pairs = core.reshape(core.constant_pad(core.unsqueeze(used, 2), [1, 0], blank), [batch, 2 * longest])
    labels = core.constant_pad(pairs, [0, 1], blank)
    no_skip = core.logical_or(core.eq(labels, blank), core.eq(labels, _shifted(core, labels, 2, blank)))
    to_end = core.sub(core.mul(count, 2), counting(core, 2 * longest + 1, 1, 2))
    is_final = core.logical_or(core.eq(to_end, 0), core.eq(to_end, 1))
    labels = core.broadcast_to(labels, [time, batch, 2 * longest + 1])
    scores = core.gather(widened(core, log_probs), 2, labels)
    return _Lattice(labels, scores, no_skip, is_final, core.unsqueeze(core.call["input_lengths"], 1))


def _zero_where(core: Core, mask: Value, like: Value) -> Value:
    """The logarithm of a mask."""
    return core.masked_fill(core.full(like.shape[1:], -inf, like.dtype), mask, 0)


def _forwards(core: Core, lattice: _Lattice) -> tuple[list[Value], Value]:
    """For each time, the log-probability of the paths that are in each state. Then that of the whole target."""
    time, _, states = lattice.scores.shape
    alpha, alphas = _zero_where(core, core.eq(counting(core, states, 1, 2), 0), lattice.scores), []
    for t in range(time):
        skipping = core.masked_fill(_shifted(core, alpha, 2, -inf), lattice.no_skip, -inf)
        arriving = core.logsumexp(core.stack([alpha, _shifted(core, alpha, 1, -inf), skipping]), 0)
        alpha = core.where(core.gt(lattice.lengths, t), core.add(arriving, core.select(lattice.scores, 0, t)), alpha)
        alphas.append(alpha)
    return alphas, core.logsumexp(core.masked_fill(alpha, core.logical_not(lattice.is_final), -inf), 1, keepdim=True)


def _backwards(core: Core, lattice: _Lattice) -> list[Value]:
    """For each time and state, the log-probability of the rest of a path."""
    betas = [end := _zero_where(core, lattice.is_final, lattice.scores)]
    for t in range(lattice.scores.shape[0] - 1, 0, -1):
        later = core.add(betas[-1], core.select(lattice.scores, 0, t))
        skipping = _shifted(core, core.masked_fill(later, lattice.no_skip, -inf), -2, -inf)
        leaving = core.logsumexp(core.stack([later, _shifted(core, later, -1, -inf), skipping]), 0)
        betas.append(core.where(core.gt(lattice.lengths, t), leaving, end))
    return betas[::-1]


def ctc_loss(core: Core, log_probs: Value) -> Value:
    _, total = _forwards(core, _lattice(core))
    return core.cast(core.neg(core.squeeze(total, [1])), log_probs.dtype)


def ctc_loss_backward(core: Core, log_probs: Value, grad_loss: Value) -> Value:
    lattice = _lattice(core)
    alphas, total = _forwards(core, lattice)
    shares = core.exp(core.sub(core.add(core.stack(alphas), core.stack(_backwards(core, lattice))), total))
    by_class = core.scatter_add(core.zeros(log_probs.shape, shares.dtype), 2, lattice.labels, shares)
    grad = core.mul(core.sub(core.exp(widened(core, log_probs)), by_class), core.unsqueeze(grad_loss, 1))
    is_over = core.ge(counting(core, log_probs.shape[0], 0, 3), lattice.lengths)
    return core.cast(core.masked_fill(grad, core.logical_or(is_over, core.isinf(total)), 0), log_probs.dtype)
