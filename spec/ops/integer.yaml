matmul_integer:
  summary: The batched product of 8-bit integer matrices, less their zero points, summed in i32.
  formula: y = (x - x_zero_point) @ (other - other_zero_point)
  params:
    x: &bytes {type: tensor, dtypes: [i8, u8]}
    other: *bytes
    x_zero_point: &zero
      {type: scalar_or_tensor, dtypes: [i8, u8, i32, i64], default: 0, promoted: false, data: byte_zero_points,
       tries: [3, 128]}
    other_zero_point: *zero
  outputs:
    y: {shape: &multiplied {integer_product: [x, other]}, dtype: &sums {fixed: i32}}
  constraints: [&zero_points {zero_points_fit: [x, other]}]
  data_constraints: [&in_range {zero_points_are_codes: [x, other]}]
  mixes: &rows_and_columns {with_row_and_column_parts: [x, other]}
  cases:
    shapes:
      - {x: [A, N], other: [N, B]}
      - {x: [A, N], other: [N, B], x_zero_point: [], other_zero_point: []}
      - {x: [A, N], other: [N, B], x_zero_point: [A, 1], other_zero_point: [B]}
      - {x: {shape: [C, A, N], dtype: u8}, other: {shape: [N, B], dtype: i8}, x_zero_point: {shape: [], dtype: u8},
         other_zero_point: {shape: [B], dtype: i8}}
      - {x: [C, A, N], other: [C, N, B], x_zero_point: [C, A, 1], other_zero_point: [C, 1, B]}
      - {x: [D, 1, A, N], other: [C, N, B], x_zero_point: [1]}
      - {x: [N], other: [N, B], other_zero_point: [B]}
      - {x: [A, N], other: [N]}
    data: &data [bits, extreme_bytes, spike, constant, few]
  assumes:
    - This is ONNX's MatMulInteger. Ranks and batch axes follow matmul, and the two factors may differ in dtype.
    - &parts A zero point or scale of x is one number, or one for each row, as [M] or [..., M, 1]. That of other is one
      number, or one for each column, as [N] or [..., 1, N].
    - &zero_is_code A zero point is a value of its tensor's dtype. It has that dtype, or i32 or i64.
    - &exact The result is exact. No sum saturates, and one past the range of i32 wraps.
  examples:
    - {x: {u8: [[255, 255]]}, other: {i8: [[127], [127]]}, y: [[64770]]}
    - {x: {u8: [[11, 7], [10, 6]]}, other: {i8: [[1, -4], [2, 5]]}, x_zero_point: 12, other_zero_point: {i8: [0, 1]},
       y: [[-11, -15], [-14, -14]]}
    - {x: {i8: [[1, 2], [3, 4]]}, other: {i8: [[1], [10]]}, x_zero_point: {i8: [1, 2]}, y: [[10], [21]]}
    - {x: {i8: [[1]]}, other: {i8: [[1]]}, x_zero_point: 128, raises: "x_zero_point must be in [-128, 127]"}
    - {x: {i8: [[1]]}, other: {i8: [[1]]}, other_zero_point: {i8: [1, 2]}, raises: other_zero_point must have one element}

