from opgold.oracle.backends.jax_ops import Array, activated, nn
from opgold.spec.dtypes import Shape


def layer_norm(x: Array, normalized_shape: Shape, eps: float, activation: str | None) -> Array:
    return activated(nn.standardize(x, tuple(range(-len(normalized_shape), 0)), epsilon=eps), activation)
