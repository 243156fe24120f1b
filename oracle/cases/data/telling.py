"""Data for tensors whose shapes and dtypes a user gave. Each kind exposes faults that ordinary data hides."""

from collections.abc import Iterator

from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.data.filling import filled
from opgold.oracle.cases.data.makers import makers
from opgold.oracle.cases.data.ops.uses import uses_of
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.rules.mixing import mixing_of

# What a failure calls each pattern.
FINITE = {
    "normal": "normal", "negative": "negative", "logits": "large", "small": "small", "tiny": "tiny", "offset": "offset",
    "summable": "exactly summable", "spike": "spiked", "wide": "widely ranging", "peppered": "partly zero",
}  # fmt: skip
SPECIAL = {"nan": "partly NaN", "inf": "partly infinite", "neginf": "partly negative infinite"}


def is_free(call: Call, name: str) -> bool:
    """Whether a float parameter may hold any numbers. Running variances and probabilities may not."""
    if call.op.is_composite:
        return not any(use.data in makers() for use in uses_of(call, name))
    return call.op.params[name].data in (None, "normal")


def _doubled_like(x: Array, data: Array) -> Array:
    """A rotary table holds each number twice, in two halves or side by side, and kernels read only one of the two."""
    half, is_odd = divmod(x.shape[-1] if x.ndim else 1, 2)
    if not is_odd and (x != x[..., :1]).any():
        for one, other in ((slice(half), slice(half, None)), (slice(0, None, 2), slice(1, None, 2))):
            if (x[..., one] == x[..., other]).all():
                data[..., other] = data[..., one]
                break
    return data


def telling(call: Call, pattern: str, tensors: list[tuple[str, Array]]) -> Iterator[Array]:
    """In place of each tensor, which comes with its parameter. Special values go only into the first."""
    axes = mixing_of(call).axes
    for role, (name, x) in enumerate(tensors):
        own, mixed = "normal" if role and pattern in SPECIAL else pattern, axes.get(name) or tuple(range(x.ndim))[-1:]
        yield _doubled_like(x, filled(Draws("telling", pattern, role), own, dtype_of(x.dtype), x.shape, role, mixed))
