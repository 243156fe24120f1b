format: 2
known:
- op: sigmoid
  kind: value
  dtypes: [f32, f16, f64]
  reason: It has only absolute accuracy, so the lower tail is lost
- op: gelu
  kind: value
  dtypes: [f64]
  reason: In f64, a constant of the tanh form has 32 bits
- op: log_softmax
  kind: nan
  dtypes: [f64]
  reason: In f64, a NaN does not spread along its row
- op: fast_gelu
  kind: error
  dtypes: [f32]
  reason: It refuses a tensor of rank 0
- op: fast_gelu
  kind: value
  dtypes: [f16]
  reason: Each step is rounded to 16 bits
- op: fast_gelu
  kind: value
  dtypes: [f64]
  reason: In f64 it has the accuracy of f32
- op: quick_gelu
  kind: value
  dtypes: [f16]
  reason: Each step is rounded to 16 bits
- op: hardshrink
  kind: nan
  dtypes: [f32, f16, f64]
  reason: NaN is taken for a small number
- op: hardshrink
  kind: inf
  dtypes: [f64]
  reason: f64 goes through f32
- op: hardshrink
  kind: value
  dtypes: [f64]
  reason: f64 goes through f32
- op: softshrink
  kind: nan
  dtypes: [f32, f16, f64]
  reason: NaN is taken for a small number
- op: softshrink
  kind: value
  dtypes: [f64]
  reason: f64 goes through f32
- op: softshrink
  kind: inf
  dtypes: [f64]
  reason: f64 goes through f32
- op: scaled_dot_product_attention
  kind: nan
  dtypes: [f32, f16]
  reason: A row masked by the least number gives 0, even where a score is infinite
- op: scaled_dot_product_attention
  kind: error
  dtypes: [f32, f16]
  reason: It takes only a positive scale. In f64, a negative one gives NaN
- op: scaled_dot_product_attention
  kind: error
  dtypes: [f16, f64]
  reason: It refuses an empty tensor. `Einsum` over an empty axis ends the process with SIGFPE
- op: scaled_dot_product_attention
  kind: value
  dtypes: [f16]
  reason: Scores are stored in 16 bits, and a row masked by the least f16 gives 0
- op: scaled_dot_product_attention
  kind: nan
  dtypes: [f16]
  reason: A score that is stored in f16 overflows
- op: scaled_dot_product_attention
  kind: imprecise
  dtypes: [f16]
  reason: Scores are stored in 16 bits, and a row masked by the least f16 gives 0
- op: scaled_dot_product_attention
  kind: value
  dtypes: [f64]
  reason: In f64, the default scale has 32 bits
- op: conv_transpose1d
  kind: error
  dtypes: [f32, f16]
  reason: '`output_padding` must be less than the stride, even where the dilation is larger'
- op: deform_conv
  kind: nan
  dtypes: [f32, f16, f64]
  reason: A tap outside the image is its first element times zero
- op: deform_conv
  kind: value
  dtypes: [f64]
  reason: In f64, a constant of the tanh form has 32 bits
- op: arange
  kind: value
  dtypes: [f32, f64]
  reason: It adds the step again and again, in the result's dtype
- op: add
  kind: value
  dtypes: [f64]
  reason: In f64, a constant of the tanh form has 32 bits
- op: sub
  kind: value
  dtypes: [f64]
  reason: In f64, a constant of the tanh form has 32 bits
- op: mul
  kind: value
  dtypes: [f64]
  reason: In f64, a constant of the tanh form has 32 bits
- op: div
  kind: value
  dtypes: [f64]
  reason: In f64, a constant of the tanh form has 32 bits
- op: pow
  kind: value
  dtypes: [i32, i64]
  reason: Integers go through f64, and do not wrap
- op: clamp
  kind: inf
  dtypes: [f32, f16, f64]
  reason: An absent bound is the largest finite number, so an infinity is clamped too
- op: clamp
  kind: nan
  dtypes: [f32]
  reason: A bound that is NaN is ignored
- op: sin
  kind: value
  dtypes: [f64]
  reason: In f64, vector lanes lose relative accuracy near a zero
- op: cos
  kind: value
  dtypes: [f64]
  reason: In f64, vector lanes lose relative accuracy near a zero
- op: cast
  kind: value
  dtypes: [f64]
  reason: It rounds twice, through f32
- op: cast_like
  kind: value
  dtypes: [f64, i32, i64]
  reason: It rounds twice, through f32
- op: cast_like
  kind: inf
  dtypes: [f64]
  reason: It rounds twice, through f32
- op: upsample_nearest1d
  kind: value
  dtypes: [f32, f16, u8]
  reason: The coordinate is computed in f32
- op: upsample_nearest2d
  kind: value
  dtypes: [f32, f16, u8]
  reason: The coordinate is computed in f32
- op: upsample_nearest3d
  kind: value
  dtypes: [f32, u8]
  reason: The coordinate is computed in f32
