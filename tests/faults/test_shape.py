import numpy as np

from opgold.spec.promotion import promote


def transpose(x, dim0, dim1):
    return x.swapaxes(dim0, dim1).copy() if x.ndim else x.copy()


def concat(tensors, dim):
    return np.concatenate(tensors, dim, dtype=promote(tensors), casting="unsafe")


def tile_left_in_place(x, dim0, dim1):
    y = transpose(x, dim0, dim1)
    if y.ndim == 2 and min(y.shape) > 32:
        y[32:, 32:] = y[32:, 32:].T.reshape(y[32:, 32:].shape)
    return y


def whole_tiles_not_turned(x, dim0, dim1):
    y = transpose(x, dim0, dim1)
    return x.reshape(y.shape) if y.ndim == 2 and not any(n % 64 for n in y.shape) else y


def strides_ignored(x):
    return x if x.flags.c_contiguous else np.resize(np.frombuffer(x.base, x.dtype), x.shape)


def stops_at_an_empty_tensor(tensors, dim):
    stop = next((place for place, x in enumerate(tensors) if not x.size), len(tensors))
    return concat(tensors[:stop] + [np.zeros_like(x) for x in tensors[stop:]], dim)


FAULTS = {
    (transpose, "f32"): {
        "reshaped": ("value", lambda x, **dims: x.reshape(transpose(x, **dims).shape)),
        "axis moved, not swapped": ("shape", lambda x, dim0, dim1: np.moveaxis(x, dim0, dim1) if x.ndim else x),
        "second tile not turned": ("value", tile_left_in_place),
        "whole tiles of 64 not turned": ("value", whole_tiles_not_turned),
        "subnormals flushed": ("value", lambda x, **dims: transpose(np.where(np.abs(x) < 2.0**-126, x * 0, x), **dims)),
    },
    (concat, "f32"): {
        "buffers joined end to end": (
            "value",
            lambda tensors, dim: concat([x.ravel() for x in tensors], 0).reshape(concat(tensors, dim).shape),
        ),
        "strides of later tensors ignored": (
            "value",
            lambda tensors, dim: concat([tensors[0], *map(strides_ignored, tensors[1:])], dim),
        ),
        "stops at an empty tensor": ("value", stops_at_an_empty_tensor),
        "eight tensors at most": (
            "value",
            lambda tensors, dim: concat(tensors[:8] + [x * 0 for x in tensors[8:]], dim),
        ),
        "dtype of the first tensor": ("dtype", lambda tensors, dim: concat(tensors, dim).astype(tensors[0].dtype)),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
