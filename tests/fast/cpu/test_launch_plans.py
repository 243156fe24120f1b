"""A call that comes again runs from a plan. tests/ops checks the results of every op; this is what else must hold."""

import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import opgold
from opgold.oracle.programs.as_op import register_files
from opgold.spec.made import forget_programs

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def repeated(op, *args, **kwargs):
    return [opgold.evaluate(op, *args, backend="cpu", **kwargs) for _ in range(4)]


def without_binding(monkeypatch, op, *args, **kwargs):
    with monkeypatch.context() as patch:
        patch.setattr("opgold._calls.bind", None)
        return opgold.evaluate(op, *args, backend="cpu", **kwargs)


def test_a_plan_binds_nothing_and_gives_new_memory(monkeypatch):
    *_, earlier, last = repeated("softmax", X)
    np.testing.assert_array_equal(without_binding(monkeypatch, "softmax", X + 1), last)
    assert last.flags.writeable and not np.shares_memory(earlier, last)


KINDS_OF_ARGUMENT = {
    "a list of tensors": (lambda x: ("concat", [x, x[:1]], 0), lambda x: np.concatenate([x, x[:1]])),
    "a view": (lambda x: ("transpose", x[::-1], 0, 1), lambda x: x[::-1].T),
    "a shape": (lambda x: ("reshape", x, (2, np.int64(6))), lambda x: x.reshape(2, 6)),
    "a NumPy number": (lambda x: ("mul", x, np.float32(3)), lambda x: x * 3),
    "a NumPy dtype": (lambda x: ("cast", x, np.float64), lambda x: x.astype(np.float64)),
    "a list as a tensor": (lambda x: ("index_select", x, 0, [2, 0]), lambda x: x[[2, 0]]),
    "a PyTorch tensor": (lambda x: ("add", torch.from_numpy(x), torch.from_numpy(x).requires_grad_()), lambda x: 2 * x),
    "an empty tensor": (lambda x: ("add", x[:0], 1), lambda x: x[:0]),
    "a target": (lambda x: ("add_", x.copy(), x[0]), lambda x: x + x[0]),
    "a product": (lambda x: ("matmul", x, x.T), lambda x: x @ x.T),
    "a mask in brackets": (lambda x: ("index", x, [x > 5]), lambda x: x[x > 5]),
    "a shape from the data": (lambda x: ("nonzero", x > 5), lambda x: np.argwhere(x > 5)),
}


@pytest.mark.parametrize(("call", "formula"), KINDS_OF_ARGUMENT.values(), ids=KINDS_OF_ARGUMENT)
def test_no_kind_of_argument_is_bound_again(monkeypatch, call, formula):
    repeated(*call(X))
    np.testing.assert_array_equal(without_binding(monkeypatch, *call(X * 3)), formula(X * 3), strict=True)


def test_only_the_results_whose_length_the_data_decides_are_cut(monkeypatch):
    wanted = {"return_inverse": True, "return_counts": True}
    repeated("unique", np.arange(5), **wanted)
    values, inverse, counts = without_binding(monkeypatch, "unique", np.array([7, 2, 7, 7, 2]), **wanted)
    assert (values.tolist(), inverse.tolist(), counts.tolist()) == ([2, 7], [1, 0, 1, 1, 0], [2, 3])


def test_a_list_that_changes_is_another_call():
    axes, parts = [0], [X, X]
    repeated("sum", X, axes), repeated("concat", parts, 0)
    axes[0], parts[1] = 1, -X
    np.testing.assert_array_equal(repeated("sum", X, axes)[0], X.sum(1))
    np.testing.assert_array_equal(repeated("concat", parts, 0)[0], np.concatenate([X, -X]))
    axes[0] = True
    with pytest.raises(opgold.ArgumentError):
        repeated("sum", X, axes)


def test_an_array_that_was_given_twice_may_become_two():
    repeated("sub", X, X)
    np.testing.assert_array_equal(repeated("sub", 3 * X, X)[0], 2 * X)


def test_a_write_may_overlap_its_operands_and_needs_a_writable_target():
    x, y = np.arange(9.0), np.arange(9.0)
    repeated("add_", y[1:], np.ones(8))
    target = x[1:]
    assert opgold.evaluate("add_", target, x[:-1], backend="cpu") is target
    np.testing.assert_array_equal(x, [0, *range(1, 17, 2)])
    target.flags.writeable = False
    with pytest.raises(opgold.ArgumentError, match="writable"):
        repeated("add_", target, x[:-1])


