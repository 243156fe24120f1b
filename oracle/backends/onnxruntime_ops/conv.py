from opgold.oracle.backends.onnxruntime_ops import activated, ints, node, of_one_dtype, require_batch
from opgold.spec.dtypes import Array, Shape


def conv(
    x: Array, weight: Array, bias: Array | None, stride: Shape, padding: Shape, dilation: Shape, groups: int,
    activation: str | None,
) -> Array:  # fmt: skip
    tensors = of_one_dtype(require_batch(x, len(stride)), weight, bias)
    return activated(
        node("Conv", *tensors, strides=stride, pads=padding * 2, dilations=dilation, group=groups), activation
    )


def conv_transpose(
    x: Array, weight: Array, bias: Array | None, stride: Shape, padding: Shape, output_padding: Shape, groups: int,
    dilation: Shape, activation: str | None,
) -> Array:  # fmt: skip
    tensors = of_one_dtype(require_batch(x, len(stride)), weight, bias)
    slides = {"strides": stride, "pads": padding * 2, "dilations": dilation, "output_padding": output_padding}
    return activated(node("ConvTranspose", *tensors, outputs=1, group=groups, **slides), activation)


conv1d = conv2d = conv3d = conv
conv_transpose1d = conv_transpose2d = conv_transpose3d = conv_transpose


def deform_conv(
    x: Array, weight: Array, offset: Array, mask: Array | None, bias: Array | None, stride: Shape, padding: Shape,
    dilation: Shape, groups: int, offset_groups: int, activation: str | None,
) -> Array:  # fmt: skip
    if weight.ndim != 4:
        raise NotImplementedError("ONNX Runtime deforms only two axes")
    tensors = of_one_dtype(require_batch(x, 2), weight, offset, bias, mask)
    slides = {"strides": stride, "pads": padding * 2, "dilations": dilation}
    y = node("DeformConv", *tensors, outputs=1, group=groups, offset_group=offset_groups, **slides)
    return activated(y, activation)


def fold(x: Array, output_size: Shape, kernel_size: Shape, dilation: Shape, padding: Shape, stride: Shape) -> Array:
    sizes = ints(output_size), ints(kernel_size)
    return node("Col2Im", require_batch(x, 1), *sizes, dilations=dilation, pads=padding * 2, strides=stride)
