from collections.abc import Callable

from opgold.oracle.backends.onnxruntime_ops import ints, node, require_axis, require_float
from opgold.spec.dtypes import Array, Shape


def _reduced(kind: str, x: Array, dims: Shape, keepdim: bool) -> Array:
    return node(f"Reduce{kind}", x, ints(dims) if dims and x.ndim else None, keepdims=int(keepdim))


def _require_own_total(x: Array) -> Array:
    if x.dtype.kind in "iub" and x.dtype != "int64":
        raise NotImplementedError("ONNX totals integers in their own dtype")
    return x


def _reducing(kind: str, require: Callable[[Array], Array] = lambda x: x) -> Callable[..., Array]:
    return lambda x, dims, keepdim: _reduced(kind, require(x), dims, keepdim)


def _position(kind: str) -> Callable[..., Array]:
    def function(x: Array, dims: Shape, keepdim: bool) -> Array:
        if len(dims or x.shape) != 1:
            raise NotImplementedError("ONNX takes one axis")
        return node(kind, require_axis(x), axis=(*dims, 0)[0], keepdims=int(keepdim))

    return function


sum, prod = (_reducing(kind, _require_own_total) for kind in ("Sum", "Prod"))
mean, logsumexp = (_reducing(kind, require_float) for kind in ("Mean", "LogSumExp"))
amax, amin = map(_reducing, ("Max", "Min"))
argmax, argmin = map(_position, ("ArgMax", "ArgMin"))


def norm(x: Array, p: float, dims: Shape, keepdim: bool) -> Array:
    if p not in (1, 2):
        raise NotImplementedError("ONNX has the 1-norm and the 2-norm")
    return _reduced(f"L{p:g}", require_float(x), dims, keepdim)


def cumsum(x: Array, dim: int) -> Array:
    return node("CumSum", require_axis(_require_own_total(x)), ints(dim))
