import json

import numpy as np
import pytest

import opgold
from opgold.oracle.cases.case import case_from_id
from opgold.oracle.cases.claims.reading import parse_claims
from opgold.oracle.cases.plan.planner import Kernel, plan
from opgold.oracle.cases.plan.space import Space
from opgold.spec.registry import all_names, find_op

NARROW = {
    "dtypes": ["f16", "f32"], "layouts": ["contiguous"], "rank": [2], "attrs": {"dim": [-1]},
    "last_axis": {"multiple_of": 8, "min": 8, "max": 65536}, "finite": True,
}  # fmt: skip
NARROW_YAML = """
Softmax:
  dtypes: [F32]
  layouts: [contiguous]
  rank: [2]

  attrs: {dim: ["-1"]}
  last_axis: {multiple_of: 8, min: 8, max: 512}
"""


def softmax(x, dim):
    e = np.exp(x.astype(np.float32) - x.max(dim, keepdims=True))
    return (e / e.sum(dim, keepdims=True)).astype(x.dtype)


def test_cases_stay_inside_a_claim_and_reach_its_ends():
    seen = set()

    def narrow(x, dim):
        assert (x.ndim, dim, x.shape[1] % 8) == (2, -1, 0) and x.flags.c_contiguous and np.isfinite(x).all()
        seen.add(x.shape[1])
        return softmax(x, dim)

    report = opgold.check({"softmax": narrow, "SUPPORTS": {"softmax": NARROW}}, require_all=True)
    assert report.ok and report.summary["pass"] > 300
    assert [result.dtype for result in report.results] == ["f16", "f32"]
    assert (min(seen), max(seen)) == (8, 65536) and {1016, 1024, 1032, 65528} <= seen
    assert "multiple_of: 8" in repr(report)


