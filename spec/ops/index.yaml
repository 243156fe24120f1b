gather:
  summary: Pick elements along one axis.
  formula: y[i][j] = x[index[i][j]][j] for dim 0
  params:
    x: {type: tensor, dtypes: [all]}
    dim: {type: axis, of: x}
    index: &index {type: tensor, dtypes: [indices], promoted: false, indexes: x, along: dim}
  outputs:
    y: {shape: {same_as: index}, dtype: {first_of: x}}
  constraints:
    - fits_within: [index, x, dim]
  mixes: {across: [dim, x, index]}
  cases:
    shapes:
      - {x: [A, N], dim: -1, index: [A, B]}
      - {x: [N, A], dim: 0, index: [B, A]}
      - {x: [A], dim: 0, index: [N]}
      - {x: [A+2, N, B+1], dim: 1, index: [A, C, B]}
      - {x: [A, B, C, N], dim: 2, index: [A, B, D, N]}
      - {x: [], dim: 0, index: []}
    data: [movement]
  assumes: [&range A negative index is an error. The index may be shorter than x on the other axes.]
  examples:
    - {x: [[1, 2], [3, 4]], dim: 1, index: [[0, 0], [1, 0]], y: [[1, 1], [4, 3]]}
    - {x: [1, 2], dim: 0, index: [2], raises: "index must be in [0, 2)"}

scatter_add:
  summary: Add elements into the positions that an index names along one axis.
  formula: y = x, then y[index[i][j]][j] += src[i][j] for dim 0
  params:
    x: {type: tensor, dtypes: [all]}
    dim: {type: axis, of: x}
    index: *index
    src: {type: tensor, dtypes: [all]}
    deterministic: {type: bool, default: false, repeatable: true, inert: It fixes no order of addition.}
  outputs:
    y: {shape: {same_as: x}, dtype: {first_of: x}}
  constraints:
    - same_dtype: [x, src]
    - fits_within: [index, x, dim]
    - fits_within: [index, src]
  mixes: {across: [dim, src, index]}
  in_place: scatter_add_
  cases:
    shapes:
      - {x: [A, B], dim: -1, index: [A, N], src: [A, N]}
      - {x: [B, A], dim: 0, index: [N, A], src: [N, A]}
      - {x: [N], dim: 0, index: [N], src: [N]}
      - {x: [A+1, B, C+2], dim: 1, index: [A, N, C], src: [A+2, N+1, C+1]}
      - {x: [A, B, C, N], dim: 2, index: [A, B, D, N], src: [A, B, D, N]}
      - {x: [], dim: 0, index: [], src: []}
    data: [few, collisions, whole, constant, positive, wide, planted]
  assumes:
    - *range
    - deterministic asks for the same bits on every run. It allows the same results, since it fixes no order.
  examples:
    - {x: [7, 8, 9], dim: 0, index: [1, 1, 0, 1, 2], src: [5, 4, 3, 2, 1], y: [10, 19, 10]}
    - {as: i32, x: [[0, 0], [0, 0]], dim: 0, index: [[1]], src: [[5, 6]], y: [[0, 0], [5, 0]]}
