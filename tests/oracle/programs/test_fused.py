"""A function over tensors, where an op's name would go."""

import ml_dtypes
import numpy as np
import pytest

import opgold

BF16 = ml_dtypes.bfloat16
x, up = np.random.default_rng(0).normal(size=(2, 16, 512)).astype(BF16)
weight = up[0]


def rms_norm(hidden, weight, eps=1e-6):
    """It runs on PyTorch's tensors too."""
    wide = hidden.to("f32") if isinstance(hidden, opgold.Tensor) else hidden.float()
    return weight * (wide * (wide.pow(2).mean(-1, keepdim=True) + eps).rsqrt()).to(hidden.dtype)


def swiglu(gate, up):
    return gate.silu() * up


def fused_norm(hidden, weight, eps=1e-6):
    wide = hidden.astype(np.float32)
    squares = (wide * wide).sum(-1, keepdims=True) / np.float32(wide.shape[-1])
    return (weight.astype(np.float32) * (wide / np.sqrt(squares + np.float32(eps)))).astype(hidden.dtype)


def fused_swiglu(gate, up):
    wide = gate.astype(np.float32)
    return (wide / (1 + np.exp(-wide)) * up.astype(np.float32)).astype(gate.dtype)


def test_llamas_eager_layers_pass_in_bf16():
    torch = pytest.importorskip("torch")
    hidden, gain, other = (torch.from_numpy(a.astype(np.float32)).bfloat16() for a in (x, weight, up))
    opgold.assert_conforms(rms_norm, rms_norm(hidden, gain), hidden, gain)
    opgold.assert_conforms(swiglu, torch.nn.functional.silu(hidden) * other, hidden, other)


@pytest.mark.parametrize(("function", "kernel", "second"), [(rms_norm, fused_norm, weight), (swiglu, fused_swiglu, up)])
def test_a_kernel_may_round_between_ops_or_not_but_may_not_be_a_percent_off(function, kernel, second):
    expectation = opgold.expect(function, x, second)
    for got in (kernel(x, second), function(opgold.Tensor(x), opgold.Tensor(second)), expectation.value):
        expectation.assert_conforms(got)
    with pytest.raises(opgold.ConformanceError, match=f"FAIL {function.__name__} bf16"):
        expectation.assert_conforms((kernel(x, second).astype(np.float32) * 1.01).astype(BF16))


def test_settings_are_built_in():
    opgold.assert_conforms(rms_norm, fused_norm(x, weight, 0.5), x, weight, eps=0.5)
    with pytest.raises(opgold.ConformanceError):
        opgold.assert_conforms(rms_norm, fused_norm(x, weight), x, weight, eps=0.5)


def test_the_reference_rounds_once_and_another_backend_at_each_op():
    def there_and_back(a):
        return a + 1 - 1, a

    small = np.float32([2**-30])
    assert opgold.evaluate(there_and_back, small) == (small, small)
    assert opgold.evaluate(there_and_back, small, backend="cpu") == (0, small)


def test_a_long_chain_is_unjudged_and_points_to_diverge():
    def chaotic(a):
        for _ in range(40):
            a = 3.9 * a * (1 - a)
        return a

    start = np.float32([0.3, 0.4])
    with pytest.raises(opgold.UnjudgedError, match="opgold diverge"):
        opgold.assert_conforms(chaotic, chaotic(start), start)
    assert opgold.Program.trace(chaotic, start).diverge([start], "reference").summary["pass"] == 160


def test_a_chain_with_several_right_answers_is_unjudged():
    with pytest.raises(opgold.UnjudgedError, match=r"(?s)instruction 0 \(topk\) has several .*opgold diverge"):
        opgold.assert_conforms(lambda a: a.topk(1, sorted=False)[1] + 1, np.int64([2]), np.float32([5, 5]))


def test_a_shape_that_rounding_decides_is_unjudged():
    with pytest.raises(opgold.UnjudgedError, match="may decide the result's shape"):
        opgold.assert_conforms(lambda a: a[a + 1 - 1 > 0], np.float32([1]), np.float32([1, 1e-9]))


def test_an_index_in_the_middle_is_checked():
    with pytest.raises(opgold.DataError, match=r"instruction 1 \(index_select\)"):
        opgold.expect(lambda a, i: a.index_select(0, i + 1), np.float32([1, 2]), np.int64([1]))
    with pytest.raises(opgold.DataError, match=r"instruction 1 \(index_select\)"):
        opgold.expect(lambda a, i: a.exp().index_select(0, i), np.float32([1, 2]), np.int64([2]))
    with pytest.raises(opgold.DataError, match=r"instruction 1 \(remainder\)"):
        opgold.expect(lambda i: i.remainder(i - 1), np.int64([1]))


