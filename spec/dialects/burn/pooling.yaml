# ModuleOps: pooling and resampling.

avg_pool2d:
  params: {x, kernel_size, stride, padding, count_include_pad, ceil_mode}
  constraints: &on_two [{has_windows_on: [2, x]}]
  maps: {avg_pool2d: [x, kernel_size, stride, padding, ceil_mode, count_include_pad]}
  assumes: &sliding
    - padding is at most half of kernel_size, as on tch.
    - With ceil_mode, a last window must start before the trailing padding, as on tch. burn's other backends keep one that
      does not, though it holds no element.
  examples: [{x: [[[[1, 2, 3], [4, 5, 6]]]], kernel_size: 2, stride: 1, y: [[[[3, 4]]]]}]

avg_pool1d:
  params:
    x:
    kernel_size: &size {type: int, at_least: 1}
    stride: *size
    padding: &padding {type: int, at_least: 0, default: 0}
    count_include_pad:
    ceil_mode:
  constraints: &on_one [{of_rank: [3, x]}]
  maps: {avg_pool1d: [x, kernel_size, stride, padding, ceil_mode, count_include_pad]}
  mixes: &image {over_the_image: x}
  cases: &on_a_line
    shapes:
      - {x: [A, B, N+1], kernel_size: 3, stride: 2, padding: 1}
      - {x: [A, B, N], kernel_size: N, stride: 1}
      - {x: [A, N, 7], kernel_size: 2, stride: 2, ceil_mode: true}
      - {x: [1, B, N+k], kernel_size: k, stride: s, padding: k//2, ceil_mode: true}
    work: {under_taps: 4}
  assumes: *sliding
  examples: [{x: [[[3, 6, 9]]], kernel_size: 3, stride: 2, padding: 1, count_include_pad: false, y: [[[4.5, 7.5]]]}]

adaptive_avg_pool2d:
  params: {x, output_size}
  constraints: *on_two
  maps: {adaptive_avg_pool2d: [x, output_size]}
  examples: [{x: [[[[1, 2], [3, 6]]]], output_size: [1, 3], y: [[[[2, 3, 4]]]]}]

adaptive_avg_pool1d:
  params: {x, output_size: *size}
  constraints: *on_one
  maps: {adaptive_avg_pool1d: [x, output_size]}
  mixes: *image
  cases:
    shapes: [{x: [A, B, N], output_size: 3}, {x: [A, N, 7], output_size: 1}, {x: [1, B, C], output_size: N}]
    work: {weighing: 16}
  examples: [{x: [[[1, 2, 6]]], output_size: 2, y: [[[1.5, 4]]]}]

max_pool2d:
  params: {x, kernel_size, stride, padding, dilation, ceil_mode}
  over: floats
  constraints: *on_two
  maps: {max_pool2d: [x, kernel_size, stride, padding, dilation, ceil_mode]}
  cases: &ranked {data: [ties, spike, negative, wide, huge]}
  assumes: &picking
    - padding is at most half of kernel_size, and ceil_mode follows tch, as in avg_pool2d.
    - NaN wins. burn's backends differ on NaN and on a window of nothing but -inf, so no case holds either.
  examples: [{x: [[[[1, 2, 3], [6, 5, 4]]]], kernel_size: 2, stride: 1, y: [[[[6, 5]]]]}]

max_pool1d:
  params: {x, kernel_size: *size, stride: *size, padding: *padding, dilation: {type: int, at_least: 1, default: 1}, ceil_mode}
  over: floats
  constraints: *on_one
  maps: {max_pool1d: [x, kernel_size, stride, padding, dilation, ceil_mode]}
  mixes: *image
  cases: {<<: [*on_a_line, *ranked]}
  assumes: *picking
  examples: [{x: [[[1, 9, 3, 2]]], kernel_size: 2, stride: 1, dilation: 2, y: [[[3, 9]]]}]

max_pool2d_with_indices:
  like: max_pool2d
  summary: The largest element of each window, and where it is in its channel, in row-major order. Ties go to the first.
  maps: {max_pool2d_with_indices: [x, kernel_size, stride, padding, dilation, ceil_mode]}
  returns: &both [output, indices]
  judge: {any_nan_of_the_window: x}
  examples: [{x: [[[[1, 2, 3], [6, 5, 4]]]], kernel_size: 2, stride: 1, output: [[[[6, 5]]]], indices: {i64: [[[[3, 4]]]]}}]

max_pool1d_with_indices:
  like: max_pool1d
  summary: The largest element of each window, and where it is in its channel. Ties go to the first.
  maps: {max_pool1d_with_indices: [x, kernel_size, stride, padding, dilation, ceil_mode]}
  returns: *both
  judge: {any_nan_on_one_axis: x}
  examples: [{x: [[[1, 9, .nan, 2]]], kernel_size: 2, stride: 1, dilation: 2, output: [[[.nan, 9]]], indices: {i64: [[[2, 1]]]}}]

interpolate:
  summary: Resize an image.
  formula: y[n, c, i, j] = x[n, c] read at the place that matches (i, j)
  params:
    x: {type: tensor, dtypes: [floats]}
    output_size: {type: ints, at_least: 1}
    mode: {type: enum, among: [bilinear, nearest, bicubic, lanczos3]}
    align_corners: {type: bool, default: true}
  constraints: *on_two
  mixes: *image
  cases:
    shapes:
      - {x: [1, B, 3, N], output_size: [5, 2*N//3+1]}
      - {x: [A, 2, N+2, 7], output_size: [N//2+k, 10], mode: bicubic}
      - {x: [A, N, 4, 3], output_size: [8, 6], mode: nearest}
      - {x: [1, B, H, W], output_size: [C, N], mode: bilinear}
      - {x: [1, 2, 9, N], output_size: [k, 2*N+1], mode: lanczos3}
    data: [spike, constant, wide, huge]
    work: {weighing: 48}
    grain: 32
  assumes:
    - The fields of InterpolateOptions are parameters here. As there, align_corners is on by default.
    - nearest reads floor(i * length / size), whatever align_corners is. bicubic is Keys's filter with a = -0.75.
    - lanczos3 is never stretched. It drops the taps outside the image, and scales the rest to sum to 1.
  examples:
    - {x: [[[[0, 6]]]], output_size: [1, 4], mode: bilinear, y: [[[[0, 2, 4, 6]]]]}
    - {x: [[[[1, 2, 3]]]], output_size: [1, 5], mode: nearest, y: [[[[1, 1, 2, 2, 3]]]]}
    - {x: [[[[2, 6]]]], output_size: [1, 3], mode: lanczos3, y: [[[[2, 4, 6]]]]}

avg_pool2d_backward:
  like: avg_pool2d
  function: avg_pool_backward
  summary: &of_average The gradient of an average pooling.
  formula: &shares y[j] = the sum of grad[i] / count over the windows i that hold j
  params:
    x: &shape_only {type: tensor, dtypes: [floats], data: normal, inert: Only its shape counts.}
    grad: &tensor {type: tensor, dtypes: [floats]}
    kernel_size:
    stride:
    padding:
    count_include_pad:
    ceil_mode: &counted {type: bool, default: false, inert: The shape of grad already says how many windows there are.}
  constraints: &with_grad [{has_windows_on: [2, x]}, {burn_tensors: [x, grad]}]
  mixes: &of_grad {over_the_image: grad}
  cases:
    shapes:
      - {x: [1, B, 2*H, 2*N], grad: [1, B, H, N], kernel_size: [3, 3], stride: [2, 2], padding: [1, 1]}
      - {x: [A, N, 5, 4], grad: [A, N, 3, 2], kernel_size: [2, 3], stride: [2, 2], ceil_mode: true}
      - {x: [A, 2, N*s+k-1, 3], grad: [A, 2, N, 1], kernel_size: [k, 3], stride: [s, t]}
    data: &spread [whole, spike, wide, tiny, nan, inf]
    work: {under_taps: 4}
  examples: [{x: [[[[0, 0, 0]]]], grad: [[[[2, 4]]]], kernel_size: [1, 2], stride: 1, y: [[[[1, 3, 2]]]]}]

avg_pool1d_backward:
  like: avg_pool1d
  function: avg_pool_backward
  summary: *of_average
  formula: *shares
  params: {x: *shape_only, grad: *tensor, kernel_size, stride, padding, count_include_pad, ceil_mode: *counted}
  constraints: &line_with_grad [{of_rank: [3, x]}, {burn_tensors: [x, grad]}]
  mixes: *of_grad
  cases:
    shapes:
      - {x: [A, B, 2*N], grad: [A, B, N], kernel_size: 3, stride: 2, padding: 1}
      - {x: [A, N, 7], grad: [A, N, 4], kernel_size: 2, stride: 2, ceil_mode: true}
      - {x: [1, B, N*s+k-1], grad: [1, B, N], kernel_size: k, stride: s}
    data: *spread
  examples: [{x: [[[0, 0, 0]]], grad: [[[2, 4]]], kernel_size: 2, stride: 1, y: [[[1, 3, 2]]]}]

adaptive_avg_pool2d_backward:
  function: adaptive_avg_pool_backward
  summary: The gradient of an adaptive average pooling.
  formula: *shares
  params: {x: *shape_only, grad: *tensor}
  constraints: *with_grad
  mixes: *of_grad
  cases:
    shapes:
      - {x: [1, B, H, N], grad: [1, B, 2, 3]}
      - {x: [A, N, 7, 7], grad: [A, N, 1, 1]}
      - {x: [A, B, H, W], grad: [A, B, C, N]}
    data: *spread
    work: {weighing: 16}
    grain: 8
  examples: [{x: [[[[0, 0, 0]]]], grad: [[[[2, 4]]]], y: [[[[1, 3, 2]]]]}]

adaptive_avg_pool1d_backward:
  like: adaptive_avg_pool2d_backward
  constraints: *line_with_grad
  cases: {shapes: [{x: [A, B, N], grad: [A, B, 3]}, {x: [A, N, 7], grad: [A, N, 1]}, {x: [1, B, C], grad: [1, B, N]}]}
  examples: [{x: [[[0, 0, 0]]], grad: [[[2, 4]]], y: [[[1, 3, 2]]]}]

max_pool2d_with_indices_backward:
  function: max_pool_backward
  summary: The gradient of a max pooling, from the indices that it gave.
  formula: y[j] = the sum of output_grad[i] over the windows i with indices[i] = j
  params:
    x: *shape_only
    kernel_size: {type: ints, at_least: 1, inert: &told The indices already say where each maximum is.}
    stride: {type: ints, at_least: 1, default: null, inert: *told}
    padding: {type: ints, at_least: 0, default: 0, inert: *told}
    dilation: {type: ints, at_least: 1, default: 1, inert: *told}
    ceil_mode: {type: bool, default: false, inert: *told}
    output_grad: *tensor
    indices: {type: tensor, dtypes: [indices], promoted: false, data: places_in_windows}
  constraints: [{has_windows_on: [2, x]}, {one_for_each_window: [x, output_grad, indices]}]
  data_constraints: [{are_places_in: [indices, x]}]
  cases:
    shapes:
      - {x: [1, B, 2*H, 2*N], kernel_size: [3, 3], stride: [2, 2], padding: [1, 1], output_grad: [1, B, H, N], indices: [1, B, H, N]}
      - {x: [A, N, 5, 6], kernel_size: [2, 2], stride: [2, 1], dilation: [1, 2], ceil_mode: true, output_grad: [A, N, 3, 4],
         indices: [A, N, 3, 4]}
      - {x: [A, 2, N*s+k-1, 3], kernel_size: [k, 3], stride: [s, 1], output_grad: [A, 2, N, 1], indices: [A, 2, N, 1]}
    data: *spread
    grain: 4
  examples:
    - {x: [[[[1, 9, 2]]]], kernel_size: [1, 2], stride: 1, output_grad: [[[[3, 4]]]], indices: {i64: [[[[1, 1]]]]}, y: [[[[0, 7, 0]]]]}

max_pool1d_with_indices_backward:
  like: max_pool2d_with_indices_backward
  params:
    x:
    kernel_size: {<<: *size, inert: *told}
    stride: {<<: *size, inert: *told}
    padding: {<<: *padding, inert: *told}
    dilation: {<<: *size, default: 1, inert: *told}
    ceil_mode:
    output_grad:
    indices:
  constraints: [{of_rank: [3, x]}, {one_for_each_window: [x, output_grad, indices]}]
  cases:
    shapes:
      - {x: [A, B, 2*N], kernel_size: 3, stride: 2, padding: 1, output_grad: [A, B, N], indices: [A, B, N]}
      - {x: [A, N, 8], kernel_size: 2, stride: 2, dilation: 2, ceil_mode: true, output_grad: [A, N, 4], indices: [A, N, 4]}
      - {x: [1, B, N*s+k-1], kernel_size: k, stride: s, output_grad: [1, B, N], indices: [1, B, N]}
  examples: [{x: [[[1, 9, 2]]], kernel_size: 2, stride: 1, output_grad: [[[3, 4]]], indices: {i64: [[[1, 1]]]}, y: [[[0, 7, 0]]]}]

interpolate_backward:
  like: interpolate
  function: interpolate_backward
  summary: The gradient of interpolate.
  formula: y[j] = sum_i grad[i] * the weight that result i gave to x[j]
  params: {x: *shape_only, grad: *tensor, output_size, mode: {type: enum, among: [bilinear, nearest, bicubic]}, align_corners}
  constraints: *with_grad
  mixes: *of_grad
  cases:
    shapes:
      - {x: [1, B, 3, N], grad: [1, B, 5, 2*N//3+1], output_size: [5, 2*N//3+1]}
      - {x: [A, 2, N+2, 7], grad: [A, 2, N//2+k, 10], output_size: [N//2+k, 10], mode: bicubic}
      - {x: [A, N, 4, 3], grad: [A, N, 8, 6], output_size: [8, 6], mode: nearest}
      - {x: [1, B, H, W], grad: [1, B, C, N], output_size: [C, N], mode: bilinear}
  assumes: [No backend of burn has a gradient for lanczos3.]
  examples: [{x: [[[[0, 0]]]], grad: [[[[1, 2, 4]]]], output_size: [1, 3], mode: bilinear, y: [[[[2, 5]]]]}]
