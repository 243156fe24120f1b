"""The Rust crate and the C header, as `opgold sdk` copies them out, through the example backends."""

import json
import os
import random
import re
import shutil
from functools import partial
from pathlib import Path

import pytest
from readers import C_FLAGS, assert_same_verdicts, forge, run
from truncating_norm import rounding_to

import opgold
from opgold._commands.sdk import sdk
from opgold.spec.dtypes import DTYPES
from opgold.spec.errors import UsageError
from small_cases import limit_slabs
from system_packages import DEBIAN_CRATES

ROOT = Path(__file__).parents[3]
# The sum leaves out every element past the 32nd.
PLANTED = {
    "c": ("backend.c", "i < length; i++) total", "i < length && i < 32; i++) total"),
    "rust": ("src/main.rs", "total: f64 = places.clone()", "total: f64 = places.clone().take(32)"),
}
# The child returns an error while the parent waits.
FORKING = {
    "c": (
        "opgold_answer *answer) {",
        'int fork(void), wait(int *); if (!fork()) { opgold_error(answer, "child"); return; } wait(NULL);',
    ),
    "rust": (
        "(case: &Case) -> Answer {",
        'extern "C" { fn fork() -> i32; fn wait(status: *mut i32) -> i32; }'
        'unsafe { if fork() == 0 { return Err(opgold::Refusal::Error("child".into())); } wait(&mut 0); }',
    ),
}


class Example:
    """A copy of an example beside a copy of its library, with a sound program, one that forks, and a faulty one."""

    def __init__(self, language, root):
        self.language, self.folder = language, root / "examples" / language
        shutil.copytree(ROOT / "examples" / language, self.folder, ignore=shutil.ignore_patterns("target", "*.lock"))
        sdk(language, root / "oracle/sdk" / language)
        (root / "tests").symlink_to(ROOT / "tests")
        if DEBIAN_CRATES.is_dir():
            (root / ".cargo").mkdir()
            sources = f'source.crates-io.replace-with = "debian"\nsource.debian.directory = "{DEBIAN_CRATES}"\n'
            (root / ".cargo/config.toml").write_text(sources)
        name, right, wrong = PLANTED[language]
        source = (self.folder / name).read_text()
        assert right in source
        self.program, self.own_test = self._build("sound"), self.test()
        start, fork = FORKING[language]
        assert start in source
        (self.folder / name).write_text(source.replace(start, start + fork))
        self.forking = self._build("forking")
        (self.folder / name).write_text(source.replace(right, wrong))
        self.faulty = self._build("faulty")

    def _build(self, name):
        is_c = self.language == "c"
        command = ["make", "-B", f"CFLAGS={C_FLAGS}"] if is_c else ["cargo", "build", "--target-dir", "target"]
        built = run(*command, cwd=self.folder, CARGO_PROFILE_DEV_DEBUG="0")
        assert built.returncode == 0 and "warning" not in built.stderr, built.stderr
        return shutil.copy(self.folder / ("backend" if is_c else "target/debug/backend"), self.folder / name)

    def test(self, **environment):
        command = ["make", "test"] if self.language == "c" else ["cargo", "test", "--target-dir", "target"]
        return run(*command, cwd=self.folder, CARGO_PROFILE_DEV_DEBUG="0", **environment)


@pytest.fixture(scope="module", params=["c", "rust"])
def example(request, needs, tmp_path_factory):
    needs("cc", *{"c": ("sanitizers", "make", "cjson"), "rust": ("cargo", "crates")}[request.param])
    return Example(request.param, tmp_path_factory.mktemp(request.param))


@pytest.fixture(scope="module")
def folder(golden, tmp_path_factory):
    path = tmp_path_factory.mktemp("set")
    floats = [name for name, dtype in DTYPES.items() if dtype.inexact and dtype.real is dtype]
    golden.write(path, ["softmax", "cast"], floats, max_bytes=20_000_000)
    return path


def test_the_examples_own_test_passes_and_can_fail(example, folder, tmp_path):
    assert example.own_test.returncode == 0, example.own_test.stdout + example.own_test.stderr
    assert "1 passed" in example.own_test.stdout or " pass, 0 fail" in example.own_test.stdout
    planted, empty = example.test(GOLDENS=str(folder)), example.test(GOLDENS=str(tmp_path))
    assert planted.returncode and "fail softmax/f32" in planted.stdout
    assert empty.returncode and "manifest.json" in empty.stdout + empty.stderr


