import numpy as np

from opgold.spec.call import Call, is_tensor
from opgold.spec.dtypes import Shape
from opgold.spec.errors import DTypeError
from opgold.spec.rules import constraints, shapes


@shapes.rule
def one_for_all(call: Call, *names: str) -> Shape:
    """Rank 0, from tensors that must broadcast."""
    shapes.broadcast(call, *names)
    return ()


@constraints.rule
def compared_in_dtype(call: Call, name: str) -> None:
    """Arithmetic may keep a scalar in the compute type, but f16's 0.1 must equal the scalar 0.1."""
    if call.dtype.is_half and not is_tensor(call[name]):
        with np.errstate(over="ignore"):
            call.resolve(name, float(np.asarray(call[name]).astype(call.dtype.compute).astype(call.dtype)))


@constraints.rule
def whole_scalar(call: Call, name: str) -> None:
    if isinstance(call[name], float):
        raise DTypeError(call.name, name, f"must be an integer, but is {call[name]}")
