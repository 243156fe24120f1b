sigmoid:
  summary: The logistic function.
  formula: y = 1 / (1 + e^-x)
  params:
    x: {type: tensor, dtypes: [all]}
  outputs:
    y: {shape: {same_as: x}, dtype: {inexact: x}}
  mixes: {nothing: []}
  in_place: sigmoid_
  cases: &unary {shapes: [unary], data: [pointwise]}
  assumes: [Integers and bool give f32.]
  examples:
    - {x: [0, 1, -30, -.inf, .inf], y: [0.5, 0.731058579, 9.35762297e-14, 0, 1]}

gelu:
  summary: The Gaussian error linear unit, exact or through tanh.
  formula: y = x * Phi(x), or x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3)))
  params:
    x: {type: tensor, dtypes: [floats]}
    approximate: {type: enum, among: [none, tanh], default: none}
  outputs: &like_x
    y: {shape: {same_as: x}, dtype: {first_of: x}}
  mixes: {nothing: []}
  in_place: gelu_
  cases: *unary
  assumes:
    - The modes are PyTorch's, none and tanh.
    - &limit At -inf the formula gives NaN. The limit, 0, is allowed too.
  examples:
    - {x: [1, -5.5, -6], y: [0.841344746, -1.04442594e-7, -5.91952587e-9]}
    - {x: [1, .inf], approximate: tanh, y: [0.841191991, .inf]}

silu:
  summary: The sigmoid linear unit, also called swish.
  formula: y = x * sigmoid(x)
  params:
    x: {type: tensor, dtypes: [floats, complexes]}
  outputs: *like_x
  mixes: {nothing: []}
  in_place: silu_
  cases: *unary
  assumes: [*limit]
  examples:
    - {x: [1, -1, .inf, -.inf], y: [0.731058579, -0.268941421, .inf, .nan]}

softmax:
  summary: Exponentiate along one axis and scale the result to sum to one.
  formula: y[i] = exp(x[i]) / sum_j exp(x[j])
  params: &along
    x: {type: tensor, dtypes: [all]}
    dim: {type: axis, of: x, default: -1}
    dtype: {type: dtype, among: [floats], default: null}
  outputs: &in_dtype
    y: {shape: {same_as: x}, dtype: {first_of: [dtype, x]}}
  constraints: &floats
    - ends_up_in: [x, floats]
  mixes: {along: [x, dim]}
  in_place: softmax_
  cases: &scores {shapes: [along], data: [scores], dtypes: [floats]}
  assumes: &rows
    - x is cast to dtype first.
    - A row with a NaN or +inf, or with nothing but -inf, is all NaN.
  examples:
    - {x: [0, 0], y: [0.5, 0.5]}
    - {x: [[1000, 0], [1001, -.inf]], dim: 0, y: [[0.268941421, 1], [0.731058579, 0]]}
    - {x: [-.inf, -.inf], y: [.nan, .nan]}
    - {as: f16, x: [0, 0, 0], dtype: f32, y: {f32: [0.333333333, 0.333333333, 0.333333333]}}
    - {x: [1, 2], dim: 1, raises: "dim must be in [-1, 0]"}

log_softmax:
  summary: The logarithm of softmax, without its underflow.
  formula: y[i] = x[i] - ln(sum_j exp(x[j]))
  params: *along
  outputs: *in_dtype
  constraints: *floats
  mixes: {along: [x, dim]}
  in_place: log_softmax_
  cases: *scores
  assumes: *rows
  examples:
    - {x: [0, 0, -.inf], y: [-0.693147181, -0.693147181, -.inf]}
    - {x: [-781.1664, -1043.7303, 890.2518], y: [-1671.41815, -1933.98212, 0]}
