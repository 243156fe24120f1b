l1_loss:
  summary: The absolute error.
  formula: y = reduction(|x - target|)
  params: &pair
    x: &x {type: tensor, dtypes: [floats]}
    target: *x
    reduction: &reduction {type: enum, among: [none, mean, sum], default: mean}
  outputs: &promoted
    y: {shape: {element_losses: []}, dtype: {promote: [x, target]}}
  mixes: &terms {loss_terms: []}
  cases: &errors
    shapes:
      - {x: [A, N], target: [A, N], reduction: none}
      - {x: [N], target: [N]}
      - {x: [A, B, N], target: [B, 1], reduction: sum}
      - {x: [N], target: [A, N]}
      - {x: [], target: []}
    data: [spike, halves, offset, heavy, wide, tiny, planted]
    work: &every_term {broadcast_elements: [x, target]}
  assumes: &broadcasts
    - &modes The reductions are PyTorch's. The mean of nothing is NaN.
    - x and target broadcast.
  examples:
    - {x: [1, 2], target: [3, 1], y: 1.5}
    - {x: [1, 2], target: [3], reduction: none, y: [2, 1]}
    - {x: [], target: [], y: .nan}

mse_loss:
  summary: The squared error.
  formula: y = reduction((x - target)^2)
  params: *pair
  outputs: *promoted
  mixes: *terms
  cases: *errors
  assumes: *broadcasts
  examples:
    - {x: [1, 2], target: [3, 1], y: 2.5}
    - {x: [1, 2], target: [3, 1], reduction: sum, y: 5}

smooth_l1_loss:
  summary: The absolute error, rounded off near zero.
  formula: y = reduction(d^2 / (2 beta) if d < beta, else d - beta/2), with d = |x - target|
  params:
    x: *x
    target: *x
    reduction: *reduction
    beta: {type: float, default: 1, at_least: 0, tries: [0.3, 2, 0]}
  outputs: *promoted
  mixes: *terms
  cases: *errors
  assumes: *broadcasts
  examples:
    - {x: [1, 5], target: [0, 0], reduction: none, beta: 2, y: [0.25, 4]}
    - {x: [0, 1], target: [0, 0], beta: 0, y: 0.5}

huber_loss:
  summary: Half the squared error, continued as a straight line past delta.
  formula: y = reduction(d^2 / 2 if d < delta, else delta * (d - delta/2)), with d = |x - target|
  params:
    x: *x
    target: *x
    reduction: *reduction
    delta: {type: float, default: 1, tries: [0.3, 2]}
  outputs: *promoted
  constraints:
    - positive: delta
  mixes: *terms
  cases: *errors
  assumes: *broadcasts
  examples:
    - {x: [1, 5], target: [0, 0], reduction: none, delta: 2, y: [0.5, 8]}
    - {x: [1], target: [0], delta: 0, raises: delta must be positive}

binary_cross_entropy:
  summary: The cross entropy of probabilities of two outcomes.
  formula: y = reduction(-weight * (target * ln(x) + (1 - target) * ln(1 - x)))
  params:
    x: *x
    target: &labels {type: tensor, dtypes: [floats], data: soft_labels}
    weight: &weight {type: tensor, dtypes: [floats], default: null, promoted: false, data: scale}
    reduction: *reduction
  outputs: *promoted
  constraints:
    - target_for_each_element: weight
    - same_or_compute_dtype: weight
  data_constraints:
    - holds_probabilities: x
    - holds_probabilities: target
  mixes: *terms
  cases:
    shapes:
      - {x: [A, N], target: [A, N], reduction: none}
      - {x: [N], target: [N], weight: [N]}
      - {x: [A, B, N], target: [A, B, N], weight: [B, 1], reduction: sum}
      - {x: [], target: []}
    data: [near_certain, soft_labels]
  corners:
    - {x: [A, N], target: [A, N], weight: {shape: [N], data: inf}, reduction: none}
    - {x: [81925], target: [81925], weight: [81925], reduction: none}
  assumes:
    - Each logarithm is at least -100, as in PyTorch.
    - &weighted The weight broadcasts to x, and the mean divides by the number of elements.
    - *modes
  examples:
    - {x: [0.5, 0, 1], target: [1, 1, 1], reduction: none, y: [0.693147181, 100, 0]}
    - {x: [0.5, 0.5], target: [0, 0.25], weight: [1, 3], y: 1.38629436}
    - {x: [2], target: [1], raises: "x must be in [0, 1]"}

