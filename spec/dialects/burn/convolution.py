"""Transposed convolutions, and the gradients of all convolutions."""

from typing import Any

from opgold.spec.composite import Core, Value
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ShapeError
from opgold.spec.rules.ops.burn_modules import require_shape


def _options(core: Core, *names: str) -> dict[str, Any]:
    return {name: core.call[name] for name in names or ("stride", "padding", "dilation", "groups")}


def _core_takes_padding_out(core: Core) -> bool:
    """It takes less than the stride or the dilation. burn's backends other than tch take any."""
    axes = zip(*_options(core, "padding_out", "stride", "dilation").values(), strict=True)
    return all(extra < max(stride, dilation) for extra, stride, dilation in axes)


def _margins(padding: Shape, padding_out: Shape, sign: int) -> list[int]:
    """For `constant_pad`: between the result of a transposed convolution and that with neither padding."""
    return [
        sign * n for crop, extra in zip(padding[::-1], padding_out[::-1], strict=True) for n in (-crop, extra - crop)
    ]


def conv_transpose(
    core: Core, x: Value, weight: Value, bias: Value | None, padding: Shape, padding_out: Shape
) -> Value:
    if _core_takes_padding_out(core):
        return core.conv_transpose(x, weight, bias, output_padding=padding_out, **_options(core))
    whole = core.conv_transpose(x, weight, **_options(core, "stride", "dilation", "groups"))
    y = core.constant_pad(whole, _margins(padding, padding_out, 1))
    require_shape(core.call, "bias", y.shape[1:2])
    return y if bias is None else core.add(y, core.reshape(bias, [-1, *[1] * len(padding)]))


def conv_x_backward(core: Core, x: Value, weight: Value, output_grad: Value) -> Value:
    return core.conv_backward(output_grad, x, weight, gradients="x", **_options(core))


def conv_weight_backward(core: Core, x: Value, weight: Value, output_grad: Value) -> Value:
    return core.conv_backward(output_grad, x, weight, gradients="weight", **_options(core))


def conv_bias_backward(core: Core, output_grad: Value) -> Value:
    require_shape(core.call, "bias", output_grad.shape[1:2])
    return core.sum(output_grad, [0, *range(2, output_grad.ndim)])


def conv_transpose_x_backward(core: Core, weight: Value, output_grad: Value) -> Value:
    y = core.conv(output_grad, weight, **_options(core))
    axes = zip(
        output_grad.shape[2:],
        weight.shape[2:],
        *_options(core, "stride", "padding", "padding_out", "dilation").values(),
        strict=True,
    )
    for axis, (length, size, stride, padding, extra, dilation) in enumerate(axes, 2):
        steps, rest = divmod(length + 2 * padding - extra - (size - 1) * dilation - 1, stride)
        if steps < 0 or rest:
            raise ShapeError(core.call.name, "output_grad", f"has length {length} on axis {axis}, which no input gives")
        y = core.narrow(y, axis, 0, steps + 1)
    return y


def conv_transpose_weight_backward(
    core: Core, x: Value, weight: Value, output_grad: Value, padding: Shape, padding_out: Shape
) -> Value:
    options = _options(core) | {"output_padding": padding_out}
    if not _core_takes_padding_out(core):
        output_grad = core.constant_pad(output_grad, _margins(padding, padding_out, -1))
        options = _options(core, "stride", "dilation", "groups")
    return core.conv_transpose_backward(output_grad, x, weight, gradients="weight", **options)


def deform_conv2d_backward(core: Core, output_grad: Value, weight_groups: int) -> list[Value]:
    given = _options(core, "x", "weight", "offset", "mask", "bias", "stride", "padding", "dilation", "offset_groups")
    x_grad, weight_grad, offset_grad, *others = core.deform_conv_backward(output_grad, groups=weight_groups, **given)
    return [x_grad, offset_grad, weight_grad, *others]
