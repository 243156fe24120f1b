adamw_step:
  summary: Take one step of AdamW, in place.
  formula:
    m = beta1 * m + (1 - beta1) * grad; v = beta2 * v + (1 - beta2) * grad^2;
    x = x * (1 - lr * weight_decay) - lr * (m / (1 - beta1^step)) / (sqrt(v / (1 - beta2^step)) + eps)
  params:
    x: &weights {type: tensor, dtypes: [floats]}
    grad: &state {type: tensor, dtypes: [floats], promoted: false}
    exp_avg: *state
    exp_avg_sq: &squares {<<: *state, data: second_moments}
    step: {type: int, at_least: 1, tries: [1, 30, 100000]}
    lr: &rate {type: float, default: 1e-3, at_least: 0, tries: [0.25]}
    beta1: {type: float, default: 0.9, at_least: 0, tries: [0, 0.6]}
    beta2: {type: float, default: 0.999, at_least: 0, tries: [0.95]}
    eps: {type: float, default: 1e-8, at_least: 0, tries: [0.01]}
    weight_decay: {type: float, default: 0.01, at_least: 0, tries: [0, 0.5]}
    max_exp_avg_sq: {<<: *squares, default: null}
    maximize: &off {type: bool, default: false}
  outputs:
    y: &updated {shape: {same_as: x}, dtype: {first_of: x}, into: x}
    new_exp_avg: {shape: {same_as: x}, dtype: {first_of: exp_avg}, into: exp_avg}
    new_exp_avg_sq: {shape: {same_as: x}, dtype: {first_of: exp_avg_sq}, into: exp_avg_sq}
    new_max_exp_avg_sq: {shape: {same_if_given: max_exp_avg_sq}, dtype: {first_of: [max_exp_avg_sq, x]}, into: max_exp_avg_sq}
  constraints:
    - like_the_weights: [grad, exp_avg, exp_avg_sq, max_exp_avg_sq]
    - below_one: [beta1, beta2]
  mixes: {nothing: []}
  cases:
    shapes:
      - {x: [N], grad: [N], exp_avg: [N], exp_avg_sq: [N], step: 3, lr: 0.125}
      - {x: [A, N], grad: [A, N], exp_avg: {shape: [A, N], dtype: f32}, exp_avg_sq: {shape: [A, N], dtype: f32}, step: 1}
      - {x: [A, N], grad: [A, N], exp_avg: [A, N], exp_avg_sq: [A, N], max_exp_avg_sq: [A, N], step: 700, lr: 0.125}
    data: &steps [faint, small, wide, nan, inf, zeros]
  assumes:
    - exp_avg is m, and exp_avg_sq is v. step counts from 1, and includes this one.
    - &in_place x and its states are updated in place, and are returned too. Beside 16-bit weights, the gradient and each
      state may be f32.
    - With max_exp_avg_sq this is AMSGrad. It becomes the maximum of itself and the new v, and takes v's place in the step.
    - &ascends maximize negates the gradient first.
  examples:
    - {x: [2], grad: [4], exp_avg: [0], exp_avg_sq: [0], step: 1, lr: 0.5, beta1: 0.5, beta2: 0.75, eps: 4, weight_decay: 0.5,
       y: [1.25], new_exp_avg: [2], new_exp_avg_sq: [4]}
    - {x: [0], grad: [0], exp_avg: [6], exp_avg_sq: [2], max_exp_avg_sq: [3], step: 2, lr: 1, beta1: 0.5, beta2: 0.5, eps: 0,
       y: [-2], new_exp_avg: [3], new_exp_avg_sq: [1], new_max_exp_avg_sq: [3]}
    - {x: [0], grad: [0], exp_avg: [0], exp_avg_sq: [0], step: 1, beta2: 1, raises: beta2 must be below 1}

sgd_step:
  summary: Take one step of stochastic gradient descent, in place.
  formula:
    g = grad + weight_decay * x; b = momentum * b + (1 - dampening) * g; x = x - lr * (g + momentum * b if nesterov, else b)
  params:
    x: *weights
    grad: *state
    momentum_buffer: {<<: *state, default: null}
    lr: *rate
    momentum: {type: float, default: 0, at_least: 0, tries: [0.5]}
    dampening: {type: float, default: 0, tries: [0.25]}
    weight_decay: {type: float, default: 0, at_least: 0, tries: [0.3]}
    nesterov: *off
    maximize: *off
    is_first_step: *off
  outputs:
    y: *updated
    new_momentum_buffer:
      {shape: {same_if_given: momentum_buffer}, dtype: {first_of: [momentum_buffer, x]}, into: momentum_buffer}
  constraints:
    - like_the_weights: [grad, momentum_buffer]
    - momentum_fits: []
  mixes: {nothing: []}
  cases:
    shapes:
      - {x: [N], grad: [N], momentum_buffer: [N], momentum: 0.9, lr: 0.1}
      - {x: [A, N], grad: [A, N], lr: 0.1, weight_decay: 0.01}
      - {x: [A, N], grad: [A, N], momentum_buffer: {shape: [A, N], dtype: f32}, momentum: 0.9}
    data: *steps
  assumes:
    - momentum_buffer is b, and is given exactly when momentum is not 0. Without it, the step is along g.
    - With is_first_step, b becomes g itself, whatever it held, as in PyTorch.
    - *in_place
    - *ascends
  examples:
    - {x: [4], grad: [1], lr: 0.5, weight_decay: 0.25, y: [3]}
    - {x: [9], grad: [2], momentum_buffer: [4], lr: 1, momentum: 0.5, nesterov: true, y: [5], new_momentum_buffer: [4]}
    - {x: [9], grad: [2], momentum_buffer: [.nan], lr: 1, momentum: 0.5, dampening: 0.5, is_first_step: true, y: [7],
       new_momentum_buffer: [2]}
    - {x: [1], grad: [1], momentum: 0.5, raises: momentum has no meaning without momentum_buffer}
