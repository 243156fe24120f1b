"""Kinds of data. Their structure runs along the last axis, which is the one that a kernel sums."""

import numpy as np


def _normal(rng, shape):
    return rng.standard_normal(shape, np.float32)


def _positive(rng, shape):
    return rng.random(shape, np.float32)


def _repeating(*pattern):
    return lambda rng, shape: _positive(rng, shape) * np.resize(pattern, shape[-1])


def _constant(rng, shape):
    return np.full(shape, rng.uniform(0.1, 1))


def _few_values(rng, shape):
    return rng.choice(rng.uniform(0.05, 1, 3), shape)


def _nearly_constant(rng, shape):
    return rng.uniform(0.3, 1) * (1 + _normal(rng, shape) / 1000)


def _signs(rng, shape):
    return np.copysign(rng.uniform(0.1, 1), _normal(rng, shape))


def _heavy_tails(rng, shape):
    return _normal(rng, shape) / np.sqrt(_positive(rng, shape) + 1e-4)


def _outlier_channels(rng, shape):
    return _normal(rng, shape) * rng.choice([1, 50], shape[-1], p=[0.995, 0.005])


def _ramp(rng, shape):
    return np.broadcast_to(np.linspace(-1, rng.uniform(1, 2), shape[-1]), shape)


# How to draw activations, and weights. Positive weights carry a pattern of signs into the products.
KINDS = {
    "normal": (_normal, _normal),
    "positive": (_positive, _positive),
    "small": (lambda rng, shape: _normal(rng, shape) / 50, _normal),
    "relu": (lambda rng, shape: _normal(rng, shape).clip(0), _normal),
    "large-mean": (lambda rng, shape: _normal(rng, shape) + 100, _normal),
    "outlier-channels": (_outlier_channels, _normal),
    "heavy-tails": (_heavy_tails, _heavy_tails),
    "lognormal": (lambda rng, shape: rng.lognormal(-2, 2, shape), _positive),
    "constant": (_constant, _constant),
    "nearly-constant": (_nearly_constant, _nearly_constant),
    "few-values": (_few_values, _few_values),
    "signs": (_signs, _signs),
    "sorted": (lambda rng, shape: np.sort(_normal(rng, shape)), _positive),
    "ramp": (_ramp, _positive),
    "alternating": (_repeating(1, -1), _positive),
    "periodic": (_repeating(1, 2, 1, 0, 0, 0, -1, -2, -1), _positive),
}


class Source:
    """Draws the tensors of one problem."""

    def __init__(self, kind, rng):
        self.rng = rng
        self._activations, self._weights = KINDS[kind]

    def activations(self, *shape):
        return self._activations(self.rng, shape)

    def weights(self, *shape):
        return self._weights(self.rng, shape)

    def layer(self, inputs, outputs):
        return self.weights(inputs, outputs) / np.sqrt(inputs)

    def gain(self, length):
        return self.rng.normal(1, 0.1, length)

    def bias(self, length):
        return self.rng.normal(0, 0.1, length)