def test_a_failure_shrinks_inside_the_claim():
    def loses_a_tail(x, dim):
        y = softmax(x, dim)
        y[:, max(x.shape[1] // 64 * 64, 128) :] = 0
        return y

    (result,) = opgold.check({"softmax": loses_a_tail}, dtypes="f32", supports={"softmax": NARROW}).results
    assert result.smallest.inputs.startswith("x: f32[1, 136]")
    assert case_from_id(result.smallest.case).recipe.finite


@pytest.mark.parametrize(
    ("op", "claim", "holds"),
    [
        ("softmax", {"rank": 3, "attrs": {"dim": 2}}, lambda x, dim: (x.ndim, dim) == (3, 2)),
        ("softmax", {"rank": 5, "attrs": {"dim": 0}}, lambda x, dim: (x.ndim, dim) == (5, 0)),
        ("exp", {"last_axis": {"power_of_two": True, "max": 100}}, lambda x: x.shape[-1] in (1, 2, 4, 8, 16, 32, 64)),
        ("exp", {"layouts": "strided", "rank": 1, "last_axis": {"min": 2}}, lambda x: x.strides == (8,)),
        ("mul", {"broadcast": False, "empty": False, "attrs": {"other": "tensor"}},
         lambda x, y: x.shape == y.shape and x.size),
        ("matmul", {"rank": 2, "last_axis": {"multiple_of": 16}, "attrs": {"bias": None}},
         lambda x, y: not (x.shape[1] | y.shape[1]) % 16),
        ("rms_norm", {"attrs": {"weight": "tensor", "bias": None, "eps": 1e-6}},
         lambda x, weight, eps: eps == 1e-6 and x.shape[-1] == weight.shape[-1]),
        ("rms_norm", {"rank": 2, "attrs": {"weight": "tensor", "bias": None}},
         lambda x, weight, **_: (x.ndim, weight.ndim) == (2, 1)),
        ("layer_norm", {"rank": {"x": 3, "weight": 1}, "attrs": {"weight": "tensor"}},
         lambda x, weight, **_: (x.ndim, weight.ndim) == (3, 1)),
        ("linear", {"rank": 3}, lambda x, weight, **_: x.ndim == 3 and weight.ndim < 3),
        ("gather", {"rank": 5}, lambda x, index, **_: x.ndim == index.ndim == 5),
        ("concat", {"rank": 3, "attrs": {"dim": -1}}, lambda xs, dim: {(x.ndim, dim) for x in xs} == {(3, -1)}),
        ("group_norm", {"attrs": {"num_groups": 32}},
         lambda x, num_groups, **_: x.shape[1] % 32 == 0 and num_groups == 32),
        ("conv1d", {"attrs": {"bias": "tensor"}, "last_axis": {"multiple_of": 4}},
         lambda x, weight, bias, **_: x.shape[-1] % 4 == 0 and len(bias) == len(weight)),
        ("embedding", {"last_axis": {"of": "weight", "multiple_of": 8}}, lambda *xs, **_: xs[1].shape[1] % 8 == 0),
        ("scaled_dot_product_attention",
         {"shapes": {"key": ["...", "keys", "width"], "value": ["...", "keys", "width"]}},
         lambda _x, key, value, **_: key.shape[-2:] == value.shape[-2:]),
        ("group_query_attention", {"shapes": {"x": ["batch", 6, "n", 8], "key": ["batch", 3, "n", 8]}},
         lambda x, key, _value, **_: (x.shape[1::2], key.shape[1::2]) == ((6, 8), (3, 8))),
        ("attention", {"shapes": {"x": ["...", 8, "n", 10]}}, lambda x, *_, **__: x.shape[-3::2] == (8, 10)),
        ("matmul", {"shapes": {"x": ["m", "k"], "other": ["k", "n"]}, "axes": {"k": {"multiple_of": 8}, "n": [5, 48]}},
         lambda x, y, **_: x.ndim == 2 and len(y) % 8 == 0 and y.shape[1] in (5, 48)),
        ("sum", {"shapes": {"x": ["n", "n", "n"]}}, lambda x, **_: x.shape == (len(x),) * 3),
        ("conv2d", {"shapes": {"weight": ["out", "in", 5, 5]}}, lambda _x, weight, **_: weight.shape[2:] == (5, 5)),
        ("concat", {"shapes": {"tensors": ["rows", 64]}}, lambda xs, **_: {x.shape[1:] for x in xs} == {(64,)}),
        ("take", {"indices": {"index": {"max": -1}}}, lambda _x, index: (index < 0).all()),
        ("ones", {"last_axis": {"multiple_of": 8}}, lambda shape, **_: shape[-1] % 8 == 0),
    ],
)  # fmt: skip
def test_each_kind_of_claim(op, claim, holds):
    cases = opgold.cases(op, "f32", supports=claim, depth="quick")
    assert len(cases) > 15
    assert [case.id for case in cases if not holds(*case.args, **case.kwargs)] == []


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        ({"sofmax": {}}, "did you mean softmax"),
        ({"softmax": {"ranks": [2]}}, "softmax: .* unknown field `ranks`"),
        ({"softmax": {"dtypes": ["f33"]}}, "did you mean f32"),
        ({"softmax": {"layouts": ["contigous"]}}, "did you mean contiguous"),
        ({"softmax": {"attrs": {"dims": [0]}}}, "did you mean dim"),
        ({"softmax": {"attrs": {"dim": ["last"]}}}, "dim must be"),
        ({"softmax": {"rank": []}}, "no case meets"),
        ({"softmax": {"last_axis": {"multiple_of": 8, "min": 9, "max": 15}}}, "no length"),
        ({"softmax": {"rank": [1], "attrs": {"dim": [1]}}}, "no f32 case of softmax meets.* without rank or attrs"),
        ({"softmax": {"rank": {"y": [1]}}}, "unknown tensor 'y'"),
        ({"softmax": {"shapes": {"y": [4]}}}, "unknown tensor 'y'"),
        ({"softmax": {"shapes": {"x": ["a", "...", "b"]}}}, "after any `...`"),
        ({"softmax": {"shapes": {"x": [0]}}}, "lengths from 1"),
        ({"softmax": {"shapes": {"x": ["a", "b"]}, "rank": 3}}, "2 axes, which rank rules out"),
        ({"softmax": {"shapes": {"x": ["width"]}, "axes": {"widht": 4}}}, "did you mean width"),
        ({"softmax": {"shapes": {"x": ["...", "n"]}, "axes": {"...": 4}}}, "unknown axis"),
        ({"softmax": {"shapes": {"x": ["n"]}, "axes": {"n": []}}}, "no case meets"),
        ({"softmax": {"shapes": {"x": [12]}, "last_axis": {"multiple_of": 8}}}, "without last_axis or shapes"),
        ({"softmax": {"indices": {"x": {"max": 3}}}}, "holds no integers"),
        ({"embedding": {"indices": {"x": {"min": 5, "max": 3}}}}, "min up to their max"),
        ([], "must map op names"),
    ],
)
def test_a_mistaken_claim_is_named(claim, words):
    with pytest.raises(opgold.UsageError, match=words):
        opgold.check({"softmax": softmax, "SUPPORTS": claim or ["softmax"]}, dtypes="f32", depth="quick")


