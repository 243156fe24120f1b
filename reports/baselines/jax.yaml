format: 1
known:
- op: scaled_dot_product_attention
  kind: nan
  dtypes: [f32]
  reason: A query whose every key is masked gives NaN, or for a bool mask the values' mean. Ours gives 0
- op: scaled_dot_product_attention
  kind: value
  dtypes: [f32]
  reason: A query whose every key is masked gives NaN, or for a bool mask the values' mean. Ours gives 0
- op: scaled_dot_product_attention
  kind: inf
  dtypes: [f32]
  reason: A query whose every key is masked gives NaN, or for a bool mask the values' mean. Ours gives 0
- op: scaled_dot_product_attention
  kind: nan
  dtypes: [f32]
  reason: A masked key gets a finite score, so it is attended to where those in sight score -inf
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
- op: fmax
  kind: value
  dtypes: [f32]
  reason: Comparisons read subnormals as 0, so all of them tie
- op: fmin
  kind: value
  dtypes: [f32]
  reason: Comparisons read subnormals as 0, so all of them tie
- op: frexp
  kind: value
  dtypes: [f32]
  reason: A subnormal is flushed while it is scaled
- op: xlog1py
  kind: value
  dtypes: [f32]
  reason: In f64, it loses two digits near 1 - √2
- op: cast
  kind: value
  dtypes: [f32]
  reason: A conversion flushes subnormals, where opgold's rounds once
- op: index_put
  kind: error
  dtypes: [f32]
  reason: A value may not have more leading ones than its place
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
- op: bucketize
  kind: value
  dtypes: [f32]
  reason: Comparisons read subnormals as 0, so all of them tie
- op: unique
  kind: shape
  dtypes: [f32]
  reason: Comparisons read subnormals as 0, so all of them tie
- op: sum
  kind: value
  dtypes: [f32]
  reason: A 16-bit `dtype` is also the accumulator's
- op: mean
  kind: value
  dtypes: [f32]
  reason: A 16-bit `dtype` is also the accumulator's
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
