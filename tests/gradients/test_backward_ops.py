import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import torch

import opgold
import opgold.fast.run
from opgold._checks import unchecked_gradients
from opgold.oracle.cases.plan.large import large_tensors
from opgold.oracle.cases.plan.space import Space
from opgold.oracle.cases.plan.stage import Effort
from opgold.oracle.cases.plan.steps import stage_for
from opgold.oracle.cases.recipe import Recipe, Slot
from opgold.oracle.judging.slabs import slabs
from opgold.oracle.running.hosts import InProcess
from opgold.oracle.running.trial import ask
from opgold.spec.binding import bind
from opgold.spec.registry import find_op
from small_cases import trial_of

BF16 = ml_dtypes.bfloat16


def f32(*values):
    return np.array(values, np.float32)


def normal(*shapes, dtype=np.float32):
    random = np.random.default_rng(0)
    return [random.standard_normal(shape).astype(dtype) for shape in shapes]


def rms_norm_backward(grad, x, weight, eps=1e-6, saved_rstd=None):
    g, wide, w = (each.astype(np.float32) for each in (grad, x, weight))
    rstd = (
        saved_rstd if saved_rstd is not None else 1 / np.sqrt((wide * wide).mean(-1, keepdims=True) + np.float32(eps))
    )
    n = wide * rstd
    dx = rstd * (g * w - n * (g * w * n).mean(-1, keepdims=True))
    return dx.astype(x.dtype), (g * n).reshape(-1, len(w)).sum(0).astype(weight.dtype)


def test_the_entry_is_derived_from_the_forward_one():
    assert list(find_op("rms_norm_backward").params) == ["grad", *find_op("rms_norm").params, "saved_rstd", "gradients"]
    assert find_op("mul_tensor_backward") is find_op("mul_backward")
    dx, dother = opgold.evaluate("mul_backward", f32([1, 2], [3, 4]), f32([1, 1], [2, 2]), f32(5, 7))
    assert (dx.tolist(), dother.tolist()) == ([[5, 14], [15, 28]], [7, 10])
    assert opgold.evaluate("cumprod_backward", f32(1, 1, 1, 1), f32(3, 5, 0, 2)).tolist() == [6, 3, 45, 0]


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("exp_backward", (f32(1, 2), f32(1)), r"grad must be f32\[1\]"),
        ("exp_backward", (np.ones(1), f32(1)), r"grad must be f32\[1\]"),
        ("exp_backward", (f32(1), np.ones(1, np.complex64)), "x must have .* complex64"),
        ("exp_backward", (f32(1), f32(1), f32(1, 2)), r"saved_y must have the shape \[1\]"),
        ("exp_backward", (f32(1), f32(1), None, "w"), "unknown tensor"),
        ("softmax_backward", (f32(1), f32(1), 3), "softmax_backward: dim must be in"),
        ("argmax_backward", (f32(1), f32(1)), "argmax has no gradient: it gives no floating-point tensor"),
    ],
)
def test_a_bad_call_is_refused_by_name(name, arguments, message):
    with pytest.raises(opgold.OpError, match=message):
        opgold.evaluate(name, *arguments)


@pytest.mark.parametrize("dtype", [np.float32, BF16])
@pytest.mark.parametrize(
    ("name", "x", "right", "wrong"),
    [
        ("relu", [0, 1], [[0, 2], [2, 2], [0.5, 2]], [[-0.5, 2], [2.5, 2], [0, 1], [np.nan, 2]]),
        ("abs", [0, -1], [[0, -2], [2, -2], [-2, -2]], [[3, -2], [0, 2]]),
        ("amax", [3, 3, 1], [[1, 1, 0], [2, 0, 0], [0.5, 1.5, 0]], [[2, 2, 0], [0, 0, 0], [3, -1, 0], [1, 0, 1]]),
        ("max", [3, 3, 1], [[0, 2, 0]], [[2, 2, 0]]),
        ("norm", [0, 0], [[0, 0], [1, -1]], [[np.nan, np.nan], [3, 0]]),
    ],
)
def test_any_subgradient_passes_and_nothing_else(name, x, right, wrong, dtype):
    x = np.array(x, dtype)
    grad = np.full(x.shape if name in ("relu", "abs") else (), 2, dtype)
    for got in right:
        opgold.assert_conforms(f"{name}_backward", np.array(got, dtype), grad, x)
    for got in wrong:
        with pytest.raises(opgold.ConformanceError, match="FAIL"):
            opgold.assert_conforms(f"{name}_backward", np.array(got, dtype), grad, x)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_the_gradient_of_logit_at_either_zero_is_its_limit(backend):
    grad, x = f32(2, 2, 2), f32(0.0, -0.0, 1)
    assert opgold.evaluate("logit_backward", grad, x, backend=backend).tolist() == [np.inf] * 3
    opgold.assert_conforms("logit_backward", f32(np.inf, -np.inf, np.inf), grad, x)
    with pytest.raises(opgold.ConformanceError):
        opgold.assert_conforms("logit_backward", f32(np.inf, np.inf, -np.inf), grad, x)


