import numpy as np
import pytest

import opgold
from opgold.oracle.judging.profiles import load_profile

PROFILE = "format: 1\nbase: strict\ncompute: f32\nulps: {exp: 100}\nops:\n  maximum: {nan_in_max: ignore}\n"


def test_a_file_changes_a_built_in_profile_for_all_ops_or_some(write):
    path, x = write("gpu.yaml", PROFILE), np.float32([0.25])
    sloppy = np.exp(x) * np.float32(1 + 5e-6)
    opgold.assert_conforms("exp", sloppy, x, profile=path)
    opgold.assert_conforms("exp", np.exp(x).astype(float), x.astype(float), profile=path)
    opgold.assert_conforms("maximum", x.copy(), x, np.float32([np.nan]), profile=path)
    for op, got, inputs in (("exp", sloppy, [x]), ("maximum", x.copy(), [x, np.float32([np.nan])])):
        with pytest.raises(opgold.ConformanceError):
            opgold.assert_conforms(op, got, *inputs)


@pytest.mark.parametrize(("convention", "allowed"), [("zero", [0]), ("nan", [np.nan]), ("either", [0, np.nan])])
def test_the_convention_for_a_fully_masked_row(write, convention, allowed):
    one = np.ones((1, 1), np.float32)
    path = write("p.yaml", f"masked_row: {convention}")
    expectation = opgold.expect("scaled_dot_product_attention", one, one, one, one < 0, profile=path)
    for got in (0, np.nan):
        if got in allowed:
            expectation.assert_conforms(one * got)
        else:
            with pytest.raises(opgold.ConformanceError):
                expectation.assert_conforms(one * got)


@pytest.mark.parametrize(
    "saved",
    [
        PROFILE.encode("utf-8-sig"),
        PROFILE.encode("utf-16"),
        PROFILE.replace("\n", "\r\n\r\n").encode(),
        PROFILE.replace("f32", "Float32").replace("strict", "STRICT").replace("ignore", "Ignore").encode(),
    ],
    ids=["bom", "utf-16", "crlf", "case"],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    path = tmp_path / "p.yaml"
    path.write_text(PROFILE)
    clean = load_profile(path)
    path.write_bytes(saved)
    assert load_profile(path) == clean


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("flsh: true", "flsh"),
        ("flush: maybe", "Expected `bool"),
        ("base: strickt", "did you mean strict"),
        ("compute: i32", "unknown compute"),
        ("ulps: {expp: 3}", "did you mean exp"),
        ("ulps: {exp: .nan}", "at least 0.5"),
        ("absolute_error: {log: -1}", "at least 0"),
        ("relative_error: {div: 1e-6}", "unknown function"),
        ("formulas: [sigmod]", "did you mean sigmoid"),
        ("rounding: up", "unknown rounding"),
        ("split_k: 0", ">= 1"),
        ("fp8_accumulator: 32", "<= 24"),
        ("f16: {f16: {}}", "f16"),
        ("ops: {sofmax: {}}", "did you mean softmax"),
        ("format: 2\nnovel: 1", "format 2"),
        ("", "Expected `object`"),
        ("a: [", "line"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(write, text, words):
    with pytest.raises(opgold.UsageError, match=r"p\.yaml") as caught:
        load_profile(write("p.yaml", text))
    assert words in str(caught.value)
