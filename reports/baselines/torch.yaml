format: 2
known:
- op: gelu
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: softmax
  kind: value
  dtypes: [f32, f16, bf16, f64]
  reason: Off the last axis, exponentials are stored in 16 bits. `relaxed` accepts it
- op: softmax
  kind: imprecise
  dtypes: [bf16]
  reason: Off the last axis, exponentials are stored in 16 bits. `relaxed` accepts it
- op: log_softmax
  kind: value
  dtypes: [f32, f16, bf16, f64]
  reason: The sum is kept in 16 bits. So 65,543 f16 zeros give an infinity
- op: log_softmax
  kind: imprecise
  dtypes: [f16, bf16]
  reason: The sum is kept in 16 bits. So 65,543 f16 zeros give an infinity
- op: log_softmax
  kind: inf
  dtypes: [f16]
  reason: The sum is kept in 16 bits. So 65,543 f16 zeros give an infinity
- op: softmin
  kind: value
  dtypes: [f32, f16, bf16, f64]
  reason: Off the last axis, exponentials are stored in 16 bits. `relaxed` accepts it
- op: softsign
  kind: value
  dtypes: [f16, bf16]
  reason: 1 + abs(x) is stored in 16 bits
- op: scaled_dot_product_attention
  kind: nan
  dtypes: [f32, f16, bf16, f64]
  reason: A row of NaN scores is taken for a masked one
- op: scaled_dot_product_attention
  kind: no-error
  dtypes: [bf16]
  reason: The lengths are not compared
- op: conv
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: conv
  kind: nan
  dtypes: [bf16]
  reason: A NaN or an infinity reaches results whose windows do not hold it. It depends on the processor
- op: conv
  kind: value
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: conv
  kind: nan
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: conv
  kind: imprecise
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: conv1d
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: conv1d
  kind: nan
  dtypes: [bf16]
  reason: A NaN or an infinity reaches results whose windows do not hold it. It depends on the processor
- op: conv1d
  kind: value
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: conv2d
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: conv2d
  kind: nan
  dtypes: [bf16]
  reason: A NaN or an infinity reaches results whose windows do not hold it. It depends on the processor
- op: conv2d
  kind: nan
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: conv2d
  kind: value
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: conv2d
  kind: imprecise
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: conv3d
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: conv3d
  kind: nan
  dtypes: [bf16]
  reason: A NaN or an infinity reaches results whose windows do not hold it. It depends on the processor
- op: conv3d
  kind: value
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: conv3d
  kind: nan
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: conv3d
  kind: imprecise
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: conv_transpose
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: conv_transpose
  kind: value
  dtypes: [f16]
  reason: Each tap's product is stored in 16 bits, and they are added in 16 bits
- op: conv_transpose
  kind: nan
  dtypes: [f16, bf16]
  reason: A NaN or an infinity reaches results whose windows do not hold it. It depends on the processor
- op: conv_transpose
  kind: nan
  dtypes: [f16]
  reason: Each tap's product is stored in 16 bits, and they are added in 16 bits
- op: conv_transpose
  kind: inf
  dtypes: [f16]
  reason: Each tap's product is stored in 16 bits, and they are added in 16 bits
- op: conv_transpose
  kind: imprecise
  dtypes: [f16]
  reason: Each tap's product is stored in 16 bits, and they are added in 16 bits
- op: conv_transpose
  kind: value
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: conv_transpose
  kind: nan
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: conv_transpose1d
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: conv_transpose1d
  kind: value
  dtypes: [f16, bf16]
  reason: Each tap's product is stored in 16 bits, and they are added in 16 bits
- op: conv_transpose1d
  kind: inf
  dtypes: [f16]
  reason: Each tap's product is stored in 16 bits, and they are added in 16 bits
- op: conv_transpose1d
  kind: nan
  dtypes: [f16]
  reason: Each tap's product is stored in 16 bits, and they are added in 16 bits
- op: conv_transpose1d
  kind: imprecise
  dtypes: [f16]
  reason: Each tap's product is stored in 16 bits, and they are added in 16 bits
- op: conv_transpose1d
  kind: nan
  dtypes: [f16, bf16]
  reason: A NaN or an infinity reaches results whose windows do not hold it. It depends on the processor