@pytest.mark.parametrize("is_faulty", [False, True])
def test_through_goldens(example, golden, folder, tmp_path, is_faulty):
    program = example.faulty if is_faulty else example.program
    checked = run(program, "check", folder)
    assert run(program, "run", folder, tmp_path).returncode == 0
    report = golden.verify(folder, tmp_path)
    assert checked.returncode == is_faulty and report.ok != is_faulty and report.summary["pass"] > 400
    assert report.results[0].backend == f"exec:{program}"
    assert_same_verdicts(checked.stdout, report, golden.manifest(folder)["cases"])


def test_through_exec(example):
    assert opgold.check(f"exec:{example.program}", ["softmax"], ["bf16", "f64"], depth="quick").ok
    (result,) = opgold.check(f"exec:{example.faulty}", ["softmax"], ["f32"], depth="quick").results
    assert "x: f32[" in result.smallest.inputs and "longer than 32" in result.smallest.pattern


@pytest.fixture(scope="module")
def forged(golden, tmp_path_factory):
    """Answers of every dtype and verdict, written from docs/goldens.md alone."""
    folder, outputs = tmp_path_factory.mktemp("set"), tmp_path_factory.mktemp("outputs")
    dtypes = ["bool", "i64", "u64", "i4", "f16", "f32", "f64", "complex128"]
    golden.write(folder, ["cast", "log", "div", "topk"], dtypes, max_bytes=4_000_000, invalid=True)
    forge(folder, outputs)
    return folder, outputs, golden.verify(folder, outputs)


def test_verdicts_equal_pythons_on_every_case(example, golden, forged):
    folder, outputs, report = forged
    cases = golden.manifest(folder)["cases"]
    assert {y["dtype"] for case in cases for y in case["outputs"]} == set(DTYPES)
    assert all(report.summary.values())
    kinds = {failure["kind"] for failure in report.as_json()["failures"]}
    assert kinds == {"value", "nan", "inf", "zero-sign", "shape", "dtype", "error", "no-error", "crash", "missing"}
    verified = run(example.program, "verify", folder, outputs)
    assert verified.returncode == 1 and not verified.stderr
    assert_same_verdicts(verified.stdout, report, cases)


@pytest.fixture(scope="module")
def forged_gradients(golden, tmp_path_factory):
    """With slabs for each gradient, saved tensors, a list of incoming gradients, and ties that only Python judges."""
    folder, outputs = tmp_path_factory.mktemp("set"), tmp_path_factory.mktemp("outputs")
    shapes = {
        "layer_norm_backward": {"x": [96, 16], "weight": [16], "bias": [16]},
        "linear_backward": {"x": [40, 24], "weight": [32, 24], "bias": [32]},
        "aminmax_backward": {"x": [5, 7]},
    }
    cases = [{"op": op, "shapes": each} for op, each in shapes.items()]
    with pytest.MonkeyPatch.context() as patch:
        limit_slabs(patch, 512)
        golden.write(folder, list(shapes), ["bf16"], cases=cases)
    forge(folder, outputs)
    # With so many slabs, hardly any forged answer passes.
    golden.run(folder, {op: partial(opgold.evaluate, op) for op in shapes}, right := tmp_path_factory.mktemp("right"))
    for path in sorted(right.glob("*.out"))[::2]:
        shutil.copy(path, outputs)
    return folder, outputs, golden.verify(folder, outputs)


def test_verdicts_on_gradients_equal_pythons(example, golden, forged_gradients):
    folder, outputs, report = forged_gradients
    cases = golden.manifest(folder)["cases"]
    assert any(start == stop for case in cases for box in case["outputs"][0].get("slabs", ()) for start, stop in box)
    assert report.summary["pass"] and report.summary["fail"]
    verified = run(example.program, "verify", folder, outputs)
    assert verified.returncode == 1 and not verified.stderr
    assert_same_verdicts(verified.stdout, report, cases)


@pytest.mark.parametrize("side", [-1, 0, 1])
def test_truncation_gets_pythons_verdict_or_is_deferred(example, golden, norms, tmp_path, side):
    golden.run(norms.marked, {"rms_norm": rounding_to(side)}, tmp_path / "marked")
    verified = run(example.program, "verify", norms.marked, tmp_path / "marked")
    report = golden.verify(norms.marked, tmp_path / "marked")
    assert verified.returncode == abs(side) == (not report.ok)
    assert_same_verdicts(verified.stdout, report, golden.manifest(norms.marked)["cases"])

    golden.run(norms.unmarked, {"rms_norm": rounding_to(side)}, tmp_path / "unmarked")
    unsure = run(example.program, "verify", norms.unmarked, tmp_path / "unmarked")
    assert unsure.returncode == 3 * abs(side)
    assert all(f"deferred {case} " in unsure.stdout for result in report.results for case in result.failures)


