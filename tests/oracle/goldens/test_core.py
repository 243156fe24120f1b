"""opgold_core.h over the C arrays that `golden write` emits. test_sdk.py reaches the same judge through opgold.h."""

import json
import math
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from readers import C_FLAGS, assert_same_verdicts, forge, run
from truncating_norm import rounding_to

from opgold._commands.sdk import sdk
from opgold.oracle.goldens.c_arrays import write_c_arrays
from opgold.oracle.goldens.outputs import Outputs
from opgold.oracle.goldens.reading import GoldenSet
from opgold.oracle.judging.verdict import Verdict

ROOT = Path(__file__).parents[3]
SDK = ROOT / "oracle/sdk/c"
ON_CORTEX_M = pytest.mark.skipif(not os.environ.get("OPGOLD_TEST_CORTEX_M"), reason="`make cortex-m` runs it")
JUDGE_ALONE = """
#include "opgold_core.h"
int judge(const opgold_golden *golden, const opgold_tensor *y, opgold_verdict *verdict, opgold_score *score) {
    if (y) opgold_judge(golden, y, golden->output_count, verdict);
    else opgold_judge_error(golden, "", verdict);
    opgold_record(score, golden, verdict);
    return opgold_exit_code(score);
}
"""
# C takes the kind from the first such number, and Python from the worst.
OUTSIDE_AN_INTERVAL = {"value", "nan", "inf", "zero-sign"}
# For each: the right text, the wrong text, and the dtype and kind of a failure that it must cause.
PLANTED = {
    "none": ("", "", None),
    "tail": ("i < terms; i++) total += (uint32_t)", "i < terms && i < 32; i++) total += (uint32_t)", ("i8", "value")),
    "ties": ("code + rounder - rounder", "code + (code < 0 ? -0.5f : 0.5f) + 0 * rounder", ("f32", "value")),
    "scale": ("] = total;", "] = total * 1.00001f;", ("f32", "imprecise")),
}


def built(*command, cwd=None):
    done = run(*command, cwd=cwd)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    return done.stdout


def failures_in(printed):
    lines = (line.split() for line in printed.splitlines() if line.startswith("fail "))
    return {case: kind.rstrip(":") for _, case, kind, *_ in lines}


def failures_of(report):
    return {case: verdict.kind for result in report.results for case, verdict in result.failures.items()}


def reader_of(folder, place, flags=C_FLAGS):
    write_c_arrays(GoldenSet(folder), place / "set.h")
    source = Path(__file__).with_name("arrays_reader.c")
    built("cc", *flags.split(), f"-I{SDK}", f"-I{place}", "-o", place / "reader", source)
    return place / "reader"


def judged_by(reader, folder, outputs):
    """A device has no answer that is absent or a crash, so those become errors, in the folder too."""
    goldens, stream = GoldenSet(folder), []
    answers = Outputs(outputs, goldens)
    for number in range(len(goldens)):
        loaded = answers.load(number, entry := goldens.entry(number))
        if isinstance(loaded, Verdict) or loaded[0].error is not None:
            line = {"format": 1, "set": goldens.manifest.id, "case": entry.case, "error": "no"}
            answers.path(number).write_text(json.dumps(line) + "\n")
            stream.append(struct.pack("<Q", 1))
            continue
        saved, arrays = loaded
        stream.append(struct.pack("<Q", 0 if saved.outputs is None else 2 + len(arrays)))
        for y, array in zip(saved.outputs or (), arrays, strict=True):
            stream += [struct.pack(f"<16sQ{array.ndim}Q", y.dtype.encode(), array.ndim, *y.shape), array.tobytes()]
    done = subprocess.run([reader], input=b"".join(stream), capture_output=True, timeout=600)
    assert not done.stderr
    return done.returncode, done.stdout.decode()


def assert_judged_alike(golden, reader, folder, outputs):
    code, printed = judged_by(reader, folder, outputs)
    report, cases = golden.verify(folder, outputs), golden.manifest(folder)["cases"]
    assert_same_verdicts(printed, report, cases)
    failures_of_python = failures_of(report)
    kinds = {frozenset({kind, failures_of_python[case]}) for case, kind in failures_in(printed).items()}
    assert all(len(pair) == 1 or pair <= OUTSIDE_AN_INTERVAL for pair in kinds)
    assert code == (not report.ok)
    return set(failures_in(printed).values())


