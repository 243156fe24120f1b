"""Rules for rotary embeddings. They read parameters by name, and pass over those that an op lacks."""

from math import prod

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ArgumentError, DataError, ShapeError
from opgold.spec.rules import constraints, defaults
from opgold.spec.rules.constraints import only_with, positive, same_dtype, same_or_compute_dtype
from opgold.spec.rules.mixing import work
from opgold.spec.rules.named_axes import refuse_given, require_axes
from opgold.spec.rules.sequences import require_within, sequence_count, spans
from opgold.spec.rules.shapes import require_rank

# Beyond it, float64 no longer holds every position.
MOST_POSITIONS = 2**53


def token_axis(call: Call) -> int:
    """Packed sequences have their tokens first."""
    return call.args.get("seq_dim", 0)


@defaults.rule
def rotated_width(call: Call) -> int:
    if "mrope_sections" in call.args:
        return 2 * sum(call["mrope_sections"])
    return prod(call.shape("x")[-1:]) if call["cos"] is None else 2 * prod(call.shape("cos")[-1:])


def require_tables(call: Call, cos: str, sin: str) -> None:
    if (call[cos] is None) != (call[sin] is None):
        missing, given = (cos, sin) if call[cos] is None else (sin, cos)
        raise ArgumentError(call.name, missing, f"is required with {given}")
    require_axes(call, sin, call.shape(cos))
    same_or_compute_dtype(call, cos, sin)


def _position_shapes(call: Call) -> list[Shape]:
    shape, axis = require_rank(call, "x", 2), token_axis(call)
    if axis == len(shape) - 1:
        raise ShapeError(call.name, "seq_dim", "must not be the last axis, which is the one that rotates")
    if "key" in call.args:
        shared = (0, axis, len(shape) - 1) if axis == 0 or len(shape) > 3 else (axis, len(shape) - 1)
        require_axes(call, "key", tuple(n if i in shared else "heads" for i, n in enumerate(shape)))
        same_dtype(call, "x", "key")
    batch = shape[0] if axis and call.shape("key" if "key" in call.args else "x")[0] == shape[0] else 1
    return [(shape[axis],), (1, shape[axis]), (batch, shape[axis])]


def _check_frequencies(call: Call) -> None:
    width, rotated = call.shape("x")[-1], call["rotary_dim"]
    if rotated % 2 or rotated > width:
        raise ArgumentError(call.name, "rotary_dim", f"must be even and at most the width {width}, but is {rotated}")
    positive(call, "theta", "scale", "beta_fast", "beta_slow")
    only_with(call, "scaling", "llama3", "low_freq_factor", "high_freq_factor")
    only_with(call, "scaling", "yarn", "beta_fast", "beta_slow")
    if call["scaling"] is None:
        refuse_given(call, "without a scaling", "scale")
    if call["scaling"] not in ("llama3", "yarn"):
        refuse_given(call, "unless scaling is llama3 or yarn", "original_max_pos")
    if not call["high_freq_factor"] > call["low_freq_factor"]:
        raise ArgumentError(call.name, "high_freq_factor", f"must exceed low_freq_factor, {call['low_freq_factor']}")
    if call["scaling"] == "yarn" and not call["theta"] > 1:
        raise ArgumentError(call.name, "theta", f"must exceed 1 for yarn, but is {call['theta']}")


@constraints.rule
def rotation_fits(call: Call) -> None:
    shapes, pairs = _position_shapes(call), call["rotary_dim"] // 2
    _check_frequencies(call)
    require_axes(call, "position_ids", *shapes)
    require_axes(call, "freq_factors", (pairs,))
    same_or_compute_dtype(call, "freq_factors")
    require_tables(call, "cos", "sin")
    if call["cos"] is not None:
        refuse_given(call, "when cos and sin are given", "theta", "scaling", "freq_factors")
        by_token = [(*shape, pairs) for shape in shapes[1:] if call["position_ids"] is None and "seq_dim" in call.args]
        table = require_axes(call, "cos", ("positions", pairs), *by_token)
        if by_token and table[-2] < (tokens := shapes[0][0]):
            raise ShapeError(call.name, "cos", f"must have a row for each of {tokens} tokens, but has {table[-2]}")
    if "cu_seqlens" in call.args:
        require_axes(call, "seqlens", (sequence_count(call, "cu_seqlens"),))
        if call["position_ids"] is not None:
            refuse_given(call, "when position_ids is given", "seqlens")


@constraints.rule
def positions_fit(call: Call) -> None:
    tabled = len(call.shape("cos")) == 2
    limit = call.shape("cos")[0] if tabled else MOST_POSITIONS
    if tabled:
        require_within(call, "position_ids", limit)
    if "cu_seqlens" in call.args:
        sequences = spans(call, "cu_seqlens", call["cu_seqlens"].tolist(), call.shape("x")[0])
        require_within(call, "seqlens", MOST_POSITIONS)
        starts = [0] * len(sequences) if call["seqlens"] is None else call["seqlens"].tolist()
        needed = max((start + len(own) for start, own in zip(starts, sequences, strict=True) if own), default=0)
        if tabled and call["position_ids"] is None and needed > limit:
            raise DataError(call.name, "cos", f"must have a row for each of {needed} positions, but has {limit}")


@constraints.rule
def streams_fit(call: Call) -> None:
    sections = call["mrope_sections"]
    require_axes(call, "position_ids", *((len(sections), *shape) for shape in _position_shapes(call)))
    if not sections or 2 * sum(sections) != call["rotary_dim"]:
        rule = f"must be one or more counts that add up to half of rotary_dim, but is {list(sections)}"
        raise ArgumentError(call.name, "mrope_sections", rule)
    _check_frequencies(call)


@work
def rotated_elements(call: Call) -> int:
    """Each passes through a dozen steps."""
    return 12 * sum(output.size for output in call.outputs)