def amount_in(detail):
    """What a failure of the noise test says is too large, and how many times."""
    subject, times, measure = re.search(r"; ([a-z ]+) ([\d.,e+-]+) times ([a-z ]+)", detail).groups()
    return (subject, measure), float(times.replace(",", ""))


def assert_same_failures(printed, failures):
    found = dict(line.split(" ", 2)[1:] for line in printed.splitlines() if line.startswith("fail "))
    assert found.keys() == failures.keys()
    for case, verdict in failures.items():
        assert found[case].startswith(f"{verdict.kind}: "), case
        if verdict.kind == "imprecise":
            words, times = amount_in(verdict.detail)
            assert amount_in(found[case]) == (words, pytest.approx(times, rel=0.06))


def test_the_noise_test_gives_the_verdicts_of_check(example, noisy):
    for fault, checked in noisy.verdicts.items():
        printed = run(example.program, "verify", noisy.folder, noisy.root / fault).stdout
        assert_same_failures(printed, {case: each for case, each in checked.items() if each.status == "fail"})
        assert printed.splitlines()[-1].startswith(f"{sum(each.status == 'pass' for each in checked.values())} pass")


@pytest.mark.parametrize("noisy", ["f64", "bf16", "fp8", "complex tiles"], indirect=True)
@pytest.mark.parametrize("limit", ["largest", "squares", "slope"])
def test_each_statistic_of_the_noise_test_equals_pythons(example, golden, noisy, tmp_path, limit):
    """With one tiny limit and no others, the failures say what that statistic is."""
    limits = {"largest": None, "squares": None, "slope": None, limit: 1e-30}

    def change(y):
        return y | {"noise": y["noise"] and [each and each | limits for each in y["noise"]]}

    folder, outputs = golden.with_outputs(noisy.folder, tmp_path / "set", change), tmp_path / "outputs"
    golden.run(folder, {noisy.name: list(noisy.subject.kernels.values())[-1]}, outputs)
    (result,) = golden.verify(folder, outputs).results
    assert any(verdict.kind == "imprecise" for verdict in result.failures.values())
    assert_same_failures(run(example.program, "verify", folder, outputs).stdout, result.failures)


@pytest.mark.parametrize("noisy", ["f32"], indirect=True)
def test_a_set_of_format_1_is_judged_by_its_intervals_alone(example, golden, noisy, tmp_path):
    old = golden.as_the_release_wrote_it(noisy.folder, tmp_path / "set")
    golden.run(old, {"matmul": noisy.subject.kernels["scale"]}, tmp_path / "outputs")
    lines = run(example.program, "verify", old, tmp_path / "outputs").stdout.splitlines()
    outside = {case for case, verdict in noisy.verdicts["scale"].items() if verdict.kind not in (None, "imprecise")}
    assert lines and {line.split()[1] for line in lines if line.startswith("fail ")} == outside


def test_refusing_every_call_is_no_pass(example, golden, tmp_path):
    def refusing(x, dim):
        raise (NotImplementedError if -max(x.ndim, 1) <= dim < max(x.ndim, 1) else ValueError)("no")

    golden.write(tmp_path / "set", ["softmax"], ["f32"], invalid=True)
    golden.run(tmp_path / "set", {"softmax": refusing, "VALIDATES": True}, tmp_path / "outputs")
    verified = run(example.program, "verify", tmp_path / "set", tmp_path / "outputs")
    report = golden.verify(tmp_path / "set", tmp_path / "outputs")
    assert verified.returncode == 3 and not report.summary["pass"]
    assert any("answered no valid one" in reason for reason in report.results[0].unsupported)
    assert_same_verdicts(verified.stdout, report, golden.manifest(tmp_path / "set")["cases"])


@pytest.mark.parametrize(("named", "code"), [(["softmax", "exp"], 0), (["softmax", "concat"], 3), (["topk"], 3)])
def test_an_op_that_was_named_must_be_judged(example, golden, stored, named, code):
    manifest = golden.manifest(stored[0])
    manifest["settings"]["named"] = named
    (stored[0] / "manifest.json").write_text(json.dumps(manifest))
    checked = run(example.program, "check", stored[0])
    assert checked.returncode == code and (f"no case was judged of {named[-1]}" in checked.stdout) == bool(code)


def test_so_must_one_that_the_backend_defines(example, golden, stored):
    manifest = golden.manifest(stored[0])
    for number, case in enumerate(manifest["cases"]):
        if case["op"] == "cast":
            line = {"format": 1, "set": manifest["id"], "case": case["case"], "unsupported": "no", "defined": True}
            (stored[1] / f"{number:06}.out").write_text(json.dumps(line) + "\n")
    verified = run(example.program, "verify", *stored)
    assert verified.returncode == 3 and "no case was judged of cast" in verified.stdout


