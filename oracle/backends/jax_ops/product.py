from opgold.oracle.backends.jax_ops import Array, activated, jnp, plain, promoted
from opgold.spec.dtypes import Shape

dot, inner, outer, kron = (plain(jnp, name) for name in ("dot", "inner", "outer", "kron"))


def matmul(x: Array, other: Array, activation: str | None, transpose_a: bool, transpose_b: bool) -> Array:
    factors = (jnp.matrix_transpose(y) if flag else y for y, flag in ((x, transpose_a), (other, transpose_b)))
    return activated(plain(jnp, "matmul")(*factors), activation)


def mm(x: Array, other: Array, activation: str | None) -> Array:
    return matmul(x, other, activation, False, False)


def linear(x: Array, weight: Array, activation: str | None) -> Array:
    return activated(inner(x, weight), activation)


bmm = mv = mm


def tensordot(x: Array, b: Array, dims_a: Shape, dims_b: Shape) -> Array:
    promoted(x, b)
    if [x.shape[axis] for axis in dims_a] != [b.shape[axis] for axis in dims_b]:
        raise NotImplementedError("JAX does not broadcast paired axes")
    return jnp.tensordot(x, b, (dims_a, dims_b))


def einsum(equation: str, tensors: list[Array]) -> Array:
    return jnp.einsum(equation, *tensors)


def cross(x: Array, other: Array, dim: int | None) -> Array:
    return jnp.cross(x, other, axis=x.shape.index(3) if dim is None else dim)
