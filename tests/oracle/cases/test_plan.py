"""What a plan promises. Coverage is read from the recipes themselves, and not from the planner's own count."""

import subprocess
import sys
from functools import cache
from itertools import product
from math import prod

import numpy as np
import pytest

from opgold.oracle.cases.case import build
from opgold.oracle.cases.data.layouts import CONTIGUOUS, LAYOUTS
from opgold.oracle.cases.plan import steps
from opgold.oracle.cases.plan.planner import Kernel, kernel_among, plan
from opgold.oracle.cases.plan.space import Space
from opgold.oracle.cases.plan.stage import Effort
from opgold.oracle.cases.recipe import work
from opgold.spec.binding import bind, by_name
from opgold.spec.registry import find_op

TILES = (16, 64, 256, 1024, 4096, 32768)


@cache
def standard(name, dtype="f32"):
    return plan(name, dtype, "standard", 0)


def texts(recipes):
    return set(map(str, recipes))


def tile_of(length):
    return max((tile for tile in TILES if tile <= length), default=0)


@pytest.mark.parametrize(("name", "dtype"), [("softmax", "f32"), ("gather", "i16"), ("relu_", "bf16"), ("bmm", "f16")])
def test_each_depth_has_the_cases_of_the_one_before(name, dtype):
    quick, usual, deep = (texts(plan(name, dtype, depth, 3)) for depth in ("quick", "standard", "deep"))
    assert quick < usual < deep


def test_adding_a_step_changes_no_other(monkeypatch):
    def newcomer(stage):
        stage.draws.bits((100,))
        for form in reversed(stage.space.forms):
            yield from stage.case(form, N=4242)

    before = dict(steps.by_step(Space("layer_norm", "f32"), Effort.STANDARD))
    monkeypatch.setitem(steps.STEPS, Effort.QUICK, [newcomer, *steps.STEPS[Effort.QUICK]])
    after = dict(steps.by_step(Space("layer_norm", "f32"), Effort.STANDARD))
    assert after.pop("newcomer") and after == before


def test_another_process_plans_the_same(cli):
    printed = {cli("coverage", "conv1d", "--all", PYTHONHASHSEED=seed).stdout for seed in ("1", "2")}
    assert len(printed) == 1 and f"has {len(standard('conv1d')):,} cases" in printed.pop()


def test_the_first_plan_of_a_process_has_the_patterns_of_its_family():
    code = "from opgold.oracle.cases.plan.planner import plan; print(*plan('burn.int_min_dim', 'i64', 'quick', 0))"
    assert b"/dip_and_peak/" in subprocess.check_output([sys.executable, "-c", code])


@pytest.mark.parametrize("name", ["add_", "cumsum", "scaled_mm", "burn.float_gather"])
def test_a_plan_does_not_depend_on_those_before_it(name):
    def planned(dtypes):
        for other in ("exp", "log"):  # What is shared is kept only for the latest names.
            plan(other, "f32", "quick", 0)
        return {dtype: list(map(str, plan(name, dtype, "quick", 0))) for dtype in dtypes}

    dtypes = find_op(name).cases.dtypes
    assert planned(dtypes) == planned(reversed(dtypes))


def test_every_length_of_a_row_meets_every_pattern_and_layout():
    rows = [recipe for recipe in standard("softmax") if recipe.slots[0].shape and recipe.attrs.get("dim", -1) == -1]
    dense = {(tile_of(r.slots[0].shape[-1]), r.data) for r in rows if r.slots[0].layout == CONTIGUOUS and not r.attrs}
    assert dense >= set(product(TILES, find_op("softmax").cases.data))
    laid_out = {(tile_of(max(r.slots[0].shape, default=0)), r.slots[0].layout) for r in standard("softmax")}
    assert laid_out >= set(product(TILES[:-1], LAYOUTS))


def test_each_option_is_tried_where_every_axis_is_past_a_tile():
    tiled = [r for r in standard("matmul") if all(min(s.shape[-2:], default=0) >= 64 for s in r.slots[:2])]
    for position in (0, 1):
        assert {recipe.slots[position].layout for recipe in tiled} >= {"transposed", "strided", "padded", "broadcast"}
    assert {recipe.attrs.get("activation") for recipe in tiled} >= set(find_op("matmul").params["activation"].among)
    assert any(len(recipe.slots) == 3 for recipe in tiled)


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_each_axis_of_a_product_is_very_long_while_the_others_are_past_a_vector(dtype):
    sizes = [(*recipe.slots[0].shape[1:], recipe.slots[1].shape[2]) for recipe in standard("bmm", dtype)]
    for axis in range(3):
        assert any(size[axis] >= 32767 and min(size) >= 16 for size in sizes)


def test_a_setting_meets_the_forms_that_lack_the_one_it_needs():
    recipes = [r for r in standard("attention") if r.attrs.get("window_counts_query") is False]
    assert any(slot.param == "attn_mask" for recipe in recipes for slot in recipe.slots)


def test_an_axis_is_counted_from_either_end():
    assert {recipe.attrs.get("dim", -1) for recipe in standard("cumsum")} >= {0, 1, -1, -2}


def test_a_further_name_gets_every_case_only_from_a_backend_that_defines_it():
    def count(kernel):
        return len(plan("tenferro.exp", "f32", "standard", 0, kernel))

    assert 4 * count(Kernel(is_own=False)) < count(Kernel()) == count(Kernel(is_own=True))
    assert kernel_among({"div": None}, "div_tensor", None).is_own is False
    assert kernel_among({"div": None, "div_tensor": None}, "div_tensor", None).is_own


def test_no_case_is_far_over_the_budget():
    assert max(prod(slot.shape) for recipe in standard("add") for slot in recipe.slots) < 1 << 22


def test_coverage_names_the_factors_and_what_was_left_out(cli, write):
    printed = cli("coverage", "softmax").stdout
    assert "32768+" in printed and "scrambled" in printed and "over the budget of work" in printed
    write("claim.yaml", "softmax: {layouts: contiguous, last_axis: {max: 100}, rank: 1}")
    narrowed = cli("coverage", "softmax", "--supports", "claim.yaml").stdout
    assert "64+" in narrowed and "256+" not in narrowed and "scrambled" not in narrowed
    assert "one at a time" in cli("coverage", "add", "--dtype", "u16").stdout
    assert cli("coverage", "sofmax").returncode == 2


def test_a_tensor_with_data_of_its_own_meets_special_values():
    salted = [build(r).arguments() for r in standard("qlinear_woq") if r.data == "salted" and r.elements < 2000]
    scales = np.concatenate([np.ravel(each["scale"]) for each in salted if "scale" in each]).astype(np.float64)
    assert np.isnan(scales).any() and (scales > 2.0**64).any() and (scales == 0).any() and not np.isinf(scales).any()


def test_each_dtype_that_an_op_can_fill_gets_a_long_row():
    long = (recipe for recipe in standard("ones_like") if max(recipe.slots[0].shape, default=0) >= 4096)
    assert {recipe.attrs.get("dtype") for recipe in long} >= set(find_op("ones_like").params["dtype"].among)


@pytest.mark.parametrize("name", ["l1_loss", "mse_loss", "smooth_l1_loss", "huber_loss", "kl_div", "allclose"])
def test_work_counts_what_broadcasts_before_it_is_reduced(name):
    """Dropping an axis of length 1 makes such a call, so a search for a smaller failure has to know its cost."""
    row = np.ones((1, 300), "f4")
    assert work(bind(name, by_name(name, (row, row.T), {}))) == 300 * 300
