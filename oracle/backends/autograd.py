"""A backward call from a forward function, by the library's own automatic differentiation."""

from collections.abc import Callable
from typing import Any

from opgold.spec.call import Call, map_tensors
from opgold.spec.gradients.signature import GRAD, wanted_inputs
from opgold.spec.gradients.table import is_real_float

RunForward = Callable[[Call], Any]
Autograd = Callable[[RunForward, Call], list[Any]]


def _as_function(run: RunForward, call: Call) -> Callable[..., list[Any]]:
    """From the tensors whose gradients are wanted to the results that have incoming ones."""
    assert call.forward
    if call.forward.args.get("sorted") is False:
        raise NotImplementedError("unsorted results may come in any order, which the incoming gradient cannot follow")
    # Binding takes only NumPy's dtypes, so the library's tensors go into the call that is already bound.
    forward = call.forward.on({name: call[name] for name, _ in call.forward.tensors()})
    places = {(each.param, id(each.tensor)) for each in wanted_inputs(call)}

    def function(*leaves: Any) -> list[Any]:
        left, names = iter(leaves), (name for name, _ in forward.tensors())
        result = run(map_tensors(forward, lambda x: next(left) if (next(names), id(x)) in places else x))
        results = [y for y in (result if isinstance(result, tuple | list) else [result]) if y is not None]
        return [y for y, own in zip(results, forward.outputs, strict=True) if is_real_float(own.dtype)]

    return function


def by_torch(run: RunForward, call: Call) -> list[Any]:
    import torch

    leaves = [each.tensor.detach().requires_grad_() for each in wanted_inputs(call)]
    with torch.enable_grad():
        inputs = [leaf.clone() for leaf in leaves] if call.forward and call.forward.targets else leaves
        pairs = zip(_as_function(run, call)(*inputs), call.operands(GRAD), strict=True)
        tracked = [(y, grad) for y, grad in pairs if y.requires_grad]
    if not tracked:
        raise NotImplementedError(f"autograd does not track the result; define {call.name} to cover these")
    results, grads = zip(*tracked, strict=True)
    try:
        found = torch.autograd.grad(results, leaves, grads, allow_unused=True, materialize_grads=True)
    except RuntimeError as error:
        if "not implemented" in str(error):
            raise NotImplementedError(str(error)) from None
        raise
    return [each.clone() if each._is_zerotensor() else each for each in found]  # Such a tensor has no memory.


def by_jax(run: RunForward, call: Call) -> list[Any]:
    import jax

    _, pull_back = jax.vjp(_as_function(run, call), *(each.tensor for each in wanted_inputs(call)))
    return list(pull_back(call.operands(GRAD)))
