format: 2
known:
- op: arange
  kind: value
  dtypes: [f32, f16, bf16]
  reason: The step is the difference of two rounded elements
- op: arange
  kind: nan
  dtypes: [f16]
  reason: The step is the difference of two rounded elements
- op: pow
  kind: error
  dtypes: [i32, i64, u8]
  reason: It refuses an integer to a negative power
- op: pow
  kind: nan
  dtypes: [complex64]
  reason: A small negative whole power is multiplied out before it is inverted, and overflows
- op: sign
  kind: error
  dtypes: [bool]
  reason: It has no sign of a bool
- op: sgn
  kind: error
  dtypes: [bool]
  reason: It has no sign of a bool
- op: round
  kind: nan
  dtypes: [f16]
  reason: The scaled number is stored in 16 bits
- op: round
  kind: inf
  dtypes: [f16]
  reason: The scaled number is stored in 16 bits
- op: round
  kind: value
  dtypes: [f16, bf16]
  reason: The scaled number is stored in 16 bits
- op: log1p
  kind: inf
  dtypes: [complex64]
  reason: The modulus overflows before its logarithm is taken
- op: sinc
  kind: value
  dtypes: [f16]
  reason: πx is stored in 16 bits, where it also overflows
- op: sinc
  kind: nan
  dtypes: [f16]
  reason: πx is stored in 16 bits, where it also overflows
- op: cast
  kind: value
  dtypes: [f64, i32]
  reason: ml_dtypes rounds twice, through f32
- op: cast_like
  kind: value
  dtypes: [f64, i32, i64]
  reason: ml_dtypes rounds twice, through f32
- op: cast_like
  kind: inf
  dtypes: [f64]
  reason: ml_dtypes rounds twice, through f32
- op: isclose
  kind: value
  dtypes: [complex64]
  reason: Where a modulus overflows, an infinity is close to a finite number
- op: sort
  kind: value
  dtypes: [f16]
  reason: With AVX-512, the sort of f16 can leave repeated negative numbers out of order
- op: unique
  kind: nan
  dtypes: [f16]
  reason: Rows of f16 that start with NaN come first, where those of f32 come last
- op: einsum
  kind: value
  dtypes: [f16]
  reason: Each product is rounded to 16 bits
- op: einsum
  kind: nan
  dtypes: [f16]
  reason: Each product is rounded to 16 bits
- op: einsum
  kind: imprecise
  dtypes: [f16]
  reason: Each product is rounded to 16 bits
- op: einsum
  kind: inf
  dtypes: [f16]
  reason: Each product is rounded to 16 bits
- op: cross
  kind: value
  dtypes: [f16, bf16]
  reason: Each product is rounded to 16 bits
- op: cross
  kind: nan
  dtypes: [f16]
  reason: Each product is rounded to 16 bits
- op: sum
  kind: value
  dtypes: [f32, f16, bf16, f64]
  reason: Sums are kept in 16 bits, except along a contiguous axis of f16
- op: sum
  kind: imprecise
  dtypes: [f16, bf16, f64]
  reason: Sums are kept in 16 bits, except along a contiguous axis of f16
- op: mean
  kind: value
  dtypes: [f32, f16, bf16, f64]
  reason: Sums are kept in 16 bits, except along a contiguous axis of f16
- op: mean
  kind: imprecise
  dtypes: [f32, f16, bf16]
  reason: Sums are kept in 16 bits, except along a contiguous axis of f16
- op: var
  kind: value
  dtypes: [f16, bf16]
  reason: Squares are stored in 16 bits, where they also overflow
- op: var
  kind: inf
  dtypes: [f16]
  reason: Squares are stored in 16 bits, where they also overflow
- op: var
  kind: imprecise
  dtypes: [f16]
  reason: Squares are stored in 16 bits, where they also overflow
- op: std
  kind: value
  dtypes: [f16, bf16]
  reason: Squares are stored in 16 bits, where they also overflow
- op: std
  kind: inf
  dtypes: [f16]
  reason: Squares are stored in 16 bits, where they also overflow
- op: std
  kind: imprecise
  dtypes: [f16]
  reason: Squares are stored in 16 bits, where they also overflow
- op: std
  kind: nan
  dtypes: [f16]
  reason: Squares are stored in 16 bits, where they also overflow
- op: nansum
  kind: value
  dtypes: [f16, bf16]
  reason: Sums are kept in 16 bits, except along a contiguous axis of f16
- op: nansum
  kind: inf
  dtypes: [f16]
  reason: Sums are kept in 16 bits, except along a contiguous axis of f16
- op: nansum
  kind: imprecise
  dtypes: [f16, bf16]
  reason: Sums are kept in 16 bits, except along a contiguous axis of f16
- op: nansum
  kind: nan
  dtypes: [bf16]
  reason: Sums are kept in 16 bits, except along a contiguous axis of f16
- op: nanmean
  kind: value
  dtypes: [f16, bf16]
  reason: Sums are kept in 16 bits, except along a contiguous axis of f16
- op: nanmean
  kind: inf
  dtypes: [f16]
  reason: Sums are kept in 16 bits, except along a contiguous axis of f16
- op: nanmean
  kind: imprecise
  dtypes: [f16, bf16]
  reason: Sums are kept in 16 bits, except along a contiguous axis of f16
- op: nanmean
  kind: nan
  dtypes: [bf16]
  reason: Sums are kept in 16 bits, except along a contiguous axis of f16
- op: prod
  kind: inf
  dtypes: [f32, bf16]
  reason: The running product is kept in 16 bits
- op: prod
  kind: value
  dtypes: [f32, f16, bf16, f64]
  reason: The running product is kept in 16 bits
- op: norm
  kind: value
  dtypes: [f16]
  reason: Squares are stored in 16 bits, where they also overflow
- op: norm
  kind: inf
  dtypes: [f16]
  reason: Squares are stored in 16 bits, where they also overflow
- op: norm
  kind: imprecise
  dtypes: [f16]
  reason: Squares are stored in 16 bits, where they also overflow
- op: norm
  kind: dtype
  dtypes: [bf16]
  reason: It takes bf16 for an integer type, and gives f64
- op: trace
  kind: value
  dtypes: [bf16]
  reason: Sums are kept in 16 bits, except along a contiguous axis of f16
- op: cumsum
  kind: value
  dtypes: [f32, f16, bf16, f64]
  reason: Sums are kept in 16 bits, except along a contiguous axis of f16
- op: cumsum
  kind: inf
  dtypes: [f16]
  reason: Sums are kept in 16 bits, except along a contiguous axis of f16
- op: cumprod
  kind: value
  dtypes: [f32, f16, bf16]
  reason: The running product is kept in 16 bits
- op: cumprod
  kind: inf
  dtypes: [f16, bf16]
  reason: The running product is kept in 16 bits
