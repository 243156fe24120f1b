"""A call that comes again runs from a plan. tests/ops checks the results of every op; this is what else must hold."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opgold

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def repeated(op, *args, **kwargs):
    return [opgold.evaluate(op, *args, backend="cpu", **kwargs) for _ in range(4)]


def test_a_plan_binds_nothing_and_gives_new_memory(monkeypatch):
    *_, earlier, last = repeated("softmax", X)
    monkeypatch.setattr("opgold._calls.bind", None)
    np.testing.assert_array_equal(opgold.evaluate("softmax", X + 1, backend="cpu"), last)
    assert last.flags.writeable and not np.shares_memory(earlier, last)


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


@pytest.mark.parametrize(("dtype", "step"), [("i8", 1), ("i4", 1), ("i8", 2)])
@pytest.mark.parametrize("place", [0, 150_001, -1])
def test_one_bad_index_among_many_is_refused(dtype, step, place):
    x, index = np.arange(5.0), np.full(300_003 * step, 4, dtype)[::step]
    assert (repeated("gather", x, 0, index)[-1] == 4).all()
    for bad in (5, -1, np.iinfo(dtype).min, np.iinfo(dtype).max):
        index[place] = bad
        with pytest.raises(opgold.OpError, match=f"holds {bad}"):
            opgold.evaluate("gather", x, 0, index, backend="cpu")


def test_views_writes_and_fresh_seeds_stay_as_they_are():
    assert np.shares_memory(repeated("transpose", X, 0, 1)[-1], X)
    np.testing.assert_array_equal(repeated("add_", X.copy(), 1)[-1], X + 4)
    assert len({y.tobytes() for y in repeated("bernoulli", np.full(256, 0.5))}) == 4


def test_threads_share_a_plan():
    inputs = [np.full((300, 1000), value, np.float32) for value in range(24)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda x: opgold.evaluate("group_norm", x, 2, bias=x[0], backend="cpu"), inputs)
    assert all(np.array_equal(y, x) for y, x in zip(results, inputs, strict=True))
