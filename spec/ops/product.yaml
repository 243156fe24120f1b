matmul:
  summary: The batched matrix product, with an optional bias and activation.
  formula: y = activation(x @ other + bias)
  params:
    x: {type: tensor, dtypes: [numbers]}
    other: {type: tensor, dtypes: [numbers]}
    bias: {type: tensor, dtypes: [numbers], default: null, data: normal}
    activation: {type: enum, among: [activations, situ], default: null}
    transpose_a: {type: bool, default: false}
    transpose_b: {type: bool, default: false}
    situ_beta: {type: float, default: 1}
    situ_linear_beta: {type: float, default: null}
  outputs:
    y: {shape: {matrix_product: [x, other, transpose_a, transpose_b, bias, activation]}, dtype: {first_of: x}}
  constraints:
    - same_dtype: [x, other, bias]
    - only_for: [activation, floats]
    - only_with: [activation, situ, situ_beta, situ_linear_beta]
    - positive: [situ_beta, situ_linear_beta]
  mixes: {contraction: [x, other, transpose_a, transpose_b]}
  cases:
    shapes:
      - {x: [A, N], other: [N, B]}
      - {x: [A, N], other: [B, N], transpose_b: true}
      - {x: [A, N], other: [N, B], bias: [B]}
      - {x: [N, A], other: [N, B], transpose_a: true}
      - {x: [C, N, A], other: [C, B, N], transpose_a: true, transpose_b: true}
      - {x: [C, A, N], other: [C, N, B]}
      - {x: [C, A, N], other: [N, B], bias: [A, 1]}
      - {x: [D, 1, A, N], other: [C, N, B], bias: [C, A, B]}
      - {x: [D, C, A, N], other: [D, C, N, B]}
      - {x: [A, A], other: [A, A]}
      - {x: [N], other: [C, N, B]}
      - {x: [A, N], other: [N]}
      - {x: [N], other: [N]}
      - {x: [A, N], other: [N, 2*B], activation: situ}
      - {x: [A, N], other: [N, 2*B], bias: [2*B], activation: situ, situ_beta: 4, situ_linear_beta: 25}
    data: [sums]
  assumes:
    - Ranks and batch axes follow PyTorch. All tensors have one dtype, and integers wrap.
    - transpose_a and transpose_b swap the last two axes without conjugating.
    - situ halves the last axis into a gate g and an up projection u, and gives b*tanh(g/b)*sigmoid(g) * l*tanh(u/l),
      where b is situ_beta and l is situ_linear_beta. Without l, u is used as it is.
  examples:
    - {x: [[1, 2], [3, 4]], other: [[5, 6], [7, 8]], y: [[19, 22], [43, 50]]}
    - {x: [[1, 2]], other: [[3, 4], [-5, -6]], transpose_b: true, bias: [1, 1], activation: relu, y: [[12, 0]]}
    - {x: [[1]], other: [[1, 2]], activation: situ, y: [[1.11353988]]}
    - {x: [0, 1], other: [.inf, 1], y: .nan}
    - {as: i32, x: [255, 255], other: [127, 127], y: 64770}
    - {x: [[1, 2]], other: [[1, 2]], raises: other must have 2 rows}
