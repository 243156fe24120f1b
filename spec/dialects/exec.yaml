# The 55 variants of tenferro's ExecOp of April 2026, whose executor knows four dtypes. `accepts` has those added since.
# Tensors come first, in the order of an instruction's inputs. A variant's fields follow.

Add: &arithmetic
  summary: Add.
  formula: y = x + other
  params:
    x: &number {<<: &tensor {type: tensor, dtypes: &dtypes [f32, f64, complexes]}, accepts: [indices]}
    other: *number
  constraints: [{one_shape_or_scalar: [x, other]}]
  maps: {add: [x, other]}
  mixes: {nothing: []}
  cases: &binary
    shapes: [{x: [N], other: [N]}, {x: [A, N], other: [A, N]}, {x: [A, N], other: []}, {x: [], other: [N]}, {x: [], other: []}]
    data: [pointwise]
  assumes: [&scalars "Shapes must be equal, unless one has rank 0."]
  examples:
    - {x: [1, 2], other: 10, y: [11, 12]}
    - {x: [[1, 2]], other: [1, 2], raises: other must have the shape of x}

Multiply:
  <<: *arithmetic
  summary: Multiply.
  formula: y = x * other
  constraints: [{one_shape_or_factor: [x, other]}]
  maps: {mul: [x, other]}
  assumes: [*scalars, A real of rank 0 may multiply complex numbers of its precision.]
  examples: [{x: [1, 2], other: [3, 4], y: [3, 8]}, {x: 2, other: {complex64: [1+2j]}, y: {complex64: [2+4j]}}]

Divide: &same_shapes
  <<: *arithmetic
  summary: Divide. Integers truncate toward zero.
  formula: y = x / other
  constraints: [{one_shape: [x, other]}]
  data_constraints: [{no_integer_zero: other}]
  maps: null
  cases: &pairs
    <<: *binary
    shapes: [{x: [N], other: [N]}, {x: [A, N], other: [A, N]}, {x: [A, B, C, N], other: [A, B, C, N]}, {x: [], other: []}]
  assumes: []
  examples:
    - {x: [1, 2], other: [4, 0], y: [0.25, .inf]}
    - {as: i32, x: [-7], other: [2], y: [-3]}
    - {x: [1, 2], other: 2, raises: other must have the shape of x}

Pow:
  <<: *same_shapes
  summary: Raise to powers.
  formula: y = x ** other
  constraints: [{one_shape_or_scalar: [x, other]}]
  data_constraints: [{no_negative_exponent: other}]
  maps: {pow: [x, other]}
  cases: {<<: *pairs, data: [positive, halves, near_one, specials]}
  assumes: [*scalars]
  examples: [{x: [2, 9], other: [3, 0.5], y: [8, 3]}, {as: i64, x: [2, 3], other: 2, y: [4, 9]}]

Maximum:
  <<: *same_shapes
  summary: The greater of two elements. If either is NaN, it is NaN.
  formula: y = max(x, other)
  data_constraints: []
  cases: &orderings {<<: *pairs, data: [ties, wide, specials, planted]}
  assumes: &ordering
    - &by_size Complex numbers are ordered by their size.
    - This version of tenferro gave the second operand where the first is NaN, which was its bug 1134.
  examples:
    - {x: [3, .nan, 1], other: [2, 0, .nan], y: [3, .nan, .nan]}
    - {as: complex64, x: [-3], other: [2j], y: [-3]}
    - {as: complex64, x: [nan], other: [2j], y: [nan]}

Minimum:
  <<: *same_shapes
  summary: The lesser of two elements. If either is NaN, it is NaN.
  formula: y = min(x, other)
  data_constraints: []
  cases: *orderings
  assumes: *ordering
  examples: [{x: [1, .nan, 1], other: [2, 0, .nan], y: [1, .nan, .nan]}]

Compare:
  <<: *same_shapes
  summary: Compare elements, giving 1 or 0 in their own dtype.
  formula: y = 1 if x dir other else 0
  params: {x: &any {<<: *tensor, accepts: [indices, bool]}, other: *any, dir: {type: enum, among: [eq, lt, le, gt, ge]}}
  data_constraints: []
  cases: *orderings
  assumes: ["Complex numbers are ordered by their size, and are equal only if both parts are."]
  examples: [{x: [1, 2, .nan], other: [2, 2, 2], dir: lt, y: [1, 0, 0]}]

Select:
  summary: Choose between two tensors by a third of their dtype, or of bool.
  formula: y = on_true if pred != 0 else on_false
  params: {pred: {<<: *any, data: sparse}, on_true: *any, on_false: *any}
  works_in: {first_of: on_true}
  constraints: [{is_mask_for: [pred, on_true]}, {one_shape: [on_true, on_false]}]
  mixes: {nothing: []}
  cases:
    shapes: [{pred: [N], on_true: [N], on_false: [N]}, {pred: [A, N], on_true: [A, N], on_false: [A, N]}]
    data: [movement]
  corners: [{pred: {shape: [N], data: single_bits}, on_true: [N], on_false: [N]}]
  examples:
    - {pred: [-2, 0], on_true: [1, 2], on_false: [8, 9], y: [1, 9]}
    - {pred: {bool: [true, false]}, on_true: [1, 2], on_false: [8, 9], y: [1, 9]}

