"""`opgold.assert_matches`: run a kernel on the caller's data and on telling data, and judge it against a reference."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np

from opgold._calls import Conformance, ConformanceError, OpLike, ProfileLike, UnjudgedError, assert_verdict
from opgold._copies import copy_like
from opgold._references import Arguments, Reference, reference_for
from opgold._trace import module_of
from opgold.oracle.backends.arrays import to_numpy
from opgold.oracle.backends.loading import describe_exception
from opgold.oracle.cases.claims.reading import Supports, load_claims
from opgold.oracle.cases.data.telling import FINITE, SPECIAL, is_free, telling
from opgold.oracle.judging.expectation import true_values
from opgold.oracle.judging.profiles import Profiles, load_profile
from opgold.oracle.judging.verdict import Verdict, failure
from opgold.spec.binding import saving_call
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.errors import DataError, UsageError
from opgold.spec.gradients.signature import GRADIENTS, names_in, saved_names
from opgold.spec.registry import named


@contextmanager
def _buffers_kept(*functions: Any) -> Iterator[None]:
    """Each run of a module starts from the same running statistics, and telling data never gets into them."""
    modules = [module for module in map(module_of, functions) if module is not None]
    owners = (each for module in modules for each in module.modules())
    saved = [(each, name, x, x.detach().clone()) for each in owners for name, x in each.named_buffers(recurse=False)]
    try:
        yield
    finally:
        for owner, name, x, contents in saved:
            setattr(owner, name, x)
            if not x.is_inference() and not x.equal(contents):
                x.detach().copy_(contents)


class _Round:
    """One run of the kernel, on copies of the caller's tensors with other data in some."""

    def __init__(self, reference: Reference, data: Mapping[str, Array]) -> None:
        self._reference = reference
        self.copies = {name: copy_like(x, data.get(name)) for name, x in reference.tensors.items()}
        self.before = {name: np.array(to_numpy(x)) for name, x in self.copies.items()}
        self.call = reference.call_on(self.before)

    def arguments(self) -> Arguments:
        """As the kernel got them."""
        return self._reference.arguments({name: copy_like(x, self.before[name]) for name, x in self.copies.items()})

    def run(self, kernel: Callable[..., Any], tensors: Mapping[str, Any] | None = None) -> Any:
        """On other `tensors`, the caller restores the buffers, since a backward pass may still read them."""
        args, kwargs = self._reference.arguments(tensors or self.copies)
        with nullcontext() if tensors else _buffers_kept(kernel, self._reference.source), np.errstate(all="ignore"):
            return kernel(*args, **kwargs)

    def assert_result(self, result: Any, profiles: Profiles, case: str) -> Conformance:
        __tracebackhide__ = True
        reference = self._reference
        answer = result if isinstance(result, Verdict) else reference.answer(self.call, self.copies, result)
        conformance = assert_verdict(self.call, profiles, answer, case=case)
        for name, x in self.copies.items():
            if to_numpy(x).tobytes() == self.before[name].tobytes() or reference.gives(self.call, name, x, result):
                continue
            if update := reference.update_of(name, self.before):
                assert_verdict(update, profiles, [to_numpy(x)], case=case)
            else:
                assert_verdict(self.call, profiles, failure("overwrite", f"changed its input {name}"), case=case)
        return conformance


def _takes_special_values(supports: Supports | None, source: OpLike, call: Call) -> bool:
    """Only a claim that says `finite: false` asks for them."""
    with named(call.op):
        claims = load_claims(supports, [source], [call.name])
    claim = claims.get(call.name) or claims.get(call.op.name)
    return claim is not None and not claim.finite and "finite:" in claim.text


def _without_gradients(supports: Supports | None) -> tuple[Supports | None, list[str] | None]:
    """The claim on the forward pass, and the tensors whose gradients the kernel gives."""
    if not isinstance(supports, Mapping) or GRADIENTS not in supports:
        return supports, None
    names: Any = supports[GRADIENTS]
    rest = {key: value for key, value in supports.items() if key != GRADIENTS}
    return rest, names_in(names) if isinstance(names, str) else names


