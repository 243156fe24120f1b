"""Give a backward kernel what its forward pass would have saved."""

from collections.abc import Collection

from opgold.oracle.backends.arrays import Memory, to_numpy, view_of
from opgold.oracle.judging.expectation import true_values
from opgold.spec.binding import saving_call
from opgold.spec.call import Call, map_tensors, meta_of
from opgold.spec.dtypes import Array
from opgold.spec.gradients.signature import SAVED, saved_names


def saved_tensors(call: Call, names: Collection[str] | None = None) -> dict[str, Array]:
    """From the reference, rounded to their dtypes: all, or those of these names, unless the call has them already."""
    wanted = [name for name in saved_names(call.op) if call[name] is None and (names is None or name in names)]
    on_host = map_tensors(call, to_numpy) if wanted and call.forward else None
    return {name: true_values(saving_call(on_host, name), exact=False)[0] for name in wanted} if on_host else {}


def with_saved(call: Call, names: Collection[str] | None, library: str) -> Call:
    found = saved_tensors(call, names)
    own = call.on({name: Memory(view_of(x), library).tensor for name, x in found.items()})
    own.saved = {**call.saved, **{name.removeprefix(SAVED): meta_of(x) for name, x in found.items()}}
    return own
