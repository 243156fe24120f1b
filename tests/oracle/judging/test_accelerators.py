"""Each key lets a correct kernel of some hardware pass, is what its failure suggests, and still catches a fault."""

import json
import re
from typing import Any, NamedTuple

import numpy as np
import pytest
from accelerators import directed, flushed, off_by, split_k, tensor_core
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2

import opgold
from opgold.oracle.judging import judge

F16, F32 = np.float16, np.float32


def normal(shape, dtype=F32, scale=1.0, seed=0):
    return (scale * np.random.default_rng([seed, *shape]).standard_normal(shape)).astype(dtype)


def between(low, high, dtype=F32):
    return np.linspace(low, high, 1500).astype(dtype)


class Kernel(NamedTuple):
    op: Any
    inputs: tuple
    correct: Any
    faulty: Any
    keys: str  # That the failure suggests.
    built_in: str | None
    attributes: dict = {}  # noqa: RUF012
    base: str = "standard"


def with_split_k(dtype, depth, parts, in_place):
    a, b = normal((8, depth), dtype), normal((depth, 32), dtype)
    correct, faulty = (split_k(a[:, first:], b[first:], parts, in_place=in_place) for first in (0, depth // parts))
    return Kernel("matmul", (a, b), correct, faulty, "split_k", "nvidia")


def fp8_product(a, b):
    return a.cast("f32") @ b.cast("f32")


def with_short_accumulator(dtype):
    a, b = normal((8, 128), dtype), normal((128, 32), dtype)
    correct, faulty = (tensor_core(a[:, first:], b[first:], 32, 13, sum_bits=13) for first in (0, 1))
    return Kernel(fp8_product, (a, b), correct, faulty, "fp8_accumulator", "nvidia")


def with_flushed_factors():
    a, b = normal((8, 16), F16, 1e-3), normal((16, 32), F16)
    correct = flushed(flushed(a).astype(F32) @ flushed(b).astype(F32)).astype(F16)
    return Kernel("matmul", (a, b), correct, np.where(np.abs(correct) < 1e-3, 0, correct), "flush_f16", "webgpu")


def with_flushed_result(op, x, true, **attributes):
    faulty = np.where(np.abs(true) < 2.0**-13, 0, true).astype(F16)
    return Kernel(op, (x,), flushed(true).astype(F16), faulty, "flush_f16", "webgpu", attributes)


def approximate(op, x, keys, built_in, **limit):
    function = getattr(np, op.replace("a", "arc", op in ("atan", "asin")))
    correct, faulty = (off_by(function, **{key: times * at for key, at in limit.items()})(x) for times in (1, 8))
    return Kernel(op, (x,), correct, faulty, keys, built_in)


def on_tanh(op, formula, **attributes):
    x = between(-8, 8)
    correct, faulty = (formula(x, off_by(np.tanh, relative=limit)).astype(F32) for limit in (2.0**-11, 2.0**-9))
    return Kernel(op, (x,), correct, faulty, "relative_error formulas", "nvidia", attributes)


def power_by_logarithm():
    x, exponent = between(0.5, 40), between(30, -20)
    correct, faulty = (np.exp2(exponent * off_by(np.log2, limit)(x)) for limit in (2.0**-22, 2.0**-16))
    return Kernel("pow", (x, exponent), correct, faulty, "absolute_error formulas", "nvidia")


def rounded(op, inputs, true, dtype, direction, **attributes):
    correct = directed(true, dtype, direction)
    return Kernel(op, inputs, correct, np.nextafter(correct, dtype(direction)), "rounding", "webgpu", attributes)


def products_rounded_down(dtype):
    x, y = (normal((2000,), dtype, 8, seed) for seed in (1, 2))
    return rounded("mul", (x, y), x.astype(float) * y, dtype, 0)


def truncated_norm():
    x = normal((16, 256), F16)
    true = x / np.sqrt((x.astype(float) ** 2).mean(-1, keepdims=True) + 1e-6)
    faulty = (true * 1.01).astype(F16)
    return Kernel("rms_norm", (x,), directed(true, F16, 0), faulty, "rounding", "relaxed", {"eps": 1e-6})


def sparse_on_tensor_cores():
    a = F32([[1] + [2.0**-11.5 * 0.99] * 31])
    correct = tensor_core(a, a.T, 4, 23)
    return Kernel("matmul", (a, a.T), correct, correct - F32(1e-6), "tensor_cores", "standard", base="strict")


def on_tf32():
    a, b = normal((8, 16)), normal((16, 32))
    correct, faulty = (a.astype(dtype).astype(F32) @ b.astype(dtype).astype(F32) for dtype in (F16, bfloat16))
    return Kernel("matmul", (a, b), correct, faulty, "tf32", "relaxed")


def masked_row():
    one = np.ones((1, 1), F32)
    return Kernel("scaled_dot_product_attention", (one, one, one, one < 0), one * np.nan, one * 2, "masked_row", None)


KERNELS = {
    "f16 parts": with_split_k(F16, 128, 4, False),
    "bf16 parts added in place": with_split_k(bfloat16, 512, 16, True),
    "e4m3 sums": with_short_accumulator(float8_e4m3fn),
    "e5m2 sums": with_short_accumulator(float8_e5m2),
    "flushed factors": with_flushed_factors(),
    "flushed exp": with_flushed_result("exp", between(-16, -6, F16), np.exp(between(-16, -6, F16).astype(F32))),
    "flushed cast": with_flushed_result("cast", between(0, 1e-3), between(0, 1e-3), target="f16"),
    "lg2.approx": approximate("log2", between(0.5, 2), "absolute_error", "nvidia", absolute=2.0**-22),
    "sin.approx": approximate("sin", between(-3.2, 3.2), "absolute_error", "nvidia", absolute=2.0**-20.5),
    "tanh.approx": approximate("tanh", between(-5, 5), "relative_error", "nvidia", relative=2.0**-11),
    "sigmoid": on_tanh("sigmoid", lambda x, tanh: 0.5 * tanh(x / 2) + 0.5),
    "silu": on_tanh("silu", lambda x, tanh: x / 2 * tanh(x / 2) + x / 2),
    "gelu": on_tanh(
        "gelu", lambda x, tanh: x / 2 * (1 + tanh(F32(0.79788456) * (x + 0.044715 * x**3))), approximate="tanh"
    ),
    "pow": power_by_logarithm(),
    "WGSL's log": approximate("log", between(0.5, 2), "absolute_error", "webgpu", absolute=2.0**-21),
    "WGSL's cos": approximate("cos", between(-3.14, 3.14), "absolute_error", "webgpu", absolute=2.0**-11),
    "WGSL's atan": approximate("atan", between(-9, 9), "ulps", "webgpu", relative=4096 * 2.0**-24),
    "f32 towards zero": products_rounded_down(F32),
    "f16 towards zero": products_rounded_down(F16),
    "cast upwards": rounded("cast", (between(1, 9),), between(1, 9).astype(float), F16, np.inf, target="f16"),
    "a truncated norm": truncated_norm(),
    "a lost addend": Kernel(
        "add", (F32([1, 1]), F32([1e-30, 1])), F32([1 + 2.0**-23, 2]), F32([1, 2 + 2.0**-22]), "rounding", "webgpu"
    ),
    "either zero": Kernel("neg", (F32([0, 1]),), F32([0, -1]), F32([0, 1]), "signed_zero", "webgpu"),
    "no infinity": Kernel(
        "exp", (F32([100, 0, np.inf]),), F32([np.nan, 1, 7]), F32([np.inf, np.nan, np.inf]), "finite_math", "webgpu"
    ),
    "tensor cores": sparse_on_tensor_cores(),
    "TF32": on_tf32(),
    "masked row": masked_row(),
}


def failure(kernel, got, profile):
    with pytest.raises(opgold.ConformanceError, match="FAIL") as caught:
        opgold.assert_conforms(kernel.op, got, *kernel.inputs, profile=profile, **kernel.attributes)
    return str(caught.value)


@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
def test_the_suggested_keys_accept_the_kernel_and_not_a_fault(kernel, write):
    message = failure(kernel, kernel.correct, kernel.base)
    lines = re.findall("`(.*?)`", message)
    assert [line.split(":")[0] for line in lines] == kernel.keys.split()
    assert re.findall(r"the (\w+) profile would accept it", message) == [kernel.built_in] * bool(kernel.built_in)
    file = write("p.yaml", "\n".join([f"base: {kernel.base}", *lines]))
    for profile in filter(None, (file, kernel.built_in)):
        opgold.assert_conforms(kernel.op, kernel.correct, *kernel.inputs, profile=profile, **kernel.attributes)
    failure(kernel, kernel.faulty, file)
    if kernel.built_in and kernel.inputs[0].dtype != F16:  # On f16, `webgpu` and `relaxed` allow far more than one key.
        failure(kernel, kernel.faulty, kernel.built_in)


WGSL_SIN, WGSL_COS, WGSL_LOG = off_by(np.sin, 2.0**-11), off_by(np.cos, -(2.0**-11)), off_by(np.log, 2.0**-21)
FORMULAS = {
    "tan": (between(-1.5, 1.5), lambda x: WGSL_SIN(x) / WGSL_COS(x)),
    "sinh": (between(-0.1, 0.1), lambda x: (np.exp(x) - np.exp(-x)) / 2),
    "asinh": (between(-30, 30), lambda x: WGSL_LOG(x + np.sqrt(x * x + 1))),
    "acosh": (between(1.0001, 1.1), lambda x: WGSL_LOG(x + np.sqrt(x * x - 1))),
    "atanh": (between(-0.9, 0.9), lambda x: WGSL_LOG((1 + x) / (1 - x)) / 2),
    "asin": (between(-0.99, 0.99), lambda x: off_by(np.arctan, relative=2.0**-12)(x / np.sqrt(1 - x * x))),
    "acos": (between(0.01, 0.99), lambda x: off_by(np.arctan, relative=2.0**-12)(np.sqrt(1 - x * x) / x)),
    "fmod": (between(-99, 99), F32([0.7]), lambda x, y: x - y * np.trunc(x / y)),
    "remainder": (between(-99, 99), F32([0.7]), lambda x, y: x - y * np.floor(x / y)),
}


@pytest.mark.parametrize("op", FORMULAS)
def test_webgpu_allows_a_functions_formula(op, write):
    *inputs, formula = FORMULAS[op]
    kernel = Kernel(op, inputs, formula(*inputs), formula(*inputs) * F32(1.01), "formulas", "webgpu")
    assert "formulas: [" in failure(kernel, kernel.correct, write("p.yaml", "base: webgpu\nformulas: []"))
    opgold.assert_conforms(op, kernel.correct, *inputs, profile="webgpu")
    failure(kernel, kernel.faulty, "webgpu")


def test_f16_has_limits_of_its_own(write):
    x = between(-3, 3, F16)
    kernel = Kernel("sin", (x,), off_by(np.sin, 2.0**-7)(x), off_by(np.sin, 2.0**-5)(x), "", "webgpu")
    assert "the webgpu profile would accept it" in failure(kernel, kernel.correct, "standard")
    for profile in ("webgpu", write("p.yaml", "f16: {absolute_error: {sin: 0.008}}")):
        opgold.assert_conforms("sin", kernel.correct, x, profile=profile)
        failure(kernel, kernel.faulty, profile)
        failure(kernel._replace(inputs=(x.astype(F32),)), kernel.correct.astype(F32), profile)


def test_the_error_of_sin_grows_past_half_a_turn():
    x = between(300, 314)
    opgold.assert_conforms("sin", off_by(np.sin, 2.0**-14.7)(x), x, profile="nvidia")


def test_nvidia_leaves_alone_what_its_hardware_does_not_touch():
    x, whole = normal((1, 2, 40, 64), bfloat16), normal((8, 256)).round()
    half = between(0, 1e-4, F16)
    calls = (
        ("scaled_dot_product_attention", x, x, x),
        ("matmul", whole, whole.T),
        ("silu", x.astype(float)),
        ("neg", half),
    )
    for call in calls:
        np.testing.assert_array_equal(opgold.expect(*call, profile="nvidia").hi, opgold.expect(*call).hi)
    assert "tf32: true" in failure(KERNELS["TF32"], KERNELS["TF32"].correct, "nvidia")


def test_flushing_f16_spares_moves_and_a_norms_epsilon(write):
    profile, x = write("p.yaml", "flush_f16: true"), F16([1e-5, 1e-3])
    assert opgold.expect("clone", x, profile=profile).lo.tolist() == x.tolist()
    x = F16([1e-3, 1e-3])
    failure(Kernel("rms_norm", (x,), None, None, "", None, {"eps": 1e-6}), F16([1, 1]), profile)


def test_small_whole_numbers_stay_exact_in_16_bit_parts():
    a = np.random.default_rng(0).integers(-1, 2, (8, 512)).astype(F16)
    expectation = opgold.expect("matmul", a, a.T, profile="nvidia")
    assert expectation.lo.tolist() == expectation.hi.tolist() == (a.astype(int) @ a.astype(int).T).tolist()


@pytest.mark.parametrize("dtype", [F16, bfloat16])
def test_a_small_power_may_be_multiplied_out_in_16_bits(dtype):
    x = np.concatenate([normal((2000,), dtype, 3), np.array([0, -0.0, 300, 1e-4], dtype)])
    with np.errstate(all="ignore"):
        results = {3: x * x * x, 4: (x * x) * (x * x), -2: dtype(1) / (x * x), -3: dtype(1) / (x * x * x)}
        for exponent, got in results.items():
            opgold.assert_conforms("pow", got, x, exponent)
            failure(Kernel("pow", (x, exponent), None, None, "", None), got * dtype(1.03), "standard")


@pytest.mark.parametrize(
    ("op", "inputs", "most_tries"),
    [("add", [F32([1]), F32([2])], 1), ("add", [np.int32([1]), np.int32([2])], 0), ("matmul", [F32([[1]])] * 2, 2)],
)
def test_a_failure_tries_only_what_can_matter(op, inputs, most_tries, monkeypatch):
    tries, criteria_for = [], judge.criteria_for
    monkeypatch.setattr(judge, "criteria_for", lambda *given: tries.append(given) or criteria_for(*given))
    assert "would accept" not in failure(Kernel(op, inputs, None, None, "", None), inputs[0] * 50, "standard")
    assert len(tries) == most_tries


def test_reports_show_the_suggestion(write, cli, tmp_path):
    write("k.py", "import numpy as np\ndef tanh(x): return np.tanh(x) * np.float32(1 - 1e-4)")
    run = cli(
        "check",
        "op",
        "tanh",
        "--dtype",
        "f32",
        "--depth",
        "quick",
        "--backend",
        "k.py",
        "--jobs",
        1,
        "--json",
        "r.json",
    )
    line = "relative_error: {tanh: 0.00049}"
    (smallest,) = json.loads((tmp_path / "r.json").read_text())["smallest"]
    assert (smallest["accepted_by"], smallest["accepted_with"]) == ("nvidia", [line])
    assert line in run.stdout and line in cli("report", "r.json", "--html", "r.html").stdout
    assert line in (tmp_path / "r.html").read_text()