Clamp:
  summary: Keep elements within bounds. Where they cross, lower wins.
  formula: y = Maximum(lower, Minimum(upper, x))
  params: {x: *number, lower: *number, upper: *number}
  constraints: [{one_shape: [x, lower, upper]}]
  mixes: {nothing: []}
  cases:
    shapes: [{x: [N], lower: [N], upper: [N]}, {x: [A, N], lower: [A, N], upper: [A, N]}]
    data: [wide, ties, planted]
  assumes: [*by_size]
  examples: [{x: [-2, 0.5, 4, 0], lower: [0, 0, 0, 3], upper: [1, 1, 1, 1], y: [0, 0.5, 1, 3]}]

Negate: &unary
  summary: Negate.
  formula: y = -x
  params: {x: *number}
  maps: {neg: x}
  mixes: {nothing: []}
  cases: {shapes: [unary], data: [pointwise]}
  examples:
    - {x: [1, -2], y: [-1, 2]}
    - {as: i32, x: [1], y: [-1]}
    - {as: i8, x: [1], raises: x must have one of the dtypes}

Conj:
  <<: *unary
  summary: The complex conjugate.
  formula: y = conj(x)
  maps: {conj: x}
  examples: [{as: complex64, x: [1+2j], y: [1-2j]}]

Abs:
  <<: *unary
  summary: The absolute value, in the dtype of x.
  formula: y = abs(x)
  maps: null
  examples: [{as: complex64, x: [3+4j], y: [5]}]

Sign:
  <<: *unary
  summary: The sign. Either zero gives +0, and NaN gives NaN.
  formula: y = x / abs(x), or 0
  maps: {tenferro.sign: x}
  examples: [{x: [-3, -0.0, .nan], y: [-1, 0, .nan]}]

Exp: &analytic
  <<: *unary
  summary: The exponential.
  formula: y = e ** x
  params: &one {x: *tensor}
  maps: {exp: x}
  examples: [{x: [0, 1], y: [1, 2.71828183]}]

Log:
  <<: *analytic
  summary: The natural logarithm.
  formula: y = ln(x)
  maps: {log: x}
  examples: [{x: [1, 2], y: [0, 0.693147181]}]

Sin:
  <<: *analytic
  summary: The sine.
  formula: y = sin(x)
  maps: {sin: x}
  examples: [{x: [0, 1], y: [0, 0.841470985]}]

Cos:
  <<: *analytic
  summary: The cosine.
  formula: y = cos(x)
  maps: {cos: x}
  examples: [{x: [0, 1], y: [1, 0.540302306]}]

Tanh:
  <<: *analytic
  summary: The hyperbolic tangent.
  formula: y = tanh(x)
  maps: {tanh: x}
  examples: [{x: [0, 1], y: [0, 0.761594156]}]

Sqrt:
  <<: *analytic
  summary: The square root.
  formula: y = sqrt(x)
  maps: {sqrt: x}
  examples: [{x: [4, 2], y: [2, 1.41421356]}]

Rsqrt:
  <<: *analytic
  summary: The reciprocal of the square root.
  formula: y = 1 / sqrt(x)
  maps: {rsqrt: x}
  examples: [{x: [4], y: [0.5]}]

Expm1:
  <<: *analytic
  summary: The exponential, less 1.
  formula: y = e ** x - 1
  maps: {tenferro.expm1: x}
  assumes: [&naive "For complex x it is the formula as written, as in later versions of tenferro."]
  examples: [{x: [1e-10, 1], y: [1e-10, 1.71828183]}]

Log1p:
  <<: *analytic
  summary: The logarithm of 1 plus x.
  formula: y = ln(1 + x)
  maps: {tenferro.log1p: x}
  assumes: [*naive]
  examples: [{x: [1e-10, 1], y: [1e-10, 0.693147181]}]

Convert:
  <<: *unary
  summary: Convert to another dtype. It may narrow, and a complex number gives its real part.
  formula: y = to(x)
  params: {x: *any, to: &any_dtype {type: dtype, among: *dtypes, accepts: [indices, bool]}}
  maps: {cast: [x, to]}
  cases: {shapes: [unary], data: [wide, near_ties, specials, tiny, huge]}
  examples: [{x: {complex128: [1.5+2j]}, to: f32, y: [1.5]}]

