# The methods of Tensor in tenferro 0.3. Shapes broadcast, and nothing is promoted.

add: &arithmetic
  summary: Add.
  formula: y = x + rhs
  params:
    x: &number {type: tensor, dtypes: [f32, f64, i32, i64, complexes]}
    rhs: *number
  constraints: &scalars_may_mix [{one_dtype_or_scalars: [x, rhs]}]
  maps: {add: [x, rhs]}
  mixes: {nothing: []}
  cases: &binary
    shapes:
      - {x: [N], rhs: [N]}
      - {x: [A, N], rhs: [A, N]}
      - {x: [A, N], rhs: [N]}
      - {x: [A, 1], rhs: [1, N]}
      - {x: [B, 1, 1], rhs: [A, B, C, N]}
      - {x: [N], rhs: []}
      - {x: [], rhs: []}
    data: [pointwise]
  assumes: [&unpromoted "Both have one dtype, except that a rank-0 real may meet a rank-0 complex of its precision. Integers wrap."]
  examples:
    - {x: [[1], [2]], rhs: [10, 20], y: [[11, 21], [12, 22]]}
    - {x: [1], rhs: {f64: [1]}, raises: rhs must be f32}

sub:
  <<: *arithmetic
  summary: Subtract.
  formula: y = x - rhs
  maps: {sub: [x, rhs]}
  examples: [{x: [5, 7], rhs: [1, 2], y: [4, 5]}]

mul:
  <<: *arithmetic
  summary: Multiply.
  formula: y = x * rhs
  maps: {mul: [x, rhs]}
  examples: [{x: 2, rhs: {complex64: 1+2j}, y: {complex64: 2+4j}}]

div:
  <<: *arithmetic
  summary: Divide. Integers truncate toward zero.
  formula: y = x / rhs
  maps: null
  data_constraints: &nonzero [{no_integer_zero: rhs}]
  examples:
    - {x: [1], rhs: [4], y: [0.25]}
    - {as: i32, x: [-7, -2147483648], rhs: [2, -1], y: [-3, -2147483648]}
    - {as: i32, x: [1], rhs: [0], raises: rhs must not be zero}

rem: &ordered
  <<: *arithmetic
  summary: The remainder with the dividend's sign.
  formula: y = x - rhs * trunc(x / rhs)
  params: &reals
    x: &real {type: tensor, dtypes: [f32, f64, i32, i64]}
    rhs: *real
  constraints: &one_dtype [{one_dtype: [x, rhs]}]
  data_constraints: *nonzero
  maps: {fmod: [x, rhs]}
  assumes: []
  examples:
    - {x: [-5.5, 5.5], rhs: [2, -2], y: [-1.5, 1.5]}
    - {as: i32, x: [-2147483648], rhs: [-1], y: [0]}

maximum:
  <<: *ordered
  summary: The greater of two elements, or NaN if either is.
  formula: y = max(x, rhs)
  data_constraints: []
  maps: {maximum: [x, rhs]}
  examples: [{x: [1, .nan], rhs: [2, 0], y: [2, .nan]}]

minimum:
  <<: *ordered
  summary: The lesser of two elements, or NaN if either is.
  formula: y = min(x, rhs)
  data_constraints: []
  maps: {minimum: [x, rhs]}
  examples: [{x: [1, 0], rhs: [2, .nan], y: [1, .nan]}]

pow:
  <<: *arithmetic
  summary: Raise to powers.
  formula: y = x ** rhs
  constraints: *one_dtype
  data_constraints: [{no_negative_exponent: rhs}]
  maps: {pow: [x, rhs]}
  cases: {<<: *binary, data: [positive, halves, near_one, specials, ties]}
  assumes: [Integers wrap.]
  examples:
    - {x: [2, 9], rhs: [3, 0.5], y: [8, 3]}
    - {as: i64, x: [2], rhs: [-1], raises: rhs must not be negative}

compare:
  <<: *arithmetic
  summary: Compare elements.
  formula: y = x dir rhs
  params:
    x: &any {type: tensor, dtypes: &dtypes [f32, f64, i32, i64, complexes, bool]}
    rhs: *any
    dir: {type: enum, among: [eq, lt, le, gt, ge]}
  constraints: [{one_dtype: [x, rhs]}, {orders_no_complex: dir}]
  maps: null
  cases: {<<: *binary, data: [ties, specials, wide, planted]}
  assumes: []
  examples:
    - {x: [1, 2, .nan], rhs: [2], dir: le, y: {bool: [1, 1, 0]}}
    - {as: complex64, x: [1], rhs: [2], dir: lt, raises: dir must be eq}

