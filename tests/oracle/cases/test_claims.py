import json

import numpy as np
import pytest

import opgold
from opgold.oracle.cases.case import case_from_id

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
        assert 257 in {case.args[0].shape[0] for case in cases}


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
