from typing import Any

from opgold.oracle.backends.jax_ops import Array, jnp, nn, require_axis
from opgold.oracle.backends.numpy_ops.index import as_in_pytorch
from opgold.spec.rules.shapes import with_extent


def _require_whole_lines(x: Array, dim: int, index: Array) -> None:
    if with_extent(require_axis(x).shape, dim, 0) != with_extent(require_axis(index).shape, dim, 0):
        raise NotImplementedError("JAX needs an index as long as x on the other axes")


def gather(x: Array, dim: int, index: Array) -> Array:
    _require_whole_lines(x, dim, index)
    return jnp.take_along_axis(x, index, dim)


def take(x: Array, index: Array) -> Array:
    return jnp.take(x, index)


def take_along_dim(x: Array, index: Array, dim: int | None) -> Array:
    return jnp.take_along_axis(require_axis(x), index.ravel() if dim is None else index, dim)


def index_select(x: Array, dim: int, index: Array) -> Array:
    return jnp.take(require_axis(x), index.ravel(), dim)


def embedding(x: Array, weight: Array) -> Array:
    return jnp.take(weight, x, 0)


def index(x: Array, indices: list[Any]) -> Array:
    return jnp.asarray(x)[as_in_pytorch(indices)]


def index_put(x: Array, indices: list[Any], value: Any, accumulate: bool) -> Array:
    place = jnp.asarray(x).at[as_in_pytorch(indices)]
    return place.add(value) if accumulate else place.set(value)


def _slices(x: Array, dim: int, indices: Array) -> Any:
    return jnp.asarray(require_axis(x)).at[(slice(None),) * (dim % x.ndim) + (indices.ravel(),)]


def index_add(x: Array, dim: int, indices: Array, src: Array) -> Array:
    return _slices(x, dim, indices).add(src)


def index_copy(x: Array, dim: int, indices: Array, src: Array) -> Array:
    return _slices(x, dim, indices).set(src)


def index_fill(x: Array, dim: int, indices: Array, value: Any) -> Array:
    return _slices(x, dim, indices).set(value)


def scatter(x: Array, dim: int, index: Array, src: Any) -> Array:
    _require_whole_lines(x, dim, index)
    if jnp.shape(src) not in ((), index.shape):
        raise NotImplementedError("JAX needs values in the index's shape")
    return jnp.put_along_axis(x, index, src, dim, inplace=False)


def put(x: Array, index: Array, source: Array) -> Array:
    return jnp.put(x.reshape(-1), index, source, inplace=False).reshape(x.shape)


def fill_diagonal(x: Array, fill_value: complex) -> Array:
    return jnp.fill_diagonal(x, fill_value, inplace=False)


def masked_select(x: Array, mask: Array) -> Array:
    return jnp.extract(*jnp.broadcast_arrays(mask, x))


def nonzero(x: Array) -> Array:
    return jnp.argwhere(x)


def one_hot(x: Array, num_classes: int) -> Array:
    if num_classes < 0:
        raise NotImplementedError("JAX needs the number of classes")
    return nn.one_hot(x, num_classes, dtype="int64")
