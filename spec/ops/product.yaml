matmul:
  summary: The batched matrix product, with an optional bias and activation.
  formula: y = activation(x @ other + bias)
  params:
    x: &numbers {type: tensor, dtypes: [numbers]}
    other: *numbers
    bias: &bias {type: tensor, dtypes: [numbers], default: null, data: normal}
    activation: &or_situ {type: enum, among: [activations, situ], default: null}
    transpose_a: {type: bool, default: false}
    transpose_b: {type: bool, default: false}
    situ_beta: &situ_beta {type: float, default: 1}
    situ_linear_beta: &situ_linear_beta {type: float, default: null}
  outputs:
    y: {shape: {matrix_product: [x, other, transpose_a, transpose_b, bias, activation]}, dtype: {first_of: x}}
  constraints:
    - same_dtype: [x, other, bias]
    - &activates_floats {only_for: [activation, floats]}
    - &betas_need_situ {only_with: [activation, situ, situ_beta, situ_linear_beta]}
    - &positive_betas {positive: [situ_beta, situ_linear_beta]}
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
    - &situ
      situ halves the last axis into a gate g and an up projection u, and gives b*tanh(g/b)*sigmoid(g) * l*tanh(u/l),
      where b is situ_beta and l is situ_linear_beta. Without l, u is used as it is.
  examples:
    - {x: [[1, 2], [3, 4]], other: [[5, 6], [7, 8]], y: [[19, 22], [43, 50]]}
    - {x: [[1, 2]], other: [[3, 4], [-5, -6]], transpose_b: true, bias: [1, 1], activation: relu, y: [[12, 0]]}
    - {x: [[1]], other: [[1, 2]], activation: situ, y: [[1.11353988]]}
    - {x: [0, 1], other: [.inf, 1], y: .nan}
    - {as: i32, x: [255, 255], other: [127, 127], y: 64770}
    - {x: [[1, 2]], other: [[1, 2]], raises: other must have 2 rows}

linear:
  summary: A fully connected layer, with an optional bias and activation.
  formula: y = activation(x @ weight^T + bias)
  params:
    x: *numbers
    weight: *numbers
    bias: *bias
    activation: *or_situ
    situ_beta: *situ_beta
    situ_linear_beta: *situ_linear_beta
  outputs:
    y: {shape: {fully_connected: [x, weight, bias, activation]}, dtype: &of_x {first_of: x}}
  constraints:
    - same_dtype: [x, weight, bias]
    - *activates_floats
    - *betas_need_situ
    - *positive_betas
  mixes: {rows_by_rows: [x, weight]}
  cases:
    shapes:
      - {x: [A, N], weight: [B, N]}
      - {x: [C, A, N], weight: [B, N], bias: [B]}
      - {x: [N], weight: [B, N], bias: [B]}
      - {x: [A, N], weight: [N]}
      - {x: [A, N], weight: [2*B, N], bias: [2*B], activation: situ, situ_beta: 4, situ_linear_beta: 25}
    data: &brief [summable, fine, constant, huge, nan, neginf]
  assumes:
    - weight is [outputs, inputs], or [inputs] for one output without an axis.
    - &one_dtype All tensors have one dtype, and integers wrap.
    - *situ
  examples:
    - {x: [[1, 2]], weight: [[3, 4], [-5, -6]], bias: [1, 1], activation: relu, y: [[12, 0]]}
    - {x: [1, 2], weight: [[1, 2, 3]], raises: weight must have 2 columns}

mm: &mm
  summary: The product of two matrices, with an optional bias and activation.
  formula: y = activation(x @ other + bias)
  params:
    x: *numbers
    other: *numbers
    bias: *bias
    activation: &activation {type: enum, among: [activations], default: null}
  outputs:
    y: {shape: {plain_product: [x, other, bias]}, dtype: *of_x}
  constraints:
    - of_rank: [2, x, other]
    - &same {same_dtype: [x, other, bias]}
    - *activates_floats
  mixes: {inner_axes: [x, other]}
  cases:
    shapes:
      - {x: [A, N], other: [N, B]}
      - {x: [A, N], other: [N, B], bias: [B]}
      - {x: [A, N], other: [N, B], bias: [A, B]}
    data: *brief
  assumes: [*one_dtype, &broadcast_bias bias broadcasts to the product.]
  examples:
    - {x: [[1, 2], [3, 4]], other: [[5, 6], [7, 8]], bias: [1, 0], y: [[20, 22], [44, 50]]}
    - {x: [1], other: [[1]], raises: x must have rank 2}

