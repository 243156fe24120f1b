"""What the judges of filters and draws allow at the boundary, and what they do not."""

import numpy as np
import pytest
from seeded import normal

import opgold
from small_cases import limit_slabs

INF = np.inf


def passes(op, y, x, **settings):
    try:
        opgold.assert_conforms(op, np.asarray(y, "i8" if "sample" in op else "f4"), np.float32(x), **settings)
    except opgold.ConformanceError:
        return False
    return True


@pytest.mark.parametrize(
    ("y", "is_right"),
    [
        ([3, 2, -INF, -INF], True),
        ([3, -INF, 2, -INF], True),
        ([3, 2, 2, -INF], True),
        ([3, -INF, -INF, -INF], False),
        ([-INF, 2, 2, -INF], False),
        ([3, 2, 2, 1], False),
        ([3, -INF, 2.5, -INF], False),
        ([3, 2, -1e30, -1e30], False),
    ],
)
def test_a_tie_for_the_kth_place(y, is_right):
    assert passes("filter_logits", y, [3, 2, 2, 1], top_k=2) == is_right


def test_a_token_whose_predecessors_add_up_to_p_may_stay_or_go():
    x = [0.25, 0.5, 0.125, 0.125]
    assert passes("filter_probs", [0, 1, 0, 0], x, top_p=0.5)
    assert passes("filter_probs", [1 / 3, 2 / 3, 0, 0], x, top_p=0.5)
    assert not passes("filter_probs", [0.3334, 0.6666, 0, 0], x, top_p=0.5)
    assert not passes("filter_probs", [1 / 3, 2 / 3, 0, 0], x, top_p=0.4999)
    assert not passes("filter_probs", [0, 1, 0, 0], x, top_p=0.5001)


def test_a_draw_must_come_from_what_the_filters_leave():
    x = [[0, 3, 2, -INF]]
    assert [passes("sample_logits", [token], x, top_k=2) for token in range(-1, 5)] == [0, 0, 1, 1, 0, 0]
    assert not passes("sample_logits", [3], x)


def test_top_p_is_sharp_over_a_whole_vocabulary():
    x = 3 * normal(0, (2, 128_256))[0]
    assert passes("filter_logits", opgold.evaluate("filter_logits", x, top_p=0.9, backend="cpu"), x, top_p=0.9)
    for wrong in (0.895, 0.905):
        assert not passes("filter_logits", opgold.evaluate("filter_logits", x, top_p=wrong), x, top_p=0.9)


def test_a_failure_names_its_row_in_the_whole_call(monkeypatch):
    limit_slabs(monkeypatch, 16)
    (x,), top_k = normal(1, (3, 5, 8)), np.full((3, 5), 2)
    top_k[2, 3] = 3
    with pytest.raises(opgold.ConformanceError, match=r"row \[2, 3\] keeps 2 tokens, but must keep 3"):
        opgold.assert_conforms("filter_logits", opgold.evaluate("filter_logits", x, top_k=2), x, top_k=top_k)
