"""The ExecOps with a configuration agree with jax.lax, on generated ones."""

import jax
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax

import opgold

generated = settings(max_examples=25)
SHAPES = st.lists(st.integers(1, 4), min_size=1, max_size=3)


def numbered(shape):
    return np.arange(1, 1 + np.prod(shape, dtype=int), dtype=np.float32).reshape(shape)


def assert_agrees(wanted, op, *tensors, **fields):
    for backend in ("reference", "cpu"):
        got = opgold.evaluate(f"exec.{op}", *tensors, **fields, backend=backend)
        np.testing.assert_array_equal(got, np.asarray(wanted), strict=True)


def some_of(draw, count, least=0, most=None):
    return draw(st.permutations(range(count)))[: draw(st.integers(least, count if most is None else most))]


@st.composite
def blocks(draw):
    """What Gather and Scatter share. JAX wants each corner along the last axis, and integers."""
    shape = draw(SHAPES)
    dropped = sorted(some_of(draw, len(shape)))
    sizes = [1 if axis in dropped else draw(st.integers(1, n)) for axis, n in enumerate(shape)]
    mapped, batch = some_of(draw, len(shape), 1), draw(st.lists(st.integers(1, 3), max_size=2))
    kept = len(shape) - len(dropped)
    window = sorted(some_of(draw, len(batch) + kept, kept, kept))
    count = int(np.prod(batch)) * len(mapped)
    corners = np.int32(draw(st.lists(st.integers(-1, 4), min_size=count, max_size=count))).reshape(*batch, -1)
    along = draw(st.integers(0, len(batch)))
    indices = np.moveaxis(corners + 0.5 * np.sign(corners), -1, along)
    if len(mapped) == 1 and along == len(batch) and draw(st.booleans()):
        indices = indices[..., 0]
    return numbered(shape), corners, indices, along, sizes, tuple(window), tuple(dropped), tuple(mapped)


def gathered(x, corners, sizes, *axes):
    return lax.gather(x, corners, lax.GatherDimensionNumbers(*axes), sizes, mode="clip")


@generated
@given(blocks())
def test_gather(configuration):
    x, corners, indices, along, sizes, window, dropped, mapped = configuration
    assert_agrees(
        gathered(x, corners, sizes, window, dropped, mapped), "Gather", x, indices, offset_dims=window,
        collapsed_slice_dims=dropped, start_index_map=mapped, index_vector_dim=along, slice_sizes=sizes,
    )  # fmt: skip


@generated
@given(blocks(), st.sampled_from([("drop", "drop"), ("clamp", "clip")]))
def test_scatter(configuration, modes):
    x, corners, indices, along, sizes, *axes = configuration
    updates = 100 * numbered(jax.eval_shape(lambda: gathered(x, corners, sizes, *axes)).shape)
    wanted = lax.scatter_add(x, corners, updates, lax.ScatterDimensionNumbers(*axes), mode=modes[1])
    assert_agrees(
        wanted, "Scatter", x, indices, updates, update_window_dims=axes[0], inserted_window_dims=axes[1],
        scatter_dims_to_operand_dims=axes[2], index_vector_dim=along, out_of_range=modes[0],
    )  # fmt: skip


@generated
@given(st.data())
def test_dot_general(data):
    batch, contracted, rows, columns = (data.draw(st.lists(st.integers(1, 3), max_size=2)) for _ in range(4))

    def operand(free):
        extents = batch + contracted + free
        places = data.draw(st.permutations(range(len(extents))))
        x = np.moveaxis(numbered(extents) % 7, range(len(extents)), places)
        return x, places[: len(batch)], places[len(batch) : len(batch + contracted)]

    (lhs, lhs_batch, lhs_contracted), (rhs, rhs_batch, rhs_contracted) = operand(rows), operand(columns)
    batch_first = lax.dot_general(lhs, rhs, ((lhs_contracted, rhs_contracted), (lhs_batch, rhs_batch)))
    assert_agrees(
        np.moveaxis(np.asarray(batch_first), range(len(batch)), range(-len(batch), 0)), "DotGeneral", lhs, rhs,
        lhs_contracting_dims=lhs_contracted, rhs_contracting_dims=rhs_contracted,
        lhs_batch_dims=lhs_batch, rhs_batch_dims=rhs_batch,
    )  # fmt: skip


@generated
@given(
    st.lists(st.tuples(*(st.integers(*ends) for ends in [(0, 4), (-3, 3), (-3, 3), (0, 2)])), min_size=1, max_size=3)
)
def test_pad(axes):
    axes = [(n, low, max(high, -low - n - max(n - 1, 0) * gap), gap) for n, low, high, gap in axes]
    shape, low, high, gaps = zip(*axes, strict=True)
    wanted = lax.pad(numbered(shape), np.float32(0), [axis[1:] for axis in axes])
    assert_agrees(wanted, "Pad", numbered(shape), edge_padding_low=low, edge_padding_high=high, interior_padding=gaps)


@generated
@given(st.data())
def test_dynamic_slice(data):
    shape = data.draw(SHAPES)
    sizes, starts = ([data.draw(st.integers(least, n + spare)) for n in shape] for least, spare in [(0, 0), (-2, 2)])
    wanted = lax.dynamic_slice(numbered(shape), list(map(jax.numpy.int32, starts)), sizes, allow_negative_indices=False)
    assert_agrees(wanted, "DynamicSlice", numbered(shape), np.float64(starts), slice_sizes=sizes)
