# The vocabulary that op entries share. docs/adding-an-op.md describes an entry.

# Names for lists of dtypes, enum members and data patterns.
sets:
  floats: [f16, bf16, f32, f64]
  complexes: [complex64, complex128]
  integers: [i8, i16, i32, i64, u8, u16, u32, u64]
  indices: [i64, i32]
  reals: [floats, integers]
  numbers: [reals, complexes]
  all: [numbers, bool]
  narrow: [f8e4m3, f8e5m2, f4e2m1, i4, u4, f8e4m3fnuz, f8e5m2fnuz, f6e2m3, f6e3m2]
  minifloats: [f8e4m3, f8e5m2, f8e4m3fnuz, f8e5m2fnuz, f6e2m3, f6e3m2, f4e2m1]

  written_schemes: [q4_0, q8_0, mxfp4, nvfp4]
  read_schemes: [q4_1, q5_0, q5_1, q2_k, q3_k, q4_k, q5_k, q6_k, iq4_nl, iq4_xs, tq1_0, tq2_0]

  activations: [relu, gelu, gelu_tanh, silu, sigmoid, tanh]

  planted: [nan, inf, neginf, infs, zeros]
  pointwise: [wide, bits, specials, near_one, halves, range, positive, tiny, huge, planted]
  sums: [summable, spike, constant, positive, whole, fine, wide, tiny, huge, planted]
  moments: [spike, offset, small, constant, ramp, wide, tiny, huge, planted]
  scores: [logits, spike, constant, negative, ramp, masked, offset, wide, tiny, huge, planted]
  rankings: [ties, spike, ramp, negative, constant, bits, specials, planted]
  movement: [bits, specials]

# Each dtype, and those just above it. Mixed operands meet at their least upper bound.
promotion:
  bool: [i8, u8]
  u8: [i16]
  i8: [i16]
  i16: [i32]
  i32: [i64]
  i64: [f16, bf16]
  u16: [f16, bf16]
  u32: [f16, bf16]
  u64: [f16, bf16]
  f16: [f32]
  bf16: [f32]
  f32: [f64, complex64]
  f64: [complex128]
  complex64: [complex128]

# Shapes for cases. Letters are lengths that the generator chooses; N is the one that grows longest.
shapes:
  unary:
    - {x: [N]}
    - {x: [A, N]}
    - {x: [A, B, C, N]}
    - {x: [A, B, C, D, E]}
    - {x: []}
  binary:
    - {x: [N], other: [N]}
    - {x: [A, N], other: [A, N]}
    - {x: [A, N], other: [N]}
    - {x: [A, N], other: [A, 1]}
    - {x: [N], other: [A, N]}
    - {x: [A, 1], other: [1, N]}
    - {x: [A, B, N], other: [A, 1, N]}
    - {x: [A, B, C, N], other: [B, 1, 1]}
    - {x: [A, 1, C, 1, E], other: [B, 1, D, 1]}
    - {x: [A, A], other: [A]}
    - {x: [N], other: [1]}
    - {x: [N], other: []}
    - {x: [], other: [N]}
    - {x: [], other: []}
  along:
    - {x: [A, N]}
    - {x: [N, A], dim: 0}
    - {x: [N]}
    - {x: [A, N, B], dim: 1}
    - {x: [A, B, C, N]}
    - {x: [A, N, B, C], dim: -3}
    - {x: [A, N], dim: 1}
    - {x: []}
  reduce:
    - {x: [A, N], dims: [-1]}
    - {x: [N, A], dims: [0]}
    - {x: [N]}
    - {x: [A, N]}
    - {x: [A, N, B], dims: [1]}
    - {x: [A, B, N], dims: [0, 2]}
    - {x: [A, B, C, N], dims: [-1, -2]}
    - {x: [N, A, B, C], dims: [0, 1]}
    - {x: []}
