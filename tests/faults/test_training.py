"""The fused linear cross-entropy, and the steps of optimizers."""

import numpy as np
import pytest

F4 = np.float32


def linear_cross_entropy(
    x, linear_weight, target, reduction, ignore_index, label_smoothing, softcap, z_loss,
    *, block=1, others=lambda classes: classes, tokens=np.count_nonzero, caps_target=True, spares_ignored=True,
    shifts=True,
):  # fmt: skip
    raw = (x.astype(F4).reshape(target.size, x.shape[-1]) @ linear_weight.astype(F4).T).astype(x.dtype).astype(F4)
    z, counted = softcap * np.tanh(raw / softcap) if softcap else raw, target.ravel() != ignore_index
    padded = np.pad(z, ((0, 0), (0, -z.shape[1] % block)))
    top = padded.max(1) * shifts
    lse = top + np.log(np.exp(padded - top[:, None]).sum(1))
    loss = lse - (z if caps_target else raw)[np.arange(len(z)), np.where(counted, target.ravel(), 0)]
    if label_smoothing:
        spread = (lse * z.shape[1] - z.sum(1)) / others(z.shape[1])
        loss = loss * (1 - label_smoothing) + spread * label_smoothing
    loss = np.where(counted, loss, 0) + (
        np.where(counted | (not spares_ignored), z_loss * lse * lse, 0) if z_loss else 0
    )
    total = loss.reshape(target.shape) if reduction == "none" else loss.sum()
    return np.asarray(total / F4(tokens(counted)) if reduction == "mean" else total).astype(x.dtype)


def denominator(squares, correction, eps):
    return np.sqrt(squares / correction) + eps


def adamw_step(
    x, grad, exp_avg, exp_avg_sq, step, lr, beta1, beta2, eps, weight_decay, max_exp_avg_sq,
    *, denominator=denominator, late=0, decay="apart", uses_largest=True, held=lambda beta: beta,
):  # fmt: skip
    lr, beta1, beta2, eps, weight_decay = map(F4, (lr, beta1, held(beta2), eps, weight_decay))
    w, g, m, v = (each.astype(F4) for each in (x, grad, exp_avg, exp_avg_sq))
    g = g + weight_decay * w if decay == "in the gradient" else g
    m, v = m + (1 - beta1) * (g - m), beta2 * v + (1 - beta2) * (g * g)
    exp_avg[...], exp_avg_sq[...] = m, v
    if max_exp_avg_sq is not None:
        max_exp_avg_sq[...] = largest = np.maximum(max_exp_avg_sq.astype(F4), v)
        v = largest if uses_largest else v
    update = m / (1 - beta1 ** F4(step + late)) / denominator(v, 1 - beta2 ** F4(step + late), eps)
    decays = {"apart": w, "in the gradient": 0, "after the step": w - lr * update}
    x[...] = w - lr * (update + weight_decay * decays[decay])


def sgd_step(
    x, grad, momentum_buffer, lr, momentum, dampening, weight_decay, nesterov, is_first_step,
    *, first=lambda g, _: g, looks_ahead=lambda _, new: new,
):  # fmt: skip
    g = grad + weight_decay * x
    if momentum_buffer is not None:
        old = momentum_buffer.copy()
        momentum_buffer[...] = first(g, dampening) if is_first_step else momentum * old + (1 - dampening) * g
        g = g + momentum * looks_ahead(old, momentum_buffer) if nesterov else momentum_buffer
    x -= lr * g


FAULTS = {
    (linear_cross_entropy, "f32"): {
        "the last block of classes padded with zeros": ("value", {"block": 128}),
        "smoothing over one class fewer": ("value", {"others": lambda classes: max(classes - 1, 1)}),
        "the mean counts ignored tokens": ("value", {"tokens": len}),
        "the target's logit not capped": ("value", {"caps_target": False}),
        "a z-loss for ignored tokens": ("value", {"spares_ignored": False}),
        "no shift by the maximum": ("inf", {"shifts": False}),
    },
    (linear_cross_entropy, "bf16"): {"the last block of classes padded with zeros": ("value", {"block": 128})},
    (adamw_step, "f32"): {
        "eps under the root": ("value", {"denominator": lambda v, correction, eps: np.sqrt(v / correction + eps)}),
        "eps before the correction": (
            "value",
            {"denominator": lambda v, correction, eps: (np.sqrt(v) + eps) / np.sqrt(correction)},
        ),
        "the step counted one too high": ("value", {"late": 1}),
        "Adam's decay": ("value", {"decay": "in the gradient"}),
        "the decay after the step": ("value", {"decay": "after the step"}),
        "AMSGrad's maximum not used": ("value", {"uses_largest": False}),
    },
    (adamw_step, "bf16"): {"beta2 in 16 bits": ("value", {"held": lambda beta: min(np.float16(beta), 0.9995)})},
    (sgd_step, "f32"): {
        "the first step dampened": ("value", {"first": lambda g, dampening: (1 - dampening) * g}),
        "Nesterov with the old buffer": ("value", {"looks_ahead": lambda old, _: old}),
    },
}


@pytest.mark.one_in(13)
def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


@pytest.mark.one_in(13)
def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
