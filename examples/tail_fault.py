"""A softmax with a planted fault: its path for long rows writes only whole vectors of 8."""

import numpy as np


def softmax(x, dim):
    rows = np.moveaxis(np.atleast_1d(x), dim, -1)
    e = np.exp(rows - rows.max(-1, keepdims=True))
    y = e / e.sum(-1, keepdims=True)
    length = y.shape[-1]
    if length > 256:
        y[..., length - length % 8 :] = 0
    return np.moveaxis(y, -1, dim).reshape(x.shape)
