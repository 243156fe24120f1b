from typing import Any

from opgold.oracle.backends.torch_ops import F, Tensor, activated

Ints = tuple[int, ...]


def _padded(x: Tensor, padding: Ints, mode: str, value: Any) -> tuple[Tensor, Any]:
    """As PyTorch's modules do, pad first unless it is with zeros. Also returns the padding that is left to do."""
    if mode == "constant" and not value:
        return x, padding
    if isinstance(value, complex):
        raise NotImplementedError("PyTorch pads only with real numbers")
    return F.pad(x, [side for each in reversed(padding) for side in (each, each)], mode, value or None), 0


def conv(
    x: Tensor, weight: Tensor, bias: Tensor, stride: Ints, padding: Ints, dilation: Ints, groups: int,
    activation: str | None, mode: str = "constant", value: Any = 0,
) -> Tensor:  # fmt: skip
    x, padding = _padded(x, padding, mode, value)
    return activated(
        getattr(F, f"conv{weight.ndim - 2}d")(x, weight, bias, stride, padding, dilation, groups), activation
    )


def conv1d(
    x: Tensor, weight: Tensor, bias: Tensor, stride: Ints, padding: Ints, dilation: Ints, groups: int,
    activation: str | None,
) -> Tensor:  # fmt: skip
    return conv(x, weight, bias, stride, padding, dilation, groups, activation)


def conv_transpose(
    x: Tensor, weight: Tensor, bias: Tensor, stride: Ints, padding: Ints, output_padding: Ints, groups: int,
    dilation: Ints, activation: str | None,
) -> Tensor:  # fmt: skip
    function = getattr(F, f"conv_transpose{weight.ndim - 2}d")
    return activated(function(x, weight, bias, stride, padding, output_padding, groups, dilation), activation)


conv2d = conv3d = conv1d
conv_transpose1d = conv_transpose2d = conv_transpose3d = conv_transpose


def _require_planar(kernel_size: Ints) -> None:
    if len(kernel_size) > 2:
        raise NotImplementedError("PyTorch folds and unfolds only two axes")


def unfold(x: Tensor, kernel_size: Ints, dilation: Ints, padding: Ints, stride: Ints, mode: str, value: Any) -> Tensor:
    _require_planar(kernel_size)
    x, padding = _padded(x, padding, mode, value)
    return F.unfold(x, kernel_size, dilation, padding, stride)


def fold(x: Tensor, output_size: Ints, kernel_size: Ints, dilation: Ints, padding: Ints, stride: Ints) -> Tensor:
    _require_planar(kernel_size)
    return F.fold(x, output_size, kernel_size, dilation, padding, stride)