bmm:
  <<: *mm
  summary: The products of two equally long stacks of matrices, with an optional bias and activation.
  formula: y[b] = activation(x[b] @ other[b] + bias)
  constraints:
    - of_rank: [3, x, other]
    - *same
    - *activates_floats
  cases:
    shapes:
      - {x: [C, A, N], other: [C, N, B]}
      - {x: [C, A, N], other: [C, N, B], bias: [C, 1, B]}
    data: *brief
  examples:
    - {x: [[[1, 2]], [[3, 4]]], other: [[[1], [1]], [[2], [-2]]], activation: relu, y: [[[3]], [[0]]]}
    - {x: [[[1]], [[2]]], other: [[[1]]], raises: other must have the batch}

mv:
  summary: The product of a matrix and a vector, with an optional bias and activation.
  formula: y = activation(x @ vec + bias)
  params:
    x: *numbers
    vec: *numbers
    bias: *bias
    activation: *activation
  outputs:
    y: {shape: {plain_product: [x, vec, bias]}, dtype: *of_x}
  constraints:
    - of_rank: [2, x]
    - of_rank: [1, vec]
    - same_dtype: [x, vec, bias]
    - *activates_floats
  mixes: {rows_by_rows: [x, vec]}
  cases:
    shapes: [{x: [A, N], vec: [N]}, {x: [A, N], vec: [N], bias: [A]}]
    data: *brief
  corners: [{x: {shape: [2, 81925], data: spike}, vec: {shape: [81925], data: whole}}]
  assumes: [*one_dtype, *broadcast_bias]
  examples:
    - {x: [[1, 2], [3, 4]], vec: [1, -1], bias: [0, 5], y: [-1, 4]}

dot:
  summary: The dot product of two vectors.
  formula: y = sum_i x[i] * other[i]
  params: &two {x: *numbers, other: *numbers}
  outputs:
    y: {shape: &inner {inner_product: [x, other]}, dtype: *of_x}
  constraints:
    - &vectors {of_rank: [1, x, other]}
    - &same_two {same_dtype: [x, other]}
  mixes: {last_axes: [x, other]}
  cases:
    shapes: [{x: [N], other: [N]}]
    data: [summable, fine, spike, constant, positive, whole, wide, nan]
  assumes: [*one_dtype, Nothing is conjugated.]
  examples:
    - {x: [1, 2, 3], other: [4, -5, 6], y: 12}
    - {as: complex64, x: [1j], other: [1j], y: -1}

inner:
  summary: The dot product of every row of one tensor with every row of another.
  formula: y[i..., j...] = sum_k x[i..., k] * other[j..., k]
  params: *two
  outputs:
    y: {shape: *inner, dtype: *of_x}
  constraints: [*same_two]
  mixes: {paired_last_axes: [x, other]}
  cases:
    shapes:
      - {x: [A, N], other: [B, N]}
      - {x: [A, C, N], other: [B, 2, N]}
      - {x: [N], other: [A, N]}
      - {x: [A, N], other: []}
      - {x: [], other: [N]}
    data: *brief
  assumes: [*one_dtype, Nothing is conjugated., A tensor without axes multiplies every element of the other.]
  examples:
    - {x: [[1, 2], [3, 4]], other: [[1, 1], [1, -1]], y: [[3, -1], [7, -1]]}
    - {x: 2, other: [1, 3], y: [2, 6]}

