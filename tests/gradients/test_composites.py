import numpy as np
import pytest
import torch

import opgold


def tensors(*shapes, dtype=torch.float32):
    random = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=random).to(dtype).requires_grad_() for shape in shapes]


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-3), (torch.bfloat16, 0.05)])
def test_autograd_passes_for_a_function_and_a_small_error_fails(dtype, error):
    grad, g, u = tensors((16, 64), (16, 64), 64, dtype=dtype)
    dg, du = torch.autograd.grad(torch.nn.functional.silu(g) * u + g, (g, u), grad)
    expectation = opgold.expect(opgold.backward(lambda g, u: g.silu() * u + g), grad, g, u)
    expectation.assert_conforms((dg, du))
    for wrong in [(dg * (1 + error), du), (dg, du * (1 + error)), (dg, None)]:
        with pytest.raises(opgold.ConformanceError, match="FAIL"):
            expectation.assert_conforms(wrong)


EVERY_THIRD = torch.arange(8) % 3 == 0


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: torch.nn.functional.scaled_dot_product_attention(x, y, y),
        lambda x, y: torch.masked_scatter(x, EVERY_THIRD, y),
        lambda x, y: torch.sgn(x) + y,
        lambda x, y: torch.ops.aten._safe_softmax(x + torch.tensor([[0], [0], [-torch.inf]]), -1) * y,
    ],
    ids=["a lone gradient of several results", "unused elements", "zeros without memory", "a masked row"],
)
def test_the_gradients_of_a_pytorch_function_are_judged(function):
    grad, x, y = tensors(*[(2, 3, 8)] * 3)
    dx, dy = torch.autograd.grad(function(x, y), (x, y), grad)
    expectation = opgold.expect(opgold.backward(function), grad, x, y)
    expectation.assert_conforms((dx, dy))
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        expectation.assert_conforms((dx, dy * 1.001))


def test_the_parameters_of_a_module_follow_its_inputs():
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.LayerNorm(8), torch.nn.ReLU())
    grad, x = tensors((4, 8), (4, 8))
    got = torch.autograd.grad(module(x), (x, *module.parameters()), grad)
    opgold.assert_conforms(opgold.backward(module), got, grad, x)
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        opgold.assert_conforms(opgold.backward(module), (got[0], got[2], got[1]), grad, x)


def test_a_program_with_several_results_takes_a_list():
    x, unused, one = np.array([1.0, 2.0]), np.ones(3), np.ones(2)
    program = opgold.Program.trace(lambda x, _unused: (x * x, x.argmax(), x * 3), x, unused)
    dx, dunused = opgold.evaluate(opgold.backward(program), [one, 2 * one], x, _unused=unused)
    assert (dx.tolist(), dunused.tolist()) == ([8, 10], [0, 0, 0])
    with pytest.raises(opgold.OpError, match="one tensor for each of the 2"):
        opgold.evaluate(opgold.backward(program), one, x, unused)


def test_a_kink_inside_a_function_is_judged():
    x, grad = np.array([0, 1, -1], np.float32), np.ones(3, np.float32)
    backward = opgold.backward(lambda x: (x * 2).relu())
    opgold.assert_conforms(backward, np.array([2, 2, 0], np.float32), grad, x)
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        opgold.assert_conforms(backward, np.array([3, 2, 0], np.float32), grad, x)


def test_a_part_without_a_gradient_is_named():
    x = np.ones(2, np.float32)
    with pytest.raises(opgold.UsageError, match="back through relu_backward, which has no gradient"):
        opgold.evaluate(opgold.backward(opgold.backward(lambda x: x.relu())), x, x, x)


def test_grad_adds_the_backward_of_a_function():
    def gate(g, u):
        return g.sigmoid() * u

    backend = {"ARRAYS": "torch", "gate": lambda g, u: gate(g.detach(), u)}
    options = {"shapes": [[3, 5], [3, 5]], "depth": "quick", "grad": True, "supports": {"finite": True}}
    forward, backward = opgold.check(backend, [gate], ["f32"], **options).results
    assert (forward.counts["fail"], backward.op) == (0, "fused:gate_backward")
    assert backward.counts["fail"]
    assert opgold.check(backend | {"gate": gate}, [gate], ["f32"], **options).ok


def test_a_dialects_op_is_differentiated_through_its_parts():
    one, x = np.ones(2), np.array([2.0, 3.0])
    assert [y.tolist() for y in opgold.evaluate("exec.Multiply_backward", one, x, 2 * x)] == [[4, 6], [2, 3]]
