import numpy as np


def positions(dim, index):
    where = list(np.indices(np.atleast_1d(index).shape, sparse=True))
    where[dim] = np.atleast_1d(index)
    return tuple(where)


def gather(x, index, dim):
    return np.atleast_1d(x)[positions(dim, index)].reshape(index.shape)


def scatter_add(x, index, src, dim, deterministic, *, add_at=np.add.at):
    del deterministic
    y = np.array(x, ndmin=1)
    add_at(y, positions(dim, index), np.atleast_1d(src)[tuple(map(slice, index.shape))])
    return y.reshape(x.shape)


def as_if_packed(x, shape):
    return np.resize(x, shape) if x.size else x


def gather_with_the_strides_of_index(x, index, dim):
    if x.ndim:
        x = as_if_packed(x, [x.shape[axis] if axis == dim % x.ndim else n for axis, n in enumerate(index.shape)])
    return gather(x, index, dim)


def offset_ignored(x, index, dim):
    return gather(np.ndarray(x.shape, x.dtype, x.base, 0, x.strides) if x.size else x, index, dim)


def racing(y, where, src):
    y[where] += src


def one_update_in(period):
    def add_at(y, where, src):
        np.add.at(y, where, np.where(np.arange(src.size).reshape(src.shape) % period == period - 1, 0, src))

    return {"add_at": add_at}


def through_f64(y, where, src):
    wide = y.astype("f8")
    np.add.at(wide, where, src)
    y[...] = wide


def scatter_into_x(x, index, src, **attrs):
    x[...] = scatter_add(x, index, src, **attrs)
    return x


def take(x, index):
    return np.take(x, index)


def scatter(x, index, src, dim, *, keep=lambda where, values: (where, values)):
    y = np.array(x, ndmin=1)
    values = np.atleast_1d(src)[tuple(map(slice, index.shape))] if np.ndim(src) else src
    *where, values = (a.ravel() for a in np.broadcast_arrays(*positions(dim, index), values))
    where, values = keep(np.array(where), values)
    y[tuple(where[:, ::-1])] = values[::-1]  # The first writer stays, where the reference keeps the last.
    return y.reshape(x.shape)


def scatter_that_adds(x, index, src, dim):
    touched = scatter(np.zeros(x.shape, bool), index, True, dim)
    src = src if np.ndim(src) else np.full(index.shape, src, x.dtype)
    return np.where(touched, scatter_add(np.zeros_like(x), index, src, dim, False), x)


FAULTS = {
    (take, "f32"): {
        "negative indices clamped": ("value", lambda x, index: np.take(x, index, mode="clip")),
        "elements counted in memory order": ("value", lambda x, index: np.take(x.ravel("K"), index)),
    },
    (scatter, "f32"): {
        "colliding values added": ("value", scatter_that_adds),
        "last write lost": ("value", {"keep": lambda where, values: (where[:, :-1], values[:-1])}),
        "writes past 65,536 lost": ("value", {"keep": lambda where, values: (where[:, :65536], values[:65536])}),
    },
    (gather, "f32"): {
        "16-bit index": ("value", lambda x, index, dim: gather(x, index & 0xFFFF, dim)),
        "index through f16": (
            "value",
            lambda x, index, dim: gather(x, np.fmin(index.astype("f2"), index).astype(int), dim),
        ),
        "last index clamped away": (
            "value",
            lambda x, index, dim: gather(x, np.clip(index, 0, max(np.atleast_1d(x).shape[dim] - 2, 0)), dim),
        ),
        "x addressed by the shape of index": ("value", gather_with_the_strides_of_index),
        "offset ignored": ("value", offset_ignored),
        "accumulated into zeros": ("zero-sign", lambda x, index, dim: gather(x, index, dim) + np.float32(0)),
    },
    (gather, "i64"): {"through f64": ("value", lambda x, index, dim: gather(x.astype("f8"), index, dim).astype("i8"))},
    (scatter_add, "f32"): {
        "colliding updates lost": ("value", {"add_at": racing}),
        "one update in 50,000 lost": ("value", one_update_in(50_000)),
        "starts from zeros": ("value", lambda x, *rest, **attrs: scatter_add(np.zeros_like(x), *rest, **attrs)),
        "src addressed by the shape of index": (
            "value",
            lambda x, index, src, **attrs: scatter_add(x, index, as_if_packed(src, index.shape), **attrs),
        ),
        "16-bit index": ("value", lambda x, index, src, **attrs: scatter_add(x, index & 0xFFFF, src, **attrs)),
        "x overwritten": ("overwrite", scatter_into_x),
    },
    (scatter_add, "i64"): {"through f64": ("value", {"add_at": through_f64})},
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)


def test_no_colliding_update_is_lost(evaluate):
    ones = np.ones((65536, 64), "f4")
    assert (evaluate("scatter_add", np.zeros((1, 64), "f4"), 0, np.zeros(ones.shape, "i8"), ones) == 65536).all()


def test_negative_indices_wrap(evaluate):
    assert evaluate("take", np.arange(1, 6), np.array([-1, -3, 0])).tolist() == [5, 3, 1]
