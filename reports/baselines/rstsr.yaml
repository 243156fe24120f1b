format: 2
known:
- op: arange
  kind: shape
  dtypes: [f32]
  reason: The ends are rounded to f32 before the length is worked out
- op: remainder
  kind: error
  dtypes: [f32]
  reason: It does not promote, though the standard does
- op: mod
  kind: error
  dtypes: [f32]
  reason: It does not promote, though the standard does
- op: real
  kind: error
  dtypes: [f32]
  reason: It refuses a real array, which the standard has allowed since 2024.12
- op: logaddexp
  kind: inf
  dtypes: [f32]
  reason: It takes log(exp(a) + exp(b)), whose terms overflow and underflow
- op: logaddexp
  kind: value
  dtypes: [f32]
  reason: In that formula, the sum rounds the smaller term away
- op: acosh
  kind: nan
  dtypes: [f32]
  reason: Some negative numbers get a result, not NaN
- op: eig
  kind: value
  dtypes: [f32]
  reason: The eigenvectors of small complex eigenvalues are wrong. They are right once the matrix is scaled up
- op: var
  kind: value
  dtypes: [f32]
  reason: The variance is the mean square less the squared mean, which cancel
- op: var
  kind: imprecise
  dtypes: [f32]
  reason: The variance is the mean square less the squared mean, which cancel
- op: std
  kind: value
  dtypes: [f32]
  reason: The variance is the mean square less the squared mean, which cancel
- op: std
  kind: imprecise
  dtypes: [f32]
  reason: The variance is the mean square less the squared mean, which cancel
- op: amax
  kind: error
  dtypes: [f32]
  reason: It refuses an empty array even where the reduced axis is not empty
- op: amin
  kind: error
  dtypes: [f32]
  reason: It refuses an empty array even where the reduced axis is not empty
- op: aminmax
  kind: error
  dtypes: [f32]
  reason: It refuses an empty array even where the reduced axis is not empty
- op: max
  kind: error
  dtypes: [f32]
  reason: It refuses an empty array even where the reduced axis is not empty
- op: min
  kind: error
  dtypes: [f32]
  reason: It refuses an empty array even where the reduced axis is not empty
- op: std
  kind: nan
  dtypes: [f32]
  reason: The variance is the mean square less the squared mean, which cancel
- op: norm
  kind: nan
  dtypes: [f32]
  reason: The count of nonzero elements is NaN if one of them is
- op: norm
  kind: inf
  dtypes: [f32]
  reason: The search starts from the largest finite number, so an infinity cannot be the result
- op: amin
  kind: inf
  dtypes: [f32]
  reason: The search starts from the largest finite number, so an infinity cannot be the result
- op: aminmax
  kind: inf
  dtypes: [f32]
  reason: The search starts from the largest finite number, so an infinity cannot be the result
- op: max
  kind: inf
  dtypes: [f32]
  reason: The search starts from the largest finite number, so an infinity cannot be the result
