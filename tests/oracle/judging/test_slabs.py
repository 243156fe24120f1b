"""A call that is cut into slabs has the intervals of the whole, and each slab is small."""

import tracemalloc
from itertools import islice
from math import prod
from random import Random

import ml_dtypes
import numpy as np
import pytest
from seeded import normal

import opgold
from opgold._calls import bound_call
from opgold.oracle.cases.case import build
from opgold.oracle.cases.plan.planner import checked_dtypes, plan
from opgold.oracle.cases.recipe import work
from opgold.oracle.failures.plot import plot_of
from opgold.oracle.judging.expectation import expected
from opgold.oracle.judging.parts import cutters_of, smaller_call
from opgold.oracle.judging.slabs import slabs
from opgold.reference.arithmetic.interval import UNJUDGED
from opgold.reference.run import intervals
from opgold.spec.call import Call
from opgold.spec.regions import volume
from small_cases import STANDARD, limit_slabs, main_dtype

BF16 = ml_dtypes.bfloat16
CUT = """
    matmul linear bmm mv inner outer tensordot einsum qlinear_woq_ qmatmul_woq exec.DotGeneral tenferro.matmul
    conv conv_transpose deform_conv qconv2d_woq qconv_transpose1d_woq
    scaled_mm scaled_grouped_mm grouped_mm matmul_f32 quantize_blocks
    matmul_integer conv_integer qlinear_matmul qlinear_conv
    scaled_dot_product_attention attention attention_varlen
    group_query_attention group_query_attention_varlen attention_over_cache
    paged_attention sparse_mla_attention write_paged_cache reduce_attention_states filter_probs
    add softmax sum add_layer_norm topk glu swiglu concat stack repeat_interleave
""".split()  # noqa: SIM905
VIEWS = ["reshape", "unflatten", "unsqueeze", "expand", "transpose", "permute", "select", "slice", "chunk"]
MOST_CASES = 30


def sampled_calls(name, option):
    """Some small standard cases that can be cut."""
    random = Random(name)
    for dtype in checked_dtypes(name) if option.every_dtype else [main_dtype(name)]:
        recipes = list(plan(name, dtype, "standard", 0))
        outlines = ((recipe, recipe.outline()) for recipe in random.sample(recipes, len(recipes)))
        small = (each for each, call in outlines if call and call.outputs[0].size > 4 and work(call) < 20_000)
        calls = (build(recipe).bound() for recipe in small)
        yield from islice((call for call in calls if isinstance(call, Call) and cutters_of(call)), MOST_CASES)


def assert_same_intervals(call, of_whole, part, regions):
    """float64 may add in another order, which can move a bound to its neighbour in the output's dtype."""
    found = intervals(part, STANDARD.of(call.op))
    for own, whole, region, output in zip(found, of_whole, regions, part.outputs, strict=True):
        assert own.value.shape[: len(output.shape)] == output.shape
        is_float = output.dtype.kind not in "iub"
        share = 0.5 if output.dtype in ("f8", "c16") else 1e-6  # Of the width. In f64, that is all rounding of sums.
        for field in ("lo", "hi", "value"):
            got, wanted = getattr(own, field), getattr(whole, field)[region]
            if is_float:
                got, wanted, (lo, hi) = got.astype("f8"), wanted.astype("f8"), (each[region] for each in whole[1:3])
                with np.errstate(all="ignore"):
                    near = np.abs(got - wanted) <= ml_dtypes.finfo(output.dtype).eps * np.abs(wanted)
                    got = np.where(near | (np.abs(got - wanted) < share * (hi - lo)), wanted, got)
            if field == "value":  # Where float64 itself overflows, the order decides between NaN and an infinity.
                got = np.where(own.flags & UNJUDGED, wanted, got)
            np.testing.assert_array_equal(got, wanted, f"{field} of {region}")
        flags = (np.broadcast_to(each.flags, each.value.shape) for each in (own, whole))
        np.testing.assert_array_equal(next(flags), next(flags)[region])