where_select:
  summary: Choose between two tensors.
  formula: y = on_true if x else on_false
  params:
    x: {type: tensor, dtypes: [bool], promoted: false, data: normal}
    on_true: *any
    on_false: *any
  works_in: {first_of: on_true}
  constraints: [{one_dtype: on_false}]
  maps: {where: [x, on_true, on_false]}
  mixes: {nothing: []}
  cases:
    shapes:
      - {x: [N], on_true: [N], on_false: [N]}
      - {x: [A, 1], on_true: [A, N], on_false: [N]}
      - {x: [A, N], on_true: [], on_false: [A, 1]}
    data: [movement]
    dtypes: *dtypes
  examples: [{x: [true, false], on_true: [1, 2], on_false: [8, 9], y: [1, 9]}]

clamp:
  summary: Keep elements within bounds. Where they cross, upper wins.
  formula: y = min(upper, max(lower, x))
  params: {x: *real, lower: *real, upper: *real}
  constraints: [{one_dtype: [lower, upper]}]
  mixes: {nothing: []}
  cases:
    shapes:
      - {x: [N], lower: [N], upper: [N]}
      - {x: [A, N], lower: [], upper: []}
      - {x: [A, N], lower: [N], upper: [A, 1]}
    data: [wide, ties, specials, planted]
  examples: [{x: [-2, 0.5, 4, 0], lower: [0, 0, 0, 3], upper: 1, y: [0, 0.5, 1, 1]}]

neg: &unary
  summary: Negate.
  formula: y = -x
  params: {x: *number}
  maps: {neg: x}
  mixes: {nothing: []}
  cases: {shapes: [unary], data: [pointwise]}
  examples: [{x: [1, -2], y: [-1, 2]}]

abs:
  <<: *unary
  summary: The absolute value, which is real for a complex tensor.
  formula: y = abs(x)
  maps: {abs: x}
  examples: [{x: {complex64: [3+4j]}, y: [5]}]

sign:
  <<: *unary
  summary: The sign. Either zero gives +0, and NaN gives NaN.
  formula: y = x / abs(x), or 0
  maps: null
  examples:
    - {x: [-3, -0.0, .nan], y: [-1, 0, .nan]}
    - {as: complex64, x: [3+4j, 0], y: [0.6+0.8j, 0]}

conj: &analytic
  <<: *unary
  summary: The complex conjugate.
  formula: y = conj(x)
  params: {x: {type: tensor, dtypes: [f32, f64, complexes]}}
  maps: {conj: x}
  examples:
    - {as: complex64, x: [1+2j], y: [1-2j]}
    - {as: i32, x: [1], raises: x must have one of the dtypes}

exp:
  <<: *analytic
  summary: The exponential.
  formula: y = e ** x
  maps: {exp: x}
  examples: [{x: [0, 1], y: [1, 2.71828183]}]

log:
  <<: *analytic
  summary: The natural logarithm.
  formula: y = ln(x)
  maps: {log: x}
  examples: [{x: [1, 2], y: [0, 0.693147181]}]

sin:
  <<: *analytic
  summary: The sine.
  formula: y = sin(x)
  maps: {sin: x}
  examples: [{x: [0, 1], y: [0, 0.841470985]}]

cos:
  <<: *analytic
  summary: The cosine.
  formula: y = cos(x)
  maps: {cos: x}
  examples: [{x: [0, 1], y: [1, 0.540302306]}]

tanh:
  <<: *analytic
  summary: The hyperbolic tangent.
  formula: y = tanh(x)
  maps: {tanh: x}
  examples: [{x: [0, 1], y: [0, 0.761594156]}]

sqrt:
  <<: *analytic
  summary: The square root.
  formula: y = sqrt(x)
  maps: {sqrt: x}
  examples: [{x: [4, 2], y: [2, 1.41421356]}]

rsqrt:
  <<: *analytic
  summary: The reciprocal of the square root.
  formula: y = 1 / sqrt(x)
  maps: {rsqrt: x}
  examples: [{x: [4], y: [0.5]}]

expm1:
  <<: *analytic
  summary: The exponential, less 1.
  formula: y = e ** x - 1
  maps: null
  assumes: [&naive "For complex x it is the formula as written, so it loses digits near 0."]
  examples: [{x: [1e-10, 1], y: [1e-10, 1.71828183]}]

log1p:
  <<: *analytic
  summary: The logarithm of 1 plus x.
  formula: y = ln(1 + x)
  maps: null
  assumes: [*naive]
  examples: [{x: [1e-10, 1], y: [1e-10, 0.693147181]}]

cast: &casting
  summary: Convert to any dtype.
  formula: y = to(x)
  params: {x: *any, to: {type: dtype, among: *dtypes}}
  data_constraints: [{fits_the_integers: [x, to]}]
  maps: {cast: [x, to]}
  mixes: {nothing: []}
  cases: {shapes: [unary], data: [wide, halves, near_ties, specials, planted]}
  assumes:
    - Floats truncate to integers, and NaN, an infinity or a value out of range is an error. Integers wrap.
    - A complex number gives its real part, or to bool whether either part is not zero.
  examples:
    - {x: [1.9, -2.9], to: i32, y: {i32: [1, -2]}}
    - {x: [3e9], to: i32, raises: x must be finite and fit i32}