def test_a_resize_that_overflows_between_its_axes_does_not_fail():
    # Summed down the column first, the two rows give 4e38. Each element then takes half of that.
    grad, x = np.full((1, 1, 2, 1), 2e38, np.float32), np.zeros((1, 1, 1, 2), np.float32)
    with pytest.raises(opgold.UnjudgedError):
        opgold.assert_conforms("interpolate_backward", x + np.inf, grad, x, [2, 1], mode="bilinear")
    with pytest.raises(opgold.ConformanceError, match=r"^FAIL"):
        opgold.assert_conforms("interpolate_backward", x + np.inf, grad / 2, x, [2, 1], mode="bilinear")


def test_the_gradients_of_a_widening_product_are_its_differences():
    """It is linear in each tensor, and exact on whole numbers, so a step of 1 gives the derivative."""
    random = np.random.default_rng(0)
    grad, *given = (random.integers(-4, 5, shape) for shape in [(2, 2, 3), (2, 2, 4), (4, 3), 3])
    grad, given = grad.astype(np.float32), [each.astype(BF16) for each in given]
    before = opgold.evaluate("matmul_f32", *given, backend="exact")
    for x, gradient in zip(given, opgold.evaluate("matmul_f32_backward", grad, *given), strict=True):
        for place in np.ndindex(x.shape):
            x[place] += 1
            assert gradient[place] == np.vdot(grad, opgold.evaluate("matmul_f32", *given, backend="exact") - before)
            x[place] -= 1


def test_a_tie_between_two_operands_must_add_up():
    opgold.assert_conforms("maximum_backward", (f32(2, 0), f32(0, 2)), f32(2, 2), f32(1, 1), f32(1, 1))
    with pytest.raises(opgold.ConformanceError, match="add up to 4, expected 2"):
        opgold.assert_conforms("maximum_backward", (f32(2, 0), f32(2, 2)), f32(2, 2), f32(1, 1), f32(1, 1))


def test_a_profile_may_ask_for_pytorchs_subgradient(write):
    profile = write("profile.yaml", "subgradients: false")
    opgold.assert_conforms("relu_backward", f32(0), f32(2), f32(0), profile=profile)
    with pytest.raises(opgold.ConformanceError, match=r"got 2\.0, expected 0\.0"):
        opgold.assert_conforms("relu_backward", f32(2), f32(2), f32(0), profile=profile)


def test_a_kernel_may_read_the_rounded_output_or_recompute_it():
    grad, x = normal((8, 300), (8, 300), dtype=BF16)
    y = torch.from_numpy(x.astype(np.float32)).softmax(-1).numpy()
    for own in (y, y.astype(BF16).astype(np.float32)):
        dx = own * (grad.astype(np.float32) - (grad * own).sum(-1, keepdims=True))
        opgold.assert_conforms("softmax_backward", dx.astype(BF16), grad, x, saved_y=y.astype(BF16))
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        opgold.assert_conforms("softmax_backward", (dx * 1.05).astype(BF16), grad, x)


def test_a_running_bf16_sum_under_a_weight_fails():
    grad, x, weight = normal((1024, 16), (1024, 16), 16, dtype=BF16)
    expectation = opgold.expect("rms_norm_backward", grad, x=x, weight=weight, eps=1e-6)
    dx, dw = rms_norm_backward(grad, x, weight)
    expectation.assert_conforms((dx, dw))
    running = np.zeros(16, BF16)
    for row in range(len(x)):
        running += rms_norm_backward(grad[row], x[row], weight)[1]
    with pytest.raises(opgold.ConformanceError, match="grad_weight"):
        expectation.assert_conforms((dx, running))


def test_each_gradient_of_a_large_call_has_slabs_of_its_own():
    grad, x, weight = normal((520, 512), (520, 512), 512)
    call = bind("rms_norm_backward", {"grad": grad, "x": x, "weight": weight, "eps": 1e-6})
    sizes = [[y.size for y in part.outputs] for part, _ in slabs(call)]
    assert np.sum(sizes, 0).tolist() == [x.size, weight.size]
    assert all(0 in each and max(each) <= x.size / 4 for each in sizes)
    expectation = opgold.expect("rms_norm_backward", grad, x=x, weight=weight, eps=1e-6)
    dx, dw = rms_norm_backward(grad, x, weight)
    expectation.assert_conforms((dx, dw))
    with pytest.raises(opgold.ConformanceError, match="grad_weight"):
        expectation.assert_conforms((dx, dw * np.float32(1.001)))


