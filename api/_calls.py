"""Evaluate and judge single calls."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from os import PathLike
from typing import Any

import numpy as np

from opgold._overlap import overlapped_input
from opgold._repeats import remember, repeated
from opgold.oracle.backends.arrays import is_array, to_numpy
from opgold.oracle.backends.invoking import gradients_of, in_library, invoke, outputs_of
from opgold.oracle.backends.loading import BUILT_IN, BackendLike, load_backend
from opgold.oracle.failures.comparison import Evidence
from opgold.oracle.failures.examples import findings
from opgold.oracle.judging.criteria import criteria_for
from opgold.oracle.judging.expectation import Piece, assembled, expected, with_true_values
from opgold.oracle.judging.judge import judge, tried_resolution
from opgold.oracle.judging.profiles import Profiles, load_profile
from opgold.oracle.judging.several_answers import needs_judge
from opgold.oracle.judging.sharpness import Sharpness
from opgold.oracle.judging.verdict import Answer, Verdict
from opgold.oracle.reports.text import inputs_text, labelled, verdict_rows
from opgold.spec.binding import bind, by_name
from opgold.spec.call import Call, map_tensors
from opgold.spec.composite import MadeOp
from opgold.spec.dtypes import Array
from opgold.spec.errors import ArgumentError, ShapeError, UsageError
from opgold.spec.registry import find_op
from opgold.spec.schema import Param

ProfileLike = str | PathLike[str]
# A name, a PyTorch function or module, or a function over opgold.Tensor.
OpLike = str | Callable[..., Any]


class ConformanceError(AssertionError):
    """A result did not pass."""

    # From `assert_matches`: the positional and keyword arguments on which the kernel failed.
    arguments: tuple[list[Any], dict[str, Any]] | None = None


class UnjudgedError(ConformanceError):
    """Nothing failed, but some elements could have been anything."""


@dataclass(frozen=True)
class Conformance:
    """What a pass has shown."""

    resolution: float  # About the smallest relative error of the whole output that would have failed.
    max_ulp: float  # The largest error that the result has, from the correctly rounded one.


_WHAT_HELPS = "scale or centre the inputs, use a wider dtype, or judge the other elements on their own"


def _as_argument(param: Param, value: Any) -> Any:
    if value is None or not param.takes_tensors:
        return value
    if param.type == "tensors":
        if isinstance(value, list | tuple):
            return [to_numpy(item) for item in value]
        return to_numpy(value) if is_array(value) else value
    if param.type == "index":
        entries = value if isinstance(value, list | tuple) else [value]
        return [to_numpy(entry) if is_array(entry) or isinstance(entry, list) else entry for entry in entries]
    is_scalar = isinstance(value, bool | int | float | complex | np.generic)
    if is_scalar and param.type == "scalar_or_tensor":
        return value.item() if isinstance(value, np.generic) else value
    return to_numpy(value) if is_scalar or is_array(value) or isinstance(value, list | tuple) else value


def _bound_and_originals(op: OpLike, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Call, dict[str, Any]]:
    """The call, and the caller's own objects by parameter, which it may hold only copies of."""
    if callable(op):
        from opgold._fused import bound_function

        return bound_function(op, args, kwargs)
    if not isinstance(op, str):
        raise UsageError(f"the first argument must be an op's name or a function, but is a {type(op).__name__}")
    originals, params, given = by_name(op, args, kwargs), find_op(op).params, {}
    for name, value in originals.items():
        try:
            given[name] = _as_argument(params[name], value)
        except (ValueError, TypeError, BufferError) as error:
            raise ArgumentError(op, name, f"cannot be read as a tensor: {error}") from None
    return bind(op, given), originals


