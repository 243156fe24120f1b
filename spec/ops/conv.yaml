conv:
  summary: Correlate filters with 1 to 3 spatial axes, in any padding mode, with an optional bias and activation.
  formula: &correlation
    y[n, o, i] = activation(bias[o] + sum_{c, t} weight[o, c, t] * x[n, c, i*stride - padding + t*dilation]),
    with c running over the input channels of o's group
  params:
    x: &operand {type: tensor, dtypes: [numbers]}
    weight: *operand
    bias: &bias {type: tensor, dtypes: [numbers], default: null, data: normal}
    stride: &steps {type: ints, at_least: 1, default: 1}
    padding: &padding {type: ints, at_least: 0, default: 0}
    dilation: *steps
    groups: &groups {type: int, at_least: 1, default: 1}
    mode: &mode {type: enum, among: [constant, reflect, replicate, circular], default: constant}
    value: &value {type: scalar, default: 0}
    activation: &activation {type: enum, among: [activations], default: null}
  outputs:
    y: {shape: {convolved: weight}, dtype: &own {first_of: x}}
  constraints:
    - &one_dtype {same_dtype: [x, weight, bias]}
    - &float_activation {only_for: [activation, floats]}
    - &constant_value {only_with: [mode, constant, value]}
    - &value_fits {no_higher_kind: value}
  mixes: &filters {under_filters: [x, weight]}
  cases:
    shapes:
      - {x: [A, B, N], weight: [C, B, 3], padding: [1]}
      - {x: [2, N, 3, 4], weight: [C, N, 2, 3], padding: [1, 2]}
      - {x: [A, 2*g, N+2, 2*k], weight: [g*C, 2, 2, k+1], bias: [g*C], stride: [2, 1], padding: [2, 3], dilation: [3, 2],
         groups: g}
      - {x: [2, 3, 2, N], weight: [C, 2, 2, 1, k], stride: [1, 2, s], padding: [2, 1, k//2]}
    data: &data [summable, spike, fine, wide, tiny, huge, nan, inf, neginf]
    dtypes: &dtypes [floats, i32, i64, complex64]
    work: &work {convolving: weight}
    grain: 2
  assumes:
    - &layout x is [batch, channels, *spatial], with or without the batch axis, which alone may be empty. The weight is
      [out channels, channels / groups, *kernel], and is not flipped.
    - &per_axis stride, padding and dilation have one value, or one for each spatial axis. Both ends are padded alike.
    - &arithmetic All tensors have one dtype, and integers wrap. A zero of the padding may be skipped, or may turn an
      infinite weight into NaN.
    - &modes The modes are those of pad. reflect pads by less than the axis's length, and circular by at most that.
  examples:
    - {x: [[1, 2, 3]], weight: [[[1, 10, 100]]], padding: 1, mode: reflect, y: [[212, 321, 232]]}
    - {x: [[1, 2, 3]], weight: [[[1, 10, 100]]], padding: 1, mode: circular, y: [[213, 321, 132]]}
    - {x: [[1, 2, 3]], weight: [[[1, 10, 100]]], padding: 1, value: 5, y: [[215, 321, 532]]}
    - {x: [[1, 2]], weight: [[[1]]], padding: 2, mode: reflect, raises: padding may pad by at most 1}

conv1d:
  summary: Correlate filters with one spatial axis, with an optional bias and activation.
  formula: *correlation
  params: &params
    {x: *operand, weight: *operand, bias: *bias, stride: *steps, padding: *padding, dilation: *steps, groups: *groups,
     activation: *activation}
  outputs:
    y: {shape: {convolved: [weight, 1]}, dtype: *own}
  constraints: &constraints [*one_dtype, *float_activation]
  mixes: *filters
  cases:
    shapes:
      - {x: [A, B, N], weight: [C, B, 3], padding: [1]}
      - {x: [A, N, 3], weight: [C, N, 2]}
      - {x: [A, g*B, N+(k-1)*d], weight: [g*C, B, k], bias: [g*C], stride: [s], padding: [p-1], dilation: [d],
         groups: g}
      - {x: [A, B, N], weight: [B, 1, 4], bias: [B], padding: [3], groups: B}
      - {x: [B, N+6], weight: [C, B, 4], stride: [3], dilation: [2]}
    data: *data
    dtypes: *dtypes
    work: *work
  assumes: &assumes [*layout, *per_axis, *arithmetic]
  examples:
    - {x: [[[1, 2, 3, 4, 5]]], weight: [[[1, 10]]], stride: 2, padding: 1, dilation: 2, y: [[[20, 42, 4]]]}
    - {x: [[1, 2], [3, 4]], weight: [[[2]], [[-1]]], bias: [1, 3.5], groups: 2, activation: relu, y: [[3, 5], [0.5, 0]]}
    - {x: [[1], [2]], weight: [[[1]]], raises: x must have 1 channels}

conv2d:
  summary: Correlate filters with two spatial axes, with an optional bias and activation.
  formula: *correlation
  params: *params
  outputs:
    y: {shape: {convolved: [weight, 2]}, dtype: *own}
  constraints: *constraints
  mixes: *filters
  cases:
    shapes:
      - {x: [1, B, H, N], weight: [C, B, 3, 3], padding: [1, 1]}
      - {x: [A, N, 2, 3], weight: [C, N, 1, 1]}
      - {x: [A, 2*g, N+(k-1)*d, 4+(w-1)*e], weight: [g*C, 2, k, w], bias: [g*C], stride: [s, t], padding: [p-1, q-1],
         dilation: [d, e], groups: g}
      - {x: [A, B, 4, N], weight: [B, 1, 3, 3], bias: [B], stride: [2, 2], padding: [1, 1], groups: B}
      - {x: [N, 4, 5], weight: [C, N, 2, 3], dilation: [2, 1]}
      - {x: [1, 3, 5, N], weight: [2, 3, 7, 7], stride: [2, 2], padding: [3, 3]}
    data: *data
    dtypes: *dtypes
    work: *work
    grain: 2
  assumes: *assumes
  examples:
    - {x: [[[[1, 2, 3], [4, 5, 6]]]], weight: [[[[1, 0], [0, 10]]]], bias: [0.5], y: [[[[51.5, 62.5]]]]}
    - {as: i32, x: [[[1, 2], [3, 4]]], weight: [[[[2]]]], stride: [1, 2], padding: [0, 1], y: [[[0, 4], [0, 8]]]}
    - {x: [[[1]]], weight: [[[[1, 1]]]], raises: x must have room for a window that spans 2}

conv3d:
  summary: Correlate filters with three spatial axes, with an optional bias and activation.
  formula: *correlation
  params: *params
  outputs:
    y: {shape: {convolved: [weight, 3]}, dtype: *own}
  constraints: *constraints
  mixes: *filters
  cases:
    shapes:
      - {x: [1, B, 2, 2, N], weight: [C, B, 2, 3, 3], padding: [0, 1, 1]}
      - {x: [A, N, 2, 2, 4], weight: [C, N, 2, 2, 2], stride: [2, 2, 2]}
      - {x: [2, 2*g, N+(k-1)*d, 3, 3*w-1], weight: [g*C, 2, k, 1, w], bias: [g*C], stride: [s, 2, t], padding: [p-1, 1, 0],
         dilation: [d, 1, 3], groups: g}
      - {x: [B, 3, N, 2], weight: [B, 1, 3, 3, 1], padding: [1, 2, 0], dilation: [1, 2, 1], groups: B}
    data: *data
    dtypes: *dtypes
    work: *work
    grain: 4
  assumes: *assumes
  examples:
    - {x: [[[[1, 2]], [[3, 4]], [[5, 6]]]], weight: [[[[[1]], [[10]]]]], y: [[[[31, 42]], [[53, 64]]]]}

conv_transpose:
  summary: The transpose of a convolution over 1 to 3 spatial axes, with an optional bias and activation.
  formula: &spreading
    y[n, o, j] = activation(bias[o] + sum_{c, i, t} weight[c, o, t] * x[n, c, i]), over the i and t with
    i*stride - padding + t*dilation = j, and the input channels c of o's group
  params: &transposed_params
    {x: *operand, weight: *operand, bias: *bias, stride: *steps, padding: *padding, output_padding: *padding,
     groups: *groups, dilation: *steps, activation: *activation}
  outputs:
    y: {shape: {convolved_back: weight}, dtype: *own}
  constraints: *constraints
  mixes: &transposed_filters {under_filters: [x, weight, 1]}
  cases:
    shapes:
      - &upsampling {x: [A, B, N], weight: [B, C, 4], stride: [2], padding: [1]}
      - &deep {x: [A, N, 2, 2], weight: [N, C, 2, 2], stride: [2, 1]}
      - &volume {x: [1, 2*g, N+1, 2, 1], weight: [2*g, C, 2, 1, k], bias: [g*C], stride: [s, 2, 1], padding: [1, 0, 0],
                 output_padding: [s-1, 1, 0], groups: g, dilation: [d, 1, 2]}
    data: *data
    dtypes: &transposed_dtypes [floats, i64, complex64]
    work: &transposed_work {convolving_back: weight}
    grain: 2
  assumes: &transposed_assumes
    - x is [batch, channels, *spatial], with or without the batch axis, which alone may be empty. The weight is
      [channels, out channels / groups, *kernel].
    - padding crops both ends of the result. output_padding lengthens its far end, by less than the stride or dilation.
    - All tensors have one dtype, and integers wrap. A kernel may put zeros between the inputs, which turn an infinite
      weight into NaN.
  examples:
    - {x: [[1, 2]], weight: [[[1, 10, 100]]], stride: 2, y: [[1, 10, 102, 20, 200]]}
    - {x: [[1]], weight: [[[1]]], output_padding: 1, raises: output_padding must be below the stride or dilation}

conv_transpose1d:
  summary: The transpose of a convolution over one spatial axis, with an optional bias and activation.
  formula: *spreading
  params: *transposed_params
  outputs:
    y: {shape: {convolved_back: [weight, 1]}, dtype: *own}
  constraints: *constraints
  mixes: *transposed_filters
  cases:
    shapes:
      - *upsampling
      - {x: [A, N, 3], weight: [N, C, 2]}
      - {x: [A, g*B, N+2], weight: [g*B, C, k], bias: [g*C], stride: [s], padding: [p//2], output_padding: [s//2],
         groups: g, dilation: [d]}
      - {x: [B, N], weight: [B, 1, 3], stride: [3], padding: [2], output_padding: [2], groups: B, dilation: [2]}
    data: *data
    dtypes: *transposed_dtypes
    work: *transposed_work
  assumes: *transposed_assumes
  examples:
    - {x: [[[1, 2]]], weight: [[[1, 10, 100]]], bias: [0.5], stride: 2, padding: 1, output_padding: 1,
       y: [[[10.5, 102.5, 20.5, 200.5]]]}

conv_transpose2d:
  summary: The transpose of a convolution over two spatial axes, with an optional bias and activation.
  formula: *spreading
  params: *transposed_params
  outputs:
    y: {shape: {convolved_back: [weight, 2]}, dtype: *own}
  constraints: *constraints
  mixes: *transposed_filters
  cases:
    shapes:
      - {x: [1, B, 2, N], weight: [B, C, 3, 3], stride: [2, 2], padding: [1, 1], output_padding: [1, 1]}
      - *deep
      - {x: [A, 2*g, N+2, 2], weight: [2*g, C, k, w], bias: [g*C], stride: [s, t], padding: [p//2, 0],
         output_padding: [s//2, t-1], groups: g, dilation: [d, 1]}
      - {x: [B, 3, N], weight: [B, 1, 2, 3], padding: [2, 1], groups: B, dilation: [3, 2]}
    data: *data
    dtypes: *transposed_dtypes
    work: *transposed_work
    grain: 4
  assumes: *transposed_assumes
  examples:
    - {x: [[[1, 2]]], weight: [[[[1, 10], [100, 1000]]]], y: [[[1, 12, 20], [100, 1200, 2000]]]}

conv_transpose3d:
  summary: The transpose of a convolution over three spatial axes, with an optional bias and activation.
  formula: *spreading
  params: *transposed_params
  outputs:
    y: {shape: {convolved_back: [weight, 3]}, dtype: *own}
  constraints: *constraints
  mixes: *transposed_filters
  cases:
    shapes:
      - {x: [1, B, 1, 2, N], weight: [B, C, 2, 2, 3], stride: [2, 1, 2], padding: [0, 1, 1]}
      - {x: [A, N, 2, 1, 2], weight: [N, C, 2, 2, 1]}
      - *volume
      - {x: [B, 2, N, 2], weight: [B, 1, 1, 2, 2], stride: [1, 1, 3], output_padding: [0, 0, 2], groups: B,
         dilation: [1, 2, 1]}
    data: *data
    dtypes: *transposed_dtypes
    work: *transposed_work
    grain: 4
  assumes: *transposed_assumes
  examples:
    - {x: [[[[1]], [[2]]]], weight: [[[[[1]], [[10]]]]], dilation: 2, y: [[[[1]], [[2]], [[10]], [[20]]]]}

deform_conv:
  summary: A convolution whose every tap is moved by an offset of its own, and scaled by a mask.
  formula:
    y[n, o, i] = activation(bias[o] + sum_{c, t} weight[o, c, t] * mask[n, t, i] * x(n, c, p)), where
    p = i*stride - padding + t*dilation + offset[n, t, i], and x is interpolated linearly, with zeros outside
  params:
    x: &floats {type: tensor, dtypes: [floats]}
    weight: *floats
    offset: {type: tensor, dtypes: [floats], data: tap_offsets}
    mask: {type: tensor, dtypes: [floats], default: null, data: scale}
    bias: {type: tensor, dtypes: [floats], default: null, data: normal}
    stride: *steps
    padding: *padding
    dilation: *steps
    groups: *groups
    offset_groups: *groups
    activation: *activation
  outputs:
    y: {shape: {convolved_at_offsets: [weight, offset, mask]}, dtype: *own}
  constraints:
    - same_dtype: [x, weight, offset, mask, bias]
  mixes: *filters
  cases:
    shapes:
      - {x: [A, 2, 3, N], weight: [C, 2, 2, 3], offset: [A, 12, 2, N], padding: [0, 1]}
      - {x: [A, N, 3, k+2], weight: [C, N, 2, k], offset: [A, 4*k, 2, 3], mask: [A, 2*k, 2, 3], bias: [C]}
      - {x: [2, 6, 2*N, 3], weight: [2*C, 3, 2, 1], offset: [2, 12, N, 2], mask: [2, 6, N, 2], stride: [2, 2],
         padding: [1, 0], dilation: [2, 1], groups: 2, offset_groups: 3}
      - {x: [A, 4, N], weight: [C, 4, 3], offset: [A, 6, N], padding: [1], offset_groups: 2}
      - {x: [2, 2, 3, N], weight: [C, 2, 1, 2, 1], offset: [6, 2, 2, N], mask: [2, 2, 2, N]}
      - {x: [1, g*o, N+d, 2+(w-1)*e], weight: [g*C, o, 2, w], offset: [1, 4*o*w, (N+2*p-3)//s+1, (2*q-1)//t+1],
         stride: [s, t], padding: [p-1, q-1], dilation: [d, e], groups: g, offset_groups: o}
    data: [spike, whole, wide, nan, inf]
    work: {convolving: [weight, 12]}
    grain: 16
  assumes:
    - *layout
    - The meaning is that of ONNX's DeformConv and torchvision's deform_conv2d, on 1 to 3 spatial axes. The channels of
      offset run over offset groups, then taps, then axes (dy before dx), and those of mask over groups, then taps.
    - A tap whose offset is not finite leaves its outputs unjudged.
  examples:
    - {x: [[[1, 2], [3, 4]]], weight: [[[[2]]]], offset: [[[0.5, 0], [0, 0.5]], [[0, -0.25], [1, 0]]],
       y: [[[4, 3.5], [8, 4]]]}
    - {x: [[10, 20]], weight: [[[1, 1]]], offset: [[-0.5], [-0.5]], mask: [[1], [2]], bias: [1], y: [[36]]}
    - {x: [[10, 20]], weight: [[[1, 1]]], offset: [[0]], raises: "offset must have shape [2, 1]"}

unfold:
  summary: Copy each sliding window into a column, which is also known as im2col.
  formula: y[n, (c, t), i] = x[n, c, i*stride - padding + t*dilation]
  params:
    x: {type: tensor, dtypes: [all]}
    kernel_size: &extents {type: ints, at_least: 1}
    dilation: *steps
    padding: *padding
    stride: *steps
    mode: *mode
    value: *value
  outputs:
    y: {shape: {unfolded_blocks: [x, kernel_size]}, dtype: *own}
  constraints: [*constant_value, *value_fits]
  cases:
    shapes:
      - {x: [A, B, 3, N], kernel_size: [2, 3], padding: [1, 1]}
      - {x: [A, N, 4, 5], kernel_size: [2, 2], dilation: [1, 3], padding: [0, 2], stride: [2, 1]}
      - {x: [B, N+(k-1)*d, 4], kernel_size: [k, j], dilation: [d, 1], padding: [p-1, q-1], stride: [s, t]}
      - {x: [A, 2, 3, N, 2], kernel_size: [2, 1, 2], padding: [1, 0, 1], stride: [2, s, 1]}
    data: [movement]
    dtypes: [floats, i64, u8, complex64]
    work: &block_work {moving_blocks: []}
    grain: 4
  assumes:
    - This is torch.nn.functional.unfold, not the view that PyTorch's method of that name gives.
    - &blocks There are two spatial axes, or three if three sizes are given. The batch axis is optional.
    - *modes
  examples:
    - {x: [[[[1, 2, 3], [4, 5, 6]]]], kernel_size: 2, y: [[[1, 2], [2, 3], [4, 5], [5, 6]]]}
    - {x: [[[1, 2]]], kernel_size: [1, 2], padding: [0, 1], mode: replicate, y: [[1, 1, 2], [1, 2, 2]]}

fold:
  summary: Add each column back onto the window that it stands for, which is also known as col2im.
  formula: y[n, c, j] = sum_{i, t} x[n, (c, t), i], over the i and t with i*stride - padding + t*dilation = j
  params:
    x: *operand
    output_size: *extents
    kernel_size: *extents
    dilation: *steps
    padding: *padding
    stride: *steps
    mode: *mode
    value: *value
  outputs:
    y: {shape: {folded_blocks: [x, output_size, kernel_size]}, dtype: *own}
  constraints: [*value_fits]
  cases:
    shapes:
      - {x: [A, 6*B, 2*N], output_size: [5, N], kernel_size: [2, 3], padding: [1, 1], stride: [4, 1]}
      - {x: [A, 4*N, 12], output_size: [4, 5], kernel_size: [2, 2], dilation: [1, 3], padding: [0, 2], stride: [2, 1]}
      - {x: [2*k*B, 3*N], output_size: [(N-1)*s+(k-1)*d+1, 4], kernel_size: [k, 2], dilation: [d, 1], stride: [s, 1]}
      - {x: [A, 8, 6*N], output_size: [3, N, 2], kernel_size: [2, 1, 2], padding: [1, 0, 1], stride: [2, 1, 1]}
      - {x: [A, k*j, (N+2*p-2)*(W+2*q-2)], output_size: [(N+2*p-3)*s+(k-1)*d+3-2*p, (W+2*q-3)*t+(j-1)*e+3-2*q],
         kernel_size: [k, j], dilation: [d, e], padding: [p-1, q-1], stride: [s, t]}
    data: [whole, wide, tiny, huge, nan, infs]
    dtypes: [floats, i64, complex64]
    work: *block_work
    grain: 4
  assumes:
    - *blocks
    - It is the transpose of unfold. Taps in the padding are dropped in constant mode, and otherwise added to the
      element that the padding repeats.
    - An element that no window covers is value, in every mode.
  examples:
    - {x: [[1, 2], [10, 20]], output_size: [1, 3], kernel_size: [1, 2], y: [[[1, 12, 20]]]}
    - {x: [[1, 2, 3]], output_size: [1, 3], kernel_size: 1, padding: [0, 1], stride: 2, mode: reflect, value: 9,
       y: [[[9, 6, 9]]]}
    - {x: [[1, 2, 3]], output_size: [1, 2], kernel_size: 1, raises: x must have a column for each of the 2 windows}