def test_none_needs_a_claim_that_leaves_the_gradient_out():
    def only_x(grad, _x, other):
        return grad * other, None

    claim = {"shapes": {"x": ["n"], "other": ["n"]}, "attrs": {}, "dtypes": ["f32"], "axes": {"n": [3]}}
    report = opgold.check({"mul_backward": only_x, "SUPPORTS": {"mul_backward": claim}}, depth="quick")
    assert "got None for grad_other" in str(report)
    claimed = {"mul_backward": only_x, "SUPPORTS": {"mul_backward": claim | {"gradients": ["x"]}}}
    assert opgold.check(claimed, depth="quick").ok
    opgold.assert_conforms("mul_backward", (f32(6), None), f32(2), f32(1), f32(3), gradients="x")
    opgold.assert_conforms("mul_backward", (f32(6), None), f32(2), f32(1), 3)


def test_a_device_may_have_a_kernel_of_its_own_for_some_calls(monkeypatch):
    def kernel(_, grad):
        return grad if grad.shape == (1,) else NotImplemented

    own = opgold.fast.run._kernel
    tuned = {"neg_backward": (kernel, ["grad"])}
    monkeypatch.setattr(opgold.fast.run, "_kernel", lambda family, name: tuned.get(name) or own(family, name))
    assert opgold.evaluate("neg_backward", f32(1), f32(0), backend="cpu").tolist() == [1]
    assert opgold.evaluate("neg_backward", f32(1, 2), f32(0, 0), backend="cpu").tolist() == [-1, -2]


@pytest.mark.parametrize("status", ["pass", "fail", "unsupported"])
def test_our_devices_are_also_checked_with_saved_tensors(monkeypatch, status):
    def kernel(_, grad, saved_y):
        if saved_y and status == "unsupported":
            raise NotImplementedError("not so")
        return grad if saved_y and status == "fail" else NotImplemented

    own = opgold.fast.run._kernel
    tuned = {"exp_backward": (kernel, ["grad", "saved_y"])}
    monkeypatch.setattr(opgold.fast.run, "_kernel", lambda family, name: tuned.get(name) or own(family, name))
    trial = trial_of(Recipe("exp_backward", "f32", "normal", (Slot("x", (5,)),)))
    ((_, answer),) = ask(InProcess("cpu"), [trial], 1)
    verdict = trial.verdict(answer)
    assert verdict.status == status
    assert verdict.detail.endswith(", given the saved tensors") == (status != "pass")


def test_a_run_says_which_gradients_it_leaves_out(cli):
    names = ["neg", "neg_", "neg_backward", "argmax", "bitwise_and", "quantize", "masked_select"]
    assert unchecked_gradients(names) == [
        "No gradient is checked for quantize, masked_select. `opgold show NAME` says why."
    ]
    assert unchecked_gradients(names[:5]) == []
    note = "No gradient is checked for detach: it stops the gradient."
    chosen = {"dtypes": ["f32"], "depth": "quick", "shard": "1/8"}
    assert note in opgold.check({"detach": lambda x: x}, grad=True, **chosen).notes
    assert note not in opgold.check({"detach": lambda x: x}, **chosen).notes
    words = "op", "detach", "--grad", "--dtype", "f32", "--depth", "quick", "--shard", "1/8"
    assert note in cli("check", *words, "--backend", "reference").stdout
    assert note in cli("golden", "write", *words, "--out", "set").stdout


LISTED = [{"op": "sigmoid", "shapes": [[3, 5]], "dtype": "f32"}]


def test_a_function_gets_the_saved_tensors_that_it_names():
    kernels = [
        lambda grad, saved_y: grad * saved_y * (1 - saved_y),
        lambda grad, x, **_: grad * (y := torch.sigmoid(torch.tensor(x)).numpy()) * (1 - y),
    ]
    for kernel in kernels:
        report = opgold.check({"sigmoid_backward": kernel}, cases=LISTED)
        assert report.ok, report
        assert report.results[0].counts["pass"] > 5


HEAD = {name: [3, 4] for name in ("x", "key", "value")}


