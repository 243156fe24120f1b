"""Deferred calls, and what `status`, `schedule`, `synchronize` and `on_complete` say of them."""

import threading

import numpy as np
import pytest

import opgold
from opgold import Program, Tensor
from opgold._tensor.storage import _background_thread


def test_a_scheduled_tensor_is_pending_until_its_calls_have_run():
    with opgold.tracing():
        y = Tensor([1.0, 2.0]).mul(3).sum()
    assert y.status() == "unscheduled" and y.is_complete() and "<unscheduled>" in y.to_string()
    with pytest.raises(opgold.ArgumentError, match="has no data yet"):
        y.device_const_data_ptr()

    gate, called, seen = threading.Event(), threading.Event(), []
    _background_thread().submit(gate.wait, 60)
    try:
        y.schedule()
        y.on_complete(lambda tensor: (seen.append((tensor.item(), threading.current_thread())), called.set()))
        assert y.status() == "evaluated" and not y.is_complete() and not seen
    finally:
        gate.set()
    assert y.synchronize() is y and y.is_complete() and y.status() == "evaluated"
    assert called.wait(60) and seen[0][0] == 9 and seen[0][1] is not threading.current_thread()


def test_with_no_work_under_way_a_callback_comes_at_once_and_may_fail():
    x, seen = Tensor([1]), []
    x.schedule()
    x.on_complete(lambda tensor: seen.append(tensor) or 1 / 0)
    assert seen[0].is_same(x) and x.status() == "available"


def test_shapes_are_refused_at_the_call_and_data_at_the_settle_point():
    with opgold.tracing():
        y = Tensor([1]) // Tensor([0])
        with pytest.raises(opgold.ShapeError):
            y.reshape([2])
    y.schedule()
    with pytest.raises(opgold.DataError, match="must not be zero"):
        y.synchronize()
    assert y.to_string().endswith("<evaluated>)")


def test_a_deferred_call_sees_its_operands_as_they_were():
    x = Tensor([1, 2])
    with opgold.tracing():
        y = x + 1
        z = y * 10
        x.add_(y)
    y.zero_()
    assert (x.tolist(), y.tolist(), z.tolist()) == ([3, 5], [0, 0], [20, 30])


def test_an_extent_that_depends_on_the_data_is_waited_for_only_when_asked():
    with opgold.tracing():
        positions = Tensor([[0, 5], [7, 0]]).nonzero() + 1
    assert (positions.metadata_shape(), positions.metadata_strides()) == ((-1, 2), (2, 1))
    assert (positions.ndim, positions.metadata_numel(), positions.status()) == (2, -1, "unscheduled")
    assert positions.shape == (2, 2) and positions.tolist() == [[1, 2], [2, 1]]


def test_a_long_chain_needs_no_deep_stack():
    with opgold.tracing():
        y = Tensor([0])
        for _ in range(1200):
            y = y + 1
    assert y.item() == 1200


def test_a_trace_keeps_only_what_its_results_need():
    def function(x, scale):
        x.exp()
        total = Tensor.zeros(x.shape)
        total.copy_(x)
        total += x * scale
        return total.reshape([x.numel_host() * 1, 1]), x

    x = np.float32([1, 2])
    program = Program.trace(function, x, 3)
    assert "exp" not in program.ops and list(program.inputs) == ["x"]
    assert [y.tolist() for y in program.run([x]).values()] == [[[4], [8]], [1, 2]]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x if x.sum() > 0 else -x, "has no data"),
        (lambda x: Tensor([0.0]).add_(x), "write to a clone of it"),
        (lambda x: x[x > 0].unsqueeze(0).neg_(), "a write to it cannot be traced"),
        (lambda x: x.shape, "must return an opgold.Tensor"),
    ],
)
def test_what_cannot_be_traced_is_refused(function, cause):
    with pytest.raises(ValueError, match=cause):
        Program.trace(function, np.ones(1))
    assert (Tensor([1]) + 1).status() == "evaluated"
