# The methods that IntTensorOps has gained since burn 0.14.

int_scatter_add: {like: int_scatter}

int_select_add: {like: int_select_assign, summary: Add whole slices into the positions that indices name.}

int_powi_scalar_impl: {like: int_powi_scalar}

int_remainder:
  like: int_div
  summary: The remainder with the divisor's sign. It does not pair with int_div.
  formula: y = lhs - rhs * floor(lhs / rhs)
  maps: {remainder: [lhs, rhs]}
  examples: [{lhs: [-3, 7], rhs: [2, -3], y: [1, -2]}]

int_cast:
  like: int_sign
  summary: Convert to another integer type.
  formula: y = dtype(tensor)
  params: {tensor, dtype: {type: dtype, among: [integers]}}
  maps: {cast: [tensor, dtype]}
  assumes: [A value that the dtype cannot hold wraps.]
  examples: [{tensor: [-2, 257], dtype: i8, y: {i8: [-2, 1]}}]

int_matmul:
  summary: Multiply matrices.
  formula: y[..., i, j] = sum_k lhs[..., i, k] * rhs[..., k, j]
  params: {lhs: &tensor {type: tensor, dtypes: [integers]}, rhs: *tensor}
  constraints: [{rank_from: [lhs, 2]}, {burn_tensors: [lhs, rhs]}]
  maps: {matmul: [lhs, rhs]}
  mixes: {inner_axes: [lhs, rhs]}
  cases:
    shapes:
      - {lhs: [A, N], rhs: [N, B]}
      - {lhs: [C, A, N], rhs: [C, N, B]}
      - {lhs: [C, A, N], rhs: [1, N, B]}
      - {lhs: [D, 1, A, N], rhs: [1, C, N, B]}
    data: [summable, wide, spike]
    dtypes: &checked [i64, i32]
  assumes: ["Ranks must be equal, and batch axes of extent 1 broadcast. Integers wrap."]
  examples:
    - {lhs: [[1, 2], [3, 4]], rhs: [[5], [6]], y: [[17], [39]]}
    - {lhs: [1], rhs: [1], raises: lhs must have rank 2}

int_cumsum:
  like: int_sum_dim
  function: int_cumsum
  summary: Running sums along one axis.
  formula: y[i] = sum of tensor[:i + 1] along dim
  examples: [{tensor: [[1, 2], [3, 4]], dim: 0, y: [[1, 2], [4, 6]]}]

int_cumprod:
  like: int_prod_dim
  function: int_cumprod
  summary: Running products along one axis.
  formula: y[i] = product of tensor[:i + 1] along dim
  examples: [{tensor: [2, -3, 4], dim: 0, y: [2, -6, -24]}]

int_cummax:
  like: int_max_dim
  function: int_cummax
  summary: Running maxima along one axis.
  formula: y[i] = max of tensor[:i + 1] along dim
  examples: [{tensor: [1, 3, 2], dim: 0, y: [1, 3, 3]}]

int_cummin:
  like: int_max_dim
  function: int_cummin
  summary: Running minima along one axis.
  formula: y[i] = min of tensor[:i + 1] along dim
  examples: [{tensor: [3, 1, 2], dim: 0, y: [3, 1, 1]}]

int_max_abs:
  like: int_max
  function: int_max_abs
  summary: The largest absolute value.
  formula: y = [max of abs(tensor)]
  examples: [{tensor: [[2, -5], [3, 4]], y: [5]}]

int_max_abs_dim:
  like: int_max_dim
  function: int_max_abs_dim
  summary: The largest absolute values along one axis, which stays with extent 1.
  formula: y = max of abs(tensor) along dim
  examples: [{tensor: [[2, -5], [3, 4]], dim: 1, y: [[5], [4]]}]

int_topk:
  like: int_max_dim
  function: int_topk
  summary: The k largest elements along one axis, in falling order.
  formula: y = the first k of tensor, sorted downwards along dim
  params: {tensor, dim, k: {type: int, at_least: 1}}
  cases:
    shapes:
      - {tensor: [A, N+2], dim: 1, k: 3}
      - {tensor: [K+N, A], dim: 0, k: K}
      - {tensor: [N], dim: 0, k: N}
      - {tensor: [A, N, B], dim: 1, k: 1}
  examples: [{tensor: [1, 5, 3, 4], dim: 0, k: 2, y: [5, 4]}]

int_argtopk:
  like: int_topk
  function: int_argtopk
  summary: Where the k largest elements are along one axis, the largest first.
  formula: tensor[y[i]] falls with i
  judge: {sorting: [tensor, dim]}
  assumes: [Equal elements may come in any order.]
  examples: [{tensor: [1, 5, 3, 4], dim: 0, k: 2, y: [1, 3]}]

int_unfold:
  like: int_repeat_dim
  function: int_unfold
  summary: Every whole window along one axis. That axis counts the windows, and a new last one runs through each.
  formula: y[..., i, ..., j] = tensor[..., i * step + j, ...]
  params: {tensor, dim, size: {type: int, at_least: 1}, step: {type: int, at_least: 1}}
  cases:
    shapes:
      - {tensor: [A, N+k], dim: 1, size: k, step: s}
      - {tensor: [N+2, A], dim: 0, size: 3, step: 2}
      - {tensor: [A, B+1, N], dim: 1, size: 2, step: 1}
  examples: [{tensor: [1, 2, 3, 4, 5, 6], dim: 0, size: 3, step: 2, y: [[1, 2, 3], [3, 4, 5]]}]

