avg_pool:
  summary: The mean of each window over 1 to 3 spatial axes.
  formula: &mean y[i] = sum_t x[i*stride - padding + t] / count, with zeros in the padding
  params: &average
    x: &floats {type: tensor, dtypes: [floats]}
    kernel_size: &size {type: ints, at_least: 1}
    stride: &stride {type: ints, at_least: 1, default: null}
    padding: &padding {type: ints, at_least: 0, default: 0}
    ceil_mode: &ceil {type: bool, default: false}
    count_include_pad: {type: bool, default: true}
    divisor_override: {type: int, default: null, tries: [3]}
  outputs:
    y: {shape: {pooled: kernel_size}, dtype: &own {first_of: x}}
  constraints: &divisor [{nonzero_divisor: divisor_override}]
  mixes: &windows {under_windows: [x, kernel_size]}
  cases:
    shapes:
      - {x: [A, B, N+1], kernel_size: [3], stride: [2], padding: [1]}
      - {x: [A, N, 5, 5], kernel_size: [2, 3], padding: [1, 1], ceil_mode: true}
      - {x: [B, 3, N+k, 4], kernel_size: [2, k, 3], stride: [1, s, 2], padding: [0, k//2, 1]}
    data: &summed [summable, spike, wide, tiny, huge, nan, infs]
    work: &work {pooling: []}
    grain: 16
  assumes:
    - &layout x is [batch, channels, *spatial], with or without the batch axis, which alone may be empty.
    - &rank There is a spatial axis for each size given. A single size stands for every axis after the second.
    - &sliding stride is kernel_size by default, and padding is at most half of it. With ceil_mode a last window may
      overhang, provided that it starts before the trailing padding.
    - &count The count includes the padding unless count_include_pad is false, and never what overhangs it.
  examples:
    - {x: [[[[1, 2], [3, 4]]]], kernel_size: 2, divisor_override: 5, y: [[[[2]]]]}
    - {x: [[1, 2]], kernel_size: 2, padding: 2, raises: padding must be at most half}

avg_pool1d:
  summary: The mean of each window over one spatial axis.
  formula: *mean
  params:
    x: *floats
    kernel_size: *size
    stride: *stride
    padding: *padding
    ceil_mode: *ceil
    count_include_pad: {type: bool, default: true}
  outputs:
    y: {shape: {pooled: [kernel_size, 1]}, dtype: *own}
  mixes: *windows
  cases:
    shapes:
      - {x: [A, B, N+1], kernel_size: [3], stride: [2], padding: [1]}
      - {x: [A, B, N], kernel_size: [N]}
      - {x: [A, N, 7], kernel_size: [2], ceil_mode: true}
      - {x: [B, N+k], kernel_size: [k], stride: [s], padding: [k//2], ceil_mode: true}
    data: *summed
    work: *work
    grain: 4
  assumes:
    - *layout
    - *sliding
    - *count
  examples:
    - {x: [[1, 2, 3, 4, 5]], kernel_size: 2, ceil_mode: true, y: [[1.5, 3.5, 5]]}
    - {x: [[3, 6, 9]], kernel_size: 3, stride: 2, padding: 1, y: [[3, 5]]}
    - {x: [[3, 6, 9]], kernel_size: 3, stride: 2, padding: 1, count_include_pad: false, y: [[4.5, 7.5]]}

avg_pool2d:
  summary: The mean of each window over two spatial axes.
  formula: *mean
  params: *average
  outputs:
    y: {shape: {pooled: [kernel_size, 2]}, dtype: *own}
  constraints: *divisor
  mixes: *windows
  cases:
    shapes:
      - {x: [1, B, H, N+1], kernel_size: [3, 3], stride: [2, 2], padding: [1, 1]}
      - {x: [A, N, 5, 5], kernel_size: [2, 3], padding: [1, 1], ceil_mode: true}
      - {x: [A, B, N, 3], kernel_size: [N, 3]}
      - {x: [B, N+k, 6], kernel_size: [k, j], stride: [s, t], padding: [k//2, j//3], ceil_mode: true}
    data: *summed
    work: *work
    grain: 8
  assumes:
    - *layout
    - *sliding
    - *count
  examples:
    - {x: [[[1, 2, 3], [4, 5, 6]]], kernel_size: 2, stride: 1, y: [[[3, 4]]]}

avg_pool3d:
  summary: The mean of each window over three spatial axes.
  formula: *mean
  params: *average
  outputs:
    y: {shape: {pooled: [kernel_size, 3]}, dtype: *own}
  constraints: *divisor
  mixes: *windows
  cases:
    shapes:
      - {x: [1, B, 3, 5, N+2], kernel_size: [2, 3, 3], stride: [2, 2, 2], padding: [0, 1, 1]}
      - {x: [A, N, 3, 5, 5], kernel_size: [2, 2, 3], padding: [0, 1, 1], ceil_mode: true}
      - {x: [B, N+k, 2, 4], kernel_size: [k, 1, j], stride: [s, 2, t], padding: [k//2, 0, j//3]}
    data: *summed
    work: *work
    grain: 16
  assumes:
    - *layout
    - *sliding
    - *count
  examples:
    - {x: [[[[1, 2]], [[3, 6]]]], kernel_size: [2, 1, 2], y: [[[[3]]]]}

max_pool:
  summary: The maximum of each window over 1 to 3 spatial axes.
  formula: &max y[i] = max_t x[i*stride - padding + t*dilation]
  params: &maximum
    x: &reals {type: tensor, dtypes: [reals]}
    kernel_size: *size
    stride: *stride
    padding: *padding
    dilation: {type: ints, at_least: 1, default: 1}
    ceil_mode: *ceil
  outputs:
    y: {shape: {pooled: kernel_size}, dtype: *own}
  mixes: *windows
  cases: &max_cases
    shapes:
      - {x: [A, B, N+1], kernel_size: [3], stride: [2], padding: [1]}
      - {x: [A, N, 5, 7], kernel_size: [2, 3], padding: [1, 1], dilation: [1, 2], ceil_mode: true}
      - {x: [B, 3, N+k, 4], kernel_size: [2, k, 3], stride: [1, s, 2], padding: [0, k//2, 1]}
    data: &ranked [ties, spike, negative, bits, specials, nan, neginf]
    dtypes: &ordered [floats, i8, i64, u8]
    work: *work
    grain: 16
  assumes:
    - *layout
    - *rank
    - *sliding
    - &nan A NaN in a window gives NaN, and the padding never wins.
  examples:
    - {x: [[[[1, 4], [3, 2]]]], kernel_size: 2, y: [[[[4]]]]}
    - {x: [[1]], kernel_size: 2, padding: 1, dilation: 2, raises: dilation must leave an element}

max_pool1d:
  summary: The maximum of each window over one spatial axis.
  formula: *max
  params: *maximum
  outputs:
    y: {shape: {pooled: [kernel_size, 1]}, dtype: *own}
  mixes: *windows
  cases: &max_cases1
    shapes:
      - {x: [A, B, N+1], kernel_size: [3], stride: [2], padding: [1]}
      - {x: [A, B, N], kernel_size: [N]}
      - {x: [A, N, 8], kernel_size: [2], dilation: [2], ceil_mode: true}
      - {x: [B, N+k*d], kernel_size: [k], stride: [s], padding: [k//2], dilation: [d], ceil_mode: true}
    data: *ranked
    dtypes: *ordered
    work: *work
    grain: 4
  assumes:
    - *layout
    - *sliding
    - *nan
  examples:
    - {x: [[-3, -1, -1, -5]], kernel_size: 3, stride: 2, padding: 1, ceil_mode: true, y: [[-1, -1, -5]]}
    - {x: [[1, 9, .nan, 2]], kernel_size: 2, stride: 1, dilation: 2, y: [[.nan, 9]]}

max_pool2d:
  summary: The maximum of each window over two spatial axes.
  formula: *max
  params: *maximum
  outputs:
    y: {shape: {pooled: [kernel_size, 2]}, dtype: *own}
  mixes: *windows
  cases: &max_cases2
    shapes:
      - {x: [1, B, H, N+1], kernel_size: [3, 3], stride: [2, 2], padding: [1, 1]}
      - {x: [A, N, 5, 7], kernel_size: [2, 3], padding: [1, 1], dilation: [1, 2], ceil_mode: true}
      - {x: [A, B, N+1, 4], kernel_size: [2, 2]}
      - {x: [B, N+k*d, 6], kernel_size: [k, j], stride: [s, t], padding: [k//2, j//3], dilation: [d, 1]}
    data: *ranked
    dtypes: *ordered
    work: *work
    grain: 8
  assumes:
    - *layout
    - *sliding
    - *nan
  examples:
    - {as: i32, x: [[[1, 2, 3], [6, 5, 4]]], kernel_size: 2, stride: 1, y: [[[6, 5]]]}

max_pool3d:
  summary: The maximum of each window over three spatial axes.
  formula: *max
  params: *maximum
  outputs:
    y: {shape: {pooled: [kernel_size, 3]}, dtype: *own}
  mixes: *windows
  cases: &max_cases3
    shapes:
      - {x: [1, B, 3, 5, N+2], kernel_size: [2, 3, 3], stride: [2, 2, 2], padding: [0, 1, 1]}
      - {x: [A, N, 3, 5, 5], kernel_size: [2, 2, 3], padding: [0, 1, 1], dilation: [2, 3, 1], ceil_mode: true}
      - {x: [B, N+k*d, 2, 4], kernel_size: [k, 1, j], stride: [s, 2, t], padding: [k//2, 0, j//3], dilation: [d, 1, 1]}
    data: *ranked
    dtypes: *ordered
    work: *work
    grain: 16
  assumes:
    - *layout
    - *sliding
    - *nan
  examples:
    - {x: [[[[1, 2]], [[7, 6]]]], kernel_size: [2, 1, 1], y: [[[[7, 6]]]]}

max_pool_with_indices:
  summary: The maximum of each window over 1 to 3 spatial axes, and where it is.
  formula: &located values[i] = max_t x[i*stride - padding + t*dilation] = x[indices[i]]
  params: *maximum
  outputs:
    values: {shape: {pooled: kernel_size}, dtype: *own}
    indices: {shape: {pooled: kernel_size}, dtype: {fixed: i64}}
  judge: &judge {any_nan_of_the_window: x}
  mixes: *windows
  cases: *max_cases
  assumes:
    - *layout
    - *rank
    - *sliding
    - *nan
    - &indices An index counts the spatial positions of one channel in row-major order. The first of equal maxima wins,
      and any NaN of the window is right.
  examples:
    - {x: [[[[1, 4], [3, 2]]]], kernel_size: 2, values: [[[[4]]]], indices: [[[[1]]]]}

max_pool1d_with_indices:
  summary: The maximum of each window over one spatial axis, and where it is.
  formula: *located
  params: *maximum
  outputs:
    values: {shape: {pooled: [kernel_size, 1]}, dtype: *own}
    indices: {shape: {pooled: [kernel_size, 1]}, dtype: {fixed: i64}}
  judge: *judge
  mixes: *windows
  cases: *max_cases1
  assumes:
    - *layout
    - *sliding
    - *nan
    - *indices
  examples:
    - {x: [[-3, -1, -1, -5]], kernel_size: 3, stride: 2, padding: 1, ceil_mode: true,
       values: [[-1, -1, -5]], indices: [[1, 1, 3]]}
    - {x: [[1, 9, .nan, 2]], kernel_size: 2, stride: 1, dilation: 2, values: [[.nan, 9]], indices: [[2, 1]]}

max_pool2d_with_indices:
  summary: The maximum of each window over two spatial axes, and where it is.
  formula: *located
  params: *maximum
  outputs:
    values: {shape: {pooled: [kernel_size, 2]}, dtype: *own}
    indices: {shape: {pooled: [kernel_size, 2]}, dtype: {fixed: i64}}
  judge: *judge
  mixes: *windows
  cases: *max_cases2
  assumes:
    - *layout
    - *sliding
    - *nan
    - *indices
  examples:
    - {as: i32, x: [[[1, 2, 3], [6, 5, 4]]], kernel_size: 2, stride: 1, values: [[[6, 5]]], indices: [[[3, 4]]]}

max_pool3d_with_indices:
  summary: The maximum of each window over three spatial axes, and where it is.
  formula: *located
  params: *maximum
  outputs:
    values: {shape: {pooled: [kernel_size, 3]}, dtype: *own}
    indices: {shape: {pooled: [kernel_size, 3]}, dtype: {fixed: i64}}
  judge: *judge
  mixes: *windows
  cases: *max_cases3
  assumes:
    - *layout
    - *sliding
    - *nan
    - *indices
  examples:
    - {x: [[[[1, 2]], [[7, 6]]]], kernel_size: [2, 1, 1], values: [[[[7, 6]]]], indices: [[[[2, 3]]]]}

adaptive_avg_pool:
  summary: The mean of windows that are spread over 1 to 3 spatial axes to give a chosen size.
  formula: &adaptive_avg y[i] = mean(x[floor(i*length/size):ceil((i+1)*length/size)])
  params: &adaptive_avg_params
    x: *floats
    output_size: &output_size {type: ints, at_least: 0}
  outputs:
    y: {shape: {pooled_to: output_size}, dtype: *own}
  mixes: &spread {under_windows: [x, output_size]}
  cases:
    shapes: &spread_any
      - {x: [A, B, N], output_size: [3]}
      - {x: [A, N, 5, 4], output_size: [3, 6]}
      - {x: [B, 3, N, 4*w], output_size: [2, k, w]}
    data: *summed
    work: *work
    grain: 16
  assumes:
    - *layout
    - *rank
  examples:
    - {x: [[[[1, 2], [3, 6]]]], output_size: 1, y: [[[[3]]]]}

adaptive_avg_pool1d:
  summary: The mean of windows that are spread over one spatial axis to give a chosen size.
  formula: *adaptive_avg
  params: *adaptive_avg_params
  outputs:
    y: {shape: {pooled_to: [output_size, 1]}, dtype: *own}
  mixes: *spread
  cases:
    shapes: &spread1
      - {x: [A, B, N], output_size: [3]}
      - {x: [A, B, N], output_size: [1]}
      - {x: [A, N, 7], output_size: [k+1]}
      - {x: [B, N], output_size: [N+N//2+1]}
      - {x: [A, B, W], output_size: [N]}
    data: *summed
    work: *work
    grain: 4
  assumes:
    - *layout
  examples:
    - {x: [[1, 2, 3, 7, 5]], output_size: 3, y: [[1.5, 4, 6]]}

adaptive_avg_pool2d:
  summary: The mean of windows that are spread over two spatial axes to give a chosen size.
  formula: *adaptive_avg
  params: *adaptive_avg_params
  outputs:
    y: {shape: {pooled_to: [output_size, 2]}, dtype: *own}
  mixes: *spread
  cases:
    shapes: &spread2
      - {x: [1, B, H, N], output_size: [2, 3]}
      - {x: [A, N, 7, 7], output_size: [1, 1]}
      - {x: [B, N, 5], output_size: [N//3+1, k+3]}
      - {x: [A, B, H, W], output_size: [C, N]}
    data: *summed
    work: *work
    grain: 8
  assumes:
    - *layout
  examples:
    - {x: [[[1, 2], [3, 6]]], output_size: [1, 3], y: [[[2, 3, 4]]]}

adaptive_avg_pool3d:
  summary: The mean of windows that are spread over three spatial axes to give a chosen size.
  formula: *adaptive_avg
  params: *adaptive_avg_params
  outputs:
    y: {shape: {pooled_to: [output_size, 3]}, dtype: *own}
  mixes: *spread
  cases:
    shapes: &spread3
      - {x: [1, B, 3, 2, N], output_size: [2, 1, 3]}
      - {x: [A, N, 2, 3, 4], output_size: [1, 1, 1]}
      - {x: [B, N, 5, w+1], output_size: [N//3+1, k, w+2]}
      - {x: [A, B, 3, H, W], output_size: [2, C, N]}
    data: *summed
    work: *work
    grain: 16
  assumes:
    - *layout
  examples:
    - {x: [[[[1, 2]], [[3, 6]]]], output_size: [2, 1, 1], y: [[[[1.5]], [[4.5]]]]}

adaptive_max_pool:
  summary: The maximum of windows that are spread over 1 to 3 spatial axes to give a chosen size.
  formula: &adaptive_max y[i] = max(x[floor(i*length/size):ceil((i+1)*length/size)])
  params: &adaptive_max_params
    x: *reals
    output_size: *output_size
  outputs:
    y: {shape: {pooled_to: output_size}, dtype: *own}
  mixes: *spread
  cases:
    shapes: *spread_any
    data: *ranked
    dtypes: *ordered
    work: *work
    grain: 16
  assumes:
    - *layout
    - *rank
    - &only Only the values are returned, and a NaN in a window gives NaN.
  examples:
    - {x: [[[[1, 2], [3, 6]]]], output_size: 1, y: [[[[6]]]]}

adaptive_max_pool1d:
  summary: The maximum of windows that are spread over one spatial axis to give a chosen size.
  formula: *adaptive_max
  params: *adaptive_max_params
  outputs:
    y: {shape: {pooled_to: [output_size, 1]}, dtype: *own}
  mixes: *spread
  cases:
    shapes: *spread1
    data: *ranked
    dtypes: *ordered
    work: *work
    grain: 4
  assumes:
    - *layout
    - *only
  examples:
    - {x: [[1, 2, 3, 7, 5]], output_size: 3, y: [[2, 7, 7]]}

adaptive_max_pool2d:
  summary: The maximum of windows that are spread over two spatial axes to give a chosen size.
  formula: *adaptive_max
  params: *adaptive_max_params
  outputs:
    y: {shape: {pooled_to: [output_size, 2]}, dtype: *own}
  mixes: *spread
  cases:
    shapes: *spread2
    data: *ranked
    dtypes: *ordered
    work: *work
    grain: 8
  assumes:
    - *layout
    - *only
  examples:
    - {x: [[[1, 2], [3, 6]]], output_size: [1, 3], y: [[[3, 6, 6]]]}

adaptive_max_pool3d:
  summary: The maximum of windows that are spread over three spatial axes to give a chosen size.
  formula: *adaptive_max
  params: *adaptive_max_params
  outputs:
    y: {shape: {pooled_to: [output_size, 3]}, dtype: *own}
  mixes: *spread
  cases:
    shapes: *spread3
    data: *ranked
    dtypes: *ordered
    work: *work
    grain: 16
  assumes:
    - *layout
    - *only
  examples:
    - {x: [[[[1, 2]], [[3, 6]]]], output_size: [2, 1, 1], y: [[[[2]], [[6]]]]}
