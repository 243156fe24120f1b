"""Rules for filtering and drawing the next token."""

from math import inf

import numpy as np

from opgold.spec.call import Call, is_tensor
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ArgumentError, DataError, ShapeError
from opgold.spec.regions import ALL, Region
from opgold.spec.rules import constraints, mixing, shapes
from opgold.spec.rules.mixing import Mixing, Part, cut_by, reading

# The value that turns each setting off.
NEUTRAL = {"top_k": 0, "top_p": 1, "min_p": 0, "temperature": 1}
_RANGES = {"top_p": (1, "in [0, 1]"), "min_p": (1, "in [0, 1]"), "temperature": (inf, "finite and not negative")}


def takes_logits(call: Call) -> bool:
    return call.op.name.endswith("logits")


@shapes.rule
def one_per_row(call: Call, x: str) -> Shape:
    return call.shape(x)[:-1]


def _require_in_range(call: Call, name: str, error: type[ArgumentError | DataError]) -> None:
    values, (most, wording) = np.asarray(call[name]).astype(np.float64), _RANGES[name]
    if (wrong := values[~((values >= 0) & (values <= most) & (values < inf))]).size:
        raise error(call.name, name, f"must be {wording}, but {'holds' if error is DataError else 'is'} {wrong[0]:g}")


@constraints.rule
def filters_fit(call: Call) -> None:
    *rows, tokens = shapes.require_rank(call, "x", 1)
    if not tokens:
        raise ShapeError(call.name, "x", "must have at least one token in a row")
    if isinstance(call["top_k"], float):
        raise ArgumentError(call.name, "top_k", f"must be an integer, but is {call['top_k']}")
    for name in (name for name in NEUTRAL if call.args.get(name) is not None):
        shapes.require_broadcast_to(call, name, tuple(rows))
        if name in _RANGES:
            constraints.same_or_compute_dtype(call, name)
            if not is_tensor(call[name]):
                _require_in_range(call, name, ArgumentError)


@constraints.rule
def filters_in_range(call: Call) -> None:
    for name, _ in call.tensors():
        if name in _RANGES:
            _require_in_range(call, name, DataError)


@constraints.rule
@np.errstate(invalid="ignore")
def rows_of_logits(call: Call, x: str) -> None:
    if (wrong := call[x][~(call[x] < inf)]).size:
        raise DataError(call.name, x, f"must hold only finite logits and -inf, but holds {wrong[0]}")
    if not (call[x] > -inf).any(-1).all():
        raise DataError(call.name, x, "must have a finite logit in every row")


@constraints.rule
@np.errstate(invalid="ignore")
def rows_of_probabilities(call: Call, x: str) -> None:
    if (wrong := call[x][~((call[x] >= 0) & (call[x] < inf))]).size:
        raise DataError(call.name, x, f"must be finite and not negative, but holds {wrong[0]}")
    if not (call[x] > 0).any(-1).all():
        raise DataError(call.name, x, "must have a positive probability in every row")


def _some_rows(call: Call, wanted: Region) -> Part:
    rows = wanted[:-1]
    reads = reading(call, x=(*rows, ALL), top_k=rows, top_p=rows, min_p=rows)
    return Part([(*rows, ALL)], reads, placement={"first_row": [cut.start for cut in rows]})


@mixing.rule
def among_tokens(call: Call) -> Mixing:
    return cut_by(_some_rows, call, axes={"x": (len(call.shape("x")) - 1,)})