@pytest.mark.parametrize("flags", [C_FLAGS, "-O1 -ffast-math"], ids=["checked", "fast-math"])
def test_forged_answers_get_pythons_verdicts(needs, golden, tmp_path, flags):
    needs("cc", "sanitizers")
    folder, outputs = tmp_path / "set", tmp_path / "outputs"
    dtypes = ["i8", "u64", "f32", "f64", "complex64"]
    golden.write(folder, ["cast", "log", "topk"], dtypes, max_bytes=500_000, invalid=True)
    outputs.mkdir()
    forge(folder, outputs)
    kinds = assert_judged_alike(golden, reader_of(folder, tmp_path, flags), folder, outputs)
    assert kinds >= {"value", "nan", "inf", "shape", "dtype", "error", "no-error"}


@pytest.mark.parametrize("noisy", ["f64", "complex tiles", "gradients"], indirect=True)
def test_the_noise_test_gives_pythons_verdicts(needs, golden, noisy, tmp_path):
    needs("cc")
    reader = reader_of(noisy.folder, tmp_path, "-std=c99")
    kinds = [assert_judged_alike(golden, reader, noisy.folder, noisy.root / fault) for fault in noisy.verdicts]
    assert set() in kinds and "imprecise" in set().union(*kinds)


def test_truncation_gets_pythons_verdict(needs, golden, tmp_path):
    needs("cc")
    cases = [{"op": "rms_norm", "shapes": {"x": [4, 512], "weight": [512]}, "attrs": {"eps": 1e-6}}]
    golden.write(folder := tmp_path / "set", ["rms_norm"], ["bf16"], cases=cases)
    reader = reader_of(folder, tmp_path, "-std=c99")
    for side, words in {-1: "towards zero", 0: "", 1: "away from zero"}.items():
        golden.run(folder, {"rms_norm": rounding_to(side)}, outputs := tmp_path / str(side))
        assert bool(assert_judged_alike(golden, reader, folder, outputs)) == bool(side)
        assert words in judged_by(reader, folder, outputs)[1]


def test_attributes_arrive_whole(needs, golden, tmp_path):
    needs("cc", "sanitizers")
    cases = [
        {"op": "full", "dtype": "u64", "attrs": {"shape": [2, 1], "value": 2**64 - 2}},
        {"op": "full", "dtype": "i64", "attrs": {"shape": [], "value": -(2**63)}},
        {"op": "full", "dtype": "f32", "attrs": {"shape": [1], "value": -math.inf}},
        {"op": "softmax", "dtype": "f32", "shapes": [[2]], "attrs": {"dim": -1}},
    ]
    golden.write(tmp_path / "set", ["full", "softmax"], ["u64", "i64", "f32"], cases=cases)
    shown = [json.loads(line) for line in run(reader_of(tmp_path / "set", tmp_path), "show").stdout.splitlines()]
    found = [{name: rest for name, *rest in attributes} for attributes in shown]
    values = {
        each["dtype"][0]: (float.fromhex(each["value"][0]), each["value"][1]) for each in found if "value" in each
    }
    assert values == {"u64": (2.0**64, -2), "i64": (-(2.0**63), -(2**63)), "f32": (-math.inf, 0)}
    assert {tuple(item[2] for item in each["shape"][0]) for each in found if "shape" in each} == {(2, 1), (), (1,)}
    assert {"dim": ["-0x1p+0", -1], "dtype": [None]} in found


def test_the_arrays_spare_other_files_and_take_any_name(needs, cli, write, tmp_path):
    needs("g++")
    words = "golden", "write", "op", "neg", "--dtype", "i8", "--max-bytes", "9000", "--out", "set", "--c-arrays"
    write("main.c", "int main;")
    for name, cause in {"main.c": "left alone", "set/manifest.json": "two flags"}.items():
        refused = cli(*words, name)
        assert refused.returncode == 2 and cause in refused.stderr and not (tmp_path / "set").exists()
    assert all("set_8_bit_cases" in cli(*words, "8 bit.h").stdout for _ in range(2))
    write_c_arrays(GoldenSet(tmp_path / "set"), tmp_path / "int.h")
    write("both.cpp", '#include "8 bit.h"\n#include "int.h"\nbool same = set_8_bit_cases[0].op == int_cases[0].op;\n')
    built("g++", "-fsyntax-only", "-Wall", "-Wextra", "-pedantic", f"-I{SDK}", tmp_path / "both.cpp")