Constant:
  summary: A rank-0 tensor from its little-endian bytes, the real part first.
  formula: y = bytes, read as dtype
  params: {dtype: *any_dtype, bytes: {type: value}}
  works_in: {first_of: dtype}
  constraints: [{are_bytes_of: [bytes, dtype]}]
  cases:
    shapes:
      - {bytes: [a, 2, 192, 63]}
      - {bytes: [0, 0, 0, 128]}
      - {bytes: [a, 0, 128, 63, 5, 6, 8, 192]}
      - {bytes: [0, 0, 0, 0, 0, 0, 0, 128]}
      - {bytes: [a, 2, 3, 4, 5, 6, 240, 63, 7, 6, 5, 4, 3, 2, 0, 192]}
    dtypes: *dtypes
  corners: [{bytes: [0, 0, 192, 127]}, {bytes: [0, 0, 128, 255]}, {bytes: [0, 0, 0, 0, 0, 0, 248, 127]}]
  assumes: [bytes is a bytes object or a list of numbers.]
  examples:
    - {dtype: f32, bytes: [0, 0, 192, 63], y: 1.5}
    - {dtype: f64, bytes: [0, 0, 192, 63], raises: bytes must be 8}

ReduceSum: &reducing
  summary: Add up along some axes, which vanish. No axes means none.
  formula: y = sum of x along axes
  params: {x: *number, axes: &axes {type: axes, of: x, as_listed: true, at_least: 0}}
  constraints: [{are_real_axes: [axes, x]}]
  maps: {tenferro.reduce_sum: [x, axes]}
  mixes: {along: [x, axes]}
  cases: &reductions
    shapes:
      - {x: [A, N], axes: [1]}
      - {x: [N, A], axes: [0]}
      - {x: [N], axes: [0]}
      - {x: [A, B, N], axes: [2, 0]}
      - {x: [A, N], axes: []}
    data: [sums]
  examples:
    - {x: [[1, 2], [3, 4]], axes: [0], y: [4, 6]}
    - {x: [1, 2], axes: [], y: [1, 2]}

ReduceProd:
  <<: *reducing
  summary: Multiply along some axes, which vanish. No axes means none.
  formula: y = product of x along axes
  params: {x: {<<: *number, data: factors}, axes: *axes}
  maps: null
  cases: {<<: *reductions, data: [whole, planted]}
  examples: [{x: [[1, 2], [3, 4]], axes: [1], y: [2, 12]}]

ReduceMax:
  <<: *reducing
  summary: The largest element along some axes. NaN wins.
  formula: y = max of x along axes
  params: &real_axes {x: {type: tensor, dtypes: [f32, f64], accepts: [indices]}, axes: *axes}
  maps: null
  cases: &extremes {<<: *reductions, data: [rankings]}
  assumes: &nan_wins ["This version of tenferro skipped NaN, and gave an infinity for an empty axis. Both were its bug 1133."]
  examples:
    - {x: [[.nan, 1, 2], [3, 5, 4]], axes: [1], y: [.nan, 5]}
    - {x: [], axes: [0], raises: x must not be empty}

ReduceMin:
  <<: *reducing
  summary: The smallest element along some axes. NaN wins.
  formula: y = min of x along axes
  params: *real_axes
  maps: null
  cases: *extremes
  assumes: *nan_wins
  examples: [{x: [[1, .nan, 2], [3, 5, 4]], axes: [1], y: [.nan, 3]}]

DotGeneral:
  summary: Contract two tensors. The result's axes are the free ones of lhs, those of rhs, and then the batch.
  formula: y[l..., r..., b...] = sum_k lhs[l, k, b] * rhs[r, k, b]
  params:
    lhs: *tensor
    rhs: *tensor
    lhs_contracting_dims: &dims {type: ints, at_least: 0, default: []}
    rhs_contracting_dims: *dims
    lhs_batch_dims: *dims
    rhs_batch_dims: *dims
  constraints: [{one_dtype: rhs}, {is_dot_general: []}]
  mixes: {paired_axes: [lhs, rhs, lhs_contracting_dims, rhs_contracting_dims]}
  cases:
    shapes:
      - {lhs: [A, N], rhs: [N, B], lhs_contracting_dims: [1], rhs_contracting_dims: [0]}
      - {lhs: [N, A, C], rhs: [C, B, N], lhs_contracting_dims: [0], rhs_contracting_dims: [2], lhs_batch_dims: [2], rhs_batch_dims: [0]}
      - {lhs: [C, A, N], rhs: [N, B, C], lhs_contracting_dims: [2, 0], rhs_contracting_dims: [0, 2]}
      - {lhs: [B, A, N], rhs: [A, N, B], lhs_contracting_dims: [2], rhs_contracting_dims: [1], lhs_batch_dims: [1, 0], rhs_batch_dims: [0, 2]}
      - {lhs: [A, B], rhs: [N]}
      - {lhs: [N], rhs: [N], lhs_contracting_dims: [0], rhs_contracting_dims: [0]}
    data: [sums]
  assumes: [Nothing is conjugated.]
  examples:
    - {lhs: [[1, 2], [3, 4]], rhs: [[5], [6]], lhs_contracting_dims: [1], rhs_contracting_dims: [0], y: [[17], [39]]}
    - {lhs: [[1, 2, 3], [4, 5, 6]], rhs: [1, 10], lhs_batch_dims: [0], rhs_batch_dims: [0], y: [[1, 40], [2, 50], [3, 60]]}
    - {lhs: [1, 2], rhs: [1], lhs_contracting_dims: [0], rhs_contracting_dims: [0], raises: rhs_contracting_dims must name}