def bound_call(op: OpLike, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
    return _bound_and_originals(op, args, kwargs)[0]


def _one_or_tuple(call: Call, arrays: list[Array]) -> Any:
    return arrays[0] if len(arrays) == 1 and not call.returns_list else tuple(arrays)


def _require_writable(call: Call, name: str, original: Any) -> None:
    x = call[name]
    repeats = any(n > 1 and not stride for n, stride in zip(x.shape, x.strides, strict=True))
    if x.size and (repeats or not x.flags.writeable or not np.may_share_memory(x, to_numpy(original))):
        rule = "must be a writable array in host memory and native byte order, with no repeated elements"
        raise ArgumentError(call.name, name, rule)


_built_in_backend = cache(load_backend)


def evaluate(op: OpLike, *args: Any, backend: BackendLike = "reference", on_device: bool = False, **kwargs: Any) -> Any:
    """Run an op in this process, and return an array or a tuple of arrays. `on_device` gives tensors on the GPU."""
    if backend == "cpu" and not on_device and (result := repeated(op, args, kwargs)) is not None:
        return result
    if on_device and (backend != "cuda" or callable(op)):
        raise UsageError("on_device needs an op's name and backend='cuda'")
    if callable(op):
        from opgold._fused import evaluate_function

        return evaluate_function(op, args, kwargs, backend)
    if backend == "cuda":
        from opgold._on_gpu import in_place_on_gpu, results_on_gpu

        args, kwargs = (), in_place_on_gpu(op, by_name(op, args, kwargs))
    call, originals = _bound_and_originals(op, args, kwargs)
    if on_device:
        return _one_or_tuple(call, results_on_gpu(call))
    for name in call.targets.values():
        _require_writable(call, name, originals[name])
    loaded = _built_in_backend(backend) if isinstance(backend, str) and backend in BUILT_IN else load_backend(backend)
    given = in_library(call, loaded.traits.arrays)
    try:
        outputs = invoke(loaded, given)
    except MemoryError:
        raise ShapeError(op, call.output_names[0], "is too large to allocate") from None
    if isinstance(outputs, Verdict):
        raise UsageError(f"the backend's {op} {outputs.detail}")
    if given is not call:
        call.deliver(outputs)
    if backend == "cpu":
        remember(op, args, kwargs, bound_call)
    return _one_or_tuple(call, [call[call.targets[i]] if i in call.targets else y for i, y in enumerate(outputs)])


def _is_nested_list(call: Call, got: Any) -> bool:
    """Whether a list holds the elements of one output, and not several outputs."""
    if call.forward and isinstance(got, list) and any(each is None or is_array(each) for each in got):
        return False
    return isinstance(got, list) and len(call.outputs) == 1 and not call.returns_list


def results_in(call: Call, got: Any) -> list[Any]:
    """What a kernel returned, as one object for each output."""
    if _is_nested_list(call, got):
        return [np.asarray(got)]
    got = call.op.outputs_in(got) if isinstance(call.op, MadeOp) else got
    return [] if got is None else list(got) if isinstance(got, list | tuple) else [got]


def _assert(call: Call, profiles: Profiles, got: Any, pieces: Iterable[Piece] | None = None) -> Conformance:
    __tracebackhide__ = True
    results = results_in(call, got)
    return assert_verdict(call, profiles, gradients_of(call, results) if call.forward else outputs_of(results), pieces)


def assert_verdict(
    call: Call, profiles: Profiles, answer: Answer, pieces: Iterable[Piece] | None = None, case: str = ""
) -> Conformance:
    """The data is a user's own, unless it is that of a drawn `case`."""
    __tracebackhide__ = True
    judgement = judge(criteria_for(call, profiles, pieces, Sharpness(call, own=not case, resolves=True)), answer)
    if (verdict := judgement.verdict).status == "pass":
        assert verdict.accuracy and verdict.accuracy.resolution is not None
        resolution = verdict.accuracy.resolution
        if needs_judge(call) and not isinstance(answer, Verdict):
            resolution = tried_resolution(partial(criteria_for, call, profiles, pieces), answer, resolution)
        return Conformance(resolution, verdict.accuracy.max_ulp)
    accepted_by = judgement.accepted_by()
    inputs = inputs_text({name: value for name, value in call.written.items() if name in call.chosen})
    advice = getattr(call.op, "advice", _WHAT_HELPS) if verdict.status == "unjudged" else ""
    values, shape = "", ""
    if judgement.has_wrong_values and not isinstance(answer, Verdict):
        known = pieces if isinstance(pieces, list) else None
        values, shape = findings(Evidence(call, profiles.of(call.op), answer, known), verdict)
    rows = [("inputs", inputs), *verdict_rows(verdict, accepted_by, values), ("cause", shape)]
    lines = labelled([*rows, ("instead", advice), ("case", case)])
    error, word = (UnjudgedError, "UNJUDGED") if verdict.status == "unjudged" else (ConformanceError, "FAIL")
    raise error("\n".join([f"{word} {call.name} {call.dtype} under the {profiles.name} profile", *lines]))


class Expectation:
    """The true result of a call, and the bounds that rounding explains. For several outputs, each is a tuple.

    The bounds are worst cases. They do not show the noise test, where NaN or an infinity is allowed too, nor other
    right answers: use `assert_conforms`.
    """

    def __init__(self, call: Call, profiles: Profiles) -> None:
        self._call, self._profiles = map_tensors(call, np.array), profiles
        self._pieces = list(expected(self._call, profiles.of(call.op)))

    @cached_property
    def value(self) -> Any:
        return _one_or_tuple(self._call, assembled(self._call, map(with_true_values, self._pieces), "value"))

    @cached_property
    def lo(self) -> Any:
        return _one_or_tuple(self._call, assembled(self._call, self._pieces, "lo"))

    @cached_property
    def hi(self) -> Any:
        return _one_or_tuple(self._call, assembled(self._call, self._pieces, "hi"))

    def assert_conforms(self, got: Any, *, profile: ProfileLike | None = None) -> Conformance:
        """Judge a result against the inputs as they were when the expectation was made."""
        __tracebackhide__ = True
        profiles = load_profile(profile) if profile else self._profiles
        return _assert(self._call, profiles, got, None if profile else self._pieces)


def expect(op: OpLike, *args: Any, profile: ProfileLike = "standard", **kwargs: Any) -> Expectation:
    return Expectation(bound_call(op, args, kwargs), load_profile(profile))


def assert_conforms(op: OpLike, got: Any, *args: Any, profile: ProfileLike = "standard", **kwargs: Any) -> Conformance:
    """Raise ConformanceError unless `got` is a result that a correct kernel could give for this call."""
    __tracebackhide__ = True
    (call, originals), profiles = _bound_and_originals(op, args, kwargs), load_profile(profile)
    if name := overlapped_input(call, originals, [got] if _is_nested_list(call, got) else results_in(call, got)):
        raise ConformanceError(
            f"cannot judge {call.name}: the result shares memory with {name}, so the kernel may have overwritten it. "
            "Call opgold.expect(...) before the kernel runs, and give the result to its assert_conforms"
        )
    return _assert(call, profiles, got)
