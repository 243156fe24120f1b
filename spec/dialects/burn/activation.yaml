# ActivationOps.

relu: &unary {params: {tensor}, over: floats, constraints: &ranked [{burn_tensors: tensor}], maps: {relu: tensor}}
sigmoid: {<<: *unary, maps: {sigmoid: tensor}}
log_sigmoid: {<<: *unary, maps: {log_sigmoid: tensor}}
gelu:
  <<: *unary
  summary: The exact GELU.
  formula: y = tensor * (1 + erf(tensor / sqrt(2))) / 2
  from: {gelu: tensor}
  maps: {gelu: tensor}
leaky_relu:
  params: {tensor, negative_slope}
  constraints: *ranked
  maps: {leaky_relu: [tensor, negative_slope]}

hard_sigmoid:
  like: sigmoid
  function: hard_sigmoid
  summary: A line, kept between 0 and 1.
  formula: y = clamp(alpha * tensor + beta, 0, 1)
  params: {tensor, alpha: {type: scalar, tries: [0.2, 0.125]}, beta: {type: scalar, tries: [0.5, 0.6]}}
  constraints: [{burn_tensors: tensor}, {is_element: [alpha, beta]}]
  examples: [{tensor: [-9, 1, 9], alpha: 0.25, beta: 0.5, y: [0, 0.75, 1]}]

prelu:
  from: {prelu: [tensor, alpha]}
  params: {tensor, alpha: {type: tensor, dtypes: [floats], data: normal}}
  constraints: [{burn_tensors: [tensor, alpha]}]
  mixes: {nothing: []}
  cases:
    shapes:
      - {tensor: [A, B, N], alpha: [1, B, 1]}
      - {tensor: [A, N], alpha: [1, N]}
      - {tensor: [N], alpha: [1]}
      - {tensor: [A, B, C, N], alpha: [1, B, 1, 1]}
  assumes: ["alpha has the rank of tensor and broadcasts to it, as burn's prelu function leaves it."]
  examples: [{tensor: [[-4, -4], [2, -1]], alpha: [[0.25, 2]], y: [[-1, -8], [2, -2]]}]

softmax: &along
  params: {tensor, dim: {type: axis, of: tensor, at_least: 0}}
  over: floats
  constraints: *ranked
  maps: {softmax: [tensor, dim]}
  cases:
    shapes:
      - {tensor: [A, N], dim: 1}
      - {tensor: [N, A], dim: 0}
      - {tensor: [N], dim: 0}
      - {tensor: [A, N, B], dim: 1}
      - {tensor: [A, B, C, N], dim: 3}
  examples: [{tensor: [0, 1], dim: 0, y: [0.268941421, 0.731058579]}]
log_softmax: {<<: *along, maps: {log_softmax: [tensor, dim]}, examples: [{tensor: [0, 1], dim: 0, y: [-1.31326169, -0.313261688]}]}
softmin: {<<: *along, maps: {softmin: [tensor, dim]}, examples: [{tensor: [0, 1], dim: 0, y: [0.731058579, 0.268941421]}]}

relu_backward:
  summary: The gradient of relu, from its output.
  formula: y = 0 if output <= 0 else grad
  params: {output: &tensor {type: tensor, dtypes: [floats]}, grad: *tensor}
  constraints: &from_output [{burn_tensors: output}, {one_shape: [output, grad]}]
  mixes: {nothing: []}
  cases:
    shapes: &outputs [{output: [N], grad: [N]}, {output: [A, N], grad: [A, N]}, {output: [A, B, C, N], grad: [A, B, C, N]}]
    data: [wide, ties, tiny, huge, zeros, infs]
  examples: [{output: [0, 2], grad: [5, 7], y: [0, 7]}]

sigmoid_backward:
  summary: The gradient of sigmoid, from its output.
  formula: y = output * (1 - output) * grad
  params: {output: {type: tensor, dtypes: [floats], data: chances}, grad: *tensor}
  constraints: *from_output
  mixes: {nothing: []}
  cases: {shapes: *outputs, data: [wide, tiny, planted]}
  examples: [{output: [0.25, 1], grad: [2, 7], y: [0.375, 0]}]

gelu_backward:
  summary: The gradient of gelu, from its input.
  formula: y = grad * (Phi(x) + x * phi(x)), with the normal distribution function and its density
  params: {x: *tensor, grad: {<<: *tensor, data: normal}}
  constraints: [{burn_tensors: x}, {one_shape: [x, grad]}]
  maps: {gelu_backward: [grad, x]}
  mixes: {nothing: []}
  cases:
    shapes: [{x: [N], grad: [N]}, {x: [A, N], grad: [A, N]}, {x: [A, B, C, N], grad: [A, B, C, N]}]
    data: [pointwise]
  assumes: ["It is the derivative of the exact gelu, as on flex and tch. burn's default differentiates the tanh approximation instead."]
  examples: [{x: [0, 1], grad: [4, 1], y: [2, 1.08331547]}]

log_sigmoid_backward:
  like: gelu_backward
  summary: The gradient of log_sigmoid, from its input.
  formula: y = grad * sigmoid(-x)
  maps: {log_sigmoid_backward: [grad, x]}
  assumes: []
  examples: [{x: [0, 1], grad: [4, 1], y: [2, 0.268941421]}]