- op: conv_transpose1d
  kind: value
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: conv_transpose1d
  kind: nan
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: conv_transpose2d
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: conv_transpose2d
  kind: value
  dtypes: [f16, bf16]
  reason: Each tap's product is stored in 16 bits, and they are added in 16 bits
- op: conv_transpose2d
  kind: nan
  dtypes: [f16, bf16]
  reason: A NaN or an infinity reaches results whose windows do not hold it. It depends on the processor
- op: conv_transpose2d
  kind: nan
  dtypes: [f16]
  reason: Each tap's product is stored in 16 bits, and they are added in 16 bits
- op: conv_transpose2d
  kind: imprecise
  dtypes: [f16]
  reason: Each tap's product is stored in 16 bits, and they are added in 16 bits
- op: conv_transpose2d
  kind: value
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: conv_transpose2d
  kind: nan
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: conv_transpose3d
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: conv_transpose3d
  kind: value
  dtypes: [f16]
  reason: Each tap's product is stored in 16 bits, and they are added in 16 bits
- op: conv_transpose3d
  kind: nan
  dtypes: [f16]
  reason: Each tap's product is stored in 16 bits, and they are added in 16 bits
- op: conv_transpose3d
  kind: nan
  dtypes: [f16, bf16]
  reason: A NaN or an infinity reaches results whose windows do not hold it. It depends on the processor
- op: conv_transpose3d
  kind: imprecise
  dtypes: [f16]
  reason: Each tap's product is stored in 16 bits, and they are added in 16 bits
- op: conv_transpose3d
  kind: value
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: conv_transpose3d
  kind: nan
  dtypes: [complex64]
  reason: Three real convolutions stand for four, and the imaginary part is lost in their difference
- op: arange
  kind: value
  dtypes: [f16, bf16]
  reason: Each vector counts on from a first element that was rounded to 16 bits
- op: linspace
  kind: value
  dtypes: [f16, bf16]
  reason: The ends, the step and its multiples are rounded to 16 bits
- op: add
  kind: nan
  dtypes: [f32, f16, bf16]
  reason: The vector path; one element alone is right
- op: sub
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: mul
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: div
  kind: nan
  dtypes: [f32, bool]
  reason: The vector path; one element alone is right
- op: div
  kind: value
  dtypes: [f16, bf16]
  reason: The quotient is rounded to 16 bits first. `floor` does the same
- op: remainder
  kind: nan
  dtypes: [f32, bf16, f64]
  reason: Vector lanes use a quotient that overflows
- op: fmod
  kind: nan
  dtypes: [f32, bf16, f64, i64]
  reason: Vector lanes use a quotient that overflows
- op: mod
  kind: nan
  dtypes: [f32, bf16, f64]
  reason: Vector lanes use a quotient that overflows
- op: floor_divide
  kind: value
  dtypes: [f16, bf16]
  reason: The quotient is rounded to 16 bits first. `floor` does the same
- op: pow
  kind: value
  dtypes: [bf16]
  reason: Outside vector lanes, the root is rounded to 16 bits first. `relaxed` accepts it
- op: neg
  kind: zero-sign
  dtypes: [complex64]
  reason: Vector lanes subtract from zero, which can move a number across a branch cut
- op: log1p
  kind: nan
  dtypes: [complex64]
  reason: It divides by a subnormal
- op: rsqrt
  kind: value
  dtypes: [f16, bf16]
  reason: Outside vector lanes, the root is rounded to 16 bits first. `relaxed` accepts it
- op: logit
  kind: value
  dtypes: [f16, bf16]
  reason: Each step is rounded to 16 bits. So is 1 − eps, and a clamped input can give an infinity
- op: logit
  kind: inf
  dtypes: [f16, bf16]
  reason: Each step is rounded to 16 bits. So is 1 − eps, and a clamped input can give an infinity
- op: sinh
  kind: inf
  dtypes: [f32, bf16, f64, i32, i64, u8]
  reason: Vector lanes overflow with e^x, before e^x / 2 does
- op: cosh
  kind: inf
  dtypes: [f32, bf16, f64, i32, i64, u8]
  reason: Vector lanes overflow with e^x, before e^x / 2 does
- op: erf
  kind: value
  dtypes: [f16, bf16]
  reason: On 16-bit data it takes a polynomial from 1, which cancels near zero
- op: cast
  kind: value
  dtypes: [f64, i32]
  reason: It rounds twice, through f32. So do wide integers, and bf16 and fp8 targets