binary_cross_entropy_with_logits:
  summary: The cross entropy of logits of two outcomes.
  formula: y = reduction(-weight * (pos_weight * target * ln(sigmoid(x)) + (1 - target) * ln(sigmoid(-x))))
  params:
    x: *x
    target: *labels
    weight: *weight
    reduction: *reduction
    pos_weight: {type: tensor, dtypes: [floats], default: null, promoted: false, data: positive}
  outputs: *promoted
  constraints:
    - target_for_each_element: [weight, pos_weight]
    - same_or_compute_dtype: [weight, pos_weight]
  mixes: *terms
  cases:
    shapes:
      - {x: [A, N], target: [A, N], reduction: none}
      - {x: [N], target: [N], weight: [N]}
      - {x: [A, N], target: [A, N], pos_weight: [N], reduction: none}
      - {x: [A, B, N], target: [A, B, N], weight: [B, 1], pos_weight: [N], reduction: sum}
      - {x: [], target: []}
    data: [spike, range, halves, heavy, wide, tiny, planted]
  corners: [{x: [81925], target: [81925], weight: [81925], reduction: none}]
  assumes: [*weighted, *modes]
  examples:
    - {x: [0, -200, 30], target: [1, 1, 1], reduction: none, y: [0.693147181, 200, 9.35762297e-14]}
    - {x: [0, 0], target: [1, 0], pos_weight: [3], y: 1.38629436}

kl_div:
  summary: The Kullback-Leibler divergence of a target from the logarithms of probabilities.
  formula: y = reduction(target * (ln(target) - x)), or with log_target, reduction(exp(target) * (target - x))
  params:
    x: *x
    target: *labels
    reduction: {type: enum, among: [none, mean, sum, batchmean], default: mean}
    log_target: {type: bool, default: false}
  outputs: *promoted
  mixes: *terms
  cases:
    shapes:
      - {x: [A, N], target: [A, N], reduction: none}
      - {x: [A, N], target: [A, N]}
      - {x: [A, B, N], target: {shape: [A, B, N], data: normal}, reduction: batchmean, log_target: true}
      - {x: [A, N], target: [N], reduction: sum}
      - {x: [], target: []}
    data: [spike, negative, heavy, wide, nan, neginf]
    work: *every_term
  assumes:
    - mean divides by the number of elements, and batchmean by the length of the first axis, as in PyTorch.
    - A target of 0 gives 0. Where x is not finite the formula gives NaN, and 0 is allowed too.
    - x and target broadcast.
  examples:
    - {x: [-1, -1], target: [1, 0], reduction: none, y: [1, 0]}
    - {x: [[-1, -3]], target: [[0, 0]], reduction: batchmean, log_target: true, y: 4}

nll_loss:
  summary: The negated log-probability of each position's class.
  formula: y = reduction(-weight[target] * x[target])
  params:
    x: *x
    target: {type: tensor, dtypes: [indices], promoted: false, data: class_targets}
    weight: *weight
    ignore_index: &ignore {type: int, default: -100, tries: [0, -1]}
    reduction: *reduction
  outputs: &positions
    y: {shape: {position_losses: []}, dtype: {first_of: x}}
  constraints: &fitting
    - target_for_each_position: []
    - same_or_compute_dtype: weight
  data_constraints: &known
    - known_classes: target
  mixes: {among_classes: []}
  cases:
    shapes:
      - {x: [A, N], target: [A], reduction: none}
      - {x: [N, A], target: [N], weight: [A]}
      - {x: [A, B, C, N], target: [A, C, N], weight: [B], reduction: none}
      - {x: [A, B, N], target: [A, N], reduction: sum}
      - {x: [N], target: []}
    data: [whole, negative, heavy, wide, nan, neginf]
    work: {elements: []}
  assumes:
    - &classes The classes are axis 1, or the only axis.
    - &ignored >-
      A position whose target is ignore_index gives 0. The mean divides by the total weight of the others, so it is NaN
      if there are none.
  examples:
    - {x: [[-1, -2], [-3, -6]], target: [0, 1], weight: [3, 1], y: 2.25}
    - {x: [[-1, -2], [.nan, .nan]], target: [1, -100], reduction: none, y: [2, 0]}
    - {x: [[-1, -2]], target: [2], raises: "target must be in [0, 2)"}

