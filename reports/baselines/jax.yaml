format: 2
known:
- op: scaled_dot_product_attention
  kind: nan
  dtypes: [f32]
  reason: A query whose every key is masked gives NaN, or for a bool mask the values' mean. Ours gives 0
- op: mul
  kind: zero-sign
  dtypes: [f32]
  reason: A product with a bool is a selection
- op: div
  kind: value
  dtypes: [f32]
  reason: A broadcast divisor becomes its reciprocal, which is flushed to 0 for the largest numbers
- op: remainder
  kind: value
  dtypes: [f32]
  reason: A subnormal is read as 0, but returned with its sign
- op: mod
  kind: value
  dtypes: [f32]
  reason: A subnormal is read as 0, but returned with its sign
- op: floor_divide
  kind: value
  dtypes: [f32]
  reason: A broadcast divisor becomes its reciprocal, which is flushed to 0 for the largest numbers
- op: fmin
  kind: value
  dtypes: [f32]
  reason: Comparisons read subnormals as 0, so all of them tie
- op: frexp
  kind: value
  dtypes: [f32]
  reason: A subnormal is flushed while it is scaled
- op: asin
  kind: value
  dtypes: [f32]
  reason: The smallest normal numbers are halved on the way, and flushed
- op: cast
  kind: value
  dtypes: [f32]
  reason: A conversion flushes subnormals, where opgold's rounds once
- op: cast_like
  kind: value
  dtypes: [f32]
  reason: A conversion flushes subnormals, where opgold's rounds once
- op: index_put
  kind: error
  dtypes: [f32]
  reason: A value may not have more leading ones than its place
- op: eig
  kind: value
  dtypes: [f32]
  reason: SciPy 1.17's LAPACK scales a matrix that is far from size 1, and does not scale the eigenvalues back
- op: layer_norm
  kind: value
  dtypes: [f32]
  reason: By default the variance is the mean of squares less the squared mean
- op: sort
  kind: value
  dtypes: [f32]
  reason: Comparisons read subnormals as 0, so all of them tie
- op: argsort
  kind: value
  dtypes: [f32]
  reason: Comparisons read subnormals as 0, so all of them tie
- op: nanquantile
  kind: value
  dtypes: [f32]
  reason: Halfway between two ranks, `nearest` takes the lower and not the even one
- op: bucketize
  kind: value
  dtypes: [f32]
  reason: Comparisons read subnormals as 0, so all of them tie
- op: unique
  kind: shape
  dtypes: [f32]
  reason: Comparisons read subnormals as 0, so all of them tie
- op: max_pool1d
  kind: nan
  dtypes: [f32]
  reason: A NaN is lost from the windows of a large tensor
- op: max_pool2d
  kind: nan
  dtypes: [f32]
  reason: A NaN is lost from the windows of a large tensor
- op: sum
  kind: value
  dtypes: [f32]
  reason: A 16-bit `dtype` is also the accumulator's
- op: mean
  kind: value
  dtypes: [f32]
  reason: A 16-bit `dtype` is also the accumulator's
- op: var
  kind: nan
  dtypes: [f32]
  reason: With no degree of freedom left it gives NaN, and does not divide by 0
- op: norm
  kind: nan
  dtypes: [f32]
  reason: A NaN is lost from long rows of a matrix
- op: amax
  kind: nan
  dtypes: [f32]
  reason: A NaN is lost from long rows of a matrix
- op: amin
  kind: nan
  dtypes: [f32]
  reason: A NaN is lost from long rows of a matrix
- op: cumsum
  kind: value
  dtypes: [f32]
  reason: The running value is kept in 16 bits
- op: cumprod
  kind: value
  dtypes: [f32]
  reason: The running value is kept in 16 bits
- op: stack
  kind: value
  dtypes: [f32]
  reason: A conversion flushes subnormals, where opgold's rounds once
