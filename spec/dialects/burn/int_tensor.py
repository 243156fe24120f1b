"""Integer ops, most of which serve floats and bools too. burn has no rank 0."""

from math import prod

from opgold.spec.composite import Core, Value
from opgold.spec.dtypes import F32, DType, Shape


def int_random(
    core: Core, shape: Shape, distribution: str, low: float, high: float, probability: float, mean: float, std: float,
    seed: int | None, dtype: DType,
) -> Value:  # fmt: skip
    if distribution == "bernoulli":
        return core.cast(core.bernoulli(core.full(shape, probability, "f64"), seed=seed), dtype)
    if distribution == "normal":
        standard = core.randn_like(core.zeros(shape, "f64"), seed=seed)
        return core.cast(core.add(core.mul(standard, std), mean), dtype)
    return core.randint_like(core.zeros(shape, dtype), int(low), int(high), seed=seed)


def int_arange_step(core: Core, range: list[int], step: int, dtype: DType) -> Value:
    return core.arange(range[0], max(range), step, dtype)


def int_arange(core: Core, range: list[int], dtype: DType) -> Value:
    return int_arange_step(core, range, 1, dtype)


def int_cartesian_grid(core: Core, shape: Shape, dtype: DType) -> Value:
    def coordinate(axis: int) -> Value:
        along = core.reshape(core.arange(0, shape[axis], 1, dtype), [shape[axis]] + [1] * (len(shape) - axis - 1))
        return core.broadcast_to(along, shape)

    return core.stack([coordinate(axis) for axis in range(len(shape))], -1)


def int_powf(core: Core, lhs: Value, rhs: Value) -> Value:
    return core.cast(core.pow(core.cast(lhs, rhs.dtype), rhs), lhs.dtype)


def int_powf_scalar(core: Core, lhs: Value, rhs: float) -> Value:
    return core.cast(core.pow(core.cast(lhs, F32), rhs), lhs.dtype)


def int_clamp(core: Core, tensor: Value, min: int, max: int) -> Value:
    return core.clamp_min(core.clamp_max(tensor, max), min)


def flat(core: Core, tensor: Value) -> Value:
    return core.reshape(tensor, [prod(tensor.shape)])


def int_sum_dim(core: Core, tensor: Value, dim: int) -> Value:
    return core.sum(tensor, dim, keepdim=True, dtype=tensor.dtype)


def int_prod_dim(core: Core, tensor: Value, dim: int) -> Value:
    return core.prod(tensor, dim, keepdim=True, dtype=tensor.dtype)


def int_mean_dim(core: Core, tensor: Value, dim: int) -> Value:
    total = core.cast(int_sum_dim(core, tensor, dim), "u64" if tensor.dtype.kind == "u" else "i64")
    return core.cast(core.div(total, tensor.shape[dim], "trunc"), tensor.dtype)


def _truths(core: Core, tensor: Value) -> Value:
    """The core's `any` and `all` would keep u8."""
    return core.ne(tensor, 0) if tensor.dtype.kind == "u" else tensor


def int_any_dim(core: Core, tensor: Value, dim: int) -> Value:
    return core.any(_truths(core, tensor), dim, keepdim=True)


def int_all_dim(core: Core, tensor: Value, dim: int) -> Value:
    return core.all(_truths(core, tensor), dim, keepdim=True)


def int_max_dim(core: Core, tensor: Value, dim: int) -> Value:
    return core.amax(tensor, dim, keepdim=True)


def int_min_dim(core: Core, tensor: Value, dim: int) -> Value:
    return core.amin(tensor, dim, keepdim=True)


def as_indices(core: Core, positions: Value) -> Value:
    """An integer op gives them in its tensor's own dtype, and a float op has a parameter for that."""
    args = core.call.args
    return core.cast(positions, args.get("out_dtype") or args.get("indices_dtype") or core.call.dtype)


def int_argmax(core: Core, tensor: Value, dim: int) -> Value:
    return as_indices(core, core.argmax(tensor, dim, keepdim=True))


def int_argmin(core: Core, tensor: Value, dim: int) -> Value:
    return as_indices(core, core.argmin(tensor, dim, keepdim=True))


def int_max_dim_with_indices(core: Core, tensor: Value, dim: int) -> list[Value]:
    return [int_max_dim(core, tensor, dim), int_argmax(core, tensor, dim)]


def int_min_dim_with_indices(core: Core, tensor: Value, dim: int) -> list[Value]:
    return [int_min_dim(core, tensor, dim), int_argmin(core, tensor, dim)]


def int_sum(core: Core, tensor: Value) -> Value:
    return int_sum_dim(core, flat(core, tensor), 0)


def int_prod(core: Core, tensor: Value) -> Value:
    return int_prod_dim(core, flat(core, tensor), 0)


def int_mean(core: Core, tensor: Value) -> Value:
    return int_mean_dim(core, flat(core, tensor), 0)


def int_any(core: Core, tensor: Value) -> Value:
    return int_any_dim(core, flat(core, tensor), 0)


def int_all(core: Core, tensor: Value) -> Value:
    return int_all_dim(core, flat(core, tensor), 0)


def int_max(core: Core, tensor: Value) -> Value:
    return int_max_dim(core, flat(core, tensor), 0)


def int_min(core: Core, tensor: Value) -> Value:
    return int_min_dim(core, flat(core, tensor), 0)


def int_sort_with_indices(core: Core, tensor: Value, dim: int, descending: bool) -> list[Value]:
    values, indices = core.sort(tensor, dim=dim, descending=descending)
    return [values, as_indices(core, indices)]


def int_sort(core: Core, tensor: Value, dim: int, descending: bool) -> Value:
    return core.sort(tensor, dim=dim, descending=descending)[0]


def int_argsort(core: Core, tensor: Value, dim: int, descending: bool) -> Value:
    return int_sort_with_indices(core, tensor, dim, descending)[1]


def int_max_abs_dim(core: Core, tensor: Value, dim: int) -> Value:
    return int_max_dim(core, core.abs(tensor), dim)


def int_max_abs(core: Core, tensor: Value) -> Value:
    return int_max(core, core.abs(tensor))


def int_topk(core: Core, tensor: Value, dim: int, k: int) -> Value:
    return core.topk(tensor, k, dim)[0]


def int_argtopk(core: Core, tensor: Value, dim: int, k: int) -> Value:
    return as_indices(core, core.topk(tensor, k, dim)[1])


def int_cumsum(core: Core, tensor: Value, dim: int) -> Value:
    return core.cumsum(tensor, dim, tensor.dtype)


def int_cumprod(core: Core, tensor: Value, dim: int) -> Value:
    return core.cumprod(tensor, dim, tensor.dtype)


def int_cummax(core: Core, tensor: Value, dim: int) -> Value:
    return core.cummax(tensor, dim)[0]


def int_cummin(core: Core, tensor: Value, dim: int) -> Value:
    return core.cummin(tensor, dim)[0]