NaryEinsum:
  summary: Contract any number of tensors by labels.
  formula: y = einsum(subscripts, inputs...)
  params: {inputs: {type: tensors, dtypes: *dtypes}, subscripts: {type: text}}
  constraints: [{one_dtype: inputs}]
  cases:
    shapes:
      - {inputs: [[A, N], [N, B]], subscripts: "ij,jk->ik"}
      - {inputs: [[A, N], [N, B], [B, C]], subscripts: "ij,jk,kl->li"}
      - {inputs: [[N, N, A]], subscripts: "iij->ji"}
      - {inputs: [[A, N]], subscripts: "ij->iji"}
      - {inputs: [[C, A, N], [N]], subscripts: "...j,j->..."}
    data: [whole, positive, wide, nan]
    work: {all_products: inputs}
  assumes: ["The arrow is required, and a label that the output repeats builds a diagonal, as in later versions of tenferro."]
  examples:
    - {inputs: [[[1, 2], [3, 4]], [5, 6]], subscripts: "ij,j->i", y: [17, 39]}
    - {inputs: [[1, 2]], subscripts: "i->ii", y: [[1, 0], [0, 2]]}
    - {inputs: [[1, 2]], subscripts: i, raises: subscripts must have one arrow}

Transpose:
  summary: Reorder the axes.
  formula: axis j of y is axis perm[j] of x
  params: {x: *any, perm: *axes}
  maps: {tenferro.transpose: [x, perm]}
  cases: &moves
    shapes: [{x: [A, N], perm: [1, 0]}, {x: [A, B, N], perm: [2, 0, 1]}, {x: [A, B, N], perm: [1, 2, 0]}, {x: [], perm: []}]
    data: [movement]
  examples: [{x: [[1, 2, 3]], perm: [1, 0], y: [[1], [2], [3]]}]

Reshape:
  summary: The same column-major buffer in another shape.
  formula: y = x, read and written with the first axis fastest
  params:
    x: *any
    shape: &extents {type: value}
    shape_inputs: &shape_inputs {type: tensors, dtypes: *dtypes, accepts: [indices, bool], default: null, promoted: false}
  constraints: [{are_dim_expressions: shape}]
  cases:
    <<: *moves
    shapes:
      - {x: [A, N], shape: [N, A]}
      - {x: [A, B, N], shape: [{Mul: [{InputDim: [0, 0]}, {InputDim: [0, 1]}]}, {InputDim: [0, 2]}]}
      - {x: [A*N], shape: [{InputDim: [1, 1]}, {FloorDiv: [{InputDim: [0, 0]}, {InputDim: [1, 1]}]}], shape_inputs: [[1, A]]}
      - {x: [1], shape: []}
  assumes:
    - &expressions 'An extent is a number or a DimExpr: {Const: n}, {InputDim: {input_idx: i, axis: a}} or {InputDim: [i, a]}, or Add, Sub, Mul, FloorDiv, Min or Max of a pair. Input 0 is x, and shape_inputs follow it.'
  examples:
    - {x: [1, 2, 3, 4, 5, 6], shape: [{Const: 2}, {FloorDiv: [{InputDim: {input_idx: 0, axis: 0}}, 2]}], y: [[1, 3, 5], [2, 4, 6]]}
    - {x: [1], shape: [{Sub: [1, 2]}], raises: shape has a negative difference}

BroadcastInDim:
  summary: Broadcast to a shape. Axis j of x lands on axis dims[j].
  formula: y[i...] = x[i[dims[0]], i[dims[1]], ...]
  params: {x: *any, shape: *extents, dims: *dims, shape_inputs: *shape_inputs}
  constraints: [{are_dim_expressions: shape}, {lands_on: [dims, x, shape]}]
  cases:
    <<: *moves
    shapes:
      - {x: [N], shape: [N, A], dims: [0]}
      - {x: [A, N], shape: [N, B, A], dims: [2, 0]}
      - {x: [1, A], shape: [{InputDim: [1, 0]}, {Max: [{InputDim: [0, 1]}, 0]}], dims: [0, 1], shape_inputs: [[N]]}
      - {x: [A, A], shape: [A, A, N], dims: [1, 0]}
      - {x: [], shape: [A, N]}
  assumes: [*expressions]
  examples:
    - {x: [1, 2], shape: [2, 3], dims: [0], y: [[1, 1, 1], [2, 2, 2]]}
    - {x: [1, 2], shape: [2, 3], dims: [1], raises: dims must give}

