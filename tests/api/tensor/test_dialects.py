"""tenferro's tensor and burn's functions."""

import numpy as np
import pytest

import opgold
from opgold import burn
from opgold.oracle.backends.loading import implementers
from opgold.spec.registry import names_in
from opgold.tenferro import CompareDir, DType, MemoryKind, Tensor

make = Tensor.from_vec_col_major


def test_the_first_index_runs_fastest():
    matrix, block = make([2, 3], np.arange(6.0)), make([2, 3, 2], np.zeros(12))
    assert np.asarray(matrix).tolist() == [[0, 2, 4], [1, 3, 5]] and matrix.shape() == [2, 3]
    assert matrix.linear_offset([1, 2]) == matrix.linear_offset2(1, 2) == matrix.layout_linear_offset([1, 2]) == 5
    assert (matrix.linear_offset2(0, 1), block.linear_offset3(1, 2, 1), block.linear_offset3(0, 0, 1)) == (2, 11, 6)
    assert Tensor([[1, 2], [3, 4]]).as_slice().tolist() == [1, 3, 2, 4]


def test_layout_and_placement():
    t = make([2], [1.0, 2.0])
    t.assert_col_major_contiguous()
    assert t.is_col_major_contiguous() and "shape=[2]" in t.layout_summary() and t.layout_linear_offset([1]) == 1
    assert t.placement().memory_kind == MemoryKind.UnpinnedHost and not t.is_backend_buffer()


@pytest.mark.parametrize(
    ("data", "dtype"),
    [([1.0], DType.F64), ([True], DType.Bool), ([1], DType.I64), ([1 + 2j], DType.C64)]
    + [(np.ones(1, name), dtype) for name, dtype in [("f4", DType.F32), ("i4", DType.I32), ("c8", DType.C32)]],
)
def test_the_data_decides_the_dtype(data, dtype):
    assert make([], data).dtype() == dtype and make([1], data).shape == [1]
    assert make([1], data).get([0], dtype.name) == data[0]


def test_elements_are_read_and_written_in_their_own_type():
    t = make([2], [1.0, 2.0])
    assert t.get([1], DType.F64) == t.get_unchecked([1]) == 2 and sum(t.iter(DType.F64)) == 3
    copy = t.duplicate()
    t.get_mut([0])[...] = 3
    t.get_unchecked_mut([1])[...] = 4
    t.as_slice_mut()[0] += 2
    for element in t.iter_mut():
        element += 1
    assert t.as_slice().tolist() == [6, 5] and copy.as_slice().tolist() == [1, 2]
    with pytest.raises(ValueError, match="read-only"):
        t.as_slice()[0] = 0
    for name in ("as_slice", "as_slice_mut", "iter", "iter_mut", "into_vec_col_major", "get", "get_mut"):
        with pytest.raises(opgold.DTypeError):
            getattr(t, name)(*[[0]] * name.startswith("get"), DType.F32)
    shape, data = t.into_vec_col_major(DType.F64)
    assert (shape, data.tolist()) == ([2], [6, 5])
    with pytest.raises(opgold.UsageError, match="consumed"):
        t.as_slice()


@pytest.mark.parametrize(
    "wrong",
    [
        lambda t: t.linear_offset([1]),
        lambda t: t.linear_offset3(0, 0, 0),
        lambda t: t.linear_offset2(2, 0),
        lambda t: t.get([-1, 0]),
        lambda _: make([2, 2], [1.0]),
        lambda _: make([1], np.ones(1, np.float16)),
        lambda t: t.as_real_view(),
        lambda t: t.transpose([1, 0]).as_complex_view(),
        lambda t: t.cast(DType.I32).into_complex(),
        lambda t: t.as_complex_view().as_slice_mut(),
        lambda t: t.add(t.cast(DType.F32)),
        lambda t: t.convert(DType.F32),
    ],
)
def test_misuse_is_refused(wrong):
    with pytest.raises(opgold.OpError):
        wrong(make([2, 3], np.arange(6.0)))