- op: cast_like
  kind: value
  dtypes: [f64, i32, i64]
  reason: It rounds twice, through f32. So do wide integers, and bf16 and fp8 targets
- op: cast_like
  kind: inf
  dtypes: [f64]
  reason: It rounds twice, through f32. So do wide integers, and bf16 and fp8 targets
- op: interpolate
  kind: value
  dtypes: [f32, f16, bf16, f64, u8]
  reason: Some kernels drop the factor where a length stays the same or doubles
- op: interpolate
  kind: nan
  dtypes: [f32, f16]
  reason: Some kernels drop the factor where a length stays the same or doubles
- op: interpolate
  kind: value
  dtypes: [f16, bf16]
  reason: Weights or sums are kept in 16 bits
- op: interpolate
  kind: inf
  dtypes: [f16, bf16, f64]
  reason: Some kernels drop the factor where a length stays the same or doubles
- op: interpolate
  kind: nan
  dtypes: [f64]
  reason: It goes wrong where the result is one element wide
- op: upsample_nearest1d
  kind: value
  dtypes: [f32, f16, bf16, f64, u8]
  reason: The coordinate is computed in f32, and falls just short
- op: upsample_nearest1d
  kind: nan
  dtypes: [f32, f16]
  reason: The coordinate is computed in f32, and falls just short
- op: upsample_nearest1d
  kind: inf
  dtypes: [bf16]
  reason: The coordinate is computed in f32, and falls just short
- op: upsample_nearest2d
  kind: nan
  dtypes: [f32, f16, bf16]
  reason: Some kernels drop the factor where a length stays the same or doubles
- op: upsample_nearest2d
  kind: value
  dtypes: [f32, f16, bf16, f64, u8]
  reason: Some kernels drop the factor where a length stays the same or doubles
- op: upsample_nearest2d
  kind: inf
  dtypes: [f32, f16, bf16, f64]
  reason: Some kernels drop the factor where a length stays the same or doubles
- op: upsample_nearest2d
  kind: value
  dtypes: [f32, f16, bf16, f64, u8]
  reason: The coordinate is computed in f32, and falls just short
- op: upsample_nearest3d
  kind: nan
  dtypes: [f32, bf16]
  reason: Some kernels drop the factor where a length stays the same or doubles
- op: upsample_nearest3d
  kind: value
  dtypes: [f32, f64, u8]
  reason: The coordinate is computed in f32, and falls just short
- op: upsample_nearest3d
  kind: value
  dtypes: [u8]
  reason: Some kernels drop the factor where a length stays the same or doubles
- op: upsample_linear1d
  kind: value
  dtypes: [f16, bf16]
  reason: Weights or sums are kept in 16 bits
- op: upsample_linear1d
  kind: value
  dtypes: [f64]
  reason: The coordinate is floored in f32, so one just under a whole number moves up to it
- op: upsample_bilinear2d
  kind: value
  dtypes: [f16, bf16]
  reason: Weights or sums are kept in 16 bits
- op: upsample_bilinear2d
  kind: value
  dtypes: [f64]
  reason: The coordinate is floored in f32, so one just under a whole number moves up to it
- op: upsample_trilinear3d
  kind: value
  dtypes: [f16, bf16]
  reason: Weights or sums are kept in 16 bits
- op: upsample_bicubic2d
  kind: value
  dtypes: [f16, bf16]
  reason: Weights or sums are kept in 16 bits
- op: upsample_bicubic2d
  kind: value
  dtypes: [f64]
  reason: The coordinate is floored in f32, so one just under a whole number moves up to it
- op: grid_sample
  kind: value
  dtypes: [f16, bf16]
  reason: Coordinates and weights are kept in 16 bits
- op: grid_sample
  kind: nan
  dtypes: [f16, bf16]
  reason: Coordinates and weights are kept in 16 bits
- op: grid_sample
  kind: inf
  dtypes: [f16, bf16]
  reason: Coordinates and weights are kept in 16 bits
- op: pixel_shuffle
  kind: error
  dtypes: [i64, complex64]
  reason: Only rank 4 has a channels-last kernel
- op: pixel_unshuffle
  kind: shape
  dtypes: [f32, f16, bf16, f64, u8, bool, complex64]
  reason: It returns early with a copy