ExtractDiag:
  summary: The diagonal of two axes. It stays at the lower of them, and the other vanishes.
  formula: y[..., i, ...] = x[..., i, ..., i, ...]
  params: {x: *any, axis_a: &axis {type: axis, of: x, at_least: 0}, axis_b: *axis}
  cases:
    <<: *moves
    shapes:
      - {x: [A, N], axis_a: 0, axis_b: 1}
      - {x: [A, B, N], axis_a: 2, axis_b: 0}
      - {x: [A, B, C, N], axis_a: 1, axis_b: 2}
  examples:
    - {x: [[[1, 2], [3, 4]], [[5, 6], [7, 8]]], axis_a: 1, axis_b: 0, y: [[1, 2], [7, 8]]}
    - {x: [[1]], axis_a: 0, axis_b: 0, raises: axis_b must differ}

EmbedDiag:
  summary: Insert an axis at axis_b, as long as axis_a of x, and put x on their diagonal.
  formula: y[..., i, ..., j, ...] = x[..., i, ...] if i == j else 0
  params: {x: *any, axis_a: *axis, axis_b: {type: axis, of: x, new_axes: 1, at_least: 0}}
  constraints: [{are_real_axes: [axis_a, x]}]
  cases:
    <<: *moves
    shapes:
      - {x: [A, N], axis_a: 0, axis_b: 2}
      - {x: [N], axis_a: 0, axis_b: 1}
      - {x: [N, A], axis_a: 1, axis_b: 0}
  examples: [{x: [[1, 2]], axis_a: 1, axis_b: 0, y: [[[1, 0]], [[0, 2]]]}]

Tril: &triangle
  summary: Keep the lower triangle of axes 0 and 1.
  formula: y[row, column] = x[row, column] if column - row <= k else 0
  params: {x: *any, k: {type: int, default: 0, tries: [1, -2, 1000]}}
  constraints: &matrices [{rank_from: [x, 2]}]
  cases: {<<: *moves, shapes: [{x: [A, N]}, {x: [N, A, B]}]}
  examples: [{x: [[[1], [2]], [[3], [4]]], y: [[[1], [0]], [[3], [4]]]}]

Triu:
  <<: *triangle
  summary: Keep the upper triangle of axes 0 and 1.
  formula: y[row, column] = x[row, column] if column - row >= k else 0
  examples: [{x: [[1, 2], [3, 4]], k: 1, y: [[0, 2], [0, 0]]}]

Slice:
  summary: A strided block. Nothing is clamped.
  formula: y = x[starts[0]:limits[0]:strides[0], ...]
  params:
    x: *any
    starts: &sizes {type: ints, at_least: 0}
    limits: *sizes
    strides: {type: ints, at_least: 1}
  constraints: [{one_for_each_axis: [x, starts, limits, strides]}, {is_block: [x, starts, limits]}]
  cases:
    <<: *moves
    shapes:
      - {x: [A+1, N+3], starts: [1, 2], limits: [A+1, N+2], strides: [1, s]}
      - {x: [N+1, A], starts: [0, 0], limits: [N, A], strides: [s, t]}
      - {x: [], starts: [], limits: [], strides: []}
  examples:
    - {x: [0, 1, 2, 3, 4, 5], starts: [1], limits: [6], strides: [2], y: [1, 3, 5]}
    - {x: [0, 1], starts: [0], limits: [3], strides: [1], raises: limits must be}

DynamicSlice:
  summary: A block whose corner is in a tensor. The corner is clamped, so that the block fits.
  formula: y = x[s[0]:s[0] + slice_sizes[0], ...], where s = clamp(starts, 0, shape - slice_sizes)
  params:
    x: *any
    starts: &positions {type: tensor, dtypes: [f32, f64, indices], promoted: false, data: loose_positions}
    slice_sizes: *sizes
  constraints: [{one_for_each_axis: [x, slice_sizes]}, {fit_in: [slice_sizes, x]}, {is_corner_of: [starts, x]}]
  cases:
    <<: *moves
    shapes:
      - {x: [A+2, N+9], starts: [2], slice_sizes: [A, N]}
      - {x: [N+5], starts: [1], slice_sizes: [k]}
      - {x: [A, N, B+3], starts: [3], slice_sizes: [1, N, B]}
  assumes: [&float_positions "Positions are floats, truncated toward zero, and NaN counts as 0. Integer tensors are taken too."]
  examples:
    - {x: [0, 1, 2, 3], starts: [1.9], slice_sizes: [2], y: [1, 2]}
    - {x: [0, 1, 2, 3], starts: [-1], slice_sizes: [2], y: [0, 1]}
    - {x: [0, 1, 2, 3], starts: [7], slice_sizes: [2], y: [2, 3]}

