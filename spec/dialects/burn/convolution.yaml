# ModuleOps: convolutions. The fields of ConvOptions and its like are parameters here, in the struct's order.

conv1d: &conv
  params: {x, weight, bias, stride, padding, dilation, groups}
  over: floats
  summary: Convolve along one axis.
  formula: y[n, o, i] = bias[o] + sum_{c, t} weight[o, c, t] * x[n, c, i*stride - padding + t*dilation]
  constraints: &on_one [{has_windows_on: [1, x]}]
  from: &conv1d {conv1d: [x, weight, bias, stride, padding, dilation, groups]}
  maps: *conv1d
  assumes: ["x is [batch, channels, *spatial], and weight is [out channels, channels / groups, *kernel]."]

conv2d:
  <<: *conv
  summary: Convolve along two axes.
  constraints: [{has_windows_on: [2, x]}]
  from: &conv2d {conv2d: [x, weight, bias, stride, padding, dilation, groups]}
  maps: *conv2d

conv3d:
  <<: *conv
  summary: Convolve along three axes.
  constraints: [{has_windows_on: [3, x]}]
  from: &conv3d {conv3d: [x, weight, bias, stride, padding, dilation, groups]}
  maps: *conv3d
  examples: [{x: [[[[[1, 2]], [[3, 4]]]]], weight: [[[[[1]], [[10]]]]], y: [[[[[31, 42]]]]]}]

conv_transpose1d: &transposed
  params: {x, weight, bias, stride, padding, padding_out, dilation, groups}
  over: floats
  summary: The transpose of conv1d.
  formula: y[n, o, i*stride - padding + t*dilation] += weight[c, o, t] * x[n, c, i], from y = bias
  constraints: *on_one
  from: {conv_transpose1d: [x, weight, bias, stride, padding, padding_out, groups, dilation]}
  function: conv_transpose
  assumes: ["weight is [channels, out channels / groups, *kernel]. padding_out lengthens the far end. tch refuses one that reaches the stride and the dilation."]
  examples:
    - {x: [[[1, 2]]], weight: [[[1, 10, 100]]], bias: [0.5], stride: 2, padding: 1, padding_out: 1, y: [[[10.5, 102.5, 20.5, 200.5]]]}
    - {x: [[[1, 2]]], weight: [[[1, 10]]], bias: [0.5], padding: 1, padding_out: 2, y: [[[12.5, 20.5, 0.5]]]}

conv_transpose2d:
  <<: *transposed
  summary: The transpose of conv2d.
  constraints: [{has_windows_on: [2, x]}]
  from: {conv_transpose2d: [x, weight, bias, stride, padding, padding_out, groups, dilation]}
  examples: [{x: [[[[1, 2]]]], weight: [[[[1, 10], [100, 1000]]]], y: [[[[1, 12, 20], [100, 1200, 2000]]]]}]

conv_transpose3d:
  <<: *transposed
  summary: The transpose of conv3d.
  constraints: [{has_windows_on: [3, x]}]
  from: {conv_transpose3d: [x, weight, bias, stride, padding, padding_out, groups, dilation]}
  examples: [{x: [[[[[1, 2]]]]], weight: [[[[[1]], [[10]]]]], y: [[[[[1, 2]], [[10, 20]]]]]}]

deform_conv2d:
  params: {x, offset, weight, mask, bias, stride, padding, dilation, weight_groups, offset_groups}
  summary: Convolve along two axes, with each tap moved by an offset and scaled by a mask.
  formula: y[n, o, i] = bias[o] + sum_{c, t} weight[o, c, t] * mask[n, t, i] * x(n, c, where tap t is + offset[n, t, i])
  constraints: [{has_windows_on: [2, x]}]
  from: &deformed {deform_conv: [x, weight, offset, mask, bias, stride, padding, dilation, weight_groups, offset_groups]}
  maps: *deformed
  cases: {work: {under_taps: 48}}
  assumes: ["x is interpolated linearly, with zeros outside. The channels of offset run over offset groups, then taps, then dy and dx."]
  examples:
    - {x: [[[[1, 2], [3, 4]]]], offset: [[[[0.5, 0], [0, 0.5]], [[0, -0.25], [1, 0]]]], weight: [[[[2]]]], y: [[[[4, 3.5], [8, 4]]]]}

unfold4d:
  params: {x, kernel_size, stride, padding, dilation}
  over: floats
  constraints: [{has_windows_on: [2, x]}]
  maps: {unfold: [x, kernel_size, dilation, padding, stride]}
  cases: {data: [wide, ties]}
  assumes: ["burn's default is a convolution with ones and zeros, which spreads NaN and infinities, so no case holds one."]