- op: pixel_unshuffle
  kind: error
  dtypes: [bf16, i64, complex64]
  reason: Only rank 4 has a channels-last kernel
- op: take_along_dim
  kind: error
  dtypes: [f32, f16, bf16, f64, i32, i64, u8, complex64]
  reason: Negative indices wrap only when `dim` is given
- op: take_along_dim
  kind: error
  dtypes: [f32, f16, bf16, f64, i32, i64, u8, complex64]
  reason: It is flattened with `view`
- op: take_along_dim
  kind: no-error
  dtypes: [f32, f16, bf16, f64, i64, u8, bool, complex64]
  reason: Every index is reduced modulo the length
- op: take_along_dim
  kind: error
  dtypes: [f16, f64, i32, i64, bool]
  reason: It refuses axis 0 of a tensor of rank 0, which `gather` accepts
- op: embedding
  kind: nan
  dtypes: [f32, f16, bf16]
  reason: The vector path; one element alone is right
- op: fill_diagonal
  kind: error
  dtypes: [f32, f16, bf16, u8]
  reason: The wrapped part is addressed as if the matrix were contiguous
- op: qr
  kind: value
  dtypes: [complex64]
  reason: A complex column that is subnormal, or that a reflection leaves so, gives NaN
- op: isclose
  kind: value
  dtypes: [i32]
  reason: Integers are subtracted as f32
- op: allclose
  kind: value
  dtypes: [i64]
  reason: Integers are subtracted as f32
- op: mse_loss
  kind: value
  dtypes: [f16, bf16]
  reason: Each step is rounded to 16 bits
- op: smooth_l1_loss
  kind: value
  dtypes: [f16]
  reason: Each step is rounded to 16 bits
- op: smooth_l1_loss
  kind: imprecise
  dtypes: [f16, bf16]
  reason: Each step is rounded to 16 bits
- op: huber_loss
  kind: value
  dtypes: [bf16]
  reason: Each step is rounded to 16 bits
- op: binary_cross_entropy
  kind: value
  dtypes: [f16, bf16]
  reason: Each step is rounded to 16 bits, and then two of them cancel
- op: binary_cross_entropy
  kind: imprecise
  dtypes: [f16]
  reason: Each step is rounded to 16 bits, and then two of them cancel
- op: binary_cross_entropy_with_logits
  kind: value
  dtypes: [f16, bf16]
  reason: Each step is rounded to 16 bits, and then two of them cancel
- op: binary_cross_entropy_with_logits
  kind: imprecise
  dtypes: [bf16]
  reason: Each step is rounded to 16 bits, and then two of them cancel
- op: kl_div
  kind: value
  dtypes: [f16, bf16]
  reason: Each step is rounded to 16 bits, and then two of them cancel
- op: kl_div
  kind: imprecise
  dtypes: [f16, bf16]
  reason: Each step is rounded to 16 bits, and then two of them cancel
- op: nll_loss
  kind: imprecise
  dtypes: [f16, bf16]
  reason: The totals are kept in 16 bits
- op: cross_entropy
  kind: value
  dtypes: [f16, bf16]
  reason: The totals are kept in 16 bits
- op: cross_entropy
  kind: value
  dtypes: [f16, bf16]
  reason: Its log_softmax keeps the sum in 16 bits
- op: cross_entropy
  kind: inf
  dtypes: [f16]
  reason: The totals are kept in 16 bits
- op: cross_entropy
  kind: inf
  dtypes: [f16]
  reason: Its log_softmax keeps the sum in 16 bits
- op: cross_entropy
  kind: imprecise
  dtypes: [f16, bf16]
  reason: The totals are kept in 16 bits
- op: linear_cross_entropy
  kind: inf
  dtypes: [f16]
  reason: The totals are kept in 16 bits
- op: linear_cross_entropy
  kind: inf
  dtypes: [f16]
  reason: Its log_softmax keeps the sum in 16 bits
- op: layer_norm
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: batch_norm
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: batch_norm
  kind: error
  dtypes: [f16, f64]
  reason: It reads the first weight
- op: batch_norm
  kind: value
  dtypes: [f16, bf16]
  reason: The mean and the deviation are stored in 16 bits
- op: batch_norm
  kind: inf
  dtypes: [f16]
  reason: The mean and the deviation are stored in 16 bits