Gather:
  summary: Blocks whose corners are in a tensor, as in StableHLO. Each corner is clamped, so that its block fits.
  formula: y[batch, offset] = operand[clamp(indices[batch]) + offset]
  params:
    operand: *any
    indices: *positions
    offset_dims: *dims
    collapsed_slice_dims: *dims
    start_index_map: *dims
    index_vector_dim: &vector_dim {type: int, at_least: 0}
    slice_sizes: *sizes
  constraints: [{one_for_each_axis: [operand, slice_sizes]}, {fit_in: [slice_sizes, operand]}, {is_gather: []}]
  cases:
    <<: *moves
    shapes:
      - {operand: [A, N], indices: [B, 1], offset_dims: [1], collapsed_slice_dims: [0], start_index_map: [0], index_vector_dim: 1, slice_sizes: [1, N]}
      - {operand: [A, B+4], indices: [N], offset_dims: [0, 2], start_index_map: [1], index_vector_dim: 1, slice_sizes: [A, k]}
      - {operand: [A, B+4, N], indices: [2, C, 2], offset_dims: [1], collapsed_slice_dims: [0, 2], start_index_map: [2, 1], index_vector_dim: 0, slice_sizes: [1, k, 1]}
  assumes: [*float_positions]
  examples:
    - {operand: [[1, 2], [3, 4], [5, 6]], indices: [2, 0, 9], offset_dims: [1], collapsed_slice_dims: [0], start_index_map: [0], index_vector_dim: 1, slice_sizes: [1, 2], y: [[5, 6], [1, 2], [5, 6]]}
    - {operand: [1, 2], indices: [[0, 0]], collapsed_slice_dims: [0], start_index_map: [0], index_vector_dim: 1, slice_sizes: [1], raises: start_index_map must}

Scatter:
  summary: Add blocks at corners that are in a tensor, as in StableHLO.
  formula: y = operand, then y[indices[batch] + offset] += updates[batch, offset]
  params:
    operand: *number
    indices: *positions
    updates: *number
    update_window_dims: *dims
    inserted_window_dims: *dims
    scatter_dims_to_operand_dims: *dims
    index_vector_dim: *vector_dim
    out_of_range: {type: enum, among: [drop, clamp], default: drop}
  constraints: [{one_dtype: updates}, {is_scatter: []}]
  cases:
    shapes:
      - {operand: [A, N], indices: [B, 1], updates: [B, N], update_window_dims: [1], inserted_window_dims: [0], scatter_dims_to_operand_dims: [0], index_vector_dim: 1}
      - {operand: [A, B+4], indices: [N], updates: [A, N, k], update_window_dims: [0, 2], scatter_dims_to_operand_dims: [1], index_vector_dim: 1}
      - {operand: [A, B+4, N], indices: [2, C, 2], updates: [C, k, 2], update_window_dims: [1], inserted_window_dims: [0, 2], scatter_dims_to_operand_dims: [2, 1], index_vector_dim: 0}
      - {operand: [A+2, N+2], indices: [2, 2], updates: [2], inserted_window_dims: [0, 1], scatter_dims_to_operand_dims: [0, 1], index_vector_dim: 0}
    data: [whole, wide, planted]
  assumes:
    - *float_positions
    - The result starts as the operand. One early version of tenferro started from zeros.
    - out_of_range is no field in tenferro. This version drops a block that does not fit, and later ones clamp its corner.
  examples:
    - {operand: [1, 1, 1], indices: [0, 2, 0], updates: [[1, 2], [3, 4], [5, 6]], update_window_dims: [1], scatter_dims_to_operand_dims: [0], index_vector_dim: 1, y: [7, 9, 1]}
    - {operand: [1, 1, 1], indices: [2], updates: [[3, 4]], update_window_dims: [1], scatter_dims_to_operand_dims: [0], index_vector_dim: 1, out_of_range: clamp, y: [1, 4, 5]}

Pad:
  summary: Pad with zeros before, after and between elements. A negative edge crops.
  formula: y[low + i * (interior + 1)] = x[i] on each axis
  params: {x: *any, edge_padding_low: {type: ints}, edge_padding_high: {type: ints}, interior_padding: *sizes}
  constraints: [{one_for_each_axis: [x, edge_padding_low, edge_padding_high, interior_padding]}]
  cases:
    <<: *moves
    shapes:
      - {x: [A, N], edge_padding_low: [0, a], edge_padding_high: [b, 1], interior_padding: [0, 0]}
      - {x: [N+1, A], edge_padding_low: [-1, 2], edge_padding_high: [a, -2], interior_padding: [b, 1]}
      - {x: [N], edge_padding_low: [-N-1], edge_padding_high: [3], interior_padding: [0]}
  examples:
    - {x: [1, 2, 3], edge_padding_low: [-1], edge_padding_high: [2], interior_padding: [1], y: [0, 2, 0, 3, 0, 0]}
    - {x: [1], edge_padding_low: [-1], edge_padding_high: [-1], interior_padding: [0], raises: edge_padding_low and}