def slabs_that_match(call, monkeypatch, elements):
    of_whole = intervals(call, STANDARD.of(call.op))
    with monkeypatch.context() as patch:
        limit_slabs(patch, elements)
        found = list(slabs(call))
    covered = np.zeros(call.outputs[0].shape, int)
    for _, regions in found:
        covered[regions[0]] += 1
    assert (covered == 1).all()
    for part, regions in found[:: 1 + len(found) // 6] + found[-1:]:
        assert_same_intervals(call, of_whole, part, regions)
    return len(found)


def assert_a_random_region_matches(call, random):
    wanted = tuple(slice(*sorted(random.sample(range(n + 1), 2))) for n in call.outputs[0].shape)
    part, _ = cutters_of(call)[0].cut(wanted)
    assert all(p.start <= q.start and q.stop <= p.stop for p, q in zip(part.regions[0], wanted, strict=True))
    assert_same_intervals(call, intervals(call, STANDARD.of(call.op)), smaller_call(call, part), part.regions)
    return part.regions[0]


@pytest.mark.one_in(3)
@pytest.mark.parametrize("name", CUT + VIEWS)
def test_parts_have_the_intervals_of_the_whole(name, monkeypatch, pytestconfig):
    random, calls = Random(0), list(sampled_calls(name, pytestconfig.option))
    regions = [assert_a_random_region_matches(call, random) for call in calls]
    assert any(volume(region) < call.outputs[0].size for region, call in zip(regions, calls, strict=True))
    if name in CUT:
        assert max(slabs_that_match(call, monkeypatch, max(call.outputs[0].size // 12, 2)) for call in calls) > 1


def mlp(x, up, down):
    gate, value = x.rms_norm().linear(up).chunk(2, -1)
    return x + (gate.silu() * value).linear(down)


def block(x, w):
    """Its queries are cut by rows, and its keys and values are not."""
    batch, length, _ = x.shape
    q, k, v = (
        each.reshape([batch, length, -1, 4]).transpose(1, 2) for each in x.linear(w).split_with_sizes([16, 8, 8], -1)
    )
    y = q.attention(k, v, is_causal=True, sliding_window=5).permute([0, 2, 1, 3])
    return y.reshape([batch * length, -1]) @ w[:16]


def convolutions(x, w):
    return x + x.conv2d(w, padding=1).relu().conv_transpose2d(w, padding=1)


def with_statistics(x, w):
    h = x @ w.transpose(0, 1)
    return h.softmax(-1), h.amax([-1])


def gram(x):
    unit = x.normalize()
    return unit @ unit.transpose(0, 1)


def rotated_halves(x, cos):
    return opgold.Tensor.concat([-x[..., 4:], x[..., :4]], -1) * cos[None, :, None]


FUNCTIONS = {
    "swiglu": (lambda a, b: a.silu() * b, [(9, 14), (9, 14)]),
    "classifier": (lambda h, w: h.linear(w).softmax(-1), [(3, 7, 6), (10, 6)]),
    "masked": (lambda x, y: opgold.Tensor.where(x > y, x * 3, y.flip([0])), [(12, 9), (9,)]),
    "mlp": (mlp, [(2, 11, 6), (16, 6), (6, 8)]),
    "block": (block, [(3, 11, 8), (32, 8)]),
    "convolutions": (convolutions, [(1, 2, 17, 15), (2, 2, 3, 3)]),
    "with_statistics": (with_statistics, [(23, 5), (7, 5)]),
    "gram": (gram, [(19, 3)]),
    "rotated_halves": (rotated_halves, [(2, 7, 3, 8), (7, 8)]),
}


@pytest.mark.parametrize("dtype", ["f4", BF16])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_in_slabs_has_the_intervals_of_the_whole(name, dtype, monkeypatch):
    function, shapes = FUNCTIONS[name]
    call = bound_call(function, normal(0, *shapes, dtype=dtype), {})
    assert all(slabs_that_match(call, monkeypatch, elements) > 1 for elements in (5, 40))
    assert_a_random_region_matches(call, Random(name))


def test_a_function_that_mixes_every_axis_stays_whole(monkeypatch):
    call = bound_call(lambda x: x.exp() / x.exp().sum(), normal(0, (20, 30)), {})
    assert slabs_that_match(call, monkeypatch, 8) == 1


def test_a_function_with_fixed_lengths_is_checked_in_slabs(monkeypatch):
    limit_slabs(monkeypatch, 16)
    function = lambda x: x.reshape([6, 2, 8]).softmax(-1)  # noqa: E731
    assert opgold.check("reference", [function], shapes=[[12, 8]], dtypes=["f32"], depth="quick").ok


def test_a_wrong_element_is_placed_and_plotted_in_the_whole(monkeypatch):
    limit_slabs(monkeypatch, 16)
    x, other = normal(0, (12, 40), (40, 12))
    got, call = x @ other, bound_call("matmul", (x, other), {})
    got[6, 9] += 1
    with pytest.raises(opgold.ConformanceError, match=r"at \[6, 9\]"):
        opgold.assert_conforms("matmul", got, x, other)
    plot = plot_of(call, expected(call, STANDARD.of(call.op)), [got])
    assert [point.index for point in plot.points if not point.allowed] == [6 * 12 + 9]


def outputs_of_slabs(op, *shapes, **attrs):
    call = bound_call(op, [np.broadcast_to(np.float32(1), shape) for shape in shapes], attrs)
    return [part.outputs[0].shape for part, _ in slabs(call)]


def test_slabs_at_model_sizes_are_even_and_share_little():
    assert outputs_of_slabs("matmul", (256, 512), (512, 256)) == [(256, 256)]
    assert set(outputs_of_slabs("matmul", (4096, 4096), (4096, 4096))) == {(256, 256)}
    assert set(outputs_of_slabs("add", (1024, 8192), (8192,))) == {(8, 8192)}
    assert set(outputs_of_slabs("softmax", (3, 1 << 20))) == {(1, 1 << 20)}
    queries, keys = (1, 8, 4096, 128), (1, 2, 4096, 128)
    assert set(outputs_of_slabs("attention", queries, keys, keys)) == {(1, 1, 32, 128)}
    sizes = list(map(prod, outputs_of_slabs("matmul", (1, 4096), (4096, 128256))))
    assert 700 < min(sizes) <= max(sizes) <= min(sizes) + 1 <= 768


def test_an_mlp_is_cut_by_rows_and_no_finer_than_its_weights_warrant():
    (rows, columns), *others = set(outputs_of_slabs(mlp, (4096, 1024), (8192, 1024), (1024, 4096)))
    assert (rows, columns, others) == (64, 1024, [])


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        ("linear", [(1, 4096), (128256, 4096)]),
        ("scaled_dot_product_attention", [(1, 32, 4096, 128)] * 3),
        ("conv2d", [(1, 64, 1024, 1024), (64, 64, 3, 3)]),
        (lambda a, b: a.silu() * b, [(8192, 8192)] * 2),
        (lambda a: a[:, :4096] / (1 + a[:, 4096:].exp()), [(1 << 15, 8192)]),
    ],
)
def test_memory_stays_flat(op, shapes):
    tensors = [np.broadcast_to(np.ones((), BF16), shape) for shape in shapes]
    tracemalloc.start()
    try:
        for part, _ in islice(slabs(call := bound_call(op, tensors, {})), 2):
            intervals(part, STANDARD.of(call.op))
        assert tracemalloc.get_traced_memory()[1] < 300e6
    finally:
        tracemalloc.stop()