tensordot:
  summary: Multiply two tensors and add up along pairs of their axes.
  formula: y[i..., j...] = sum_k x[i..., k...] * b[k..., j...]
  params:
    x: *numbers
    b: *numbers
    dims_a: {type: axes, of: x, as_listed: true}
    dims_b: {type: axes, of: b, as_listed: true}
  outputs:
    y: {shape: {paired_product: [x, b, dims_a, dims_b]}, dtype: *of_x}
  constraints:
    - same_dtype: [x, b]
  mixes: {paired_axes: [x, b, dims_a, dims_b]}
  cases:
    shapes:
      - {x: [A, N], b: [N, B], dims_a: [1], dims_b: [0]}
      - {x: [N, A, C], b: [C, B, N], dims_a: [-1, 0], dims_b: [0, 2]}
      - {x: [A, A, N], b: [A, N, A], dims_a: [0, 1, 2], dims_b: [2, 0, 1]}
      - {x: [A, N], b: [B, 2], dims_a: [], dims_b: []}
      - {x: [A, N], b: [B, 1], dims_a: [1], dims_b: [1]}
    data: *brief
  assumes:
    - *one_dtype
    - The i-th axes of dims_a and dims_b are a pair. As in PyTorch, one of length 1 broadcasts.
    - No axes at all give the outer product.
  examples:
    - {x: [[1, 2], [3, 4]], b: [[5, 6], [7, 8]], dims_a: [0, 1], dims_b: [1, 0], y: 69}
    - {x: [1, 2], b: [3], dims_a: [], dims_b: [], y: [[3], [6]]}
    - {x: [1, 2], b: [1, 2, 3], dims_a: [0], dims_b: [0], raises: b must have}

einsum:
  summary: Multiply tensors and add up along the axes that an equation names.
  formula: y[output labels] = the sum, over all other labels, of the product of the operands
  params:
    equation: {type: text}
    tensors: {type: tensors, dtypes: [numbers]}
  outputs:
    y: {shape: {einstein_sum: [equation, tensors]}, dtype: {first_of: tensors}}
  mixes: {by_equation: [equation, tensors]}
  cases:
    shapes:
      - {equation: "ik,jk->ij", tensors: [[A, N], [B, N]]}
      - {equation: "...ij,...jk", tensors: [[2, 1, A, N], [C, N, 3]]}
      - {equation: "ij,kj,kl->li", tensors: [[A, N], [B, N], [B, 2]]}
      - {equation: "iij->ij", tensors: [[A, A, N]]}
      - {equation: "jiik,ki->j", tensors: [[2, A, A, N], [N, A]]}
      - {equation: "ij,i->i", tensors: [[A, N], [A]]}
      - {equation: "a...B", tensors: [[A, 2, N]]}
      - {equation: "i...->i", tensors: [[A, 2, N]]}
      - {equation: "i,j,,ij->ij", tensors: [[A], [N], [], [A, 1]]}
      - {equation: ii, tensors: [[A, A]]}
    data: [summable, fine, wide, tiny, huge, nan, neginf]
    work: {einstein_terms: [equation, tensors]}
  assumes:
    - Equations are PyTorch's. Without an arrow, the output is the ellipsis, then the labels that occur once, capitals first.
    - A label that an operand repeats takes its diagonal. Between operands, a length of 1 broadcasts.
    - *one_dtype
    - Operands may be multiplied in any order, and 16-bit data may be rounded to its dtype between products.
  examples:
    - {equation: "ij,jk", tensors: [[[1, 2], [3, 4]], [[5, 6], [7, 8]]], y: [[19, 22], [43, 50]]}
    - {equation: "iij->ij", tensors: [[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]], y: [[1, 2], [7, 8]]}
    - {equation: "...i, i, -> ...", tensors: [[[1, 2], [3, 4]], [1, 1], 2], y: [6, 14]}
    - {equation: "i->j", tensors: [[1]], raises: equation has the output label j}

outer:
  summary: The product of every element of one vector with every element of another.
  formula: y[i, j] = x[i] * other[j]
  params: &any_two {x: &anything {type: tensor, dtypes: [all]}, other: *anything}
  outputs:
    y: {shape: {side_by_side: [x, other]}, dtype: &promoted {promote: [x, other]}}
  constraints: [*vectors]
  mixes: {every_pair: [x, other]}
  cases:
    shapes: [{x: [A], other: [N]}, {x: [N], other: [A]}]
    data: &factors [wide, bits, specials, tiny, huge]
  examples:
    - {x: [1, 2], other: [3, -0.0], y: [[3, -0.0], [6, -0.0]]}