Concatenate:
  summary: Join tensors along one axis.
  formula: y = the inputs, end to end along axis
  params: {inputs: {type: tensors, dtypes: *dtypes, accepts: [indices, bool]}, axis: {type: axis, of: inputs, at_least: 0}}
  constraints: [{one_dtype: inputs}]
  maps: {concat: [inputs, axis]}
  cases:
    <<: *moves
    shapes: [{inputs: [[A, N], [A, B]], axis: 1}, {inputs: [[A, N], [1, N], [B, N]], axis: 0}, {inputs: [[N]], axis: 0}]
  examples: [{inputs: [[[1], [2]], [[3], [4]]], axis: 1, y: [[1, 3], [2, 4]]}]

Reverse:
  summary: Reverse along some axes. One that is named twice is reversed once.
  formula: y[i] = x[n - 1 - i] on each of axes
  params: {x: *any, axes: *sizes}
  cases:
    <<: *moves
    shapes: [{x: [A, N], axes: [1]}, {x: [N, A], axes: [0, 0]}, {x: [A, B, N], axes: [2, 0]}, {x: [N], axes: []}]
  examples: [{x: [[1, 2], [3, 4]], axes: [0, 0], y: [[3, 4], [1, 2]]}]

ShapeOf:
  summary: The extent of one axis, as a rank-0 f64.
  formula: y = shape(x)[axis]
  params: {x: *any, axis: *axis}
  constraints: &has_axes [{are_real_axes: [axis, x]}]
  cases: {shapes: [{x: [A, N], axis: 1}, {x: [N, A, B], axis: 0}]}
  examples: [{x: [[1, 2, 3]], axis: 1, y: {f64: 3}}]

DynamicTruncate:
  summary: Keep the first entries along one axis. A tensor says how many.
  formula: y = x[:clamp(round(size), 0, n)] along axis
  params: {x: *any, size: {type: tensor, dtypes: [f32, f64], accepts: [indices], promoted: false, data: loose_sizes}, axis: *axis}
  constraints: [{are_real_axes: [axis, x]}, {is_one_number: size}]
  cases: {<<: *moves, shapes: [{x: [A, N], size: [], axis: 1}, {x: [N, A], size: [1], axis: 0}]}
  assumes: ["Halves round away from zero. NaN and both infinities give 0."]
  examples:
    - {x: [1, 2, 3, 4], size: 2.5, axis: 0, y: [1, 2, 3]}
    - {x: [1, 2], size: 9, axis: 0, y: [1, 2]}
    - {x: [1, 2], size: .inf, axis: 0, y: []}

PadToMatch:
  summary: Append zeros along one axis, up to the extent of another tensor. It never shortens.
  formula: y = x, then zeros
  params: {x: *any, reference: {<<: *any, promoted: false}, axis: *axis}
  constraints: [{are_real_axes: [axis, x]}, {has_axis: [reference, axis]}]
  cases:
    <<: *moves
    shapes: [{x: [A, N], reference: [1, N+B], axis: 1}, {x: [N+1, A], reference: [N], axis: 0}, {x: [A, N], reference: [A+2], axis: 0}]
  examples: [{x: [1, 2], reference: [9, 9, 9], axis: 0, y: [1, 2, 0]}]

Cholesky:
  summary: The lower factor of a Hermitian positive definite matrix.
  formula: x = y @ conj(y).T
  params: {x: {type: tensor, dtypes: *dtypes, data: positive_definite}}
  constraints: *matrices
  data_constraints: [{is_positive_definite: x}]
  judge: {cholesky: []}
  cases: &square
    shapes: [{x: [N, N]}, {x: [N, N, A]}, {x: [N, N, A, B]}]
    data: [ill_conditioned, repeated, scaled]
    work: {factorization: x}
  assumes:
    - &batch Axes 0 and 1 hold the matrix, and the others are a batch. Results are judged by residual and structure.
    - &lower Only the lower triangle is read.
  examples: [{x: [[4, 99], [2, 10]], y: [[2, 0], [1, 3]]}]

Qr: &factoring
  summary: Factor a matrix into orthonormal columns and an upper triangle.
  formula: x = q @ r
  params: *one
  returns: [q, r]
  constraints: *matrices
  data_constraints: &finite [{is_finite_matrix: x}]
  judge: {qr: []}
  cases: &rectangular
    <<: *square
    shapes: [{x: [N, N]}, {x: [N+2, N, A]}, {x: [A, N]}, {x: [N, A, B, C]}]
    data: [ill_conditioned, rank_deficient, repeated, zero_column, small_pivots, scaled]
  assumes: [*batch]
  examples: [{x: [[3], [4]], q: [[0.6], [0.8]], r: [[5]]}]

