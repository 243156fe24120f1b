"""One use of each dependency, with no peer library. `make oldest` runs this on the lowest versions allowed."""

import json
from pathlib import Path

import numpy as np
import pytest

import opgold
from lowest_versions import PROJECT

ROOT = Path(__file__).parents[2]
QUICK = ["--dtype", "f32", "--depth", "quick"]
X = np.random.default_rng(0).normal(size=(40, 70)).astype(np.float32)


def test_every_dependency_states_a_minimum():
    assert [each for each in PROJECT["dependencies"] if ">=" not in each] == []


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize(
    ("op", "dtype", "args"),
    [
        ("matmul", "f32", [X, X.T]),
        ("softmax", "bf16", [X]),
        ("sum", "f16", [X]),
        ("erf", "f64", [X[0, :9]]),
        ("sort", "f32", [X]),
        ("conv2d", "f32", [X.reshape(1, 4, 10, 70), X[:2, :36].reshape(2, 4, 3, 3)]),
        ("scaled_dot_product_attention", "f32", [X, X, X]),
        ("lu", "f64", [X[:5, :5]]),
        ("hash_128", "f32", [X]),
    ],
)
def test_a_kernel_conforms(backend, op, dtype, args):
    args = [opgold.evaluate("cast", x, dtype) for x in args]
    opgold.assert_conforms(op, opgold.evaluate(op, *args, backend=backend), *args)


@pytest.mark.parametrize("dtype", ["f8e4m3", "f8e5m2", "f4e2m1", "i4", "u4"])
def test_narrow_dtypes(dtype):
    assert opgold.evaluate("cast", np.float32([0, 1, 6]), dtype).astype(np.float32).tolist() == [0, 1, 6]


def test_dlpack_shares_writable_memory_both_ways():
    x = np.zeros(3, np.float32)
    tensor = opgold.Tensor.from_dlpack(x)
    tensor += 1
    np.from_dlpack(tensor)[0] = 5
    assert x.tolist() == [5, 1, 1]


@pytest.mark.parametrize(("words", "code"), [(["--help"], 0), (["check", "--help"], 0), (["check", "--nonsense"], 2)])
def test_help(cli, words, code):
    done = cli(*words)
    assert done.returncode == code and "Usage" in done.stdout + done.stderr and "Traceback" not in done.stderr


def test_reports_and_a_baseline(cli, tmp_path):
    check = ["check", "op", "softmax", "--backend", ROOT / "examples/tail_fault.py", *QUICK]
    failed = cli(*check, "--json", "run.json", "--html", "run.html", "--junit", "run.xml", "--markdown", "run.md")
    assert failed.returncode == 1 and "FAIL softmax" in failed.stdout, failed.stderr
    assert json.loads((tmp_path / "run.json").read_bytes())["summary"]["fail"]
    assert all("softmax" in (tmp_path / f"run.{kind}").read_text("utf-8") for kind in ("html", "xml", "md"))
    for flags in (["--update-baseline"], ["--update-baseline"], []):
        known = cli(*check, "--baseline", "known.yaml", *flags)
        assert known.returncode == 0, known.stderr


def test_goldens(cli):
    for words in (
        ["write", "op", "exp", *QUICK, "--out", "set"],
        ["run", "set", "--backend", "exact", "--out", "answers"],
        ["verify", "set", "answers"],
    ):
        done = cli("golden", *words)
        assert done.returncode == 0, done.stdout + done.stderr


def test_a_program_runs_from_files(cli, tmp_path):
    opgold.Program.trace(lambda x: x.exp().sum(), X).save(tmp_path / "program.yaml")
    done = cli("run", "program.yaml", "--out", "y.safetensors")
    assert done.returncode == 0 and (tmp_path / "y.safetensors").stat().st_size, done.stderr