@pytest.mark.parametrize("level", ["-O0", "-Os", "-O2"])
def test_the_judge_needs_no_library(needs, tmp_path, level):
    needs("cc")
    sdk("c", tmp_path)
    (tmp_path / "judge.c").write_text(JUDGE_ALONE)
    own_headers = "-nostdinc", "-isystem", built("cc", "-print-file-name=include").strip()
    flags = "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-ffreestanding", "-fno-stack-protector"
    built("cc", level, *flags, *own_headers, "-c", "judge.c", cwd=tmp_path)
    assert built("nm", "-u", "judge.o", cwd=tmp_path) == ""


@ON_CORTEX_M
@pytest.mark.parametrize("processor", ["cortex-m0", "cortex-m3", "cortex-m7"])
def test_the_judge_takes_under_16_kb_with_its_arithmetic(tmp_path, processor):
    (tmp_path / "judge.c").write_text(JUDGE_ALONE)
    flags = "-Os", f"-mcpu={processor}", "-mthumb", "-ffreestanding", "-nostdlib", "-Wl,--entry=judge", f"-I{SDK}"
    built("arm-none-eabi-gcc", *flags, "judge.c", "-lgcc", cwd=tmp_path)
    code, data, zeros = map(int, built("arm-none-eabi-size", "a.out", cwd=tmp_path).splitlines()[1].split()[:3])
    print(f"{processor}: {code:,} bytes of code and constants")
    assert code < 16_000 and data == 0 and zeros < 4


@pytest.fixture(scope="module")
def example(needs, tmp_path_factory):
    needs("cc", "make")
    folder = tmp_path_factory.mktemp("firmware") / "example"
    shutil.copytree(ROOT / "examples/cortex-m", folder, ignore=shutil.ignore_patterns("build"))
    built("make", "build/goldens.h", f"OPGOLD={sys.executable} -m opgold", cwd=folder)
    return folder


@pytest.mark.parametrize("fault", PLANTED)
@pytest.mark.parametrize("target", ["host", pytest.param("qemu", marks=ON_CORTEX_M)])
def test_the_example_gives_the_verdicts_of_golden_verify(golden, example, tmp_path, target, fault):
    right, wrong, caught = PLANTED[fault]
    source = (ROOT / "examples/cortex-m/kernels.c").read_text()
    assert right in source
    (example / "kernels.c").write_text(source.replace(right, wrong))
    flags = "CFLAGS=-std=c99 -Wall -Wextra -pedantic -Werror -DSHOW_ANSWERS" + " -Os" * (target == "qemu")
    ran = run("make", "--silent", "--what-if=kernels.c", target, f"SDK={SDK}", flags, cwd=example)
    assert ("Error 1" in ran.stderr) if caught else ran.returncode == 0, ran.stderr

    manifest = golden.manifest(folder := example / "build/goldens")
    answers = dict(line.split(" ")[1:] for line in ran.stdout.splitlines() if line.startswith("answer "))
    for number, case in enumerate(manifest["cases"]):
        outputs = [{key: y[key] for key in ("dtype", "shape", "bytes")} for y in case["outputs"]]
        line = json.dumps({"format": 1, "set": manifest["id"], "case": case["case"], "outputs": outputs})
        (tmp_path / f"{number:06}.out").write_bytes(f"{line}\n".encode() + bytes.fromhex(answers[case["case"]]))
    report = golden.verify(folder, tmp_path)
    assert_same_verdicts(ran.stdout, report, manifest["cases"])
    assert failures_in(ran.stdout) == failures_of(report)
    assert {(result.op, result.dtype) for result in report.results} >= {("matmul", "i8"), ("matmul", "f32")}
    found = {(case.split("/")[1], kind) for case, kind in failures_in(ran.stdout).items()}
    assert caught in found if caught else report.ok
    print(f"{target}, fault {fault}: {ran.stdout.splitlines()[-1]}")