- op: upsample_linear1d
  kind: nan
  dtypes: [f32, f16]
  reason: At an edge, a neighbour with no weight is still multiplied
- op: grid_sample
  kind: value
  dtypes: [f32, f64]
  reason: A coordinate that no 64-bit integer holds is moved to the image's first edge
- op: scatter_reduce
  kind: nan
  dtypes: [f32, f16]
  reason: A maximum or minimum forgets a NaN that is not the last to come
- op: masked_fill
  kind: zero-sign
  dtypes: [f16]
  reason: The sign of a zero is lost
- op: one_hot
  kind: error
  dtypes: [i64]
  reason: It refuses a tensor of rank 0
- op: where
  kind: zero-sign
  dtypes: [f32, f16, f64, complex64]
  reason: The sign of a zero is lost
- op: cross_entropy
  kind: error
  dtypes: [f32]
  reason: It refuses an empty tensor. `Einsum` over an empty axis ends the process with SIGFPE
- op: cross_entropy
  kind: nan
  dtypes: [f64]
  reason: In f64, a NaN does not spread along its row
- op: rms_norm
  kind: value
  dtypes: [f64]
  reason: In f64, a constant of the tanh form has 32 bits
- op: group_norm
  kind: nan
  dtypes: [f32]
  reason: The variance is the mean of squares less the squared mean
- op: group_norm
  kind: value
  dtypes: [f32, f16]
  reason: The variance is the mean of squares less the squared mean
- op: group_norm
  kind: imprecise
  dtypes: [f32, f16]
  reason: The variance is the mean of squares less the squared mean
- op: normalize
  kind: value
  dtypes: [f32, f64]
  reason: It has no eps
- op: unique
  kind: shape
  dtypes: [f32, f16, f64]
  reason: NaN compares as equal to any value, and so is dropped
- op: max_pool
  kind: nan
  dtypes: [f32, f16, f64]
  reason: A NaN is passed over, depending on where it lies
- op: max_pool1d
  kind: nan
  dtypes: [f32, f16, f64]
  reason: A NaN is passed over, depending on where it lies
- op: max_pool1d
  kind: inf
  dtypes: [f32]
  reason: The maximum starts from the least finite number
- op: max_pool2d
  kind: nan
  dtypes: [f32, f16, f64]
  reason: A NaN is passed over, depending on where it lies
- op: max_pool3d
  kind: nan
  dtypes: [f32, f16, f64]
  reason: A NaN is passed over, depending on where it lies
- op: linear
  kind: value
  dtypes: [f64]
  reason: In f64, a constant of the tanh form has 32 bits
- op: mm
  kind: value
  dtypes: [f64]
  reason: In f64, a constant of the tanh form has 32 bits
- op: bmm
  kind: value
  dtypes: [f64]
  reason: In f64, a constant of the tanh form has 32 bits
- op: einsum
  kind: crash
  dtypes: [f32, f16, i32, i64]
  reason: It refuses an empty tensor. `Einsum` over an empty axis ends the process with SIGFPE
- op: einsum
  kind: error
  dtypes: [f32, f16, f64, i32, i64]
  reason: It takes an ellipsis only with one rank throughout, and with an output that spells it
- op: einsum
  kind: error
  dtypes: [f32, i32, i64]
  reason: It refuses an empty tensor. `Einsum` over an empty axis ends the process with SIGFPE
- op: einsum
  kind: value
  dtypes: [i32, i64]
  reason: Integers go through f64, and do not wrap
- op: sum
  kind: value
  dtypes: [i64]
  reason: Integers go through f64, and do not wrap
- op: mean
  kind: nan
  dtypes: [f32, f16, f64]
  reason: The mean of nothing is 0, where ONNX leaves it undefined
- op: logsumexp
  kind: nan
  dtypes: [f32, f16]
  reason: An infinity hides a NaN
- op: prod
  kind: value
  dtypes: [i64]
  reason: Integers go through f64, and do not wrap
- op: amax
  kind: nan
  dtypes: [f32, f16, f64]
  reason: A NaN is passed over, depending on where it lies
- op: amin
  kind: nan
  dtypes: [f32, f16, f64]
  reason: A NaN is passed over, depending on where it lies
- op: argmax
  kind: value
  dtypes: [f32, f16, f64]
  reason: A NaN is passed over, depending on where it lies
- op: argmin
  kind: value
  dtypes: [f32, f16, f64]
  reason: A NaN is passed over, depending on where it lies
- op: reflect_pad
  kind: error
  dtypes: [f32, i32, i64]
  reason: It crops before it reflects
- op: circular_pad
  kind: error
  dtypes: [f32, f16, bf16, f64, i32, i64, u8]
  reason: It refuses an empty tensor. `Einsum` over an empty axis ends the process with SIGFPE
- op: rfft
  kind: value
  dtypes: [f32, f64]
  reason: Unless the length is a power of two, the error grows with it
- op: rfft
  kind: imprecise
  dtypes: [f32, f64]
  reason: Unless the length is a power of two, the error grows with it
