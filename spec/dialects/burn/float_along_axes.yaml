# FloatTensorOps: reductions, orderings, products, and ops that move elements.

float_sum: &sum {like: int_sum, over: floats, cases: {data: [sums]}, assumes: []}
float_sum_dim: {<<: *sum, like: int_sum_dim}
float_cumsum: {<<: *sum, like: int_cumsum, cases: {data: [summable, spike, constant, fine, wide, tiny, huge, planted]}}
float_mean:
  <<: *sum
  like: int_mean
  function: float_mean
  summary: The mean of every element.
  formula: y = [sum / count]
  constraints: &ranked [{burn_tensors: tensor}]
  examples: [{tensor: [[1, 2], [3, 5]], y: [2.75]}]
float_mean_dim:
  <<: *sum
  like: int_mean_dim
  function: float_mean_dim
  summary: The mean along one axis, which stays with extent 1.
  formula: y = sum along dim / count
  constraints: *ranked
  examples: [{tensor: [[1, 2], [3, 5]], dim: 1, y: [[1.5], [4]]}]

float_prod: &product
  like: int_prod
  over: floats
  mixes: {every_axis: tensor}
  cases: {data: [whole, ties, wide, planted]}
  assumes: ["Signs count. burn's default goes through logarithms, and so fails on a negative element."]
float_prod_dim: {<<: *product, like: int_prod_dim, mixes: {along: [tensor, dim]}}
float_cumprod: {<<: *product, like: int_cumprod, mixes: {along: [tensor, dim]}, assumes: []}

float_any: &truth {like: int_any, over: floats, cases: {data: [one_nonzero, one_zero, specials, zeros]}}
float_all: {<<: *truth, like: int_all}
float_any_dim: {<<: *truth, like: int_any_dim}
float_all_dim: {<<: *truth, like: int_all_dim}

float_max: &extreme
  like: int_max
  over: floats
  cases: &extremes {data: [dip_and_peak, ties, ramp, negative, positive, specials, planted]}
  assumes: [&nan_wins "NaN wins. Some backends of burn 0.21 skip it, which burn has since mended."]
float_min: {<<: *extreme, like: int_min}
float_max_abs: {<<: *extreme, like: int_max_abs}
float_max_dim: {<<: *extreme, like: int_max_dim}
float_min_dim: {<<: *extreme, like: int_min_dim}
float_max_abs_dim: {<<: *extreme, like: int_max_abs_dim}
float_cummax: {<<: *extreme, like: int_cummax}
float_cummin: {<<: *extreme, like: int_cummin}

float_argmax: &position
  <<: *extreme
  like: int_argmax
  params: {tensor, dim, out_dtype: &positions {type: dtype, among: [integers], default: i64, tries: [i32]}}
  assumes: [*nan_wins, Ties go to the first.]
  examples: [{tensor: [[2, 4, 4], [1, .nan, 9]], dim: 1, y: {i64: [[1], [1]]}}]
float_argmin: {<<: *position, like: int_argmin, examples: [{tensor: [4, 2, 2], dim: 0, out_dtype: i32, y: {i32: [1]}}]}
float_max_dim_with_indices: &with_position
  <<: *position
  like: int_max_dim_with_indices
  params: {tensor, dim, indices_dtype: *positions}
  examples: [{tensor: [[1, 9], [3, 4]], dim: 0, values: [[3, 9]], indices: {i64: [[1, 0]]}}]
float_min_dim_with_indices:
  <<: *with_position
  like: int_min_dim_with_indices
  examples: [{tensor: [[1, 9], [3, 4]], dim: 0, values: [[1, 4]], indices: {i64: [[0, 1]]}}]

float_sort: &ordering
  like: int_sort
  over: floats
  cases: {data: [ties, wide, ramp, constant, tiny, infs, zeros]}
  assumes:
    - Equal elements may come in any order.
    - NaN ranks above +inf. burn's default puts one with a sign bit first, and tch does not, so no case holds a NaN.
float_argsort:
  <<: *ordering
  like: int_argsort
  params: {tensor, dim, descending, out_dtype: *positions}
  examples: [{tensor: [2, 9, -1], dim: 0, y: {i64: [2, 0, 1]}}]
float_sort_with_indices:
  <<: *ordering
  like: int_sort_with_indices
  params: {tensor, dim, descending, indices_dtype: *positions}
  examples: [{tensor: [2, 9, -1], dim: 0, values: [-1, 2, 9], indices: {i64: [2, 0, 1]}}]
float_topk: {<<: *ordering, like: int_topk}
float_argtopk:
  <<: *ordering
  like: int_argtopk
  params: {tensor, dim, k, out_dtype: *positions}
  examples: [{tensor: [1, 5, 3, 4], dim: 0, k: 2, y: {i64: [1, 3]}}]

