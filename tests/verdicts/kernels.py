"""Emulated kernels. They compute in f32, and the fields of `Kernel` say how, rightly or wrongly."""

from dataclasses import dataclass

import numpy as np
from scipy.special import erf

from . import loops
from .orders import Library

HEAD_WIDTH = 64
KEYS_IN_A_TILE = 32


def _to_bits(x, bits):
    mantissa, exponent = np.frexp(x)
    return np.ldexp(np.rint(mantissa * 2**bits), exponent - bits)


@dataclass(frozen=True)
class Kernel:
    order: object = Library()
    rounds: bool = True  # Whether 16-bit data is rounded to its dtype between stages.
    online: bool = False
    welford: bool = False
    dtype: type = np.float32
    # Any other value of these is a fault.
    operand_bits: int | None = None
    drops_term: bool = False
    drops_keys: bool = False
    scale: float = 1
    eps: float = 1e-5
    wrong_count: bool = False
    tanh_gelu: bool = False

    def _stored(self, x):
        return x.astype(self.dtype).astype(np.float32) if self.rounds else x

    def _operand(self, x):
        return _to_bits(x, self.operand_bits) if self.operand_bits else x

    def _terms(self, length):
        # A short sum fits in one tile, and so has no tail to lose.
        return slice(length - (self.drops_term and length > HEAD_WIDTH))

    def _sum(self, x):
        return self.order.sum(x[..., self._terms(x.shape[-1])])

    def _mean(self, x):
        return self._sum(x) / x.shape[-1]

    def _dot(self, a, b):
        terms = self._terms(a.shape[-1])
        return self.order.product(self._operand(a[..., terms]), self._operand(b[..., terms, :]))

    def _mean_and_squares(self, x):
        if self.welford:
            return loops.welford(x)
        mean = self._mean(x)
        return mean, self._sum(np.square(x - mean))

    def _normalized(self, x, weight, bias):
        mean, squares = self._mean_and_squares(x)
        deviation = np.sqrt(squares / (x.shape[-1] - self.wrong_count) + self.eps)
        y = x * (1 / deviation) - mean * (1 / deviation) if self.welford else (x - mean) / deviation
        return self._stored(self._stored(y) * weight) + bias

    def _exponentials_and_sum(self, x):
        exponentials = np.exp(x - x.max(-1, keepdims=True))
        return exponentials, loops.online_denominators(x) if self.online else self._sum(exponentials)

    def _gelu(self, x):
        if self.tanh_gelu:
            return x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x * x * x)))
        return x / 2 * (1 + erf(x * 0.5**0.5))

    def _feed_forward(self, x, up, down):
        return self._dot(self._stored(self._gelu(self._stored(self._dot(x, up)))), down)

    def _attend(self, query, key, value, scores_stored):
        keys = key.shape[-2] - self.drops_keys * min(64, key.shape[-2] // 8)
        scores = scores_stored(self._dot(query, key[:, :keys].swapaxes(1, 2)))
        scores = scores_stored(scores * (self.scale * HEAD_WIDTH**-0.5))
        if self.online:
            return self._flash(scores, value)
        return self._dot(self._stored(np.divide(*self._exponentials_and_sum(scores))), value[:, :keys])

    def _flash(self, scores, value):
        highest, total, weighted = np.float32(-np.inf), 0, 0
        for start in range(0, scores.shape[-1], KEYS_IN_A_TILE):
            tile = slice(start, start + KEYS_IN_A_TILE)
            before, highest = highest, np.maximum(highest, scores[..., tile].max(-1, keepdims=True))
            rescale, weights = np.exp(before - highest), np.exp(scores[..., tile] - highest)
            total = total * rescale + weights.sum(-1, keepdims=True)
            weighted = weighted * rescale + self._dot(self._stored(weights), value[:, tile])
        return weighted / total

    def matmul(self, a, b):
        return self._dot(a, b) * self.scale

    def conv2d(self, x, weight):
        windows = np.lib.stride_tricks.sliding_window_view(x[0], weight.shape[2:], (1, 2))
        columns = windows.transpose(0, 3, 4, 1, 2).reshape(weight[0].size, -1)
        return self.matmul(weight.reshape(len(weight), -1), columns).reshape(1, len(weight), *windows.shape[1:3])

    def sum(self, x):
        return self._sum(x)[:, 0] * self.scale

    def mean(self, x):
        return self._mean(x)[:, 0] * self.scale

    def var(self, x):
        return self._mean_and_squares(x)[1][:, 0] / (x.shape[-1] - 1 + self.wrong_count) * self.scale

    def cumsum(self, x):
        if self.drops_term:
            x = x * (np.arange(x.shape[-1]) != x.shape[-1] // 2)
        return self.order.scan(x) * self.scale

    def softmax(self, x):
        return np.divide(*self._exponentials_and_sum(x)) * self.scale

    def layer_norm(self, x, weight, bias):
        return self._normalized(x, weight, bias) * self.scale

    def rms_norm(self, x, weight):
        return self._stored(x / np.sqrt(self._mean(x * x) + self.eps)) * weight * self.scale

    def attention(self, query, key, value):
        return self._attend(query, key, value, lambda scores: scores)

    def fused_attention(self, query, key, value):
        return self._attend(query, key, value, self._stored)

    def cross_entropy(self, x, target):
        log_sum = np.log(self._exponentials_and_sum(x)[1][:, 0]) + x.max(-1)
        return self._mean(self._stored(log_sum - x[np.arange(len(x)), target]))[0] * self.scale

    def mse_loss(self, x, target):
        return self._mean(self._stored(np.square(x - target)).ravel())[0] * self.scale

    def gated_delta(self, query, key, value, beta, gate):
        """For one sequence with one head."""
        state, rows = np.zeros((key.shape[-1], value.shape[-1]), np.float32), []
        for q, k, v, rate, decay in zip(query[0], key[0], value[0], beta[0], np.exp(gate[0]), strict=True):
            state = state * decay
            state = self._stored(state + k.T * ((v - self._dot(k, state)) * rate))
            rows.append(self._dot(q, state))
        return np.stack(rows)[None] * (self.scale * key.shape[-1] ** -0.5), state[None, None]

    def unrolled_recurrence(self, x, decay):
        x, decay = self._operand(x), self._operand(decay)
        state = x[0]
        for step in range(1, len(x)):
            term = x[step] * (not self.drops_term or step != len(x) // 2)
            if getattr(self.order, "fused", False):
                state = self._stored((decay[step].astype(np.float64) * state + term).astype(np.float32))
            else:
                state = self._stored(self._stored(decay[step] * state) + term)
        return state * self.scale

    def mlp(self, x, up, down):
        return self._feed_forward(x, up, down) * self.scale

    def block(self, x, gain, bias, to_query, to_key, to_value, to_output, up, down):
        normalized = self._stored(self._normalized(x, gain, bias))
        query, key, value = (
            self._stored(self._dot(normalized, weight)).reshape(len(x), -1, HEAD_WIDTH).swapaxes(0, 1)
            for weight in (to_query, to_key, to_value)
        )
        attended = self._stored(self.fused_attention(query, key, value)).swapaxes(0, 1).reshape(x.shape)
        x = self._stored(x + self._stored(self._dot(attended, to_output)))
        return x + self._stored(self._feed_forward(self._stored(self._normalized(x, gain, bias)), up, down))