def test_a_product_that_does_not_broadcast_need_not_be_square():
    cases = opgold.cases("matmul", "f32", supports={"rank": 3, "broadcast": False, "attrs": {}}, depth="quick")
    shapes = {(case.args[0].shape, case.args[1].shape) for case in cases}
    assert all(x[0] == other[0] for x, other in shapes) and sum(x != other for x, other in shapes) > 15


def test_a_claimed_axis_is_the_long_one_at_any_rank_and_in_a_dialect():
    for op, dtype in [("softmax", "f32"), ("burn.int_sum_dim", "i64")]:
        cases = opgold.cases(op, dtype, supports={"rank": 4, "attrs": {"dim": 0}}, depth="quick")
        lengths = [set(axis) for axis in zip(*(case.args[0].shape for case in cases), strict=True)]
        assert max(lengths[0]) > 4096 and max(lengths, key=len) is lengths[0]


def test_an_axis_that_is_twice_a_length_reaches_its_ends():
    cases = opgold.cases("swiglu", "f32", supports={"last_axis": {"multiple_of": 16, "max": 1024}}, depth="quick")
    assert {16, 32, 1008, 1024} <= {case.args[0].shape[-1] for case in cases}


def test_a_fused_op_takes_a_claim():
    def gated(gate, up):
        return gate.silu() * up

    claim = {"layouts": ["contiguous"], "last_axis": {"multiple_of": 8}}
    for supports in (claim, {gated: claim}, {"gated": claim}):
        cases = opgold.cases(gated, "f32", shapes=[["A", "N"]] * 2, supports=supports, depth="quick")
        assert {case.args[1].shape[1] % 8 for case in cases} == {0}
    cases[0].assert_conforms(opgold.evaluate(gated, *cases[0].args))


def test_claims_from_a_file_reach_check_and_goldens(cli, tmp_path):
    (tmp_path / "s.yaml").write_bytes(b"\xef\xbb\xbf" + NARROW_YAML.replace("\n", "\r\n").encode())
    selection = ["op", "softmax", "--supports", "s.yaml", "--depth", "quick"]
    run = cli("check", *selection, "--backend", "reference")
    assert run.returncode == 0 and "claims for softmax" in run.stdout and "f16" not in run.stdout
    assert cli("golden", "write", *selection, "--out", "set").returncode == 0
    stored = json.loads((tmp_path / "set/manifest.json").read_text())["cases"]
    assert {case["inputs"][0]["shape"][1] % 8 for case in stored} == {0}
    assert cli("check", *selection, "--dtype", "f16").returncode == 2


def test_backends_with_different_claims_get_their_own_cases(cli, write, tmp_path):
    write(
        "mine.py",
        'SUPPORTS = {"neg": {"rank": [1], "dtypes": ["f32"]}}\ndef neg(x):\n    (_,) = x.shape\n    return -x\n',
    )
    words = ["--backend", "mine.py", "--backend", "reference", "--depth", "quick", "--dtype", "f32", "--json", "r.json"]
    assert cli("check", "op", "neg", *words).returncode == 0
    mine, reference = json.loads((tmp_path / "r.json").read_text())["results"]
    assert 0 < mine["pass"] < reference["pass"]


def test_an_index_that_cannot_be_negative_cannot_be_claimed_so():
    with pytest.raises(opgold.UsageError, match="some would without indices"):
        opgold.cases("embedding", "f32", supports={"indices": {"x": {"max": -1}}})


@pytest.mark.parametrize(
    ("op", "name", "least", "most"),
    [("cross_entropy", "target", 0, 127), ("embedding", "x", 10, 99), ("take", "index", -5, 5)],
)
def test_bounded_indices_are_valid_reach_both_ends_and_replay(op, name, least, most):
    claim = {"indices": {name: {"min": least, "max": most}}, "empty": False}
    cases = opgold.cases(op, "f32", supports=claim, depth="quick")
    assert len(cases) > 0.9 * len(plan(op, "f32", "quick", 0, Kernel(parse_claims({op: claim})[op])))
    tensors = [case_from_id(case.id).arguments()[name] for case in cases]
    values = np.concatenate([tensor.ravel() for tensor in tensors if tensor.dtype.kind == "i"])
    assert (values.min(), values.max()) == (least, most)