kron:
  summary: The Kronecker product.
  formula: y[i * m + k, j * n + l] = x[i, j] * other[k, l], where other is m by n
  params: *any_two
  outputs:
    y: {shape: {blocks_of: [x, other]}, dtype: *promoted}
  cases:
    shapes:
      - {x: [A, 2], other: [2, N]}
      - {x: [N], other: [A, 2]}
      - {x: [2, A, N], other: [3]}
      - {x: [], other: [N]}
      - {x: [], other: []}
    data: *factors
  assumes: [The tensor of lower rank gains leading axes of length 1.]
  examples:
    - {x: [[1, 2]], other: [[1, 10], [100, 0]], y: [[1, 10, 2, 20], [100, 0, 200, 0]]}

cross:
  summary: The cross product of 3-vectors along one axis.
  formula: y[i] = x[i + 1] * other[i + 2] - x[i + 2] * other[i + 1], counting modulo 3
  params: {<<: *two, dim: {type: axis, of: x, default: null}}
  outputs:
    y: {shape: {crossed: [x, other, dim]}, dtype: *of_x}
  constraints: [*same_two]
  cases:
    shapes:
      - {x: [N, 3], other: [N, 3], dim: -1}
      - {x: [A, 3, N], other: [A, 3, N], dim: 1}
      - {x: [3, N, 3], other: [3, 1, 3]}
      - {x: [1, 3], other: [N, 3], dim: 1}
      - {x: [3], other: [3]}
    data: [wide, whole, near_one, tiny, huge, nan, neginf]
  assumes:
    - Without dim, it is the first axis of x of length 3, as in torch.cross.
    - Both tensors have one dtype and rank, and the other axes broadcast.
  examples:
    - {x: [1, 2, 3], other: [4, 5, 6], y: [-3, 6, -3]}
    - {x: [1, 2], other: [1, 2], raises: x must have an axis of length 3}

cosine_similarity:
  summary: The cosine of the angle between vectors along one axis.
  formula: y = sum_i x[i] * x2[i] / (max(norm(x), eps) * max(norm(x2), eps))
  params:
    x: &floats {type: tensor, dtypes: [floats]}
    x2: *floats
    dim: {type: int, default: 1}
    eps: {type: float, at_least: 0, default: 1e-8, tries: [4]}
  outputs:
    y: {shape: {compared_along: [x, x2, dim]}, dtype: {promote: [x, x2]}}
  mixes: {compared_axes: [x, x2, dim]}
  cases:
    shapes:
      - {x: [A, N], x2: [A, N]}
      - {x: [N, A], x2: [N, A], dim: 0}
      - {x: [A, 1, N], x2: [B, N], dim: -1}
      - {x: [N], x2: [A, N]}
      - {x: [A, N], x2: [A, 1]}
    data: [positive, few, spike, wide, tiny, nan, inf, zeros]
    work: {broadcast_elements: [x, x2]}
  assumes: ["The tensors broadcast first, and dim counts in that shape.", eps bounds each norm on its own.]
  examples:
    - {x: [[3, 4], [0, 0]], x2: [[4, 3], [1, 1]], y: [0.96, 0]}
    - {x: [3, 4], x2: [0, 20], dim: 0, eps: 10, y: 0.4}
    - {x: [1], x2: [1], raises: dim must be in}

pdist:
  summary: The p-norm distance between every two rows of a matrix.
  formula: y = norm(x[i] - x[j], p) for each i < j, in row-major order
  params:
    x: *floats
    p: {type: scalar, promoted: false, default: 2, tries: [1, .inf, 0, 3, 0.5]}
  outputs:
    y: {shape: {pairs_of_rows: [x, p]}, dtype: *of_x}
  mixes: {last_axes: x}
  cases:
    shapes: [{x: [A+1, N]}, {x: [N//64+2, 3]}]
    data: [spike, offset, ties, wide, tiny, nan, inf]
    work: {pair_elements: x}
  assumes: ["p is at least 0, and means what it does in norm."]
  examples:
    - {x: [[0, 0], [3, 4], [0, 1]], y: [5, 1, 4.24264069]}
    - {x: [[0, 0], [3, 4], [0, 1]], p: .inf, y: [4, 1, 3]}
    - {x: [[0]], p: -1, raises: p must be at least 0}
