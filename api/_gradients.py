"""For `assert_matches`: take a kernel's gradients with PyTorch's autograd, and judge them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch

from opgold._calls import Conformance, ConformanceError, UnjudgedError, assert_verdict, results_in
from opgold._copies import copy_like
from opgold._references import Reference
from opgold._trace import module_of
from opgold.oracle.backends.arrays import Memory, to_numpy
from opgold.oracle.backends.loading import describe_exception
from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.data.filling import filled
from opgold.oracle.cases.data.layouts import CONTIGUOUS, changes_anything, lay_out
from opgold.oracle.judging.expectation import true_values
from opgold.oracle.judging.profiles import Profiles
from opgold.oracle.judging.verdict import failure
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.errors import UsageError, unknown
from opgold.spec.gradients.table import is_real_float

# Autograd hands a kernel such gradients after a transpose, a slice and a sum.
LAYOUTS = (CONTIGUOUS, "transposed", "strided", "broadcast")


class _Copied(torch.autograd.Function):
    """A kernel may write to this copy, as it could not to a leaf. Unlike a clone, it keeps any strides."""

    @staticmethod
    def forward(context: Any, x: Any) -> Any:
        context.set_materialize_grads(False)
        return copy_like(x)

    @staticmethod
    def backward(_: Any, grad: Any) -> Any:
        return grad


def _kernels_parameters(kernel: Any, reference: Reference) -> dict[str, Any]:
    """For each of the reference's. A kernel that is no module has to use the reference's own."""
    wanted = {name: x for name, x in reference.parameters.items() if is_real_float(x.dtype)}
    if not wanted or (module := module_of(kernel)) is None:
        return wanted
    own = {name: x for name, x in module.named_parameters() if x.is_floating_point()}
    found = [own[name] for name in wanted] if own.keys() == wanted.keys() else list(own.values())
    if [x.shape for x in found] != [x.shape for x in wanted.values()]:
        raise UsageError(
            f"to judge gradients, the kernel's parameters ({', '.join(own) or 'none'}) must have the shapes of the "
            f"reference's ({', '.join(wanted)}), and either their names or their order"
        )
    return dict(zip(wanted, found, strict=True))


@contextmanager
def _tracked(parameters: Sequence[Any]) -> Iterator[None]:
    frozen = [x.requires_grad_() for x in parameters if not x.requires_grad]
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        for x in frozen:
            x.requires_grad_(False)


def _incoming(like: Any, layout: str, place: int) -> Any:
    data = filled(Draws("incoming", layout, place), "normal", dtype_of(like.dtype), tuple(like.shape), 0, ())
    return Memory(lay_out(np.asarray(data), layout), f"torch:{like.device}").tensor


class Differentiator:
    def __init__(self, kernel: Callable[..., Any], reference: Reference, claimed: Sequence[str] | None) -> None:
        """`claimed` names the tensors whose gradients the kernel gives, if it does not give all."""
        floats = {name: x for name, x in reference.tensors.items() if is_real_float(x.dtype)}
        for name in (name for name, x in floats.items() if not isinstance(x, torch.Tensor)):
            raise UsageError(
                f"grad=True goes through PyTorch's autograd, but {name} is no torch.Tensor. Give a backward kernel to "
                "assert_matches as a kernel of its own, with opgold.backward(reference) or an op's name and _backward"
            )
        self._reference, self._parameters = reference, _kernels_parameters(kernel, reference)
        known = [*floats, *self._parameters]
        for name in set(claimed or ()) - {*known, *(name.partition(".")[0] for name in known)}:
            raise UsageError(f"the claim's gradients have an {unknown('tensor', name, known)}")
        self._wanted = [name for name in known if not claimed or {name, name.partition(".")[0]} & set(claimed)]

    @staticmethod
    def layouts(call: Call) -> list[str]:
        """Those that make a difference to some incoming gradient."""
        shapes = [y.shape for y in call.outputs if is_real_float(y.dtype)]
        return [each for each in LAYOUTS if each == CONTIGUOUS or any(changes_anything(each, s) for s in shapes)]

    def assert_gradients(
        self, run: Callable[[Mapping[str, Any]], Any], call: Call, arrays: Mapping[str, Array], layout: str,
        profiles: Profiles, case: str,
    ) -> Conformance:  # fmt: skip
        """`run` calls the kernel on some tensors, and `call` is the forward reference on the same `arrays`."""
        __tracebackhide__ = True
        reference, leaves = self._reference, dict(self._parameters)
        with _tracked(list(leaves.values())):
            tensors = {name: copy_like(x, arrays[name]) for name, x in reference.tensors.items()}
            for name in (name for name in tensors if name in self._wanted):
                leaves[name] = tensors[name].requires_grad_()
                tensors[name] = _Copied.apply(leaves[name])
            result = run(tensors)
            # A kernel may take another path when it has to save tensors.
            if layout == CONTIGUOUS:
                answer = reference.answer(call, tensors, result)
                with suppress(UnjudgedError):
                    assert_verdict(call, profiles, answer, case=f"{case or 'your data'}, with autograd on")
            written = [x for name, x in tensors.items() if reference.gives(call, name, x, result)]
            returned = written if result is None else results_in(call, result)
            outputs = [y for y, own in zip(returned, call.outputs, strict=True) if is_real_float(own.dtype)]
            grads = [_incoming(y, layout, place) for place, y in enumerate(outputs)]
            backward, names = reference.backward_on(arrays, [np.array(to_numpy(grad)) for grad in grads])
            if not (pairs := [(y, grad) for y, grad in zip(outputs, grads, strict=True) if y.requires_grad]):
                return assert_verdict(
                    backward, profiles, failure("missing", "autograd does not track its result"), case=case
                )
            wanted, (ys, incoming) = [name for name in names if name in self._wanted], zip(*pairs, strict=True)
            try:
                found = torch.autograd.grad(ys, [leaves[name] for name in wanted], incoming, allow_unused=True)
            except Exception as error:
                return assert_verdict(backward, profiles, failure("error", describe_exception(error)), case=case)
        return _assert_found(backward, names, dict(zip(wanted, found, strict=True)), profiles, case)


def _assert_found(
    backward: Call, names: list[str], found: dict[str, Any], profiles: Profiles, case: str
) -> Conformance:
    """The reference stands in for the gradients that are not claimed. To autograd, None means zero."""
    __tracebackhide__ = True
    true = [] if len(found) == len(names) else true_values(backward, exact=False)
    absent = [name for name, x in found.items() if x is None]
    answer = [
        true[place] if name not in found else np.zeros(*y) if name in absent else to_numpy(found[name].to_dense())
        for place, (name, y) in enumerate(zip(names, backward.outputs, strict=True))
    ]
    try:
        return assert_verdict(backward, profiles, answer, case=case)
    except ConformanceError as error:
        if absent:
            given = [name for name in found if name not in absent]
            claim = f"supports={{'gradients': {given}}} says that this is meant"
            error.args = (f"{error}\n  {'absent':<9}  the kernel gave no gradient for {', '.join(absent)}; {claim}",)
        raise