def test_a_failure_shrinks_inside_named_axes_and_bounds():
    def embedding(x, weight):
        assert len(weight) == weight.shape[1] and len(weight) % 8 == 0 and x.min(initial=2) >= 2
        return weight[x % 20]

    claim = {"shapes": {"weight": ["n", "n"]}, "axes": {"n": {"multiple_of": 8}}, "indices": {"x": {"min": 2}}}
    (result,) = opgold.check({"embedding": embedding}, dtypes="f32", supports=claim, depth="quick").results
    assert result.smallest.verdict.kind != "error" and "weight: f32[24, 24]" in result.smallest.inputs


def test_named_axes_and_bounds_reach_goldens(cli, write, tmp_path):
    write("s.yaml", "embedding: {shapes: {weight: [rows, 8]}, axes: {rows: [40, 50]}, indices: {x: {max: 31}}}")
    words = ["op", "embedding", "--supports", "s.yaml", "--depth", "quick", "--dtype", "f32"]
    assert cli("golden", "write", *words, "--out", "set").returncode == 0
    stored = json.loads((tmp_path / "set/manifest.json").read_text())["cases"]
    assert {tuple(case["inputs"][1]["shape"]) for case in stored} == {(40, 8), (50, 8)}
    assert max(case_from_id(case["case"]).arguments()["x"].max(initial=0) for case in stored) == 31


def test_a_signature_narrows_the_plan():
    seen = []

    def conv2d(_x, _weight, stride, dilation, groups):
        seen.append(groups > 1 and np.max(stride) > 1 and np.max(dilation) > 1)
        raise NotImplementedError

    def softmax_over_rows(x):
        return softmax(x, -1)

    opgold.check({"conv2d": conv2d}, dtypes="f32")
    assert sum(seen) > 10
    report = opgold.check(
        {"softmax": softmax_over_rows}, dtypes="f32", depth="quick", supports={"empty": False, "rank": 2}
    )
    assert report.summary["unsupported"] == len(find_op("softmax").params) - 1 and "no parameter `dim`" in repr(report)


def test_every_template_gives_a_form():
    """A dialect may refuse some of those that it inherits from the core."""
    ops = {op.name: op for op in map(find_op, all_names())}.values()
    of_the_core = {repr([*each.values()]) for op in ops if not op.dialect for each in op.templates}
    for op in ops:
        left = [each for each in op.templates if not op.dialect or repr([*each.values()]) not in of_the_core]
        for dtype in op.cases.dtypes:
            used = [form.template for form in Space(op.name, dtype).forms] if left else []
            left = [template for template in left if template not in used]
        assert not left, op.name


def claimed_cases(op, **values):
    attrs = dict.fromkeys(find_op(op).params, "any") | {name: [value] for name, value in values.items()}
    recipes = plan(op, "f32", "quick", 0, Kernel(parse_claims({op: {"attrs": attrs}})[op]))
    assert len(recipes) > 15 and all(recipe.attrs[name] == values[name] for recipe in recipes for name in values)
    return [{slot.param: slot.shape for slot in recipe.slots} for recipe in recipes]


