# ModuleOps: the gradients of convolutions. A tensor whose own gradient is wanted gives only its shape.

conv1d_x_backward:
  function: conv_x_backward
  summary: The gradient of a convolution's input.
  formula: y[n, c, i*stride - padding + t*dilation] += weight[o, c, t] * output_grad[n, o, i], from y = 0
  params:
    x: &shape_only {type: tensor, dtypes: [floats], data: normal, inert: Only its shape counts.}
    weight: &tensor {type: tensor, dtypes: [floats]}
    output_grad: *tensor
    stride: &steps {type: ints, at_least: 1, default: 1}
    padding: &padding {type: ints, at_least: 0, default: 0}
    dilation: *steps
    groups: &groups {type: int, at_least: 1, default: 1}
  constraints: &on_one [{has_windows_on: [1, output_grad]}, {burn_tensors: [x, weight, output_grad]}]
  mixes: {over_the_image: output_grad}
  cases:
    shapes:
      - {x: [A, B, N], weight: [C, B, 3], output_grad: [A, C, N], padding: [1]}
      - {x: [A, B, 3], weight: [N, B, 2], output_grad: [A, N, 2]}
      - {x: [A, g*B, N*s+(k-1)*d], weight: [g*C, B, k], output_grad: [A, g*C, N], stride: [s], dilation: [d], groups: g}
      - {x: [A, B, 2*N], weight: [B, 1, 4], output_grad: [A, B, N], stride: [2], padding: [1], groups: B}
    data: &data [whole, spike, wide, tiny, nan, inf]
    work: {under_taps: 1}
    grain: 4
  examples: [{x: [[[0, 0, 0, 0]]], weight: [[[1, 10]]], output_grad: [[[1, 2]]], stride: 2, y: [[[1, 10, 2, 20]]]}]

conv2d_x_backward:
  like: conv1d_x_backward
  constraints: &on_two [{has_windows_on: [2, output_grad]}, {burn_tensors: [x, weight, output_grad]}]
  cases:
    shapes:
      - {x: [1, B, H, N], weight: [C, B, 3, 3], output_grad: [1, C, H, N], padding: [1, 1]}
      - {x: [A, B, 2, 3], weight: [N, B, 1, 1], output_grad: [A, N, 2, 3]}
      - {x: [A, 2*g, N*s+(k-1)*d, 2*t+(w-1)*e], weight: [g*C, 2, k, w], output_grad: [A, g*C, N, 2], stride: [s, t],
         dilation: [d, e], groups: g}
      - {x: [A, B, 4, 2*N], weight: [B, 1, 3, 2], output_grad: [A, B, 2, N], stride: [2, 2], padding: [1, 0], groups: B}
    grain: 8
  examples: [{x: [[[[0, 0, 0]]]], weight: [[[[1, 10]]]], output_grad: [[[[1, 2]]]], y: [[[[1, 12, 20]]]]}]

conv3d_x_backward:
  like: conv1d_x_backward
  constraints: &on_three [{has_windows_on: [3, output_grad]}, {burn_tensors: [x, weight, output_grad]}]
  cases:
    shapes:
      - {x: [1, B, 2, H, N], weight: [C, B, 1, 3, 3], output_grad: [1, C, 2, H, N], padding: [0, 1, 1]}
      - {x: [A, 2*g, N*s+(k-1)*d, 3, 4], weight: [g*C, 2, k, 2, 2], output_grad: [A, g*C, N, 1, 2], stride: [s, 1, 2],
         dilation: [d, 2, 1], groups: g}
    grain: 16
  examples: [{x: [[[[[0]], [[0]], [[0]]]]], weight: [[[[[1]], [[10]]]]], output_grad: [[[[[1]], [[2]]]]], y: [[[[[1]], [[12]], [[20]]]]]}]

conv1d_weight_backward: &of_weight
  like: conv1d_x_backward
  function: conv_weight_backward
  summary: The gradient of a convolution's weight.
  formula: y[o, c, t] = sum_{n, i} output_grad[n, o, i] * x[n, c, i*stride - padding + t*dilation]
  params: {x: *tensor, weight: *shape_only, output_grad, stride, padding, dilation, groups}
  examples: [{x: [[[1, 2, 3]]], weight: [[[0, 0]]], output_grad: [[[1, 10]]], y: [[[21, 32]]]}]
conv2d_weight_backward:
  <<: *of_weight
  like: conv2d_x_backward
  examples: [{x: [[[[1, 2, 3]]]], weight: [[[[0, 0]]]], output_grad: [[[[1, 10]]]], y: [[[[21, 32]]]]}]
