from opgold.oracle.backends.torch_ops import F, Tensor

Ints = tuple[int, ...]


def avg_pool(
    x: Tensor, kernel_size: Ints, stride: Ints, padding: Ints, ceil_mode: bool, count_include_pad: bool,
    divisor_override: int | None = None,
) -> Tensor:  # fmt: skip
    if divisor_override and len(kernel_size) == 1:
        raise NotImplementedError("PyTorch's avg_pool1d has no divisor_override")
    function, divisor = getattr(F, f"avg_pool{len(kernel_size)}d"), [divisor_override] if divisor_override else []
    return function(x, kernel_size, stride, padding, ceil_mode, count_include_pad, *divisor)


def max_pool(x: Tensor, kernel_size: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool) -> Tensor:
    return getattr(F, f"max_pool{len(kernel_size)}d")(x, kernel_size, stride, padding, dilation, ceil_mode)


def max_pool_with_indices(
    x: Tensor, kernel_size: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool
) -> Tensor:
    return getattr(F, f"max_pool{len(kernel_size)}d_with_indices")(x, kernel_size, stride, padding, dilation, ceil_mode)


def adaptive_avg_pool(x: Tensor, output_size: Ints) -> Tensor:
    return getattr(F, f"adaptive_avg_pool{len(output_size)}d")(x, output_size)


def adaptive_max_pool(x: Tensor, output_size: Ints) -> Tensor:
    return getattr(F, f"adaptive_max_pool{len(output_size)}d")(x, output_size)


avg_pool1d = avg_pool2d = avg_pool3d = avg_pool
max_pool1d = max_pool2d = max_pool3d = max_pool
max_pool1d_with_indices = max_pool2d_with_indices = max_pool3d_with_indices = max_pool_with_indices
adaptive_avg_pool1d = adaptive_avg_pool2d = adaptive_avg_pool3d = adaptive_avg_pool
adaptive_max_pool1d = adaptive_max_pool2d = adaptive_max_pool3d = adaptive_max_pool