IN_PLACE = {
    "the target alone": (lambda x, _: ("neg_", x), lambda x, _: -x),
    "another tensor": (lambda x, y: ("sub_", x, y), lambda x, y: x - y),
    "a row": (lambda x, y: ("sub_", x, y[0]), lambda x, y: x - y[0]),
    "the target twice": (lambda x, _: ("add_", x, x), lambda x, _: 2 * x),
    "its own row": (lambda x, _: ("sub_", x, x[0]), lambda x, _: x - x[0]),
    "a copy at the end": (lambda x, _: ("cumsum_", x, 0), lambda x, _: x.cumsum(0)),
    "an update": (
        lambda x, y: ("index_add_", x, 0, np.array([0, 0]), y[:2]),
        lambda x, y: np.concatenate([x[:1] + y[0] + y[1], x[1:]]),
    ),
}


@pytest.mark.parametrize("shape", [(3, 5), (4101, 3), (601, 19), (67, 1031)])
@pytest.mark.parametrize(("call", "formula"), IN_PLACE.values(), ids=IN_PLACE)
def test_a_plan_in_place_writes_each_element_once_and_no_other(monkeypatch, call, formula, shape):
    monkeypatch.setenv("OPGOLD_THREADS", "2")
    random = np.random.default_rng(0)
    for start in range(1, 7):
        memory, y = (random.integers(1, 9, own).astype(np.float32) for own in (np.prod(shape) + 8, shape))
        wanted, inside = memory.copy(), slice(start, start + y.size)
        x = memory[inside].reshape(shape)
        wanted[inside] = formula(x, y).ravel()
        assert opgold.evaluate(*call(x, y), backend="cpu") is x
        np.testing.assert_array_equal(memory, wanted)


def test_a_plan_in_place_needs_no_buffer_and_writes_nothing_if_it_fails():
    x, row = np.ones((1000, 100), np.float32), np.ones((1, 100), np.float32)
    calls = ("sub_", x, row), ("index_add_", x, 0, np.array([7]), row)
    for call in calls:
        repeated(*call)
    tracemalloc.start()
    for call in calls:
        repeated(*call)
    most, before = tracemalloc.get_traced_memory()[1], x.copy()
    tracemalloc.stop()
    with pytest.raises(opgold.DataError):
        repeated("index_add_", x, 0, np.array([1000]), row)
    assert most < x.nbytes / 4 and np.array_equal(x, before)


def test_a_plan_gives_way_to_more_bins_than_it_has_room_for():
    repeated("bincount", np.array([1, 1]))
    for top in (0, 5, 2**18 - 1, 2**18, 2**20):
        np.testing.assert_array_equal(repeated("bincount", np.array([top, 0]))[0], np.bincount([top, 0]), strict=True)


