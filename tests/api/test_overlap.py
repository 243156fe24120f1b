"""A result that lies in an input's memory may have replaced the input that it would be judged against."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import opgold


class Foreign:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OnGpu(torch.Tensor):
    """As with a CUDA tensor, its elements can be read only from a copy."""

    device = SimpleNamespace(type="cuda")

    def cpu(self):
        return self.as_subclass(torch.Tensor).clone()


class OnMps(OnGpu):
    device = SimpleNamespace(type="mps")


WRAPS = {
    "numpy": lambda x: x,
    "torch": torch.from_numpy,
    "cuda": lambda x: torch.from_numpy(x).as_subclass(OnGpu),
    "dlpack": Foreign,
    "opgold": opgold.Tensor.from_dlpack,
}
refused = pytest.raises(opgold.ConformanceError, match=r"(?s)shares memory with.*opgold\.expect")


@pytest.fixture
def x():
    return np.float32([[1, 2, 3, 4], [5, 6, 7, 8]])


@pytest.mark.parametrize("of_input", WRAPS)
@pytest.mark.parametrize("of_result", WRAPS)
def test_abs_in_place_does_not_pass_as_relu(of_input, of_result):
    y = np.float32([-1, 2])
    with refused:
        opgold.assert_conforms("relu", WRAPS[of_result](np.abs(y, out=y)), WRAPS[of_input](y))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: ("relu_", x, x),
        lambda x: ("clone", x, x),
        lambda x: ("relu", x.ravel()[3:7], x.ravel()[:4]),
        lambda x: ("maximum", x, x - 1, x),
        lambda x: ("concat", x, [x[:1].copy(), x[1:]]),
        lambda x: ("sort", (x, np.argsort(x)), x),
        lambda x: ("relu", list(x), x),
        lambda x: ("floor", x, x),
        lambda x: ("index", x, x, [np.int64([0, 1])]),
        lambda x: ("relu", (x.fill(0), x)[1], x),
        lambda x: ("contiguous", x, x, True),
        lambda x: ("cast", x.view(np.int32), x, "i32"),
        lambda x: ("einsum", x, "ij,ij->ij", [x, np.ones_like(x)]),
        lambda x: ("reshape_as", x, x.copy(), x),
        lambda x: ("tenferro.abs", x, x),
        lambda x: ("relu", swapped := x.astype(">f4"), swapped),
        lambda x: (lambda a: a.relu(), x, x),
        lambda x: (lambda a: a.relu().transpose(0, 1), x.T, x),
        lambda x: (lambda a, b: (a.flatten(), a.maximum(b)), (x.ravel(), x), x, x - 1),
        lambda x: (lambda pair: pair[0].maximum(pair[1]), x, [x - 1, x]),
    ],
)
def test_every_kind_of_overlap_is_refused(call, x):
    with refused:
        opgold.assert_conforms(*call(x))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: ("transpose", x.T, x, 0, 1),
        lambda x: ("chunk", np.split(x, 2), x, 2),
        lambda x: ("contiguous", x, x),
        lambda x: ("index", torch.from_numpy(x)[torch.tensor(1)], x, [torch.tensor(1)]),
        lambda x: ("cast", x, x, "f32"),
        lambda x: ("flip", x[::-1], x, 0),
        lambda x: ("diag", np.diag(x), x),
        lambda x: ("einsum", x.T, "ij->ji", [x]),
        lambda x: ("diff", x, x, 0),
        lambda x: ("imag", x.view(np.complex64).imag, x.view(np.complex64)),
        lambda x: ("round", x.view(np.int32), x.view(np.int32)),
        lambda x: ("fill_", (x.fill(3), x)[1], x, 3),
        lambda x: ("relu", x[:0], x[:0]),
        lambda x: ("tenferro.transpose", x.T, x, [1, 0]),
        lambda x: (lambda a: a, x, x),
        lambda x: (lambda a: (a.transpose(0, 1)[1:], a + 1), (x.T[1:], x + 1), x),
    ],
)
def test_a_view_or_the_input_is_judged_where_the_op_may_return_it(call, x):
    opgold.assert_conforms(*call(x))


def test_a_buffer_that_is_only_written_may_be_the_result(x):
    out = x.astype(np.int8)
    opgold.assert_conforms("quantize_inplace_to_dense", out, x, out, 1.0)


@pytest.mark.parametrize("wrap", WRAPS.values(), ids=WRAPS)
def test_interleaved_views_share_no_element(wrap, x):
    for source, result in ((x[:, ::2], x[:, 1::2]), (x[:, :2], x[:, 2:])):
        np.negative(source, out=result)
        opgold.assert_conforms("neg", wrap(result), wrap(source))


def test_a_device_without_plain_addresses(x):
    tensor = torch.tensor(x).as_subclass(OnMps)
    opgold.assert_conforms("relu", tensor.clone(), tensor)
    with refused:
        opgold.assert_conforms("relu", tensor[1], tensor[1])


def test_bf16_and_lazily_negated_tensors():
    y = torch.zeros(3, dtype=torch.bfloat16, requires_grad=True)
    for result in (y.detach(), y._neg_view()):
        with refused:
            opgold.assert_conforms("relu", result, y)


def test_an_expectation_judges_a_kernel_that_works_in_place(x):
    expectation = opgold.expect("neg", x)
    expectation.assert_conforms(np.negative(x, out=x))


def test_the_result_before_the_op_is_named_as_the_mistake(x):
    with pytest.raises(opgold.UsageError, match="first argument must be an op's name"):
        opgold.assert_conforms(x + 1, "relu", x)
