from opgold.oracle.backends.jax_ops import Array, activated, lax
from opgold.spec.dtypes import Shape


def conv(
    x: Array, weight: Array, stride: Shape, padding: Shape, dilation: Shape, groups: int, activation: str | None
) -> Array:
    if x.ndim != weight.ndim:
        raise NotImplementedError("JAX needs a batch axis")
    sides = [(each, each) for each in padding]
    y = lax.conv_general_dilated(x, weight, stride, sides, rhs_dilation=dilation, feature_group_count=groups)
    return activated(y, activation)


conv1d = conv2d = conv3d = conv
