"""The float ops and activations that share no mapping with an integer op."""

from opgold.spec.composite import Core, Value
from opgold.spec.dialects.burn.int_tensor import flat
from opgold.spec.dtypes import DType, Shape


def float_random(
    core: Core, shape: Shape, distribution: str, low: float, high: float, probability: float, mean: float, std: float,
    seed: int | None, dtype: DType,
) -> Value:  # fmt: skip
    if distribution == "bernoulli":
        return core.cast(core.bernoulli(core.full(shape, probability, "f64"), seed=seed), dtype)
    if distribution == "normal":
        return core.normal_(core.zeros(shape, dtype), mean, std, seed=seed)
    return core.uniform_(core.zeros(shape, dtype), low, high, seed=seed)


def float_mean_dim(core: Core, tensor: Value, dim: int) -> Value:
    return core.mean(tensor, dim, keepdim=True)


def float_mean(core: Core, tensor: Value) -> Value:
    return float_mean_dim(core, flat(core, tensor), 0)


def prelu(core: Core, tensor: Value, alpha: Value) -> Value:
    """With a further axis, since the core would lay a vector along the channels."""
    return core.squeeze(core.prelu(core.unsqueeze(tensor, 0), core.unsqueeze(alpha, 0)), [0])


def hard_sigmoid(core: Core, tensor: Value, alpha: float, beta: float) -> Value:
    return core.clamp(core.add(core.mul(tensor, alpha), beta), 0, 1)


def relu_backward(core: Core, output: Value, grad: Value) -> Value:
    return core.where(core.le(output, 0), core.zeros_like(grad), grad)


def sigmoid_backward(core: Core, output: Value, grad: Value) -> Value:
    return core.mul(core.mul(output, core.add(core.neg(output), 1)), grad)