def test_a_forked_child_does_not_answer(example):
    assert opgold.check(f"exec:{example.forking}", ["softmax"], ["f32"], depth="quick", timeout=20).ok


def test_format_1_is_read(example, golden, format_1):
    verified = run(example.program, "verify", *format_1)
    assert verified.returncode == 0
    assert_same_verdicts(verified.stdout, golden.verify(*format_1), golden.manifest(format_1[0])["cases"])


@pytest.mark.parametrize(
    ("code", "cause", "change"),
    [
        (2, "no cases", lambda m: m.update(cases=[])),
        (3, "", lambda m: m.update(cases=[case for case in m["cases"] if case["op"] == "concat"])),
        (2, "format", lambda m: m.update(format=3)),
        (2, "outside the folder", lambda m: m["cases"][0].update(file="../goldens/" + m["cases"][0]["file"])),
        (2, "damaged", lambda m: m["files"][m["cases"][0]["file"]].update(crc32=0)),
        (2, "damaged", lambda m: m["files"][m["cases"][0]["file"]].update(bytes=10**9)),
        (2, "case 0", lambda m: m["cases"][0]["inputs"][0].update(offset=999)),
        (2, "case 0", lambda m: m["cases"][0]["outputs"][0].update(hi=1 << 39)),
        (2, "case 0", lambda m: m["cases"][0]["outputs"][0].update(slabs=[[[0, 1], [0, 2]]])),
        (2, "case 0", lambda m: m["cases"][0]["outputs"][0].update(noise=[None, None])),
        (2, "case 0", lambda m: m["cases"][0]["outputs"][0].update(noise=[{"centre": None, "scale": 0}])),
    ],
)
def test_nothing_judged_and_bad_sets_fail(example, golden, stored, code, cause, change):
    manifest = golden.manifest(stored[0])
    change(manifest)
    (stored[0] / "manifest.json").write_text(json.dumps(manifest, indent=1), encoding="utf-8-sig", newline="\r\n")
    checked = run(example.program, "check", stored[0])
    assert checked.returncode == code and cause in checked.stderr


def test_other_folders_are_refused(example, golden, folder, stored):
    assert "another golden set" in run(example.program, "verify", folder, stored[1]).stderr
    before = golden.contents(stored[0])
    assert "not a folder of outputs" in run(example.program, "run", folder, stored[0]).stderr
    assert golden.contents(stored[0]) == before
    (stored[1] / "000001.out").write_text("ours\n")
    before = golden.contents(stored[1])
    assert "not a folder of outputs" in run(example.program, "run", *stored).stderr
    assert golden.contents(stored[1]) == before


def test_damaged_files_never_crash_the_readers(example, golden, stored):
    draws, manifest = random.Random(0), golden.manifest(stored[0])
    values = [None, -1, 0, 7, 2**40, 1e300, 0.5, "", "f64", [], [0], [2**40] * 3, [1] * 40, {}, [[[1, 0]]], [{}]]
    for _ in range(90):
        case = json.loads(json.dumps(manifest["cases"][0]))
        noise = {"centre": 0, "scale": 8, "largest": 1, "squares": 1, "slope": 1}
        case["outputs"][0].update(slabs=[[[0, 1], [0, 1]]], marks=None, noise=[noise])
        holder = draws.choice([case, case["inputs"][0], case["outputs"][0], noise])
        holder[draws.choice([key for key in holder if key != "attrs"])] = draws.choice(values)
        (stored[0] / "manifest.json").write_text(json.dumps({**manifest, "cases": [case]}))
        ended = run(example.program, "verify", *stored)
        assert ended.returncode in (0, 1, 2, 3) and ended.stderr.count("\n") == (ended.returncode == 2), ended.stderr


def test_the_header_is_also_cpp(needs):
    needs("g++", "cjson")
    compiled = run(
        "g++",
        "-xc++",
        "-fsyntax-only",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-Ioracle/sdk/c",
        "examples/c/backend.c",
        cwd=ROOT,
    )
    assert compiled.returncode == 0, compiled.stderr


def test_sdk_spares_a_file_that_differs(tmp_path):
    (tmp_path / "Cargo.toml").write_text("ours")
    with pytest.raises(UsageError, match="--force"):
        sdk("rust", tmp_path)
    assert os.listdir(tmp_path) == ["Cargo.toml"]
    sdk("rust", tmp_path, force=True)
    assert (tmp_path / "Cargo.toml").read_text() == (ROOT / "oracle/sdk/rust/Cargo.toml").read_text()