float_matmul:
  like: int_matmul
  over: floats
  cases: {data: [sums]}
  assumes: ["Ranks must be equal, and batch axes of extent 1 broadcast."]

float_cross:
  params: {lhs, rhs, dim: {type: axis, of: lhs, at_least: 0}}
  over: floats
  constraints: [{burn_tensors: [lhs, rhs]}]
  maps: {cross: [lhs, rhs, dim]}
  cases:
    shapes:
      - {lhs: [N, 3], rhs: [N, 3], dim: 1}
      - {lhs: [A, 3, N], rhs: [A, 3, N], dim: 1}
      - {lhs: [3, N, 3], rhs: [3, 1, 3], dim: 0}
  examples: [{lhs: [1, 2, 3], rhs: [4, 5, 6], dim: 0, y: [-3, 6, -3]}]

float_grid_sample_2d:
  params: {tensor, grid, mode, padding_mode, align_corners}
  constraints: [{of_rank: [4, tensor]}]
  maps: {grid_sample: [tensor, grid, mode, padding_mode, align_corners]}
  assumes:
    - The fields of GridSampleOptions are parameters here. No backend of burn samples with lanczos3.
    - nearest takes a tie to the even element, as tch does. flex takes it away from zero.

float_reshape: &moving {like: int_reshape, over: floats, cases: {data: [movement]}}
float_expand: {<<: *moving, like: int_expand}
float_transpose: {<<: *moving, like: int_transpose}
float_swap_dims: {<<: *moving, like: int_swap_dims}
float_permute: {<<: *moving, like: int_permute}
float_flip: {<<: *moving, like: int_flip}
float_repeat_dim: {<<: *moving, like: int_repeat_dim}
float_cat: {<<: *moving, like: int_cat}
float_unfold: {<<: *moving, like: int_unfold}
float_gather: {<<: *moving, like: int_gather}
float_gather_nd: {<<: *moving, like: int_gather_nd}
float_select: {<<: *moving, like: int_select}

float_scatter_add: &adding
  like: int_scatter_add
  over: floats
  cases: {data: [whole, collisions, wide, planted]}
  assumes: []
float_select_add: {<<: *adding, like: int_select_add}
float_scatter_nd: {like: int_scatter_nd, over: floats, cases: {data: [whole, wide, ties, infs]}}

float_slice:
  summary: A block, given by a slice for each leading axis.
  formula: y = tensor[start0:end0][::step0] along axis 0, and so on
  params: {tensor: &tensor {type: tensor, dtypes: [floats]}, slices: {type: value}}
  constraints: [{burn_tensors: tensor}, {are_slices_of: [slices, tensor]}]
  cases:
    shapes:
      - {tensor: [A+1, N+3], slices: [[1, A+1, 1], [2, N+2, 1]]}
      - {tensor: [A, 2*N+2], slices: [[0, A, -1], [1, 2*N+1, s]]}
      - {tensor: [N+2, A], slices: [[1, N+1, -s]]}
      - {tensor: [A, B+1, N], slices: [[0, A, 2], [0, B, 1]]}
    data: [movement]
  assumes: &slices
    - A slice is [start, end, step], and its step is 1 if left out. A negative end counts from the end, and both are clamped.
    - A negative step walks from end - 1 down to start. Unlike in Python, start is still the lower end.
  examples:
    - {tensor: [[1, 2, 3], [4, 5, 6]], slices: [[1, 2], [-2, null]], y: [[5, 6]]}
    - {tensor: [0, 1, 2, 3, 4, 5], slices: [[0, 5, -3]], y: [4, 1]}
    - {tensor: [1], slices: [[0, 1, 0]], raises: slices must have steps}

float_slice_assign:
  summary: Replace a block.
  formula: y = tensor, then float_slice(y, slices) = value
  params: {tensor: *tensor, slices: {type: value}, value: *tensor}
  constraints: [{burn_tensors: [tensor, value]}, {are_slices_of: [slices, tensor, value]}]
  cases:
    shapes:
      - {tensor: [A+1, N+3], slices: [[1, A+1, 1], [2, N+2, 1]], value: [A, N]}
      - {tensor: [A, s*N+1], slices: [[0, A, -1], [1, s*N+1, s]], value: [A, N]}
      - {tensor: [s*N+2, A], slices: [[1, s*N+1, -s]], value: [N, A]}
      - {tensor: [A, B+1, N], slices: [[0, A, 1], [0, B, 1]], value: [A, B, N]}
    data: [movement]
  assumes: *slices
  examples: [{tensor: [1, 2, 3, 4], slices: [[0, 4, -2]], value: [8, 9], y: [1, 9, 3, 8]}]