def test_check_finds_a_fused_kernels_fault():
    def tail_dropped(hidden, weight):
        y = fused_norm(hidden, weight)
        y[..., 256:] = 0
        return y

    settings = {"dtypes": ["bf16", "f32"], "shapes": [["A", "N"], ["N"]], "depth": "quick"}
    report = opgold.check({rms_norm: fused_norm}, **settings)
    assert report.ok and report.summary["pass"] > 50, report
    report = opgold.check(tail_dropped, [rms_norm], **settings)
    assert not report.ok and "[257]" in str(report)


def test_no_command_is_offered_that_cannot_reach_the_function():
    text = str(opgold.check(lambda x: x, [lambda x: x + x], ["f32"], depth="quick", shapes=[["N"]]))
    assert "Call opgold.check again" in text and "opgold replay" not in text
    assert "name a file" in str(opgold.check({"relu": lambda x: x}, ["relu"], ["f32"], depth="quick"))


def test_check_takes_a_backend_that_has_the_function_or_its_ops(write):
    file = write("kernels.py", "import numpy as np\ndef swiglu(g, u): return g / (1 + np.exp(-g)) * u")
    for backend in (file, "cpu"):
        assert opgold.check(backend, swiglu, "f32", shapes={"gate": [3, 5], "up": [5]}, depth="quick").ok


def test_check_keeps_to_a_fused_kernels_claim():
    def whole_vectors(gate, up):
        assert gate.shape[1] % 8 == 0
        return fused_swiglu(gate, up)

    backend = {swiglu: whole_vectors, "SUPPORTS": {"swiglu": {"last_axis": {"multiple_of": 8}}}}
    assert opgold.check(backend, dtypes="f32", shapes=[["A", "N"]] * 2, depth="quick").ok


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [(None, "give `shapes`"), ([[2]], "do not fit"), ([[2], ["n!"]], "list lengths"), ([[2], [3]], "broadcast")],
)
def test_check_refuses_wrong_shapes(shapes, cause):
    with pytest.raises(ValueError, match=cause):
        opgold.check(fused_swiglu, [swiglu], shapes=shapes)


@pytest.mark.parametrize("shape", [[32, 4096], ["A", 70_000]])
def test_real_sizes_give_cases(shape):
    cases = opgold.cases(swiglu, ["bf16"], shapes=[shape] * 2, depth="quick")
    assert len(cases) > 10
    cases[0].assert_conforms(fused_swiglu(*cases[0].args))
    with pytest.raises(opgold.ConformanceError):
        cases[0].assert_conforms(cases[0].args[0] * cases[0].args[1])


@pytest.mark.parametrize(
    ("op", "settings", "cause"),
    [
        (swiglu, {"shapes": [[2**15, 2**15]] * 2}, "more than 268,435,456 elements"),
        (lambda a: a.index_select(0, (a.abs() + 9).cast("i64")), {"shapes": [[3]]}, "no case of fused:lambda"),
    ],
)
def test_no_case_at_all_is_an_error(op, settings, cause):
    with pytest.raises(opgold.UsageError, match=cause):
        opgold.cases(op, "f32", depth="quick", **settings)


def test_a_named_op_without_a_case_is_an_error_beside_others_too():
    listed = [{"op": "exp", "shapes": [[3]]}, {"op": "gather", "shapes": [[0], [2]], "attrs": {"dim": 0}}]
    with pytest.raises(opgold.UsageError, match="no case of gather"):
        opgold.cases(["exp", "gather"], "f32", cases=listed)


def test_cases_are_the_same_whatever_ran_before():
    def cases_of(function):
        return opgold.cases(function, "f32", shapes=[["A", "N"]], depth="quick")

    first = cases_of(lambda a: a + a)
    other = cases_of(lambda b: b.amax(-1))
    assert opgold.check(lambda a: -a, [lambda a: -a], "f32", shapes=[["A", "N"]], depth="quick").ok
    again = cases_of(lambda a: a + a)
    assert {case.op for case in first + other + again} == {"fused:lambda"}
    assert [(c.id, c.args[0].tobytes()) for c in first] == [(c.id, c.args[0].tobytes()) for c in again]
    for doubling, largest in zip(first, other, strict=False):
        (a,), (b,) = doubling.args, largest.args
        doubling.assert_conforms(a + a)
        largest.assert_conforms(b.max(-1))


def test_functions_of_one_name_in_one_call_stay_apart():
    for case in opgold.cases([lambda a: -a, lambda a: a.abs()], "f32", shapes=[[5]], depth="quick"):
        case.assert_conforms({"fused:lambda": np.negative, "fused:lambda-2": np.abs}[case.op](*case.args))


def test_a_result_that_was_narrowed_from_f64_keeps_its_width_when_it_is_moved():
    x = np.linspace(0.1, 0.9, 50, dtype=np.float32)
    got = np.exp(np.tanh(x).astype(np.float64)).astype(np.float32)
    opgold.assert_conforms(lambda x: x.tanh().cast("f64").exp().cast("f32").flip([0]), got[::-1], x)
