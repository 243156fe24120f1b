quantize:
  summary: Round to the codes of an integer or narrow float type, with a scale for the tensor, an axis or each block.
  formula: y = saturate(round(x / scale) + zero_point)
  params:
    x: &floats {type: tensor, dtypes: [floats]}
    scale: &needed_scale {type: scalar_or_tensor, dtypes: [floats], promoted: false, data: code_scales, tries: [0.1]}
    zero_point: &zero
      {type: tensor, dtypes: &code_types [i8, u8, i16, u16, narrow], default: null, promoted: false, data: zero_points}
    quant_axis: &x_axis {type: axis, of: x, default: null, derive: {second_axis: x}}
    out_dtype: &code_dtype {type: dtype, among: *code_types, default: null}
    block_size: &block {type: int, at_least: 0, default: 0, tries: [16, 128, 512]}
  works_in: &own {first_of: x}
  outputs:
    y: {shape: {same_as: x}, dtype: {code_type: [out_dtype, zero_point]}}
  constraints: [{scales_fit: [x, out_dtype, zero_point]}]
  cases:
    shapes:
      - {x: [N], scale: [], zero_point: []}
      - &per_row {x: [A, N], scale: [A], zero_point: {shape: [A], dtype: u8}, quant_axis: 0}
      - &in_blocks {x: [A, N], scale: &by_block [A, (N+block_size-1)//block_size],
                    zero_point: {shape: *by_block, dtype: u4}, block_size: 16}
      - &whole_blocks {x: [A, (b+1)*block_size], scale: [A, b+1], zero_point: {shape: [A, b+1], dtype: u8}, block_size: 32}
      - {x: [A, N, B], scale: [N], out_dtype: f8e4m3}
      - {x: [N, A], scale: [(N+block_size-1)//block_size, A], quant_axis: 0, out_dtype: i4, block_size: 3}
      - {x: [A, B, N], scale: [A, B, 1], out_dtype: i8}
      - {x: [N], scale: [1]}
      - {x: [], scale: [], out_dtype: i8}
    data: &rounded [halves, near_ties, range, wide, specials, tiny, huge, nan, infs]
    work: &quantizing {quantizing: []}
    grain: 4
  assumes:
    - This is ONNX's QuantizeLinear. The codes have out_dtype, or else the dtype of zero_point, or else u8.
    - &scales A scale is one number; or one for each position along quant_axis; or has the tensor's rank, and
      broadcasts. With block_size, position i along quant_axis takes the scale at i // block_size. A zero point has
      the codes' dtype, and any of those shapes.
    - &axis quant_axis is 1 by default, as in ONNX, and 0 for a vector.
    - &ties Ties go to even. Unless the scale is a power of two, a kernel's quotient is inexact, and near a tie either
      neighbour is right. A 16-bit scale may divide in its own type.
    - &saturation Narrow floats round the sum, and saturate too. NaN may give any code of a type that has no NaN.
    - &nibbles An element of 4 or 6 bits takes a byte of its own, as in ml_dtypes.
  examples:
    - {x: [0.5, 1.5, 2.5, -129, -128, 300], scale: 1, out_dtype: i8, y: {i8: [0, 2, 2, -128, -128, 127]}}
    - {as: f16, x: [2.6, 5.9, -2.6], scale: 1, out_dtype: i8, y: {i8: [3, 6, -3]}}
    - {x: [[1, 2, 3]], scale: [[2, 0.25]], zero_point: {u4: [[1, 8]]}, block_size: 2, y: {u4: [[1, 2, 15]]}}
    - {x: [17, 1000], scale: 1, out_dtype: f8e4m3, y: {f8e4m3: [16, 448]}}
    - {x: [[1, 2, 3]], scale: [1, 2], raises: "scale must have one element, or shape [3]"}

dequantize:
  summary: The numbers that codes stand for, given their scales or their block scheme.
  formula: y = (x - zero_point) * scale
  params:
    x: &codes {type: tensor, dtypes: *code_types, promoted: false, data: stored_codes}
    scale: {<<: *needed_scale, dtypes: [floats, f8e8m0, f8e4m3], default: null}
    zero_point: *zero
    quant_axis: *x_axis
    out_dtype: &out_dtype {type: dtype, among: [floats], default: null}
    block_size: *block
    scheme: &any_scheme {type: enum, among: [written_schemes, read_schemes], default: null}
  outputs:
    y: {shape: {unpacked: x}, dtype: {scaled_type: [out_dtype, scale]}}
  constraints: [{hold_codes: [x]}]
  cases:
    shapes:
      - {x: [N], scale: []}
      - {x: {shape: [A, N], dtype: u8}, scale: [A], zero_point: {shape: [A], dtype: u8}, quant_axis: 0}
      - {x: {shape: [A, N], dtype: u4}, scale: *by_block, zero_point: {shape: *by_block, dtype: u4}, block_size: 16}
      - {x: [A, (b+1)*block_size], scale: [A, b+1], block_size: 32}
      - {x: {shape: [N, A], dtype: f8e4m3}, scale: [(N+block_size-1)//block_size, A], quant_axis: 0, block_size: 3}
      - {x: {shape: [A, N], dtype: f6e3m2}, scale: {shape: *by_block, dtype: f8e8m0}, block_size: 32}
      - {x: {shape: [A, (N+31)//32*18], dtype: u8}, scheme: q4_0}
      - {x: {shape: [A, (N+31)//32*34], dtype: u8}, scheme: q8_0}
      - {x: {shape: [A, (N+31)//32*17], dtype: u8}, scheme: mxfp4}
      - {x: {shape: [A, (N+63)//64*36], dtype: u8}, scale: [], scheme: nvfp4}
      - {x: {shape: [A, (N+scheme_size-1)//scheme_size*scheme_bytes], dtype: u8}, scheme: q4_k}
    data: [whole, bits, tiny]
    dtypes: [floats]
    work: *quantizing
    grain: 8
  assumes:
    - This is ONNX's DequantizeLinear. The result has out_dtype, or else the dtype of a scale of 16 bits or more,
      or else f32.
    - *scales
    - *axis
    - *nibbles
    - &packed With a scheme, the codes are the u8 bytes that quantize_to_scheme gives, with blocks along the last axis.
      A scale is then optional, and is one number that multiplies every block.
    - q4_1, q5_0, q5_1, the k-quants q2_k to q6_k, iq4_nl, iq4_xs, tq1_0 and tq2_0 are GGUF's types of those names, byte
      for byte. They can only be read.
    - As in GGUF, the mxfp4 scale byte 255 is 2^128, and the nvfp4 scale byte 127 is 0.
  examples:
    - {x: {u8: [[0, 3], [128, 255]]}, scale: [2, 0.5], zero_point: {u8: [1, 128]}, quant_axis: 0,
       y: [[-2, 4], [0, 63.5]]}
    - x: &q4_block {u8: [0, 56, 240, 137, 136, 136, 136, 136, 136, 136, 136, 136, 136, 136, 136, 136, 136, 136]}
      scheme: q4_0
      y: &q4_values [-4, 0.5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 3.5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
    - {x: {u8: [1, 2]}, scheme: q8_0, raises: x must have whole blocks of 34 bytes}

quantize_dequantize:
  summary: Round to the nearest number that a code stands for, which is also known as fake quantization.
  formula: y = (saturate(round(x / scale) + zero_point) - zero_point) * scale
  params:
    {x: *floats, scale: *needed_scale, zero_point: *zero, quant_axis: *x_axis, code_dtype: *code_dtype,
     out_dtype: *out_dtype, block_size: *block}
  works_in: *own
  outputs:
    y: {shape: {same_as: x}, dtype: {first_of: [out_dtype, x]}}
  constraints: [{scales_fit: [x, code_dtype, zero_point]}]
  cases:
    shapes:
      - {x: [N], scale: [], zero_point: []}
      - *per_row
      - *in_blocks
      - *whole_blocks
      - {x: [A, N, B], scale: [N], code_dtype: f8e4m3}
      - {x: [N], scale: [1], code_dtype: i4}
    data: *rounded
    work: *quantizing
    grain: 4
  corners: [{x: {shape: [A, N], data: huge}, scale: {shape: [N], data: logits}, code_dtype: i16, out_dtype: f16}]
  assumes:
    - The codes have code_dtype, or else the dtype of zero_point, or else u8.
    - *scales
    - *axis
    - *ties
    - *saturation
  examples:
    - {x: [0.3, 0.25, -9], scale: 0.5, code_dtype: i4, y: [0.5, 0, -4]}

dynamic_quantize:
  summary: Quantize to u8, with the scale and zero point that span the elements and zero.
  formula:
    scale = (max(0, max x) - min(0, min x)) / 255; zero_point = round(-min(0, min x) / scale);
    y = saturate(round(x / scale) + zero_point)
  params: {x: *floats}
  works_in: *own
  outputs:
    y: {shape: {same_as: x}, dtype: {fixed: u8}}
    scale: {shape: {one_number: []}, dtype: {compute_type_of: x}}
    zero_point: {shape: {one_number: []}, dtype: {fixed: u8}}
  judge: {one_zero_point: []}
  cases: {shapes: [unary], data: [spike, halves, positive, negative, constant, wide, zeros], work: *quantizing, grain: 4}
  assumes:
    - This is ONNX's DynamicQuantizeLinear. As in ONNX Runtime, zeros alone give scale 1 and zero point 0.
    - The scale is f32, or f64 for f64 data. Near a tie either neighbour is right, but the codes must go with the zero
      point that is returned. A tensor with an infinity or NaN is not judged.
  examples:
    - {x: [-10, 0, 1.2, 117.5], y: [0, 20, 22, 255], scale: 0.5, zero_point: 20}
    - {x: [0, 0], y: [0, 0], scale: 1, zero_point: 0}

quantize_to_scheme:
  summary: Quantize blocks along the last axis to the bytes of a GGUF format, each block with a scale of its own.
  formula: y = the blocks of x / scale
  params:
    x: *floats
    scheme: {type: enum, among: [written_schemes]}
    scale: &scale {<<: *needed_scale, default: null}
  works_in: *own
  outputs:
    y: {shape: {packed: x}, dtype: {fixed: u8}}
  constraints: [{scales_fit: [x]}]
  mixes: &rows {last_axes: x}
  judge: &blocks {valid_blocks: []}
  cases:
    shapes:
      - {x: [A, (N+63)//64*64], scheme: q4_0}
      - {x: [(N+31)//32*32], scheme: q8_0}
      - {x: [A, B, (N+31)//32*32], scheme: mxfp4}
      - {x: [A, (N+63)//64*64], scheme: nvfp4, scale: []}
    data: &blocked [spike, halves, few, negative, wide, small, zeros, nan]
    work: *quantizing
    grain: 16
  assumes:
    - ClikaRT's scheme names are not public. These are GGUF's formats. Byte j of a group's 4-bit codes holds element j
      in its low half, and the element half a group later in its high half.
    - q8_0 has 32 elements in 34 bytes, which are an f16 scale d = max|x| / 127 and the i8 codes round(x / d).
    - q4_0 has 32 elements in 18 bytes, which are an f16 scale d = m / -8 and the codes min(round(x / d) + 8, 15). m is
      the first element of the largest magnitude. Both formats divide by d before it is rounded to f16.
    - mxfp4 has 32 elements in 17 bytes, which are the exponent byte floor(log2 max|x|) - 2 + 127 and f4e2m1 codes.
    - nvfp4 has four groups of 16 elements in 36 bytes, which are four f8e4m3 scales max|x| / 6 and f4e2m1 codes.
    - scale is one number that divides x first, as the tensor's scale does in NVFP4.
    - &any_tie Quantizers disagree on ties, so either neighbour is right. A block that is not finite, or whose scale
      the format cannot hold, is not judged. Zeros alone may have any finite scale.
  examples:
    - {x: *q4_values, scheme: q4_0, y: *q4_block}
    - {x: [1, 2], scheme: q8_0, raises: x must have whole blocks of 32 elements}

quantize_inplace_to_dense:
  summary: As quantize, but write the codes into a tensor, whose dtype they take.
  formula: out = saturate(round(x / scale) + zero_point)
  params:
    x: *floats
    out: &codes_out {<<: *codes, inert: Only its shape and dtype matter.}
    scale: *needed_scale
    zero_point: *zero
    quant_axis: *x_axis
    block_size: *block
  works_in: *own
  outputs: &into_codes
    y: {shape: {packed: x}, dtype: {first_of: out}, into: out}
  constraints: [{scales_fit: [x, out]}]
  cases:
    shapes:
      - &whole_out {x: [N], out: [N], scale: []}
      - &rows_out {<<: *per_row, out: {shape: [A, N], dtype: u8}}
      - &blocks_out {<<: *in_blocks, out: {shape: [A, N], dtype: u4}}
      - &whole_blocks_out {<<: *whole_blocks, out: {shape: [A, (b+1)*block_size], dtype: u8}}
    data: [halves, specials]
    work: *quantizing
    grain: 4
  assumes: [*scales, *axis, *ties, *saturation, *nibbles]
  examples:
    - {x: [1, -3], out: {i8: [0, 0]}, scale: 2, y: {i8: [0, -2]}}

quantize_inplace_to_quantized:
  summary: Quantize into a quantized tensor, with the scales or the scheme that it has.
  formula: out = quantize(x, the parameters of out)
  params:
    {x: *floats, out: *codes_out, scale: *scale, zero_point: *zero, quant_axis: *x_axis, block_size: *block,
     scheme: &scheme {type: enum, among: [written_schemes], default: null}}
  works_in: *own
  outputs: *into_codes
  constraints: [{hold_codes: [out]}]
  judge: *blocks
  cases:
    shapes:
      - *whole_out
      - *rows_out
      - *blocks_out
      - *whole_blocks_out
      - {x: &elements [A, (N+scheme_size-1)//scheme_size*scheme_size], scheme: q4_0,
         out: {shape: [A, (N+scheme_size-1)//scheme_size*scheme_bytes], dtype: u8}}
      - {x: [(N+63)//64*64], out: {shape: [(N+63)//64*36], dtype: u8}, scale: [], scheme: nvfp4}
    data: [halves, wide]
    work: *quantizing
    grain: 8
  assumes:
    - &bundle A QTensor stands for the codes together with scale, zero_point, quant_axis, block_size and scheme.
    - Without a scheme this is quantize, and only the codes change. With one it is quantize_to_scheme.
  examples:
    - {x: [1, 300], out: {u8: [0, 0]}, scale: 0.5, zero_point: {u8: 3}, y: {u8: [5, 255]}}

qlinear_woq: &qlinear
  summary: A fully connected layer with quantized weights.
  formula: y = linear(x, dequantize(weight), bias, activation)
  params:
    x: *floats
    weight: *codes
    bias: &bias {type: tensor, dtypes: [floats], default: null, data: normal}
    activation: &activation {type: enum, among: [activations], default: null}
    compute_mode: &any_mode {type: enum, among: [float, int8, q8_k], default: float}
    scale: *scale
    zero_point: *zero
    quant_axis: &weight_axis {type: axis, of: weight, default: null, derive: {second_axis: weight}}
    block_size: *block
    scheme: *any_scheme
  outputs:
    y: {shape: &connected {as_floats: {fully_connected: [x, weight, bias, activation]}}, dtype: *own}
  constraints: &weight_constraints [&same_bias {same_dtype: [x, bias]}, &holds {hold_codes: [weight]}]
  mixes: {rows_by_codes: [x, weight]}
  cases:
    shapes:
      - &int4_layer {x: [A, N], weight: {shape: [B, N], dtype: u4}, block_size: 32,
                     scale: &row_blocks [B, (N+block_size-1)//block_size], zero_point: {shape: *row_blocks, dtype: u4}}
      - &int8_layer {x: [C, A, N], weight: [B, N], bias: [B], scale: [B], quant_axis: 0}
      - &blocked_layer {x: [A, (b+1)*block_size], weight: {shape: [B, (b+1)*block_size], dtype: u4}, scale: [B, b+1],
                        zero_point: {shape: [B, b+1], dtype: u4}, block_size: 64}
      - &q4_layer {x: *elements, scheme: q4_0,
                   weight: &packed_rows {shape: [B, (N+scheme_size-1)//scheme_size*scheme_bytes], dtype: u8}}
      - {x: [A, (N+31)//32*32], weight: {shape: [B, (N+31)//32*34], dtype: u8}, scheme: q8_0, compute_mode: int8}
      - {x: *elements, weight: *packed_rows, scheme: q4_k, compute_mode: q8_k}
      - {x: [(N+31)//32*32], weight: {shape: [B, (N+31)//32*17], dtype: u8}, bias: [B], scheme: mxfp4}
      - {x: [A, (N+63)//64*64], weight: {shape: [B, (N+63)//64*36], dtype: u8}, scale: [], scheme: nvfp4}
      - {x: [A, N], weight: {shape: [B, N], dtype: f8e4m3}, scale: []}
    data: &sums [summable, spike, few, constant, nan, inf]
    work: &layer_work {quantized_product: weight}
    grain: 8
  assumes: &product_assumes
    - &weights The weight is its codes, with the parameters of dequantize. A QTensor stands for all of them.
    - &freedom A kernel may round the weights to the dtype of x, or apply scales and zero points after the sum.
    - &int8 compute_mode int8 first rounds x to q8_0 along the summed axis, as llama.cpp does, in blocks of 32 with an
      f16 scale each. q8_k, which llama.cpp uses with the schemes of 256 elements, has blocks of 256 with an f32 scale.
      The last block may be short, and a tie may go either way.
  examples:
    - {x: [[1, 2]], weight: {i8: [[3, 4], [-5, 6]]}, bias: [1, 0], scale: [0.5, 2], quant_axis: 0, y: [[6.5, 14]]}
    - {x: [127, 0.4], weight: {i8: [[1, 100]]}, scale: 1, compute_mode: int8, y: [127]}
    - {x: [254, 0.9, 3.1], weight: {i8: [[1, 100, 10]]}, scale: 1, compute_mode: q8_k, y: [294]}
    - {x: [1], weight: {i8: [[1]]}, raises: scale is required}

qlinear_woq_:
  <<: *qlinear
  summary: A fully connected layer with quantized weights, which writes its result into out.
  formula: out = linear(x, dequantize(weight), bias, activation)
  params:
    x: *floats
    weight: *codes
    out: &out {type: tensor, dtypes: [floats], data: normal, inert: Only its shape matters.}
    bias: *bias
    activation: *activation
    compute_mode: *any_mode
    scale: *scale
    zero_point: *zero
    quant_axis: *weight_axis
    block_size: *block
    scheme: *any_scheme
  outputs:
    y: {shape: *connected, dtype: *own, into: out}
  constraints: [&same_out {same_dtype: [x, out, bias]}, *holds]
  cases:
    shapes:
      - {<<: *int4_layer, out: [A, B]}
      - {<<: *int8_layer, out: [C, A, B]}
      - {<<: *blocked_layer, out: [A, B]}
      - {<<: *q4_layer, out: [A, B]}
    data: &brief [summable, spike, nan, inf]
    work: *layer_work
    grain: 8
  examples:
    - {x: [[1, 2]], weight: {i8: [[3, 4]]}, out: [[9]], scale: 0.5, y: [[5.5]]}

qmatmul_woq: &qmatmul
  summary: The batched matrix product with a quantized second factor.
  formula: y = matmul(x, dequantize(other), bias, activation)
  params:
    x: *floats
    other: *codes
    bias: *bias
    activation: *activation
    transpose_a: &flag {type: bool, default: false}
    transpose_b: *flag
    compute_mode: *any_mode
    scale: *scale
    zero_point: *zero
    quant_axis: &other_axis {type: axis, of: other, default: null, derive: {second_axis: other}}
    block_size: *block
    scheme: *any_scheme
  outputs:
    y:
      shape: &multiplied {as_floats: {matrix_product: [x, other, transpose_a, transpose_b, bias, activation]}}
      dtype: *own
  constraints: [*same_bias, {hold_codes: [other]}]
  mixes: {contraction: [x, other, transpose_a, transpose_b]}
  cases:
    shapes:
      - &int4_product {x: [A, N], other: {shape: [N, B], dtype: u4}, quant_axis: 0, block_size: 32,
                       scale: &column_blocks [(N+block_size-1)//block_size, B],
                       zero_point: {shape: *column_blocks, dtype: u4}}
      - &int8_product {x: [N, A], other: [N, B], bias: [B], scale: [B], transpose_a: true}
      - &blocked_product {x: [A, (b+1)*block_size], other: {shape: [(b+1)*block_size, B], dtype: u4}, scale: [b+1, B],
                          quant_axis: 0, block_size: 64}
      - &q8_product {x: *elements, other: *packed_rows, transpose_b: true, scheme: q8_0}
      - {x: [A, N], other: {shape: [N, scheme_bytes], dtype: u8}, scheme: q4_0}
      - {x: [C, A, N], other: {shape: [C, B, N], dtype: f8e4m3}, scale: [C, B, 1], transpose_b: true}
      - &square_product {x: [A, A], other: [A, A], scale: [A], quant_axis: 0}
    data: *sums
    work: &product_work {quantized_product: other}
    grain: 8
  examples:
    - {x: [[1, 2]], other: {u4: [[9, 7], [10, 8]]}, scale: [1, 4], zero_point: {u4: [8, 8]}, y: [[5, -4]]}
  assumes: *product_assumes

qmatmul_woq_:
  <<: *qmatmul
  summary: The batched matrix product with a quantized second factor, which writes its result into out.
  formula: out = matmul(x, dequantize(other), bias, activation)
  params:
    {x: *floats, other: *codes, out: *out, bias: *bias, activation: *activation, transpose_a: *flag, transpose_b: *flag,
     compute_mode: *any_mode, scale: *scale, zero_point: *zero, quant_axis: *other_axis, block_size: *block,
     scheme: *any_scheme}
  outputs:
    y: {shape: *multiplied, dtype: *own, into: out}
  constraints: [*same_out, {hold_codes: [other]}]
  cases:
    shapes:
      - {<<: *int4_product, out: [A, B]}
      - {<<: *int8_product, out: [A, B]}
      - {<<: *blocked_product, out: [A, B]}
      - {<<: *q8_product, out: [A, B]}
      - {<<: *square_product, out: [A, A]}
    data: *brief
    work: *product_work
    grain: 8
  examples:
    - {x: [[1, 2]], other: {i8: [[3], [4]]}, out: [[9]], scale: 0.5, y: [[5.5]]}

qconv_woq:
  summary: A convolution over 1 to 3 spatial axes with quantized filters, in any padding mode.
  formula: &convolution y = conv(x, dequantize(weight), bias, ...)
  params:
    x: *floats
    weight: *codes
    bias: *bias
    compute_mode: &compute {type: enum, among: [float, int8], default: float}
    stride: &steps {type: ints, at_least: 1, default: 1}
    padding: &padding {type: ints, at_least: 0, default: 0}
    dilation: *steps
    groups: &groups {type: int, at_least: 1, default: 1}
    mode: {type: enum, among: [constant, reflect, replicate, circular], default: constant}
    value: {type: scalar, default: 0}
    activation: *activation
    scale: *scale
    zero_point: *zero
    quant_axis: *weight_axis
    block_size: *block
    scheme: *scheme
  outputs:
    y: {shape: {as_floats: {convolved: weight}}, dtype: *own}
  constraints: [*same_bias, *holds, {only_with: [mode, constant, value]}]
  mixes: &filters {under_filters: [x, weight]}
  cases: &filtering
    shapes:
      - &line {x: [A, B, N+k-1], weight: [C, B, k+2], padding: [1], scale: [C], quant_axis: 0}
      - &plane {x: [1, g*N, 4, 3], weight: {shape: [g*C, N, 2, 2], dtype: u4}, bias: [g*C], stride: [2, 1],
                dilation: [1, 2], groups: g, scale: [g*C, (N+block_size-1)//block_size, 2, 2],
                zero_point: {shape: [], dtype: u4}, block_size: 4}
      - &q8_line {x: [1, 2, N+scheme_size-1], weight: {shape: [C, 2, scheme_bytes], dtype: u8}, scheme: q8_0}
    data: *brief
    work: {as_floats: {convolving: [weight, 2]}}
    grain: 8
  assumes:
    - &as_conv The layout and the other parameters are those of the float op.
    - *weights
    - *freedom
    - &int8_channels compute_mode int8 first rounds x to q8_0 at each position, in blocks of 32 channels with an f16
      scale each. The last block may be short, and a tie may go either way.
  examples:
    - {x: [[1, 2, 3]], weight: {i8: [[[1, 10, 100]]]}, scale: 0.5, padding: 1, mode: reflect, y: [[106, 160.5, 116]]}

qconv1d_woq: &qconv
  summary: A convolution over one spatial axis with quantized filters.
  formula: *convolution
  params:
    {x: *floats, weight: *codes, bias: *bias, stride: *steps, padding: *padding, dilation: *steps, groups: *groups,
     activation: *activation, scale: *scale, zero_point: *zero, quant_axis: *weight_axis, block_size: *block,
     scheme: *scheme}
  outputs:
    y: {shape: {as_floats: {convolved: [weight, 1]}}, dtype: *own}
  constraints: *weight_constraints
  mixes: *filters
  cases:
    <<: *filtering
    shapes:
      - *line
      - {x: [A, g*N, 5], weight: {shape: [g*C, N, 2], dtype: u4}, bias: [g*C], stride: [2], dilation: [2], groups: g,
         scale: [g*C, (N+block_size-1)//block_size, 2], zero_point: {shape: [], dtype: u4}, block_size: 4}
      - *q8_line
  assumes: [*as_conv, *weights, *freedom]
  examples:
    - {x: [[1, 2]], weight: {u8: [[[3, 5]]]}, scale: 2, zero_point: {u8: 4}, y: [[2]]}

qconv2d_woq:
  <<: *qconv
  summary: A convolution over two spatial axes with quantized filters.
  outputs:
    y: {shape: {as_floats: {convolved: [weight, 2]}}, dtype: *own}
  cases:
    <<: *filtering
    shapes:
      - {x: [a, B, 2, N+k-1], weight: [C, B, 3, k+2], padding: [1, 1], scale: [C], quant_axis: 0}
      - *plane
      - {x: [1, 1, N, scheme_size], weight: {shape: [C, 1, 1, scheme_bytes], dtype: u8}, scheme: q4_0}
  examples:
    - {x: [[[1, 2], [3, 4]]], weight: {i8: [[[[1, 0], [0, 10]]]]}, scale: 0.5, y: [[[20.5]]]}

qconv3d_woq:
  <<: *qconv
  summary: A convolution over three spatial axes with quantized filters.
  outputs:
    y: {shape: {as_floats: {convolved: [weight, 3]}}, dtype: *own}
  cases:
    <<: *filtering
    shapes:
      - {x: [a, B, 2, 1, N+k-1], weight: [C, B, 2, 1, k+2], padding: [0, 0, 1], scale: [C], quant_axis: 0}
      - {x: [1, g*N, 3, 1, 3], weight: {shape: [g*C, N, 1, 1, 2], dtype: u4}, bias: [g*C], stride: [2, 1, 1],
         dilation: [1, 1, 2], groups: g, scale: [g*C, (N+block_size-1)//block_size, 1, 1, 2],
         zero_point: {shape: [], dtype: u4}, block_size: 4}
      - {x: [1, 1, N, 1, scheme_size], weight: {shape: [C, 1, 1, 1, scheme_bytes], dtype: u8}, scheme: mxfp4}
  examples:
    - {x: [[[[1]], [[3]]]], weight: {i8: [[[[[1]], [[10]]]]]}, scale: 2, y: [[[[62]]]]}

qconv_transpose_woq:
  summary: The transpose of a convolution over 1 to 3 spatial axes, with quantized filters.
  formula: &spreading y = conv_transpose(x, dequantize(weight), bias, ...)
  params:
    {x: *floats, weight: *codes, bias: *bias, compute_mode: *compute, stride: *steps, padding: *padding,
     output_padding: *padding, groups: *groups, dilation: *steps, activation: *activation, scale: *scale,
     zero_point: *zero, quant_axis: *weight_axis, block_size: *block, scheme: *scheme}
  outputs:
    y: {shape: {as_floats: {convolved_back: weight}}, dtype: *own}
  constraints: *weight_constraints
  mixes: &transposed_filters {under_filters: [x, weight, 1]}
  cases: &spread_cases
    shapes:
      - &line_back {x: [A, C, N], weight: [C, C, k+2], stride: [2], padding: [1], scale: [C], quant_axis: 1}
      - &plane_back {x: [1, g*N, 2, 1], weight: {shape: [g*N, C, 1, 2], dtype: u4}, bias: [g*C], stride: [2, 1],
                     output_padding: [1, 0], groups: g, dilation: [1, 2], scale: [(g*N+block_size-1)//block_size, C, 1, 2],
                     zero_point: {shape: [], dtype: u4}, quant_axis: 0, block_size: 8}
      - &q8_line_back {x: [1, N, 2], weight: {shape: [N, 1, scheme_bytes], dtype: u8}, scheme: q8_0}
    data: *brief
    work: {as_floats: {convolving_back: weight}}
    grain: 8
  assumes: [*as_conv, *weights, *freedom, *int8_channels]
  examples:
    - &spread_example {x: [[1, 2]], weight: {i8: [[[1, 10, 100]]]}, scale: 2, stride: 2, y: [[2, 20, 204, 40, 400]]}

qconv_transpose1d_woq: &qconv_back
  summary: The transpose of a convolution over one spatial axis, with quantized filters.
  formula: *spreading
  params:
    {x: *floats, weight: *codes, bias: *bias, stride: *steps, padding: *padding, output_padding: *padding,
     groups: *groups, dilation: *steps, activation: *activation, scale: *scale, zero_point: *zero,
     quant_axis: *weight_axis, block_size: *block, scheme: *scheme}
  outputs:
    y: {shape: {as_floats: {convolved_back: [weight, 1]}}, dtype: *own}
  constraints: *weight_constraints
  mixes: *transposed_filters
  cases:
    <<: *spread_cases
    shapes:
      - *line_back
      - {x: [A, g*N, 2], weight: {shape: [g*N, C, 2], dtype: u4}, bias: [g*C], stride: [2], output_padding: [1],
         groups: g, dilation: [3], scale: [(g*N+block_size-1)//block_size, C, 2],
         zero_point: {shape: [], dtype: u4}, quant_axis: 0, block_size: 8}
      - *q8_line_back
  assumes: [*as_conv, *weights, *freedom]
  examples: [*spread_example]

qconv_transpose2d_woq:
  <<: *qconv_back
  summary: The transpose of a convolution over two spatial axes, with quantized filters.
  outputs:
    y: {shape: {as_floats: {convolved_back: [weight, 2]}}, dtype: *own}
  cases:
    <<: *spread_cases
    shapes:
      - {x: [a, C, 1, N], weight: [C, C, 2, k+2], stride: [1, 2], padding: [0, 1], scale: [C], quant_axis: 1}
      - *plane_back
      - {x: [1, N, 1, 1], weight: {shape: [N, 1, 1, scheme_bytes], dtype: u8}, scheme: q4_0}
  examples:
    - {x: [[[1, 2]]], weight: {i8: [[[[1, 10]]]]}, scale: 0.5, y: [[[0.5, 6, 10]]]}

qconv_transpose3d_woq:
  <<: *qconv_back
  summary: The transpose of a convolution over three spatial axes, with quantized filters.
  outputs:
    y: {shape: {as_floats: {convolved_back: [weight, 3]}}, dtype: *own}
  cases:
    <<: *spread_cases
    shapes:
      - {x: [a, C, 1, 1, N], weight: [C, C, 2, 1, k+2], stride: [1, 1, 2], padding: [0, 0, 1], scale: [C], quant_axis: 1}
      - {x: [1, g*N, 2, 1, 1], weight: {shape: [g*N, C, 1, 1, 2], dtype: u4}, bias: [g*C], stride: [2, 1, 1],
         output_padding: [1, 0, 0], groups: g, dilation: [1, 1, 2], scale: [(g*N+block_size-1)//block_size, C, 1, 1, 2],
         zero_point: {shape: [], dtype: u4}, quant_axis: 0, block_size: 8}
      - {x: [1, N, 1, 1, 1], weight: {shape: [N, 1, 1, 1, scheme_bytes], dtype: u8}, scheme: mxfp4}
  examples:
    - {x: [[[[1]], [[2]]]], weight: {i8: [[[[[1]], [[10]]]]]}, scale: 2, y: [[[[2]], [[24]], [[40]]]]}

qdeform_conv_woq:
  summary: A deformable convolution with quantized filters.
  formula: y = deform_conv(x, dequantize(weight), offset, mask, bias, ...)
  params:
    x: *floats
    weight: *codes
    offset: {type: tensor, dtypes: [floats], data: tap_offsets}
    mask: {type: tensor, dtypes: [floats], default: null, data: scale}
    bias: *bias
    compute_mode: *compute
    stride: *steps
    padding: *padding
    dilation: *steps
    groups: *groups
    offset_groups: *groups
    activation: *activation
    scale: *scale
    zero_point: *zero
    quant_axis: *weight_axis
    block_size: *block
    scheme: *scheme
  outputs:
    y: {shape: {as_floats: {convolved_at_offsets: [weight, offset, mask]}}, dtype: *own}
  constraints: [{same_dtype: [x, offset, mask, bias]}, *holds]
  mixes: *filters
  cases:
    shapes:
      - {x: [2, 2, 2, N+k-1], weight: [C, 2, 2, k+2], offset: [2, 4*k+8, 1, N], padding: [0, 1], scale: [C], quant_axis: 0}
      - {x: [A, 2*N, 2*w+1], weight: {shape: [2*C, N, 2], dtype: u4}, offset: [A, 4, w], mask: [A, 4, w], bias: [2*C],
         stride: [2], dilation: [2], groups: 2, offset_groups: 2, scale: [2*C, (N+block_size-1)//block_size, 2],
         zero_point: {shape: [], dtype: u4}, block_size: 2}
      - {x: [1, g*o, N+d, 2+(w-1)*e], weight: [g*C, o, 2, w], offset: [1, 4*o*w, (N+2*p-3)//s+1, (2*q-1)//t+1],
         stride: [s, t], padding: [p-1, q-1], dilation: [d, e], groups: g, offset_groups: o, scale: [g*C],
         quant_axis: 0}
      - {x: [2, N, scheme_size+3], weight: {shape: [C, N, scheme_bytes], dtype: u8}, offset: [2, scheme_size, 2],
         stride: [3], scheme: q8_0}
    data: [spike, whole, nan]
    work: {as_floats: {convolving: [weight, 12]}}
    grain: 16
  assumes: [*as_conv, *weights, *freedom, *int8_channels]
  examples:
    - {x: [[10, 20]], weight: {i8: [[[2, 2]]]}, offset: [[-0.5], [-0.5]], mask: [[1], [2]], scale: 0.5, y: [[35]]}

qmoe_woq:
  summary: A mixture of experts whose weights are quantized.
  formula: y = moe(x, router_logits, dequantize(fc1_experts), dequantize(fc2_experts), top_k, ...)
  params:
    x: *floats
    router_logits: {type: tensor, dtypes: [floats], promoted: false, data: router_scores}
    fc1_experts: *codes
    fc2_experts: *codes
    top_k: {type: int, at_least: 1, tries: [1, 3, 8]}
    fc1_bias: *bias
    fc2_bias: *bias
    fc3_experts: {<<: *codes, default: null}
    fc3_bias: *bias
    e_score_correction_bias: {type: tensor, dtypes: [floats], default: null, promoted: false, data: score_corrections}
    router_weights: {type: tensor, dtypes: [floats], default: null, promoted: false, data: scale}
    shared_output: *bias
    routing_mode: {type: enum, among: [softmax, sigmoid, grouped, sparse_mixer], default: softmax}
    renormalize: *flag
    n_group: *groups
    topk_group: *groups
    routed_scaling_factor: {type: float, default: 1}
    sparse_mixer_eps: {type: float, default: 0.01, at_least: 0}
    apply_router_weight_on_input: *flag
    activation: {type: enum, among: [activations, swiglu, identity], default: silu}
    swiglu_fusion: {type: enum, among: [separate, interleaved, halves], default: separate}
    swiglu_alpha: {type: float, default: 1}
    swiglu_beta: {type: float, default: 0}
    swiglu_limit: {type: float, default: null}
    gelu_mode: {type: enum, among: [none, tanh], default: none}
    compute_mode: *any_mode
    fc1_scale: *scale
    fc1_zero_point: *zero
    fc2_scale: *scale
    fc2_zero_point: *zero
    fc3_scale: *scale
    fc3_zero_point: *zero
    quant_axis: {type: axis, of: fc1_experts, default: -1}
    block_size: *block
    scheme: *any_scheme
  outputs:
    y: {shape: {same_as: x}, dtype: *own}
  constraints:
    - same_dtype: [x, fc1_bias, fc2_bias, fc3_bias, shared_output]
    - router_fits: []
    - hold_codes: [fc1_experts, fc2_experts, fc3_experts]
    - as_floats: {experts_fit: [fc1_experts, fc2_experts, fc3_experts]}
  mixes: *rows
  judge: {one_routing: []}
  cases:
    shapes:
      - {x: [T, N], router_logits: [T, top_k+2], fc1_experts: [top_k+2, I, N], fc2_experts: [top_k+2, N, I], top_k: 2,
         fc1_scale: [top_k+2, I, 1], fc2_scale: [top_k+2, N, 1]}
      - {x: [N, scheme_size], router_logits: [N, top_k+1], top_k: 2, scheme: mxfp4,
         fc1_experts: {shape: [top_k+1, 2*scheme_size, scheme_bytes], dtype: u8}, fc1_bias: [top_k+1, 2*scheme_size],
         fc2_experts: {shape: [top_k+1, scheme_size, scheme_bytes], dtype: u8}, fc2_bias: [top_k+1, scheme_size],
         activation: swiglu,
         swiglu_fusion: interleaved, renormalize: true, swiglu_alpha: 1.702, swiglu_beta: 1, swiglu_limit: 1.25}
      - {x: [T, N], router_logits: [T, top_k+1], fc1_experts: [top_k+1, 4, N], fc2_experts: [top_k+1, N, 4], top_k: 2,
         fc3_experts: [top_k+1, 4, N], fc3_bias: [top_k+1, 4], shared_output: [T, N], router_weights: [T, top_k+1],
         block_size: 2, fc1_scale: &up_blocks [top_k+1, 4, (N+block_size-1)//block_size],
         fc2_scale: &down_blocks [top_k+1, N, (3+block_size)//block_size], fc3_scale: *up_blocks,
         fc1_zero_point: *up_blocks, fc2_zero_point: *down_blocks, fc3_zero_point: []}
      - {x: [N, 3], router_logits: [N, n_group*(top_k+1)], fc1_experts: [n_group*(top_k+1), 2, 3], top_k: 3,
         fc2_experts: [n_group*(top_k+1), 3, 2], fc1_scale: &each_expert [n_group*(top_k+1)], fc2_scale: *each_expert,
         quant_axis: 0, routing_mode: grouped, n_group: g+t-1, topk_group: t, e_score_correction_bias: *each_expert,
         routed_scaling_factor: 2.5}
      - {x: [N, 3], router_logits: [N, 3], fc1_experts: [3, 3, 3], fc2_experts: [3, 3, 3], top_k: 2, fc1_scale: [3],
         fc2_scale: [3], quant_axis: 1, routing_mode: sparse_mixer, sparse_mixer_eps: 0.1, activation: gelu}
      - {x: [T+E, H], router_logits: [T+E, E+1], fc1_experts: [E+1, I, H], fc2_experts: [E+1, H, I], top_k: 2,
         fc3_experts: [E+1, I, H], fc1_bias: [E+1, I], fc2_bias: [E+1, H], fc3_bias: [E+1, I], block_size: 2,
         router_weights: [T+E, E+1], e_score_correction_bias: [E+1],
         fc1_scale: &hidden_blocks [E+1, I, (H+block_size-1)//block_size], fc3_scale: *hidden_blocks,
         fc2_scale: &inner_blocks [E+1, H, (I+block_size-1)//block_size], fc1_zero_point: *hidden_blocks,
         fc2_zero_point: *inner_blocks, fc3_zero_point: *hidden_blocks}
    data: [spike, few, logits, nan]
    work: {as_floats: {routed_products: [fc2_experts]}}
    grain: 16
  assumes:
    - The layout, the routing and the activations are those of moe.
    - Each stack of experts is its codes, with a scale and zero point of its own, as for dequantize. They share
      quant_axis, block_size and scheme. A QTensor stands for a stack and its parameters.
    - *freedom
    - *int8
  examples:
    - {x: [[2]], router_logits: [[0, 1]], fc1_experts: {i8: [[[2]], [[6]]]}, fc2_experts: {i8: [[[4]], [[4]]]},
       fc1_scale: 0.5, fc2_scale: 0.25, top_k: 1, activation: relu, y: [[4.38635147]]}