@pytest.mark.parametrize(
    ("listed", "kind"),
    [
        ({"op": "rotary_embedding", "shapes": {"x": [3, 4]}}, np.ndarray),
        ({"op": "scaled_dot_product_attention", "shapes": HEAD}, np.ndarray),
        ({"op": "scaled_dot_product_attention", "shapes": HEAD, "attrs": {"return_lse": True}}, list),
        ({"op": "chunk", "shapes": {"x": [3]}, "attrs": {"num_chunks": 1}}, list),
    ],
)
def test_a_kernel_gets_a_list_only_for_several_results_or_a_list_of_them(listed, kind):
    name, seen = listed["op"] + "_backward", set()
    chosen = {"cases": [listed | {"op": name, "dtype": "f32"}], "depth": "quick"}

    def kernel(grad, *_, return_lse=False, **__):  # noqa: ARG001 - naming it asks for those cases.
        seen.add(type(grad))
        raise NotImplementedError

    opgold.check({name: kernel}, **chosen)
    assert seen == {type(case.args[0]) for case in opgold.cases(name, **chosen)} == {kind}


def test_a_torch_function_without_a_backward_goes_through_autograd():
    class Wrong(torch.autograd.Function):
        forward = staticmethod(lambda _, x: x.sigmoid())
        backward = staticmethod(lambda _, grad: grad / 4)

    backend = {"ARRAYS": "torch", "sigmoid": lambda x: Wrong.apply(x)}
    assert opgold.check(backend, cases=LISTED).ok
    forward, backward = opgold.check(backend, cases=LISTED, grad=True).results
    assert (forward.counts["fail"], backward.op) == (0, "sigmoid_backward")
    assert backward.counts["fail"]


def test_saved_tensors_go_through_goldens_and_bug_reports(cli, write, tmp_path):
    write("cases.yaml", "- {op: softmax, shapes: [[3, 5]], dtype: f32}")
    write("kernels.py", "def softmax_backward(grad, x, saved_y, dim):\n    return grad * saved_y")
    cli("golden", "write", "op", "softmax_backward", "--cases", "cases.yaml", "--depth", "quick", "--out", "set")
    assert "saved_y" in (tmp_path / "set" / "manifest.json").read_text()
    cli("golden", "run", "set", "--backend", "kernels.py", "--out", "answers")
    verified = cli("golden", "verify", "set", "answers")
    assert verified.returncode == 1
    assert "expected" in verified.stdout
    (case, *_) = opgold.cases("softmax_backward", cases=tmp_path / "cases.yaml", depth="quick")
    assert np.allclose(case.saved["saved_y"].sum(-1), 1)
    cli("replay", case.id, "--backend", "kernels.py", "--save", "bug")
    script = [sys.executable, tmp_path / "bug" / "reproduce.py"]
    assert subprocess.run(script, capture_output=True).returncode == 1
    mended = (
        "def softmax_backward(grad, x, saved_y, dim):\n    return saved_y * (grad - (grad * saved_y).sum(dim)[:, None])"
    )
    write("kernels.py", mended)
    assert subprocess.run(script, capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("x", "weight", "attrs"),
    [
        ((1, 1, 20_002), (1, 1, 20_000), {}),
        ((3, 4, 611), (6, 2, 300), {"stride": 3, "dilation": 2, "padding": 2, "groups": 2}),
        ((2, 2, 21, 40), (3, 2, 17, 19), {"stride": (2, 1), "dilation": (1, 2), "padding": (1, 0)}),
    ],
)
def test_a_filter_may_be_far_longer_than_the_result(x, weight, attrs):
    name, (x, weight) = f"conv{len(x) - 2}d", normal(x, weight)
    leaves = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in (x, weight)]
    y = getattr(torch.nn.functional, name)(*leaves, **attrs)
    (grad,) = normal(y.shape)
    right = [each.float().numpy() for each in torch.autograd.grad(y, leaves, torch.tensor(grad).double())]
    assert opgold.assert_conforms(f"{name}_backward", right, grad, x, weight, **attrs).resolution < 1e-3


@pytest.mark.parametrize(
    ("name", "inputs", "got"),
    [
        ("cumprod", (f32(0.7), f32(3)), np.nextafter(f32(0.7), 1)),
        ("logsumexp", (np.float32(1), f32(0, np.inf)), f32(np.nan, np.nan)),
    ],
)
def test_another_usual_formula_passes(name, inputs, got):
    opgold.assert_conforms(f"{name}_backward", got, *inputs)


