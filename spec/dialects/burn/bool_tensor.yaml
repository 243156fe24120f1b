# BoolTensorOps. opgold has one bool, so the parameters that choose how burn stores it are left out.

bool_empty: &created
  like: int_empty
  params: {shape, dtype: {type: dtype, among: [bool], default: bool}}
  cases: {dtypes: [bool]}
bool_zeros: {<<: *created, like: int_zeros, summary: A tensor of false.}
bool_ones: {<<: *created, like: int_ones, summary: A tensor of true.}

bool_not:
  params: {tensor}
  over: bool
  constraints: [{burn_tensors: tensor}]
  maps: {logical_not: tensor}
  cases: &plain {data: [ties]}
  examples: [{tensor: [true, false], y: [false, true]}]

bool_into_int:
  like: bool_not
  summary: Convert to 0 and 1.
  formula: y = 1 if tensor else 0
  params: {tensor, out_dtype: {type: dtype, among: [integers], default: i64, tries: [i32, u8]}}
  maps: {cast: [tensor, out_dtype]}
  examples: [{tensor: [true, false], y: {i64: [1, 0]}}]

bool_into_float:
  like: bool_into_int
  params: {tensor, out_dtype: {type: dtype, among: [floats], default: f32, tries: [f16, bf16, f64]}}
  examples: [{tensor: [true, false], y: {f32: [1, 0]}}]

bool_equal:
  <<: &bools {over: bool, cases: *plain}
  like: int_equal
  examples: [{lhs: &lhs [false, false, true, true], rhs: &rhs [false, true, false, true], y: [true, false, false, true]}]
bool_not_equal: {<<: *bools, like: int_not_equal, examples: &differing [{lhs: *lhs, rhs: *rhs, y: [false, true, true, false]}]}
bool_xor: {like: bool_equal, summary: Exclusive or., formula: y = lhs ^ rhs, maps: {logical_xor: [lhs, rhs]}, examples: *differing}
bool_and:
  like: bool_equal
  summary: And.
  formula: y = lhs & rhs
  maps: {logical_and: [lhs, rhs]}
  examples: [{lhs: *lhs, rhs: *rhs, y: [false, false, false, true]}]
bool_or:
  like: bool_equal
  summary: Or.
  formula: y = lhs | rhs
  maps: {logical_or: [lhs, rhs]}
  examples: [{lhs: *lhs, rhs: *rhs, y: [false, true, true, true]}]

bool_equal_elem: &against_scalar
  <<: *bools
  like: int_equal_elem
  params: {lhs, rhs: &truth {type: scalar, tries: [true, false]}}
  examples: [{lhs: [true, false], rhs: false, y: [false, true]}]
bool_not_equal_elem: {<<: *against_scalar, like: int_not_equal_elem, examples: [{lhs: [true, false], rhs: false, y: [true, false]}]}

bool_mask_where:
  <<: *bools
  like: float_mask_where
  examples: [{tensor: [false, true], mask: [true, false], value: [true, false], y: [true, true]}]
bool_mask_fill:
  <<: *bools
  like: int_mask_fill
  params: {tensor, mask, value: *truth}
  examples: [{tensor: [true, true], mask: [true, false], value: false, y: [false, true]}]

bool_any:
  <<: &folded {over: bool, cases: {data: [one_nonzero, one_zero]}}
  like: int_any
  examples: [{tensor: &square [[false, false], [true, false]], y: [true]}]
bool_all: {<<: *folded, like: int_all, examples: [{tensor: *square, y: [false]}]}
bool_any_dim: {<<: *folded, like: int_any_dim, examples: [{tensor: *square, dim: 1, y: [[false], [true]]}]}
bool_all_dim: {<<: *folded, like: int_all_dim, examples: [{tensor: [[true, true], [true, false]], dim: 1, y: [[true], [false]]}]}

bool_argwhere:
  summary: The coordinates of the true elements, a row for each, in row-major order.
  formula: y = [i for each i with tensor[i]]
  params: {tensor: {type: tensor, dtypes: [bool]}, out_dtype: {type: dtype, among: [integers], default: i64, tries: [i32]}}
  constraints: [{burn_tensors: tensor}]
  cases: {shapes: [{tensor: [N]}, {tensor: [A, N]}, {tensor: [A, B, N]}], data: [one_nonzero, one_zero]}
  examples: [{tensor: *square, y: {i64: [[1, 0]]}}]

bool_reshape: {<<: *bools, like: int_reshape, examples: [{tensor: *square, shape: [4], y: [false, false, true, false]}]}
bool_expand: {<<: *bools, like: int_expand, examples: [{tensor: [true, false], shape: [2, 2], y: [[true, false], [true, false]]}]}
bool_transpose: {<<: *bools, like: int_transpose, examples: [{tensor: *square, y: &transposed [[false, true], [false, false]]}]}
bool_swap_dims: {<<: *bools, like: int_swap_dims, examples: [{tensor: *square, dim1: 0, dim2: 1, y: *transposed}]}
bool_permute: {<<: *bools, like: int_permute, examples: [{tensor: *square, axes: [1, 0], y: *transposed}]}
bool_flip: {<<: *bools, like: int_flip, examples: [{tensor: [true, false], axes: [0], y: [false, true]}]}
bool_repeat_dim: {<<: *bools, like: int_repeat_dim, examples: [{tensor: [false, true], dim: 0, times: 2, y: *rhs}]}
bool_cat: {<<: *bools, like: int_cat, examples: [{tensors: [[true], [false]], dim: 0, y: [true, false]}]}
bool_unfold: {<<: *bools, like: int_unfold, examples: [{tensor: *lhs, dim: 0, size: 2, step: 2, y: [[false, false], [true, true]]}]}
bool_slice: {<<: *bools, like: float_slice, examples: [{tensor: *lhs, slices: [[1, 3, -1]], y: [true, false]}]}
bool_slice_assign:
  <<: *bools
  like: float_slice_assign
  examples: [{tensor: [false, false], slices: [[1, 2]], value: [true], y: [false, true]}]
bool_gather: {<<: *bools, like: int_gather, examples: [{dim: 0, tensor: [true, false], indices: [1, 1, 0, 0], y: *lhs}]}
bool_select: {<<: *bools, like: int_select, examples: [{tensor: [true, false], dim: 0, indices: [1, 0, 1, 0], y: *rhs}]}

bool_scatter_or:
  like: int_scatter_add
  over: bool
  summary: Or elements into the positions that indices name along one axis.
  formula: y = tensor, then y[indices[i][j]][j] |= value[i][j] for dim 0
  cases: &rare {data: [one_nonzero, collisions]}
  assumes: []
  examples: [{dim: 0, tensor: [false, false], indices: [1, 1], value: [true, false], y: [false, true]}]

bool_select_or:
  like: int_select_add
  over: bool
  summary: Or whole slices into the positions that indices name.
  formula: y = tensor, then y[indices[i]] |= value[i] along dim
  cases: *rare
  assumes: []
  examples: [{tensor: [false, false], dim: 0, indices: [1, 1], value: [true, false], y: [false, true]}]