cross_entropy:
  summary: The cross entropy of logits and each position's class, or its probabilities of the classes.
  formula: y = nll_loss(log_softmax(x), target), or reduction(-sum_c weight[c] * target[c] * log_softmax(x)[c])
  params:
    x: *x
    target: {type: tensor, dtypes: [indices, floats], promoted: false, data: class_targets}
    weight: *weight
    ignore_index: *ignore
    reduction: *reduction
  outputs: *positions
  constraints: *fitting
  data_constraints: *known
  mixes: {among_classes: []}
  cases:
    shapes:
      - {x: [A, N], target: {shape: [A], dtype: i64}, reduction: none}
      - {x: [N, A], target: {shape: [N], dtype: i64}, weight: [A]}
      - {x: [A, N, B], target: {shape: [A, B], dtype: i64}, reduction: sum}
      - {x: [A, N, B], target: [A, N, B], weight: [N]}
      - {x: [N], target: {shape: [], dtype: i64}}
    data: [logits, spike, constant, negative, ramp, masked, offset, heavy, huge, planted]
    work: {elements: []}
  assumes:
    - *classes
    - *ignored
    - A float target holds probabilities and has the shape of x. Its mean divides by the number of positions.
  examples:
    - {x: [[0, 0], [1000, 0]], target: {i64: [0, 1]}, reduction: none, y: [0.693147181, 1000]}
    - {x: [[0, 0], [5, 1]], target: {i64: [1, 0]}, ignore_index: 0, y: 0.693147181}
    - {x: [[0, 0]], target: [[0.5, 0.5]], weight: [1, 3], y: 1.38629436}

linear_cross_entropy:
  summary: The cross entropy of a linear layer's logits, which a fused kernel never stores whole.
  formula:
    z = softcap * tanh((x @ linear_weight^T + linear_bias) / softcap); lse = logsumexp(z);
    y = reduction((1 - label_smoothing) * (lse - z[target]) + label_smoothing * mean(lse - z) + z_loss * lse^2)
  params:
    x: *x
    linear_weight: {type: tensor, dtypes: [floats], data: class_vectors}
    target: {type: tensor, dtypes: [indices], promoted: false, data: class_targets}
    linear_bias: {type: tensor, dtypes: [floats], default: null, data: normal}
    weight: {type: tensor, dtypes: [floats], default: null, data: scale}
    reduction: *reduction
    ignore_index: *ignore
    label_smoothing: {type: float, default: 0, at_least: 0, tries: [0.1, 1]}
    softcap: {type: float, default: null, tries: [2, 30]}
    z_loss: {type: float, default: 0, at_least: 0, tries: [1e-4, 0.1]}
    out_dtype: {type: dtype, among: [floats], default: null}
  outputs:
    y: {shape: {token_losses: []}, dtype: {first_of: [out_dtype, x]}}
  works_in: {first_of: x}
  constraints:
    - same_dtype: [x, linear_weight, linear_bias, weight]
    - positive: softcap
  data_constraints: *known
  mixes: {last_axes: x}
  cases:
    shapes:
      - {x: [A, D], linear_weight: [N, D], target: [A], reduction: none}
      - {x: [N, D], linear_weight: [C, D], target: [N], linear_bias: [C], weight: [C], label_smoothing: 0.2, z_loss: 0.05}
      - {x: [2, A, N], linear_weight: [C+1, N], target: [2, A], reduction: sum}
      - {x: [3, 2], linear_weight: [N, 2], target: [3], linear_bias: [N], reduction: none, label_smoothing: 0.2, out_dtype: f32}
      - {x: [D], linear_weight: [N, D], target: []}
    data: [confident, raised, lowered, nan]
    work: {logits_of_tokens: []}
    grain: 4
  assumes:
    - x is [..., features], linear_weight is [classes, features], and target has the shape of x without the features.
    - *ignored
    - weight multiplies lse - z for each class, as in PyTorch. The term of z_loss is not weighted, and its mean divides by the
      number of tokens that are not ignored, as in Liger-Kernel.
    - out_dtype may be f32 beside 16-bit data.
  examples:
    - {x: [[1], [9]], linear_weight: [[0], [1]], target: [0, -100], reduction: none, y: [1.31326169, 0]}
    - {x: [[1]], linear_weight: [[0], [1]], target: [0], label_smoothing: 0.5, y: 1.06326169}
    - {x: [[0]], linear_weight: [[0], [1]], target: [1], z_loss: 2, y: 1.65405321}
    - {x: [[1000]], linear_weight: [[0], [1]], target: [0], softcap: 1, y: 1.31326169}
    - {x: [[1]], linear_weight: [[0], [1]], target: [2], raises: "target must be in [0, 2)"}
