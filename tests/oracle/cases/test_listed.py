import numpy as np
import pytest

import opgold

PRODUCTION = [{"op": "matmul", "dtype": "f32", "shapes": [[8, 8192], [8192, 8]], "attrs": {}}]


def drops_the_last_term(x, other):
    return x[:, :-1] @ other[:-1]


def test_targeted_data_catches_what_uniform_data_hides():
    x, other = (np.random.default_rng(0).random(shape, np.float32) for shape in PRODUCTION[0]["shapes"])
    opgold.assert_conforms("matmul", drops_the_last_term(x, other), x, other)
    (result,) = opgold.check({"matmul": drops_the_last_term}, cases=PRODUCTION).results
    assert any("/summable/8x8192,8192x8/" in case for case in result.failures)
    assert opgold.check({"matmul": np.matmul}, cases=PRODUCTION).ok


def test_shapes_by_name_with_attributes_and_layouts():
    entry = {"op": "rms_norm", "dtype": ["BF16"], "attrs": {"eps": 1e-6}}
    entry["shapes"] = {"weight": {"shape": [6], "dtype": "f32"}, "x": {"shape": [2, 6], "layout": "transposed"}}
    cases = opgold.cases("rms_norm", cases=[entry])
    assert len(cases) > 5
    assert {(case.args[0].strides, case.kwargs["weight"].dtype, case.kwargs["eps"]) for case in cases} == {
        ((2, 4), np.dtype(np.float32), 1e-6)
    }


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"op": "matmul", "shape": []}, "entry 2: .* unknown field `shape`"),
        ({"op": "matmul", "shapes": [[2, 3], [4, 2]]}, "entry 2: matmul: other must have 3 rows"),
        ({"op": "matmul", "shapes": [[2, 3]]}, "other is required"),
        ({"op": "exp", "shapes": [[2], [2]]}, "2 shapes"),
        ({"op": "exp", "shapes": [[-2]]}, "cannot have the shape"),
        ({"op": "exp", "shapes": {"y": [2]}}, "unknown tensor 'y'"),
        ({"op": "exp", "shapes": [[2**15, 2**15]]}, "more than"),
        ({"op": "softmax", "dtype": "i32", "shapes": [[2]]}, "not in i32"),
        ({"op": "softmax", "shapes": [[2]], "attrs": {"dims": 0}}, "did you mean dim"),
        ({"op": "exp_", "shapes": [{"shape": [2], "layout": "broadcast"}]}, "cannot have the layout broadcast"),
        ("softmax", "entry 2"),
    ],
)
def test_a_mistaken_entry_is_named(entry, words):
    with pytest.raises(opgold.UsageError, match=words):
        opgold.check({"matmul": np.matmul}, cases=[*PRODUCTION, entry])


def test_a_listed_case_outside_a_claim_is_named():
    backend = {"matmul": np.matmul, "SUPPORTS": {"matmul": {"rank": 2, "last_axis": {"max": 4096}}}}
    with pytest.raises(opgold.UsageError, match=r"8x8192,8192x8 is outside the claim.* without last_axis$"):
        opgold.check(backend, cases=PRODUCTION)


def test_listed_cases_of_a_finite_claim_are_finite():
    cases = opgold.cases("softmax", "f32", supports={"finite": True}, cases=[{"op": "softmax", "shapes": [[3, 40]]}])
    assert len(cases) > 5 and all(np.isfinite(case.args[0]).all() for case in cases)


def test_listed_cases_keep_to_named_axes_and_bounds():
    entry = {"op": "embedding", "shapes": [[50], [300, 8]]}
    claim = {"shapes": {"weight": ["rows", "width"]}, "axes": {"width": [8]}, "indices": {"x": {"max": 127}}}
    cases = opgold.cases("embedding", "f32", supports=claim, cases=[entry])
    assert {case.args[0].max() for case in cases} == {127}
    for key, changed in {"axes": {"width": [16]}, "indices": {"x": {"min": 300}}}.items():
        with pytest.raises(opgold.UsageError, match=f"is outside the claim.* without .*{key}"):
            opgold.cases("embedding", "f32", supports=claim | {key: changed}, cases=[entry])


def test_a_file_of_cases_narrows_the_selection(cli, tmp_path):
    (tmp_path / "c.yaml").write_bytes(b"\xef\xbb\xbf\r\n- {op: CONCAT, dtype: I32, shapes: [[2, 3], [1, 3]]}\r\n\r\n")
    run = cli("check", "family", "shape", "--cases", "c.yaml", "--backend", "reference")
    assert run.returncode == 0 and "concat" in run.stdout and "reshape" not in run.stdout
    assert cli("check", "op", "exp", "--cases", "c.yaml").returncode == 2