def test_an_extent_from_the_data_has_a_plan_for_each_of_a_few_values(monkeypatch):
    monkeypatch.setattr("opgold._shortcuts.MOST_EXTENTS", 3)
    repeated("one_hot", np.array([1, 0, 1])), repeated("repeat_interleave", X, np.array([1, 0, 1]), 0)
    for top in (1, 5, 0, 2, 7, 5):
        given = np.array([0, top, top // 2])
        hot, rows = np.eye(top + 1, dtype=np.int64)[given], X.repeat(given, 0)
        np.testing.assert_array_equal(without_binding(monkeypatch, "one_hot", given), hot, strict=True)
        np.testing.assert_array_equal(without_binding(monkeypatch, "repeat_interleave", X, given, 0), rows, strict=True)
    for bad in (-1, 2**60):
        for call in ("one_hot", np.array([0, bad, 1])), ("repeat_interleave", X, np.array([0, bad, 1]), 0):
            with pytest.raises(opgold.OpError, match=r"holds -1|too large"):
                repeated(*call)


@pytest.mark.parametrize(("op", "mode"), [("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")])
@pytest.mark.parametrize("amounts", [[(3, 1)], [(2, 0), (0, 0)], [(1, 2), (0, 0), (4, 4)]], ids=str)
def test_a_plan_pads_a_line_at_a_time(monkeypatch, op, mode, amounts):
    monkeypatch.setenv("OPGOLD_THREADS", "2")
    for shape in (7, 53, 19, 5), (3, 4, 41, 71):
        x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        x = x.reshape(-1, *shape[-len(amounts) :])
        wanted = np.pad(x, [(0, 0), *amounts], mode)
        np.testing.assert_array_equal(repeated(f"{op}_pad", x, [n for pair in amounts[::-1] for n in pair])[-1], wanted)


def test_a_call_may_leave_its_own_operand_invalid():
    for _ in range(4):
        x = np.array([4, 5])
        assert opgold.evaluate("remainder_", x, x, backend="cpu").tolist() == [0, 0]


def test_a_view_of_what_is_read_only_is_so_too():
    frozen = np.frombuffer(X.tobytes(), X.dtype).reshape(X.shape)
    assert [repeated("transpose", x, 0, 1)[-1].flags.writeable for x in (X, frozen)] == [True, False]


def test_arguments_that_have_no_outline():
    circular = []
    circular.append(circular)
    for bad in ("\ud800", "a" * 100_000, 2**70, circular, [0] * 5000, object()):
        with pytest.raises(opgold.OpError):
            repeated("softmax", X, bad)
    np.testing.assert_array_equal(repeated("concat", [X] * 300, 0)[-1], np.tile(X, (300, 1)))


def test_a_program_hides_the_op_whose_plan_is_known(tmp_path):
    repeated("abs", X)
    opgold.Program.trace(lambda x: -x, X).save(tmp_path / "abs.yaml")
    try:
        register_files([tmp_path / "abs.yaml"])
        np.testing.assert_array_equal(repeated("abs", X)[0], -X)
    finally:
        forget_programs()
    np.testing.assert_array_equal(repeated("abs", X)[0], X)


def test_a_bad_number_of_threads_is_still_refused(monkeypatch):
    x = np.ones(1 << 18, np.float32)
    repeated("neg", x)
    monkeypatch.setenv("OPGOLD_THREADS", "none")
    with pytest.raises(opgold.UsageError, match="OPGOLD_THREADS"):
        repeated("neg", x)


def test_plans_leak_nothing():
    x, index = X.copy(), np.array([0])
    calls = ("sort", x), ("transpose", x, 0, 1), ("index_select", x, 0, index), ("add", x, 2**70 / 3)

    def counts_after(rounds):
        for call in calls * rounds:
            repeated(*call)
        return [sys.getrefcount(each) for each in (x, index, x.dtype, np.dtype(np.uint8))]

    before = counts_after(1)
    tracemalloc.start()
    after, held = counts_after(500), tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert after == before and held < 20_000


def test_a_helper_that_slept_or_was_left_behind_loses_no_part(monkeypatch):
    x = np.arange(1 << 17, dtype=np.float32)
    for turn in range(60):
        monkeypatch.setenv("OPGOLD_THREADS", str(2 + turn % 3))
        time.sleep(turn % 4 / 1000)
        assert all(np.array_equal(y, x + turn) for y in repeated("add", x, np.full_like(x, turn)))


def test_equal_settings_of_other_types_have_their_own_plans():
    assert [np.signbit(repeated("mul", X, zero)[-1]).all() for zero in (0.0, -0.0)] == [False, True]
    assert [repeated("add", X > 5, one)[-1].dtype for one in (True, 1, 1.0)] == [np.bool_, np.int64, np.float32]


def test_layouts_and_orders_have_their_own_plans():
    square = X[:, :3].copy()
    for x in (square, square.T, square[::-1], X[:, 1:], square.astype(">f4")):
        np.testing.assert_array_equal(repeated("sub", x, square)[-1], x - square)
        np.testing.assert_array_equal(repeated("sub", other=x, x=square)[-1], square - x)


def test_an_array_that_is_a_setting_is_read_each_time():
    for count in (1, 2, 3):
        assert repeated("topk", X, np.array(count))[-1][0].shape == (3, count)


def test_data_is_still_checked():
    repeated("index_select", X, 0, np.array([2]))
    repeated("floor_divide", np.array([4]), np.array([2]))
    for bad in (3, -4):
        with pytest.raises(opgold.OpError, match=f"holds {bad}"):
            opgold.evaluate("index_select", X, 0, np.array([bad]), backend="cpu")
    with pytest.raises(opgold.OpError, match="zero"):
        opgold.evaluate("floor_divide", np.array([4]), np.array([0]), backend="cpu")


GUARDED = {
    "svd": (lambda last: [np.float32([[1, 2], [3, last]])], 4, [np.nan, -np.inf]),
    "bernoulli": (lambda last: [np.float32([0, 0.5, last])], 1, [np.nan, -1e-40, 1.0000001]),
    "cross_entropy": (lambda last: [X, np.array([0, 3, last])], -100, [4, -1, 2**40]),
    "searchsorted": (lambda last: [np.float32([0, 1, last]), X], np.nan, [0.5, -np.inf]),
    "index": (lambda last: [X, [slice(1), np.array([3, last])]], -4, [4, -5]),
    "index_put": (lambda last: [X, [np.array([2, last])], 1.0], -3, [3, -4]),
    "one_hot": (lambda last: [np.array([0, last]), 3], 2, [3, -1]),
    "bincount": (lambda last: [np.array([0, last])], 2, [-1]),
    "masked_scatter": (lambda last: [X, np.array([True, False, False, last]), X[0]], False, [True]),
    "remainder": (lambda last: [np.array([4, 5]), np.array([2, last])], -3, [0]),
}


@pytest.mark.one_in(2)
@pytest.mark.parametrize("op", GUARDED)
def test_a_guard_refuses_what_binding_would(op):
    arguments, right, wrong = GUARDED[op]
    repeated(op, *arguments(right))
    for value in wrong:
        with pytest.raises(opgold.DataError):
            opgold.evaluate(op, *arguments(value), backend="cpu")


@pytest.mark.parametrize(("dtype", "step"), [("i8", 1), ("i4", 1), ("i8", 2)])
@pytest.mark.parametrize("place", [0, 150_001, -1])
def test_one_bad_index_among_many_is_refused(dtype, step, place):
    x, index = np.arange(5.0), np.full(300_003 * step, 4, dtype)[::step]
    assert (repeated("gather", x, 0, index)[-1] == 4).all()
    for bad in (5, -1, np.iinfo(dtype).min, np.iinfo(dtype).max):
        index[place] = bad
        with pytest.raises(opgold.OpError, match=f"holds {bad}"):
            opgold.evaluate("gather", x, 0, index, backend="cpu")


@pytest.mark.parametrize("dim", [0, 1])
def test_a_gather_that_is_its_own_guard_refuses_every_place(dim):
    x, index = np.arange(36, dtype=np.float32).reshape(6, 6), np.arange(36).reshape(6, 6) * 5 % 6
    np.testing.assert_array_equal(repeated("gather", x, dim, index)[-1], np.take_along_axis(x, index, dim))
    for place in range(index.size):
        wrong = index.copy()
        wrong.flat[place] = bad = (6, -1)[place // 6 % 2]
        with pytest.raises(opgold.DataError, match=f"holds {bad}"):
            opgold.evaluate("gather", x, dim, wrong, backend="cpu")


def test_a_plan_counts_from_the_end_where_its_op_does(monkeypatch):
    repeated("take", X, np.arange(9))
    index = np.array([0, 1, 2, 3, 4, -12, -1, 11, -2])
    np.testing.assert_array_equal(without_binding(monkeypatch, "take", X, index), X.take(index))
    for bad in (12, -13):
        with pytest.raises(opgold.DataError, match=f"holds {bad}"):
            repeated("take", X, np.where(index == 3, bad, index))


def test_each_row_of_a_matrix_must_be_sorted(monkeypatch):
    repeated("searchsorted", X, X)
    rows = X[::-1].copy()  # It falls only from one row to the next.
    np.testing.assert_array_equal(without_binding(monkeypatch, "searchsorted", rows, X)[:, 0], [0, 0, 4])
    for row, column in np.ndindex(3, 3):
        wrong = rows.copy()
        wrong[row, column] += 2
        with pytest.raises(opgold.DataError, match="sorted"):
            opgold.evaluate("searchsorted", wrong, X, backend="cpu")


def test_views_writes_and_fresh_seeds_stay_as_they_are():
    assert np.shares_memory(repeated("transpose", X, 0, 1)[-1], X)
    np.testing.assert_array_equal(repeated("add_", X.copy(), 1)[-1], X + 4)
    draws = repeated("bernoulli", np.full(256, 0.5)) + repeated("burn.float_random", [256], "default")
    assert len({y.tobytes() for y in draws}) == 8


def test_threads_share_a_plan():
    inputs = [np.full((300, 1000), value, np.float32) for value in range(24)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda x: opgold.evaluate("group_norm", x, 2, bias=x[0], backend="cpu"), inputs)
    assert all(np.array_equal(y, x) for y, x in zip(results, inputs, strict=True))
