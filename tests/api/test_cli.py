import json
import os
import re
import shlex
import sys

import pytest

SOFTMAX = """
import numpy as np

def softmax(x, dim):
    e = np.exp(x - x.max(dim, keepdims=True))
    return e / e.sum(dim, keepdims=True)
"""


def test_the_main_job(cli, tmp_path):
    done = cli("check", "op", "softmax", "--json", "run.json", CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 0, done.stdout
    assert "exact is slow, so it ran only the small cases" in done.stdout
    report = json.loads((tmp_path / "run.json").read_text())
    passed = {(row["backend"], row["op"], row["dtype"]) for row in report["results"] if row["pass"] > 50}
    assert passed == {(b, "softmax", d) for b in ("exact", "cpu") for d in ("f16", "bf16", "f32", "f64")}
    assert (report["format"], report["failures"]) == (1, [])
    assert report["summary"] == {key: sum(row[key] for row in report["results"]) for key in report["summary"]}


def test_only_a_cold_cache_says_that_it_is_compiling(cli, tmp_path):
    words = "check", "op", "exp", "--backend", "cpu", "--dtype", "f16", "--depth", "quick"
    cold, warm = (cli(*words, NUMBA_CACHE_DIR=str(tmp_path / "cache")) for _ in range(2))
    assert (cold.stderr.count("compiling"), warm.stderr) == (1, "")


@pytest.mark.parametrize("backend", ["reference.py", "reference_kernels", "kernels.softmax"])
def test_a_file_or_module_is_a_backend(cli, write, tmp_path, backend):
    (tmp_path / "kernels").mkdir()
    for name in ("reference.py", "reference_kernels.py", "kernels/__init__.py", "kernels/softmax.py"):
        write(name, SOFTMAX)
    words = "check", "op", "softmax", "--backend", backend, "--dtype", "float32", "--depth", "quick"
    assert cli(*words).returncode == 0
    assert cli(*words, "--require-all").returncode == 1


def test_a_failure_can_be_replayed_from_what_it_prints(cli, write, tmp_path):
    write("my kernels.py", SOFTMAX.replace(" - x.max(dim, keepdims=True)", ""))
    write("good.py", SOFTMAX)
    done = cli("check", "op", "softmax", "--backend", "my kernels.py", "--dtype", "f32", "--json", "run.json")
    assert done.returncode == 1
    assert re.search(r"FAIL softmax f32 on my kernels.py: \d+ of \d+ cases\n  smallest   x: f32\[", done.stdout)
    _, *replay = shlex.split(re.search(r"replay +(opgold .*)", done.stdout)[1])
    assert cli(*replay).returncode == 1
    assert cli(*replay[:-1], "good.py").returncode == 0
    report = json.loads((tmp_path / "run.json").read_text())
    assert len(report["failures"]) == report["summary"]["fail"]
    assert cli("replay", report["failures"][-1]["case"], "--backend", "my kernels.py").returncode == 1


def test_nothing_judged_is_exit_3(cli, write):
    write("empty.py", "")
    done = cli("check", "op", "concat", "flip", "--backend", "empty.py", "--depth", "quick", "--dtype", "f32")
    assert done.returncode == 3
    assert "there is no function named concat" in done.stdout


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("check op sofmax", "did you mean softmax"),
        ("check family norms", "did you mean norm"),
        ("check softmax", "opgold check op softmax"),
        ("check op", "at least one name"),
        ("check op softmax --dtype f23", "f32"),
        ("check op gelu --dtype i8", "is checked in i8"),
        ("check op softmax --dtpye f32", "--dtype"),
        ("check op softmax --backend cpuu", "did you mean cpu"),
        ("check op softmax --backend gone.py", "no such file"),
        ("check op softmax --profile strickt", "did you mean strict"),
        ("check op softmax --profile gone.yaml", "cannot read gone.yaml"),
        ("check op softmax --depth quik", "did you mean quick"),
        ("check op softmax --seed x", "whole number"),
        ("check op softmax --jobs 0", "at least 1"),
        ("check op softmax --timeout nan", "timeout"),
        ("check op softmax --json no/run.json", "no folder"),
        ("check op softmax --html a --junit a", "two flags"),
        ("check op softmax --shard 0/2", "I from 1 to N"),
        ("check op softmax --update-baseline", "--baseline FILE"),
        ("check op softmax --baseline gone.yaml", "--update-baseline makes it"),
        ("report gone.json", "cannot read gone.json"),
        ("report a.json --html a.json", "overwritten"),
        ("show layernorm", "did you mean layer_norm"),
        ("replay softmax", "not a case id"),
    ],
)
def test_bad_usage_is_exit_2_with_a_hint(cli, words, hint):
    done = cli(*words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert hint in re.sub(r"\x1b\[[0-9;]*m", "", done.stderr)


def test_ops_lists_every_name(cli):
    rows = {row["name"]: row for row in json.loads(cli("ops", "--json").stdout)}
    assert rows["softmax"]["backends"][:4] == ["reference", "exact", "cpu", "cuda"]
    assert rows["add_"]["family"] == rows["add_tensor"]["family"] == "elementwise"
    assert "numpy" not in rows["softmax"]["backends"]


def test_show_gives_the_signature_and_the_assumptions(cli):
    text = cli("show", "softmax_").stdout
    assert text.startswith("softmax(x, dim=-1, dtype=None)")
    assert "x is cast to dtype first." in text


def test_a_random_seed_is_recorded_and_repeats(cli, write):
    write("wrong.py", "def exp(x): return x")
    words = "check", "op", "exp", "--backend", "wrong.py", "--dtype", "f32", "--dtype", "f64", "--depth", "quick"
    first = cli(*words, "--seed", "random").stdout
    assert cli(*words, "--jobs", 2, "--seed", re.search(r"seed (\d+)\)", first)[1]).stdout == first


def test_a_registered_name_is_a_backend(cli, write, tmp_path):
    (tmp_path / "site" / "acme-1.0.dist-info").mkdir(parents=True)
    write("site/acme-1.0.dist-info/METADATA", "Name: acme\nVersion: 1.0")
    points = "[opgold.backends]\nacme-npu = acme_kernels\nacme-table = acme_kernels:TABLE"
    write("site/acme-1.0.dist-info/entry_points.txt", points)
    write("site/acme_kernels.py", SOFTMAX + "TABLE = {'softmax': softmax}")
    path = os.pathsep.join([str(tmp_path / "site"), *sys.path])
    words = "check", "op", "softmax", "--dtype", "f32", "--depth", "quick", "--backend"
    done = cli(*words, "acme-npu", "--backend", "acme-table", PYTHONPATH=path)
    assert re.search(r"acme-npu +softmax +f32 +([1-9]\d*) +0 .*\nacme-table +softmax +f32 +\1 +0 ", done.stdout)
    assert "did you mean acme-npu" in cli(*words, "acme-np", PYTHONPATH=path).stderr