def _drawn_rounds(reference: Reference, own: _Round, patterns: Sequence[str]) -> Iterator[tuple[str, _Round]]:
    floats = (name for name, x in own.before.items() if x.size and dtype_of(x.dtype).inexact)
    parameters = {name: reference.parameter_of(own.call, name) for name in floats}
    saved = [name for name in saved_names(own.call.op) if name in own.before]
    free = (name for name, parameter in parameters.items() if parameter and is_free(own.call, parameter))
    names = [name for name in free if name not in saved]
    for pattern in patterns if names else ():
        data = telling(own.call, pattern, [(str(parameters[name]), own.before[name]) for name in names])
        arrays = dict(zip(names, data, strict=True))
        try:
            for name in saved:  # What a forward pass saves has to follow the data.
                (true,) = true_values(saving_call(reference.call_on(own.before | arrays), name), exact=False)
                arrays[name] = true.astype(own.before[name].dtype).reshape(own.before[name].shape)
            drawn = _Round(reference, arrays)
        except DataError:  # The reference does not take it, as with a negative probability.
            continue
        yield (FINITE | SPECIAL)[pattern], drawn


def assert_matches(
    kernel: Callable[..., Any],
    reference: OpLike,
    *args: Any,
    grad: bool = False,
    profile: ProfileLike = "standard",
    supports: Supports | None = None,
    **kwargs: Any,
) -> Conformance:
    """Raise ConformanceError unless the kernel computes what the reference does, but for rounding.

    The kernel gets copies of the arguments, and then telling data in their float tensors. The error's `arguments` are
    the positional and keyword arguments on which it failed. What is returned describes the pass on the caller's data.
    With `grad`, the gradients that PyTorch's autograd takes through the kernel are judged too.
    """
    __tracebackhide__ = True
    if not callable(kernel):
        raise UsageError(f"the first argument must be the kernel to call, but is a {type(kernel).__name__}")
    if not isinstance(grad, bool):
        raise UsageError("grad must be True or False; give a backward op's incoming gradient by position")
    profiles, bound = load_profile(profile), reference_for(reference, args, kwargs)
    own, (supports, claimed) = _Round(bound, {}), _without_gradients(supports)
    patterns = [*FINITE, *(SPECIAL if _takes_special_values(supports, reference, own.call) else ())]
    latest, layouts, passes, unjudged = own, list[str](), list[Conformance](), list[UnjudgedError]()
    if grad:
        from opgold._gradients import Differentiator

        gradients = Differentiator(kernel, bound, claimed)
        layouts = gradients.layouts(own.call)

    def assert_gradients(layout: str, data: str) -> Conformance:
        __tracebackhide__ = True
        case = data if layout == layouts[0] else f"{data or 'your data'}, with a {layout} incoming gradient"
        with _buffers_kept(kernel, reference):
            return gradients.assert_gradients(
                partial(latest.run, kernel), latest.call, latest.before, layout, profiles, case
            )

    on_own_data: list[Callable[[], Conformance]] = [lambda: own.assert_result(own.run(kernel), profiles, "")]
    on_own_data += [partial(assert_gradients, layout, "") for layout in layouts[:1]]
    try:
        for assertion in on_own_data:
            try:
                passes.append(assertion())
            except UnjudgedError as error:
                unjudged.append(error)  # Other data may yet show a fault, which says more.
        for layout in layouts[1:]:
            with suppress(UnjudgedError):
                assert_gradients(layout, "")
        for word, latest in _drawn_rounds(bound, own, patterns):
            try:
                result = latest.run(kernel)
            except Exception as error:
                result = failure("error", describe_exception(error))
            with suppress(UnjudgedError):
                latest.assert_result(result, profiles, data := f"{word} data, in place of yours")
            for layout in layouts[:1]:
                with suppress(UnjudgedError):
                    assert_gradients(layout, data)
    except ConformanceError as error:
        error.arguments = latest.arguments()
        raise
    if unjudged:
        raise unjudged[0]
    return Conformance(max(each.resolution for each in passes), max(each.max_ulp for each in passes))