int_gather_nd:
  summary: Pick the slices that coordinates name.
  formula: y[i...] = data[indices[i..., 0], indices[i..., 1], ...]
  params: {data: *tensor, indices: &points {type: tensor, dtypes: [indices], promoted: false, data: slice_coordinates}}
  constraints: [{address_slices: [indices, data]}]
  data_constraints: [{are_coordinates_in: [indices, data]}]
  cases:
    shapes:
      - {data: [A, N], indices: [B, 1]}
      - {data: [A, B], indices: [N, 2]}
      - {data: [A, B, N], indices: [C, 2, 2]}
    data: [bits]
    dtypes: *checked
  examples:
    - {data: [[1, 2], [3, 4]], indices: {i64: [[1, 0], [0, 1]]}, y: [3, 2]}
    - {data: [1, 2], indices: {i64: [[2]]}, raises: indices must lie within}

int_scatter_nd:
  summary: Combine values with the slices that coordinates name.
  formula: y = data, then y[indices[i...]] = reduction(y[indices[i...]], values[i...])
  params: {data: *tensor, indices: *points, values: *tensor, reduction: {type: enum, among: [add, assign, mul, min, max]}}
  constraints: [{one_dtype: values}, {address_slices: [indices, data, values]}]
  data_constraints: [{are_coordinates_in: [indices, data, reduction]}]
  cases:
    shapes:
      - {data: [A+B, N], indices: [B, 1], values: [B, N]}
      - {data: [A, N+1], indices: [N, 2], values: [N]}
      - {data: [C+1, B+1, N], indices: [C, 2, 2], values: [C, 2, N]}
    data: [wide, ties]
    dtypes: *checked
  assumes: ["Only add may name a slice twice, since burn leaves that open for the others."]
  examples:
    - {data: [1, 2, 3], indices: {i64: [[2], [0], [2]]}, values: [10, 20, 30], reduction: add, y: [21, 2, 43]}
    - {data: [[1, 2], [3, 4]], indices: {i64: [[1]]}, values: [[9, 0]], reduction: min, y: [[1, 2], [3, 0]]}

bitwise_and:
  like: int_equal
  summary: The bits that both have.
  formula: y = lhs & rhs
  maps: {bitwise_and: [lhs, rhs]}
  cases: &bits {data: [bits, wide, specials]}
  examples: [{lhs: [12, -1], rhs: [10, 6], y: [8, 6]}]

bitwise_or:
  like: bitwise_and
  summary: The bits that either has.
  formula: y = lhs | rhs
  maps: {bitwise_or: [lhs, rhs]}
  examples: [{lhs: [12, -2], rhs: [10, 1], y: [14, -1]}]

bitwise_xor:
  like: bitwise_and
  summary: The bits that only one has.
  formula: y = lhs ^ rhs
  maps: {bitwise_xor: [lhs, rhs]}
  examples: [{lhs: [12, -1], rhs: [10, 6], y: [6, -7]}]

bitwise_left_shift:
  like: bitwise_and
  summary: Shift bits up.
  formula: y = lhs << rhs
  params: {lhs, rhs: {type: tensor, dtypes: [integers], data: counts_within_width}}
  data_constraints: &counts [{is_shift: rhs}]
  maps: {bitwise_left_shift: [lhs, rhs]}
  assumes: &shifts ["A count that is negative, or at least the dtype's width, is refused, since backends disagree on it."]
  examples:
    - {lhs: [1, -3], rhs: [4, 1], y: [16, -6]}
    - {lhs: [1], rhs: [64], raises: rhs must be in}

bitwise_right_shift:
  like: bitwise_left_shift
  summary: Shift bits down. A signed type keeps its sign.
  formula: y = lhs >> rhs
  maps: {bitwise_right_shift: [lhs, rhs]}
  examples: [{lhs: [16, -7], rhs: [4, 1], y: [1, -4]}]

bitwise_and_scalar:
  like: int_add_scalar
  summary: The bits that a number has too.
  formula: y = lhs & rhs
  maps: {bitwise_and: [lhs, rhs]}
  cases: *bits
  assumes: []
  examples: [{lhs: [12, -1], rhs: 10, y: [8, 10]}]

bitwise_or_scalar:
  like: bitwise_and_scalar
  summary: Set the bits that a number has.
  formula: y = lhs | rhs
  maps: {bitwise_or: [lhs, rhs]}
  examples: [{lhs: [12, 1], rhs: 10, y: [14, 11]}]

bitwise_xor_scalar:
  like: bitwise_and_scalar
  summary: Flip the bits that a number has.
  formula: y = lhs ^ rhs
  maps: {bitwise_xor: [lhs, rhs]}
  examples: [{lhs: [12, 1], rhs: 10, y: [6, 11]}]

bitwise_left_shift_scalar:
  like: bitwise_and_scalar
  summary: Shift bits up by one count.
  formula: y = lhs << rhs
  params: {lhs, rhs: {type: int, at_least: 0, tries: [3, 0, 31]}}
  data_constraints: *counts
  maps: {bitwise_left_shift: [lhs, rhs]}
  corners: [{lhs: [N], rhs: 45, only_in: [i64]}]
  assumes: *shifts
  examples: [{lhs: [1, -3], rhs: 2, y: [4, -12]}]

bitwise_right_shift_scalar:
  like: bitwise_left_shift_scalar
  summary: Shift bits down by one count. A signed type keeps its sign.
  formula: y = lhs >> rhs
  maps: {bitwise_right_shift: [lhs, rhs]}
  examples: [{lhs: [16, -7], rhs: 1, y: [8, -4]}]

bitwise_not:
  like: int_sign
  summary: Flip every bit.
  formula: y = ~tensor
  maps: {bitwise_not: tensor}
  cases: *bits
  examples: [{tensor: [0, -6], y: [-1, 5]}]