conv_integer:
  summary: Correlate 8-bit integer filters with 1 to 3 spatial axes, less their zero points, summed in i32.
  formula: y = conv(x - x_zero_point, weight - weight_zero_point, bias, ...)
  params:
    x: *bytes
    weight: *bytes
    x_zero_point: *zero
    weight_zero_point: *zero
    bias: &bias {type: tensor, dtypes: [i32], default: null, promoted: false, data: integer_biases}
    stride: &steps {type: ints, at_least: 1, default: 1}
    padding: &padding {type: ints, at_least: 0, default: 0}
    dilation: *steps
    groups: &groups {type: int, at_least: 1, default: 1}
  outputs:
    y: {shape: &convolved {integer_convolution: weight}, dtype: *sums}
  constraints: [&filter_zero_points {zero_points_fit: [x, weight]}]
  data_constraints: [&filters_in_range {zero_points_are_codes: [x, weight]}]
  mixes: &filters {with_channel_parts: [x, weight]}
  cases:
    shapes:
      - {x: [1, B, H, N], weight: [C, B, 3, 3], x_zero_point: [], padding: [1, 1]}
      - {x: [A, N, 2, 3], weight: [C, N, 1, 1], weight_zero_point: [C], bias: [C]}
      - {x: [A, 2*g, N+(k-1)*d, 4], weight: [g*C, 2, k, 2], x_zero_point: [], weight_zero_point: [g*C], bias: [g*C],
         stride: [s, 2], padding: [p-1, 1], dilation: [d, 1], groups: g}
      - {x: {shape: [A, B, N], dtype: u8}, weight: {shape: [B, 1, 4], dtype: i8}, x_zero_point: {shape: [1], dtype: u8},
         padding: [3], groups: B}
      - {x: [2, 3, 2, N], weight: [C, 2, 2, 1, k], weight_zero_point: [], stride: [1, 2, s], padding: [2, 1, k//2]}
    data: *data
    work: &convolving {convolving: weight}
    grain: 2
  assumes:
    - This is ONNX's ConvInteger, with an optional i32 bias.
    - &as_conv The layout and the other parameters are those of conv. The padding holds x_zero_point, and so adds nothing.
    - &channel_parts A zero point or scale of x is one number. That of weight is one number, or one for each output channel.
    - *zero_is_code
    - *exact
  examples:
    - {x: {u8: [[11, 12, 13]]}, weight: {i8: [[[1, 10]], [[-1, 3]]]}, x_zero_point: 10, weight_zero_point: {i8: [0, 1]},
       bias: {i32: [100, 0]}, padding: 1, y: [[110, 121, 132, 103], [2, 2, 2, -6]]}

requantize:
  summary: Scale 32-bit sums by a fixed-point multiplier, and clamp them to a narrower integer type.
  formula: y = clamp(round(x * multiplier * 2^(shift - 31)) + zero_point)
  params:
    x: {type: tensor, dtypes: [i32, i64, i16, i8, u8], data: accumulators}
    multiplier:
      {type: scalar_or_tensor, dtypes: [i32, i64], promoted: false, data: multipliers, tries: [1073741824, 1518500250]}
    shift: {type: scalar_or_tensor, dtypes: [i32, i64, i16, i8], promoted: false, data: shifts, tries: [0, 2, -7, -31]}
    zero_point:
      {type: scalar_or_tensor, dtypes: [i32, i64, i16, i8, u8], default: 0, promoted: false, data: byte_zero_points,
       tries: [3, -128, 128]}
    rounding: {type: enum, among: [double, single, float], default: double}
    out_dtype: {type: dtype, among: [i8, u8, i16, i32], default: i8}
  works_in: {fixed: i64}
  outputs:
    y: {shape: {requantized: x}, dtype: {first_of: out_dtype}}
  constraints: [{fixed_point_fits: []}]
  data_constraints: [{fixed_point_in_range: []}]
  mixes: {nothing: []}
  cases:
    shapes:
      - {x: [N], multiplier: [], shift: []}
      - {x: [A, N], multiplier: [N], shift: [N], zero_point: []}
      - {x: [A, B, N], multiplier: [B, 1], shift: [B, 1]}
      - {x: [A, N], multiplier: [A, 1], shift: [], zero_point: [A, 1]}
      - {x: [N], multiplier: 1073741824, shift: -1}
      - {x: [], multiplier: [], shift: []}
    data: [ties, bits, wide]
    dtypes: [i32]
  assumes:
    - multiplier is in [0, 2^31), shift is in [-31, 31], and x fits in i32. A positive shift is to the left, as in TFLite.
      multiplier, shift and zero_point broadcast to x.
    - double is the default of TFLite and CMSIS-NN, and TOSA's double_round. It rounds x * 2^max(shift, 0) * multiplier / 2^31
      with halves up, and then divides by 2^max(-shift, 0) with halves away from zero.
    - single rounds once, with halves up, as TOSA does by default.
    - float rounds once, with halves to even. For a result of 8 or 16 bits, a kernel may instead round x, the factor and
      their product to f32 first, as ONNX Runtime and XNNPACK do. Nothing else may differ, not even by one.
    - Nothing overflows on the way. In the cases, x * 2^shift stays within i32, which is what kernels assume.
  examples:
    - {x: [1, 5, -2, -6, 600], multiplier: 1073741824, shift: -1, y: {i8: [1, 2, -1, -2, 127]}}
    - {x: [1, 5, -2, -6, 2], multiplier: 1073741824, shift: -1, rounding: single, y: {i8: [0, 1, 0, -1, 1]}}
    - {x: [2, 6, -2, -6, -99], multiplier: 1073741824, shift: -1, zero_point: 3, rounding: float, out_dtype: u8,
       y: {u8: [3, 5, 3, 1, 0]}}
    - {x: [[3, 3]], multiplier: [1610612736, 1073741824], shift: [2, 0], out_dtype: i16, y: {i16: [[9, 2]]}}
    - {x: [1], multiplier: 1, shift: -32, raises: "shift must be in [-31, 31]"}

qlinear_matmul:
  summary: The product of quantized 8-bit matrices, quantized again.
  formula: y = saturate(round(matmul_integer(x, other, ...) * x_scale * other_scale / y_scale) + y_zero_point)
  params:
    x: &codes {<<: *bytes, promoted: false}
    x_scale: &scale {type: scalar_or_tensor, dtypes: [f32, f16, bf16], promoted: false, data: byte_scales, tries: [0.05]}
    x_zero_point: &needed_zero
      {type: scalar_or_tensor, dtypes: [i8, u8, i32, i64], promoted: false, data: byte_zero_points, tries: [3]}
    other: *codes
    other_scale: *scale
    other_zero_point: *needed_zero
    y_scale: &y_scale {<<: *scale, data: result_scales, tries: [40]}
    y_zero_point: &y_zero {<<: *codes, data: byte_zero_points}
  works_in: &floats {fixed: f32}
  outputs:
    y: {shape: *multiplied, dtype: &as_zero {first_of: y_zero_point}}
  constraints: [*zero_points, &one_each {one_element: [y_scale, y_zero_point]}]
  data_constraints: [*in_range, {scales_are_positive: [x_scale, other_scale, y_scale]}]
  mixes: *rows_and_columns
  cases:
    shapes:
      - {x: [A, N], x_scale: [], x_zero_point: [], other: [N, B], other_scale: [], other_zero_point: [], y_scale: [],
         y_zero_point: []}
      - {x: [A, N], x_scale: [A, 1], x_zero_point: [A, 1], other: [N, B], other_scale: [B], other_zero_point: [B],
         y_scale: [1], y_zero_point: [1]}
      - {x: {shape: [C, A, N], dtype: u8}, x_scale: [], x_zero_point: {shape: [], dtype: u8},
         other: {shape: [C, N, B], dtype: i8}, other_scale: [C, 1, B], other_zero_point: 0, y_scale: [], y_zero_point: []}
    data: &scaled_data [bits, few, extreme_bytes]
    grain: 2
  assumes:
    - This is ONNX's QLinearMatMul. The result has the dtype of y_zero_point.
    - *parts
    - *zero_is_code
    - &rescaled The sum is exact, and is scaled in f32. Ties go to even before the zero point is added. Unless the scales
      are powers of two, either neighbour is right near a tie.
  examples:
    - {x: {u8: [[3, 4]]}, x_scale: 0.5, x_zero_point: 1, other: {i8: [[1, 2, 100], [1, 1, 100]]}, other_scale: 2,
       other_zero_point: 0, y_scale: 2, y_zero_point: {u8: 7}, y: {u8: [[9, 11, 255]]}}

qlinear_conv:
  summary: A convolution of quantized 8-bit tensors over 1 to 3 spatial axes, quantized again.
  formula: y = saturate(round(conv_integer(x, weight, bias, ...) * x_scale * weight_scale / y_scale) + y_zero_point)
  params:
    {x: *codes, x_scale: *scale, x_zero_point: *needed_zero, weight: *codes, weight_scale: *scale,
     weight_zero_point: *needed_zero, y_scale: *y_scale, y_zero_point: *y_zero, bias: *bias, stride: *steps,
     padding: *padding, dilation: *steps, groups: *groups}
  works_in: *floats
  outputs:
    y: {shape: *convolved, dtype: *as_zero}
  constraints: [*filter_zero_points, *one_each]
  data_constraints: [*filters_in_range, {scales_are_positive: [x_scale, weight_scale, y_scale]}]
  mixes: *filters
  cases:
    shapes:
      - {x: [1, B, H, N], x_scale: [], x_zero_point: [], weight: [C, B, 3, 3], weight_scale: [C], weight_zero_point: 0,
         y_scale: [], y_zero_point: [], bias: [C], padding: [1, 1]}
      - {x: [A, N, 2, 3], x_scale: [], x_zero_point: [], weight: [C, N, 1, 1], weight_scale: [], weight_zero_point: [],
         y_scale: [], y_zero_point: []}
      - {x: [A, 2*g, N+(k-1)*d], x_scale: [1], x_zero_point: [1], weight: [g*C, 2, k], weight_scale: [g*C],
         weight_zero_point: [g*C], y_scale: [1], y_zero_point: [1], bias: [g*C], stride: [s], padding: [p-1],
         dilation: [d], groups: g}
    data: *scaled_data
    work: *convolving
    grain: 4
  assumes:
    - This is ONNX's QLinearConv. The result has the dtype of y_zero_point. The bias has the scale x_scale * weight_scale.
    - *as_conv
    - *channel_parts
    - *zero_is_code
    - *rescaled
  examples:
    - {x: {u8: [[11, 12]]}, x_scale: 0.5, x_zero_point: 10, weight: {i8: [[[1, 10]], [[-1, 3]]]}, weight_scale: [1, 4],
       weight_zero_point: 0, y_scale: 2, y_zero_point: {i8: -1}, bias: {i32: [1, 0]}, y: {i8: [[5], [4]]}}
