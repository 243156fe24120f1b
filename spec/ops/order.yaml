topk:
  summary: The k largest or smallest elements along one axis, and where they are.
  formula: values = sort(x)[:k], with x[indices] = values
  params:
    x: {type: tensor, dtypes: [reals]}
    k: {type: int, at_least: 0}
    dim: {type: axis, of: x, default: -1}
    largest: {type: bool, default: true}
    sorted: {type: bool, inert: Sorted order is also one of the unsorted ones., default: true}
  outputs:
    values: {shape: &first_k {shortened: [x, dim, k]}, dtype: {first_of: x}}
    indices: {shape: *first_k, dtype: {fixed: i64}}
  mixes: {along: [x, dim]}
  judge: {selection: [x, dim, largest, sorted]}
  cases:
    shapes:
      - {x: [A, N+2], k: 3}
      - {x: [A, N], k: N}
      - {x: [K+N, A], k: K, dim: 0}
      - {x: [N], k: 1}
      - {x: [A, K+N, B, C], k: K, dim: -3}
      - {x: [A, N], k: 0}
      - {x: [], k: 1}
    data: [rankings]
  assumes:
    - NaN ranks above +inf, and the two zeros tie.
    - Among equal values any distinct indices are right. Unsorted results may come in any order.
  examples:
    - {x: [1, 5, 3, 4], k: 2, values: [5, 4], indices: [1, 3]}
    - {x: [1, .nan, .inf], k: 2, values: [.nan, .inf], indices: [1, 2]}
    - {as: i8, x: [[3, 1], [-128, 2]], k: 1, dim: 0, largest: false, values: [[-128, 1]], indices: [[1, 0]]}
    - {x: [1], k: 2, raises: k must be at most}
