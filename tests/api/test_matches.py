"""`assert_matches`."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import opgold


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


def one_pass_norm(x):
    mean = x.mean(-1, keepdim=True)
    return (x - mean) / ((x * x).mean(-1, keepdim=True) - mean * mean + 1e-5).sqrt()


def shifted_by_at_least_zero(x):
    e = (x - x.amax(-1, keepdim=True).clamp(min=0)).exp()
    return e / e.sum(-1, keepdim=True)


def softmax(x):
    return x.softmax(-1)


@pytest.mark.parametrize(
    ("kernel", "reference", "data"),
    [
        (torch.abs, torch.relu, "normal"),
        (shifted_by_at_least_zero, softmax, "negative"),
        (lambda x: x.exp() / x.exp().sum(-1, keepdim=True), "softmax", "negative"),
        (lambda x: (1 + x.exp()).log(), F.softplus, "large"),
        (lambda x: F.rms_norm(x, [64], eps=1e-9), lambda x: F.rms_norm(x, [64], eps=1e-8), "small"),
        (one_pass_norm, "layer_norm", "negative"),
    ],
)
def test_telling_data_finds_what_the_callers_hides(kernel, reference, data):
    x = normal(6, 64).abs()
    opgold.assert_conforms(reference, kernel(x), x)
    with pytest.raises(opgold.ConformanceError, match=f"{data} data") as caught:
        opgold.assert_matches(kernel, reference, x)
    (drawn,), _ = caught.value.arguments
    with pytest.raises(opgold.ConformanceError):
        opgold.assert_conforms(reference, kernel(drawn), drawn)


@pytest.mark.parametrize("supports", [None, {"finite": True}, {"dtypes": ["bf16"]}, {"finite": False}])
def test_what_the_kernel_is_given(supports):
    x, rows, seen = normal(8, 12, dtype=torch.bfloat16).t()[::2], torch.tensor([3, 0]), []
    weight = normal(1, 8, dtype=torch.bfloat16).expand(2, 8)

    def reference(x, rows, *, extra, scale):
        return x[rows] * extra["weight"] * scale

    def kernel(x, rows, *, extra, scale):
        seen.append((x, rows, extra["weight"]))
        return reference(x, rows, extra=extra, scale=scale)

    opgold.assert_matches(kernel, reference, x, rows, extra={"weight": weight}, scale=2, supports=supports)
    assert all(map(torch.equal, seen[0], (x, rows, weight))) and len(seen) > 6
    for own in seen:
        assert torch.equal(own[1], rows)
        for a, b in zip(own, (x, rows, weight), strict=True):
            assert (a.shape, a.stride(), a.dtype) == (b.shape, b.stride(), b.dtype) and a.data_ptr() != b.data_ptr()
    assert all(own[0].isfinite().all() for own in seen) == (supports != {"finite": False})


@pytest.mark.parametrize("reference", ["relu", "relu_", torch.relu, torch.relu_])
def test_a_kernel_in_place_is_judged_against_the_input_as_it_was(reference):
    x = normal(4, 8)
    opgold.assert_matches(torch.relu_, reference, x)
    with pytest.raises(opgold.ConformanceError):
        opgold.assert_matches(torch.abs_, reference, x)
    assert torch.equal(x, normal(4, 8))


def test_writes_to_inputs_are_judged():
    def update(cache, x, factor=1):
        cache[1].add_(x * factor)

    def update_and_read(cache, x, factor=1):
        update(cache, x, factor)
        return x.exp()

    cache, x = normal(3, 8), normal(8)
    for reference in (update, update_and_read):
        opgold.assert_matches(reference, reference, cache, x)
        with pytest.raises(opgold.ConformanceError):
            opgold.assert_matches(lambda cache, x, f=reference: f(cache, x, 1.01), reference, cache, x)
    with pytest.raises(opgold.ConformanceError, match="changed its input cache"):
        opgold.assert_matches(update_and_read, lambda cache, x: x.exp(), cache, x)  # noqa: ARG005


def test_a_rotary_table_keeps_its_two_equal_halves():
    def kernel(x, table):
        return x * table[:, :4].repeat(1, 2)

    x = normal(3, 8)
    opgold.assert_matches(kernel, torch.mul, x, normal(3, 4).repeat(1, 2))
    with pytest.raises(opgold.ConformanceError):
        opgold.assert_matches(kernel, torch.mul, x, torch.ones(3, 8))


def test_a_module_keeps_its_parameters_and_statistics():
    torch.manual_seed(0)
    reference = nn.Sequential(nn.Linear(8, 6), nn.BatchNorm1d(6), nn.GELU())
    kernel, x = copy.deepcopy(reference), normal(16, 8)
    assert opgold.assert_matches(kernel, reference, x).resolution < 1e-4
    assert all(map(torch.equal, kernel.state_dict().values(), reference.state_dict().values()))
    kernel[2].approximate = "tanh"
    with pytest.raises(opgold.ConformanceError):
        opgold.assert_matches(kernel, reference, x)


def test_arrays_and_an_ops_own_spellings():
    x = normal(5, 300).numpy()[:, ::-1]
    opgold.assert_matches(lambda x, axis: x.sum(axis), "sum", x, axis=1)
    opgold.assert_matches(np.concatenate, "concat", [x, x])
    with pytest.raises(opgold.ConformanceError):
        opgold.assert_matches(lambda x, axis: x[:, 1:].sum(axis), "sum", x, axis=1)


def test_the_callers_data_must_be_judged_and_drawn_data_need_not():
    def kernel(x):
        return F.layer_norm(x, [64])

    opgold.assert_matches(kernel, "layer_norm", normal(4, 64))
    with pytest.raises(opgold.UnjudgedError):
        opgold.assert_matches(kernel, "layer_norm", normal(4, 64) + 1e7)


def test_a_kernel_that_raises_on_drawn_data_fails():
    def kernel(x):
        assert x.min() > -50
        return x.exp()

    with pytest.raises(opgold.ConformanceError, match=r"AssertionError(.|\n)*negative data"):
        opgold.assert_matches(kernel, torch.exp, normal(8))


@pytest.mark.parametrize(
    "pick",
    [
        lambda x: x.median(1),
        lambda x: x.nanmedian(0, True),
        lambda x: x.kthvalue(1, 1),
        lambda x: x.cummax(0),
        lambda x: x.cummin(1),
    ],
)
def test_an_element_that_is_picked_inside_a_chain(pick):
    def reference(x):
        values, indices = pick(torch.sin(x) * 3)
        return values + 1, indices + 1

    opgold.assert_matches(reference, reference, normal(5, 6))
    for wrong in (lambda y, i: (y * 1.001, i), lambda y, i: (y, i.flip(-1))):
        with pytest.raises(opgold.ConformanceError):
            opgold.assert_conforms(reference, wrong(*reference(normal(5, 6))), normal(5, 6))
