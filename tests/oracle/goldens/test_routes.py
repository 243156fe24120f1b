"""A kernel gets one verdict, by whichever route it is judged. test_sdk.py adds the C and Rust readers."""

import re
from pathlib import Path

import numpy as np
import pytest
import truncating_norm
from truncating_norm import rounding_to

import opgold
from opgold.oracle.cases.case import case_from_id
from opgold.oracle.goldens import manifest
from opgold.oracle.goldens.outputs import Saved

SWEPT = """
import numpy as np
from truncating_norm import stored
def exp(x):
    exact = np.exp(x.astype(float))
    return np.where(abs(x) < 64, stored(exact, x.dtype, {side}), stored(exact, x.dtype, 0))
"""


@pytest.mark.parametrize("side", [-1, 0, 1])
def test_verify_fails_the_cases_that_check_does(golden, norms, tmp_path, side):
    backend = {"rms_norm": rounding_to(side)}
    (checked,) = opgold.check(backend, dtypes="bf16", cases=norms.cases, depth="quick").results
    assert any("inside its interval" in verdict.detail for verdict in checked.failures.values()) == bool(side)
    for name in ("marked", "unmarked"):
        golden.run(getattr(norms, name), backend, tmp_path / name)
        (verified,) = golden.verify(getattr(norms, name), tmp_path / name).results
        assert (verified.counts, verified.failures.keys()) == (checked.counts, checked.failures.keys())


def test_replay_and_assert_conforms_fail_a_case_that_verify_does(cli, golden, norms, tmp_path):
    golden.run(norms.marked, truncating_norm.__file__, tmp_path)
    (result,) = golden.verify(norms.marked, tmp_path).results
    case = next(case for case, verdict in result.failures.items() if "rounded towards zero" in verdict.detail)
    replayed = cli("replay", case, "--backend", truncating_norm.__file__)
    assert replayed.returncode == 1 and "rounded towards zero" in replayed.stdout
    given = case_from_id(case).arguments()
    with pytest.raises(opgold.ConformanceError, match="rounded towards zero"):
        opgold.assert_conforms("rms_norm", truncating_norm.rms_norm(**given), **given)


def test_a_relaxed_set_lets_a_kernel_truncate(golden, norms, tmp_path):
    golden.write(tmp_path / "set", ["rms_norm"], ["bf16"], cases=norms.cases, profile="relaxed")
    golden.run(tmp_path / "set", {"rms_norm": rounding_to(-1)}, tmp_path / "outputs")
    assert golden.verify(tmp_path / "set", tmp_path / "outputs").ok


@pytest.mark.parametrize("side", [-1, 0])
def test_a_sweep_judges_rounding_as_check_does(cli, write, side):
    write("truncating_norm.py", Path(truncating_norm.__file__).read_text())
    write("kernels.py", SWEPT.format(side=side))
    write("cases.yaml", "- {op: exp, shapes: [[16384]]}")
    write("loose.yaml", "{format: 1, base: standard, ulps: {exp: 100000}}")  # More than one ULP of bf16.
    flags = "--dtype", "bf16", "--profile", "loose.yaml", "--backend", "kernels.py"
    checked, swept = cli("check", "op", "exp", "--cases", "cases.yaml", *flags), cli("sweep", "exp", *flags)
    assert ("rounded towards zero" in swept.stdout) == bool(side)
    assert checked.returncode == swept.returncode == abs(side)


def test_inputs_that_share_memory_do_so_in_a_golden_run(golden, tmp_path):
    def add_(x, other):
        """One element at a time, so that it reads what it has just written where the two overlap."""
        others = np.broadcast_to(other, x.shape)
        for index in np.ndindex(x.shape):
            x[index] += others[index]
        return x

    golden.write(tmp_path / "set", ["add_"], ["i32"])
    golden.run(tmp_path / "set", {"add_": add_}, tmp_path / "outputs")
    (verified,) = golden.verify(tmp_path / "set", tmp_path / "outputs").results
    (checked,) = opgold.check({"add_": add_}, dtypes="i32", depth="quick").results
    assert verified.failures.keys() == checked.failures.keys() != set()


def test_the_manual_describes_every_field():
    page = (Path(__file__).parents[3] / "docs/goldens.md").read_text()
    rows = " ".join(line.split("|")[1] for line in page.splitlines() if line.startswith("| "))
    structs = [getattr(manifest, name) for name in ("Manifest", "Settings", "DataFile", "Entry", "Noise")]
    structs += [manifest.StoredInput, manifest.StoredOutput, Saved]
    assert {field for each in structs for field in each.__struct_fields__} <= set(re.findall(r"`(\w+)`", rows))