@pytest.mark.parametrize("block_size", [7, 48, 512])
@pytest.mark.parametrize("op", ["quantize", "dequantize", "qlinear_woq", "qmatmul_woq_", "qconv2d_woq"])
def test_a_claimed_block_size_meets_several_blocks(op, block_size):
    coded = next((name for name in ("weight", "other") if name in find_op(op).params), "x")
    pairs = (
        zip(shapes[coded], shapes.get("scale", ()), strict=False) for shapes in claimed_cases(op, block_size=block_size)
    )
    assert any(blocks > 2 and blocks == -(-length // block_size) for pair in pairs for length, blocks in pair)


@pytest.mark.parametrize(
    ("op", "values"),
    [
        ("conv3d", {"groups": 7, "dilation": (3, 3, 3)}),
        ("conv_transpose2d", {"output_padding": (5, 5)}),
        ("deform_conv", {"stride": (3, 3), "padding": (4, 4), "offset_groups": 5}),
        ("fold", {"kernel_size": (7, 7), "stride": (4, 4)}),
        ("fold", {"output_size": (9, 12)}),
        ("max_pool2d", {"padding": (6, 6)}),
        ("pixel_unshuffle", {"downscale_factor": 7}),
        ("group_norm", {"num_groups": 48}),
        ("group_query_attention", {"num_heads": 14, "kv_num_heads": 2}),
        ("mrope_rotary_embedding", {"rotary_dim": 48}),
        ("moe", {"top_k": 6, "n_group": 7, "topk_group": 3}),
        ("qconv1d_woq", {"scheme": "nvfp4"}),
        ("qmoe_woq", {"scheme": "q8_0"}),
        ("stft", {"n_fft": 96, "win_length": 80}),
    ],
)
def test_a_claim_may_name_unusual_values(op, values):
    assert len({str(shapes) for shapes in claimed_cases(op, **values)}) > 5


def integers(*shape, dtype="i64"):
    return {"shape": list(shape), "dtype": dtype}


@pytest.mark.parametrize(
    ("function", "index", "ends"),
    [
        (lambda x, t: t.embedding(x), integers("count"), lambda rows: (0, rows - 1)),
        (lambda x, t: x[t.cast("i64") - 1], integers("count", dtype="i32"), lambda rows: (1 - rows, rows)),
        (lambda x, t: x[t] + t.embedding(x[1:]), integers("count"), lambda rows: (0, rows - 2)),
        (lambda x, t: x.index_select(0, t.flatten().cast("i32")), integers("count", 2, dtype="u8"),
         lambda rows: (0, min(rows - 1, 255))),
    ],
)  # fmt: skip
def test_a_fused_function_gets_indices_over_their_whole_range(function, index, ends):
    claim = {"empty": False, "layouts": "contiguous"}
    cases = opgold.cases(function, "f32", shapes=[["rows+1", "2*width"], index], supports=claim, depth="quick")
    pairs = [case.args for case in cases if case.args[1].size > 1 and "/collisions/" not in case.id]
    assert max(len(case.args[0]) for case in cases) > 1000 and {x.shape[1] % 2 for x, _ in pairs} == {0}
    assert [(t.min(), t.max()) for _, t in pairs] == [ends(len(x)) for x, _ in pairs]


def test_a_fused_function_takes_named_axes_and_bounds():
    def loss(scores, target):
        return scores.cross_entropy(target) * 2

    claim = {"shapes": {"scores": ["rows", "classes"]}, "axes": {"classes": [300]}, "indices": {"target": {"min": 200}}}
    cases = opgold.cases(loss, "f32", shapes=[["a", "b"], integers("a")], supports=claim, depth="quick")
    targets = np.concatenate([case.args[1] for case in cases])
    assert {case.args[0].shape[1] for case in cases} == {300} and (targets.min(), targets.max()) == (200, 299)


@pytest.mark.parametrize("length", ["2hidden", "n/2", "", -1, 2.5, "a**b"])
def test_a_mistaken_length_of_a_fused_function_is_named(length):
    with pytest.raises(opgold.UsageError, match="the shape of x must list lengths"):
        opgold.cases(lambda x: x.exp(), "f32", shapes=[[length]])


@pytest.mark.parametrize(
    ("op", "claim", "untried"),
    [
        ("softmax", {"rank": [2], "attrs": {"dim": [-1, 3]}}, "dim=3"),
        ("topk", {"shapes": {"x": ["rows", 8]}, "attrs": {"k": [2, 9]}}, "k=9"),
    ],
)
def test_a_claimed_value_that_no_case_can_have_is_an_error(op, claim, untried):
    with pytest.raises(opgold.UsageError, match=f"no case of {op} has {untried}, which its claim lists"):
        opgold.check({op: lambda x, **_: x}, dtypes="f32", supports={op: claim})


def test_a_claimed_value_need_suit_only_one_of_the_dtypes():
    claim = parse_claims({"add": {"dtypes": ["f32", "i32"], "attrs": {"alpha": [2, 0.5]}}})["add"]
    scales = (
        {recipe.attrs["alpha"] for recipe in plan("add", dtype, "quick", 0, Kernel(claim))} for dtype in ("f32", "i32")
    )
    assert list(scales) == [{2, 0.5}, {2}]
