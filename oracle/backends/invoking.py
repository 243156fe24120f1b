"""The one function that calls a backend, and reads its outputs."""

from numbers import Number
from typing import Any

from opgold.oracle.backends.arrays import Memory, is_array, to_numpy, view_of
from opgold.oracle.backends.forks import ending_forks
from opgold.oracle.backends.interface import Backend
from opgold.oracle.judging.verdict import Answer, Verdict, failure
from opgold.spec.call import Call, map_tensors
from opgold.spec.gradients.signature import wanted_among


def outputs_of(result: Any) -> Answer:
    items = [] if result is None else list(result) if isinstance(result, tuple | list) else [result]
    for item in items:
        if not (is_array(item) or isinstance(item, Number)):
            return failure("error", f"returned a {type(item).__name__}, which is not an array")
    return [to_numpy(item) for item in items]


def gradients_of(call: Call, result: Any) -> Answer:
    """Those that a backward call asks for."""
    found = wanted_among(call, result)
    if len(found) == len(call.outputs) and (
        absent := [n for n, y in zip(call.output_names, found, strict=True) if y is None]
    ):
        return failure("missing", f"got None for {absent[0]}; `gradients` can name those that the kernel gives")
    return outputs_of(found)


def delivered(call: Call, result: Any) -> Answer:
    """Outputs that belong in a tensor of the call are read from there, whether or not the backend returns them too."""
    if call.forward:
        return gradients_of(call, result)
    count = len(call.outputs)
    outputs = outputs_of(None if count and len(call.targets) == count else result)
    if isinstance(outputs, Verdict):
        return outputs
    if len(outputs) == count:
        outputs = [y for position, y in enumerate(outputs) if position not in call.targets]
    for position, name in call.targets.items():
        outputs.insert(position, to_numpy(call[name]))
    return outputs


def in_library(call: Call, library: str) -> Call:
    """The call itself for NumPy, and otherwise the call on copies of its tensors."""
    return call if library == "numpy" else map_tensors(call, lambda x: Memory(view_of(x), library).tensor)


def invoke(backend: Backend, call: Call) -> Answer:
    """The call's tensors are in the backend's library. Whatever the backend raises is left to the caller."""
    with ending_forks():
        try:
            return delivered(call, backend.run(call))
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # PyO3 gives each Rust module its own, which is no Exception.
                raise
            raise RuntimeError(f"Rust panicked: {error}").with_traceback(error.__traceback__) from None