- op: batch_norm
  kind: imprecise
  dtypes: [f16, bf16]
  reason: The mean and the deviation are stored in 16 bits
- op: instance_norm
  kind: error
  dtypes: [f32, f16, f64]
  reason: It reads the first weight
- op: instance_norm
  kind: nan
  dtypes: [f32]
  reason: The vector path; one element alone is right
- op: instance_norm
  kind: value
  dtypes: [f16, bf16]
  reason: The mean and the deviation are stored in 16 bits
- op: instance_norm
  kind: imprecise
  dtypes: [f16, bf16]
  reason: The mean and the deviation are stored in 16 bits
- op: group_norm
  kind: value
  dtypes: [f32, f16, f64]
  reason: In this layout the variance is the mean of squares less the squared mean
- op: group_norm
  kind: imprecise
  dtypes: [f32, f16, bf16]
  reason: In this layout the variance is the mean of squares less the squared mean
- op: group_norm
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: normalize
  kind: nan
  dtypes: [f16]
  reason: eps is rounded to f16, where the default is 0
- op: adamw_step
  kind: nan
  dtypes: [f32, bf16]
  reason: Past the last whole vector, the fused kernel's maximum for AMSGrad ignores a NaN
- op: sgd_step
  kind: value
  dtypes: [f16, bf16]
  reason: On 16-bit weights the fused kernel updates only those past the last whole vector
- op: sgd_step
  kind: nan
  dtypes: [f16, bf16]
  reason: On 16-bit weights the fused kernel updates only those past the last whole vector
- op: sgd_step
  kind: inf
  dtypes: [f16, bf16]
  reason: On 16-bit weights the fused kernel updates only those past the last whole vector
- op: median
  kind: value
  dtypes: [f32, f16, bf16, f64, u8]
  reason: With a stride of 0 along the axis, the row is never read
- op: nanmedian
  kind: value
  dtypes: [f32, f16, bf16, f64, i32, u8]
  reason: With a stride of 0 along the axis, the row is never read
- op: quantile
  kind: error
  dtypes: [f64]
  reason: It refuses no rows, as well as empty ones
- op: nanquantile
  kind: error
  dtypes: [f32, f64]
  reason: It refuses no rows, as well as empty ones
- op: bincount
  kind: dtype
  dtypes: [i32, u8]
  reason: An early return for empty input forgets the weights
- op: unique
  kind: nan
  dtypes: [f32, f16, bf16, f64]
  reason: Its comparison takes NaN as equal to everything, so the sort has no consistent order
- op: unique
  kind: inf
  dtypes: [f32]
  reason: Its comparison takes NaN as equal to everything, so the sort has no consistent order
- op: unique
  kind: shape
  dtypes: [f16, bf16, f64]
  reason: Its comparison takes NaN as equal to everything, so the sort has no consistent order
- op: max_pool
  kind: error
  dtypes: [f32, bf16, f64, i64, u8]
  reason: The strides are taken for those of a batch of images
- op: max_pool3d
  kind: error
  dtypes: [f32, f16, bf16, f64, i64, u8]
  reason: The strides are taken for those of a batch of images
- op: max_pool_with_indices
  kind: error
  dtypes: [f32, f16, bf16, f64, i64, u8]
  reason: The strides are taken for those of a batch of images
- op: max_pool3d_with_indices
  kind: error
  dtypes: [f32, f16, bf16, f64, i64, u8]
  reason: The strides are taken for those of a batch of images
- op: max_pool3d_with_indices
  kind: error
  dtypes: [u8]
  reason: Positions are kept in an integer as narrow as the data
- op: adaptive_avg_pool
  kind: value
  dtypes: [f16, bf16]
  reason: The sum is kept in 16 bits
- op: adaptive_avg_pool
  kind: imprecise
  dtypes: [f16]
  reason: The sum is kept in 16 bits
- op: adaptive_avg_pool3d
  kind: value
  dtypes: [f16, bf16]
  reason: The sum is kept in 16 bits
- op: adaptive_avg_pool3d
  kind: inf
  dtypes: [f16]
  reason: The sum is kept in 16 bits
- op: adaptive_avg_pool3d
  kind: imprecise
  dtypes: [f16]
  reason: The sum is kept in 16 bits