def test_a_gradient_that_may_be_nan_may_reach_a_weight_that_meets_only_padding():
    """The infinite weight may turn the result into NaN, and the zero under it then passes that NaN back."""
    arguments, settings = (f32([1]), f32([2]), f32([[np.inf, 1]])), {"stride": 2, "padding": 1, "activation": "sigmoid"}
    expectation = opgold.expect("conv1d_backward", *arguments, **settings, gradients="weight")
    slope = np.exp(-2) / (1 + np.exp(-2)) ** 2
    expectation.assert_conforms(f32([[0, 2 * slope]]))
    expectation.assert_conforms(f32([[np.nan, np.nan]]))
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        expectation.assert_conforms(f32([[1, 2 * slope]]))


@pytest.mark.parametrize(
    ("name", "x", "second", "wanted"), [("kl_div", 1, -1, "target"), ("xlogy", 1, -1, "x"), ("xlog1py", 1, -1, "x")]
)
def test_no_incoming_gradient_times_a_logarithm_that_is_not_finite_is_zero_or_nan(name, x, second, wanted):
    settings = {"gradients": wanted} | ({"reduction": "none"} if name == "kl_div" else {})
    expectation = opgold.expect(f"{name}_backward", f32(0), f32(x), f32(second), **settings)
    expectation.assert_conforms(f32(0))
    expectation.assert_conforms(f32(np.nan))
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        expectation.assert_conforms(f32(1))


def test_elu_may_round_each_of_its_factors():
    grad, x = f32(0.85435975), f32(-0.01035963)
    alpha, scale, input_scale = f32(0.3, 1.7, 0.4)
    got = grad * input_scale * (alpha * scale) * np.exp(x.astype(float) * input_scale).astype(np.float32)
    expectation = opgold.expect("elu_backward", grad, x, alpha=0.3, scale=1.7, input_scale=0.4)
    expectation.assert_conforms(got)
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        expectation.assert_conforms(got * np.float32(1 + 1e-6))


def test_no_case_has_an_incoming_gradient_for_each_of_thousands_of_parts():
    stage = stage_for(space := Space("split_by_size_backward", "f32"), large_tensors, Effort.STANDARD)
    (in_twos,) = (level for level in space.levels if (level.name, level.value) == ("chunk_size", 2))
    (few,), many = (stage.case(space.forms[0], in_twos, A=1, N=length) for length in (200, 2000))
    assert (len(few.slots), many) == (101, [])


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("name", ["stack", "concat"])
def test_an_integer_tensor_in_a_list_keeps_its_share_of_the_gradient(name, backend):
    grad = f32([1], [2], [3]) if name == "stack" else f32(1, 2, 3)
    found = opgold.evaluate(f"{name}_backward", grad, [f32(0), np.zeros(1, np.int16), f32(0)], backend=backend)
    assert [each.tolist() for each in found] == [[1], [3]]


def test_a_tap_that_is_moved_onto_an_edge_may_turn_an_infinity_into_nan():
    arguments = f32([[[np.inf]]]), f32([[[5]]]), f32([[[9, 9]]])
    expectation = opgold.expect("grid_sample_backward", *arguments, padding_mode="border", gradients="x")
    expectation.assert_conforms(f32([[[np.inf]]]))
    expectation.assert_conforms(f32([[[np.nan]]]))
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        expectation.assert_conforms(f32([[[-np.inf]]]))


def test_a_point_beyond_the_border_may_multiply_the_nearest_slope_by_zero():
    def expectation(image, grad=1):
        arguments = f32([[[grad]]]), f32([[image]]), f32([[[-9, -9]]])
        return opgold.expect("grid_sample_backward", *arguments, padding_mode="border", gradients="grid")

    expectation([np.inf, 1, 2], grad=0).assert_conforms(f32([[[np.nan, 0]]]))
    with pytest.raises(opgold.UnjudgedError):
        expectation([1, np.nan, 2]).assert_conforms(f32([[[np.nan, 0]]]))
    with pytest.raises(opgold.ConformanceError, match=r"^FAIL"):
        expectation([1, 2, np.nan]).assert_conforms(f32([[[np.nan, 0]]]))


def test_the_gap_around_a_lone_infinity_may_be_nan():
    expectation = opgold.expect("quantile_backward", f32(1), f32(np.inf), f32(0.5), gradients="q")
    expectation.assert_conforms(f32(0))
    expectation.assert_conforms(f32(np.nan))


def test_an_infinite_gradient_may_be_taken_out_of_a_broadcast_sum():
    arguments = f32([np.inf]), f32([3, -1]), f32([5])
    expectation = opgold.expect("tensordot_backward", *arguments, dims_a=[1], dims_b=[1], gradients="b")
    expectation.assert_conforms(f32([np.inf]))
    expectation.assert_conforms(f32([np.nan]))
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        expectation.assert_conforms(f32([2]))