def test_real_and_complex_views_share_memory():
    z = make([2], np.complex64([1 + 2j, 3 + 4j]))
    real = z.as_real_view()
    assert (real.shape, real.dtype, real.get([1, 0])) == ([2, 2], DType.F32, 2)
    z.as_real_view_mut().as_complex_view_mut().get_mut([1])[...] = 5j
    assert real.as_slice().tolist() == [1, 2, 0, 5] and real.as_complex_view().get([1]) == 5j
    with pytest.raises(opgold.DTypeError):
        z.into_complex()
    back = z.into_real().into_complex()
    assert back.as_slice().tolist() == [1 + 2j, 5j] and np.shares_memory(back.as_slice(), real.as_slice())
    assert repr(z) == "tenferro.Tensor(consumed)"


def test_ops_are_methods_that_take_a_session():
    t = make([2, 3], np.arange(6.0))
    assert all(hasattr(Tensor, name.removeprefix("tenferro.")) for name in names_in("tenferro"))
    assert t.index_select(-1, [2, 0], "cpu").as_slice().tolist() == [4, 5, 0, 1]
    assert Tensor.stack([make([], [1.0]), make([], [2.0])], -1, session="reference").as_slice().tolist() == [1, 2]
    assert t.reshape([3, 2]).as_slice().tolist() == t.as_slice().tolist()
    assert t.transpose([1, 0]).as_slice().tolist() == [0, 2, 4, 1, 3, 5]
    assert t.compare(make([], [2.0]), CompareDir.Lt).where_select(t, t.neg()).reduce_sum([0, 1]).get([]) == -13
    with pytest.raises(NotImplementedError):
        t.exp({})


def test_burns_handle_names():
    data = np.int32([[1, 2, 3], [4, 5, 6]])
    t = burn.int_from_data(data, "cpu")
    burn.int_into_data(t)[...] = data[...] = 0
    assert (burn.int_shape(t), burn.int_device(t), t.dtype) == ([2, 3], "cpu", "i32")
    assert burn.int_into_data(burn.int_to_device(t, "cpu")).tolist() == [[1, 2, 3], [4, 5, 6]]
    with pytest.raises(opgold.DTypeError, match="must hold integers"):
        burn.int_from_data([0.5])


def test_burns_ops_are_functions_in_its_own_order():
    assert {f"burn.{name}" for name in burn.__all__} > set(names_in("burn"))
    zeros = burn.int_zeros([2, 2], "cpu")
    added = burn.int_scatter(1, zeros, [[0, 0], [1, 0]], [[1, 2], [3, 4]])
    assert added.tolist() == [[3, 0], [4, 3]] and not zeros.any()
    assert burn.int_slice(added, [range(1, 2)]).tolist() == [[4, 3]] and burn.int_sum(added).tolist() == [10]
    assert [part.tolist() for part in burn.int_max_dim_with_indices(added, 0)] == [[[4, 3]], [[1, 1]]]
    assert opgold.Program.trace(burn.int_neg, added).ops == ["burn.int_neg"]


def test_burns_options_come_as_fields_or_as_a_dict():
    x, weight = burn.float_from_data([[[1.0, 2, 3, 4]]]), [[[1.0, 10]]]
    options = {"stride": [2], "padding": [1]}
    calls = [
        burn.conv1d(x, weight, None, options),
        burn.conv1d(x, weight, options=options),
        burn.conv1d(x, weight, **options),
    ]
    assert [y.tolist() for y in calls] == [[[[10, 32, 4]]]] * 3
    assert burn.int_slice([1, 2, 3], slices=[[0, 3, -2]]).tolist() == [3, 1]
    assert burn.bool_into_data(burn.float_greater_elem(x, 2)).tolist() == [[[False, False, True, True]]]


def test_an_op_that_maps_onto_a_gradient_runs_on_the_devices():
    assert {"cpu", "cuda"} <= set(implementers("burn.gelu_backward"))