- op: matmul
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: linear
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: mm
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: bmm
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: mv
  kind: nan
  dtypes: [f32, bf16]
  reason: The vector path; one element alone is right
- op: tensordot
  kind: nan
  dtypes: [f16]
  reason: When every axis is paired and an operand is not contiguous, each product is rounded to 16 bits
- op: tensordot
  kind: value
  dtypes: [bf16]
  reason: When every axis is paired and an operand is not contiguous, each product is rounded to 16 bits
- op: einsum
  kind: imprecise
  dtypes: [bf16]
  reason: Where threads share one long sum, each one's part is stored in 16 bits
- op: einsum
  kind: dtype
  dtypes: [i32, u8]
  reason: An axis that only one operand has goes through sum, which widens integers
- op: kron
  kind: error
  dtypes: [f32, f16, bf16, f64, i32, i64, u8, bool, complex64]
  reason: It takes a view of a product that is not contiguous
- op: cross
  kind: value
  dtypes: [f16, bf16]
  reason: Each product is rounded to 16 bits. `relaxed` accepts it
- op: cross
  kind: nan
  dtypes: [f16]
  reason: Each product is rounded to 16 bits. `relaxed` accepts it
- op: cosine_similarity
  kind: value
  dtypes: [f32, f16, bf16, f64]
  reason: Each operand is normalised in its own dtype, and 16-bit products are rounded too
- op: cosine_similarity
  kind: nan
  dtypes: [f16]
  reason: Each operand is normalised in its own dtype, and 16-bit products are rounded too
- op: cosine_similarity
  kind: imprecise
  dtypes: [f16, bf16]
  reason: Each operand is normalised in its own dtype, and 16-bit products are rounded too
- op: random_
  kind: value
  dtypes: [i64]
  reason: 64 random bits are taken modulo the range, so in a range near 2^64 the low numbers are twice as likely
- op: sum
  kind: nan
  dtypes: [f16]
  reason: Where threads share one long sum, each one's part is stored in 16 bits
- op: sum
  kind: value
  dtypes: [bf16]
  reason: Where threads share one long sum, each one's part is stored in 16 bits
- op: sum
  kind: imprecise
  dtypes: [bf16]
  reason: Where threads share one long sum, each one's part is stored in 16 bits
- op: logsumexp
  kind: value
  dtypes: [f16, bf16]
  reason: The sum is kept in 16 bits. So 65,543 f16 zeros give an infinity
- op: logsumexp
  kind: imprecise
  dtypes: [f16]
  reason: The sum is kept in 16 bits. So 65,543 f16 zeros give an infinity
- op: nansum
  kind: nan
  dtypes: [f32, f16, bf16, f64]
  reason: Where threads share one long sum, a part in which opposite infinities made NaN is skipped as if it were data
- op: nansum
  kind: value
  dtypes: [f16, bf16]
  reason: Over axes that are not neighbours, partial sums are stored in 16 bits
- op: nansum
  kind: nan
  dtypes: [f16]
  reason: Over axes that are not neighbours, partial sums are stored in 16 bits
- op: nansum
  kind: imprecise
  dtypes: [f16]
  reason: Over axes that are not neighbours, partial sums are stored in 16 bits
- op: nanmean
  kind: nan
  dtypes: [f32, f16, bf16, f64]
  reason: Where threads share one long sum, a part in which opposite infinities made NaN is skipped as if it were data
- op: nanmean
  kind: value
  dtypes: [f16, bf16]
  reason: The sum and the count are rounded to 16 bits before they are divided
- op: nanmean
  kind: inf
  dtypes: [f16]
  reason: The sum and the count are rounded to 16 bits before they are divided
- op: nanmean
  kind: imprecise
  dtypes: [f16, bf16]
  reason: The sum and the count are rounded to 16 bits before they are divided
- op: nanmean
  kind: nan
  dtypes: [f16]
  reason: The sum and the count are rounded to 16 bits before they are divided
- op: prod
  kind: inf
  dtypes: [f32, bf16]
  reason: The running product is kept in 16 bits
- op: prod
  kind: value
  dtypes: [f32, f16, bf16, f64]
  reason: The running product is kept in 16 bits
- op: rfft
  kind: error
  dtypes: [f64]
  reason: Its padding and its FFT library refuse it
- op: stft
  kind: error
  dtypes: [f64]
  reason: Its padding and its FFT library refuse it