Lu:
  <<: *factoring
  summary: Factor a matrix into triangles, with row pivoting. parity is the determinant of p.
  formula: p @ x = l @ u
  returns: [p, l, u, parity]
  judge: {lu: []}
  examples:
    - {x: [[0, 0, 1], [4, 0, 0], [0, 2, 0]], p: [[0, 1, 0], [0, 0, 1], [1, 0, 0]], l: [[1, 0, 0], [0, 1, 0], [0, 0, 1]], u: [[4, 0, 0], [0, 2, 0], [0, 0, 1]], parity: 1}
    - {x: [[1, 2], [2, 6]], p: [[0, 1], [1, 0]], l: [[1, 0], [0.5, 1]], u: [[2, 6], [0, -1]], parity: -1}

Svd:
  <<: *factoring
  summary: The reduced singular value decomposition. s has the dtype of x.
  formula: x = u @ diag(s) @ vh
  params: {x: *tensor, eps: &eps {type: float, default: 1e-12, tries: [0.5], inert: It only regularises derivatives.}}
  returns: [u, s, vh]
  judge: {svd: []}
  assumes: [*batch, s descends.]
  examples: [{x: [[3, 4]], u: [[1]], s: [5], vh: [[0.6, 0.8]]}]

Eigh:
  <<: *factoring
  summary: The eigenvalues and orthonormal eigenvectors of a Hermitian matrix. Both have the dtype of x.
  formula: x = vectors @ diag(values) @ conj(vectors).T
  params: {x: {type: tensor, dtypes: *dtypes, data: hermitian}, eps: *eps}
  returns: &pairs_of [values, vectors]
  data_constraints: [{is_finite_triangle: x}]
  judge: {eigh: []}
  cases: &spectra {<<: *square, data: [ill_conditioned, repeated, rank_deficient, scaled]}
  assumes: [*batch, *lower, The values ascend.]
  examples: [{x: [[2, 99], [0, 1]], values: [1, 2], vectors: [[0, 1], [1, 0]]}]

Eig:
  <<: *factoring
  summary: The eigenvalues and right eigenvectors of a square matrix, as complex numbers of its precision.
  formula: x @ vectors = vectors @ diag(values)
  params: {x: {type: tensor, dtypes: [f64, complex128], accepts: [f32, complex64]}}
  returns: *pairs_of
  judge: {eig: []}
  cases: *spectra
  assumes: [*batch, The order of the values and the lengths of the vectors are free.]
  examples:
    - {x: [[0, -1], [1, 0]], values: {complex128: [1j, -1j]}, vectors: {complex128: [[1, 1], [-1j, 1j]]}}
    - {as: f32, x: [[2]], values: {complex64: [2]}, vectors: {complex64: [[1]]}}

ValidateNonsingular:
  summary: Pass a matrix on, unless an element of its diagonal is zero or not finite.
  formula: y = x
  params: *one
  constraints: *matrices
  data_constraints: [{has_sound_diagonal: x}]
  maps: {clone: x}
  cases: {shapes: [{x: [N, N]}, {x: [A, N, B]}], data: [wide]}
  corners: [{x: {shape: [A, N], data: specials_off_diagonal}}]
  assumes: ["It is meant for the u of Lu. There is no tolerance, and no determinant."]
  examples:
    - {x: [[1, 1], [1, 1]], y: [[1, 1], [1, 1]]}
    - {x: [[0, 1], [1, 1]], raises: x is singular}

TriangularSolve:
  summary: Solve a triangular system.
  formula: op(a) @ y = b if left_side, else y @ op(a) = b
  params:
    a: {type: tensor, dtypes: *dtypes, data: triangular}
    b: {type: tensor, dtypes: *dtypes, data: normal}
    left_side: {type: bool, default: true}
    lower: {type: bool, default: true}
    transpose_a: {type: bool, default: false}
    unit_diagonal: {type: bool, default: false}
  constraints: [{one_dtype: b}, {one_batch: [a, b]}]
  judge: {solve_triangular: []}
  cases:
    shapes: [{a: [N, N], b: [N, A]}, {a: [N, N, B], b: [A, N, B], left_side: false}, {a: [A, A, B, C], b: [A, N, B, C]}]
    data: [ill_conditioned, scaled]
    work: {factorization: a}
  corners:
    - {a: [A, A], b: {shape: [A, N], data: nan}}
    - {a: [A, A], b: {shape: [A, N], data: inf}}
    - {a: {shape: [9, 9], data: nan}, b: [9, A]}
  assumes: [*batch, "transpose_a does not conjugate, and lower describes a before it is transposed."]
  examples:
    - {a: [[2, 99], [1, 4]], b: [[2], [9]], y: [[1], [2]]}
    - {a: [[2, 99], [1, 4]], b: [[4], [8]], transpose_a: true, y: [[1], [2]]}