conv3d_weight_backward:
  <<: *of_weight
  like: conv3d_x_backward
  examples: [{x: [[[[[1, 2, 3]]]]], weight: [[[[[0, 0]]]]], output_grad: [[[[[1, 10]]]]], y: [[[[[21, 32]]]]]}]

conv1d_bias_backward:
  function: conv_bias_backward
  summary: The gradient of a convolution's bias.
  formula: y[o] = sum_{n, i} output_grad[n, o, i]
  params: {x: *shape_only, bias: *shape_only, output_grad: *tensor}
  constraints: [{of_rank: [3, x, output_grad]}, {one_dtype: [bias, output_grad]}]
  mixes: {over_the_image: output_grad}
  cases:
    shapes: [{x: [A, 1, N], bias: [C], output_grad: [A, C, N]}, {x: [N, 1, 3], bias: [C], output_grad: [N, C, 3]}]
    data: [sums]
    work: {elements: []}
  examples: [{x: [[[0, 0]]], bias: [0, 0], output_grad: [[[1, 2], [3, 4]]], y: [3, 7]}]
conv2d_bias_backward:
  like: conv1d_bias_backward
  constraints: [{of_rank: [4, x, output_grad]}, {one_dtype: [bias, output_grad]}]
  cases: {shapes: [{x: [A, 1, H, N], bias: [C], output_grad: [A, C, H, N]}, {x: [N, 1, 2, 3], bias: [C], output_grad: [N, C, 2, 3]}]}
  examples: [{x: [[[[0, 0]]]], bias: [0, 0], output_grad: [[[[1, 2]], [[3, 4]]]], y: [3, 7]}]
conv3d_bias_backward:
  like: conv1d_bias_backward
  constraints: [{of_rank: [5, x, output_grad]}, {one_dtype: [bias, output_grad]}]
  cases: {shapes: [{x: [A, 1, 2, H, N], bias: [C], output_grad: [A, C, 2, H, N]}]}
  examples: [{x: [[[[[0, 0]]]]], bias: [0, 0], output_grad: [[[[[1, 2]]], [[[3, 4]]]]], y: [3, 7]}]
conv_transpose1d_bias_backward: {like: conv1d_bias_backward}
conv_transpose2d_bias_backward: {like: conv2d_bias_backward}
conv_transpose3d_bias_backward: {like: conv3d_bias_backward}

conv_transpose1d_x_backward:
  function: conv_transpose_x_backward
  summary: The gradient of a transposed convolution's input.
  formula: y[n, c, i] = sum_{o, t} weight[c, o, t] * output_grad[n, o, i*stride - padding + t*dilation]
  params:
    {weight: *tensor, output_grad: *tensor, stride: *steps, padding: *padding, padding_out: *padding, dilation: *steps, groups: *groups}
  constraints: [{has_windows_on: [1, output_grad]}, {burn_tensors: [weight, output_grad]}]
  mixes: {over_the_image: output_grad}
  cases:
    shapes:
      - {weight: [B, C, 4], output_grad: [A, C, 2*N], stride: [2], padding: [1]}
      - {weight: [B, N, 2], output_grad: [A, N, 4]}
      - {weight: [g*B, C, k], output_grad: [A, g*C, N*s+(k-1)*d], stride: [s], padding_out: [s-1], dilation: [d], groups: g}
    data: *data
    work: {under_taps: 2}
    grain: 8
  examples: [{weight: [[[1, 10]]], output_grad: [[[1, 2, 3, 4]]], padding_out: 1, y: [[[21, 32]]]}]

conv_transpose2d_x_backward:
  like: conv_transpose1d_x_backward
  constraints: [{has_windows_on: [2, output_grad]}, {burn_tensors: [weight, output_grad]}]
  cases:
    shapes:
      - {weight: [B, C, 3, 3], output_grad: [1, C, 4, 2*N], stride: [2, 2], padding: [1, 1], padding_out: [1, 1]}
      - {weight: [2*g, C, k, 2], output_grad: [A, g*C, N*s+(k-1)*d, t+2], stride: [s, t], padding_out: [s-1, 0],
         dilation: [d, 1], groups: g}
    grain: 16
  examples: [{weight: [[[[1, 10]]]], output_grad: [[[[1, 2, 3]]]], y: [[[[21, 32]]]]}]

conv_transpose3d_x_backward:
  like: conv_transpose1d_x_backward
  constraints: [{has_windows_on: [3, output_grad]}, {burn_tensors: [weight, output_grad]}]
  cases:
    shapes:
      - {weight: [B, C, 1, 2, 4], output_grad: [1, C, 2, 3, 2*N], stride: [1, 1, 2], padding: [0, 0, 1]}
      - {weight: [2*g, C, k, 1, 2], output_grad: [A, g*C, N*s+(k-1)*d, 3, 2], stride: [s, 2, 1],
         padding_out: [s-1, 0, 0], dilation: [d, 1, 1], groups: g}
    grain: 16
  examples: [{weight: [[[[[1, 10]]]]], output_grad: [[[[[1, 2, 3]]]]], y: [[[[[21, 32]]]]]}]