convert:
  <<: *casting
  summary: Convert to a dtype that tenferro counts as wider.
  constraints: [{is_widening: [x, to]}]
  data_constraints: []
  assumes:
    - bool goes to anything, i32 to i64, integers to f64 and complex128, f32 to f64 and both complex types, and f64 and complex64 to complex128.
  examples:
    - {x: [1.5], to: f64, y: {f64: [1.5]}}
    - {as: i32, x: [1], to: f32, raises: to must be one of}

reduce_sum:
  summary: Add up along some axes, which vanish. No axes means none.
  formula: y = sum of x along axes
  params: {x: *any, axes: &axes {type: axes, of: x, as_listed: true, at_least: 0}}
  constraints: [{are_real_axes: [axes, x]}, {sums_no_bool: axes}]
  mixes: {along: [x, axes]}
  cases:
    shapes:
      - {x: [A, N], axes: [1]}
      - {x: [N, A], axes: [0]}
      - {x: [N], axes: [0]}
      - {x: [A, B, N], axes: [2, 0]}
      - {x: [A, N], axes: []}
    data: [sums]
    dtypes: [f32, f64, i32, i64, complexes]
  assumes: [Integers keep their dtype and wrap.]
  examples:
    - {as: i32, x: [[1, 2], [3, 4]], axes: [0], y: [4, 6]}
    - {x: [1, 2], axes: [], y: [1, 2]}

matmul:
  summary: The product of two matrices.
  formula: y = x @ rhs
  params: {x: *number, rhs: *number}
  constraints: [{one_dtype: rhs}, {of_rank: [2, x, rhs]}]
  maps: {matmul: [x, rhs]}
  mixes: {inner_axes: [x, rhs]}
  cases: {shapes: [{x: [A, N], rhs: [N, B]}], data: [sums]}
  examples:
    - {x: [[1, 2], [3, 4]], rhs: [[5], [6]], y: [[17], [39]]}
    - {x: [1, 2], rhs: [[5], [6]], raises: x must have rank 2}

reshape:
  summary: The same column-major buffer in another shape.
  formula: y = x, read and written with the first axis fastest
  params: {x: *any, shape: {type: shape, at_least: 0}}
  cases: &moves
    shapes: [{x: [A, N], shape: [N, A]}, {x: [A*N], shape: [A, 1, N]}, {x: [A, B, N], shape: [A*B, N]}, {x: [1], shape: []}]
    data: [movement]
  examples:
    - {x: [1, 2, 3, 4, 5, 6], shape: [2, 3], y: [[1, 3, 5], [2, 4, 6]]}
    - {x: [1, 2], shape: [3], raises: shape must hold 2 elements}

transpose:
  summary: Reorder the axes.
  formula: axis j of y is axis perm[j] of x
  params: {x: *any, perm: *axes}
  constraints: [{are_real_axes: [perm, x]}]
  maps: {permute: [x, perm]}
  cases:
    <<: *moves
    shapes: [{x: [A, N], perm: [1, 0]}, {x: [A, B, N], perm: [2, 0, 1]}, {x: [A, B, N], perm: [1, 2, 0]}, {x: [], perm: []}]
  examples: [{x: [[1, 2, 3]], perm: [1, 0], y: [[1], [2], [3]]}]

index_select:
  summary: Pick whole slices along one axis, at positions that the host knows.
  formula: y[i] = x[positions[i]] along axis
  params: {x: *any, axis: {type: axis, of: x}, positions: {type: ints, at_least: 0}}
  constraints: [{are_positions_on: [positions, x, axis]}]
  cases:
    <<: *moves
    shapes:
      - {x: [A, N], axis: -1, positions: [N-1, 0, N//2, 0]}
      - {x: [A, N], axis: 0, positions: [A-1, 0]}
      - {x: [A, N, B], axis: 1, positions: [N-1]}
      - {x: [N], axis: 0, positions: []}
  examples:
    - {x: [[1, 2, 3]], axis: -1, positions: [2, 0], y: [[3, 1]]}
    - {x: [1, 2], axis: 0, positions: [2], raises: positions must be below 2}

stack:
  summary: Join tensors of one shape along a new axis.
  formula: y[i] = tensors[i] along dim
  params: {tensors: {type: tensors, dtypes: *dtypes}, dim: {type: axis, of: tensors, new_axes: 1}}
  constraints: [{one_dtype: tensors}]
  maps: {stack: [tensors, dim]}
  cases:
    <<: *moves
    shapes:
      - {tensors: [[A, N], [A, N]], dim: -1}
      - {tensors: [[A, N], [A, N], [A, N]], dim: 0}
      - {tensors: [[A, N], [A, N]], dim: 1}
      - {tensors: [[], []], dim: 0}
  examples: [{tensors: [[1, 2], [3, 4]], dim: -1, y: [[1, 3], [2, 4]]}]
