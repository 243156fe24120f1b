format: 1
known:
- op: scaled_dot_product_attention
  kind: nan
  dtypes: [f32]
  reason: A query whose every key is masked gives NaN, or for a bool mask the values' mean. Ours gives 0
- op: mul
  kind: zero-sign
  dtypes: [f32]
  reason: A product with a bool is a selection
- op: remainder
  kind: value
  dtypes: [f32]
  reason: A subnormal is read as 0, but returned with its sign
- op: mod
  kind: value
  dtypes: [f32]
  reason: A subnormal is read as 0, but returned with its sign
- op: frexp
  kind: value
  dtypes: [f32]
  reason: A subnormal is flushed while it is scaled
- op: index_put
  kind: error
  dtypes: [f32]
  reason: A value may not have more leading ones than its place
- op: layer_norm
  kind: value
  dtypes: [f32]
  reason: By default the variance is the mean of squares less the squared mean
- op: topk
  kind: nan
  dtypes: [f32]
  reason: A NaN whose sign bit is set is the least of all
- op: sort
  kind: value
  dtypes: [f32]
  reason: Comparisons read subnormals as 0, so all of them tie
- op: argsort
  kind: value
  dtypes: [f32]
  reason: Comparisons read subnormals as 0, so all of them tie
- op: unique
  kind: shape
  dtypes: [f32]
  reason: Comparisons read subnormals as 0, so all of them tie