conv_transpose1d_weight_backward: &of_transposed_weight
  like: conv_transpose1d_x_backward
  function: conv_transpose_weight_backward
  summary: The gradient of a transposed convolution's weight.
  formula: y[c, o, t] = sum_{n, i} x[n, c, i] * output_grad[n, o, i*stride - padding + t*dilation]
  params: {x: *tensor, weight: *shape_only, output_grad, stride, padding, padding_out, dilation, groups}
  constraints: *on_one
  cases:
    shapes:
      - {x: [A, B, N+1], weight: [B, C, 4], output_grad: [A, C, 2*N+2], stride: [2], padding: [1]}
      - {x: [A, B, 3], weight: [B, N, 2], output_grad: [A, N, 4]}
      - {x: [A, g*B, N+1], weight: [g*B, C, k+1], output_grad: [A, g*C, N*s+s+k*d], stride: [s], padding_out: [s-1],
         dilation: [d], groups: g}
  examples: [{x: [[[1, 10]]], weight: [[[0, 0]]], output_grad: [[[1, 2, 3]]], y: [[[21, 32]]]}]
conv_transpose2d_weight_backward:
  <<: *of_transposed_weight
  like: conv_transpose2d_x_backward
  constraints: *on_two
  cases:
    shapes:
      - {x: [1, B, 2, N+1], weight: [B, C, 3, 3], output_grad: [1, C, 4, 2*N+2], stride: [2, 2], padding: [1, 1], padding_out: [1, 1]}
      - {x: [A, 2*g, N+1, 2], weight: [2*g, C, k+1, 2], output_grad: [A, g*C, N*s+s+k*d, t+2], stride: [s, t],
         padding_out: [s-1, 0], dilation: [d, 1], groups: g}
  examples: [{x: [[[[1, 10]]]], weight: [[[[0, 0]]]], output_grad: [[[[1, 2, 3]]]], y: [[[[21, 32]]]]}]
conv_transpose3d_weight_backward:
  <<: *of_transposed_weight
  like: conv_transpose3d_x_backward
  constraints: *on_three
  cases:
    shapes:
      - {x: [1, B, 2, 2, N+1], weight: [B, C, 2, 2, 4], output_grad: [1, C, 3, 3, 2*N+2], stride: [1, 1, 2], padding: [0, 0, 1]}
      - {x: [A, 2*g, N+1, 2, 2], weight: [2*g, C, k+1, 2, 2], output_grad: [A, g*C, N*s+s+k*d, 4, 3], stride: [s, 2, 1],
         padding_out: [s-1, 0, 0], dilation: [d, 1, 1], groups: g}
  examples: [{x: [[[[[1, 10]]]]], weight: [[[[[0, 0]]]]], output_grad: [[[[[1, 2, 3]]]]], y: [[[[[21, 32]]]]]}]

deform_conv2d_backward:
  like: deform_conv2d
  function: deform_conv2d_backward
  summary: The gradients of deform_conv2d. Those of mask and bias come only where these are given.
  formula: grads = [x_grad, offset_grad, weight_grad, mask_grad, bias_grad]
  params:
    {x, offset, weight, mask, bias: {<<: *shape_only, default: null}, output_grad: {<<: *tensor, data: normal}, stride, padding,
     dilation, weight_groups, offset_groups}
  returns: ["grads[]"]
  cases:
    shapes:
      - {x: [A, 2, 3, N], offset: [A, 12, 2, N], weight: [C, 2, 2, 3], output_grad: [A, C, 2, N], padding: [0, 1]}
      - {x: [A, N, 3, k+2], offset: [A, 4*k, 2, 3], weight: [C, N, 2, k], mask: [A, 2*k, 2, 3], bias: [C], output_grad: [A, C, 2, 3]}
      - {x: [2, 6, 2*N, 3], offset: [2, 12, N, 2], weight: [2*C, 3, 2, 1], mask: [2, 6, N, 2], output_grad: [2, 2*C, N, 2],
         stride: [2, 2], padding: [1, 0], dilation: [2, 1], weight_groups: 2, offset_groups: 3}
    data: [spike, whole, wide]
    grain: 64
  examples:
    - {x: [[[[1, 2], [3, 4]]]], offset: [[[[0.5]], [[0.5]]]], weight: [[[[2]]]], output_grad: [[[[1]]]], stride: 2,
       grads: [[[[[0.5, 0.5], [0.5, 0.5]]]], [[[[4]], [[2]]]], [[[[2.5]]]]]}
